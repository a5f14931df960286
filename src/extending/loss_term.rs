use anyhow::Result;
use serde_json::json;
use tch::{Kind, Tensor};

use crate::algo::paac::{Paac, loss_terms};
use crate::algo::parts::policy;
use crate::algo::{Actor, Algorithm, Pace, Update};
use paac_nn::Tape;
use crate::phases::Stopwatch;
use crate::testing;

/// PAAC, with a penalty on the square of the logits.
struct Calm {
    paac: Paac,
    weight: f64,
}

impl Algorithm for Calm {
    fn statistics(&self) -> &'static [&'static str] {
        &["logit_penalty"]
    }

    fn advance(&mut self, actor: &mut Actor, pace: Pace, watch: &mut Stopwatch) -> Result<Update> {
        let rollout = actor.play(Tape::Record, policy::sample, watch)?;
        let (model, features) = (&mut actor.model, rollout.recorded_features());
        let (logits, values) = (model.heads.logits(&features), model.heads.values(&features));
        let actions = Tensor::from_slice(&rollout.actions).to(model.device());
        let returns = Tensor::from_slice(&rollout.returns(1.0)).to(model.device());
        let usual = self.paac.weights.total(&loss_terms(&logits, &values, &actions, &returns));
        let penalty = logits.square().mean(Kind::Float);
        model.backward(actor.batch.frames(), &(usual + &penalty * self.weight), &features);
        let _ = model.clip_and_step(self.paac.clip, pace.rate);
        Ok(Update { statistics: penalty.detach().view(1), rate: pace.rate, played: rollout.played })
    }
}

#[test]
fn the_penalty_keeps_the_logits_small() {
    let config = testing::config(json!({"env": "CartPole-v1", "steps": "15k"}));
    let [free, held] = [0.0, 100.0].map(|weight| {
        let mut actor = testing::learner(&config).actor;
        testing::train(&config, &mut Calm { paac: config.experiment.paac(), weight }, &mut actor);
        let logits = actor.model.judge(actor.batch.sight(), Tape::Skip).unwrap().logits;
        logits.iter().map(|logit| logit.abs()).sum::<f32>()
    });
    assert!(held < free / 2.0, "{held} against {free}");
}
