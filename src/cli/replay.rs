use std::io::{self, BufWriter};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use paac_atari::{Emulator, Flavor, Rom};
use paac_env::AtariId;

use super::flavor::FlavorFlags;
use crate::eval::replay;

#[derive(Args)]
#[command(after_help = "\
Whatever the id, a step is four frames, with no sticky actions, start no-ops or frame limit.
Rewards are ale-py's, even where a score wraps.

Example:
  paac replay --env Breakout --actions actions.txt > trace.csv")]
pub struct Flags {
    /// A Gym id or a game
    #[arg(long, value_name = "ID")]
    env: AtariId,

    /// One index into the game's minimal action set a line
    #[arg(long, value_name = "FILE")]
    actions: PathBuf,

    #[command(flatten)]
    flavor: FlavorFlags,

    /// Index the full action set, not the minimal one
    #[arg(long)]
    full_action_space: bool,

    /// Write each frame's RAM and grey screen as bytes, not each step's checksums
    #[arg(long)]
    raw: bool,

    /// The emulator to play on [default: native]
    #[arg(long, value_name = "NAME")]
    emulator: Option<Emulator>,

    /// Folder of ROMs [default: the data folder]
    #[arg(long, value_name = "DIR")]
    rom_dir: Option<PathBuf>,
}

impl Flags {
    pub fn run(self) -> Result<()> {
        let emulator = Emulator::choose(self.emulator, self.env.game)?;
        let rom = Rom::find(self.env.game, self.rom_dir.as_deref())?;
        let flavor = self.flavor.over(Flavor::default());
        let mut console = emulator.load_flavor(&rom, flavor)?.power_on()?;
        let set =
            if self.full_action_space { console.full_actions() } else { console.actions().into() };
        let actions = replay::read_actions(&self.actions, self.env.game, &set)?;
        let write = if self.raw { replay::dump } else { replay::trace };
        write(&mut *console, &set, &actions, &mut BufWriter::new(io::stdout().lock()))
    }
}
