//! A list of operations on the native kernels. The main type is [`NativeTorso`].
//!
//! The distinct-patch path takes the first operations if it knows them. Each of the others is a
//! [`Step`], but for two kinds: a ReLU joins the step before it where it can, and a flattening is
//! nothing to do, since every row is flat already.

use std::ops::Range;

use paac_pool::Workers;

use super::Cpu;
use super::gemm::Gemm;
use super::layers::{LayerPass, NativeLayer, native_layer, through_relu};
use super::matrix::Matrix;
use super::packing::Strip;
use super::patches::{Groups, PatchTorso};
use super::simd::Line;
use crate::interleaving::Interleaving;
use crate::observations::Batch;
use crate::{InputNormalization, InputShape, Pass, Primitive, Torso};

/// The packed weights and the [`TorsoPasses`] are lent to each call.
pub struct NativeTorso {
    pub patches: Option<PatchTorso>,
    steps: Vec<Step>,
    /// What is known of each of the [`Values`].
    uses: Vec<ValueUse>,
    normalization: Option<InputNormalization>,
}

#[derive(Default)]
pub struct TorsoPasses {
    pub patches: Groups,
    /// The caller appends the values of each training pass to these.
    pub recorded: Values,
}

impl TorsoPasses {
    pub fn clear(&mut self) {
        self.patches.clear();
        self.recorded = Values::default();
    }

    pub fn split(&mut self, groups: usize) -> impl Iterator<Item = Self> {
        self.patches.split(groups).map(|patches| Self { patches, recorded: Values::default() })
    }

    pub(crate) fn join(&mut self, groups: Vec<Self>, order: &Interleaving) {
        let of_all = |at: usize| {
            Matrix::interleave(groups.iter().map(move |it| &it.recorded.0[at]), order.steps)
        };
        let count = groups.first().map_or(0, |it| it.recorded.0.len());
        self.recorded = Values((0..count).map(of_all).collect());
        self.patches.join(groups.into_iter().map(|it| it.patches), order);
    }
}

/// An operation, and the ReLU after it if there is one.
struct Step {
    layer: Box<dyn NativeLayer>,
    /// Where its weights lie in a packed buffer.
    weights: Range<usize>,
    /// Its inputs' places among the [`Values`].
    inputs: Vec<usize>,
}

#[derive(Clone, Copy, Default)]
struct ValueUse {
    /// Whether a ReLU gave the value.
    is_rectified: bool,
    /// Whether it depends on any weights, and so has a gradient and a tangent.
    is_differentiable: bool,
    /// Whether the derivative of a step that reads it needs it.
    is_read_by_derivative: bool,
    /// The last step that reads it.
    last_reader: usize,
}

/// For a batch, the observations or else the output of the patches, and then each step's output.
/// A value that nothing will read again is empty.
#[derive(Default)]
pub struct Values(Vec<Matrix>);

impl Values {
    pub fn features(&self) -> &Matrix {
        self.0.last().expect("a pass")
    }

    /// Adds the rows of `more` after these.
    pub fn append(&mut self, more: Self) {
        self.0.resize_with(more.0.len(), Matrix::default);
        self.0.iter_mut().zip(more.0).for_each(|(all, new)| all.append(new));
    }

    fn inputs_of(&self, step: &Step) -> Vec<&Matrix> {
        step.inputs.iter().map(|&place| &self.0[place]).collect()
    }
}

impl NativeTorso {
    pub fn new(torso: &Torso, input: InputShape, gemm: Gemm) -> Self {
        let patches = PatchTorso::new(gemm, torso, input);
        let taken = patches.as_ref().map_or(0, PatchTorso::operations);
        let first = ValueUse {
            is_rectified: patches.as_ref().is_some_and(PatchTorso::ends_in_relu),
            is_differentiable: patches.is_some(),
            ..ValueUse::default()
        };
        let mut native =
            Self { patches, steps: Vec::new(), uses: vec![first], normalization: None };

        // For each of the torso's values, its place among the `Values`.
        let mut places = vec![0; taken + 1];
        let (mut end, mut follows_step) = (native.fast_lines(), false);
        for (value, operation) in torso.operations().iter().enumerate().skip(taken) {
            let (is_relu, is_sole_reader) =
                (operation.primitive == Primitive::Relu, torso.sole_reader(value).is_some());
            let is_fused = is_relu && is_sole_reader && follows_step;
            let is_view = operation.primitive == Primitive::Flatten && operation.inputs == [value];
            follows_step = !is_fused && !is_view;
            if follows_step {
                let layer = native_layer(operation);
                let weights = end..end + layer.lines();
                end = weights.end;
                let inputs = operation.inputs.iter().map(|&value| places[value]).collect();
                native.push(Step { layer, weights, inputs });
            }
            places.push(native.steps.len());
            native.uses[native.steps.len()].is_rectified |= is_relu;
        }
        native
    }

