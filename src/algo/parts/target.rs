//! A lagging copy of the network, and the step that moves action values towards its targets.

use std::ops::Range;

use anyhow::Result;
use tch::{Kind, Reduction, Tensor};

use crate::env::FrameStore;
use crate::net::{Buffer, Model};
use crate::phases::{Phase, Stopwatch};
use crate::tensors::Tensors;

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

    pub fn save(&self) -> Tensors {
        self.model.named_tensors(&[Buffer::Weights]).under(SAVED)
    }

    pub fn restore(&mut self, tensors: &Tensors) -> Result<()> {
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
        lesson: Lesson,
        rate: f64,
        watch: &mut Stopwatch,
    ) -> Tensor {
        let actions = Tensor::from_slice(lesson.actions).to(model.device()).unsqueeze(1);
        let targets = Tensor::from_slice(&lesson.targets).to(model.device());
        let q = model.heads.logits(&lesson.features).gather(1, &actions, false).squeeze_dim(1);
        let loss = q.huber_loss(&targets, Reduction::Mean, self.huber_delta);
        model.backward(lesson.frames, &loss, &lesson.features);
        watch.lap(Phase::Backward);

        let norm = model.clip_and_step(self.clip, rate);
        watch.lap(Phase::Optimize);
        Tensor::stack(&[loss.detach(), q.detach().mean(Kind::Float), norm], 0)
    }
}
