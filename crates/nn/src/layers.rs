//! A network's declaration, its lowering to operations, and its weights layer by layer.
//!
//! Back ends and exports run [`NetworkSpec::lower`]. Initialisation, saving, freezing and the memory
//! estimate follow from [`NetworkSpec::layers`].

use std::ops::Range;

use crate::{InputShape, LSTM_CELLS, Optimizer, Primitive, Readout, Torso, Window};

/// A part of a torso, as an [`crate::Arch`] lists it. It stands for one or more operations.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layer {
    /// A convolution without padding, and then a ReLU.
    Conv { channels: usize, kernel: usize, stride: usize },
    /// A linear map of the flattened input, and then a ReLU.
    Dense { width: usize },
    /// A convolution, a 3x3 max-pool of stride 2, and two residual blocks (Espeholt and others, arXiv
    /// 1802.01561). A block adds `conv(relu(conv(relu(x))))` to `x`. All are 3x3 and padded by 1.
    ImpalaStage { channels: usize, ends_in_relu: bool },
    /// One operation alone, and the stem of its name: `norm` gives `norm1`.
    Single(&'static str, Primitive),
}

impl Layer {
    /// Whether this is one of the layers that `--channels` sizes.
    pub(crate) fn is_convolutional(self) -> bool {
        matches!(self, Self::Conv { .. } | Self::ImpalaStage { .. })
    }

    fn stem(self) -> &'static str {
        match self {
            Self::Conv { .. } | Self::ImpalaStage { .. } => "conv",
            Self::Dense { .. } => "dense",
            Self::Single(stem, _) => stem,
        }
    }

    /// Appends this layer's operations to `torso`.
    fn lower(self, name: &str, layer_norm: bool, torso: &mut Torso) {
        match self {
            Self::Conv { channels, kernel, stride } => {
                let window = Window { kernel, stride, padding: 0 };
                torso.then(Primitive::Conv { channels, window }, name);
            }
            Self::Dense { width } => {
                torso.then(Primitive::Flatten, name);
                torso.then(Primitive::Linear { width }, name);
            }
            Self::ImpalaStage { channels, .. } => lower_impala_stage(name, channels, torso),
            Self::Single(_, primitive) => _ = torso.then(primitive, name),
        }
        let is_linear_map = matches!(self, Self::Conv { .. } | Self::Dense { .. });
        if is_linear_map && layer_norm {
            torso.then(Primitive::LayerNorm, name);
        }
        if is_linear_map || matches!(self, Self::ImpalaStage { ends_in_relu: true, .. }) {
            torso.then(Primitive::Relu, name);
        }
    }
}

fn lower_impala_stage(name: &str, channels: usize, torso: &mut Torso) {
    let window = Window { kernel: 3, stride: 1, padding: 1 };
    let convolve = |torso: &mut Torso, name: &str| {
        // A block's sum would double the variance at the usual gain.
        torso.then(Primitive::Conv { channels, window }, name).tensors[0].init =
            TensorInit::Weight { gain: 1.0 };
    };
    convolve(torso, name);
    torso.then(Primitive::MaxPool(Window { stride: 2, ..window }), name);
    for block in ["block1", "block2"] {
        let shortcut = torso.last();
        for conv in ["conv1", "conv2"] {
            torso.then(Primitive::Relu, name);
            convolve(torso, &format!("{name}.{block}.{conv}"));
        }
        torso.push(Primitive::Add, &[torso.last(), shortcut], name);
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
    /// Whether Muon steps each convolution as if the numbers of its input patch were uncorrelated.
    pub whiten_patches: bool,
    /// A play-only network ignores this.
    pub optimizer: Optimizer,
}

/// The weights of a head, of a map of the LSTM, or of one of the torso's operations.
#[derive(Clone, Debug, PartialEq)]
pub struct LayerSpec {
    /// Such as `conv1`, `conv1.block2.conv1` or `policy`.
    pub name: String,
    pub role: LayerRole,
    /// How many numbers the layer gives for one observation.
    pub output_size: usize,
    pub tensors: Vec<TensorSpec>,
    /// Where the tensors lie, one after another, in a flat buffer.
    pub range: Range<usize>,
}

/// What a layer does. Outside the torso, each is a linear map.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LayerRole {
    Torso(Primitive),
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
    /// The name that `--freeze` and `--init-from` use, which all of an IMPALA stage's convolutions share.
    pub fn group(&self) -> &str {
        self.name.split_once('.').map_or(&self.name, |(group, _)| group)
    }

    /// The layer's matrix, if it is a convolution or a linear layer.
    pub(crate) fn linear_map(&self) -> Option<LinearMap> {
        let is_linear = match self.role {
            LayerRole::Torso(it) => matches!(it, Primitive::Conv { .. } | Primitive::Linear { .. }),
            _ => true,
        };
        let (start, weight) = (self.range.start, &self.tensors[0]);
        let outputs = weight.shape[0];
        is_linear.then(|| LinearMap { start, outputs, fan_in: weight.size() / outputs })
    }

    /// The layer's matrix, if Muon trains it.
    pub(crate) fn hidden_map(&self) -> Option<LinearMap> {
        self.linear_map().filter(|_| matches!(self.role, LayerRole::Torso(_)))
    }
}

