//! A torso and its heads, trained and stored as one.

use std::rc::Rc;

use anyhow::{Result, ensure};
use tch::{Device, Kind, Tensor};

use super::layers::Layout;
use super::moments::Moments;
use super::native::{Native, Plan};
use super::parameters::Parameters;
use super::{
    Buffer, Compute, Heads, Layer, Memory, Outputs, Readout, Rule, Scaling, Step, Tape, Torso,
    WeightInit, torch,
};
use crate::env::{FrameStore, Shape, Sight};
use crate::random::{self, Purpose};
use crate::team::Team;
use crate::tensors::Tensors;
use crate::workers::Workers;

const SAVED_STEPS: &str = "optimizer.steps";

#[derive(Clone, Copy)]
pub struct ModelSpec {
    pub layers: &'static [Layer],
    pub input: Shape,
    pub actions: usize,
    pub readout: Readout,
    pub lstm: bool,
    pub normalize_inputs: bool,
    pub normalize_values: bool,
    pub rule: Rule,
}

pub struct Model {
    pub torso: Box<dyn Torso>,
    pub heads: Heads,
    /// The ranks over which gradients and moments are pooled.
    pub team: Team,
    pub workers: Rc<Workers>,
    pub(super) spec: ModelSpec,
    pub(super) compute: Compute,
    pub(super) inputs: Option<Moments>,
    /// The torso's tensors, then the heads'.
    pub(super) layout: Layout,
    pub(super) frozen_layers: Vec<usize>,
    /// Kept from one exchange of gradients to the next, since fresh memory is slow.
    pub(super) exchange: [Vec<f32>; 2],
    pub(super) optimizer_steps: u64,
}

/// What a model makes of some observations, with no graph.
pub struct Response {
    pub features: Tensor,
    pub outputs: Outputs,
}

impl ModelSpec {
    /// The torso's and the heads'.
    fn layouts(&self) -> [Layout; 2] {
        let torso = Layout::of_torso(self.layers, self.input);
        let heads = Heads::layout(torso.output_width(), self.actions as i64, self.lstm);
        [torso, heads]
    }

    pub fn weight_count(&self) -> i64 {
        self.layouts().iter().flat_map(Layout::sizes).sum()
    }

    pub fn layer_names(&self) -> Vec<String> {
        self.layouts().iter().flat_map(Layout::layer_names).map(Into::into).collect()
    }
}

impl Model {
    /// Its weights are zero until [`Self::initialize`] or [`Self::restore`].
    pub fn new(spec: ModelSpec, compute: Compute, workers: &Rc<Workers>) -> Self {
        let parameters = |layout: &Layout| {
            let mut parameters =
                Parameters::new(layout.clone(), spec.rule, compute.device, workers.clone());
            parameters.kernels = compute.kernels;
            parameters
        };
        let (layers, [torso, heads]) = (spec.layers, spec.layouts());
        let frame = [spec.input.height as i64, spec.input.width as i64];
        Self {
            torso: match compute.kernels.zip(Plan::of(layers)) {
                Some((level, plan)) => {
                    Box::new(Native::new(plan, spec.rule, level, workers.clone()))
                }
                None => torch::torso(layers, parameters(&torso), compute, workers),
            },
            heads: Heads::new(parameters(&heads), spec.readout, spec.normalize_values),
            inputs: spec.normalize_inputs.then(|| Moments::new("input", &frame)),
            layout: Layout([torso.0, heads.0].concat()),
            frozen_layers: Vec::new(),
            exchange: Default::default(),
            optimizer_steps: 0,
            team: Team::SOLO,
            workers: workers.clone(),
            spec,
            compute,
        }
    }

    pub fn device(&self) -> Device {
        self.compute.device
    }

    pub fn initialize(&mut self, init: WeightInit, seed: u64) {
        let weights = init.draw(&self.layout, &mut random::stream(seed, Purpose::Weights, 0));
        self.write(Buffer::Weights, &(weights * self.mask(|layer| self.is_used(layer))));
    }

    fn is_used(&self, layer: usize) -> bool {
        self.spec.readout.has_value_layer() || self.layout.layer_names().nth(layer) != Some("value")
    }

    /// Flat, with 1 for each weight that may change and 0 for the rest.
    pub fn learnable(&self) -> Tensor {
        self.mask(|layer| self.is_used(layer) && !self.frozen_layers.contains(&layer))
    }

