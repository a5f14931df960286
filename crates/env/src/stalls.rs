//! The rule that tells stalling from play, in Atari games.
//!
//! A step is idle if it lies in five minutes or more of play without a reward. An episode has stalled
//! if the frame limit ended it on an idle step. The time limit of any other environment is a part of
//! its task, so nothing stalls there.

use serde::{Deserialize, Serialize};

use crate::{AtariRules, EnvId};

/// This is five minutes of play, or 4,500 steps of four frames.
const IDLE_FRAMES: u32 = 18_000;

/// How much of an episode went by without rewards. Checkpoints hold it in postcard's encoding, so the
/// fields and their order must stay.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Idleness {
    pub idle_steps: u64,
    pub steps_since_reward: u64,
    /// Whether the latest step is idle.
    pub is_idle: bool,
}

impl Idleness {
    /// `idle_after` steps in a row without a reward are all idle.
    pub(crate) fn add_step(&mut self, reward: f64, idle_after: u64) {
        let quiet = if reward == 0.0 { self.steps_since_reward.saturating_add(1) } else { 0 };
        self.steps_since_reward = quiet;
        self.is_idle = quiet >= idle_after;
        if self.is_idle {
            let newly_idle = if quiet == idle_after { idle_after } else { 1 };
            self.idle_steps = self.idle_steps.saturating_add(newly_idle);
        }
    }
}

impl AtariRules {
    /// Gives the steps in five minutes of play. Half of the frame limit serves if that is shorter,
    /// since a short limit would otherwise let every stall pass.
    pub fn idle_after(&self) -> u64 {
        let frames = IDLE_FRAMES.min(self.frame_limit / 2);
        let (least, most) = self.frames_per_step.clone().into_inner();
        (2 * frames).div_ceil(least + most).into()
    }
}

impl EnvId {
    /// Gives what a stalled episode with this `score` is worth, strictly counted. Where random play
    /// scores below zero, doing nothing beats it, so a stall is worth no more than random play.
    pub fn score_of_stall(&self, score: f64) -> f64 {
        let random = self.game().and_then(|game| game.random_score);
        random.filter(|&random| random < 0.0).map_or(score, |random| score.min(random))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::rules;

    #[test]
    fn a_stretch_without_rewards_is_idle_from_its_start_once_it_is_long_enough() {
        let mut idleness = Idleness::default();
        let mut play = |rewards: &[f64]| {
            rewards.iter().for_each(|&reward| idleness.add_step(reward, 3));
            (idleness.idle_steps, idleness.is_idle)
        };
        assert_eq!(play(&[0.0, 0.0, 1.0, 0.0, 0.0]), (0, false));
        assert_eq!(play(&[0.0]), (3, true));
        assert_eq!(play(&[0.0]), (4, true));
        assert_eq!(play(&[-2.0, 0.0, 0.0]), (4, false));
        assert_eq!(play(&[0.0]), (7, true));
    }

    #[test]
    fn idleness_takes_five_minutes_at_any_frame_skip_or_half_of_a_short_limit() {
        for (frames_per_step, frame_limit, steps) in [
            (4..=4, 108_000, 4500),
            (4..=4, 1_000_000_000, 4500),
            (1..=1, 108_000, 18_000),
            (2..=4, 108_000, 6000),
            (4..=4, 18_000, 2250),
            (100..=100, 10, 1),
        ] {
            let rules = AtariRules { frames_per_step, frame_limit, ..rules("Pong") };
            assert_eq!(rules.idle_after(), steps);
        }
    }

    #[test]
    fn a_stall_is_worth_no_more_than_random_play_only_where_that_is_negative() {
        let worth = |id: &str, score| id.parse::<EnvId>().unwrap().score_of_stall(score);
        assert_eq!([worth("DoubleDunk", -2.0), worth("DoubleDunk", -20.0)], [-18.6, -20.0]);
        assert_eq!([worth("Breakout", 400.0), worth("Freeway", 9.0)], [400.0, 9.0]);
        assert_eq!(worth("JourneyEscape", -5.0), -5.0);
    }
}