impl TensorSpec {
    /// A matrix or a convolution's kernels, whose `shape` starts with the outputs, and their bias.
    pub(crate) fn weight_and_bias(shape: &[usize], gain: f64) -> Vec<Self> {
        let bias = TensorInit::Bias { fan_in: shape[1..].iter().product() };
        vec![
            Self { name: "weight", shape: shape.into(), init: TensorInit::Weight { gain } },
            Self { name: "bias", shape: vec![shape[0]], init: bias },
        ]
    }

    /// A vector whose numbers all start as `first`.
    pub fn constant(name: &'static str, length: usize, first: f32) -> Self {
        Self { name, shape: vec![length], init: TensorInit::Constant(first) }
    }

    /// How many numbers the tensor has.
    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }
}

impl NetworkSpec {
    /// The name of each layer of [`Self::torso`]: its stem, and its number among those of that stem.
    pub fn torso_names(&self) -> impl Iterator<Item = String> {
        self.torso.iter().enumerate().map(|(index, layer)| {
            let alike = self.torso[..=index].iter().filter(|it| it.stem() == layer.stem());
            format!("{}{}", layer.stem(), alike.count())
        })
    }

    /// The torso as primitive operations.
    pub fn lower(&self) -> Torso {
        let mut torso = Torso::new(&[self.input.stack, self.input.height, self.input.width]);
        for (layer, name) in self.torso.iter().zip(self.torso_names()) {
            layer.lower(&name, self.layer_norm, &mut torso);
        }
        torso
    }

    /// All that has weights, in the order of flat buffers and checkpoints: the torso's operations, the
    /// policy, the value, and the LSTM's two maps if there is one.
    pub fn layers(&self) -> Vec<LayerSpec> {
        let (torso, mut layers, mut end) = (self.lower(), Vec::new(), 0);
        let mut add = |name: &str, role, output_size, tensors: Vec<TensorSpec>| {
            let range = end..end + tensors.iter().map(TensorSpec::size).sum::<usize>();
            end = range.end;
            layers.push(LayerSpec { name: name.into(), role, output_size, tensors, range });
        };
        for it in torso.operations().iter().filter(|it| !it.tensors.is_empty()) {
            add(&it.name, LayerRole::Torso(it.primitive), it.output_size(), it.tensors.clone());
        }

        let mut add_linear = |name, role, inputs, outputs, gain| {
            add(name, role, outputs, TensorSpec::weight_and_bias(&[outputs, inputs], gain));
        };
        let features = torso.shape_of(torso.last()).iter().product();
        let width = if self.lstm { LSTM_CELLS } else { features };
        let logits = self.readout.policy_outputs(self.actions);
        // The small gain starts every action about as likely as the next.
        add_linear("policy", LayerRole::Policy, width, logits, 0.01);
        add_linear("value", LayerRole::Value, width, 1, 1.0);
        if self.lstm {
            add_linear("lstm_input", LayerRole::LstmInput, features, 4 * LSTM_CELLS, 1.0);
            add_linear("lstm_state", LayerRole::LstmState, LSTM_CELLS, 4 * LSTM_CELLS, 1.0);
        }
        layers
    }

    /// Each [`LayerSpec::group`], once.
    pub fn layer_names(&self) -> Vec<String> {
        let mut names = Vec::from_iter(self.layers().iter().map(|layer| layer.group().to_owned()));
        names.dedup();
        names
    }

    /// The length of a flat buffer.
    pub fn weight_count(&self) -> usize {
        self.layers().last().map_or(0, |layer| layer.range.end)
    }

    /// An estimate of the peak memory that one recorded row takes on a CPU. It counts the input once,
    /// and each layer's output four times: before and after its activation, and their gradients.
    pub fn bytes_per_recorded_row(&self) -> usize {
        let outputs: usize = self.layers().iter().map(|layer| layer.output_size).sum();
        let inputs = self.input.stack * self.input.height * self.input.width;
        size_of::<f32>() * (inputs + 4 * outputs)
    }
}
