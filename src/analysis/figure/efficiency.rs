//! The sample-efficiency curve: the interquartile mean of all games' runs, against their training.

use anyhow::{Result, ensure};

use super::curves::UNKNOWN_STALLS;
use super::{Band, Figure, Mark, NO_HUMAN_SCORES, Panel, Point, Quantity, Shape, keys};
use crate::analysis::settings::{Setting, place};
use crate::analysis::stalls::{self, Counting};
use crate::analysis::statistics::{self, Estimate};
use crate::analysis::traces::Traces;
use crate::analysis::{Comparison, Published, Run, Series, caveats};
use crate::score::Counts;

const POINTS: usize = 50;
/// A run that ends before this share of its setting's longest is named, since it cuts the curve short.
const NEARLY_ALL: f64 = 0.95;

/// One setting's runs of the games that have a human score.
struct Agent<'a> {
    name: &'a str,
    colour: usize,
    games: Vec<(&'a str, Traces<'a>)>,
}

/// The estimates at the places on the x axis where every run has a score.
type Curve = Vec<(f64, Estimate)>;

impl Figure {
    pub fn of_efficiency(
        comparison: &Comparison,
        series: &Series,
        published: &[Published],
        band: Option<Band>,
    ) -> Result<Self> {
        let settings = &comparison.settings;
        ensure!(comparison.runs().any(has_human_score), NO_HUMAN_SCORES);
        let (mut agents, mut empty) = (Vec::new(), Vec::new());
        for (colour, setting) in settings.iter().enumerate() {
            agents.push(Agent::read(comparison, setting, colour, series, &mut empty)?);
        }
        let titles = Vec::from_iter(agents.iter().map(Agent::title));
        agents.retain(|agent| !agent.games.is_empty());
        if agents.is_empty() {
            return Err(series.lack_in(comparison, &empty));
        }
        let curves = Vec::from_iter(agents.iter().map(|it| it.curve(Counting::AsInPapers)));
        ensure!(
            curves.iter().any(|curve| !curve.is_empty()),
            "{} ends before another run has its first score; leave it out, or train it for longer",
            agents[0].shortest().0.name
        );
        let estimates = Vec::from_iter(curves.iter().flatten().map(|&(_, estimate)| estimate));
        let band = band.unwrap_or_else(|| Band::usual(&estimates));

        let marks = agents.iter().zip(&curves).flat_map(|(agent, curve)| agent.marks(curve, band));
        let levels = (settings.len()..).zip(published).filter_map(|(colour, agent)| {
            let value = agent.human_normalized.as_ref()?.interquartile_mean.value;
            Some(Mark::level(agent, colour, value, series.axis))
        });
        let marks = marks.chain(levels).collect();
        let panels = vec![Panel { name: "interquartile_mean".into(), marks, ..Panel::default() }];
        let legend = keys(titles, published, &panels);
        let y = Quantity::per_cent("IQM score (% of human)");

        let mut notes = vec![format!("A run's score is {}.", series.in_words())];
        notes.extend(agents.iter().map(Agent::coverage));
        notes.extend(band.notes_on_estimates(&estimates));
        let outside = comparison.runs().filter(|run| !has_human_score(run));
        notes.extend(caveats::without_human_score(outside.map(|run| run.game.as_str())));
        notes.extend(notes_on_stalls(&agents, settings.len()));
        notes.extend(published.iter().flat_map(Published::caveats));
        let mut warnings = [comparison.warnings.clone(), comparison.caveats()].concat();
        warnings.extend(series.left_out(&empty));
        let games = agents.iter().map(|it| it.games.iter().map(|(game, _)| *game).collect());
        warnings.extend(caveats::different_games(&Vec::from_iter(games)));
        warnings.extend(agents.iter().zip(&curves).flat_map(|(it, curve)| it.warnings(curve)));
        Ok(Self { notes, warnings, ..Self::against(series.axis, y, panels, legend) })
    }
}

impl<'a> Agent<'a> {
    fn read(
        comparison: &'a Comparison,
        setting: &'a Setting,
        colour: usize,
        series: &Series,
        empty: &mut Vec<&'a str>,
    ) -> Result<Self> {
        let mut games = Vec::new();
        for game in comparison.games() {
            let traces =
                series.traces(setting.runs_of(game).filter(|it| has_human_score(it)), empty)?;
            games.extend((!traces.runs.is_empty()).then_some((game, traces)));
        }
        Ok(Self { name: &setting.name, colour, games })
    }

