use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::report;
use crate::study::{Format, Report, Run, Source, Study};

#[derive(Args)]
#[command(after_help = "\
Runs that differ only in their seed are taken together. Warnings go to stderr.

Examples:
  paac report runs
  paac report runs/six-games-* --score training --format markdown > scores.md")]
pub struct Flags {
    /// Run folders, or folders of them
    #[arg(value_name = "RUN", default_value = "runs")]
    runs: Vec<PathBuf>,

    /// Which score of a run [default: evaluation if every run has one, or else training]
    #[arg(long, value_name = "SOURCE", ignore_case = true)]
    score: Option<Source>,

    /// The form of the table
    #[arg(long, ignore_case = true, default_value = "text")]
    format: Format,

    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

impl Flags {
    pub fn run(self) -> Result<()> {
        let table = Report::of(&Study::of(Run::find_all(&self.runs)?), self.score)?;
        table.warnings.iter().for_each(|warning| report::note(format_args!("warning: {warning}")));
        Ok(report::try_print(table.to(if self.json { Format::Json } else { self.format })?)?)
    }
}
