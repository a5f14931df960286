//! The native back end's buffers: weights, gradient and optimiser state, in the kernels' order.

use std::any::Any;
use std::collections::BTreeMap;
use std::rc::Rc;

use paac_pool::Workers;

use super::centering::PackedMap;
use super::model::{Model, Passes};
use super::muon::MuonMatrix;
use super::optimizer::FusedStep;
use super::patches::PatchTorso;
use super::simd::{LANES, Level, Line, floats, floats_mut, vectorised};
use super::{Cpu, Gemm, LINES_PER_TASK, kernels};
use crate::engine::{Engine, PassOutputs};
use crate::hidden::Unrolling;
use crate::interleaving::Interleaving;
use crate::observations::Batch;
use crate::optimizer::OptimizerStep;
use crate::statistics::lerp;
use crate::{Buffer, InputNormalization, NetworkSpec, Observations, Optimizer, Outputs, Pass};

pub struct CpuEngine {
    level: Level,
    workers: Rc<Workers>,
    model: Model,
    passes: Passes,
    /// The packed buffers, indexed by [`Buffer`]. A buffer that the network lacks is empty.
    buffers: [Vec<Line>; 4],
    /// The squared norm of the fast path's part of the gradient, if the backward pass's still holds.
    fast_norm: Option<f64>,
    /// The matrices that Muon trains, by layer. Other optimisers have none.
    muon_matrices: BTreeMap<usize, MuonMatrix>,
    /// Every linear map if activations are centred, and else none.
    maps: Vec<PackedMap>,
}

/// All that forward passes read. Several threads may run them at once, each with its own [`Passes`].
#[derive(Clone, Copy)]
pub struct SharedModel<'a> {
    level: Level,
    model: &'a Model,
    weights: &'a [Line],
}

impl SharedModel<'_> {
    pub(crate) fn forward(
        self,
        workers: &Workers,
        passes: &mut Passes,
        batch: Batch,
        unrolling: &Unrolling,
        pass: Pass,
    ) -> PassOutputs {
        let cpu = Cpu { level: self.level, workers };
        self.model.forward(cpu, self.weights, passes, batch, unrolling, pass)
    }
}

impl CpuEngine {
    pub fn new(
        spec: &NetworkSpec,
        optimizer: Option<Optimizer>,
        gemm: Gemm,
        workers: Rc<Workers>,
    ) -> Self {
        let (level, model) = (gemm.level, Model::new(spec, gemm));
        let lines = model.ranges.last().expect("the heads").end;
        let buffers = Buffer::ALL.map(|buffer| {
            let fill = Optimizer::initial_value(optimizer, buffer);
            fill.map_or(Vec::new(), |fill| vec![Line([fill; LANES]); lines])
        });
        let is_muon = matches!(optimizer, Some(Optimizer::Muon { .. }));
        let muon_matrices = if is_muon { model.muon_matrices() } else { BTreeMap::new() };
        let is_centered = optimizer.is_some() && spec.center_activations;
        let maps = if is_centered { model.packed_maps() } else { Vec::new() };
        let passes = Passes::default();
        Self { level, workers, model, passes, buffers, fast_norm: None, muon_matrices, maps }
    }

    /// Lends the model, and gives room for the passes of some `groups` of environments.
    pub fn split(&mut self, groups: usize) -> (SharedModel<'_>, Vec<Passes>) {
        let (model, passes, _) = self.prepare_forward();
        (model, passes.split(groups))
    }

    /// Takes back what [`Self::split`] gave.
    pub(crate) fn join(&mut self, groups: Vec<Passes>, order: &Interleaving) {
        self.passes.join(groups, order);
    }

    fn prepare_forward(&mut self) -> (SharedModel<'_>, &mut Passes, &Workers) {
        let Self { level, workers, model, passes, buffers: [weights, ..], .. } = self;
        model.torso.prepare_weights(weights, workers);
        (SharedModel { level: *level, model, weights }, passes, workers)
    }

