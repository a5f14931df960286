use anyhow::Result;
use clap::Args;

use super::agent::Agent;
use super::output::{self, Output};
use crate::exchange::Export;
use crate::report;

#[derive(Clone, Copy)]
enum Kind {
    Onnx,
    Safetensors,
}

#[derive(Args)]
#[command(after_help = "\
Both formats carry gym.make's arguments, the preprocessing and the actions' names. examples/play.py
plays with either in Gymnasium.

Example:
  paac export --checkpoint paac.ot -o agent.onnx")]
pub struct Flags {
    #[command(flatten)]
    agent: Agent,

    /// A .onnx or .safetensors file to write or replace
    #[arg(short, long, value_name = "FILE")]
    #[arg(value_parser = output::parser(&[("onnx", Kind::Onnx), ("safetensors", Kind::Safetensors)]))]
    output: Output<Kind>,
}

impl Flags {
    pub fn run(self) -> Result<()> {
        self.output.check(&self.agent.checkpoint)?;
        let export = Export::of(&self.agent.load()?)?;
        self.output.write(&match self.output.kind {
            Kind::Onnx => export.to_onnx()?,
            Kind::Safetensors => export.to_safetensors()?,
        })?;
        report::print(format_args!("wrote {}", self.output.path.display()));
        Ok(())
    }
}
