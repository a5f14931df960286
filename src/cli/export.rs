use anyhow::{Result, ensure};
use clap::Args;

use super::agent::Agent;
use super::output::{self, Output};
use crate::exchange::Export;
use crate::terminal;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Onnx,
    Safetensors,
    Agent,
}

#[derive(Args)]
#[command(after_help = "\
ONNX and safetensors carry gym.make's arguments, the preprocessing and the actions' names. examples/play.py
plays with either in Gymnasium. A .ot file holds the weights and the config, and no run to resume.

Example:
  paac export --checkpoint paac.ot -o agent.onnx")]
pub struct Flags {
    #[command(flatten)]
    pub agent: Agent,

    /// A .onnx or .safetensors file to write or replace, or a new .ot file
    #[arg(short, long, value_name = "FILE")]
    #[arg(value_parser = output::parser(&[("onnx", Kind::Onnx), ("safetensors", Kind::Safetensors), ("ot", Kind::Agent)]))]
    output: Output<Kind>,
}

impl Flags {
    pub fn run(self) -> Result<()> {
        self.output.check(&self.agent.checkpoint)?;
        ensure!(
            self.output.kind != Kind::Agent || !self.output.is_taken(),
            "{} is taken, and may hold a run; give --output a new name",
            self.output.path.display()
        );
        let checkpoint = self.agent.load()?;
        self.output.write(&match self.output.kind {
            Kind::Onnx => Export::of(&checkpoint)?.to_onnx(),
            Kind::Safetensors => Export::of(&checkpoint)?.to_safetensors()?,
            Kind::Agent => checkpoint.into_agent().into_bytes()?,
        })?;
        terminal::print(format_args!("wrote {}", self.output.path.display()));
        Ok(())
    }
}
