//! A lagging copy of the network, and the step that moves action values towards its targets.

use std::ops::Range;

use anyhow::Result;
use tch::{Kind, Reduction, Tensor};

use super::slopes;
use paac_env::FrameStore;
use paac_nn::{Buffer, Model};
use crate::phases::{Phase, Stopwatch};
use paac_nn::Arrays;

const SAVED: &str = "target";

#[derive(Clone, Copy, Debug)]
pub enum Lag {
    CopiedEvery {
        steps: u64,
    },
    /// After each optimiser step it moves this share of the way.
    Polyak(f64),
}

pub struct Target {
    pub model: Model,
    lag: Lag,
}

impl Target {
    pub fn of(online: &Model, lag: Lag) -> Self {
        Self { model: online.twin(), lag }
    }

    /// After the optimiser step that was due in these environment `steps`.
    pub fn follow(&mut self, online: &mut Model, steps: Range<u64>) {
        match self.lag {
            Lag::CopiedEvery { steps: every } if steps.start / every == steps.end / every => {}
            Lag::CopiedEvery { .. } => self.model.blend(online, 1.0),
            Lag::Polyak(share) => self.model.blend(online, share),
        }
    }

    pub fn save(&self) -> Arrays {
        self.model.named_tensors(&[Buffer::Weights]).under(SAVED)
    }

    pub fn restore(&mut self, tensors: &Arrays) -> Result<()> {
        self.model.restore_twin(&tensors.within(SAVED))
    }
}

/// How action values are moved towards their targets.
#[derive(Clone, Copy)]
pub struct Fit {
    pub huber_delta: f64,
    pub clip: f64,
}

/// Observations that a model has recorded, the actions taken there, and what those should be worth.
pub struct Lesson<'a> {
    pub frames: &'a FrameStore,
    pub features: Tensor,
    pub actions: &'a [i64],
    pub targets: Vec<f32>,
}

impl Fit {
    /// The names of what [`Self::step`] gives.
    pub const STATISTICS: &[&str] = &["q_loss", "q_mean", "gradient_norm"];

    /// One optimiser step on the mean Huber loss.
    pub fn step(
        self,
        model: &mut Model,
        Lesson { frames, features, actions, targets }: Lesson,
        rate: f64,
        watch: &mut Stopwatch,
    ) -> Tensor {
        let means = if model.heads.are_native() {
            let (outputs, delta) = (model.heads.outputs(&features), self.huber_delta as f32);
            let (means, slopes) = slopes::of_huber(&outputs, (actions, &targets), delta);
            model.backward_from(frames, &slopes, &features);
            Tensor::from_slice(&means)
        } else {
            let actions = Tensor::from_slice(actions).to(model.device()).unsqueeze(1);
            let targets = Tensor::from_slice(&targets).to(model.device());
            let q = model.heads.logits(&features).gather(1, &actions, false).squeeze_dim(1);
            let loss = q.huber_loss(&targets, Reduction::Mean, self.huber_delta);
            model.backward(frames, &loss, &features);
            Tensor::stack(&[loss, q.mean(Kind::Float)], 0).detach()
        };
        watch.lap(Phase::Backward);

        let norm = model.clip_and_step(self.clip, rate);
        watch.lap(Phase::Optimize);
        Tensor::cat(&[means, norm.view(1)], 0)
    }
}
