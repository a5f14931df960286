//! The inputs that take a console from power-on to the first frame of play.

use super::actions::NOOP;
use super::ram::byte;
use super::{EpisodeState, GameRules, Ram, Test};

const BOOT_FRAMES: u8 = 60;
const RESET_FRAMES: u8 = 4;
/// A menu's choice is one byte. Without a limit, a crashed game would hang its reset.
const MOST_PRESSES: usize = 256;

/// What is held for one frame. Everything else is released, and paddles stay where they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    /// One of ALE's action codes.
    Action(u8),
    Reset,
    Select,
}

/// A game's own part of a reset. After the chips are reset and the paddles centred, come:
///
/// 1. 60 idle frames, then 4 with Reset held;
/// 2. the clearing of the episode's state;
/// 3. the steps of `mode`;
/// 4. 4 more frames with Reset held;
/// 5. `opening_frames` frames of `opening_action`.
///
/// Every frame after the clearing updates the episode's state, except those with Select held, and
/// their rewards are dropped. Loading a game runs this same sequence once.
/// [`GameRules::play_start`] runs it.
#[derive(Clone, Copy, Debug)]
pub struct Start {
    pub mode: &'static [StartStep],
    pub opening_action: u8,
    pub opening_frames: u8,
}

/// A step towards the default mode. Conditions are tested first, so a loop may run no frame.
#[derive(Clone, Copy, Debug)]
pub enum StartStep {
    /// Holds Reset for 4 frames.
    Reset,
    /// Holds Select for this many frames, then idles for one.
    Select(u8),
    SelectUntil(u8, Test),
    /// Idles for this many frames. As in play, no frame runs while the game counts as over.
    Wait(u8),
    /// Plays one frame of an action and one idle frame, with the same proviso as `Wait`.
    Tap(u8),
    TapUntil(u8, Test),
    /// Taps an action until the byte at an address changes.
    TapToChange(u8, u8),
}

impl GameRules {
    /// Plays the frames of a reset, as [`Start`] lists them, on a console that has idled for
    /// `idled` frames since its chips were reset. `run_frame` runs one frame and gives the RAM after it.
    pub fn play_start(&self, idled: u8, run_frame: impl FnMut(Input) -> [u8; 128]) -> EpisodeState {
        let mut player =
            Player { rules: self, run_frame, ram: [0; 128], episode: EpisodeState::default() };
        player.hold(Input::Action(NOOP), BOOT_FRAMES - idled);
        player.take(StartStep::Reset);
        player.episode = EpisodeState::new(self);
        for &step in self.start.mode {
            player.take(step);
        }
        player.take(StartStep::Reset);
        player.hold(Input::Action(self.start.opening_action), self.start.opening_frames);
        player.episode
    }
}

struct Player<'a, F> {
    rules: &'a GameRules,
    run_frame: F,
    ram: [u8; 128],
    episode: EpisodeState,
}

impl<F: FnMut(Input) -> [u8; 128]> Player<'_, F> {
    fn take(&mut self, step: StartStep) {
        match step {
            StartStep::Reset => self.hold(Input::Reset, RESET_FRAMES),
            StartStep::Select(frames) => {
                self.hold(Input::Select, frames);
                self.hold(Input::Action(NOOP), 1);
            }
            StartStep::SelectUntil(frames, done) => self.repeat(StartStep::Select(frames), done),
            StartStep::Wait(frames) => (0..frames).for_each(|_| self.act(NOOP)),
            StartStep::Tap(action) => {
                self.act(action);
                self.act(NOOP);
            }
            StartStep::TapUntil(action, done) => self.repeat(StartStep::Tap(action), done),
            StartStep::TapToChange(action, address) => {
                let before = Ram(&self.ram).at(address);
                self.repeat(StartStep::Tap(action), byte(address).is_not(before));
            }
        }
    }

    fn repeat(&mut self, step: StartStep, done: Test) {
        for _ in 0..MOST_PRESSES {
            if done.holds(Ram(&self.ram)) {
                break;
            }
            self.take(step);
        }
    }

    fn act(&mut self, action: u8) {
        if !self.episode.over() {
            self.hold(Input::Action(action), 1);
        }
    }

    fn hold(&mut self, input: Input, frames: u8) {
        for _ in 0..frames {
            self.ram = (self.run_frame)(input);
            if input != Input::Select {
                self.episode.update(self.rules, &self.ram);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Input::{Action, Reset, Select};
    use super::*;

    /// Gives the runs of equal inputs in a reset, on a console whose RAM reacts to them as given.
    fn runs(game: &str, react: impl Fn(Input, &mut [u8; 128])) -> Vec<(Input, usize)> {
        let (mut inputs, mut ram) = (Vec::new(), [0; 128]);
        GameRules::of(game).unwrap().play_start(0, |input| {
            inputs.push(input);
            react(input, &mut ram);
            ram
        });
        inputs.chunk_by(|a, b| a == b).map(|run| (run[0], run.len())).collect()
    }

    #[test]
    fn the_opening_follows_both_resets() {
        assert_eq!(runs("skiing", |_, _| {}), [(Action(0), 60), (Reset, 8), (Action(5), 16)]);
    }

    #[test]
    fn select_is_pressed_only_until_the_mode_shows() {
        assert_eq!(runs("pong", |_, _| {}), [(Action(0), 60), (Reset, 12)]);
        // Centipede wants 0x16, which takes two presses of two frames at this pace.
        let count = |input, ram: &mut [u8; 128]| {
            if input == Select {
                ram[0x27] = ram[0x27].max(0x12) + 1;
            }
        };
        let press = [(Select, 2), (Action(0), 1)];
        let expected = [&[(Action(0), 60), (Reset, 4)][..], &press, &press, &[(Reset, 8)]].concat();
        assert_eq!(runs("centipede", count), expected);
    }

    #[test]
    fn a_mode_that_never_shows_is_given_up() {
        let presses = runs("centipede", |_, _| {}).into_iter().filter(|&run| run == (Select, 2));
        assert_eq!(presses.count(), MOST_PRESSES);
    }

    #[test]
    fn waiting_stops_when_the_game_counts_as_over() {
        let waited = |lives| runs("berzerk", |_, ram| (ram[0x00], ram[0x5A]) = (1, lives))[2];
        assert_eq!(waited(2), (Action(0), 20));
        assert_eq!(waited(0xFF), (Action(0), 1));
    }
}
