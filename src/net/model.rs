//! A torso and its heads, trained and stored as one.

use std::rc::Rc;

use anyhow::Result;
use tch::{Device, Kind, Tensor};

use super::layers::Layout;
use super::moments::Moments;
use super::native::{Native, Plan};
use super::parameters::Parameters;
use super::{
    Arch, Buffer, Compute, Heads, Memory, Rule, Scaling, Step, Tape, Torso, WeightInit, torch,
};
use crate::env::{FrameStore, Shape};
use crate::random::{self, Purpose};
use crate::tensors::Tensors;
use crate::workers::Workers;

const SAVED_STEPS: &str = "optimizer.steps";

#[derive(Clone, Copy)]
pub struct ModelSpec {
    pub arch: Arch,
    pub input: Shape,
    pub actions: usize,
    pub lstm: bool,
    pub normalize_inputs: bool,
    pub normalize_values: bool,
    pub rule: Rule,
}

pub struct Model {
    pub torso: Box<dyn Torso>,
    pub heads: Heads,
    inputs: Option<Moments>,
    /// The torso's tensors, then the heads'.
    layout: Layout,
    torso_layers: usize,
    frozen_layers: Vec<usize>,
    rule: Rule,
    optimizer_steps: u64,
}

/// What a model makes of some observations, with no graph.
pub struct Response {
    pub features: Tensor,
    pub logits: Tensor,
    pub values: Tensor,
}

impl ModelSpec {
    /// The torso's and the heads'.
    fn layouts(&self) -> [Layout; 2] {
        let torso = Layout::of_torso(&self.arch.layers(), self.input);
        let heads = Heads::layout(torso.output_width(), self.actions as i64, self.lstm);
        [torso, heads]
    }

    pub fn layer_names(&self) -> Vec<String> {
        self.layouts().iter().flat_map(Layout::layer_names).map(Into::into).collect()
    }
}

impl Model {
    /// Its weights are zero until [`Self::initialize`] or [`Self::restore`].
    pub fn new(spec: ModelSpec, compute: Compute, workers: &Rc<Workers>) -> Self {
        let parameters = |layout: &Layout| {
            Parameters::new(layout.clone(), spec.rule, compute.device, workers.clone())
        };
        let (layers, [torso, heads]) = (spec.arch.layers(), spec.layouts());
        let frame = [spec.input.height as i64, spec.input.width as i64];
        Self {
            torso_layers: layers.len(),
            torso: match compute.kernels.zip(Plan::of(&layers)) {
                Some((level, plan)) => {
                    Box::new(Native::new(plan, spec.rule, level, workers.clone()))
                }
                None => torch::torso(layers, parameters(&torso), compute, workers),
            },
            heads: Heads::new(parameters(&heads), spec.normalize_values),
            inputs: spec.normalize_inputs.then(|| Moments::new("input", &frame)),
            layout: Layout([torso.0, heads.0].concat()),
            frozen_layers: Vec::new(),
            rule: spec.rule,
            optimizer_steps: 0,
        }
    }

    pub fn initialize(&mut self, init: WeightInit, seed: u64) {
        let weights = init.draw(&self.layout, &mut random::stream(seed, Purpose::Weights, 0));
        self.write(Buffer::Weights, &weights);
    }

    /// Takes the weights of the layers that are `wanted` from another model's.
    pub fn adopt(&mut self, theirs: &Tensors, wanted: impl Fn(&str) -> bool) -> Result<()> {
        let choose = |(name, ours): (String, Tensor)| {
            let is_wanted = name.split('.').nth(1).is_some_and(&wanted);
            let tensor = if is_wanted { theirs.get(&name)?.shallow_clone() } else { ours };
            Ok((name, tensor))
        };
        let ours = self.named_tensors(&[Buffer::Weights]).0;
        self.restore(&[Buffer::Weights], &ours.into_iter().map(choose).collect::<Result<_>>()?)
    }

    pub fn freeze(&mut self, is_frozen: impl Fn(&str) -> bool) {
        let layers = self.layout.layer_names().enumerate();
        self.frozen_layers = layers.filter(|(_, name)| is_frozen(name)).map(|(at, _)| at).collect();
    }

