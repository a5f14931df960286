//! Figures of lines in bands: learning curves, and performance profiles.

use anyhow::{Result, ensure};
use plotters::prelude::*;
use plotters::series::DashedLineSeries;

use super::{Chart, Figure, Layout, LegendEntry, PANEL_HEIGHT, PIXEL, Scale, Titles};
use super::{chart, colour, notes_on, pen, range_of};
use crate::analysis::curves::{Curve, Panel, Point};
use crate::analysis::settings::place;
use crate::analysis::stalls::{self, Counting};
use crate::analysis::statistics::{self, Estimate};
use crate::analysis::{Axis, Comparison, Metric, Published, Report, Series, caveats, short_number};

const THRESHOLDS: usize = 401;
/// A profile's x axis ends here, since the few games that score many times human would squeeze the
/// others together.
const HIGHEST_THRESHOLD: f64 = 8.0;

/// A line of means, with a band from each point's lowest value to its highest.
struct Band<'a> {
    colour: usize,
    points: &'a [Point],
}

impl Figure {
    pub fn of_curves(
        comparison: &Comparison,
        panels: &[Panel],
        series: &Series,
        published: &[Published],
        titles: &Titles,
    ) -> Result<Self> {
        let settings = &comparison.settings;
        let has_seeds = settings.iter().any(|setting| {
            setting.runs.iter().any(|run| setting.runs_of(&run.game).nth(1).is_some())
        });
        let (y_name, smoothing) = match (&series.metric, series.window) {
            (Metric::Score, 1) => ("score", "The latest episode".into()),
            (Metric::Score, count) => ("score", format!("Mean of the last {count} episodes")),
            (Metric::Column(name), 1) => (&**name, "As logged".into()),
            (Metric::Column(name), count) => (&**name, format!("Mean of the last {count} rows")),
        };
        let y_name = titles.y.clone().unwrap_or_else(|| y_name.replace('_', " "));
        let seeds = if has_seeds { "; band: lowest to highest seed" } else { "" };
        let legend = legend(settings.iter().map(|it| &it.name), published);
        let mut notes = vec![format!("{smoothing}{seeds}")];
        notes.extend(notes_on_curves(comparison, panels));
        notes.extend(published.iter().flat_map(Published::caveats));
        let layout =
            Layout { titles, panels: panels.len(), panel_height: PANEL_HEIGHT, legend, notes };

        layout.draw(|area, panel| {
            let Panel { game, curves } = &panels[panel];
            let points = || curves.iter().flat_map(Curve::points);
            let end = points().map(|point| point.x).fold(1e-3, f64::max);
            let (x_name, x_unit) = match series.axis {
                Axis::Steps => ("steps", 1.0),
                Axis::Frames => ("frames", 1.0),
                Axis::Time if end < 180.0 => ("seconds", 1.0),
                Axis::Time if end < 3.0 * 3600.0 => ("minutes", 60.0),
                Axis::Time => ("hours", 3600.0),
            };
            let marks = (settings.len()..).zip(published).filter_map(|(index, agent)| {
                Some((index, agent.agent.steps as f64, agent.score_on(game)?.score))
            });
            let scores = points().flat_map(|point| [point.lowest, point.highest]);
            let y_range = range_of(scores.chain(marks.clone().map(|(.., score)| score)));
            let x_axis = Scale::named(0.0..end / x_unit, titles.x.as_deref().unwrap_or(x_name));
            let mark = Counting::AsInPapers.mark(curves.iter().map(|it| it.counts).sum());
            let mut chart =
                chart(area, &format!("{game}{mark}"), x_axis, Scale::named(y_range, &y_name))?;
            let means =
                curves.iter().map(|it| Band { colour: it.setting, points: &it.lines.together });
            draw_bands(&mut chart, &Vec::from_iter(means), x_unit)?;
            for curve in curves {
                draw_lesser_lines(&mut chart, curve, x_unit)?;
            }
            for (index, steps, score) in marks {
                chart.draw_series(dashed([(0.0, score), (end / x_unit, score)], index))?;
                // Published agents have four frames a step.
                let x = if series.axis == Axis::Frames { 4.0 * steps } else { steps };
                if series.axis != Axis::Time && x <= 1.01 * end {
                    let mark =
                        TriangleMarker::new((x.min(end), score), 6 * PIXEL, pen(index).filled());
                    chart.draw_series([mark])?;
                }
            }
            Ok(())
        })
    }

