//! Atari games as environments. [`AtariEnv`] applies the benchmark's rules to a console: frame
//! skip, pooling, sticky actions, start no-ops, lives and the frame limit.

mod colour_pooling;
mod id;
mod preprocessor;
pub(crate) mod resize;
mod rules;

use anyhow::{Result, ensure};
use paac_atari::{Action, Console, ScoreCounter};
use rand::RngExt;

use crate::{Environment, Outcome, Pcg64, Shape};
pub use id::{AtariId, Observe};
use preprocessor::Preprocessor;
use rules::SB3_ACTION_REPEAT;
pub use rules::{AtariRules, Preprocessing, StartDelay};

pub struct AtariEnv {
    console: Box<dyn Console>,
    rules: AtariRules,
    actions: Vec<Action>,
    preprocessor: Preprocessor,
    score_counter: Option<ScoreCounter>,
    held_action: Action,
    frames_played: u32,
}

struct StepLength {
    frames: u32,
    /// The distance between the two frames that are pooled, if it varies.
    gap: Option<u32>,
}

impl AtariEnv {
    pub fn new(console: Box<dyn Console>, mut rules: AtariRules) -> Self {
        let actions = if rules.full_action_space {
            console.full_actions()
        } else {
            console.actions().to_vec()
        };
        rules.auto_fire = rules.presses_fire();
        let height = console.screen_height();
        let preprocessor = if rules.is_sb3() {
            Preprocessor::in_colour(height, console.tv_standard())
        } else {
            Preprocessor::new(height)
        };
        let score_counter = ScoreCounter::of(&rules.game.name);
        Self {
            console,
            rules,
            actions,
            preprocessor,
            score_counter,
            held_action: Action::NOOP,
            frames_played: 0,
        }
    }

    fn ended(&self) -> bool {
        self.console.game_over() || self.frames_played >= self.rules.frame_limit
    }

    /// Draws the length of the next step.
    fn step_length(&self, random: &mut Pcg64) -> StepLength {
        if self.rules.inner_skip.start() == self.rules.inner_skip.end() {
            return StepLength {
                frames: random.random_range(self.rules.frames_per_step.clone()),
                gap: None,
            };
        }
        let earlier = self.inner_steps_length(SB3_ACTION_REPEAT - 1, random);
        let last = self.inner_steps_length(1, random);
        StepLength { frames: earlier + last, gap: Some(last) }
    }

    /// Draws the frames in `count` steps of the environment under the wrappers.
    fn inner_steps_length(&self, count: u32, random: &mut Pcg64) -> u32 {
        match self.rules.inner_skip.clone().into_inner() {
            (least, most) if least == most => count * least,
            (least, most) => (0..count).map(|_| random.random_range(least..=most)).sum(),
        }
    }

    /// Holds `action` for one step.
    fn take_step(&mut self, action: Action, random: &mut Pcg64) -> f64 {
        let StepLength { frames, gap } = self.step_length(random);
        self.hold(action, frames, gap, random)
    }

    /// Holds `action` for `frames` frames or until the limit, and keeps the two screens to pool.
    fn hold(&mut self, action: Action, frames: u32, gap: Option<u32>, random: &mut Pcg64) -> f64 {
        let frames = frames.min(self.rules.frame_limit - self.frames_played);
        let gap = gap.unwrap_or(self.rules.preprocessing.pooling_gap(frames));
        let mut reward = 0.0;
        for frames_left in (0..frames).rev() {
            if !random.random_bool(self.rules.sticky_probability) {
                self.held_action = action;
            }
            let draw = [0, gap].contains(&frames_left) && self.rules.observe == Observe::Screen;
            let mut points = self.console.step(self.held_action, draw);
            if let Some(counter) = &mut self.score_counter {
                points = counter.correct(points, &*self.console);
            }
            reward += f64::from(points);
            if draw {
                self.preprocessor.capture(&*self.console);
            }
        }
        if (1..=gap).contains(&frames)
            && self.rules.observe == Observe::Screen
            && !self.rules.pools_across_steps()
        {
            // The step showed one screen, which is pooled only with itself.
            self.preprocessor.capture(&*self.console);
        }
        self.frames_played += frames;
        reward
    }

