use std::io::{self, BufWriter};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::emulator::{self, Rom};
use crate::env::EnvId;
use crate::eval::replay;

#[derive(Args)]
#[command(after_help = "\
Whatever the id, a step is four frames, with no sticky actions, start no-ops or frame limit.

Example:
  paac replay --env Breakout --actions actions.txt > trace.csv")]
pub struct Flags {
    /// A Gym id or a game
    #[arg(long, value_name = "ID")]
    env: EnvId,

    /// One index into the game's minimal action set a line
    #[arg(long, value_name = "FILE")]
    actions: PathBuf,

    /// Folder of ROMs [default: the data folder]
    #[arg(long, value_name = "DIR")]
    rom_dir: Option<PathBuf>,
}

impl Flags {
    pub fn run(self) -> Result<()> {
        let rom = Rom::find(self.env.game, self.rom_dir.as_deref())?;
        let actions = replay::read_actions(&self.actions, self.env.game)?;
        replay::trace(
            &mut *emulator::power_on(&rom)?,
            &actions,
            &mut BufWriter::new(io::stdout().lock()),
        )
    }
}
