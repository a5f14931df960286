//! All that lies over the torso, always in f32: the LSTM if there is one, the policy and the value.

use tch::{Device, Kind, Tensor};

use super::host;
use super::layers::Layout;
use super::lstm::{self, CELLS, Memory};
use super::moments::Moments;
use super::native::linear;
use super::parameters::{Buffer, Parameters};

const POLICY: usize = 0;
const VALUE: usize = 2;
const LSTM_INPUT: usize = 4;
const LSTM_STATE: usize = 6;
/// Fewer rows than this are not worth another thread.
const ROWS_PER_TASK: usize = 32;

/// What the `policy` and `value` layers stand for. Under a Q readout, "logits" are action values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Readout {
    ActorCritic,
    /// The value layer is zero, and stays so.
    Policy,
    /// The policy layer gives Q, and a state's value is the largest.
    Q,
    /// The same, with `Q = V + A - mean A`.
    Dueling,
}

/// What the heads say of some observations, on the host; or a loss's slopes in each of those numbers.
#[derive(Default)]
pub struct Outputs {
    /// `[N, actions]`.
    pub logits: Vec<f32>,
    pub values: Vec<f32>,
}

pub struct Heads {
    readout: Readout,
    pub parameters: Parameters,
    leaves: Vec<Tensor>,
    /// If there are any, the value layer gives a return's standard score.
    pub(super) returns: Option<Moments>,
}

impl Heads {
    pub fn layout(features: i64, actions: i64, lstm: bool) -> Layout {
        let (mut layout, width) = (Layout::default(), if lstm { CELLS } else { features });
        layout.add("policy", &[actions, width]);
        layout.add("value", &[1, width]);
        if lstm {
            layout.add("lstm_input", &[4 * CELLS, features]);
            layout.add("lstm_state", &[4 * CELLS, CELLS]);
        }
        layout
    }

    pub fn new(parameters: Parameters, readout: Readout, normalize_values: bool) -> Self {
        let returns = normalize_values.then(|| Moments::new("returns", &[1]));
        Self { leaves: parameters.leaves(), readout, parameters, returns }
    }

    fn linear(&self, layer: usize, input: &Tensor) -> Tensor {
        input.linear(&self.leaves[layer], Some(&self.leaves[layer + 1]))
    }

    /// `[N, actions]`, from the torso's features or the LSTM's output.
    pub fn logits(&self, thoughts: &Tensor) -> Tensor {
        let logits = self.linear(POLICY, thoughts);
        match self.readout {
            Readout::Dueling => {
                self.linear(VALUE, thoughts) - logits.mean_dim(1, true, Kind::Float) + logits
            }
            _ => logits,
        }
    }

    /// `[N]`, in units of reward.
    pub fn values(&self, thoughts: &Tensor) -> Tensor {
        if self.readout.is_q() {
            return self.logits(thoughts).amax(1, false);
        }
        let values = self.linear(VALUE, thoughts).squeeze_dim(1);
        match self.value_scale() {
            Some((unit, mean)) => values * unit + mean,
            None => values,
        }
    }

    /// [`Self::logits`] and [`Self::values`] without a graph. On a CPU each row is worked out
    /// alone, so that its bits do not depend on the batch.
    pub fn outputs(&self, thoughts: &Tensor) -> Outputs {
        let actions = self.leaves[POLICY].size()[0] as usize;
        let layers = if thoughts.device() == Device::Cpu {
            self.layers_by_row(&thoughts.contiguous(), actions + 1)
        } else {
            host::to_vec(&Tensor::cat(&[POLICY, VALUE].map(|at| self.linear(at, thoughts)), 1))
        };
        let (mut outputs, (unit, mean)) =
            (Outputs::default(), self.value_scale().unwrap_or((1.0, 0.0)));
        for row in layers.chunks(actions + 1) {
            let (policy, value) = (&row[..actions], row[actions]);
            let shift = match self.readout {
                Readout::Dueling => value - policy.iter().sum::<f32>() / actions as f32,
                _ => 0.0,
            };
            let logits = policy.iter().map(|logit| logit + shift);
            outputs.logits.extend(logits.clone());
            outputs.values.push(match self.readout.is_q() {
                true => logits.fold(f32::MIN, f32::max),
                false => value * unit as f32 + mean as f32,
            });
        }
        outputs
    }

    /// For each row, the policy layer's outputs and then the value layer's.
    fn layers_by_row(&self, thoughts: &Tensor, outputs: usize) -> Vec<f32> {
        let width = thoughts.size()[1] as usize;
        let units = Vec::from_iter(self.units(width));
        let tasks = host::floats(thoughts).chunks(ROWS_PER_TASK * width);
        let parts = self.parameters.workers.map(tasks, |rows| {
            let mut part = Vec::with_capacity(ROWS_PER_TASK * outputs);
            for row in rows.chunks(width) {
                part.extend(units.iter().map(|(weights, bias)| dot(weights, row) + bias));
            }
            part
        });
        parts.concat()
    }

    /// The weights and bias of each of those outputs.
    fn units(&self, width: usize) -> impl Iterator<Item = (&[f32], f32)> {
        let leaf = |at| host::floats(&self.leaves[at]);
        let units = move |layer| leaf(layer).chunks(width).zip(leaf(layer + 1).iter().copied());
        [POLICY, VALUE].into_iter().flat_map(units)
    }

