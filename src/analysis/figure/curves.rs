//! Learning curves: a panel for each game, and in it each setting's seeds taken together.

use anyhow::Result;

use super::{Band, Figure, Mark, Panel, Point, Quantity, Shape, keys};
use crate::analysis::settings::place;
use crate::analysis::stalls::{self, Counting};
use crate::analysis::traces::{Trace, Traces};
use crate::analysis::{Comparison, Metric, Published, Series, statistics};
use crate::score::Counts;

const POINTS: usize = 400;
pub(super) const UNKNOWN_STALLS: &str = "Some of these evaluations did not record their stalls.";

/// The mean over seeds ends where the first seed stops, since it would jump there. Each other seed
/// goes on as a line of its own.
#[derive(PartialEq)]
struct Lines {
    together: Vec<Point>,
    /// Each line comes with the index of its trace.
    alone: Vec<(usize, Vec<Point>)>,
}

impl Figure {
    pub fn of_curves(
        comparison: &Comparison,
        series: &Series,
        published: &[Published],
        band: Option<Band>,
    ) -> Result<Self> {
        let (settings, band) = (&comparison.settings, band.unwrap_or(Band::Range));
        let (mut panels, mut empty, mut places) = (Vec::new(), Vec::new(), Vec::new());
        let (mut seeds, mut has_unknown_stalls) = (Vec::new(), false);
        for game in comparison.games() {
            let (mut marks, mut counts) = (Vec::new(), Vec::new());
            for (colour, setting) in settings.iter().enumerate() {
                let traces = series.traces(setting.runs_of(game), &mut empty)?;
                if !traces.runs.is_empty() {
                    marks.extend(marks_of(&traces, &setting.name, colour, band));
                    counts.push(traces.counts);
                    places.push((place(game, &setting.name, settings.len()), traces.counts));
                    seeds.push(traces.runs.len());
                    has_unknown_stalls |= traces.has_unknown_stalls;
                }
            }
            if !marks.is_empty() {
                marks.extend((settings.len()..).zip(published).filter_map(|(colour, agent)| {
                    Some(Mark::level(agent, colour, agent.score_on(game)?.score, series.axis))
                }));
                let stalls = Counting::AsInPapers.mark(counts.into_iter().sum::<Counts>());
                let (name, title) = (game.into(), format!("{game}{stalls}"));
                panels.push(Panel { name, title, marks, ..Panel::default() });
            }
        }
        if panels.is_empty() {
            return Err(series.lack_in(comparison, &empty));
        }

        let mut notes = vec![format!("A run's value is {}.", series.in_words())];
        notes.extend(notes_on_seeds(&seeds, band));
        notes.extend(has_unknown_stalls.then(|| UNKNOWN_STALLS.into()));
        notes.extend(stalls::notes(places.into_iter()));
        notes.extend(published.iter().flat_map(Published::caveats));
        let mut warnings = [comparison.warnings.clone(), comparison.caveats()].concat();
        warnings.extend(series.left_out(&empty));
        let y_name = match &series.metric {
            Metric::Score => "Score".into(),
            Metric::Column(name) => crate::text::capitalized(&name.replace('_', " ")),
        };
        let legend = keys(settings.iter().map(|it| it.name.clone()).collect(), published, &panels);
        let figure = Self::against(series.axis, Quantity::new(&y_name, 1.0), panels, legend);
        Ok(Self { notes, warnings, ..figure })
    }
}

/// `seeds` has the number of seeds of each curve.
fn notes_on_seeds(seeds: &[usize], band: Band) -> Vec<String> {
    let [fewest, most] = [seeds.iter().min(), seeds.iter().max()].map(|it| *it.unwrap_or(&1));
    if most == 1 {
        return vec!["A curve is one seed, so it has no band.".into()];
    }
    let count = if fewest == most { most.to_string() } else { format!("{fewest} to {most}") };
    let mean = format!("A curve is the mean of {count} seeds.");
    [mean].into_iter().chain(band.note_on_seeds(fewest)).collect()
}

