//! All that lies over the torso, always in f32: the LSTM if there is one, the policy and the value.

use tch::{Kind, Tensor};

use super::layers::Layout;
use super::lstm::{self, CELLS, Memory};
use super::moments::Moments;
use super::parameters::Parameters;

const POLICY: usize = 0;
const VALUE: usize = 2;
const LSTM_INPUT: usize = 4;
const LSTM_STATE: usize = 6;

pub struct Heads {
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

    pub fn new(parameters: Parameters, normalize_values: bool) -> Self {
        let returns = normalize_values.then(|| Moments::new("returns", &[1]));
        Self { leaves: parameters.leaves(), parameters, returns }
    }

    fn linear(&self, layer: usize, input: &Tensor) -> Tensor {
        input.linear(&self.leaves[layer], Some(&self.leaves[layer + 1]))
    }

    /// `[N, actions]`, from the torso's features or the LSTM's output.
    pub fn logits(&self, thoughts: &Tensor) -> Tensor {
        self.linear(POLICY, thoughts)
    }

    /// `[N]`, in units of reward.
    pub fn values(&self, thoughts: &Tensor) -> Tensor {
        let values = self.linear(VALUE, thoughts).squeeze_dim(1);
        match self.value_scale() {
            Some((unit, mean)) => values * unit + mean,
            None => values,
        }
    }

    /// The factor on the value layer's output, and what is then added.
    pub fn value_scale(&self) -> Option<(f64, f64)> {
        let scaling = self.returns.as_ref()?.scaling();
        Some((1.0 / scaling.scale.double_value(&[0]), scaling.mean.double_value(&[0])))
    }

    /// Moves the value's scale towards `returns`, and gives the unit to measure its errors in.
    pub fn study_returns(&mut self, returns: &[f32]) -> f64 {
        if let Some(moments) = &mut self.returns {
            moments.add(&Tensor::from_slice(returns).unsqueeze(1));
        }
        self.value_scale().map_or(1.0, |(unit, _)| unit)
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
}