    fn mask(&self, is_set: impl Fn(usize) -> bool) -> Tensor {
        let piece = |(tensor, size)| {
            Tensor::full(size, i64::from(is_set(tensor / 2)), (Kind::Float, Device::Cpu))
        };
        Tensor::cat(&Vec::from_iter(self.layout.sizes().into_iter().enumerate().map(piece)), 0)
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

    /// Takes `memory` one step on. An output that is not finite is an error.
    pub fn respond(&mut self, sight: Sight, tape: Tape, memory: &mut Memory) -> Result<Response> {
        let features = self.torso.forward(sight, tape);
        let _no_graph = tch::no_grad_guard();
        let outputs = self.heads.outputs(&self.heads.recall(&features, memory));
        let is_finite = outputs.logits.iter().chain(&outputs.values).all(|x| x.is_finite());
        ensure!(is_finite, "the network's output is not finite");
        Ok(Response { features, outputs })
    }

    /// What a model without an LSTM says, to no effect.
    pub fn judge(&mut self, sight: Sight, tape: Tape) -> Result<Outputs> {
        Ok(self.respond(sight, tape, &mut Memory::default())?.outputs)
    }

    /// Features to compute a loss from, for [`Self::backward`].
    pub fn study(&mut self, minibatch: Sight) -> Tensor {
        self.torso.forward(minibatch, Tape::Minibatch).detach().set_requires_grad(true)
    }

    /// The logits as a libtorch graph over flat `weights`, for second derivatives on any back end.
    pub fn logits_of(&self, weights: &Tensor, sight: Sight) -> Tensor {
        let (tensors, mut inputs) = (self.layout.split(weights), sight.frames.inputs(sight.stacks));
        if let Some(scaling) = self.input_scaling() {
            inputs = scaling.to(inputs.device()).apply(&inputs);
        }
        let (torso, policy) = tensors.split_at(2 * self.spec.layers.len());
        torch::run_layers(self.spec.layers, torso, inputs).linear(&policy[0], Some(&policy[1]))
    }

    pub fn input_scaling(&self) -> Option<Scaling> {
        self.inputs.as_ref().map(Moments::scaling)
    }

    /// Moves the inputs' scaling, if they have one, towards the newest frames in `sight`.
    pub fn study_inputs(&mut self, sight: Sight) {
        if let Some(moments) = &mut self.inputs {
            let count = sight.stacks.len() / self.spec.input.stack;
            moments.add_summed(count, sight.frames.newest_moments(sight.stacks), self.team);
            self.torso.scale_inputs(&moments.scaling());
        }
    }

    /// Moves the value's scale towards `returns`, and gives the unit to measure its errors in.
    pub fn study_returns(&mut self, returns: &[f32]) -> f64 {
        if let Some(moments) = &mut self.heads.returns {
            moments.add(&Tensor::from_slice(returns).unsqueeze(1), self.team);
        }
        self.heads.value_scale().map_or(1.0, |(unit, _)| unit)
    }

    /// Sets the gradient of `loss`, a mean that the heads computed from all the recorded `features`.
    pub fn backward(&mut self, frames: &FrameStore, loss: &Tensor, features: &Tensor) {
        let feature_gradients = self.heads.backward(loss, features);
        self.backward_through_torso(frames, &feature_gradients);
    }

    /// The same for native heads, from the loss's `slopes` in their outputs.
    pub fn backward_from(&mut self, frames: &FrameStore, slopes: &Outputs, features: &Tensor) {
        let feature_gradients = self.heads.backward_from(slopes, features);
        self.backward_through_torso(frames, &feature_gradients);
    }

    fn backward_through_torso(&mut self, frames: &FrameStore, feature_gradients: &Tensor) {
        self.torso.backward(frames, feature_gradients);
        if self.team != Team::SOLO {
            self.pool_gradient(feature_gradients.size()[0]);
        }
        for &layer in &self.frozen_layers {
            match layer.checked_sub(self.spec.layers.len()) {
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
        let mut tensors =
            self.named_tensors(&[&[Buffer::Weights], self.spec.rule.state()].concat());
        tensors.add_json(SAVED_STEPS, &self.optimizer_steps);
        tensors
    }

    pub fn restore_optimizer(&mut self, tensors: &Tensors) -> Result<()> {
        self.optimizer_steps = tensors.json(SAVED_STEPS)?;
        self.restore(self.spec.rule.state(), tensors)
    }

    /// Copies on the CPU, named as in a checkpoint. The weights come with their scalings.
    pub fn named_tensors(&self, buffers: &[Buffer]) -> Tensors {
        let named = |&buffer: &Buffer| {
            let flat = self.read(buffer).to(Device::Cpu);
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
            self.rescale_inputs();
        }
        Ok(())
    }

    /// Tells the torso of new moments.
    pub(super) fn rescale_inputs(&mut self) {
        self.inputs.iter().for_each(|moments| self.torso.scale_inputs(&moments.scaling()));
    }

    /// A flat copy on the device, tensor after tensor, each in PyTorch's layout.
    pub fn read(&self, buffer: Buffer) -> Tensor {
        Tensor::cat(&[self.torso.read(buffer), self.heads.parameters.read(buffer)], 0)
    }

    pub fn write(&mut self, buffer: Buffer, flat: &Tensor) {
        let length: i64 = self.layout.sizes()[..2 * self.spec.layers.len()].iter().sum();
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
