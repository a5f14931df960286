//! Which score of each run a report uses: one kind for all of them.

use std::collections::BTreeMap;

use anyhow::Result;
use clap::ValueEnum;
use serde::Serialize;

use super::run::FinalScore;
use super::{Run, some_of};
use crate::config::SettingsMap;
use crate::eval::protocol;
use crate::run_folder::Evaluation;
use crate::score::Score;

/// Where a run's score comes from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    /// The mean of the evaluations in its folder
    #[value(alias = "eval")]
    Evaluation,
    /// The mean of its last 100 episodes in training
    #[value(alias = "train")]
    Training,
    /// The mean of the episodes that ended in the last 15% of its steps
    LateTraining,
}

impl Source {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Evaluation => "evaluation",
            Self::Training => "training (each run's last 100 episodes)",
            Self::LateTraining => "training (the last 15% of each run's steps)",
        }
    }
}

/// What a report was asked to use.
pub struct Request {
    pub source: Option<Source>,
    /// The parts of the evaluations' protocol that are not as in training.
    pub protocol: SettingsMap,
}

pub struct Scores {
    pub source: Source,
    /// How the protocol of the scores departs from each run's own.
    pub departures: SettingsMap,
    /// Each run's score, in the order of the runs.
    pub of_runs: Vec<Option<FinalScore>>,
    pub warnings: Vec<String>,
}

impl Request {
    /// Chooses each run's score. If no source was asked for, it uses evaluations provided that
    /// every run has some of one kind: first with sampled actions, and else with the most likely
    /// ones.
    pub fn scores(&self, runs: &[&Run]) -> Result<Scores> {
        let source = self.source.or((!self.protocol.is_empty()).then_some(Source::Evaluation));
        let read = |run: &&Run| match source {
            Some(Source::Training | Source::LateTraining) => Ok(Vec::new()),
            _ => run.evaluations(),
        };
        let saved = runs.iter().map(read).collect::<Result<Vec<_>>>()?;
        let under = |departures: SettingsMap| {
            let of_run = |(run, saved): (&&Run, &Vec<_>)| pooled(run, saved, &departures);
            (runs.iter().zip(&saved).map(of_run).collect::<Vec<_>>(), departures)
        };
        let mut greedy = self.protocol.clone();
        greedy.insert("use_max".into(), true.into());
        let [asked, greedy] = [self.protocol.clone(), greedy].map(under);
        let count = |(scores, _): &(Vec<Option<FinalScore>>, _)| scores.iter().flatten().count();
        let (of_runs, departures) = if count(&greedy) > count(&asked) { greedy } else { asked };

        let lacking = || runs.iter().zip(&of_runs).filter(|(_, score)| score.is_none());
        if source == Some(Source::Evaluation) || source.is_none() && lacking().next().is_none() {
            return Ok(Scores {
                source: Source::Evaluation,
                departures,
                of_runs,
                warnings: vec![],
            });
        }
        let mut warnings = Vec::new();
        if saved.iter().any(|saved| !saved.is_empty()) {
            let names = some_of(lacking().map(|(run, _)| run.name.as_str()));
            let has_others = of_runs
                .iter()
                .zip(&saved)
                .any(|(score, saved)| score.is_none() && !saved.is_empty());
            let hint = match has_others {
                true => {
                    " like the others', or under the training protocol; flags such as --use-max and --sticky-probability choose another"
                }
                false => "",
            };
            warnings.push(format!(
                "all scores are from training, for want of evaluations of {names}{hint}"
            ));
        }
        let source = source.unwrap_or(Source::Training);
        let of_runs = runs.iter().map(|run| run.training_score(source)).collect::<Result<_>>()?;
        Ok(Scores { source, departures: SettingsMap::new(), of_runs, warnings })
    }
}

/// Pools the `saved` evaluations whose protocol differs from training's by exactly `departures`.
/// Evaluations with one seed play the same episodes, so only the longest of them counts.
fn pooled(run: &Run, saved: &[Evaluation], departures: &SettingsMap) -> Option<FinalScore> {
    let mut wanted = protocol(&run.config.experiment);
    wanted.extend(departures.clone());
    let is_greedy = wanted.shift_remove("use_max").is_some();
    let is_alike = |evaluation: &&Evaluation| {
        let mut departures = evaluation.departures_from(run.env(), &wanted);
        let [has, wants] =
            [&evaluation.protocol, &wanted].map(|it| it.contains_key("eval_epsilon"));
        departures.shift_remove("use_max").is_some() == is_greedy
            && departures.is_empty()
            && has == wants
    };
    let mut alike: Vec<_> = saved.iter().filter(is_alike).collect();
    alike.sort_by_key(|evaluation| evaluation.episodes());
    let by_seed: BTreeMap<_, _> = alike.into_iter().map(|it| (it.seed, it)).collect();
    let steps = by_seed.values().next()?.trained_steps;
    let score = Score::pooled(&Vec::from_iter(by_seed.values().map(|it| it.score(run.env()))))?;
    Some(FinalScore { score, steps, evaluation_seeds: by_seed.keys().flatten().copied().collect() })
}
