//! Learning curves: each run's scores, or another of its metrics, smoothed, then its setting's seeds taken together.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;

use super::{Comparison, Run, statistics};
use crate::run_folder::{EVALUATIONS, GAMES, METRICS};
use crate::text;

const POINTS: usize = 400;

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
    /// That of each episode in training.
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
        ["score", "score_mean", "eval_score_mean"]
            .into_iter()
            .any(|name| *self == Self::named(name))
    }

    /// Its log and its column there, if the run has them.
    fn place_in(&self, run: &Run) -> Option<(&'static str, &str)> {
        let Self::Column(name) = self else { return Some((GAMES, "score")) };
        let log = [METRICS, EVALUATIONS].into_iter().find(|log| run.columns_of(log).contains(name));
        Some((log?, name))
    }
}

/// What is drawn, and how many of its latest values make each point.
pub struct Series {
    pub axis: Axis,
    pub metric: Metric,
    pub window: usize,
}

pub struct Panel {
    pub game: String,
    pub curves: Vec<Curve>,
}

pub struct Curve {
    /// An index into the comparison's settings.
    pub setting: usize,
    pub points: Vec<Point>,
}

/// Over the runs that have come as far as `x`.
#[derive(Debug, PartialEq)]
pub struct Point {
    pub x: f64,
    pub mean: f64,
    pub lowest: f64,
    pub highest: f64,
}

/// One run's smoothed value after each episode or log row, and how far the run has come.
struct Trace {
    scores: Vec<(f64, f64)>,
    end: f64,
    /// A logged value is a sample, and is joined to the next by a line. A score holds until the next.
    is_sampled: bool,
}

/// A panel a game. Also gives the names of the runs that have nothing to show.
pub fn panels(comparison: &Comparison, series: &Series) -> Result<(Vec<Panel>, String)> {
    let (mut panels, mut empty) = (Vec::new(), Vec::new());
    for game in comparison.games() {
        let mut curves = Vec::new();
        for (index, setting) in comparison.settings.iter().enumerate() {
            let mut traces = Vec::new();
            for run in setting.runs_of(game) {
                match Trace::read(run, series)? {
                    Some(trace) => traces.push(trace),
                    None => empty.push(run.name.as_str()),
                }
            }
            curves.extend(
                (!traces.is_empty()).then(|| Curve { setting: index, points: combine(&traces) }),
            );
        }
        panels.extend((!curves.is_empty()).then(|| Panel { game: game.into(), curves }));
    }
    let empty = super::some_of(empty);
    if let (Metric::Column(name), []) = (&series.metric, &panels[..]) {
        let logged = |run: &Run| [METRICS, EVALUATIONS].map(|log| run.columns_of(log)).concat();
        let mut others = BTreeSet::from_iter(comparison.runs().flat_map(logged));
        others.retain(|other| other != name && !["steps", "seconds"].contains(&other.as_str()));
        let others = text::printable(&Vec::from_iter(others).join(", "));
        let hint = if name.starts_with("eval") { "train with --eval-every, or " } else { "" };
        bail!(
            "no {name:?} has been logged in {empty}; {hint}use --metric score, or one of {others}"
        );
    }
    ensure!(!panels.is_empty(), "no episode has ended yet in {empty}; train for longer");
    Ok((panels, empty))
}

impl Trace {
    fn read(run: &Run, Series { axis, metric, window }: &Series) -> Result<Option<Self>> {
        let Some((log, name)) = metric.place_in(run) else { return Ok(None) };
        let column = if *axis == Axis::Time { "seconds" } else { "steps" };
        // Where the id draws a step's frames at random, this is their mean.
        let frames = run.config.experiment.rules().filter(|_| *axis == Axis::Frames);
        let frames = frames.map(|rules| rules.frames_per_step.into_inner());
        let unit = frames.map_or(1.0, |(least, most)| f64::from(least + most) / 2.0);
        let rows = run.log(log, ["steps", column, name])?;
        let values = rows.into_iter().filter_map(|[_, x, value]| Some((unit * x?, value?)));
        let logged = run.log(METRICS, ["steps", column])?.last().and_then(|&[_, x]| x);
        let end = logged.filter(|_| log == GAMES).unwrap_or(0.0);
        let trace = Self::of(values.collect(), unit * end, *window);
        Ok(trace.map(|trace| Self { is_sampled: log != GAMES, ..trace }))
    }

    fn of(mut games: Vec<(f64, f64)>, logged_end: f64, window: usize) -> Option<Self> {
        games.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut sum = 0.0;
        let smooth = |(at, &(x, score)): (usize, &(f64, f64))| {
            sum += score - at.checked_sub(window).map_or(0.0, |old| games[old].1);
            (x, sum / window.min(at + 1) as f64)
        };
        let scores = games.iter().enumerate().map(smooth).collect();
        Some(Self { scores, end: games.last()?.0.max(logged_end), is_sampled: false })
    }

    fn at(&self, x: f64) -> Option<f64> {
        let ended = self.scores.partition_point(|&(end, _)| end <= x);
        let (from, value) = self.scores[ended.checked_sub(1)?];
        let next = self.scores.get(ended).filter(|_| self.is_sampled);
        let rise = next.map_or(0.0, |(to, next)| (next - value) * (x - from) / (to - from));
        (x <= self.end).then_some(value + rise)
    }
}

fn combine(traces: &[Trace]) -> Vec<Point> {
    let start = traces.iter().map(|trace| trace.scores[0].0).fold(f64::INFINITY, f64::min);
    let end = traces.iter().map(|trace| trace.end).fold(start, f64::max);
    let point = |index: usize| {
        // Measured from the end, which rounding then cannot overshoot.
        let x = (end - (end - start) * (POINTS - index) as f64 / POINTS as f64).max(start);
        let scores: Vec<_> = traces.iter().filter_map(|trace| trace.at(x)).collect();
        let lowest = scores.iter().copied().reduce(f64::min)?;
        let highest = scores.iter().copied().reduce(f64::max)?;
        Some(Point { x, mean: statistics::mean(&scores), lowest, highest })
    };
    // The very first score is of one game, and would only stretch the axis.
    (1..=POINTS).filter_map(point).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_score_is_the_mean_of_the_last_games_and_holds_until_the_next() {
        let games = vec![(10.0, 2.0), (20.0, 4.0), (20.0, 12.0), (40.0, 0.0)];
        let trace = Trace::of(games, 50.0, 2).unwrap();
        let scores = [9.0, 10.0, 19.0, 20.0, 50.0, 51.0].map(|x| trace.at(x));
        assert_eq!(scores, [None, Some(2.0), Some(2.0), Some(8.0), Some(6.0), None]);
    }

    #[test]
    fn seeds_give_a_mean_and_a_band_for_as_long_as_each_ran() {
        let trace = |score, end| Trace::of(vec![(0.0, score)], end, 1).unwrap();
        let points = combine(&[trace(1.0, 400.0), trace(2.0, 400.0), trace(9.0, 100.0)]);
        assert_eq!(points[99], Point { x: 100.0, mean: 4.0, lowest: 1.0, highest: 9.0 });
        assert_eq!(points[399], Point { x: 400.0, mean: 1.5, lowest: 1.0, highest: 2.0 });
    }
}
