//! Evolution strategies (Salimans and others, arXiv 1703.03864).
//!
//! Perturbed copies of the weights each play a whole game, and the weights move towards those that
//! scored more. Ranks share the games out, and exchange the scores.

use anyhow::Result;
use tch::{Kind, Tensor};

use super::parts::arena::Arena;
use super::parts::cloud::{Cloud, gaussian};
use super::parts::returns::standard_scores;
use super::{Actor, Algorithm, Pace, Update};
use paac_env::FrameStore;
use paac_nn::{Buffer, Model};
use crate::phases::{Phase, Stopwatch};

#[derive(Clone)]
pub struct Es {
    pub arena: Arena,
    pub sigma: f32,
    /// An even number.
    pub members: usize,
    pub clip: f64,
}

impl Algorithm for Es {
    fn statistics(&self) -> &'static [&'static str] {
        &["fitness_mean", "fitness_std", "gradient_norm"]
    }

    fn advance(&mut self, actor: &mut Actor, pace: Pace, watch: &mut Stopwatch) -> Result<Update> {
        let (model, generation) = (&mut actor.model, pace.updates_done);
        let (cloud, ours) = (self.cloud(model, generation, 0), model.communicator.share(self.members));
        let trials = self.arena.play(
            model,
            (generation, ours),
            |it| cloud.member(it),
            |it| it / 2,
            watch,
        )?;
        let scores = model.communicator.concat(trials.scores());
        let norm = self.climb(model, &cloud, &standard_scores(&scores), pace.rate);
        let (frames, glimpses) = FrameStore::of(actor.batch.frames().shape(), &trials.glimpses);
        model.study_inputs(frames.sight(&glimpses));
        watch.lap(Phase::Optimize);

        let scores = Tensor::from_slice(&scores).to(model.device());
        let statistics = Tensor::stack(&[scores.mean(Kind::Float), scores.std(false), norm], 0);
        Ok(Update { statistics, rate: pace.rate, played: trials.played() })
    }
}

impl Es {
    pub(super) fn cloud(&self, model: &Model, generation: u64, agent: usize) -> Cloud {
        Cloud::around(model, self.sigma, gaussian(self.arena.seed, generation, agent))
    }

    /// One optimiser step, and the gradient's norm. Equal fitness gives none, not even by momentum.
    pub(super) fn climb(
        &self,
        model: &mut Model,
        cloud: &Cloud,
        fitness: &[f32],
        rate: f64,
    ) -> Tensor {
        if fitness.iter().all(|&it| it == fitness[0]) {
            return Tensor::from(0f32).to(model.device());
        }
        model.write(Buffer::Gradient, &cloud.gradient(fitness, &model.workers));
        model.clip_and_step(self.clip, rate)
    }
}