    fn serve(&mut self, random: &mut Pcg64) -> f64 {
        if !self.rules.auto_fire {
            return 0.0;
        }
        let second = self.actions.get(2).copied().filter(|_| self.rules.is_sb3());
        [Action::FIRE].into_iter().chain(second).map(|action| self.press(action, random)).sum()
    }

    /// Takes one step that the agent has no say in.
    fn press(&mut self, action: Action, random: &mut Pcg64) -> f64 {
        if self.ended() { 0.0 } else { self.take_step(action, random) }
    }

    fn synchronize_score(&mut self) {
        if let Some(counter) = &mut self.score_counter {
            counter.synchronize(&*self.console);
        }
    }

    fn observe(&mut self, frame: &mut [u8]) {
        match self.rules.observe {
            Observe::Screen => self.preprocessor.write(frame),
            Observe::Ram => frame.copy_from_slice(&self.console.ram()),
        }
    }
}

impl Environment for AtariEnv {
    fn shape(&self) -> Shape {
        self.rules.observe.shape()
    }

    fn action_names(&self) -> Vec<String> {
        self.actions.iter().map(|action| action.name()).collect()
    }

    fn pads_with_black(&self) -> bool {
        self.rules.is_sb3()
    }

    fn idle_after(&self) -> Option<u64> {
        Some(self.rules.idle_after())
    }

    fn reset(&mut self, random: &mut Pcg64, frame: &mut [u8]) -> f64 {
        let mut no_ops = match self.rules.start_delay.clone() {
            StartDelay::Frames(range) => {
                self.inner_steps_length(random.random_range(range), random)
            }
            StartDelay::Steps(range) => {
                (0..random.random_range(range)).map(|_| self.step_length(random).frames).sum()
            }
        };
        let points = loop {
            self.console.reset_with(&mut || random.random());
            self.synchronize_score();
            (self.held_action, self.frames_played) = (Action::NOOP, 0);
            let points = self.hold(Action::NOOP, no_ops, None, random) + self.serve(random);
            if !self.ended() {
                break points;
            }
            // Without this, a delay longer than the episode would never let one start.
            no_ops /= 2;
        };
        if self.rules.observe == Observe::Screen && !(self.rules.is_sb3() && self.rules.auto_fire) {
            // An episode's first frame is one screen, pooled only with itself.
            self.preprocessor.capture(&*self.console);
            self.preprocessor.capture(&*self.console);
        }
        self.observe(frame);
        points
    }

    fn step(&mut self, action: usize, random: &mut Pcg64, frame: &mut [u8]) -> Outcome {
        let lives = self.console.lives();
        let mut reward = self.take_step(self.actions[action], random);
        let lives_left = self.console.lives();
        let life_lost = lives_left < lives && (lives_left > 0 || !self.rules.is_sb3());
        if life_lost && self.rules.is_sb3() {
            reward += self.press(Action::NOOP, random);
        }
        if life_lost {
            reward += self.serve(random);
        }
        self.observe(frame);
        let limit_reached = self.frames_played >= self.rules.frame_limit;
        Outcome { reward, life_lost, game_over: self.console.game_over(), limit_reached }
    }

    fn save(&self) -> Vec<u8> {
        let held = self.actions.iter().position(|&action| action == self.held_action);
        // Only a step of one frame is pooled with a screen from the step before.
        let frames_left = self.rules.frame_limit - self.frames_played;
        let shortest_step = frames_left.min(*self.rules.frames_per_step.start());
        let is_needed = shortest_step < 2 && self.rules.pools_across_steps();
        let screen: &[u8] = if is_needed { self.preprocessor.latest_screen() } else { &[] };
        let saved = (self.console.save(), held, self.frames_played, screen);
        postcard::to_stdvec(&saved).expect("plain data")
    }

    fn restore(&mut self, saved: &[u8]) -> Result<()> {
        let (console, held, frames_played, screen): (_, Option<usize>, _, &[u8]) =
            postcard::from_bytes(saved)?;
        ensure!(frames_played < self.rules.frame_limit, "it is past the frame limit");
        self.console.restore(console)?;
        self.synchronize_score();
        self.held_action =
            held.and_then(|at| self.actions.get(at).copied()).unwrap_or(Action::NOOP);
        self.frames_played = frames_played;
        self.preprocessor.restore_latest_screen(screen);
        Ok(())
    }
}

#[cfg(test)]
mod overflow_tests;
#[cfg(test)]
mod sb3_tests;
#[cfg(test)]
mod tests;