    /// Muon's step on its matrices, and Adam's on all that lies between them.
    fn muon_step(&mut self, step: OptimizerStep, beta: f32) {
        let (cpu, adam) = (Cpu { level: self.level, workers: &self.workers }, FusedStep::new(step));
        let (mut start, length) = (0, self.buffers[0].len());
        for matrix in self.muon_matrices.values().map(Some).chain([None]) {
            let lines = matrix.map_or(length..length, |matrix| matrix.lines.clone());
            let before = std::mem::replace(&mut start, lines.end)..lines.start;
            adam.apply(
                cpu.level,
                self.buffers.each_mut().map(|it| floats_mut(&mut it[before.clone()])),
            );
            let [weights, gradient, mean, _] =
                self.buffers.each_mut().map(|it| &mut it[lines.clone()]);
            if let Some(matrix) = matrix {
                matrix.step(cpu, step, beta, [weights, gradient, mean]);
            }
        }
        self.model.torso.notice_new_weights();
    }
}

#[cfg(test)]
impl CpuEngine {
    pub fn model(&self) -> &Model {
        &self.model
    }

    pub fn passes(&self) -> &Passes {
        &self.passes
    }

    pub fn buffer_lines(&self) -> [usize; 4] {
        self.buffers.each_ref().map(Vec::len)
    }
}

/// Leaves the padding in `packed` as it is.
fn pack(model: &Model, flat: &[f32], packed: &mut [Line]) {
    for (layer, (spec, range)) in model.specs.iter().zip(&model.ranges).enumerate() {
        let (flat, packed) = (&flat[spec.range.clone()], floats_mut(&mut packed[range.clone()]));
        model.strips(layer, &mut |strip| strip.pack(flat, packed));
    }
}

impl Engine for CpuEngine {
    fn forward(
        &mut self,
        observations: Observations,
        unrolling: &Unrolling,
        pass: Pass,
    ) -> PassOutputs {
        let (model, passes, workers) = self.prepare_forward();
        observations.with_frames(|batch| model.forward(workers, passes, batch, unrolling, pass))
    }

    fn backward(&mut self, of_heads: &Outputs, unrolling: &Unrolling) {
        let (cpu, [weights, gradient, ..]) =
            (Cpu { level: self.level, workers: &self.workers }, &mut self.buffers);
        self.fast_norm =
            Some(self.model.backward(cpu, weights, &self.passes, of_heads, unrolling, gradient));
    }

    fn jacobian_vector_product(&mut self, direction: &[f32], unrolling: &Unrolling) -> Outputs {
        let (cpu, [weights, ..]) =
            (Cpu { level: self.level, workers: &self.workers }, &self.buffers);
        let mut packed = vec![Line::ZERO; weights.len()];
        pack(&self.model, direction, &mut packed);
        self.model.tangent(cpu, weights, &self.passes, &packed, unrolling)
    }

    fn clear(&mut self) {
        self.passes.clear();
    }

    fn zero_gradient(&mut self, layer: usize) {
        self.buffers[Buffer::Gradient as usize][self.model.ranges[layer].clone()].fill(Line::ZERO);
        self.fast_norm = None;
    }

    fn squared_gradient_norm(&mut self) -> f64 {
        let (known, lines) =
            self.fast_norm.map_or((0.0, 0), |norm| (norm, self.model.torso.fast_lines()));
        let (level, rest) = (self.level, &self.buffers[Buffer::Gradient as usize][lines..]);
        let (tasks, mut sums) =
            (rest.chunks(LINES_PER_TASK), vec![0.0; rest.len().div_ceil(LINES_PER_TASK)]);
        let cpu = Cpu { level, workers: &self.workers };
        cpu.for_each(rest.len() * LANES, tasks.zip(&mut sums), |(lines, sum)| {
            *sum = kernels::sum_of_squares(level, lines);
        });
        known + sums.iter().sum::<f64>()
    }

