//! Figures of lines in bands: learning curves, and performance profiles.

use anyhow::{Result, ensure};
use plotters::prelude::*;
use plotters::series::DashedLineSeries;

use super::{Chart, Figure, Layout, PANEL, PIXEL, Titles, chart, colour, pen, range_of};
use crate::analysis::curves::{Curve, Panel, Point};
use crate::analysis::statistics::{self, Estimate};
use crate::analysis::{Axis, Comparison, Metric, Published, Report, Series, short_number};

const THRESHOLDS: usize = 401;
/// A few games score many times human, and would squeeze all the others together.
const HIGHEST_THRESHOLD: f64 = 8.0;

impl Figure {
    pub fn of_curves(
        (comparison, panels): (&Comparison, &[Panel]),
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
        let notes = with_caveats(format!("{smoothing}{seeds}"), published);
        let layout = Layout { titles, panels: panels.len(), panel_height: PANEL.1, legend, notes };

        layout.draw(|area, panel| {
            let Panel { game, curves } = &panels[panel];
            let points = || curves.iter().flat_map(|curve| &curve.points);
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
            let x_axis = (0.0..end / x_unit, titles.x.as_deref().unwrap_or(x_name));
            let mut chart = chart(area, game, x_axis, (y_range, Some(&y_name)))?;
            draw_curves(&mut chart, curves, x_unit)?;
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
        let settings = report.settings.iter().map(|setting| setting.normalized_scores());
        let agents = settings.chain(report.published.iter().map(Published::normalized_scores));
        let agents = Vec::from_iter(agents.map(|scores| Vec::from_iter(scores.into_values())));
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
        let curve = |(setting, games): (usize, &Vec<Vec<f64>>)| {
            let shares = statistics::profile(games, thresholds);
            Curve { setting, points: thresholds.into_iter().zip(shares).map(point).collect() }
        };
        let curves = agents.iter().enumerate().filter(|(_, games)| !games.is_empty()).map(curve);
        let (ours, theirs): (Vec<_>, Vec<_>) =
            curves.partition(|it| it.setting < report.settings.len());

        let legend = legend(report.settings.iter().map(|it| &it.name), &report.published);
        let notes = with_caveats("Band: the middle 95% of the resamples".into(), &report.published);
        Layout { titles, panels: 1, panel_height: PANEL.1, legend, notes }.draw(|area, _| {
            let x_axis = (
                100.0 * least..100.0 * most,
                titles.x.as_deref().unwrap_or("τ, in per cent of human"),
            );
            let y_axis = (0.0..1.02, Some(titles.y.as_deref().unwrap_or("share of runs above τ")));
            let mut chart = chart(area, "Performance profile", x_axis, y_axis)?;
            draw_curves(&mut chart, &ours, 0.01)?;
            for Curve { setting, points } in &theirs {
                chart.draw_series(dashed(
                    Vec::from_iter(points.iter().map(|it| (100.0 * it.x, it.mean))),
                    *setting,
                ))?;
            }
            Ok(())
        })
    }
}

fn draw_curves(chart: &mut Chart, curves: &[Curve], x_unit: f64) -> Result<()> {
    for curve in curves {
        let lower = curve.points.iter().map(|point| (point.x / x_unit, point.lowest));
        let upper = curve.points.iter().map(|point| (point.x / x_unit, point.highest));
        let outline: Vec<_> = lower.chain(upper.rev()).collect();
        chart.draw_series([Polygon::new(outline, colour(curve.setting).mix(0.2))])?;
    }
    for curve in curves {
        let (pen, last) = (pen(curve.setting), curve.points.last());
        let means = curve.points.iter().map(|point| (point.x / x_unit, point.mean));
        chart.draw_series(LineSeries::new(means, pen))?;
        // A run of one game has no line to see.
        let dot = |end: &Point| Circle::new((end.x / x_unit, end.mean), 2 * PIXEL, pen.filled());
        chart.draw_series(last.map(dot))?;
    }
    Ok(())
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
) -> Vec<(String, bool)> {
    let with_steps =
        |it: &Published| format!("{} at {} steps", it.title(), short_number(it.agent.steps as f64));
    let published = published.iter().map(|agent| (with_steps(agent), true));
    settings.map(|name| (name.clone(), false)).chain(published).collect()
}

fn with_caveats(note: String, published: &[Published]) -> Vec<String> {
    [note].into_iter().chain(published.iter().flat_map(Published::caveats)).collect()
}
