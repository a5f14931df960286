//! The layers of a whole network, joined up: forward, backward and tangent passes over them all.

use std::mem;
use std::ops::Range;

use super::Cpu;
use super::centering::PackedMap;
use super::gemm::Gemm;
use super::head::Head;
use super::layers::{Activation, LayerPass, NativeLayer, NormRelu, native_layer};
use super::linear::Linear;
use super::lstm::{Lstm, LstmPass};
use super::matrix::Matrix;
use super::muon::MuonMatrix;
use super::packing::Strip;
use super::patches::PatchTorso;
use super::simd::{LANES, Line};
use crate::hidden::Unrolling;
use crate::{
    InputNormalization, Layer, LayerRole, LayerSpec, NetworkSpec, Observations, Outputs, Pass,
};

/// A network's layers and their recorded passes. The weights are lent to each call, packed.
pub struct Model {
    pub specs: Vec<LayerSpec>,
    /// Where each layer lies in a packed buffer.
    pub ranges: Vec<Range<usize>>,
    /// The first layers of the torso, if they fit the fast path.
    pub patches: Option<PatchTorso>,
    /// The rest of the torso. Here and below, each part comes with its place in a packed buffer.
    layers: Vec<(Box<dyn NativeLayer>, Range<usize>)>,
    /// That of each convolution and dense layer.
    activation: Activation,
    lstm: Option<(Lstm, Range<usize>)>,
    /// The policy layer and the value layer.
    heads: Vec<(Head, Range<usize>)>,
    normalization: Option<InputNormalization>,
    /// For the recorded rows: the input of each of `layers`, of the LSTM if any, and of the heads.
    activations: Vec<Matrix>,
    lstm_pass: LstmPass,
}

impl Model {
    pub fn new(spec: &NetworkSpec, gemm: Gemm) -> Self {
        let (specs, patches) = (spec.layers(), PatchTorso::new(gemm, spec));
        let activation = if spec.layer_norm { Activation::Identity } else { Activation::Relu };
        let norm_after = |layer: &LayerSpec| {
            let is_linear =
                matches!(layer.role, LayerRole::Torso(Layer::Conv { .. } | Layer::Dense { .. }));
            let norm: Box<dyn NativeLayer> = Box::new(NormRelu::after(layer));
            (spec.layer_norm && is_linear).then_some((norm, 0..0))
        };
        let mut ranges: Vec<_> = patches.iter().flat_map(PatchTorso::ranges).collect();
        let (mut layers, mut heads, mut lstm) = (Vec::new(), Vec::new(), None);
        // The fast path leaves the LayerNorm of its dense layer to these.
        layers.extend(specs[..ranges.len()].last().and_then(norm_after));
        for spec in &specs[ranges.len()..] {
            let start = ranges.last().map_or(0, |range| range.end);
            let lines = match spec.role {
                LayerRole::Torso(layer) => {
                    let layer = native_layer(layer, spec, activation);
                    let lines = layer.lines();
                    layers.push((layer, start..start + lines));
                    layers.extend(norm_after(spec));
                    lines
                }
                LayerRole::Policy | LayerRole::Value => {
                    let head = Head::of(spec);
                    heads.push((head, start..start + head.lines()));
                    head.lines()
                }
                LayerRole::LstmInput => {
                    let core = Lstm { input: Linear::of(spec) };
                    lstm = Some((core, start..start + core.lines()));
                    core.input.lines()
                }
                LayerRole::LstmState => Linear::of(spec).lines(),
            };
            ranges.push(start..start + lines);
        }
        let (normalization, activations, lstm_pass) = Default::default();
        Self {
            specs,
            ranges,
            patches,
            layers,
            activation,
            lstm,
            heads,
            normalization,
            activations,
            lstm_pass,
        }
    }

