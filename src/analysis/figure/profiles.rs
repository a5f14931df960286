//! Performance profiles: the share of runs above each human-normalised score.

use anyhow::{Result, ensure};

use super::{Band, Figure, Mark, NO_HUMAN_SCORES, Panel, Point, Quantity, Shape, Vertical};
use super::{keys, notes_on};
use crate::analysis::Report;
use crate::analysis::stalls::Counting;
use crate::analysis::statistics::{self, Estimate};

const THRESHOLDS: usize = 401;
/// The x axis ends here, since the few games that score many times human would squeeze the others
/// together.
const HIGHEST_THRESHOLD: f64 = 8.0;

impl Figure {
    pub fn of_profiles(report: &Report, band: Option<Band>) -> Result<Self> {
        let (mut entries, band) = (report.entries(), band.unwrap_or(Band::Percentiles));
        let settings =
            entries.iter().filter(|it| !it.is_published && it.counting == Counting::AsInPapers);
        let titles = settings.map(|it| it.title.clone()).collect();
        entries.retain(|entry| !entry.scores.is_empty());
        ensure!(!entries.is_empty(), NO_HUMAN_SCORES);
        let scores = || entries.iter().flat_map(|it| it.scores.values()).flatten().copied();
        let least = scores().fold(0.0, f64::min).max(-1.0);
        let most = (1.05 * scores().fold(0.0, f64::max)).clamp(0.1, HIGHEST_THRESHOLD);
        let thresholds: [f64; THRESHOLDS] =
            std::array::from_fn(|at| least + (most - least) * at as f64 / (THRESHOLDS - 1) as f64);

        let (mut marks, mut estimates) = (Vec::new(), Vec::new());
        for entry in &entries {
            let shares =
                statistics::profile(&Vec::from_iter(entry.scores.values().cloned()), thresholds);
            estimates.extend((!entry.is_published).then_some(shares[0]));
            let band = entry.counting.choose(band, Band::None);
            let point = |(x, it): (f64, &Estimate)| Point {
                x,
                value: it.value,
                band: band.of_estimate(it),
            };
            let points = thresholds.into_iter().zip(&shares).map(point).collect();
            marks.push(Mark::of_entry(entry, band, Shape::Line { points, seed: None }));
        }
        let (x_range, y_range) = (Some(least..most), Some(0.0..1.02));
        let panels =
            vec![Panel { name: "profile".into(), marks, x_range, y_range, ..Panel::default() }];
        Ok(Self {
            legend: keys(titles, &report.published, &panels),
            panels,
            x: Quantity::per_cent("Score τ (% of human)"),
            y: Vertical::Quantity(Quantity::new("Share of runs above τ", 1.0)),
            x_column: Some("threshold"),
            notes: [band.notes_on_estimates(&estimates), notes_on(report)].concat(),
            warnings: report.warnings.clone(),
        })
    }
}
