//! PAAC with Q-learning steps from a replay memory (O'Donoghue and others, arXiv 1611.01626).
//!
//! An entropy-regularised policy implies action values, `Q = beta (log pi + H) + V`. Their
//! temporal-difference error trains the policy and the value alike.

use anyhow::Result;
use tch::{Kind, Tensor};

use super::paac::Paac;
use super::parts::policy::log_chance_and_entropy;
use super::parts::replay::{Place, Replay};
use super::{Actor, Algorithm, Pace, Update};
use paac_nn::{Model, Tape};
use crate::phases::{Phase, Stopwatch};
use crate::random::{self, Purpose};

pub struct Pgq {
    pub paac: Paac,
    /// PAAC's updates for each Q-learning step.
    pub q_every: u64,
    pub batch_size: usize,
    pub learn_after: usize,
    pub seed: u64,
}

impl Algorithm for Pgq {
    fn statistics(&self) -> &'static [&'static str] {
        self.paac.statistics()
    }

    fn advance(&mut self, actor: &mut Actor, pace: Pace, watch: &mut Stopwatch) -> Result<Update> {
        let update = self.paac.advance(actor, pace, watch)?;
        let replay = actor.replay.as_ref().expect("PGQ's replay");
        let random = &mut random::stream(self.seed, Purpose::Recall, pace.updates_done as usize);
        if (pace.updates_done + 1).is_multiple_of(self.q_every)
            && let Some(places) = replay.draw(self.batch_size, 1, self.learn_after, random)
        {
            self.learn(&mut actor.model, replay, &places, pace.rate, watch);
        }
        Ok(update)
    }
}

impl Pgq {
    /// With `delta = r + d max Q(s') - Q(s, a)`, the loss is `-0.5 mean(sg(delta) (0.5 V + log pi(a)))`.
    pub(super) fn learn(
        &self,
        model: &mut Model,
        replay: &Replay,
        places: &[Place],
        rate: f64,
        watch: &mut Stopwatch,
    ) {
        let (frames, recalled, device) =
            (replay.frames(), replay.recall(places, 1), model.device());
        let next = model.torso.forward(frames.sight(&recalled.next_stacks), Tape::Glance);
        let features = model.study(frames.sight(&recalled.stacks));
        watch.lap(Phase::Forward);

        let implied = |features: &Tensor, actions: Option<&Tensor>| {
            let (logits, values) = (model.heads.logits(features), model.heads.values(features));
            let best = logits.argmax(1, false);
            let (log_chances, entropies) =
                log_chance_and_entropy(&logits, actions.unwrap_or(&best));
            let q = (&log_chances + entropies) * self.paac.weights.entropy + &values;
            (q.detach(), log_chances + values * 0.5)
        };
        let [rewards, discounts] =
            [&recalled.rewards, &recalled.discounts].map(|it| Tensor::from_slice(it).to(device));
        let (q, pulled) =
            implied(&features, Some(&Tensor::from_slice(&recalled.actions).to(device)));
        let errors = rewards + discounts * implied(&next, None).0 - q;
        model.backward(frames, &((errors * pulled).mean(Kind::Float) * -0.5), &features);
        watch.lap(Phase::Backward);

        let _ = model.clip_and_step(self.paac.clip, rate);
        watch.lap(Phase::Optimize);
    }
}
