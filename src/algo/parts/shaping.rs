//! Reward shaping: from what an environment says of a step to the reward and the discount to learn
//! from. Scores count none of it.
//!
//! 1. A reward starts as [`Transition::reward`], which the environment's protocol has clipped or
//!    wrapped. An episode's `clipped_score` is the sum of those. Under `reward_power` it starts as a
//!    power of the game's own points.
//! 2. A step that lies far into a stretch without rewards may cost a penalty.
//! 3. A lost life may end the return, and then costs a penalty, which may fall to 0.
//! 4. A time limit ends the return too, so its step gains the value of what was cut off.
//! 5. Once the rollout is whole, each step may gain a bonus for a new frame.

use anyhow::Result;
use paac_env::{FrameStore, Shape, Transition};
use paac_nn::Arrays;
use paac_pool::Workers;

use super::actor::{Bonus, RolloutSettings};
use super::cts::Cts;
use super::idle_penalty::RewardRate;
use super::rollout::Rollout;
use super::schedule::share_done;
use crate::distributed::Communicator;

pub struct Shaping {
    settings: RolloutSettings,
    /// The unit of the idle penalty, from the rollouts before this one.
    reward_rate: RewardRate,
    /// The density model that gives the bonus.
    density: Option<Cts>,
}

/// One step as the returns take it.
#[derive(Debug, PartialEq)]
pub struct ShapedStep {
    pub reward: f32,
    /// The size of the game's own part of the reward, unless the step has the idle penalty.
    pub reward_size: Option<f32>,
    /// The weight of the next step's return.
    pub discount: f32,
}

impl Shaping {
    pub fn new(settings: &RolloutSettings, shape: Shape) -> Self {
        let density = (settings.bonus == Bonus::Cts).then(|| Cts::new(shape, settings.bonus_scale));
        Self { settings: settings.clone(), reward_rate: RewardRate::default(), density }
    }

    /// Shapes a step of the rollout that follows the run's `steps_done`. `value_of` gives the value
    /// of a stack of frames, and is called only at a time limit.
    pub fn shape(
        &self,
        transition: &Transition,
        steps_done: u64,
        value_of: impl FnOnce(&[usize]) -> Result<f32>,
    ) -> Result<ShapedStep> {
        let (outcome, gamma) = (transition.outcome, self.settings.gamma as f32);
        let life_ended = self.settings.life_loss_terminal && outcome.life_lost;
        let is_terminal = outcome.game_over || life_ended;
        let mut reward = self.compressed_reward(transition);
        let is_idling = transition.steps_since_reward > self.settings.idle_penalty_after;
        let reward_size = (!is_idling).then_some(reward.abs());
        if is_idling {
            reward -= (self.settings.idle_penalty * self.reward_rate.mean()) as f32;
        }
        if life_ended {
            reward -= self.life_loss_penalty(steps_done);
        }
        // A truncated episode still had a future, which the next observation is no part of.
        if let Some(stack) = transition.last_stack.as_ref().filter(|_| !is_terminal) {
            reward += gamma * value_of(stack)?;
        }
        let discount = if is_terminal || outcome.limit_reached { 0.0 } else { gamma };
        Ok(ShapedStep { reward, reward_size, discount })
    }

    /// A power keeps the order of rewards, which clipping loses, and is alike in any unit of score.
    fn compressed_reward(&self, transition: &Transition) -> f32 {
        let (points, power) = (transition.outcome.reward, self.settings.reward_power);
        if power == 0.0 {
            transition.reward
        } else {
            points.abs().powf(power).copysign(points) as f32
        }
    }

    fn life_loss_penalty(&self, steps_done: u64) -> f32 {
        let steps = self.settings.life_loss_penalty_steps;
        let done = steps.map_or(0.0, |steps| share_done(steps_done, steps));
        (self.settings.life_loss_penalty * (1.0 - done)) as f32
    }

    pub fn update_reward_rate(&mut self, rollout: &Rollout, communicator: Communicator) {
        if self.settings.idle_penalty > 0.0 {
            self.reward_rate.add(&rollout.reward_sizes, communicator);
        }
    }

    pub fn has_bonus(&self) -> bool {
        self.density.is_some()
    }

    /// Adds to each reward the bonus for the frame that came with it.
    pub fn add_bonuses(&mut self, rollout: &mut Rollout, frames: &FrameStore, workers: &Workers) {
        let Some(density) = &mut self.density else { return };
        let after_steps = &rollout.stacks[rollout.environments * frames.shape().stack..];
        let newest = frames.select(&frames.newest(after_steps));
        let bonuses = density.bonuses(frames.shape(), &newest, workers);
        rollout.rewards.iter_mut().zip(bonuses).for_each(|(reward, bonus)| *reward += bonus);
    }

    pub fn save(&self) -> Arrays {
        let mut arrays = self.density.as_ref().map(Cts::save).unwrap_or_default();
        if self.settings.idle_penalty > 0.0 {
            self.reward_rate.save(&mut arrays);
        }
        arrays
    }

    pub fn restore(&mut self, arrays: &Arrays) -> Result<()> {
        self.reward_rate.restore(arrays)?;
        self.density.iter_mut().try_for_each(|density| density.restore(arrays))
    }
}

