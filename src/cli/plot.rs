use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};

use super::comparison::{ComparisonFlags, warn};
use super::output::{self, Output};
use crate::analysis::{Axis, Figure, Metric, Panels, Series, Titles};
use crate::config::parse::count;
use crate::{terminal, text};

#[derive(Clone, Copy)]
enum FileFormat {
    Png,
    Svg,
    Pdf,
}

const FORMATS: &[(&str, FileFormat)] =
    &[("png", FileFormat::Png), ("svg", FileFormat::Svg), ("pdf", FileFormat::Pdf)];

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    /// Learning curves, with a panel for each game
    Curves,
    /// The aggregates of the final scores, with their intervals
    Aggregate,
    /// The share of runs above each human-normalised score
    Profile,
    /// The probability that a run of one setting beats a run of another
    Improvement,
}

#[derive(Args)]
#[command(after_help = "\
Runs that differ only in their seed are taken together.

Examples:
  paac plot runs/paac
  paac plot runs/paac --metric entropy --x-axis frames -o entropy.svg
  paac plot runs/six-games-* --kind aggregate --compare ppo_cleanrl -o aggregates.pdf")]
pub struct Flags {
    /// A .png, .svg or .pdf file to write or replace [default: plot.png, or the next free plot-N.png]
    #[arg(short, long, value_name = "FILE", value_parser = output::parser(FORMATS))]
    output: Option<Output<FileFormat>>,

    /// What the figure shows
    #[arg(long, ignore_case = true, default_value = "curves")]
    kind: Kind,

    /// What curves are drawn against [default: steps]
    #[arg(short, long, value_name = "AXIS", ignore_case = true)]
    x_axis: Option<Axis>,

    /// What curves show: score, eval_score, or a column of metrics.csv such as entropy [default: score]
    #[arg(long, value_name = "NAME")]
    metric: Option<String>,

    /// Draw the mean of this many latest episodes or log rows [default: 100 episodes, or 1 row]
    #[arg(long, value_name = "N", value_parser = count::<usize>(1, 1_000_000_000))]
    smooth: Option<usize>,

    /// A title over the whole figure
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,

    /// The name of the x axis
    #[arg(long, value_name = "TEXT")]
    x_label: Option<String>,

    /// The name of the y axis, in curves and profiles
    #[arg(long, value_name = "TEXT")]
    y_label: Option<String>,

    #[command(flatten)]
    comparison: ComparisonFlags,
}

impl Flags {
    pub fn run(self) -> Result<()> {
        let [figure, x, y] = [&self.title, &self.x_label, &self.y_label]
            .map(|it| it.as_deref().map(text::printable));
        let titles = &Titles { figure, x, y };
        let of_final_scores = match self.kind {
            Kind::Curves => None,
            Kind::Aggregate => Some(Figure::of_aggregates as fn(&_, &_) -> _),
            Kind::Profile => Some(Figure::of_profiles as _),
            Kind::Improvement => Some(Figure::of_improvements as _),
        };
        let (figure, warnings) = match of_final_scores {
            None => self.curves(titles)?,
            Some(draw) => {
                self.refuse_unused_flags()?;
                let report = self.comparison.report()?;
                (draw(&report, titles)?, report.warnings)
            }
        };
        let output = self.output.unwrap_or_else(|| {
            let numbered = (2..).map(|number| format!("plot-{number}.png").into());
            let mut paths = [PathBuf::from("plot.png")].into_iter().chain(numbered);
            let path = paths.find(|path| !path.exists()).expect("a free name");
            Output { path, kind: FileFormat::Png }
        });
        output.write(&match output.kind {
            FileFormat::Png => figure.to_png()?,
            FileFormat::Pdf => figure.to_pdf()?,
            FileFormat::Svg => figure.svg.into_bytes(),
        })?;
        warn(&warnings);
        terminal::print(format_args!("wrote {}", output.path.display()));
        Ok(())
    }

    /// Gives the figure of learning curves, and the warnings about its runs.
    fn curves(&self, titles: &Titles) -> Result<(Figure, Vec<String>)> {
        let metric = self.metric.as_deref().map_or(Metric::Score, Metric::named);
        ensure!(
            metric.is_a_mean_score() || self.comparison.compare.is_empty(),
            "only scores are published; leave out --compare or --metric"
        );
        let is_score = metric == Metric::Score;
        let window = self.smooth.unwrap_or(if is_score { 100 } else { 1 });
        let series = Series { axis: self.x_axis.unwrap_or(Axis::Steps), metric, window };
        let (comparison, published) = self.comparison.of_training()?;
        let Panels { panels, empty_runs: empty } = Panels::of(&comparison, &series)?;
        let figure = Figure::of_curves(&comparison, &panels, &series, &published, titles)?;
        let lack = if is_score { "no episode" } else { "no such metric" };
        let left_out =
            (!empty.is_empty()).then(|| format!("left out, with {lack} in the log: {empty}"));
        let caveats = comparison.caveats();
        Ok((figure, comparison.warnings.into_iter().chain(caveats).chain(left_out).collect()))
    }

    fn refuse_unused_flags(&self) -> Result<()> {
        for (flag, is_unused) in [
            ("--x-axis", self.x_axis.is_some()),
            ("--metric", self.metric.is_some()),
            ("--smooth", self.smooth.is_some()),
            ("--y-label", self.y_label.is_some() && self.kind != Kind::Profile),
            ("--compare", !self.comparison.compare.is_empty() && self.kind == Kind::Improvement),
        ] {
            ensure!(
                !is_unused,
                "--kind {} does not use {flag}; leave it out",
                text::value_name(self.kind)
            );
        }
        Ok(())
    }
}
