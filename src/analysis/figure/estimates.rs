//! Figures of estimates in rows: aggregates, and probabilities of improvement.

use anyhow::{Result, ensure};

use super::{Band, Figure, Mark, NO_HUMAN_SCORES, Panel, Quantity, Shape, Vertical, notes_on};
use crate::analysis::Report;
use crate::analysis::aggregates::NAMES;
use crate::analysis::scores::Entry;
use crate::analysis::stalls::Counting;
use crate::analysis::statistics::Estimate;
use crate::text;

impl Figure {
    pub fn of_aggregates(report: &Report, band: Option<Band>) -> Result<Self> {
        let entries = report.entries();
        let ours = entries.iter().filter(|it| !it.is_published).filter_map(|it| it.aggregates);
        let estimates = Vec::from_iter(ours.flat_map(|it| it.all()).flatten());
        let band = band.unwrap_or_else(|| Band::usual(&estimates));
        let panel = |(at, (name, title)): (usize, (&str, &str))| {
            // An agent that lacks some of the games may have no estimate.
            let mark = |(index, entry): (usize, &Entry)| {
                Some(Mark::of_entry(entry, band, row(index, entry.aggregates?.all()[at]?, band)))
            };
            let marks = entries.iter().enumerate().filter_map(mark).collect();
            Panel { name: name.into(), title: text::capitalized(title), marks, ..Panel::default() }
        };
        let panels = NAMES.into_iter().enumerate().map(panel);
        let panels = Vec::from_iter(panels.filter(|panel| !panel.marks.is_empty()));
        ensure!(!panels.is_empty(), NO_HUMAN_SCORES);
        let names = entries.iter().map(|it| it.title.clone()).collect();
        Ok(Self::of_rows(report, panels, names, "Score (% of human)", band, &estimates))
    }

    pub fn of_improvements(report: &Report, band: Option<Band>) -> Result<Self> {
        let rows = report.improvements.iter().enumerate().flat_map(|(colour, it)| {
            let countings = &Counting::BOTH[..if it.counts.stalled > 0 { 2 } else { 1 }];
            countings.iter().map(move |&counting| (colour, it, counting))
        });
        let estimates = Vec::from_iter(
            rows.clone()
                .map(|(_, it, counting)| counting.choose(it.probability, it.strict_probability)),
        );
        ensure!(
            !estimates.is_empty(),
            "an improvement needs two settings that share a game; name more runs"
        );
        let band = band.unwrap_or_else(|| Band::usual(&estimates));
        let (mut names, mut marks) = (Vec::new(), Vec::new());
        for (index, (colour, it, counting)) in rows.enumerate() {
            let name = format!("{} over {}", it.setting, it.over);
            names.push(counting.title(&name) + counting.mark(it.counts));
            marks.push(Mark::of_runs(
                &name,
                colour,
                counting,
                band,
                row(index, estimates[index], band),
            ));
        }
        let name = "probability_of_improvement".into();
        let panels = vec![Panel { name, marks, x_range: Some(-0.02..1.02), ..Panel::default() }];
        Ok(Self::of_rows(report, panels, names, "Probability of improvement (%)", band, &estimates))
    }

    fn of_rows(
        report: &Report,
        panels: Vec<Panel>,
        names: Vec<String>,
        x_name: &str,
        band: Band,
        estimates: &[Estimate],
    ) -> Self {
        Self {
            panels,
            x: Quantity::per_cent(x_name),
            y: Vertical::Rows(names),
            legend: Vec::new(),
            x_column: None,
            notes: [band.notes_on_estimates(estimates), notes_on(report)].concat(),
            warnings: report.warnings.clone(),
        }
    }
}

fn row(index: usize, estimate: Estimate, band: Band) -> Shape {
    Shape::Row { index, value: estimate.value, band: band.of_estimate(&estimate) }
}
