//! A console with what ALE adds to it: sticky actions, frame numbers and a frame limit.

use anyhow::{Context, Result};
use bytemuck::{bytes_of, try_pod_read_unaligned};
use paac_atari::{Action, Console, ConsoleFactory, Game, Mt19937, ResetCounts, ScoreCounter};

use crate::format::{DAMAGED, Format};

const FORMAT: Format =
    Format { name: "a state of a single environment", tag: b"ale2", unchecked_tag: b"ALE1" };

/// The console, the two frame numbers, the held action, and perhaps the generator.
type Saved<'a> = (&'a [u8], [u64; 2], u8, Option<&'a [u8]>);

pub struct AleInterface {
    console: Box<dyn Console>,
    at_power_on: (Vec<u8>, ResetCounts),
    score_counter: Option<ScoreCounter>,
    sticky_probability: f32,
    frame_limit: u64,
    random: Mt19937,
    /// The action of the latest frame, which may have stuck from an earlier one.
    pub held_action: Action,
    pub frame_number: u64,
    pub episode_frame_number: u64,
}

impl AleInterface {
    pub fn new(
        game: &Game,
        consoles: &ConsoleFactory,
        sticky_probability: f32,
        frame_limit: Option<u64>,
        seed: u32,
    ) -> Result<Self> {
        let console = consoles.power_on()?;
        let mut interface = Self {
            at_power_on: (console.save(), console.reset_counts()),
            console,
            score_counter: ScoreCounter::of(&game.name),
            sticky_probability,
            frame_limit: frame_limit.unwrap_or(u64::MAX),
            random: Mt19937::new(seed),
            held_action: Action::NOOP,
            frame_number: 0,
            episode_frame_number: 0,
        };
        interface.begin_episode(interface.at_power_on.1);
        Ok(interface)
    }

    pub fn console(&self) -> &dyn Console {
        &*self.console
    }

    /// Goes back to power-on, as ALE does to take a new seed.
    pub fn reload(&mut self, seed: u32) {
        self.console.restore(&self.at_power_on.0).expect("its own state");
        (self.random, self.frame_number) = (Mt19937::new(seed), 0);
        self.begin_episode(self.at_power_on.1);
    }

    pub fn reset(&mut self) {
        let mut presses = 0;
        self.console.reset_with(&mut || {
            // One action follows each press of random length, so its draws come before the next press.
            presses += 1;
            [(); 3].map(|()| self.random.draw())[0]
        });
        let counts = self.console.reset_counts();
        self.begin_episode(ResetCounts { actions: counts.actions - presses, ..counts });
    }

    fn begin_episode(&mut self, counts: ResetCounts) {
        (0..counts.actions).for_each(|_| _ = self.sticks());
        self.held_action = Action::NOOP;
        self.episode_frame_number = counts.frames.into();
        self.frame_number = self.frame_number.wrapping_add(counts.frames.into());
        self.synchronize_score();
    }

    /// Runs one frame, unless the episode has ended, and gives its reward.
    pub fn act(&mut self, action: Action) -> i32 {
        if !self.sticks() {
            self.held_action = action;
        }
        if self.console.game_over() || self.is_truncated() {
            return 0;
        }
        self.frame_number = self.frame_number.wrapping_add(1);
        self.episode_frame_number += 1;
        let paid = self.console.step(self.held_action, true);
        self.score_counter.as_mut().map_or(paid, |counter| counter.correct(paid, &*self.console))
    }

    pub fn is_truncated(&self) -> bool {
        self.episode_frame_number >= self.frame_limit
    }

    fn sticks(&mut self) -> bool {
        // ALE draws for a second player too.
        let [draw, _] = [self.random.draw(), self.random.draw()];
        f64::from(draw) < f64::from(self.sticky_probability) * 2f64.powi(32)
    }

    pub fn set_ram(&mut self, index: usize, value: u8) -> Result<()> {
        let mut ram = self.console.ram();
        *ram.get_mut(index).context("the RAM has the indices 0 to 127")? = value;
        self.console.set_ram(&ram)
    }

    fn synchronize_score(&mut self) {
        if let Some(counter) = &mut self.score_counter {
            counter.synchronize(&*self.console);
        }
    }

    /// A state without the generator leaves that as it is when it is restored.
    pub fn save(&self, with_random: bool) -> Vec<u8> {
        let (console, frames) =
            (self.console.save(), [self.frame_number, self.episode_frame_number]);
        let random = with_random.then(|| bytes_of(&self.random));
        let saved: Saved = (&console, frames, self.held_action.code(), random);
        FORMAT.write(&saved)
    }

    /// Changes nothing if the state is refused.
    pub fn restore(&mut self, saved: &[u8]) -> Result<()> {
        let (console, frames, held, random): Saved = FORMAT.read(saved)?;
        let random =
            random.map_or(Ok(self.random), try_pod_read_unaligned).ok().context(DAMAGED)?;
        let held = Action::from_code(held).context(DAMAGED)?;
        self.console.restore(console)?;
        (self.random, self.held_action) = (random, held);
        [self.frame_number, self.episode_frame_number] = frames;
        self.synchronize_score();
        Ok(())
    }
}
