//! The inputs that take a console from power-on to the first frame of play.

use super::actions::{LEFT, NOOP, RIGHT};
use super::ram::Field;
use super::{EpisodeState, GameRules, Ram};
use crate::ResetCounts;

const BOOT_FRAMES: u16 = 60;
const RESET_FRAMES: u16 = 4;
/// A menu's choice is one byte. Without a limit, a crashed game would hang its reset.
const MOST_PRESSES: usize = 256;
const MOST_FRAMES_HELD: usize = 4096;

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
/// 5. the steps of `opening`.
///
/// Every frame after the clearing updates the episode's state, except those with Select held, and
/// their rewards are dropped. Loading a game runs this same sequence once.
/// [`GameRules::play_start`] runs it.
#[derive(Clone, Copy, Debug)]
pub struct Start {
    pub mode: &'static [StartStep],
    pub opening: &'static [StartStep],
}

/// Whether the RAM shows the mode that is wanted.
type ShowsMode = fn(Ram, i32) -> bool;

/// A step towards play in some mode. Conditions are tested first, so a loop may run no frame.
#[derive(Clone, Copy, Debug)]
pub enum StartStep {
    /// Holds Reset for 4 frames.
    Reset,
    /// Holds Reset for one frame.
    TapReset,
    /// Holds an action for this many frames.
    Hold(u8, u16),
    /// Holds Select for this many frames, then idles for one.
    Select(u16),
    /// Repeats `Select` until the field holds the mode's number.
    SelectMode(u16, Field),
    SelectUntil(u16, ShowsMode),
    /// As `SelectMode`, with presses of random length and a `Wait` of one frame after each.
    SelectAtRandom(Field),
    /// Idles for this many frames. As in play, no frame runs while the game counts as over.
    Wait(u8),
    /// Plays an action frame after frame until the mode shows. No frame runs while the game counts
    /// as over.
    PlayUntil(u8, ShowsMode),
    /// Plays one frame of an action and one idle frame, unless the game counts as over.
    Tap(u8),
    /// Taps an action until the byte at an address changes.
    TapToChange(u8, u8),
    /// Taps right or left until a flag equals this bit of the mode's number.
    TapToSet(Field, u8),
}

impl GameRules {
    /// Plays the frames of a reset, as [`Start`] lists them, on a console that has idled for `idled`
    /// frames since its chips were reset. `run_frame` runs one frame and gives the RAM after it.
    pub fn play_start(
        &self,
        mode: u32,
        idled: u8,
        random: &mut dyn FnMut() -> u32,
        run_frame: impl FnMut(Input) -> [[u8; 128]; 2],
    ) -> (EpisodeState, ResetCounts) {
        let (mode, ram, (episode, counts)) = (mode as i32, [[0; 128]; 2], Default::default());
        let mut player = Player { rules: self, mode, random, run_frame, ram, episode, counts };
        player.hold(Input::Action(NOOP), BOOT_FRAMES - u16::from(idled));
        player.take(StartStep::Reset);
        player.episode = EpisodeState::new(self);
        for &step in self.start.mode.iter().chain(&[StartStep::Reset]).chain(self.start.opening) {
            player.take(step);
        }
        (player.episode, player.counts)
    }

    /// Whether two resets from the same state can differ.
    pub fn starts_at_random(&self) -> bool {
        self.start.mode.iter().any(|step| matches!(step, StartStep::SelectAtRandom(_)))
    }
}

struct Player<'a, F> {
    rules: &'a GameRules,
    mode: i32,
    random: &'a mut dyn FnMut() -> u32,
    run_frame: F,
    ram: [[u8; 128]; 2],
    episode: EpisodeState,
    counts: ResetCounts,
}

impl<F: FnMut(Input) -> [[u8; 128]; 2]> Player<'_, F> {
    fn take(&mut self, step: StartStep) {
        let mode = self.mode;
        match step {
            StartStep::Reset => self.hold(Input::Reset, RESET_FRAMES),
            StartStep::TapReset => self.hold(Input::Reset, 1),
            StartStep::Hold(action, frames) => self.hold(Input::Action(action), frames),
            StartStep::Select(frames) => self.select(frames),
            StartStep::SelectMode(frames, field) => {
                self.repeat(MOST_PRESSES, |it| it.select(frames), |ram| field.read(ram) == mode);
            }
            StartStep::SelectUntil(frames, done) => {
                self.repeat(MOST_PRESSES, |it| it.select(frames), |ram| done(ram, mode));
            }
            StartStep::SelectAtRandom(field) => {
                let press = |it: &mut Self| {
                    let frames = 2 + u16::from((it.random)() as u8);
                    it.select(frames);
                    it.act(NOOP);
                };
                self.repeat(MOST_PRESSES, press, |ram| field.read(ram) == mode);
            }
            StartStep::Wait(frames) => (0..frames).for_each(|_| self.act(NOOP)),
            StartStep::PlayUntil(action, done) => {
                self.repeat(MOST_FRAMES_HELD, |it| it.act(action), |ram| done(ram, mode));
            }
            StartStep::Tap(action) => self.tap(action),
            StartStep::TapToChange(action, address) => {
                let before = Ram(self.ram.each_ref()).at(address);
                self.repeat(MOST_PRESSES, |it| it.tap(action), |ram| ram.at(address) != before);
            }
            StartStep::TapToSet(flag, bit) => {
                let wanted = mode >> bit & 1;
                let action = if wanted == 1 { RIGHT } else { LEFT };
                self.repeat(MOST_PRESSES, |it| it.tap(action), |ram| flag.read(ram) == wanted);
            }
        }
    }

    fn repeat(&mut self, most: usize, step: impl Fn(&mut Self), done: impl Fn(Ram) -> bool) {
        for _ in 0..most {
            if done(Ram(self.ram.each_ref())) {
                break;
            }
            step(self);
        }
    }

    fn select(&mut self, frames: u16) {
        self.hold(Input::Select, frames);
        self.hold(Input::Action(NOOP), 1);
        self.counts.frames += 1;
    }

    fn tap(&mut self, action: u8) {
        self.act(action);
        self.act(NOOP);
    }

    fn act(&mut self, action: u8) {
        self.counts.actions += 1;
        if !self.episode.over() {
            self.hold(Input::Action(action), 1);
            self.counts.frames += 1;
        }
    }

    fn hold(&mut self, input: Input, frames: u16) {
        for _ in 0..frames {
            self.ram = (self.run_frame)(input);
            if input != Input::Select {
                self.episode.update(self.rules, Ram(self.ram.each_ref()));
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
        let mode = crate::Game::named(game).unwrap().modes()[0];
        GameRules::of(game).unwrap().play_start(mode, 0, &mut || 0, |input| {
            inputs.push(input);
            react(input, &mut ram);
            [[0; 128], ram]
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