    /// Lists where a layer's tensors lie among its packed weights.
    pub fn strips(&self, layer: usize, visit: &mut dyn FnMut(Strip)) {
        let fast_layers = self.patches.iter().flat_map(PatchTorso::ranges).count();
        match (&self.patches, self.specs[layer].role) {
            (Some(patches), _) if layer < fast_layers => patches.strips(layer, visit),
            (_, LayerRole::Torso(kind)) => {
                native_layer(kind, &self.specs[layer], self.activation).strips(visit)
            }
            (_, LayerRole::Policy | LayerRole::Value) => Head::of(&self.specs[layer]).strips(visit),
            _ => Linear::of(&self.specs[layer]).strips(visit),
        }
    }

    /// The matrices that Muon trains, in the order of a packed buffer.
    pub fn muon_matrices(&self) -> Vec<MuonMatrix> {
        let of_layer = |layer: usize| {
            self.specs[layer].hidden_maps().map(move |map| {
                MuonMatrix::new([map.outputs, map.fan_in], &self.strips_within(layer, map.matrix()))
            })
        };
        (0..self.specs.len()).flat_map(of_layer).collect()
    }

    /// Every linear map, in the order of a flat buffer.
    pub fn packed_maps(&self) -> Vec<PackedMap> {
        let of_layer = |layer: usize| {
            self.specs[layer].linear_maps().map(move |map| {
                let with_bias = map.start..map.matrix().end + map.outputs;
                PackedMap::new(&map, &self.strips_within(layer, with_bias))
            })
        };
        (0..self.specs.len()).flat_map(of_layer).collect()
    }

    /// A layer's strips in a `part` of a flat buffer, from the start of a packed one and of that part.
    fn strips_within(&self, layer: usize, part: Range<usize>) -> Vec<Strip> {
        let mut strips = Vec::new();
        self.strips(layer, &mut |it| {
            let flat = self.specs[layer].range.start + it.flat;
            if part.contains(&flat) {
                let packed = self.ranges[layer].start * LANES + it.packed;
                strips.push(Strip { packed, flat: flat - part.start, ..it });
            }
        });
        strips
    }

