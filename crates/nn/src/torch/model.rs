//! A network's layers as libtorch operations.

use tch::{Device, Kind, Tensor};

use super::indices;
use crate::hidden::{STATE_WIDTH, Unrolling};
use crate::{
    Element, InputNormalization, InputShape, LSTM_CELLS, Layer, LayerRole, LayerSpec, NetworkSpec,
};

pub struct TorchModel {
    pub layers: Vec<LayerSpec>,
    /// A view of each tensor in the flat weights, by which autograd can differentiate.
    pub leaves: Vec<Tensor>,
    input: InputShape,
    /// The precision of the torso.
    kind: Kind,
    /// Each pixel's mean and scale.
    normalization: Option<[Tensor; 2]>,
}

/// Runs one layer of the torso on `[rows, channels, height, width]`.
fn run_layer(layer: Layer, tensors: &[Tensor], input: &Tensor) -> Tensor {
    match layer {
        Layer::Conv { stride, .. } => {
            input.conv2d(&tensors[0], Some(&tensors[1]), stride as i64, 0, 1, 1).relu_()
        }
        Layer::Dense { .. } => input.flatten(1, -1).linear(&tensors[0], Some(&tensors[1])).relu_(),
        Layer::Plain(_) => {
            unreachable!("Compute::choose keeps plain layers on the native back end")
        }
    }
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
    pub fn new(spec: &NetworkSpec, weights: &Tensor, kind: Kind) -> Self {
        let layers = spec.layers();
        let views = split(&layers, weights);
        let leaves = views.iter().map(|view| view.detach().set_requires_grad(true)).collect();
        Self { layers, leaves, input: spec.input, kind, normalization: None }
    }

    pub fn normalize_inputs(
        &mut self,
        InputNormalization { mean, scale }: &InputNormalization,
        device: Device,
    ) {
        self.normalization = Some([mean, scale].map(|it| Tensor::from_slice(it).to(device)));
    }

    /// From the bytes of frames `[rows * stack, frame_bytes]`, gives `[rows, actions + 1]`, in which
    /// the value comes last, and the LSTM's states if there is one.
    pub fn forward(&self, bytes: &Tensor, unrolling: &Unrolling) -> (Tensor, Option<Tensor>) {
        let mut top = match self.input.element {
            Element::Byte => bytes / 255.0,
            Element::Float => bytes.view_dtype(Kind::Float),
        };
        if let Some([mean, scale]) = &self.normalization {
            let limit = f64::from(InputNormalization::LIMIT);
            top = ((top - mean) * scale).clamp_(-limit, limit);
        }
        let rows = bytes.size()[0] / self.input.stack as i64;
        for (spec, tensors) in self.layers_with_tensors() {
            if let LayerRole::Torso(layer) = spec.role {
                let [channels, height, width] = spec.input.map(|side| side as i64);
                let input = top.to_kind(self.kind).reshape([rows, channels, height, width]);
                top = run_layer(
                    layer,
                    &Vec::from_iter(tensors.iter().map(|it| it.to_kind(self.kind))),
                    &input,
                );
            }
        }
        let features = top.to_kind(Kind::Float).reshape([rows, -1]);
        let states = (!unrolling.previous.is_empty()).then(|| self.unroll(&features, unrolling));
        let top = states.as_ref().map_or(features, |states| states.narrow(1, 0, LSTM_CELLS as i64));
        (
            Tensor::cat(
                &[LayerRole::Policy, LayerRole::Value].map(|head| self.linear(head, &top)),
                1,
            ),
            states,
        )
    }

    fn layers_with_tensors(&self) -> impl Iterator<Item = (&LayerSpec, &[Tensor])> {
        let mut rest = &self.leaves[..];
        self.layers
            .iter()
            .map(move |spec| (spec, rest.split_off(..spec.tensors.len()).expect("a leaf each")))
    }

    fn linear(&self, role: LayerRole, input: &Tensor) -> Tensor {
        let (_, tensors) =
            self.layers_with_tensors().find(|(spec, _)| spec.role == role).expect("a layer");
        input.linear(&tensors[0], Some(&tensors[1]))
    }

    /// Each row's hidden state after its step of PyTorch's LSTM.
    fn unroll(&self, features: &Tensor, unrolling: &Unrolling) -> Tensor {
        let (device, time_steps) = (features.device(), unrolling.time_steps());
        let order = indices(time_steps.iter().flatten().copied(), device);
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
                last.index_select(0, &indices(places, device))
            } else {
                let initial =
                    rows.iter().map(|row| &unrolling.initial[row * STATE_WIDTH..][..STATE_WIDTH]);
                Tensor::from_slice(&Vec::from_iter(initial).concat())
                    .view([rows.len() as i64, -1])
                    .to(device)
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
