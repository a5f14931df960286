//! The settings of the Atari benchmark, and what Gymnasium's and Stable-Baselines3's wrappers make
//! of them.

use std::ops::RangeInclusive;

use clap::ValueEnum;
use serde::Serialize;

use super::{AtariId, Observe};
use paac_atari::{Action, Game};

/// `make_atari_env` repeats an action for this many of the id's own steps.
pub(super) const SB3_ACTION_REPEAT: u32 = 4;

#[derive(Clone, Debug, PartialEq)]
pub struct AtariRules {
    pub game: &'static Game,
    pub observe: Observe,
    pub preprocessing: Preprocessing,
    pub full_action_space: bool,
    pub frames_per_step: RangeInclusive<u32>,
    /// The frames in a step of the environment under the wrappers. It is above 1 only where SB3
    /// wraps an id that skips frames itself.
    pub inner_skip: RangeInclusive<u32>,
    pub sticky_probability: f64,
    pub start_delay: StartDelay,
    /// Whether FIRE is pressed for one step after each reset and each lost life.
    pub auto_fire: bool,
    pub frame_limit: u32,
}

/// Whose wrappers are followed. docs/games.md and docs/exchange.md list the differences.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Preprocessing {
    /// Gymnasium's AtariPreprocessing
    Gymnasium,
    /// As gymnasium, but a step of one frame is pooled with the step before
    PoolAcrossSteps,
    /// Stable-Baselines3's make_atari_env, where a step is four of the id's own
    Sb3,
    /// As sb3, but a step has the id's usual frames and a start no-op has one
    Sb3SingleFrames,
}

/// How long an episode runs on no-ops before the agent takes over.
#[derive(Clone, Debug, PartialEq)]
pub enum StartDelay {
    /// Each of these no-ops lasts [`AtariRules::inner_skip`] frames.
    Frames(RangeInclusive<u32>),
    Steps(RangeInclusive<u32>),
}

impl AtariRules {
    /// The least and the most no-ops at the start of an episode, by default.
    pub const DEFAULT_NO_OPS: RangeInclusive<u32> = 1..=30;
    /// This is half an hour of play.
    pub const DEFAULT_FRAME_LIMIT: u32 = 108_000;

    /// Gives the usual rules of `id`. A `frame_skip` is the number of frames in a whole step.
    pub fn new(id: AtariId, preprocessing: Preprocessing, frame_skip: Option<u32>) -> Self {
        let [frames_per_step, inner_skip] = preprocessing.frame_skips(id, frame_skip);
        Self {
            game: id.game,
            observe: id.observe,
            preprocessing,
            full_action_space: false,
            frames_per_step,
            inner_skip,
            sticky_probability: id.sticky_probability(),
            start_delay: StartDelay::Frames(Self::DEFAULT_NO_OPS),
            auto_fire: false,
            frame_limit: Self::DEFAULT_FRAME_LIMIT,
        }
    }

    pub fn is_sb3(&self) -> bool {
        self.preprocessing.is_sb3()
    }

    /// Whether a step of one frame is pooled with the step before. Where steps are longer, only the
    /// frame limit makes such a step.
    pub fn pools_across_steps(&self) -> bool {
        match self.preprocessing {
            Preprocessing::Gymnasium => self.frames_per_step != (1..=1),
            Preprocessing::PoolAcrossSteps => true,
            Preprocessing::Sb3 | Preprocessing::Sb3SingleFrames => false,
        }
    }

    /// Whether `auto_fire` acts in this game. SB3 presses FIRE whenever the agent is offered it.
    pub fn presses_fire(&self) -> bool {
        let actions = self.game.action_set(self.full_action_space && self.is_sb3());
        self.auto_fire && actions.contains(&Action::FIRE)
    }

    /// Gives the most frames that one step can take, or the automatic presses that open an episode.
    pub fn longest_opening(&self) -> u32 {
        let steps = if self.is_sb3() && self.presses_fire() { 2 } else { 1 };
        steps * self.frames_per_step.end()
    }
}

impl Preprocessing {
    pub fn is_sb3(self) -> bool {
        matches!(self, Self::Sb3 | Self::Sb3SingleFrames)
    }

    /// Gives [`AtariRules::frames_per_step`] and [`AtariRules::inner_skip`] for `id`. A
    /// `frame_skip` is the number of frames in a whole step.
    pub fn frame_skips(self, id: AtariId, frame_skip: Option<u32>) -> [RangeInclusive<u32>; 2] {
        match (self, frame_skip) {
            (Self::Sb3, None) => {
                let (least, most) = id.own_frame_skip().into_inner();
                [SB3_ACTION_REPEAT * least..=SB3_ACTION_REPEAT * most, least..=most]
            }
            (Self::Sb3, Some(frames)) => {
                let inner = self.pooling_gap(frames);
                [frames..=frames, inner..=inner]
            }
            (_, None) => [id.frames_per_step(), 1..=1],
            (_, Some(frames)) => [frames..=frames, 1..=1],
        }
    }

    /// Gives the distance between the two frames that are pooled in a step of `frames`. Under SB3,
    /// a step of 12 or more is four steps of an id that skips frames itself and shows only the last
    /// of each.
    pub(super) fn pooling_gap(self, frames: u32) -> u32 {
        if self.is_sb3() && frames >= 12 { frames / SB3_ACTION_REPEAT } else { 1 }
    }
}
