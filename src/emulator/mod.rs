//! The Console seam: an Atari 2600 with a game in it, run one frame at a time.

mod ale;
mod ale_state;
mod games;
pub mod roms;

use anyhow::Result;

pub use games::{AleMatch, Game};
pub use roms::Rom;

pub const SCREEN_WIDTH: usize = 160;
pub const RAM_BYTES: usize = 128;

/// A joystick position, in ALE's numbering.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Action(u8);

impl Action {
    pub const NOOP: Self = Self(0);
    pub const FIRE: Self = Self(1);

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

/// ale-py 0.12.1 is the reference. Frame skip, sticky actions and the frame limit belong to `env`.
pub trait Console: Send {
    /// The game's minimal action set.
    fn actions(&self) -> &[Action];

    fn screen_height(&self) -> usize;

    /// Starts a new game and draws its first screen.
    fn reset(&mut self);

    /// Runs one frame and gives its reward; once the game is over it does nothing. The screen may
    /// be read only after a frame with `draw`.
    fn step(&mut self, action: Action, draw: bool) -> i32;

    /// Writes `screen_height` rows of [`SCREEN_WIDTH`] grey levels.
    fn read_screen(&self, grey: &mut [u8]);

    fn ram(&self) -> [u8; RAM_BYTES];

    fn lives(&self) -> i32;

    fn game_over(&self) -> bool;

    /// All that the future depends on.
    fn save(&self) -> Vec<u8>;

    /// Goes on from what a console of this kind saved with this game.
    fn restore(&mut self, saved: &[u8]) -> Result<()>;
}

/// A console fresh from the box. Call [`Console::reset`] to start its first game.
pub fn power_on(rom: &Rom) -> Result<Box<dyn Console>> {
    Ok(Box::new(ale::Ale::load(rom)?))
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
