//! Each game's properties in Stella: its kind of cartridge and its visible scanlines.

use std::ops::Range;

use super::cartridge::{BANK, Scheme};
use super::tia::CYCLES_A_LINE;

/// The standard dumps that Stella takes for PAL, by the length of their first frames.
const PAL_GAMES: &str = "adventure air_raid keystone_kapers king_kong klax laser_gates mr_do pacman \
    sir_lancelot space_war";

#[derive(Clone, Debug)]
pub struct GameProperties {
    pub scheme: Scheme,
    /// The scanlines that make up the screen.
    pub shown: Range<u32>,
    pub pal: bool,
    /// Whether HMOVE blacks out the start of its line, as it does on the hardware.
    pub hmove_bars: bool,
    /// Whether both difficulty switches are on A until ALE takes them over.
    pub boots_as_expert: bool,
    /// Whether ALE turns every action that fires into NOOP.
    pub ignores_firing: bool,
}

impl GameProperties {
    /// Gives the properties that Stella has for the game with this ROM name and size.
    pub fn of(name: &str, rom_bytes: usize) -> Self {
        let scheme = match name {
            "elevator_action" => Scheme::F8Sc,
            "jamesbond" | "montezuma_revenge" | "tutankham" => Scheme::E0,
            "darkchambers" | "klax" => Scheme::F6Sc,
            "pitfall2" => Scheme::Dpc,
            "robotank" => Scheme::Fe,
            _ if rom_bytes <= BANK => Scheme::Fixed,
            _ if rom_bytes <= 2 * BANK => Scheme::F8,
            _ => Scheme::F6,
        };
        let pal = PAL_GAMES.split(' ').any(|game| game == name);
        let (top, height) = match name {
            "carnival" => (26, 214),
            "journey_escape" => (34, 230),
            "pooyan" => (26, 220),
            "qbert" => (40, 210),
            "up_n_down" => (30, 210),
            _ if pal => (34, 250),
            _ => (34, 210),
        };
        Self {
            scheme,
            shown: top..top + height,
            pal,
            hmove_bars: !matches!(name, "asteroids" | "battle_zone" | "darkchambers" | "ms_pacman"),
            boots_as_expert: name == "amidar",
            ignores_firing: matches!(name, "lost_luggage" | "skiing"),
        }
    }

    /// Gives the properties during the frames that Stella runs to detect the television standard.
    pub fn while_probing(&self) -> Self {
        let height = if self.pal { 210 } else { self.shown.len() as u32 };
        Self { pal: false, shown: self.shown.start..self.shown.start + height, ..self.clone() }
    }

    /// Gives the cycle of a frame from which any write to the TIA ends the frame.
    pub fn overtime(&self) -> u32 {
        CYCLES_A_LINE * if self.pal { 343 } else { 291 }
    }

    /// Gives a cycle as the TIA's write log holds it. In overtime, only the place within the line
    /// matters.
    pub fn log_time(&self, cycle: u32) -> u16 {
        cycle.min(self.overtime() + cycle % CYCLES_A_LINE) as u16
    }
}
