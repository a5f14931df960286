use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::output::{self, Output};
use crate::analysis::{self, Axis, Comparison, Figure, Run};
use crate::config::parse::count;
use crate::report;

#[derive(Clone, Copy)]
enum Kind {
    Png,
    Svg,
}

#[derive(Args)]
#[command(after_help = "\
Runs that differ only in their seed make one curve. Each game has its own panel.

Examples:
  paac plot runs/paac
  paac plot runs/six-games-* --x-axis time -o curves.svg")]
pub struct Flags {
    /// Run folders, folders of them, or checkpoints
    #[arg(value_name = "RUN", default_value = "runs")]
    runs: Vec<PathBuf>,

    /// A .png or .svg file to write or replace [default: plot.png, or the next free plot-N.png]
    #[arg(short, long, value_name = "FILE")]
    #[arg(value_parser = output::parser(&[("png", Kind::Png), ("svg", Kind::Svg)]))]
    output: Option<Output<Kind>>,

    /// What the score is drawn against
    #[arg(short, long, value_name = "AXIS", ignore_case = true, default_value = "steps")]
    x_axis: Axis,

    /// Draw the mean of this many latest episodes
    #[arg(long, value_name = "GAMES", default_value = "100")]
    #[arg(value_parser = count::<usize>(1, 1_000_000_000))]
    smooth: usize,
}

impl Flags {
    pub fn run(self) -> Result<()> {
        let comparison = Comparison::of(Run::find_all(&self.runs)?);
        let (panels, empty) = analysis::panels(&comparison, self.x_axis, self.smooth)?;
        let figure = Figure {
            comparison: &comparison,
            panels: &panels,
            axis: self.x_axis,
            window: self.smooth,
        };
        let output = self.output.unwrap_or_else(|| {
            let numbered = (2..).map(|number| format!("plot-{number}.png").into());
            let mut paths = [PathBuf::from("plot.png")].into_iter().chain(numbered);
            Output {
                path: paths.find(|path| !path.exists()).expect("a free name"),
                kind: Kind::Png,
            }
        });
        output.write(&match output.kind {
            Kind::Png => figure.to_png()?,
            Kind::Svg => figure.to_svg()?.into_bytes(),
        })?;
        comparison
            .warnings
            .iter()
            .for_each(|warning| report::note(format_args!("warning: {warning}")));
        if !empty.is_empty() {
            report::note(format_args!("warning: left out, with no game in the log: {empty}"));
        }
        report::print(format_args!("wrote {}", output.path.display()));
        Ok(())
    }
}