    fn push(&mut self, step: Step) {
        for &place in &step.inputs {
            self.uses[place].last_reader = self.steps.len();
            self.uses[place].is_read_by_derivative |= step.layer.derivatives_read_inputs();
        }
        let is_differentiable = !step.weights.is_empty() || self.has_weights_below(&step);
        self.uses.push(ValueUse { is_differentiable, ..ValueUse::default() });
        self.steps.push(step);
    }

    fn has_weights_below(&self, step: &Step) -> bool {
        step.inputs.iter().any(|&place| self.uses[place].is_differentiable)
    }

    fn fast_ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.patches.iter().flat_map(PatchTorso::ranges)
    }

    fn steps_with_weights(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| !step.weights.is_empty())
    }

    /// Where each operation that has weights lies in a packed buffer. The first starts at 0.
    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.fast_ranges().chain(self.steps_with_weights().map(|step| step.weights.clone()))
    }

    /// How many lines at the start of a packed buffer are the distinct-patch path's.
    pub fn fast_lines(&self) -> usize {
        self.fast_ranges().last().map_or(0, |range| range.end)
    }

    /// Lists where the tensors lie within one of [`Self::ranges`].
    pub fn strips(&self, layer: usize, visit: &mut dyn FnMut(Strip)) {
        match layer.checked_sub(self.fast_ranges().count()) {
            Some(at) => self.steps_with_weights().nth(at).expect("a layer").layer.strips(visit),
            None => self.patches.iter().for_each(|patches| patches.strips(layer, visit)),
        }
    }

    pub fn normalize_inputs(&mut self, normalization: InputNormalization) {
        match &mut self.patches {
            Some(patches) => patches.normalize_inputs(&normalization),
            None => self.normalization = Some(normalization),
        }
    }

    pub fn notice_new_weights(&mut self) {
        self.patches.iter_mut().for_each(PatchTorso::notice_new_weights);
    }

    /// Forward passes need this whenever the weights are new.
    pub fn prepare_weights(&mut self, weights: &[Line], workers: &Workers) {
        self.patches.iter_mut().for_each(|patches| patches.prepare_weights(weights, workers));
    }

    fn inputs(&self, batch: Batch) -> Matrix {
        let shape = batch.shape;
        let mut inputs = Matrix::zeros(batch.len(), shape.stack * shape.height * shape.width);
        for (row, stack) in batch.stacks().enumerate() {
            for (frame, bytes) in
                inputs.row_mut(row).chunks_mut(shape.height * shape.width).zip(stack)
            {
                shape.read_frame(bytes, frame);
                self.normalization.iter().for_each(|normalization| normalization.apply(frame));
            }
        }
        inputs
    }

    /// Gives the features, and in a training pass the values that the derivatives need.
    pub fn forward(
        &self,
        cpu: Cpu,
        weights: &[Line],
        passes: &mut TorsoPasses,
        batch: Batch,
        pass: Pass,
    ) -> Values {
        let mut values = Values(Vec::with_capacity(self.uses.len()));
        values.0.push(match &self.patches {
            Some(it) => it.forward(cpu.workers, weights, &mut passes.patches, batch, pass),
            None => self.inputs(batch),
        });
        for (index, step) in self.steps.iter().enumerate() {
            let (weights, inputs) = (&weights[step.weights.clone()], values.inputs_of(step));
            values.0.push(match self.uses[index + 1].is_rectified {
                true => step.layer.forward_with_relu(cpu, weights, &inputs),
                false => step.layer.forward(cpu, weights, &inputs),
            });
            for &place in &step.inputs {
                let input = self.uses[place];
                let is_recorded =
                    pass == Pass::Training && (input.is_rectified || input.is_read_by_derivative);
                if input.last_reader == index && !is_recorded {
                    values.0[place] = Matrix::default();
                }
            }
        }
        values
    }

    /// Adds to the steps' part of the packed `gradient` from that of the recorded features. It sets
    /// the first [`Self::fast_lines`], and gives their squared norm.
    pub fn backward(
        &mut self,
        cpu: Cpu,
        weights: &[Line],
        TorsoPasses { patches, recorded }: &TorsoPasses,
        of_features: Matrix,
        gradient: &mut [Line],
    ) -> f64 {
        let mut of_values: Vec<Option<Matrix>> = vec![None; self.steps.len()];
        of_values.push(Some(of_features));
        for (index, step) in self.steps.iter().enumerate().rev() {
            let of_output = of_values.pop().flatten();
            let Some(of_output) = of_output.filter(|_| self.uses[index + 1].is_differentiable)
            else {
                continue;
            };
            let inputs = recorded.inputs_of(step);
            let pass = self.layer_pass(step, weights, &inputs);
            let of_sums = self.through_any_relu(cpu, recorded, index + 1, of_output);
            let of_inputs =
                step.layer.backward(cpu, pass, of_sums, &mut gradient[step.weights.clone()]);
            for (&place, of_input) in step.inputs.iter().zip(of_inputs) {
                match &mut of_values[place] {
                    Some(total) => total.add(&of_input),
                    none => *none = Some(of_input),
                }
            }
        }
        let of_first = of_values.pop().flatten().filter(|_| self.patches.is_some());
        match (of_first.map(|it| self.through_any_relu(cpu, recorded, 0, it)), &mut self.patches) {
            (Some(of_sums), Some(it)) => {
                it.backward(cpu.workers, weights, patches, &of_sums, gradient)
            }
            _ => 0.0,
        }
    }

    /// The derivative of the recorded features as the weights move in a packed `direction`, unless
    /// the torso has no weights.
    pub fn tangent(
        &self,
        cpu: Cpu,
        weights: &[Line],
        TorsoPasses { patches, recorded }: &TorsoPasses,
        direction: &[Line],
    ) -> Option<Matrix> {
        let of_first =
            self.patches.as_ref().map(|it| it.tangent(cpu.workers, weights, patches, direction));
        let mut of_values = vec![of_first.map(|it| self.through_any_relu(cpu, recorded, 0, it))];
        for (index, step) in self.steps.iter().enumerate() {
            let inputs = recorded.inputs_of(step);
            let pass = self.layer_pass(step, weights, &inputs);
            let of_inputs = Vec::from_iter(step.inputs.iter().map(|&it| of_values[it].as_ref()));
            let of_sums = self.uses[index + 1].is_differentiable.then(|| {
                step.layer.tangent(cpu, pass, &direction[step.weights.clone()], &of_inputs)
            });
            of_values.push(of_sums.map(|it| self.through_any_relu(cpu, recorded, index + 1, it)));
            for &place in step.inputs.iter().filter(|&&it| self.uses[it].last_reader == index) {
                of_values[place] = None;
            }
        }
        of_values.pop().flatten()
    }

    fn layer_pass<'a>(
        &self,
        step: &Step,
        weights: &'a [Line],
        inputs: &'a [&'a Matrix],
    ) -> LayerPass<'a> {
        let needs_input_gradient = self.has_weights_below(step);
        LayerPass { weights: &weights[step.weights.clone()], inputs, needs_input_gradient }
    }

    /// Multiplies a gradient or a tangent by the derivative of a recorded value's ReLU, if it has one.
    fn through_any_relu(
        &self,
        cpu: Cpu,
        recorded: &Values,
        place: usize,
        factors: Matrix,
    ) -> Matrix {
        match self.uses[place].is_rectified {
            true => through_relu(cpu, &recorded.0[place], factors),
            false => factors,
        }
    }
}
