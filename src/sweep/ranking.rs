//! The order of a search's candidates after a round.

use std::fmt;

use super::plan::{PlannedRun, Round};
use super::{Sweep, search};

pub struct Ranking<'a> {
    sweep: &'a Sweep,
    round: usize,
    /// Each candidate's place among the sweep's settings and its score, best first. One with a run
    /// that failed has no score.
    candidates: Vec<(usize, Option<f64>)>,
}

impl Sweep {
    /// `None` unless the sweep is a search.
    pub fn ranking(&self, round: &Round) -> Option<Ranking<'_>> {
        self.halving?;
        let mut runs = Vec::from_iter(&round.runs);
        runs.sort_by_key(|run| run.setting);
        let of_setting = runs.chunk_by(|a, b| a.setting == b.setting);
        let mut candidates =
            Vec::from_iter(of_setting.map(|runs| (runs[0].setting, self.aggregate(runs))));
        let key = |&(_, score): &(usize, Option<f64>)| score.unwrap_or(f64::NEG_INFINITY);
        candidates.sort_by(|a, b| key(b).total_cmp(&key(a)));
        Some(Ranking { sweep: self, round: round.number, candidates })
    }

    /// A search on one game that has no human score goes by the mean score.
    fn aggregate(&self, runs: &[&PlannedRun]) -> Option<f64> {
        let scores = runs.iter().map(|run| self.score(run)).collect::<Option<Vec<_>>>()?;
        let percentage = |(run, &score): (&&PlannedRun, &f64)| {
            Some(100.0 * run.config.experiment.env.human_normalized(score)?)
        };
        Some(match runs.iter().zip(&scores).map(percentage).collect::<Option<Vec<_>>>() {
            Some(percentages) => search::aggregate(&percentages),
            None => scores.iter().sum::<f64>() / scores.len() as f64,
        })
    }
}

impl Ranking<'_> {
    /// The round of the survivors, unless this one was the last or nothing in it succeeded.
    pub fn next_round(&self) -> Option<anyhow::Result<Round>> {
        let halving = self.sweep.halving.filter(|it| self.round < it.rounds)?;
        let best = self.candidates.iter().take(halving.survivors(self.candidates.len()));
        let mut survivors = Vec::from_iter(best.filter(|it| it.1.is_some()).map(|it| it.0));
        survivors.sort_unstable();
        (!survivors.is_empty()).then(|| self.sweep.round(self.round + 1, &survivors))
    }
}

impl fmt::Display for Ranking<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let has_human_scores = self.sweep.games[0].human_normalized(0.0).is_some();
        let measure = if has_human_scores { "per cent of human" } else { "mean score" };
        write!(f, "{}, round {}, by {measure}:", self.sweep.name, self.round)?;
        for &(setting, score) in &self.candidates {
            let score = score.map_or("failed".into(), |score| format!("{score:.1}"));
            let setting = &self.sweep.settings[setting];
            write!(
                f,
                "\n{score:>9}  {}{}",
                setting.label.as_deref().unwrap_or_default(),
                setting.drawn
            )?;
        }
        Ok(())
    }
}
