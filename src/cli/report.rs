use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::comparison::{ComparisonFlags, tell};
use crate::analysis::{self, Format, Published};
use crate::terminal;

#[derive(Args)]
#[command(after_help = "\
Runs that differ only in their seed are taken together. Warnings go to stderr.

Examples:
  paac report runs
  paac report runs/six-games-*/best.ot
  paac report runs/six-games-* --compare ppo_cleanrl,rainbow_dopamine --format tabular > scores.tex")]
pub struct Flags {
    /// The form of the table; tabular is bare LaTeX, whose notes go to stderr
    #[arg(long, ignore_case = true, default_value = "text")]
    format: Format,

    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,

    /// List the published agents that --compare takes, with their protocols and sources
    #[arg(long, conflicts_with_all = ["runs", "compare", "format"])]
    published: bool,

    #[command(flatten)]
    comparison: ComparisonFlags,
}

impl Flags {
    pub fn run(self) -> Result<()> {
        let text = match (self.published, self.json) {
            (true, true) => json!({"published": Published::all()}).to_string(),
            (true, false) => analysis::published_table(&Published::all()),
            (false, is_json) => {
                let report = self.comparison.report()?;
                let format = if is_json { Format::Json } else { self.format };
                tell(&report.warnings, &report.notes_beside(format));
                if format == Format::Text {
                    return Ok(terminal::say(report.to(format)?)?);
                }
                report.to(format)?
            }
        };
        Ok(terminal::try_print(text)?)
    }
}
