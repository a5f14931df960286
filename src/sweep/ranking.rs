//! The order of a search's candidates after a round.

use std::collections::HashMap;
use std::fmt;

use paac_env::EnvId;

use super::budget::Spent;
use super::plan::Round;
use super::{Finished, Sweep};
use crate::analysis::{self, Published, Ratios, Source};
use crate::score::Counts;
use crate::text;

pub struct Ranking<'a> {
    sweep: &'a Sweep,
    round: usize,
    /// The best comes first.
    candidates: Vec<Candidate>,
    /// The settings that have a run that failed.
    failed: Vec<usize>,
}

struct Candidate {
    /// The candidate's index among the sweep's settings.
    setting: usize,
    /// Every candidate has the same games and seeds, in the same order.
    runs: Vec<Finished>,
    /// The aggregate of its scores in per cent of human, or their mean in a game without a human score.
    merit: f64,
    mean_ratio: Option<f64>,
}

impl Sweep {
    /// Ranks the round's candidates, if the sweep is a search.
    pub fn ranking(&self, round: &Round) -> Option<Ranking<'_>> {
        self.halving?;
        let mut runs = Vec::from_iter(&round.runs);
        runs.sort_by_key(|run| run.setting);
        let (mut candidates, mut failed) = (Vec::new(), Vec::new());
        for runs in runs.chunk_by(|a, b| a.setting == b.setting) {
            let setting = runs[0].setting;
            match runs.iter().map(|run| self.measured(run)).collect() {
                Some(runs) => {
                    candidates.push(Candidate { setting, runs, merit: 0.0, mean_ratio: None })
                }
                None => failed.push(setting),
            }
        }
        rank(&mut candidates, self.measure.agent.as_ref());
        Some(Ranking { sweep: self, round: round.number, candidates, failed })
    }
}

/// Sorts the candidates by their mean ratio to any `agent`, and then by their merit. Of equals, the one
/// with fewer stalls wins.
fn rank(candidates: &mut [Candidate], agent: Option<&Published>) {
    let mut worst = HashMap::new();
    for Finished { env, score, .. } in candidates.iter().flat_map(|it| &it.runs) {
        let least = worst.entry(env.to_string()).or_insert(f64::INFINITY);
        *least = score.strict_mean.min(*least);
    }
    for Candidate { runs, merit, mean_ratio, .. } in &mut *candidates {
        let scores = runs.iter().map(|run| (run.env, worth(run, worst[&run.env.to_string()])));
        *merit = aggregate(&Vec::from_iter(scores));
        let scores = runs.iter().map(|run| (run.env.title(), run.score.strict_mean));
        *mean_ratio = agent.and_then(|agent| Ratios::of("", agent, scores).mean_ratio);
    }
    // Fewer digits keep a rounding error from breaking a tie.
    let key = |it: &Candidate| {
        (it.mean_ratio.map(|it| -it as f32), -it.merit as f32, it.counts().stalled)
    };
    candidates.sort_by(|a, b| key(a).partial_cmp(&key(b)).expect("finite scores"));
}

/// The run's strict score, with its stalls worth no more than the `worst` run of its game. Early in
/// Tennis an agent that plays loses to random play, so even a strict stall would beat it.
fn worth(Finished { env, score, .. }: &Finished, worst: f64) -> f64 {
    let stall = env.score_of_stall(f64::INFINITY);
    let lead = if stall.is_finite() { (stall - worst).max(0.0) } else { 0.0 };
    let share = score.counts.stalled as f64 / score.counts.episodes as f64;
    (score.strict_mean - share * lead).max(worst)
}

/// A search on one game that has no human score goes by the mean score.
fn aggregate(scores: &[(EnvId, f64)]) -> f64 {
    let percentage = |(env, score): &(EnvId, f64)| Some(100.0 * env.human_normalized(*score)?);
    match scores.iter().map(percentage).collect::<Option<Vec<_>>>() {
        Some(percentages) => analysis::geometric_percentage(&percentages),
        None => scores.iter().map(|(_, score)| score).sum::<f64>() / scores.len() as f64,
    }
}

impl Candidate {
    fn counts(&self) -> Counts {
        self.runs.iter().map(|run| run.score.counts).sum()
    }

    /// Describes the candidate's stalls and, if `shows_budget`, how long it trained.
    fn remarks(&self, shows_budget: bool) -> Vec<String> {
        let Counts { episodes, stalled, .. } = self.counts();
        let spent = Spent::mean(&Vec::from_iter(self.runs.iter().map(|run| run.spent)));
        let on_target = self.runs.iter().filter(|run| run.has_reached_target).count();
        let remarks = [
            (stalled > 0).then(|| format!("{stalled} of {episodes} episodes stalled")),
            shows_budget.then(|| format!("{spent} a run")),
            (shows_budget && on_target > 0)
                .then(|| format!("{on_target} of {} ended by the target score", self.runs.len())),
        ];
        remarks.into_iter().flatten().collect()
    }
}

