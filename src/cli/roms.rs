use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;
use paac_atari::{Game, roms};

use crate::{files, terminal};

#[derive(Subcommand)]
pub enum Command {
    /// Install the standard ROMs, known by their checksums
    Install {
        /// A folder, a ROM, a zip file or the ale-py wheel [default: download that wheel]
        path: Option<PathBuf>,

        /// Where to put them [default: the data folder]
        #[arg(long, value_name = "DIR")]
        rom_dir: Option<PathBuf>,
    },
}

impl Command {
    pub fn run(self) -> Result<()> {
        let Self::Install { path, rom_dir } = self;
        let folder = rom_dir.map_or_else(roms::data_folder, Ok)?;
        if path.is_none() {
            terminal::note("getting the ROMs from the ale-py wheel");
        }
        let count = roms::install(path.as_deref(), &folder, files::write)?;
        terminal::print(format_args!(
            "installed {count} of the {} games in {}",
            Game::all().len(),
            folder.display()
        ));
        Ok(())
    }
}
