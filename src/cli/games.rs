use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use paac_atari::roms::{Folders, Presence};
use paac_atari::{AleMatch, Emulator, Game};

use crate::terminal::try_print;

#[derive(Args)]
pub struct Flags {
    /// List each game's modes and difficulties instead
    #[arg(long)]
    flavors: bool,

    /// Folder of ROMs [default: the data folder]
    #[arg(long, value_name = "DIR")]
    rom_dir: Option<PathBuf>,
}

impl Flags {
    pub fn run(self) -> Result<()> {
        if self.flavors {
            return print_flavors();
        }
        let folders = Folders::new(self.rom_dir.as_deref())?;
        try_print(format_args!(
            "{:<18}{:<19}{:<9}{:<13}{:<10}ALE versus ale-py",
            "game", "name", "actions", "ROM", "emulator"
        ))?;
        for game in Game::all() {
            let rom = match folders.search(game) {
                Presence::OtherDump { .. } => "other dump",
                Presence::Installed(_) => "installed",
                Presence::BuiltIn(_) => "built in",
                Presence::Missing => "missing",
            };
            let emulator = Emulator::choose(None, game)?;
            let versus_ale_py = match game.ale_match {
                AleMatch::Same => "same",
                AleMatch::Differs => "differs",
                AleMatch::Unsupported => "unsupported",
            };
            try_print(format_args!(
                "{:<18}{:<19}{:<9}{rom:<13}{emulator:<10}{versus_ale_py}",
                game.title(),
                game.name,
                game.actions
            ))?;
        }
        Ok(try_print(format_args!(
            "\nROMs are read from {folders}; `{}` gets them all.",
            folders.install_command()
        ))?)
    }
}

fn print_flavors() -> Result<()> {
    let words = |numbers: Vec<u32>| Vec::from_iter(numbers.iter().map(u32::to_string)).join(" ");
    try_print(format_args!("{:<18}{:<14}modes", "game", "difficulties"))?;
    for game in Game::all() {
        let [difficulties, modes] = [game.difficulties(), game.modes()].map(words);
        try_print(format_args!("{:<18}{difficulties:<14}{modes}", game.title()))?;
    }
    Ok(())
}
