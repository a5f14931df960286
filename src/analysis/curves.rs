//! Learning curves: each run's scores smoothed, then its setting's seeds taken together.

use anyhow::{Result, ensure};
use clap::ValueEnum;

use super::{Comparison, Run, statistics};
use crate::run_folder::{GAMES, METRICS};

const POINTS: usize = 400;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Axis {
    /// Environment steps
    Steps,
    /// Time spent training
    Time,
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

/// One run's smoothed score after each game, and how far the run has come.
struct Trace {
    scores: Vec<(f64, f64)>,
    end: f64,
}

/// A panel a game, with each score the mean of the last `window` games. Also gives the names of
/// the runs that have no game to show.
pub fn panels(comparison: &Comparison, axis: Axis, window: usize) -> Result<(Vec<Panel>, String)> {
    let (mut panels, mut empty) = (Vec::new(), Vec::new());
    for game in comparison.games() {
        let mut curves = Vec::new();
        for (index, setting) in comparison.settings.iter().enumerate() {
            let mut traces = Vec::new();
            for run in setting.runs_of(game) {
                match Trace::read(run, axis, window)? {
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
    ensure!(!panels.is_empty(), "no game has ended yet in {empty}; train for longer");
    Ok((panels, empty))
}

impl Trace {
    fn read(run: &Run, axis: Axis, window: usize) -> Result<Option<Self>> {
        let column = if axis == Axis::Steps { "steps" } else { "seconds" };
        let games = run.log(GAMES, ["steps", column, "score"])?;
        let games = games.into_iter().filter_map(|[_, x, score]| x.zip(score)).collect();
        let logged = run.log(METRICS, ["steps", column])?.last().and_then(|&[_, x]| x);
        Ok(Self::of(games, logged.unwrap_or(0.0), window))
    }

    fn of(mut games: Vec<(f64, f64)>, logged_end: f64, window: usize) -> Option<Self> {
        games.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut sum = 0.0;
        let smooth = |(at, &(x, score)): (usize, &(f64, f64))| {
            sum += score - at.checked_sub(window).map_or(0.0, |old| games[old].1);
            (x, sum / window.min(at + 1) as f64)
        };
        let scores = games.iter().enumerate().map(smooth).collect();
        Some(Self { scores, end: games.last()?.0.max(logged_end) })
    }

    fn at(&self, x: f64) -> Option<f64> {
        let ended = self.scores.partition_point(|&(end, _)| end <= x);
        (x <= self.end).then_some(self.scores[ended.checked_sub(1)?].1)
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
