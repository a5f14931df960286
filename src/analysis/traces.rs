//! One run's scores, or another of its metrics, smoothed and laid along an axis.

use std::collections::BTreeSet;

use anyhow::{Error, Result, anyhow};
use clap::ValueEnum;

use super::stalls::Counting;
use super::{Comparison, Run, some_of};
use crate::run_folder::{EVALUATIONS, GAMES, METRICS};
use crate::score::{Counts, Score};
use crate::text;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Axis {
    /// Environment steps
    Steps,
    /// Emulator frames, which are usually four a step
    Frames,
    /// Time spent training
    Time,
}

/// What is drawn against the axis.
#[derive(Clone, PartialEq)]
pub enum Metric {
    /// The score of each training episode.
    Score,
    /// A column of the metrics or of the evaluations.
    Column(String),
}

impl Metric {
    pub fn named(name: &str) -> Self {
        match name.trim().to_lowercase().replace('-', "_").as_str() {
            "score" => Self::Score,
            "eval_score" => Self::Column("eval_score_mean".into()),
            column => Self::Column(column.into()),
        }
    }

    pub fn is_a_mean_score(&self) -> bool {
        ["score", "score_mean", "eval_score_mean", "strict_score_mean", "eval_strict_score_mean"]
            .into_iter()
            .any(|name| *self == Self::named(name))
    }

    /// Gives the metric that has the same values strictly counted, if there is one.
    fn strict(&self) -> Option<Self> {
        match self {
            Self::Score => Some(Self::Score),
            Self::Column(name) if ["score_mean", "eval_score_mean"].contains(&name.as_str()) => {
                Some(Self::Column(name.replace("score", "strict_score")))
            }
            Self::Column(_) => None,
        }
    }

    /// Finds the metric in the logs of `run`.
    fn place_in(&self, run: &Run) -> Option<LogColumn<'_>> {
        let Self::Column(name) = self else { return Some(LogColumn { log: GAMES, name: "score" }) };
        let log = [METRICS, EVALUATIONS].into_iter().find(|log| run.columns_of(log).contains(name));
        Some(LogColumn { log: log?, name })
    }
}

struct LogColumn<'a> {
    log: &'static str,
    name: &'a str,
}

/// What is drawn, and how many of its latest values make each point.
pub struct Series {
    pub axis: Axis,
    pub metric: Metric,
    pub window: usize,
}

/// The smoothed values of some runs.
pub struct Traces<'a> {
    pub runs: Vec<&'a Run>,
    pub usual: Vec<Trace>,
    /// The same runs with stalls counted strictly, if any episode stalled and the log tells.
    pub strict: Option<Vec<Trace>>,
    /// The episodes behind a score. Any other metric has none.
    pub counts: Counts,
    /// Whether they are of evaluations whose stalls were not recorded.
    pub has_unknown_stalls: bool,
}

/// A metric's value at a place on the x axis.
#[derive(Clone, Copy)]
struct Sample {
    x: f64,
    value: f64,
}

/// One run's smoothed value after each episode or log row, and how far the run has come.
pub struct Trace {
    scores: Vec<Sample>,
    pub end: f64,
    /// A logged value is a sample, and is joined to the next by a line. A score holds until the next.
    is_sampled: bool,
}

impl Series {
    /// Reads the traces of `runs`. The names of those that have nothing to show go to `empty`.
    pub fn traces<'a>(
        &self,
        runs: impl Iterator<Item = &'a Run>,
        empty: &mut Vec<&'a str>,
    ) -> Result<Traces<'a>> {
        let (mut shown, mut usual) = (Vec::new(), Vec::new());
        for run in runs {
            match Trace::read(run, self, Counting::AsInPapers)? {
                Some(trace) => {
                    shown.push(run);
                    usual.push(trace);
                }
                None => empty.push(&run.name),
            }
        }
        let (counts, has_unknown_stalls) = self.episodes_of(&shown)?;
        let mut strict = None;
        if counts.stalled > 0 {
            let traces = shown.iter().map(|run| Trace::read(run, self, Counting::Strictly));
            strict = traces.collect::<Result<_>>()?;
        }
        Ok(Traces { runs: shown, usual, strict, counts, has_unknown_stalls })
    }

    /// Counts the episodes behind the metric, and tells whether the stalls of some are unknown.
    fn episodes_of(&self, runs: &[&Run]) -> Result<(Counts, bool)> {
        let (mut counts, mut has_unknown_stalls) = (Vec::new(), false);
        for run in runs {
            match self.metric.place_in(run).filter(|it| it.name.contains("score")) {
                Some(LogColumn { log: EVALUATIONS, .. }) => {
                    let episodes = run.config.run.eval_episodes as u64;
                    for [_, stalled] in run.log(EVALUATIONS, ["steps", "eval_games_stalled"])? {
                        has_unknown_stalls |= stalled.is_none() && run.env().game().is_some();
                        let stalled = (stalled.unwrap_or(0.0) as u64).min(episodes);
                        counts.push(Counts { episodes, stalled, ..Counts::default() });
                    }
                }
                Some(_) => counts.extend(run.episodes("steps")?.iter().map(|it| it.score.counts)),
                None => {}
            }
        }
        Ok((counts.into_iter().sum(), has_unknown_stalls))
    }

    /// Gives the error for a comparison in which all the runs are `empty`.
    pub fn lack_in(&self, comparison: &Comparison, empty: &[&str]) -> Error {
        let empty = some_of(empty.iter().copied());
        let Metric::Column(name) = &self.metric else {
            return anyhow!("no episode has ended yet in {empty}; train for longer");
        };
        let logged = |run: &Run| [METRICS, EVALUATIONS].map(|log| run.columns_of(log)).concat();
        let mut others = BTreeSet::from_iter(comparison.runs().flat_map(logged));
        others.retain(|other| other != name && !["steps", "seconds"].contains(&other.as_str()));
        let others = text::printable(&Vec::from_iter(others).join(", "));
        let hint = if name.starts_with("eval") { "train with --eval-every, or " } else { "" };
        anyhow!(
            "no {name:?} has been logged in {empty}; {hint}use --metric score, or one of {others}"
        )
    }

    /// Gives the warning about the `empty` runs, if there are any.
    pub fn left_out(&self, empty: &[&str]) -> Option<String> {
        let lack = if self.metric == Metric::Score { "no episode" } else { "no such metric" };
        let names = some_of(empty.iter().copied());
        (!empty.is_empty()).then(|| format!("left out, with {lack} in the log: {names}"))
    }

    /// Says what a run's value is.
    pub fn in_words(&self) -> String {
        match (&self.metric, self.window) {
            (Metric::Score, 1) => "the score of its latest training episode".into(),
            (Metric::Score, count) => format!("the mean of its last {count} training episodes"),
            (Metric::Column(name), 1) => format!("its {name}, as logged"),
            (Metric::Column(name), count) => format!("the mean of its last {count} rows of {name}"),
        }
    }
}

