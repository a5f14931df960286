//! n-step Q-learning and Sarsa (Mnih and others, arXiv 1602.01783), on PAAC's rollouts.
//!
//! A return ends in the target network's value: of the best action, or under Sarsa of one that the
//! exploring agent draws there.

use anyhow::Result;

use super::parts::exploration::Exploration;
use super::parts::rollout::Rollout;
use super::parts::target::{Fit, Lesson, Target};
use super::{Actor, Algorithm, Pace, Update};
use paac_nn::Tape;
use crate::phases::{Phase, Stopwatch};
use paac_nn::Arrays;

pub struct Q {
    pub is_sarsa: bool,
    pub exploration: Exploration,
    pub target: Target,
    pub fit: Fit,
    /// Of all ranks.
    pub steps_per_update: u64,
}

impl Algorithm for Q {
    fn statistics(&self) -> &'static [&'static str] {
        Fit::STATISTICS
    }

    fn begin(&mut self, actor: &mut Actor) {
        self.target.model.blend(&mut actor.model, 1.0);
    }

    fn advance(&mut self, actor: &mut Actor, pace: Pace, watch: &mut Stopwatch) -> Result<Update> {
        let choose = self.exploration.chooser(pace.steps_done);
        let rollout = actor.play(Tape::Record, choose, watch)?;
        let next_action = |environment| {
            let q = rollout.logits_at(rollout.rows() + environment);
            choose(environment, q, actor.batch.random(environment))
        };
        let next_actions: Option<Vec<_>> =
            self.is_sarsa.then(|| (0..rollout.environments).map(next_action).collect());
        self.learn(actor, rollout, next_actions.as_deref(), pace, watch)
    }

    fn save(&self) -> Arrays {
        self.target.save()
    }

    fn restore(&mut self, tensors: &Arrays) -> Result<()> {
        self.target.restore(tensors)
    }
}

impl Q {
    pub(super) fn learn(
        &mut self,
        Actor { model, batch, .. }: &mut Actor,
        mut rollout: Rollout,
        next_actions: Option<&[usize]>,
        Pace { rate, steps_done, .. }: Pace,
        watch: &mut Stopwatch,
    ) -> Result<Update> {
        self.target.model.take_input_scaling(model);
        let (next, rows) = (self.target.model.judge(batch.sight(), Tape::Glance)?, rollout.rows());
        let next_values =
            next_actions.map(|actions| next.of_actions(actions)).unwrap_or(next.values);
        rollout.values[rows..].copy_from_slice(&next_values);
        watch.lap(Phase::Forward);

        let lesson = Lesson {
            frames: batch.frames(),
            features: rollout.recorded_features(),
            actions: &rollout.actions,
            targets: rollout.returns(1.0),
        };
        let statistics = self.fit.step(model, lesson, rate, watch);
        self.target.follow(model, steps_done..steps_done + self.steps_per_update);
        Ok(Update { statistics, rate, played: rollout.played })
    }
}
