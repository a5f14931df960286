use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};

use super::comparison::{ComparisonFlags, tell};
use super::output::{self, Output};
use crate::analysis::{Appearance, Axis, Band, Figure, Metric, Series};
use crate::config::parse::count;
use crate::{terminal, text};

#[derive(Clone, Copy, PartialEq)]
enum FileFormat {
    Png,
    Svg,
    Pdf,
    Csv,
}

const FORMATS: &[(&str, FileFormat)] = &[
    ("png", FileFormat::Png),
    ("svg", FileFormat::Svg),
    ("pdf", FileFormat::Pdf),
    ("csv", FileFormat::Csv),
];

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    /// Learning curves, with a panel for each game
    Curves,
    /// The interquartile mean over games, against steps or time
    Efficiency,
    /// The aggregates of the final scores, with their intervals
    Aggregate,
    /// The share of runs above each human-normalised score
    Profile,
    /// The probability that a run of one setting beats a run of another
    Improvement,
}

#[derive(Args)]
#[command(after_help = "\
Runs that differ only in their seed are taken together. A figure has its printed size, and the notes \
for its caption go to stderr.

Examples:
  paac plot runs/paac
  paac plot runs/paac --metric entropy --x-axis frames -o entropy.svg
  paac plot runs/six-games-* --kind efficiency --width 3.25in -o efficiency.pdf
  paac plot runs/six-games-* --kind aggregate --compare ppo_cleanrl -o aggregates.pdf")]
pub struct Flags {
    /// A .png, .svg or .pdf file to write or replace, or a .csv for its numbers [default: plot.png, or the next free plot-N.png]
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

    /// The range around each value [default: range in curves, percentiles in a profile or with too few
    /// seeds, or else interval]
    #[arg(long, value_name = "KIND", ignore_case = true)]
    band: Option<Band>,

    #[command(flatten)]
    comparison: ComparisonFlags,

    #[command(flatten)]
    appearance: Appearance,
}

impl Flags {
    pub fn run(self) -> Result<()> {
        self.refuse_unused_flags()?;
        let mut figure = self.figure()?;
        let output = self.output.unwrap_or_else(|| {
            let numbered = (2..).map(|number| format!("plot-{number}.png").into());
            let mut paths = [PathBuf::from("plot.png")].into_iter().chain(numbered);
            let path = paths.find(|path| !path.exists()).expect("a free name");
            Output { path, kind: FileFormat::Png }
        });
        let is_drawn = output.kind != FileFormat::Csv;
        let picture = is_drawn.then(|| figure.draw(&self.appearance)).transpose()?;
        output.write(&match (&picture, output.kind) {
            (None, _) => figure.to_csv()?,
            (Some(picture), FileFormat::Png) => picture.to_png()?,
            (Some(picture), FileFormat::Pdf) => picture.to_pdf()?,
            (Some(picture), _) => picture.svg.clone().into_bytes(),
        })?;
        if let Some(picture) = picture {
            let missing = String::from_iter(&picture.missing_letters);
            figure.warnings.extend((!missing.is_empty() && output.kind != FileFormat::Svg).then(
                || format!("the font lacks the letters {missing}; write an SVG, or use others"),
            ));
            figure.notes.push(format!("The figure is {}.", picture.size_in_words()));
        }
        tell(&figure.warnings, &figure.notes);
        terminal::print(format_args!("wrote {}", output.path.display()));
        Ok(())
    }

    fn figure(&self) -> Result<Figure> {
        let of_training = match self.kind {
            Kind::Curves => Figure::of_curves,
            Kind::Efficiency => Figure::of_efficiency,
            Kind::Aggregate => return Figure::of_aggregates(&self.comparison.report()?, self.band),
            Kind::Profile => return Figure::of_profiles(&self.comparison.report()?, self.band),
            Kind::Improvement => {
                return Figure::of_improvements(&self.comparison.report()?, self.band);
            }
        };
        let metric = self.metric.as_deref().map_or(Metric::Score, Metric::named);
        ensure!(
            metric.is_a_mean_score() || self.comparison.compare.is_empty(),
            "only scores are published; leave out --compare or --metric"
        );
        ensure!(
            metric.is_a_mean_score() || self.kind == Kind::Curves,
            "only scores can be human-normalised; use --metric score or eval_score, or --kind curves"
        );
        let window = self.smooth.unwrap_or(if metric == Metric::Score { 100 } else { 1 });
        let series = Series { axis: self.x_axis.unwrap_or(Axis::Steps), metric, window };
        let (comparison, published) = self.comparison.of_training()?;
        of_training(&comparison, &series, &published, self.band)
    }

    fn refuse_unused_flags(&self) -> Result<()> {
        let is_final = ![Kind::Curves, Kind::Efficiency].contains(&self.kind);
        let has_rows = [Kind::Aggregate, Kind::Improvement].contains(&self.kind);
        for (flag, is_unused) in [
            ("--x-axis", self.x_axis.is_some() && is_final),
            ("--metric", self.metric.is_some() && is_final),
            ("--smooth", self.smooth.is_some() && is_final),
            ("--y-label", self.appearance.y_label.is_some() && has_rows),
            ("--compare", !self.comparison.compare.is_empty() && self.kind == Kind::Improvement),
            ("--band range", self.band == Some(Band::Range) && self.kind != Kind::Curves),
            (
                "--band percentiles",
                self.band == Some(Band::Percentiles) && self.kind == Kind::Curves,
            ),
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
