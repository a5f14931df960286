//! A whole network on the native kernels: its torso, its LSTM if any, and its heads.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Cpu;
use super::centering::PackedMap;
use super::gemm::Gemm;
use super::head::Head;
use super::linear::Linear;
use super::lstm::{Lstm, LstmPass, RecordedSteps};
use super::matrix::Matrix;
use super::muon::MuonMatrix;
use super::packing::Strip;
use super::simd::{LANES, Line};
use super::torso::{NativeTorso, TorsoPasses};
use crate::engine::PassOutputs;
use crate::hidden::Unrolling;
use crate::interleaving::Interleaving;
use crate::observations::Batch;
use crate::{LayerRole, LayerSpec, NetworkSpec, Outputs, Pass};

/// A network's layers. The packed weights and the [`Passes`] are lent to each call.
pub struct Model {
    pub specs: Vec<LayerSpec>,
    /// Where each layer lies in a packed buffer.
    pub ranges: Vec<Range<usize>>,
    pub torso: NativeTorso,
    /// Here and below, each part comes with its place in a packed buffer.
    lstm: Option<(Lstm, Range<usize>)>,
    /// The policy layer and the value layer.
    heads: Vec<(Head, Range<usize>)>,
}

/// What forward passes leave behind: the recorded rows, and the patches that were seen.
#[derive(Default)]
pub struct Passes {
    pub torso: TorsoPasses,
    /// The LSTM's output in the recorded rows.
    lstm_output: Matrix,
    lstm_pass: LstmPass,
}

impl Passes {
    pub fn clear(&mut self) {
        self.torso.clear();
        (self.lstm_output, self.lstm_pass) = Default::default();
    }

    pub fn split(&mut self, groups: usize) -> Vec<Self> {
        self.torso.split(groups).map(|torso| Self { torso, ..Self::default() }).collect()
    }

    pub(crate) fn join(&mut self, groups: Vec<Self>, order: &Interleaving) {
        self.lstm_output = Matrix::interleave(groups.iter().map(|it| &it.lstm_output), order.steps);
        self.lstm_pass = LstmPass::interleave(groups.iter().map(|it| &it.lstm_pass), order.steps);
        self.torso.join(groups.into_iter().map(|it| it.torso).collect(), order);
    }

    /// The heads' input in the recorded rows.
    pub fn top(&self) -> &Matrix {
        if self.lstm_output.rows() > 0 { &self.lstm_output } else { self.torso.recorded.features() }
    }

    fn steps<'a>(&'a self, unrolling: &'a Unrolling) -> RecordedSteps<'a> {
        RecordedSteps { features: self.torso.recorded.features(), unrolling, pass: &self.lstm_pass }
    }
}

