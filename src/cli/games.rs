use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use paac_atari::{AleMatch, Emulator, Game, roms};

use crate::report::try_print;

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
        let folder = roms::folder(self.rom_dir.as_deref())?;
        let installed: Vec<_> = roms::in_folder(&folder).map(|(game, _)| game).collect();
        try_print(format_args!(
            "{:<18}{:<19}{:<9}{:<13}{:<10}ALE versus ale-py",
            "game", "name", "actions", "ROM", "emulator"
        ))?;
        for game in Game::all() {
            let rom = if roms::holds_other_dump(&folder, game) {
                "other dump"
            } else if installed.contains(&game) {
                "installed"
            } else if roms::built_in(game).is_some() {
                "built in"
            } else {
                "missing"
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
            "\nROMs are read from {}; `paac roms install` gets them all.",
            folder.display()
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
