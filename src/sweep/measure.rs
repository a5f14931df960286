//! What a search or a factorial sweep judges its runs by.

use anyhow::{Result, anyhow, ensure};
use clap::ValueEnum;
use paac_env::EnvId;

use super::{Finished, PlannedRun, Sweep};
use crate::analysis::{Conditions, Published, Run, Source};
use crate::files;

pub(super) struct Measure {
    pub source: Source,
    /// The agent to which scores are taken as a ratio. Without one they are in per cent of human.
    pub agent: Option<Published>,
}

impl Measure {
    /// Reads the keys `score` and `compare` of a sweep's file.
    pub fn read(score: Option<&str>, compare: Option<&str>, games: &[EnvId]) -> Result<Self> {
        let source = score.map_or(Ok(Source::Evaluation), |name| {
            Source::from_str(name, true).map_err(|_| {
                anyhow!("there is no score {name:?}; use evaluation, training or late-training")
            })
        })?;
        let titles = Vec::from_iter(games.iter().map(EnvId::title));
        let conditions =
            titles.iter().map(|game| Conditions { game, steps: 0, protocol: Default::default() });
        let conditions = Vec::from_iter(conditions);
        let agent = compare.map(|name| Published::beside(name, &conditions)).transpose()?;
        for (agent, game) in agent.iter().flat_map(|it| titles.iter().map(move |game| (it, game))) {
            ensure!(
                agent.ratio(game, 0.0).is_some(),
                "{game} has no ratio to {}, whose score there is missing or too near random play; leave out the game, or compare with another agent",
                agent.name
            );
        }
        Ok(Self { source, agent })
    }

    /// Gives a warning if some of the runs have no score of the source that was asked for.
    pub fn warning<'a>(&self, runs: impl Iterator<Item = &'a Finished>) -> Option<String> {
        let count = runs.filter(|run| run.source != self.source).count();
        (count > 0).then(|| {
            format!(
                "warning: {count} runs count by their evaluation, for want of episodes in {}",
                self.source.in_words()
            )
        })
    }
}

impl Sweep {
    /// How the run ended, with the score of the sweep's measure.
    pub(super) fn measured(&self, run: &PlannedRun) -> Option<Finished> {
        let (finished, source) = (self.finished(run)?, self.measure.source);
        let of_training = || {
            let runs = Run::find_all(&[files::parent(&run.config.run.checkpoint).into()]).ok()?;
            runs.first()?.training_score(source).ok()?
        };
        Some(match (source != Source::Evaluation).then(of_training).flatten() {
            Some(training) => Finished { score: training.score, source, ..finished },
            None => finished,
        })
    }
}