impl Ranking<'_> {
    /// The round of the survivors, unless this one was the last or nothing in it succeeded.
    pub fn next_round(&self) -> Option<anyhow::Result<Round>> {
        let halving = self.sweep.halving.filter(|it| self.round < it.rounds)?;
        let count = halving.survivors(self.candidates.len() + self.failed.len());
        let mut survivors = Vec::from_iter(self.candidates.iter().take(count).map(|it| it.setting));
        survivors.sort_unstable();
        (!survivors.is_empty()).then(|| self.sweep.round(self.round + 1, &survivors))
    }

    /// Whether the candidates trained alike on each game and seed.
    fn has_like_budgets(&self) -> bool {
        let spent = |at: usize| Vec::from_iter(self.candidates.iter().map(|it| it.runs[at].spent));
        let runs = self.candidates.first().map_or(0, |it| it.runs.len());
        (0..runs).all(|at| Spent::are_alike(&spent(at)))
    }

    fn name(&self, setting: usize) -> String {
        let setting = &self.sweep.settings[setting];
        format!("{}{}", setting.label.as_deref().unwrap_or_default(), setting.drawn)
    }
}

impl fmt::Display for Ranking<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let has_human_scores = self.sweep.games[0].human_normalized(0.0).is_some();
        let Sweep { name, measure, .. } = self.sweep;
        let scale = match &measure.agent {
            Some(agent) => format!("strict ratio to {}", agent.name),
            None if has_human_scores => "strict per cent of human".into(),
            None => "mean score".into(),
        };
        write!(f, "{name}, round {}, by {scale}", self.round)?;
        match measure.source {
            Source::Evaluation => write!(f, ":")?,
            source => write!(f, " in {}:", source.in_words())?,
        }
        let are_unlike = !self.has_like_budgets();
        for candidate in &self.candidates {
            let score = candidate.mean_ratio.unwrap_or(candidate.merit);
            write!(f, "\n{:>9}  {}", text::score(score), self.name(candidate.setting))?;
            let remarks = candidate.remarks(are_unlike);
            if !remarks.is_empty() {
                write!(f, "  ({})", remarks.join("; "))?;
            }
        }
        for &setting in &self.failed {
            write!(f, "\n{:>9}  {}", "failed", self.name(setting))?;
        }
        if are_unlike {
            write!(f, "\nwarning: these candidates had unlike budgets, as shown in brackets")?;
        }
        let warning = measure.warning(self.candidates.iter().flat_map(|it| &it.runs));
        warning.map_or(Ok(()), |warning| write!(f, "\n{warning}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::score::{Ending, Score};

    /// Each candidate has one run of `game`, whose episodes are a score and whether it stalled.
    fn ranked(game: &str, candidates: &[&[(f64, bool)]]) -> Vec<Candidate> {
        let env = game.parse().unwrap();
        let ending =
            |&(score, stalled): &_| Ending { score, cut_short: stalled, stalled: Some(stalled) };
        let candidate = |(setting, episodes): (usize, &&[(f64, bool)])| {
            let score = Score::of(env, episodes.iter().map(ending)).unwrap();
            let spent = Spent { steps: 1, seconds: 1.0, clock: None };
            let runs = vec![Finished {
                env,
                score,
                source: Source::Evaluation,
                spent,
                has_reached_target: false,
            }];
            Candidate { setting, runs, merit: 0.0, mean_ratio: None }
        };
        let mut candidates = Vec::from_iter(candidates.iter().enumerate().map(candidate));
        rank(&mut candidates, None);
        candidates
    }

    fn order(candidates: &[Candidate]) -> Vec<usize> {
        candidates.iter().map(|it| it.setting).collect()
    }

    #[test]
    fn stalling_beats_no_play_even_where_that_is_worse_than_random() {
        // Random play scores -23.8 in Tennis, and a human -8.3.
        let half = [(-1.0, true), (-16.0, false)];
        let found = ranked("Tennis", &[&[(-1.0, true); 30], &[(-24.0, false)], &half]);
        assert_eq!(order(&found), [2, 1, 0]);
        // The stall counts as -24, so the mean is -20.
        assert!((found[0].merit - 100.0 * 3.8 / 15.5).abs() < 1e-9, "{}", found[0].merit);
        let dunks = ranked("DoubleDunk", &[&[(0.0, true)], &[(-22.0, false)], &[(-20.0, false)]]);
        assert_eq!(order(&dunks), [2, 1, 0]);
    }

    #[test]
    fn points_that_were_earned_before_a_stall_count() {
        assert_eq!(order(&ranked("Breakout", &[&[(30.0, false)], &[(400.0, true)]])), [1, 0]);
    }
}
