//! Learning curves: each run's scores, or another of its metrics, smoothed, then its setting's seeds taken together.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;

use super::stalls::Counting;
use super::{Comparison, Run, statistics};
use crate::run_folder::{EVALUATIONS, GAMES, METRICS};
use crate::score::{Counts, Score};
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

/// The curves of a comparison, with a panel for each game.
pub struct Panels {
    pub panels: Vec<Panel>,
    /// The names of the runs that have nothing to show, as a message lists them.
    pub empty_runs: String,
}

pub struct Panel {
    pub game: String,
    pub curves: Vec<Curve>,
}

pub struct Curve {
    /// An index into the comparison's settings.
    pub setting: usize,
    pub lines: Lines,
    /// The curve with stalls counted strictly, if that differs from `lines`.
    pub strict_lines: Option<Lines>,
    /// The episodes behind a score. Any other metric has none.
    pub counts: Counts,
    /// Whether it shows evaluations whose stalls were not recorded.
    pub has_unknown_stalls: bool,
}

/// The mean over seeds ends where the first seed stops, since it would jump there. Each other seed
/// goes on as a line of its own.
#[derive(PartialEq)]
pub struct Lines {
    pub together: Vec<Point>,
    pub alone: Vec<Vec<Point>>,
}

/// The mean and the range of some runs at `x`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub x: f64,
    pub mean: f64,
    pub lowest: f64,
    pub highest: f64,
}

/// A metric's value at a place on the x axis.
#[derive(Clone, Copy)]
struct Sample {
    x: f64,
    value: f64,
}

/// One run's smoothed value after each episode or log row, and how far the run has come.
struct Trace {
    scores: Vec<Sample>,
    end: f64,
    /// A logged value is a sample, and is joined to the next by a line. A score holds until the next.
    is_sampled: bool,
}

impl Panels {
    pub fn of(comparison: &Comparison, series: &Series) -> Result<Self> {
        let (mut panels, mut empty) = (Vec::new(), Vec::new());
        for game in comparison.games() {
            let mut curves = Vec::new();
            for (index, setting) in comparison.settings.iter().enumerate() {
                let (mut runs, mut traces) = (Vec::new(), Vec::new());
                for run in setting.runs_of(game) {
                    match Trace::read(run, series, Counting::AsInPapers)? {
                        Some(trace) => {
                            runs.push(run);
                            traces.push(trace);
                        }
                        None => empty.push(run.name.as_str()),
                    }
                }
                if !runs.is_empty() {
                    curves.push(Curve::of(index, &runs, Lines::of(&traces), series)?);
                }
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
        Ok(Self { panels, empty_runs: empty })
    }
}

impl Curve {
    fn of(setting: usize, runs: &[&Run], lines: Lines, series: &Series) -> Result<Self> {
        let (mut counts, mut has_unknown_stalls) = (Vec::new(), false);
        for run in runs {
            match series.metric.place_in(run).filter(|it| it.name.contains("score")) {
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
        let (counts, mut strict_lines): (Counts, _) = (counts.into_iter().sum(), None);
        if counts.stalled > 0 {
            let traces = runs.iter().map(|run| Trace::read(run, series, Counting::Strictly));
            let traces = traces.collect::<Result<Option<Vec<_>>>>()?;
            strict_lines = traces.map(|it| Lines::of(&it)).filter(|strict| *strict != lines);
        }
        Ok(Self { setting, lines, strict_lines, counts, has_unknown_stalls })
    }

    pub fn points(&self) -> impl Iterator<Item = &Point> {
        let lines = [&self.lines].into_iter().chain(&self.strict_lines);
        lines.flat_map(|it| it.together.iter().chain(it.alone.iter().flatten()))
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

    fn at(&self, x: f64) -> Option<f64> {
        let ended = self.scores.partition_point(|it| it.x <= x);
        let Sample { x: from, value } = self.scores[ended.checked_sub(1)?];
        let next = self.scores.get(ended).filter(|_| self.is_sampled);
        let rise = next.map_or(0.0, |next| (next.value - value) * (x - from) / (next.x - from));
        (x <= self.end).then_some(value + rise)
    }
}

impl Lines {
    fn of(traces: &[Trace]) -> Self {
        let start = traces.iter().map(|trace| trace.scores[0].x).fold(f64::INFINITY, f64::min);
        let first_stop = traces.iter().map(|trace| trace.end).fold(f64::INFINITY, f64::min);
        let together = points(traces, start, first_stop);
        // A seed that ends less than one point after the first, as timed runs do, gets no line of
        // its own.
        let went_on = |trace: &&Trace| trace.end - first_stop > first_stop / POINTS as f64;
        let alone = traces.iter().filter(|it| together.is_empty() || went_on(it)).map(|trace| {
            let from = if together.is_empty() { trace.scores[0].x } else { first_stop };
            points(std::slice::from_ref(trace), from, trace.end)
        });
        Self { alone: alone.collect(), together }
    }
}

/// Gives points from `start` to `end`, where all the `traces` have a value.
fn points(traces: &[Trace], start: f64, end: f64) -> Vec<Point> {
    let point = |index: usize| {
        // `x` is measured from the end, so that rounding cannot take it past the end.
        let x = (end - (end - start) * (POINTS - index) as f64 / POINTS as f64).max(start);
        let scores = traces.iter().map(|trace| trace.at(x)).collect::<Option<Vec<_>>>()?;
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

    fn samples(pairs: &[[f64; 2]]) -> Vec<Sample> {
        pairs.iter().map(|&[x, value]| Sample { x, value }).collect()
    }

    #[test]
    fn a_score_is_the_mean_of_the_last_games_and_holds_until_the_next() {
        let games = samples(&[[10.0, 2.0], [20.0, 4.0], [20.0, 12.0], [40.0, 0.0]]);
        let trace = Trace::of(games, 50.0, 2).unwrap();
        let scores = [9.0, 10.0, 19.0, 20.0, 50.0, 51.0].map(|x| trace.at(x));
        assert_eq!(scores, [None, Some(2.0), Some(2.0), Some(8.0), Some(6.0), None]);
    }

    fn flat(score: f64, start: f64, end: f64) -> Trace {
        Trace::of(samples(&[[start, score]]), end, 1).unwrap()
    }

    /// Gives the first and the last `x` of each seed that is drawn alone, and its score.
    fn alone(lines: &Lines) -> Vec<[f64; 3]> {
        let span = |line: &Vec<Point>| [line[0].x.floor(), line[line.len() - 1].x, line[0].mean];
        lines.alone.iter().map(span).collect()
    }

    #[test]
    fn a_mean_never_moves_because_a_seed_stopped_or_had_its_first_score() {
        let lines =
            Lines::of(&[flat(1.0, 0.0, 400.0), flat(2.0, 50.0, 300.0), flat(9.0, 0.0, 100.0)]);
        assert!(
            lines.together.iter().all(|it| [it.mean, it.lowest, it.highest] == [4.0, 1.0, 9.0])
        );
        assert_eq!([lines.together[0].x, lines.together.last().unwrap().x], [50.0, 100.0]);
        assert_eq!(alone(&lines), [[100.0, 400.0, 1.0], [100.0, 300.0, 2.0]]);
    }

    #[test]
    fn seeds_that_never_overlap_are_all_drawn_alone() {
        let lines = Lines::of(&[flat(1.0, 0.0, 10.0), flat(2.0, 50.0, 60.0)]);
        assert!(lines.together.is_empty());
        assert_eq!(alone(&lines), [[0.0, 10.0, 1.0], [50.0, 60.0, 2.0]]);
    }
}