    pub fn of_profiles(report: &Report, titles: &Titles) -> Result<Self> {
        let entries = report.entries();
        let agents = entries.iter().map(|it| Vec::from_iter(it.scores.values().cloned()));
        let (agents, ours) = (Vec::from_iter(agents), entries.len() - report.published.len());
        let scores = || agents.iter().flatten().flatten().copied();
        ensure!(scores().next().is_some(), super::estimates::NO_HUMAN_SCORES);
        let least = scores().fold(0.0, f64::min).max(-1.0);
        let most = (1.05 * scores().fold(0.0, f64::max)).clamp(0.1, HIGHEST_THRESHOLD);
        let thresholds: [f64; THRESHOLDS] =
            std::array::from_fn(|at| least + (most - least) * at as f64 / (THRESHOLDS - 1) as f64);
        let point = |(x, share): (f64, Estimate)| {
            let [lowest, highest] = share.bootstrap_percentiles.unwrap_or([share.value; 2]);
            Point { x, mean: share.value, lowest, highest }
        };
        let profile = |games: &Vec<Vec<f64>>| {
            let shares = (!games.is_empty()).then(|| statistics::profile(games, thresholds));
            Vec::from_iter(thresholds.into_iter().zip(shares.into_iter().flatten()).map(point))
        };
        let profiles = Vec::from_iter(agents.iter().map(profile));
        let legend = legend(entries[..ours].iter().map(|it| &it.title), &report.published);
        let bands = profiles.iter().enumerate().map(|(colour, points)| Band { colour, points });
        let (ours, theirs): (Vec<_>, Vec<_>) = bands.partition(|it| it.colour < ours);

        let mut notes = vec!["Band: the middle 95% of the resamples".into()];
        notes.extend(notes_on(report));
        Layout { titles, panels: 1, panel_height: PANEL_HEIGHT, legend, notes }.draw(|area, _| {
            let x_axis = Scale::named(
                100.0 * least..100.0 * most,
                titles.x.as_deref().unwrap_or("τ, in per cent of human"),
            );
            let y_axis =
                Scale::named(0.0..1.02, titles.y.as_deref().unwrap_or("share of runs above τ"));
            let mut chart = chart(area, "Performance profile", x_axis, y_axis)?;
            draw_bands(&mut chart, &ours, 0.01)?;
            for Band { colour, points } in &theirs {
                chart.draw_series(dashed(
                    Vec::from_iter(points.iter().map(|it| (100.0 * it.x, it.mean))),
                    *colour,
                ))?;
            }
            Ok(())
        })
    }
}

fn notes_on_curves(comparison: &Comparison, panels: &[Panel]) -> Vec<String> {
    let curves = || panels.iter().flat_map(|panel| panel.curves.iter().map(move |it| (panel, it)));
    let on_any = |holds: fn(&Curve) -> bool, note: &str| {
        curves().any(|(_, it)| holds(it)).then(|| note.into())
    };
    let lines = [
        on_any(|it| !it.lines.alone.is_empty(), "Thin line: one seed, after another has stopped"),
        on_any(|it| it.strict_lines.is_some(), "Dotted line: strictly counted"),
        on_any(
            |it| it.has_unknown_stalls,
            "Some of these evaluations did not record their stalls.",
        ),
    ];
    let settings = &comparison.settings;
    let places = curves().map(|(panel, it)| {
        (place(&panel.game, &settings[it.setting].name, settings.len()), it.counts)
    });
    let unfair = comparison.caveats().into_iter().map(|it| caveats::as_sentence(&it));
    lines.into_iter().flatten().chain(stalls::notes(places)).chain(unfair).collect()
}

fn draw_bands(chart: &mut Chart, bands: &[Band], x_unit: f64) -> Result<()> {
    for band in bands.iter().filter(|it| !it.points.is_empty()) {
        let lower = band.points.iter().map(|point| (point.x / x_unit, point.lowest));
        let upper = band.points.iter().map(|point| (point.x / x_unit, point.highest));
        let outline: Vec<_> = lower.chain(upper.rev()).collect();
        chart.draw_series([Polygon::new(outline, colour(band.colour).mix(0.2))])?;
    }
    bands.iter().try_for_each(|band| draw_line(chart, means(band.points, x_unit), pen(band.colour)))
}

/// Draws the seeds that went on alone, and all the strict lines.
fn draw_lesser_lines(chart: &mut Chart, curve: &Curve, x_unit: f64) -> Result<()> {
    let pen = pen(curve.setting);
    for line in &curve.lines.alone {
        draw_line(chart, means(line, x_unit), pen.stroke_width(PIXEL / 2))?;
    }
    for line in curve.strict_lines.iter().flat_map(|it| it.alone.iter().chain([&it.together])) {
        chart.draw_series(DashedLineSeries::new(means(line, x_unit), 2 * PIXEL, 2 * PIXEL, pen))?;
    }
    Ok(())
}

fn draw_line(chart: &mut Chart, line: Vec<(f64, f64)>, pen: ShapeStyle) -> Result<()> {
    // A dot marks the end, since a run with only one episode has no line to see.
    let dot = line.last().map(|&end| Circle::new(end, 2 * PIXEL, pen.filled()));
    chart.draw_series(LineSeries::new(line, pen))?;
    chart.draw_series(dot)?;
    Ok(())
}

fn means(points: &[Point], x_unit: f64) -> Vec<(f64, f64)> {
    points.iter().map(|point| (point.x / x_unit, point.mean)).collect()
}

fn dashed<Points>(points: Points, index: usize) -> DashedLineSeries<Points::IntoIter, u32>
where
    Points: IntoIterator<IntoIter: Clone>,
{
    DashedLineSeries::new(points, 6 * PIXEL, 3 * PIXEL, pen(index))
}

fn legend<'a>(
    settings: impl Iterator<Item = &'a String>,
    published: &[Published],
) -> Vec<LegendEntry> {
    let with_steps =
        |it: &Published| format!("{} at {} steps", it.title(), short_number(it.agent.steps as f64));
    let published =
        published.iter().map(|agent| LegendEntry { name: with_steps(agent), is_published: true });
    settings
        .map(|name| LegendEntry { name: name.clone(), is_published: false })
        .chain(published)
        .collect()
}
