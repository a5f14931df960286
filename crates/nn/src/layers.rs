//! A network as a list of layers, declared once for every back end.
//!
//! Initialisation, saving, freezing, the memory estimate and export all follow from
//! [`NetworkSpec::layers`].

use std::f64::consts::SQRT_2;
use std::ops::Range;

use crate::{InputShape, LSTM_CELLS, Optimizer, PlainLayer, Readout};

/// LayerNorm adds this to the variance, as PyTorch does.
pub const LAYER_NORM_EPSILON: f32 = 1e-5;
/// The names of the weight and the bias of each convolution in an IMPALA stage.
const IMPALA_TENSORS: [[&str; 2]; IMPALA_CONVS] = [
    ["weight", "bias"],
    ["block1.conv1.weight", "block1.conv1.bias"],
    ["block1.conv2.weight", "block1.conv2.bias"],
    ["block2.conv1.weight", "block2.conv1.bias"],
    ["block2.conv2.weight", "block2.conv2.bias"],
];
pub const IMPALA_CONVS: usize = 5;

/// A layer of the torso, which turns observations into features.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layer {
    /// A convolution without padding, and then a ReLU.
    Conv { channels: usize, kernel: usize, stride: usize },
    /// A linear map of the flattened input, and then a ReLU.
    Dense { width: usize },
    /// A convolution, a 3x3 max-pool of stride 2, and two residual blocks (Espeholt and others, arXiv
    /// 1802.01561). A block adds `conv(relu(conv(relu(x))))` to `x`. All are 3x3 and padded by 1.
    ImpalaStage { channels: usize, ends_in_relu: bool },
    /// A kind that only the native back end runs, from its plain loops.
    Plain(&'static dyn PlainLayer),
}

impl Layer {
    /// Those of its output, if that is an image.
    pub fn channels(self) -> Option<usize> {
        match self {
            Self::Conv { channels, .. } | Self::ImpalaStage { channels, .. } => Some(channels),
            Self::Dense { .. } | Self::Plain(_) => None,
        }
    }

    /// The stem of the layer's name, the shape of its output, and its tensors.
    fn describe(self, input: [usize; 3]) -> (&'static str, [usize; 3], Vec<TensorSpec>) {
        match self {
            Self::Plain(layer) => {
                let (output, tensors) = layer.describe(input);
                (layer.stem(), output, tensors)
            }
            Self::Conv { channels, kernel, stride } => {
                let [inputs, height, width] = input;
                assert!(kernel <= height.min(width), "{self:?} does not fit {input:?}");
                let side = |length| (length - kernel) / stride + 1;
                let tensors = weight_and_bias(&[channels, inputs, kernel, kernel], SQRT_2);
                ("conv", [channels, side(height), side(width)], tensors)
            }
            Self::ImpalaStage { channels, .. } => {
                let conv = |(index, names): (usize, [&'static str; 2])| {
                    let inputs = if index == 0 { input[0] } else { channels };
                    // A block's sum would double the variance at the usual gain.
                    let tensors = weight_and_bias(&[channels, inputs, 3, 3], 1.0);
                    tensors
                        .into_iter()
                        .zip(names)
                        .map(|(tensor, name)| TensorSpec { name, ..tensor })
                };
                let tensors = IMPALA_TENSORS.into_iter().enumerate().flat_map(conv).collect();
                ("conv", [channels, input[1].div_ceil(2), input[2].div_ceil(2)], tensors)
            }
            Self::Dense { width } => {
                ("dense", [width, 1, 1], weight_and_bias(&[width, input.iter().product()], SQRT_2))
            }
        }
    }
}

/// All that decides a network's shape and how it learns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NetworkSpec {
    pub torso: &'static [Layer],
    pub input: InputShape,
    pub actions: usize,
    pub readout: Readout,
    /// Whether each [`Layer::Conv`] and [`Layer::Dense`] standardises the channels of each position
    /// before its ReLU. This LayerNorm has no gain or bias of its own.
    pub layer_norm: bool,
    /// Whether an LSTM lies between the torso and the heads.
    pub lstm: bool,
    /// Whether inputs are standardised by running observation statistics.
    pub normalize_inputs: bool,
    /// Whether values and action values are predicted as standard scores, by running return statistics.
    pub normalize_values: bool,
    /// Whether those statistics treat floats and returns of any size alike. If not, a spread under
    /// 0.003 counts as none, which suits pixels and clipped rewards.
    pub scale_free: bool,
    /// Whether the optimiser steps as if each linear map's inputs had their running mean taken away.
    pub center_activations: bool,
    /// A play-only network ignores this.
    pub optimizer: Optimizer,
}

/// A layer in its place in a network.
#[derive(Clone, Debug, PartialEq)]
pub struct LayerSpec {
    /// Such as `conv1` or `policy`.
    pub name: String,
    pub role: LayerRole,
    /// Both shapes are `[channels, height, width]`, for one observation.
    pub input: [usize; 3],
    pub output: [usize; 3],
    pub tensors: Vec<TensorSpec>,
    /// Where the tensors lie, one after another, in a flat buffer.
    pub range: Range<usize>,
}

/// What a layer does. All but those of the torso are plain linear maps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LayerRole {
    Torso(Layer),
    Policy,
    Value,
    /// From the features to the LSTM's gates, in PyTorch's order: input, forget, cell, output.
    LstmInput,
    /// From the LSTM's last output to the same gates.
    LstmState,
}