    fn title(&self) -> String {
        format!("{}{}", self.name, Counting::AsInPapers.mark(self.counts()))
    }

    fn counts(&self) -> Counts {
        self.games.iter().map(|(_, traces)| traces.counts).sum()
    }

    /// Gives each run, and where it ends.
    fn ends(&self) -> impl Iterator<Item = (&'a Run, f64)> {
        let games = self.games.iter().map(|(_, traces)| traces);
        games.flat_map(|it| it.runs.iter().copied().zip(it.usual.iter().map(|trace| trace.end)))
    }

    fn shortest(&self) -> (&'a Run, f64) {
        self.ends().min_by(|a, b| a.1.total_cmp(&b.1)).expect("an agent has runs")
    }

    /// The curve ends with the shortest run, since it would jump where a run dropped out.
    fn curve(&self, counting: Counting) -> Curve {
        let end = self.shortest().1;
        let places: [f64; POINTS] =
            std::array::from_fn(|at| (end * (at + 1) as f64 / POINTS as f64).min(end));
        let scores_of = |traces: &Traces| {
            let strict = traces.strict.as_ref().filter(|_| counting == Counting::Strictly);
            let runs = traces.runs.iter().zip(strict.unwrap_or(&traces.usual));
            Vec::from_iter(runs.map(|(run, trace)| {
                places.map(|x| {
                    trace.at(x).and_then(|it| run.human_normalized(it)).unwrap_or(f64::NAN)
                })
            }))
        };
        let games = Vec::from_iter(self.games.iter().map(|(_, traces)| scores_of(traces)));
        let estimates = statistics::efficiency(&Vec::from_iter(games.iter().map(Vec::from_iter)));
        let has_all = |at: &usize| games.iter().flatten().all(|run| !run[*at].is_nan());
        (0..POINTS).filter(has_all).map(|at| (places[at], estimates[at])).collect()
    }

    /// Gives the mark of its `usual` curve, and then that of the strict one if it differs.
    fn marks(&self, usual: &Curve, band: Band) -> Vec<Mark> {
        let points = |curve: &Curve, band: Band| {
            let point = |(x, it): &(f64, Estimate)| Point {
                x: *x,
                value: it.value,
                band: band.of_estimate(it),
            };
            Vec::from_iter(curve.iter().map(point))
        };
        let strict = (self.counts().stalled > 0).then(|| self.curve(Counting::Strictly));
        let strict = strict.map(|it| points(&it, Band::None));
        let strict = strict.filter(|it| *it != points(usual, Band::None)).unwrap_or_default();
        let both = Counting::BOTH.into_iter().zip([points(usual, band), strict]);
        let marks = both.filter(|(_, points)| !points.is_empty()).map(|(counting, points)| {
            Mark::of_runs(
                self.name,
                self.colour,
                counting,
                band,
                Shape::Line { points, seed: None },
            )
        });
        marks.collect()
    }

    fn coverage(&self) -> String {
        let counted = |count, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let (runs, games) =
            (counted(self.ends().count(), "run"), counted(self.games.len(), "game"));
        format!("The curve of {} is the interquartile mean of {runs} of {games}.", self.name)
    }

    fn warnings(&self, curve: &Curve) -> impl Iterator<Item = String> {
        let (name, (run, end)) = (self.name, self.shortest());
        let share = end / self.ends().map(|(_, end)| end).fold(end, f64::max);
        let length = match curve.is_empty() {
            true => Some(format!(
                "{name} has no curve, since {} ends before another run has its first score",
                run.name
            )),
            false => (share < NEARLY_ALL).then(|| {
                let (run, percent) = (&run.name, 100.0 * share);
                format!("the curve of {name} ends with {run}, at {percent:.0}% of its longest run")
            }),
        };
        let runs = self.games.iter().map(|(_, traces)| traces.runs.len());
        length.into_iter().chain(caveats::uneven_runs(name, runs))
    }
}

fn has_human_score(run: &Run) -> bool {
    run.human_normalized(0.0).is_some()
}

fn notes_on_stalls(agents: &[Agent], settings: usize) -> Vec<String> {
    let games = || agents.iter().flat_map(|it| it.games.iter().map(|game| (it.name, game)));
    let places = games().map(|(name, (game, it))| (place(game, name, settings), it.counts));
    let unknown = games().any(|(_, (_, it))| it.has_unknown_stalls).then(|| UNKNOWN_STALLS.into());
    unknown.into_iter().chain(stalls::notes(places)).collect()
}
