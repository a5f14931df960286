//! A network's operations on libtorch.

use tch::{Kind, Tensor};

use super::transfer::{upload, upload_indices};
use crate::hidden::{STATE_WIDTH, Unrolling};
use crate::{
    Element, InputNormalization, InputShape, LAYER_NORM_EPSILON, LSTM_CELLS, LayerRole, LayerSpec,
    NetworkSpec, Pass, Primitive, Torso, Window,
};

pub struct TorchModel {
    pub layers: Vec<LayerSpec>,
    torso: Torso,
    /// A view of each tensor in the flat weights, by which autograd can differentiate.
    leaves: Vec<Tensor>,
    input: InputShape,
    /// The precision of the torso.
    kind: Kind,
    /// For a GPU, the side of the squares of pixels that become channels: see [`space_to_depth`].
    block: Option<i64>,
    /// Each pixel's mean and scale, laid out as an observation is.
    normalization: Option<[Tensor; 2]>,
}

/// What a forward pass leaves on the device.
pub struct DeviceOutputs {
    /// `[rows, logits + 1]`, in which the value comes last.
    pub heads: Tensor,
    /// Each row's hidden state after its step, if there is an LSTM.
    pub states: Option<Tensor>,
}

/// Runs one operation on a batch, with its `tensors` of weights.
fn apply(primitive: Primitive, inputs: &[&Tensor], tensors: &[Tensor]) -> Tensor {
    let (x, epsilon) = (inputs[0], f64::from(LAYER_NORM_EPSILON));
    match primitive {
        Primitive::Conv { window: Window { stride, padding, .. }, .. } => {
            x.conv2d(&tensors[0], Some(&tensors[1]), stride as i64, padding as i64, 1, 1)
        }
        Primitive::Linear { .. } => x.linear(&tensors[0], Some(&tensors[1])),
        Primitive::Relu => x.relu(),
        Primitive::LayerNorm => {
            let (last, channels) = (x.movedim(1, -1), x.size()[1]);
            last.layer_norm(channels, None::<Tensor>, None, epsilon, false).movedim(-1, 1)
        }
        Primitive::MaxPool(Window { kernel, stride, padding }) => {
            x.max_pool2d(kernel as i64, stride as i64, padding as i64, 1, false)
        }
        Primitive::Add => x + inputs[1],
        Primitive::Flatten => x.flatten(1, -1),
        #[cfg(any(test, feature = "examples"))]
        Primitive::RmsNorm => {
            x * (x.square().mean_dim(1, true, None) + epsilon).rsqrt() * &tensors[0]
        }
    }
}

/// Makes each square of `block` by `block` pixels one pixel with that many more channels, and puts
/// the channels last in memory. Tensor cores need both: a screen's four channels are too few. A
/// convolution is unchanged if its input and weights both go through this and its stride is divided.
fn space_to_depth(images: &Tensor, block: Option<i64>) -> Tensor {
    let Some(block) = block else { return images.shallow_clone() };
    let (count, channels, height, width) = images.size4().expect("four dimensions");
    let (height, width) = (height / block, width / block);
    let squares = images.reshape([count, channels, height, block, width, block]);
    let pixels = squares.permute([0, 2, 4, 1, 3, 5]).contiguous();
    pixels.view([count, height, width, -1]).permute([0, 3, 1, 2])
}

/// The largest block that suits a torso's first operation, if that is a convolution which alone
/// reads the observation.
fn largest_block(torso: &Torso) -> Option<i64> {
    let first = torso.sole_reader(0)?;
    let Primitive::Conv { window, .. } = first.primitive else { return None };
    let sides = [window.kernel, first.input_shape[1], first.input_shape[2]];
    let fits = window.padding == 0 && sides.iter().all(|side| side.is_multiple_of(window.stride));
    Some(if fits { window.stride as i64 } else { 1 })
}

/// Shaped views of a flat buffer, one a tensor.
pub fn split(layers: &[LayerSpec], flat: &Tensor) -> Vec<Tensor> {
    let specs = layers.iter().flat_map(|layer| &layer.tensors);
    let pieces = flat.split_with_sizes(Vec::from_iter(specs.clone().map(|it| it.size() as i64)), 0);
    let shapes = specs.map(|spec| Vec::from_iter(spec.shape.iter().map(|&side| side as i64)));
    pieces.iter().zip(shapes).map(|(piece, shape)| piece.view(&shape[..])).collect()
}

impl TorchModel {
    /// The model follows every later change of the flat `weights`.
    pub fn new(spec: &NetworkSpec, weights: &Tensor, kind: Kind, channels_last: bool) -> Self {
        let (layers, torso) = (spec.layers(), spec.lower());
        let views = split(&layers, weights);
        let leaves = views.iter().map(|view| view.detach().set_requires_grad(true)).collect();
        let block = largest_block(&torso).filter(|_| channels_last);
        Self { layers, torso, leaves, input: spec.input, kind, block, normalization: None }
    }

    pub fn normalize_inputs(&mut self, InputNormalization { mean, scale }: &InputNormalization) {
        let device = self.leaves[0].device();
        let stacked = |frame: &Vec<f32>| upload(&frame.repeat(self.input.stack), device);
        self.normalization = Some([mean, scale].map(|it| self.as_observations(&stacked(it))));
    }