/// Gives one setting's lines in one game, and then its strict ones if they differ.
fn marks_of(traces: &Traces, name: &str, colour: usize, band: Band) -> Vec<Mark> {
    let strict = traces.strict.as_ref().map(|it| Lines::of(it, Band::None));
    let strict = strict.filter(|it| *it != Lines::of(&traces.usual, Band::None));
    let both = Counting::BOTH.into_iter().zip([Some(Lines::of(&traces.usual, band)), strict]);
    let marks = both.flat_map(|(counting, lines)| {
        let seed =
            |(at, points): (usize, _)| (Some(traces.runs[at].config.experiment.seed), points);
        let lines = lines.into_iter().flat_map(move |Lines { together, alone }| {
            [(None, together)].into_iter().chain(alone.into_iter().map(seed))
        });
        lines.filter(|(_, points)| !points.is_empty()).map(move |(seed, points)| {
            Mark::of_runs(name, colour, counting, band, Shape::Line { points, seed })
        })
    });
    marks.collect()
}

impl Lines {
    fn of(traces: &[Trace], band: Band) -> Self {
        let start = traces.iter().map(Trace::start).fold(f64::INFINITY, f64::min);
        let first_stop = traces.iter().map(|trace| trace.end).fold(f64::INFINITY, f64::min);
        let together = points(traces, start, first_stop, band);
        // A seed that ends less than one point after the first, as timed runs do, gets no line of
        // its own.
        let went_on = |trace: &Trace| trace.end - first_stop > first_stop / POINTS as f64;
        let alone = traces.iter().enumerate().filter(|(_, it)| together.is_empty() || went_on(it));
        let alone = alone.map(|(at, trace)| {
            let from = if together.is_empty() { trace.start() } else { first_stop };
            (at, points(std::slice::from_ref(trace), from, trace.end, band))
        });
        Self { alone: alone.collect(), together }
    }
}

/// Gives points from `start` to `end`, where all the `traces` have a value.
fn points(traces: &[Trace], start: f64, end: f64, band: Band) -> Vec<Point> {
    let point = |index: usize| {
        // `x` is measured from the end, so that rounding cannot take it past the end.
        let x = (end - (end - start) * (POINTS - index) as f64 / POINTS as f64).max(start);
        let values = traces.iter().map(|trace| trace.at(x)).collect::<Option<Vec<_>>>()?;
        Some(Point { x, value: statistics::mean(&values), band: band.of_seeds(&values) })
    };
    // The very first score is of one game, and would only stretch the axis.
    let mut points = Vec::from_iter((1..=POINTS).filter_map(point));
    points.dedup();
    points
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(traces: &[[f64; 3]]) -> Lines {
        let traces = traces.iter().map(|&[score, start, end]| Trace::flat(score, start, end));
        Lines::of(&Vec::from_iter(traces), Band::Range)
    }

    /// Gives the first and the last `x` of each seed that is drawn alone, and its score.
    fn alone(lines: &Lines) -> Vec<[f64; 3]> {
        let span = |line: &[Point]| [line[0].x.floor(), line[line.len() - 1].x, line[0].value];
        lines.alone.iter().map(|(_, line)| span(line)).collect()
    }

    #[test]
    fn a_mean_never_moves_because_a_seed_stopped_or_had_its_first_score() {
        let lines = lines(&[[1.0, 0.0, 400.0], [2.0, 50.0, 300.0], [9.0, 0.0, 100.0]]);
        assert!(lines.together.iter().all(|it| (it.value, it.band) == (4.0, Some([1.0, 9.0]))));
        assert_eq!([lines.together[0].x, lines.together.last().unwrap().x], [50.0, 100.0]);
        assert_eq!(alone(&lines), [[100.0, 400.0, 1.0], [100.0, 300.0, 2.0]]);
    }

    #[test]
    fn seeds_that_never_overlap_are_all_drawn_alone() {
        let lines = lines(&[[1.0, 0.0, 10.0], [2.0, 50.0, 60.0]]);
        assert!(lines.together.is_empty());
        assert_eq!(alone(&lines), [[0.0, 10.0, 1.0], [50.0, 60.0, 2.0]]);
    }
}