#[cfg(test)]
mod tests {
    use paac_env::Outcome;
    use serde_json::{Value, json};

    use super::*;
    use crate::testing;

    const PLAIN: Outcome =
        Outcome { reward: 5.0, life_lost: false, game_over: false, limit_reached: false };

    /// The reward and the discount of a step whose clipped reward is 1. Gamma is 0.5, and an
    /// episode's last observation has the value 8.
    fn shaped(mut settings: Value, outcome: Outcome, steps_done: u64) -> [f32; 2] {
        settings["gamma"] = 0.5.into();
        let shaping =
            Shaping::new(&testing::settings(&testing::neutral_config(settings)), Shape::RAM);
        let last_stack = outcome.ends_episode().then(|| vec![8]);
        let transition = Transition { outcome, reward: 1.0, last_stack, ..Transition::default() };
        let step = shaping.shape(&transition, steps_done, |stack| Ok(stack[0] as f32)).unwrap();
        [step.reward, step.discount]
    }

    #[test]
    fn a_lost_life_a_game_over_and_a_time_limit_each_have_their_own_effect() {
        let terminal_lives = json!({"life_loss_terminal": true, "life_loss_penalty": 3});
        let whole_games = json!({"life_loss_terminal": false});
        for ([life_lost, game_over, limit_reached], with_terminal_lives, with_whole_games) in [
            ([false, false, false], [1.0, 0.5], [1.0, 0.5]),
            ([true, false, false], [-2.0, 0.0], [1.0, 0.5]),
            ([false, true, false], [1.0, 0.0], [1.0, 0.0]),
            ([true, true, false], [-2.0, 0.0], [1.0, 0.0]),
            ([false, false, true], [5.0, 0.0], [5.0, 0.0]),
            ([true, false, true], [-2.0, 0.0], [5.0, 0.0]),
            ([false, true, true], [1.0, 0.0], [1.0, 0.0]),
            ([true, true, true], [-2.0, 0.0], [1.0, 0.0]),
        ] {
            let outcome = Outcome { life_lost, game_over, limit_reached, ..PLAIN };
            let both = [&terminal_lives, &whole_games].map(|it| shaped(it.clone(), outcome, 0));
            assert_eq!(both, [with_terminal_lives, with_whole_games], "{outcome:?}");
        }
    }

    #[test]
    fn a_power_compresses_the_games_points_and_keeps_their_sign() {
        let rewards = |power: f64| {
            let of_points =
                |reward| shaped(json!({"reward_power": power}), Outcome { reward, ..PLAIN }, 0);
            [400.0, -9.0, 0.0].map(|points| of_points(points)[0])
        };
        assert_eq!([rewards(0.5), rewards(1.0)], [[20.0, -3.0, 0.0], [400.0, -9.0, 0.0]]);
    }

    #[test]
    fn idling_costs_a_multiple_of_the_mean_reward_of_the_steps_that_did_not_idle() {
        let settings = json!({"idle_penalty": 2, "idle_penalty_after": 3, "reward_power": 0.5});
        let settings = testing::settings(&testing::neutral_config(settings));
        let play = |shaping: &mut Shaping, steps: &[(f64, u64)]| {
            let mut rollout = Rollout::default();
            for &(reward, steps_since_reward) in steps {
                let outcome = Outcome { reward, ..PLAIN };
                let transition = Transition { outcome, steps_since_reward, ..Default::default() };
                let step = shaping.shape(&transition, 0, |_| unreachable!()).unwrap();
                rollout.rewards.push(step.reward);
                rollout.reward_sizes.push(step.reward_size);
            }
            shaping.update_reward_rate(&rollout, Communicator::SOLO);
            rollout.rewards
        };
        let [mut shaping, mut resumed] = [(); 2].map(|()| Shaping::new(&settings, Shape::RAM));
        // A game that has never paid charges nothing.
        assert_eq!(play(&mut shaping, &[(0.0, 3), (0.0, 4)]), [0.0, 0.0]);
        assert_eq!(play(&mut shaping, &[(-9.0, 0), (4.0, 0), (0.0, 1)]), [-3.0, 2.0, 0.0]);
        // Four steps have had rewards of the sizes 3 and 2.
        assert_eq!(play(&mut shaping, &[(0.0, 4), (0.0, 3), (0.0, 9)]), [-2.5, 0.0, -2.5]);
        resumed.restore(&shaping.save()).unwrap();
        assert_eq!(play(&mut resumed, &[(0.0, 4)]), [-2.0]);
    }

    #[test]
    fn the_penalty_falls_only_if_it_has_a_schedule() {
        let rewards = |steps: Option<u64>| {
            let settings = json!({
                "life_loss_terminal": true, "life_loss_penalty": 2, "life_loss_penalty_steps": steps,
            });
            let outcome = Outcome { life_lost: true, ..PLAIN };
            [0, 2, 8, 80].map(|steps_done| shaped(settings.clone(), outcome, steps_done)[0])
        };
        assert_eq!(rewards(Some(8)), [-1.0, -0.5, 1.0, 1.0]);
        assert_eq!(rewards(None), [-1.0; 4]);
    }
}
