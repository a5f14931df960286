//! One game of a batch, with its frame stack. Each peer's rules for it have a file of their own.

use anyhow::{Context, Result};
use bytemuck::{bytes_of, try_pod_read_unaligned};
use paac_atari::{Action, Mt19937};
use serde::{Deserialize, Serialize};

use crate::AleInterface;
use crate::format::{DAMAGED, Format};
use crate::frame_stack::{Capture, FrameStack, StackShape};

const FORMAT: Format =
    Format { name: "a state from a vector environment", tag: b"env2", unchecked_tag: b"ENV1" };
/// EnvPool sees no more of a taller screen.
const ENVPOOL_ROWS: usize = 210;

/// The interface, the frame stack, the generator of starts, and the episode's progress.
type Saved<'a> = (&'a [u8], &'a [u8], &'a [u8], Progress);

#[derive(Clone, Copy, Deserialize)]
pub struct Rules {
    pub peer: Peer,
    pub shape: StackShape,
    pub frame_skip: u32,
    pub max_pool: bool,
    pub noop_max: u32,
    pub fire_reset: bool,
    pub episodic_life: bool,
    /// Whether a lost life counts as terminal although the episode goes on.
    pub life_loss_info: bool,
    pub clip_rewards: bool,
    /// ale-py counts an episode's frames, and EnvPool its steps.
    pub limit: u32,
    /// Whether an episode is reset in the step that ends it, and not in place of the next one.
    pub same_step_reset: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Peer {
    AlePy,
    Envpool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Request {
    /// With a seed, the game starts again from power-on.
    Reset(Option<u32>),
    Step(usize),
    /// Reports the present observation.
    Observe,
}

/// What a step or a reset gave, beside the observation.
#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    pub id: usize,
    pub reward: i32,
    pub unclipped_reward: i32,
    pub terminated: bool,
    pub truncated: bool,
    pub game_over: bool,
    pub lives: i32,
    pub frame_number: u64,
    pub episode_frame_number: u64,
    /// What counts towards [`Rules::limit`].
    pub elapsed: u32,
    pub ram: Vec<u8>,
    /// For each frame that ran, the index of its action, or -1 for a NOOP that is not in the set.
    pub executed_actions: Vec<i8>,
    /// The last observation of an episode that was reset in the same step.
    pub final_observation: Option<Vec<u8>>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Progress {
    pub elapsed: u32,
    pub lives: i32,
    pub needs_reset: bool,
}

pub struct PreprocessedEnv {
    pub(super) rules: Rules,
    pub(super) ale: AleInterface,
    pub(super) stack: FrameStack,
    pub(super) actions: Vec<Action>,
    pub(super) progress: Progress,
    starts: Mt19937,
}

impl PreprocessedEnv {
    pub fn new(ale: AleInterface, actions: Vec<Action>, rules: Rules, seed: u32) -> Self {
        let height = ale.console().screen_height();
        let seen = if rules.peer == Peer::Envpool { ENVPOOL_ROWS } else { height };
        let stack = FrameStack::new(rules.shape, height, seen);
        // EnvPool goes on with a game that is not past its limit.
        let progress = Progress { elapsed: u32::MAX, lives: 0, needs_reset: true };
        Self { rules, ale, stack, actions, progress, starts: Mt19937::new(seed) }
    }

    pub fn serve(&mut self, request: Request) -> Report {
        let mut report = Report::default();
        match request {
            Request::Observe => {}
            Request::Reset(seed) => {
                if let Some(seed) = seed {
                    self.ale.reload(seed);
                    self.starts = Mt19937::new(seed);
                }
                self.reset(true);
            }
            Request::Step(_) if self.progress.needs_reset => self.reset(false),
            Request::Step(action) => self.step(self.actions[action], &mut report),
        }
        let (console, paid) = (self.ale.console(), report.unclipped_reward);
        Report {
            reward: if self.rules.clip_rewards { paid.signum() } else { paid },
            game_over: console.game_over(),
            lives: self.progress.lives,
            frame_number: self.ale.frame_number,
            episode_frame_number: self.ale.episode_frame_number,
            elapsed: self.progress.elapsed,
            ram: console.ram().into(),
            ..report
        }
    }

    fn reset(&mut self, is_forced: bool) {
        match self.rules.peer {
            Peer::AlePy => self.reset_as_ale_py(),
            Peer::Envpool => self.reset_as_envpool(is_forced),
        }
        (self.progress.lives, self.progress.needs_reset) = (self.ale.console().lives(), false);
    }

    fn step(&mut self, action: Action, report: &mut Report) {
        match self.rules.peer {
            Peer::AlePy => self.step_as_ale_py(action, report),
            Peer::Envpool => self.step_as_envpool(action, report),
        }
        self.stack.push();
        self.progress.lives = self.ale.console().lives();
        if self.progress.needs_reset && self.rules.same_step_reset {
            report.final_observation = Some(self.stack.frames().concat());
            self.reset(false);
        }
    }

    /// Runs one frame of the agent's step.
    pub(super) fn act(&mut self, action: Action, report: &mut Report) {
        report.unclipped_reward += self.ale.act(action);
        let index = self.actions.iter().position(|&it| it == self.ale.held_action);
        report.executed_actions.push(index.map_or(-1, |index| index as i8));
    }

    /// The last life is lost only as the game ends.
    pub(super) fn has_lost_life(&self) -> bool {
        (1..self.progress.lives).contains(&self.ale.console().lives())
    }

    pub(super) fn fires_at_reset(&self) -> bool {
        self.rules.fire_reset && self.actions.contains(&Action::FIRE)
    }

    /// Draws a number below `noop_max`, or 0, by Lemire's method as GNU's C++ library does.
    pub(super) fn draw_noops(&mut self) -> u32 {
        let count = self.rules.noop_max.max(1);
        loop {
            let product = u64::from(self.starts.draw()) * u64::from(count);
            if product as u32 >= count.wrapping_neg() % count {
                return (product >> 32) as u32;
            }
        }
    }

    /// Idles for some frames, and tells whether a game ended in them and was reset.
    pub(super) fn idle(&mut self, frames: u32) -> bool {
        let mut was_reset = false;
        for _ in 0..frames {
            self.ale.act(Action::NOOP);
            if self.ale.console().game_over() {
                self.ale.reset();
                was_reset = true;
            }
        }
        was_reset
    }

    /// Makes the present screen the image, unpooled.
    pub(super) fn show_screen(&mut self) {
        self.stack.capture(Capture::Later, self.ale.console());
        self.stack.pool([Capture::Later; 2]);
    }

    pub fn save(&self) -> Vec<u8> {
        let (ale, stack) = (self.ale.save(true), self.stack.save());
        let saved: Saved = (&ale, &stack, bytes_of(&self.starts), self.progress);
        FORMAT.write(&saved)
    }

    /// Changes nothing if the state is refused.
    pub fn restore(&mut self, saved: &[u8]) -> Result<()> {
        let (ale, stack, starts, progress): Saved = FORMAT.read(saved)?;
        let starts = try_pod_read_unaligned(starts).ok().context(DAMAGED)?;
        self.stack.check(stack)?;
        self.ale.restore(ale)?;
        self.stack.restore(stack);
        (self.starts, self.progress) = (starts, progress);
        Ok(())
    }
}