    /// The factor on the value layer's output, and what is then added.
    pub fn value_scale(&self) -> Option<(f64, f64)> {
        let scaling = self.returns.as_ref()?.scaling();
        Some((1.0 / scaling.scale.double_value(&[0]), scaling.mean.double_value(&[0])))
    }

    pub fn has_memory(&self) -> bool {
        self.leaves.len() > LSTM_INPUT
    }

    pub fn blank_memory(&self, games: usize) -> Memory {
        let blank =
            || Tensor::zeros([games as i64, 2 * CELLS], (Kind::Float, self.leaves[0].device()));
        Memory(self.has_memory().then(blank))
    }

    /// What the policy and the value see, one step on from `memory`.
    pub fn recall(&self, features: &Tensor, memory: &mut Memory) -> Tensor {
        if self.has_memory() {
            self.step(&self.linear(LSTM_INPUT, features), memory)
        } else {
            features.shallow_clone()
        }
    }

    /// [`Self::recall`] over time-major steps, each of which may end its game.
    pub fn unroll(&self, features: &Tensor, mut memory: Memory, ends_game: &[bool]) -> Tensor {
        let games = memory.0.as_ref().expect("an LSTM's memory").size()[0];
        let steps = self.linear(LSTM_INPUT, features).split(games, 0);
        let step = |(gates, ends_game): (&Tensor, &[bool])| {
            let output = self.step(gates, &mut memory);
            memory.forget(ends_game);
            output
        };
        Tensor::cat(
            &Vec::from_iter(steps.iter().zip(ends_game.chunks(games as usize)).map(step)),
            0,
        )
    }

    fn step(&self, gates: &Tensor, memory: &mut Memory) -> Tensor {
        let memory = memory.0.as_mut().expect("an LSTM's memory");
        lstm::step(gates, memory, &self.leaves[LSTM_STATE], &self.leaves[LSTM_STATE + 1])
    }

    /// Sets the heads' gradient and gives that of `features`.
    pub fn backward(&mut self, loss: &Tensor, features: &Tensor) -> Tensor {
        let inputs: Vec<_> = [features].into_iter().chain(&self.leaves).collect();
        let mut gradients = Tensor::run_backward(&[loss], &inputs, false, false);
        self.parameters.set_gradient(&gradients[1..]);
        gradients.swap_remove(0)
    }

    /// Whether [`Self::backward_from`] can be used.
    pub fn are_native(&self) -> bool {
        self.parameters.kernels.is_some() && !self.has_memory()
    }

    /// As [`Self::backward`], from the loss's `slopes`. Under a Q readout only the logits' count.
    pub fn backward_from(&mut self, slopes: &Outputs, features: &Tensor) -> Tensor {
        let unit = self.value_scale().map_or(1.0, |(unit, _)| unit as f32);
        let mut of_layers = Vec::new();
        for (logits, value) in slopes.rows().zip(&slopes.values) {
            let sum: f32 = logits.iter().sum();
            let (shift, value) = match self.readout {
                Readout::ActorCritic => (0.0, value * unit),
                Readout::Policy | Readout::Q => (0.0, 0.0),
                Readout::Dueling => (sum / logits.len() as f32, sum),
            };
            of_layers.extend(logits.iter().map(|slope| slope - shift).chain([value]));
        }
        let (level, workers) =
            (self.parameters.kernels.expect("kernels"), &self.parameters.workers);
        let (width, mut of_units) = (features.size()[1] as usize, Vec::new());
        let units = Vec::from_iter(self.units(width).map(|(weights, _)| weights));
        let of_features = host::matrix(slopes.values.len(), width, |of_features| {
            let rows = (host::floats(features), &of_layers[..]);
            of_units = linear::backward(level, &units, rows, of_features, workers);
        });

        let (policy, value) = of_units.split_at(of_units.len() - width - 1);
        let flat = host::floats_mut(self.parameters.flat_mut(Buffer::Gradient));
        let (weights, rest) = flat.split_at_mut(policy.len() / (width + 1) * width);
        let (biases, of_value) = rest.split_at_mut(rest.len() - value.len());
        let places = weights.chunks_mut(width).zip(biases);
        for ((weights, bias), unit) in places.zip(policy.chunks(width + 1)) {
            weights.copy_from_slice(&unit[..width]);
            *bias = unit[width];
        }
        of_value.copy_from_slice(value);
        of_features
    }
}

impl Outputs {
    /// Each observation's logits.
    pub fn rows(&self) -> std::slice::Chunks<'_, f32> {
        self.logits.chunks(self.logits.len() / self.values.len())
    }

    /// The logit of one action for each observation.
    pub fn of_actions(&self, actions: &[usize]) -> Vec<f32> {
        self.rows().zip(actions).map(|(logits, &action)| logits[action]).collect()
    }
}

impl Readout {
    pub fn is_q(self) -> bool {
        matches!(self, Self::Q | Self::Dueling)
    }

    pub fn has_value_layer(self) -> bool {
        matches!(self, Self::ActorCritic | Self::Dueling)
    }
}

/// In lanes, which the compiler turns into vectors.
fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, rest_of_a), (b, rest_of_b)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let mut sums = [0.0; 16];
    for (a, b) in a.iter().zip(b) {
        (0..16).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    sums.into_iter().chain(rest_of_a.iter().zip(rest_of_b).map(|(a, b)| a * b)).sum()
}