impl Trace {
    fn read(
        run: &Run,
        Series { axis, metric, window }: &Series,
        counting: Counting,
    ) -> Result<Option<Self>> {
        let metric = counting.choose(Some(metric.clone()), metric.strict());
        let Some(LogColumn { log, name }) = metric.as_ref().and_then(|it| it.place_in(run)) else {
            return Ok(None);
        };
        let column = if *axis == Axis::Time { "seconds" } else { "steps" };
        // If the id draws each step's frame count at random, the axis uses the mean count.
        let frames = run.config.experiment.rules().filter(|_| *axis == Axis::Frames);
        let frames = frames.map(|rules| rules.frames_per_step.into_inner());
        let unit = frames.map_or(1.0, |(least, most)| f64::from(least + most) / 2.0);
        let rows: Vec<_> = if log == GAMES {
            let value = |score: Score| counting.choose(score.mean, score.strict_mean);
            run.episodes(column)?.iter().map(|it| (it.when, Some(value(it.score)))).collect()
        } else {
            run.log(log, ["steps", column, name])?.iter().map(|&[_, x, it]| (x, it)).collect()
        };
        let values =
            rows.into_iter().filter_map(|(x, value)| Some(Sample { x: unit * x?, value: value? }));
        let logged = run.log(METRICS, ["steps", column])?.last().and_then(|&[_, x]| x);
        let end = logged.filter(|_| log == GAMES).unwrap_or(0.0);
        let trace = Self::of(values.collect(), unit * end, *window);
        Ok(trace.map(|trace| Self { is_sampled: log != GAMES, ..trace }))
    }

    fn of(mut samples: Vec<Sample>, logged_end: f64, window: usize) -> Option<Self> {
        samples.sort_by(|a, b| a.x.total_cmp(&b.x));
        let mut sum = 0.0;
        let smooth = |(at, &Sample { x, value }): (usize, &Sample)| {
            sum += value - at.checked_sub(window).map_or(0.0, |old| samples[old].value);
            Sample { x, value: sum / window.min(at + 1) as f64 }
        };
        let scores = samples.iter().enumerate().map(smooth).collect();
        Some(Self { scores, end: samples.last()?.x.max(logged_end), is_sampled: false })
    }

    /// Gives the place of the first value.
    pub fn start(&self) -> f64 {
        self.scores[0].x
    }

    pub fn at(&self, x: f64) -> Option<f64> {
        let ended = self.scores.partition_point(|it| it.x <= x);
        let Sample { x: from, value } = self.scores[ended.checked_sub(1)?];
        let next = self.scores.get(ended).filter(|_| self.is_sampled);
        let rise = next.map_or(0.0, |next| (next.value - value) * (x - from) / (next.x - from));
        (x <= self.end).then_some(value + rise)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Trace {
        pub fn flat(value: f64, start: f64, end: f64) -> Self {
            Self::of(vec![Sample { x: start, value }], end, 1).unwrap()
        }
    }

    #[test]
    fn a_score_is_the_mean_of_the_last_games_and_holds_until_the_next() {
        let games = [[10.0, 2.0], [20.0, 4.0], [20.0, 12.0], [40.0, 0.0]];
        let trace = Trace::of(games.map(|[x, value]| Sample { x, value }).into(), 50.0, 2).unwrap();
        let scores = [9.0, 10.0, 19.0, 20.0, 50.0, 51.0].map(|x| trace.at(x));
        assert_eq!(scores, [None, Some(2.0), Some(2.0), Some(8.0), Some(6.0), None]);
    }
}
