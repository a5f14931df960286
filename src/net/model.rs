//! A torso and its heads, trained and stored as one.

use std::rc::Rc;

use anyhow::Result;
use tch::{Device, Kind, Tensor};

use super::heads::Heads;
use super::layers::Layout;
use super::native::{Native, Plan};
use super::parameters::Parameters;
use super::{Arch, Buffer, Compute, Rule, Step, Torso, WeightInit, torch};
use crate::env::{FrameStore, Shape};
use crate::random::{self, Purpose};
use crate::tensors::Tensors;
use crate::workers::Workers;

#[derive(Clone, Copy)]
pub struct ModelSpec {
    pub arch: Arch,
    pub input: Shape,
    pub actions: usize,
    pub rule: Rule,
}

pub struct Model {
    pub torso: Box<dyn Torso>,
    pub heads: Heads,
    /// The torso's tensors, then the heads'.
    layout: Layout,
    torso_length: i64,
    rule: Rule,
}

impl Model {
    /// Its weights are zero until [`Self::initialize`] or [`Self::restore`].
    pub fn new(spec: ModelSpec, compute: Compute, workers: &Rc<Workers>) -> Self {
        let parameters = |layout: &Layout| {
            Parameters::new(layout.clone(), spec.rule, compute.device, workers.clone())
        };
        let layers = spec.arch.layers();
        let torso = Layout::of_torso(&layers, spec.input);
        let heads = Heads::layout(torso.output_width(), spec.actions as i64);
        Self {
            torso: match compute.kernels.zip(Plan::of(&layers)) {
                Some((level, plan)) => {
                    Box::new(Native::new(plan, spec.rule, level, workers.clone()))
                }
                None => torch::torso(layers, parameters(&torso), compute, workers),
            },
            heads: Heads::new(parameters(&heads)),
            torso_length: torso.sizes().iter().sum(),
            layout: Layout([torso.0, heads.0].concat()),
            rule: spec.rule,
        }
    }

    pub fn initialize(&mut self, init: WeightInit, seed: u64) {
        let weights = init.draw(&self.layout, &mut random::stream(seed, Purpose::Weights, 0));
        self.write(Buffer::Weights, &weights);
    }

    /// Sets the gradient of `loss`, which the heads computed from all the recorded `features`.
    pub fn backward(&mut self, frames: &FrameStore, loss: &Tensor, features: &Tensor) {
        let feature_gradients = self.heads.backward(loss, features);
        self.torso.backward(frames, &feature_gradients);
    }

    /// Makes update `number` with the gradient clipped to `max_norm`, and gives the unclipped norm.
    pub fn clip_and_step(&mut self, max_norm: f64, rate: f64, number: u64) -> Tensor {
        let norm = (self.torso.squared_gradient_norm()
            + self.heads.parameters.squared_gradient_norm())
        .sqrt();
        let scale = ((&norm + 1e-6).reciprocal() * max_norm).clamp_max(1.0);
        let step = Step { scale, rate, number };
        self.torso.step(&step);
        self.heads.parameters.step(&step);
        norm
    }

    /// The weights, then the optimiser's state.
    pub fn training_state(&self) -> Vec<Buffer> {
        [&[Buffer::Weights], self.rule.state()].concat()
    }

    /// Copies on the CPU, named as in a checkpoint.
    pub fn named_tensors(&self, buffers: &[Buffer]) -> Tensors {
        let named = |&buffer: &Buffer| {
            let flat =
                Tensor::cat(&[self.torso.read(buffer), self.heads.parameters.read(buffer)], 0)
                    .to(Device::Cpu);
            self.layout
                .0
                .iter()
                .map(move |(name, _)| stored_name(buffer, name))
                .zip(self.layout.split(&flat))
        };
        buffers.iter().flat_map(named).collect()
    }

    pub fn restore(&mut self, buffers: &[Buffer], tensors: &Tensors) -> Result<()> {
        for &buffer in buffers {
            let flatten = |(name, shape): &(String, Vec<i64>)| {
                Ok(tensors.shaped(&stored_name(buffer, name), Kind::Float, shape)?.reshape(-1))
            };
            let pieces = self.layout.0.iter().map(flatten).collect::<Result<Vec<_>>>()?;
            self.write(buffer, &Tensor::cat(&pieces, 0));
        }
        Ok(())
    }

    pub fn write(&mut self, buffer: Buffer, flat: &Tensor) {
        self.torso.write(buffer, &flat.slice(0, 0, self.torso_length, 1));
        self.heads.parameters.write(buffer, &flat.slice(0, self.torso_length, None, 1));
    }
}

fn stored_name(buffer: Buffer, tensor: &str) -> String {
    let group = match buffer {
        Buffer::Weights => "model",
        Buffer::Gradient => "gradient",
        Buffer::Mean => "optimizer.mean",
        Buffer::MeanSquare => "optimizer.mean_square",
    };
    format!("{group}.{tensor}")
}