    /// Takes `memory` one step on.
    pub fn respond(
        &mut self,
        frames: &FrameStore,
        stacks: &[i64],
        tape: Tape,
        memory: &mut Memory,
    ) -> Response {
        let features = self.torso.forward(frames, stacks, tape);
        let _no_graph = tch::no_grad_guard();
        let thoughts = self.heads.recall(&features, memory);
        Response {
            logits: self.heads.logits(&thoughts),
            values: self.heads.values(&thoughts),
            features,
        }
    }

    pub fn input_scaling(&self) -> Option<Scaling> {
        self.inputs.as_ref().map(Moments::scaling)
    }

    /// Moves the inputs' scaling, if they have one, towards the newest frames of `stacks`.
    pub fn study_inputs(&mut self, frames: &FrameStore, stacks: &[i64]) {
        if let Some(moments) = &mut self.inputs {
            moments.add(&frames.inputs(stacks).select(1, -1));
            self.torso.scale_inputs(&moments.scaling());
        }
    }

    /// Sets the gradient of `loss`, which the heads computed from all the recorded `features`.
    pub fn backward(&mut self, frames: &FrameStore, loss: &Tensor, features: &Tensor) {
        let feature_gradients = self.heads.backward(loss, features);
        self.torso.backward(frames, &feature_gradients);
        for &layer in &self.frozen_layers {
            match layer.checked_sub(self.torso_layers) {
                Some(head) => self.heads.parameters.drop_gradient(head),
                None => self.torso.drop_gradient(layer),
            }
        }
    }

    /// Steps along the gradient clipped to `max_norm`, and gives the unclipped norm.
    pub fn clip_and_step(&mut self, max_norm: f64, rate: f64) -> Tensor {
        let norm = (self.torso.squared_gradient_norm()
            + self.heads.parameters.squared_gradient_norm())
        .sqrt();
        let scale = ((&norm + 1e-6).reciprocal() * max_norm).clamp_max(1.0);
        self.optimizer_steps = self.optimizer_steps.saturating_add(1);
        let step = Step { scale, rate, number: self.optimizer_steps };
        self.torso.step(&step);
        self.heads.parameters.step(&step);
        norm
    }

    /// The weights, then the optimiser's state.
    pub fn save(&self) -> Tensors {
        let mut tensors = self.named_tensors(&[&[Buffer::Weights], self.rule.state()].concat());
        tensors.add_json(SAVED_STEPS, &self.optimizer_steps);
        tensors
    }

    pub fn restore_optimizer(&mut self, tensors: &Tensors) -> Result<()> {
        self.optimizer_steps = tensors.json(SAVED_STEPS)?;
        self.restore(self.rule.state(), tensors)
    }

    /// Copies on the CPU, named as in a checkpoint. The weights come with their scalings.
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
        let mut tensors: Tensors = buffers.iter().flat_map(named).collect();
        if buffers.contains(&Buffer::Weights) {
            let scalings = self.inputs.iter().chain(&self.heads.returns);
            scalings.for_each(|moments| tensors.append(moments.save()));
        }
        tensors
    }

    pub fn restore(&mut self, buffers: &[Buffer], tensors: &Tensors) -> Result<()> {
        for &buffer in buffers {
            let flatten = |(name, shape): &(String, Vec<i64>)| {
                Ok(tensors.shaped(&stored_name(buffer, name), Kind::Float, shape)?.reshape(-1))
            };
            let pieces = self.layout.0.iter().map(flatten).collect::<Result<Vec<_>>>()?;
            self.write(buffer, &Tensor::cat(&pieces, 0));
        }
        if buffers.contains(&Buffer::Weights) {
            let mut scalings = self.inputs.iter_mut().chain(&mut self.heads.returns);
            scalings.try_for_each(|moments| moments.restore(tensors))?;
            self.inputs.iter().for_each(|moments| self.torso.scale_inputs(&moments.scaling()));
        }
        Ok(())
    }

    pub fn write(&mut self, buffer: Buffer, flat: &Tensor) {
        let length: i64 = self.layout.sizes()[..2 * self.torso_layers].iter().sum();
        self.torso.write(buffer, &flat.slice(0, 0, length, 1));
        self.heads.parameters.write(buffer, &flat.slice(0, length, None, 1));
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
