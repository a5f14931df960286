use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::{Value, json};

use crate::analysis::{Comparison, Format, Report, Request, Run, Source};
use crate::config::{self, parse};
use crate::report;

#[derive(Args)]
#[command(after_help = "\
Runs that differ only in their seed are taken together. Warnings go to stderr.

Examples:
  paac report runs
  paac report runs/six-games-*/best.ot
  paac report runs/six-games-* --score training --format markdown > scores.md")]
pub struct Flags {
    /// Run folders, folders of them, or checkpoints
    #[arg(value_name = "RUN", default_value = "runs")]
    runs: Vec<PathBuf>,

    /// Which score of a run [default: evaluation if every run has one, or else training]
    #[arg(long, value_name = "SOURCE", ignore_case = true)]
    score: Option<Source>,

    /// Use the evaluations that always took the most likely action
    #[arg(long)]
    use_max: bool,

    /// Use the evaluations with this probability of a sticky action [default: as in training]
    #[arg(long, value_name = "X", value_parser = parse::number(0.0, 1.0))]
    sticky_probability: Option<f64>,

    /// Use the evaluations with these frames in a step, such as 4 or 2-4 [default: as in training]
    #[arg(long, value_name = "FRAMES", value_parser = frames)]
    frame_skip: Option<Value>,

    /// The form of the table
    #[arg(long, ignore_case = true, default_value = "text")]
    format: Format,

    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

impl Flags {
    pub fn run(self) -> Result<()> {
        let mut protocol = config::to_map(&json!({
            "use_max": self.use_max.then_some(true),
            "sticky_probability": self.sticky_probability,
            "frame_skip": self.frame_skip,
        }));
        protocol.retain(|_, value| !value.is_null());
        ensure!(
            protocol.is_empty() || self.score != Some(Source::Training),
            "training has only its own protocol; leave out --score training, or the protocol's flags"
        );
        let request = Request { source: self.score, protocol };
        let table = Report::of(&Comparison::of(Run::find_all(&self.runs)?), &request)?;
        table.warnings.iter().for_each(|warning| report::note(format_args!("warning: {warning}")));
        Ok(report::try_print(table.to(if self.json { Format::Json } else { self.format })?)?)
    }
}

/// As an evaluation's protocol has them.
fn frames(text: &str) -> Result<Value, &'static str> {
    let range = |(least, most)| {
        Some(json!(format!("{} to {}", parse::whole_number(least)?, parse::whole_number(most)?)))
    };
    let frames = parse::whole_number(text).map(Value::from);
    frames
        .or_else(|| range(text.split_once('-')?))
        .ok_or("use a whole number, or a range such as 2-4")
}