    /// How many lines at the start of a packed buffer are the fast path's.
    pub fn fast_lines(&self) -> usize {
        self.patches.iter().flat_map(PatchTorso::ranges).last().map_or(0, |range| range.end)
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

    #[cfg(all(test, feature = "torch"))]
    pub fn recorded_features(&self) -> Vec<f32> {
        self.activations[self.activations.len() - 1].to_vec()
    }

    pub fn clear(&mut self) {
        self.patches.iter_mut().for_each(PatchTorso::clear);
        (self.activations, self.lstm_pass) = Default::default();
    }

    fn inputs(&self, observations: Observations) -> Matrix {
        let shape = observations.shape;
        let mut inputs =
            Matrix::zeros(observations.len(), shape.stack * shape.height * shape.width);
        for (row, stack) in observations.stacks.chunks(shape.stack).enumerate() {
            for (frame, &index) in
                inputs.row_mut(row).chunks_mut(shape.height * shape.width).zip(stack)
            {
                observations.read_frame(index, frame);
                self.normalization.iter().for_each(|normalization| normalization.apply(frame));
            }
        }
        inputs
    }

    /// Gives the heads' outputs, and the LSTM's states if there is one.
    pub fn forward(
        &mut self,
        cpu: Cpu,
        weights: &[Line],
        observations: Observations,
        unrolling: &Unrolling,
        pass: Pass,
    ) -> (Outputs, Vec<f32>) {
        let mut top = match &mut self.patches {
            Some(patches) => patches.forward(cpu.workers, weights, observations, pass),
            None => self.inputs(observations),
        };
        let (mut activations, mut states) = (Vec::new(), Vec::new());
        for (layer, range) in &self.layers {
            let output = layer.forward(cpu, &weights[range.clone()], &top);
            activations.push(mem::replace(&mut top, output));
        }
        if let Some((lstm, range)) = &self.lstm {
            let (output, next_states, lstm_pass) =
                lstm.forward(cpu, &weights[range.clone()], &top, unrolling);
            activations.push(mem::replace(&mut top, output));
            states = next_states;
            if pass == Pass::Training {
                self.lstm_pass.append(lstm_pass);
            }
        }
        let outputs = self.of_heads(|head, range| head.forward(cpu, &weights[range], &top));
        if pass == Pass::Training {
            activations.push(top);
            self.activations.resize_with(activations.len(), Matrix::default);
            self.activations.iter_mut().zip(activations).for_each(|(all, new)| all.append(new));
        }
        (outputs, states)
    }

    /// Sets the packed `gradient`, and gives the squared norm of its first [`Self::fast_lines`].
    pub fn backward(
        &mut self,
        cpu: Cpu,
        weights: &[Line],
        of_heads: &Outputs,
        unrolling: &Unrolling,
        gradient: &mut [Line],
    ) -> f64 {
        gradient[self.fast_lines()..].fill(Line::ZERO);
        let top = self.activations.last().expect("a recorded pass");
        let mut flowing = Matrix::zeros(top.rows(), self.heads[0].0.inputs);
        for ((head, range), of_head) in self.heads.iter().zip([&of_heads.logits, &of_heads.values])
        {
            head.backward(
                cpu,
                &weights[range.clone()],
                (top, of_head),
                &mut gradient[range.clone()],
                &mut flowing,
            );
        }
        if let Some((lstm, range)) = &self.lstm {
            let pass = (&self.activations[self.layers.len()], unrolling, &self.lstm_pass);
            flowing = lstm.backward(
                cpu,
                &weights[range.clone()],
                pass,
                flowing,
                &mut gradient[range.clone()],
            );
        }
        for (index, (layer, range)) in self.layers.iter().enumerate().rev() {
            let pass = self.layer_pass(index, weights);
            flowing = layer
                .backward(cpu, pass, flowing, &mut gradient[range.clone()])
                .unwrap_or_default();
        }
        let Some(patches) = &mut self.patches else { return 0.0 };
        let of_sums = self.activation.derivative_times(cpu, &self.activations[0], flowing);
        patches.backward(cpu.workers, weights, &of_sums, gradient)
    }

    /// The derivative of the heads' recorded outputs as the weights move in a packed `direction`.
    pub fn tangent(
        &self,
        cpu: Cpu,
        weights: &[Line],
        direction: &[Line],
        unrolling: &Unrolling,
    ) -> Outputs {
        let mut flowing = self.patches.as_ref().map(|patches| {
            self.activation.derivative_times(
                cpu,
                &self.activations[0],
                patches.tangent(cpu.workers, weights, direction),
            )
        });
        for (index, (layer, range)) in self.layers.iter().enumerate() {
            let pass = self.layer_pass(index, weights);
            flowing = Some(layer.tangent(cpu, pass, &direction[range.clone()], flowing.as_ref()));
        }
        if let Some((lstm, range)) = &self.lstm {
            let pass = (&self.activations[self.layers.len()], unrolling, &self.lstm_pass);
            let (weights, direction) = (&weights[range.clone()], &direction[range.clone()]);
            flowing = Some(lstm.tangent(cpu, weights, pass, direction, flowing.as_ref()));
        }
        let top = self.activations.last().expect("a recorded pass");
        self.of_heads(|head, range| {
            head.tangent(cpu, &weights[range.clone()], &direction[range], top, flowing.as_ref())
        })
    }

    fn layer_pass<'a>(&'a self, index: usize, weights: &'a [Line]) -> LayerPass<'a> {
        LayerPass {
            weights: &weights[self.layers[index].1.clone()],
            input: &self.activations[index],
            output: &self.activations[index + 1],
            is_first: index == 0 && self.patches.is_none(),
        }
    }

    fn of_heads(&self, run: impl Fn(Head, Range<usize>) -> Vec<f32>) -> Outputs {
        let [logits, values] = [0, 1].map(|at| run(self.heads[at].0, self.heads[at].1.clone()));
        Outputs { logits, values }
    }
}
