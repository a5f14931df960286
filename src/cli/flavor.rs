//! The flags that choose a game's mode and difficulty outside training.

use clap::Args;
use paac_atari::Flavor;

use crate::config::parse::count;

#[derive(Args)]
pub struct FlavorFlags {
    /// The game's variation, by ALE's number; `paac games --flavors` lists them
    #[arg(long, value_name = "N", value_parser = count::<u32>(0, 100_000))]
    mode: Option<u32>,

    /// The console's difficulty switches, by ALE's number
    #[arg(long, value_name = "N", value_parser = count::<u32>(0, 100_000))]
    difficulty: Option<u32>,
}

impl FlavorFlags {
    /// What the flags leave open is as in `usual`.
    pub fn over(&self, usual: Flavor) -> Flavor {
        Flavor { mode: self.mode.or(usual.mode), difficulty: self.difficulty.or(usual.difficulty) }
    }
}
