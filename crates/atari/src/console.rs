//! The [`Console`] trait: an Atari 2600 with a game in it, run one frame at a time.

use anyhow::{Result, bail};

use super::{PixelFormat, Rows, Screen, TvStandard};

pub const SCREEN_WIDTH: usize = 160;
pub const RAM_BYTES: usize = 128;

/// A joystick position, in ALE's numbering.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Action(pub(crate) u8);

impl Action {
    pub const NOOP: Self = Self(0);
    pub const FIRE: Self = Self(1);

    pub fn all() -> impl Iterator<Item = Self> {
        (0..18).map(Self)
    }

    pub fn code(self) -> u8 {
        self.0
    }

    pub fn from_code(code: u8) -> Option<Self> {
        Self::all().nth(code.into())
    }

    pub fn fires(self) -> bool {
        self == Self::FIRE || self.0 >= 10
    }

    pub fn name(self) -> String {
        const DIRECTIONS: [&str; 8] =
            ["UP", "RIGHT", "LEFT", "DOWN", "UPRIGHT", "UPLEFT", "DOWNRIGHT", "DOWNLEFT"];
        match usize::from(self.0) {
            0 => "NOOP".into(),
            1 => "FIRE".into(),
            code @ 2..10 => DIRECTIONS[code - 2].into(),
            code => format!("{}FIRE", DIRECTIONS[code - 10]),
        }
    }
}

/// What ALE counts of the frames in which a reset goes through a game's menu.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ResetCounts {
    /// The frames of the reset. An episode's frame number starts from this.
    pub frames: u32,
    /// The actions of the reset. For each, ALE draws whether it sticks.
    pub actions: u32,
}

/// A console behaves as ale-py 0.12.1 does. Frame skip, sticky actions, the frame limit and the
/// correction of scores that wrap belong to the environment above it.
pub trait Console: Send {
    /// Gives the game's minimal action set.
    fn actions(&self) -> &[Action];

    /// Gives Gymnasium's full action space. That is all 18 actions, except in Skiing and
    /// LostLuggage, which treat those that fire as NOOP.
    fn full_actions(&self) -> Vec<Action> {
        Action::all().collect()
    }

    fn screen_height(&self) -> usize;

    /// Starts a new episode and draws its first screen.
    fn reset(&mut self);

    /// Resets as [`Self::reset`] does. Adventure lays out its third mode by how long Select was
    /// held, so in its later modes the length of each press comes from `random`. No other game
    /// calls `random`.
    fn reset_with(&mut self, _random: &mut dyn FnMut() -> u32) {
        self.reset();
    }

    /// Gives the counts of the latest reset. Loading a game ends with one.
    fn reset_counts(&self) -> ResetCounts {
        ResetCounts::default()
    }

    /// Runs one frame with any of [`Action::all`] and gives its reward. Once the episode is over,
    /// it does nothing. The screen may be read only after a frame with `draw`.
    fn step(&mut self, action: Action, draw: bool) -> i32;

    /// Writes `screen_height` rows of [`SCREEN_WIDTH`] grey levels.
    fn read_screen(&self, grey: &mut [u8]);

    /// Writes the same screen as `read_screen`, in red, green and blue.
    fn read_colours(&self, rgb: &mut [[u8; 3]]);

    /// Writes the same screen as `read_screen`, in the television chip's colour numbers.
    fn read_colour_numbers(&self, _: &mut [u8]) -> Result<()> {
        bail!("only the native emulator gives a screen's colour numbers")
    }

    /// Gives the standard that says what the colour numbers look like, if the console gives those.
    fn tv_standard(&self) -> Option<TvStandard> {
        None
    }

    /// Brings `screen` up to date, and gives the rows that may have changed.
    fn refresh(&self, screen: &mut Screen) -> Rows {
        match screen.format {
            PixelFormat::Grey => self.read_screen(&mut screen.bytes),
            PixelFormat::Rgb => self.read_colours(screen.bytes.as_chunks_mut().0),
            PixelFormat::ColourNumber => {
                self.read_colour_numbers(&mut screen.bytes).expect("a console with a TV standard");
            }
        }
        Rows::ALL
    }

    fn ram(&self) -> [u8; RAM_BYTES];

    /// Gives the RAM that a few cartridges have. Klax keeps its score there.
    fn cartridge_ram(&self) -> [u8; RAM_BYTES] {
        [0; RAM_BYTES]
    }

    /// Overwrites the RAM, to begin at a moment that play would take hours to reach.
    fn set_ram(&mut self, _: &[u8; RAM_BYTES]) -> Result<()> {
        bail!("only an emulator's own console has RAM that can be set")
    }

    fn lives(&self) -> i32;

    fn game_over(&self) -> bool;

    /// Gives all the state that later frames depend on.
    fn save(&self) -> Vec<u8>;

    /// Goes on from what a console of this kind saved with this game.
    fn restore(&mut self, saved: &[u8]) -> Result<()>;
}

#[cfg(test)]
mod tests {
    use super::Action;

    #[test]
    fn actions_have_gymnasiums_names() {
        let names = [0, 1, 2, 4, 9, 10, 12, 17].map(|code| Action(code).name());
        assert_eq!(
            names,
            ["NOOP", "FIRE", "UP", "LEFT", "DOWNLEFT", "UPFIRE", "LEFTFIRE", "DOWNLEFTFIRE"]
        );
    }
}