/// A tensor of a layer. A checkpoint calls it `model.LAYER.NAME`.
#[derive(Clone, Debug, PartialEq)]
pub struct TensorSpec {
    /// Such as `weight` or `bias`.
    pub name: &'static str,
    /// The shape that PyTorch gives it.
    pub shape: Vec<usize>,
    pub init: TensorInit,
}

/// What [`crate::WeightInit`] must know of a tensor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TensorInit {
    /// A matrix whose first dimension is its outputs. Orthogonal initialisation applies the gain.
    Weight {
        gain: f64,
    },
    Bias {
        fan_in: usize,
    },
    /// The same number under every scheme, as for the scale of a normalisation layer.
    Constant(f32),
}

/// A convolution or a linear layer. Its matrix `[outputs, fan_in]` is at `start` in a flat buffer,
/// and its bias follows.
pub(crate) struct LinearMap {
    pub start: usize,
    pub outputs: usize,
    pub fan_in: usize,
}

impl LinearMap {
    pub fn matrix(&self) -> Range<usize> {
        self.start..self.start + self.outputs * self.fan_in
    }
}

impl LayerSpec {
    /// A plain layer has none, since only it knows what its tensors mean.
    pub(crate) fn linear_maps(&self) -> impl Iterator<Item = LinearMap> {
        let is_plain = matches!(self.role, LayerRole::Torso(Layer::Plain(_)));
        let mut end = self.range.start;
        self.tensors.iter().filter_map(move |tensor| {
            let (start, outputs) = (end, tensor.shape[0]);
            end += tensor.size();
            let is_matrix = !is_plain && tensor.shape.len() > 1;
            is_matrix.then(|| LinearMap { start, outputs, fan_in: tensor.size() / outputs })
        })
    }

    /// Those that Muon trains.
    pub(crate) fn hidden_maps(&self) -> impl Iterator<Item = LinearMap> {
        self.linear_maps().filter(|_| matches!(self.role, LayerRole::Torso(_)))
    }
}

impl TensorSpec {
    /// How many numbers the tensor has.
    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }
}

fn weight_and_bias(shape: &[usize], gain: f64) -> Vec<TensorSpec> {
    let bias = TensorInit::Bias { fan_in: shape[1..].iter().product() };
    vec![
        TensorSpec { name: "weight", shape: shape.into(), init: TensorInit::Weight { gain } },
        TensorSpec { name: "bias", shape: vec![shape[0]], init: bias },
    ]
}

impl NetworkSpec {
    /// Every layer, in the order of flat buffers and checkpoints: the torso, the policy, the value,
    /// and the LSTM's two if there is one.
    pub fn layers(&self) -> Vec<LayerSpec> {
        let (mut layers, mut end) = (Vec::new(), 0);
        let mut add = |name, role, input, output, tensors: Vec<TensorSpec>| {
            let range = end..end + tensors.iter().map(TensorSpec::size).sum::<usize>();
            end = range.end;
            layers.push(LayerSpec { name, role, input, output, tensors, range });
        };
        let (mut input, mut stems) =
            ([self.input.stack, self.input.height, self.input.width], vec![]);
        for &layer in self.torso {
            let (stem, output, tensors) = layer.describe(input);
            stems.push(stem);
            let number = stems.iter().filter(|&&other| other == stem).count();
            add(format!("{stem}{number}"), LayerRole::Torso(layer), input, output, tensors);
            input = output;
        }

        let mut add_linear = |name: &str, role, inputs, outputs, gain| {
            let tensors = weight_and_bias(&[outputs, inputs], gain);
            add(name.into(), role, [inputs, 1, 1], [outputs, 1, 1], tensors);
        };
        let features = input.iter().product();
        let width = if self.lstm { LSTM_CELLS } else { features };
        // The small gain starts every action about as likely as the next.
        add_linear(
            "policy",
            LayerRole::Policy,
            width,
            self.readout.policy_outputs(self.actions),
            0.01,
        );
        add_linear("value", LayerRole::Value, width, 1, 1.0);
        if self.lstm {
            add_linear("lstm_input", LayerRole::LstmInput, features, 4 * LSTM_CELLS, 1.0);
            add_linear("lstm_state", LayerRole::LstmState, LSTM_CELLS, 4 * LSTM_CELLS, 1.0);
        }
        layers
    }

    pub fn layer_names(&self) -> Vec<String> {
        self.layers().into_iter().map(|layer| layer.name).collect()
    }

    /// The length of a flat buffer.
    pub fn weight_count(&self) -> usize {
        self.layers().last().map_or(0, |layer| layer.range.end)
    }

    /// An estimate of the peak memory that one recorded row takes on a CPU. It counts the input once,
    /// and each layer's output four times: before and after its activation, and their gradients.
    pub fn bytes_per_recorded_row(&self) -> usize {
        let (layers, size) = (self.layers(), |shape: [usize; 3]| shape.iter().product::<usize>());
        let of_layer = |layer: &LayerSpec| match layer.role {
            // The first convolution has four times the pooled size, and each of the others once.
            LayerRole::Torso(Layer::ImpalaStage { .. }) => (3 + IMPALA_CONVS) * size(layer.output),
            _ => size(layer.output),
        };
        let outputs: usize = layers.iter().map(of_layer).sum();
        let inputs = self.input.stack * self.input.height * self.input.width;
        size_of::<f32>() * (inputs + 4 * outputs)
    }
}