    fn step(&mut self, step: OptimizerStep) {
        if let Optimizer::Muon { beta1, .. } = step.optimizer {
            return self.muon_step(step, beta1 as f32);
        }
        let (level, step, length) = (self.level, FusedStep::new(step), self.buffers[0].len());
        // A block's int16 copy is made while its new weights are still in the cache.
        let copiers = self.model.torso.patches.iter_mut().flat_map(PatchTorso::block_copiers);
        let mut ends = Vec::from_iter(copiers.map(|copier| (copier.range.end, Some(copier))));
        let rest = (ends.last().map_or(0, |last| last.0)..length).step_by(LINES_PER_TASK);
        ends.extend(rest.map(|start| (length.min(start + LINES_PER_TASK), None)));
        let (mut buffers, mut start) = (self.buffers.each_mut().map(Vec::as_mut_slice), 0);
        let tasks = ends.into_iter().map(|(end, copier)| {
            let lines = end - std::mem::replace(&mut start, end);
            (buffers.each_mut().map(|it| it.split_off_mut(..lines).unwrap_or_default()), copier)
        });
        self.workers.for_each(tasks, |(mut parts, copier)| {
            step.apply(level, parts.each_mut().map(|part| floats_mut(part)));
            if let Some(copier) = copier {
                let block = &parts[0][parts[0].len() - copier.range.len()..];
                copier.copy(block);
            }
        });
    }

    fn products_with_bias_gradients(&self) -> Vec<f32> {
        let cpu = Cpu { level: self.level, workers: &self.workers };
        let gradient = floats(&self.buffers[Buffer::Gradient as usize]);
        self.maps.iter().flat_map(|it| it.products_with_bias_gradient(cpu, gradient)).collect()
    }

    fn center_gradients(&mut self, mut means: &[f32]) {
        let cpu = Cpu { level: self.level, workers: &self.workers };
        let gradient = floats_mut(&mut self.buffers[Buffer::Gradient as usize]);
        for map in &self.maps {
            let means = means.split_off(..map.fan_in).expect("a mean for each input");
            map.center_gradient(cpu, gradient, means);
        }
        self.fast_norm = None;
    }

    fn shift_biases(&mut self, mut means: &[f32], sign: f32) {
        let cpu = Cpu { level: self.level, workers: &self.workers };
        let weights = floats_mut(&mut self.buffers[Buffer::Weights as usize]);
        for map in &self.maps {
            let means = means.split_off(..map.fan_in).expect("a mean for each input");
            map.shift_bias(cpu, weights, means, sign);
        }
    }

    fn gradient_gram(&self, layer: usize) -> Vec<f32> {
        let (cpu, matrix) =
            (Cpu { level: self.level, workers: &self.workers }, &self.muon_matrices[&layer]);
        matrix.gradient_gram(cpu, &self.buffers[Buffer::Gradient as usize][matrix.lines.clone()])
    }

    fn set_whitener(&mut self, layer: usize, whitener: &[f32]) {
        self.muon_matrices
            .get_mut(&layer)
            .expect("a layer that Muon trains")
            .set_whitener(whitener);
    }

    fn normalize_inputs(&mut self, normalization: InputNormalization) {
        self.model.torso.normalize_inputs(normalization);
    }

    fn read(&self, buffer: Buffer) -> Vec<f32> {
        let mut flat = vec![0.0; self.model.specs.last().expect("the heads").range.end];
        for (layer, (spec, range)) in self.model.specs.iter().zip(&self.model.ranges).enumerate() {
            let packed = floats(&self.buffers[buffer as usize][range.clone()]);
            let flat = &mut flat[spec.range.clone()];
            self.model.strips(layer, &mut |strip| strip.unpack(packed, flat));
        }
        flat
    }

    fn write(&mut self, buffer: Buffer, flat: &[f32]) {
        pack(&self.model, flat, &mut self.buffers[buffer as usize]);
        self.model.torso.notice_new_weights();
        self.fast_norm = None;
    }

    fn edit_gradient(&mut self, edit: &mut dyn FnMut(&mut [f32])) {
        edit(floats_mut(&mut self.buffers[Buffer::Gradient as usize]));
        self.fast_norm = None;
    }

    fn polyak_update(&mut self, source: &dyn Any, share: f32) {
        self.model.torso.notice_new_weights();
        let source: &Self = source.downcast_ref().expect("a network on the same back end");
        let (level, [ours, ..], [theirs, ..]) = (self.level, &mut self.buffers, &source.buffers);
        let tasks = ours.chunks_mut(LINES_PER_TASK).zip(theirs.chunks(LINES_PER_TASK));
        self.workers.for_each(tasks, |(ours, theirs)| {
            vectorised!(level, |_| for (ours, &theirs) in
                floats_mut(ours).iter_mut().zip(floats(theirs))
            {
                *ours = lerp(*ours, theirs, share);
            });
        });
    }
}