impl Model {
    pub fn new(spec: &NetworkSpec, gemm: Gemm) -> Self {
        let (specs, torso) = (spec.layers(), NativeTorso::new(&spec.lower(), spec.input, gemm));
        let (mut ranges, mut heads, mut lstm) = (Vec::from_iter(torso.ranges()), Vec::new(), None);
        for spec in &specs[ranges.len()..] {
            let start = ranges.last().map_or(0, |range| range.end);
            let lines = match spec.role {
                LayerRole::Torso(_) => unreachable!("the torso's layers come first"),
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
        Self { specs, ranges, torso, lstm, heads }
    }

    /// Lists where a layer's tensors lie among its packed weights.
    pub fn strips(&self, layer: usize, visit: &mut dyn FnMut(Strip)) {
        let spec = &self.specs[layer];
        match spec.role {
            LayerRole::Torso(_) => self.torso.strips(layer, visit),
            LayerRole::Policy | LayerRole::Value => Head::of(spec).strips(visit),
            LayerRole::LstmInput | LayerRole::LstmState => Linear::of(spec).strips(visit),
        }
    }

    /// The matrices that Muon trains, by layer, which is the order of a packed buffer.
    pub fn muon_matrices(&self) -> BTreeMap<usize, MuonMatrix> {
        let of_layer = |layer: usize| {
            let map = self.specs[layer].hidden_map()?;
            let strips = self.strips_within(layer, map.matrix());
            Some((layer, MuonMatrix::new([map.outputs, map.fan_in], &strips)))
        };
        (0..self.specs.len()).filter_map(of_layer).collect()
    }

    /// Every linear map, in the order of a flat buffer.
    pub fn packed_maps(&self) -> Vec<PackedMap> {
        let of_layer = |layer: usize| {
            let strips = self.strips_within(layer, self.specs[layer].range.clone());
            Some(PackedMap::new(&self.specs[layer].linear_map()?, &strips))
        };
        (0..self.specs.len()).filter_map(of_layer).collect()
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

    pub fn forward(
        &self,
        cpu: Cpu,
        weights: &[Line],
        passes: &mut Passes,
        batch: Batch,
        unrolling: &Unrolling,
        pass: Pass,
    ) -> PassOutputs {
        let values = self.torso.forward(cpu, weights, &mut passes.torso, batch, pass);
        let (mut top, mut states) = (None, Vec::new());
        if let Some((lstm, range)) = &self.lstm {
            let step = lstm.forward(cpu, &weights[range.clone()], values.features(), unrolling);
            (top, states) = (Some(step.output), step.states);
            if pass == Pass::Training {
                passes.lstm_pass.append(step.pass);
            }
        }
        let input = top.as_ref().unwrap_or(values.features());
        let outputs = self.of_heads(|head, range| head.forward(cpu, &weights[range], input));
        if pass == Pass::Training {
            passes.torso.recorded.append(values);
            top.into_iter().for_each(|output| passes.lstm_output.append(output));
        }
        PassOutputs { outputs, states }
    }

    /// Sets the packed `gradient`, and gives the squared norm of its [`NativeTorso::fast_lines`].
    pub fn backward(
        &mut self,
        cpu: Cpu,
        weights: &[Line],
        passes: &Passes,
        of_heads: &Outputs,
        unrolling: &Unrolling,
        gradient: &mut [Line],
    ) -> f64 {
        gradient[self.torso.fast_lines()..].fill(Line::ZERO);
        let top = passes.top();
        let mut flowing = Matrix::zeros(top.rows(), self.heads[0].0.inputs);
        for ((head, range), of_head) in self.heads.iter().zip([&of_heads.logits, &of_heads.values])
        {
            head.backward(
                cpu,
                &weights[range.clone()],
                top,
                of_head,
                &mut gradient[range.clone()],
                &mut flowing,
            );
        }
        if let Some((lstm, range)) = &self.lstm {
            let pass = passes.steps(unrolling);
            flowing = lstm.backward(
                cpu,
                &weights[range.clone()],
                pass,
                flowing,
                &mut gradient[range.clone()],
            );
        }
        self.torso.backward(cpu, weights, &passes.torso, flowing, gradient)
    }

    /// The derivative of the heads' recorded outputs as the weights move in a packed `direction`.
    pub fn tangent(
        &self,
        cpu: Cpu,
        weights: &[Line],
        passes: &Passes,
        direction: &[Line],
        unrolling: &Unrolling,
    ) -> Outputs {
        let mut flowing = self.torso.tangent(cpu, weights, &passes.torso, direction);
        if let Some((lstm, range)) = &self.lstm {
            let pass = passes.steps(unrolling);
            let (weights, direction) = (&weights[range.clone()], &direction[range.clone()]);
            flowing = Some(lstm.tangent(cpu, weights, pass, direction, flowing.as_ref()));
        }
        let top = passes.top();
        self.of_heads(|head, range| {
            head.tangent(cpu, &weights[range.clone()], &direction[range], top, flowing.as_ref())
        })
    }

    fn of_heads(&self, run: impl Fn(Head, Range<usize>) -> Vec<f32>) -> Outputs {
        let [logits, values] = [0, 1].map(|at| run(self.heads[at].0, self.heads[at].1.clone()));
        Outputs { logits, values }
    }
}