    /// Runs the network on the bytes of frames, `[rows * stack, frame_bytes]`.
    pub fn forward(&self, bytes: &Tensor, unrolling: &Unrolling, pass: Pass) -> DeviceOutputs {
        let _no_autograd = (pass == Pass::Inference).then(tch::no_grad_guard);
        let features = self.features(self.inputs(bytes));
        let states = (!unrolling.previous.is_empty()).then(|| self.unroll(&features, unrolling));
        let top = states.as_ref().map_or(features, |states| states.narrow(1, 0, LSTM_CELLS as i64));
        let heads = [LayerRole::Policy, LayerRole::Value].map(|head| self.linear(head, &top));
        DeviceOutputs { heads: Tensor::cat(&heads, 1), states }
    }

    /// The flat gradient of the weights, given that of a training pass's `heads`.
    pub fn gradient(&self, heads: &Tensor, of_heads: &Tensor, is_differentiable: bool) -> Tensor {
        // tch always starts a backward pass from ones.
        let sum = (heads * of_heads).sum(Kind::Float);
        let gradients = Tensor::run_backward(&[sum], &self.leaves, true, is_differentiable);
        Tensor::cat(&Vec::from_iter(gradients.iter().map(|gradient| gradient.reshape(-1))), 0)
    }

    /// Runs the torso in its own precision, from f32 to f32.
    fn features(&self, inputs: Tensor) -> Tensor {
        let (mut leaves, mut block) = (&self.leaves[..], self.block.filter(|&side| side > 1));
        let features = self.torso.run(inputs.to_kind(self.kind), |operation, inputs| {
            let own = leaves.split_off(..operation.tensors.len()).expect("a leaf each");
            let mut tensors = Vec::from_iter(own.iter().map(|it| it.to_kind(self.kind)));
            let mut primitive = operation.primitive;
            // Only the first convolution's input has been through `space_to_depth`.
            if let (Some(side), Primitive::Conv { window, .. }) = (block.take(), &mut primitive) {
                tensors[0] = space_to_depth(&tensors[0], Some(side));
                window.stride /= side as usize;
            }
            apply(primitive, inputs, &tensors)
        });
        features.to_kind(Kind::Float).flatten(1, -1)
    }

    /// The first operation's input, in f32.
    fn inputs(&self, bytes: &Tensor) -> Tensor {
        let inputs = match self.input.element {
            Element::Byte => self.as_observations(bytes) / 255.0,
            Element::Float => self.as_observations(&bytes.view_dtype(Kind::Float)),
        };
        let Some([mean, scale]) = &self.normalization else { return inputs };
        let limit = f64::from(InputNormalization::LIMIT);
        ((inputs - mean) * scale).clamp_(-limit, limit)
    }

    fn as_observations(&self, frames: &Tensor) -> Tensor {
        let InputShape { stack, height, width, .. } = self.input;
        space_to_depth(&frames.view([-1, stack as i64, height as i64, width as i64]), self.block)
    }

    /// Runs a head or a map of the LSTM.
    fn linear(&self, role: LayerRole, input: &Tensor) -> Tensor {
        let before = self.layers.iter().take_while(|layer| layer.role != role);
        let tensors = &self.leaves[before.map(|layer| layer.tensors.len()).sum::<usize>()..];
        input.linear(&tensors[0], Some(&tensors[1]))
    }

    /// Each row's hidden state after its step of PyTorch's LSTM.
    fn unroll(&self, features: &Tensor, unrolling: &Unrolling) -> Tensor {
        let (device, time_steps) = (features.device(), unrolling.time_steps());
        let order = upload_indices(time_steps.iter().flatten().copied(), device);
        let sizes = Vec::from_iter(time_steps.iter().map(|rows| rows.len() as i64));
        let gates = self.linear(LayerRole::LstmInput, &features.index_select(0, &order));
        let mut states = Vec::<Tensor>::new();
        for (time, (rows, gates)) in
            time_steps.iter().zip(gates.split_with_sizes(sizes, 0)).enumerate()
        {
            let before = if let Some(last) = states.last() {
                let previous = rows.iter().flat_map(|&row| unrolling.previous[row]);
                let places =
                    previous.map(|row| time_steps[time - 1].partition_point(|&it| it < row));
                last.index_select(0, &upload_indices(places, device))
            } else {
                let initial =
                    rows.iter().map(|row| &unrolling.initial[row * STATE_WIDTH..][..STATE_WIDTH]);
                upload(&Vec::from_iter(initial).concat(), device).view([rows.len() as i64, -1])
            };
            let [h, c] = parts(&before);
            let [i, f, g, o] = parts(&(gates + self.linear(LayerRole::LstmState, &h)));
            let c = f.sigmoid() * c + i.sigmoid() * g.tanh();
            states.push(Tensor::cat(&[o.sigmoid() * c.tanh(), c], 1));
        }
        Tensor::cat(&states, 0).index_select(0, &order.argsort(0, false))
    }
}

fn parts<const N: usize>(columns: &Tensor) -> [Tensor; N] {
    columns.split(LSTM_CELLS as i64, 1).try_into().expect("a whole number of parts")
}
