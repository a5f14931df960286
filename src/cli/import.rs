use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use clap::Args;
use paac_env::{EnvId, Shape};
use serde_json::json;

use super::output::Output;
use crate::config;
use crate::config::parse::{self, count, number};
use crate::exchange::Sb3Model;
use crate::settings::Declare;
use crate::{terminal, text};

#[derive(Args)]
#[command(after_help = "\
The zip records neither its game nor its wrappers. paac takes them to be those of make_atari_env
under VecFrameStack(4), and runs nothing that the file holds.

Examples:
  paac import model.zip --env BreakoutNoFrameskip-v4 --checkpoint breakout.ot
  paac import model.zip --env ALE/Pong-v5 --checkpoint pong.ot")]
pub struct Flags {
    /// A saved A2C or PPO model with the standard CnnPolicy; .zip may be left out
    model: PathBuf,

    /// The id that it was trained on
    #[arg(long, value_name = "ID")]
    env: EnvId,

    /// The new file to write
    #[arg(short = 'f', long, value_name = "FILE", default_value = "paac.ot", value_parser = parse::file)]
    checkpoint: PathBuf,

    /// Frames in a step, the id's own skipping included [default: four of the id's own steps]
    #[arg(long, value_name = "FRAMES", value_parser = count::<u32>(1, 100))]
    frame_skip: Option<u32>,

    /// The probability that a frame repeats the last frame's action [default: the id's]
    #[arg(long, value_name = "X", value_parser = number(0.0, 1.0))]
    sticky_probability: Option<f64>,

    /// It was offered all 18 actions
    #[arg(long, switch = false)]
    full_action_space: bool,
}

impl Flags {
    pub fn run(self) -> Result<()> {
        let Self { env, frame_skip, sticky_probability, full_action_space, .. } = self;
        let (source, target) = (self.model.display(), self.checkpoint.display());
        ensure!(
            env.shape() == Some(Shape::SCREEN),
            "a CnnPolicy needs a screen of an Atari game, and {env} observes none; give another --env"
        );
        let output = Output { path: self.checkpoint.clone(), kind: () };
        ensure!(!output.is_taken(), "{target} is taken; give --checkpoint a new name");

        let model = Sb3Model::open(&self.model)
            .map_err(|error| anyhow!("cannot import {source}: {error}"))?;
        let config = Sb3Model::config(config::to_map(&json!({
            "env": env, "frame_skip": frame_skip,
            "sticky_probability": sticky_probability, "full_action_space": full_action_space,
        })))?;
        let (theirs, ours) = (model.actions, config.experiment.action_names().len());
        ensure!(
            theirs == ours,
            "{source} has {theirs} actions, and {env} has {ours}; give the --env that it was trained on, with --full-action-space only if it had that"
        );

        output.write(&model.into_checkpoint(config).into_bytes()?)?;
        let word = text::shell_word(&target.to_string());
        terminal::print(format_args!("wrote {target}. To score it: paac eval --checkpoint {word}"));
        Ok(())
    }
}
