//! What a network says, and how that is read from its policy and value layers.

use crate::histogram::{self, BINS};

/// What the `policy` and `value` layers stand for. Under a Q readout, "logits" are action values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Readout {
    ActorCritic,
    /// The value layer starts at zero and is not [learnable](crate::Network::learnable). A gradient
    /// of the values still trains it, which is how a replica becomes TRPO's critic.
    Policy,
    /// The policy layer gives Q, and an observation's value is the largest.
    Q,
    /// The same, with `Q = V + A - mean A`.
    Dueling,
    /// The policy layer gives the logits of a [`histogram`] of Q for each action. If it is `dueling`,
    /// it gives one histogram's and then the actions' advantages: see [`histogram::tilted`].
    Histograms {
        dueling: bool,
    },
}

/// What a network says of some observations, or the gradient of a loss in each of those numbers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outputs {
    /// `[rows, actions]`: logits, or action values.
    pub logits: Vec<f32>,
    /// `[rows]`, in units of reward.
    pub values: Vec<f32>,
}

/// A value is `unit` times the value layer's output, plus `mean`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ValueScale {
    pub unit: f64,
    pub mean: f64,
}

impl Outputs {
    /// Zeros in the same shape, from which to build a gradient.
    pub fn zeros_like(&self) -> Self {
        Self { logits: vec![0.0; self.logits.len()], values: vec![0.0; self.values.len()] }
    }

    /// Each observation's logits.
    pub fn rows(&self) -> std::slice::Chunks<'_, f32> {
        self.logits.chunks(self.actions())
    }

    pub fn rows_mut(&mut self) -> std::slice::ChunksMut<'_, f32> {
        let actions = self.actions();
        self.logits.chunks_mut(actions)
    }

    /// The logit of one action for each observation.
    pub fn of_actions(&self, actions: &[usize]) -> Vec<f32> {
        self.rows().zip(actions).map(|(logits, &action)| logits[action]).collect()
    }

    /// Adds the rows of `more` after these.
    pub fn append(&mut self, more: &Self) {
        self.logits.extend(&more.logits);
        self.values.extend(&more.values);
    }

    fn actions(&self) -> usize {
        self.logits.len().checked_div(self.values.len()).unwrap_or(1)
    }
}

impl Readout {
    pub fn is_q(self) -> bool {
        matches!(self, Self::Q | Self::Dueling | Self::Histograms { .. })
    }

    pub fn has_value_layer(self) -> bool {
        matches!(self, Self::ActorCritic | Self::Dueling)
    }

    pub(crate) fn policy_outputs(self, actions: usize) -> usize {
        match self {
            Self::Histograms { dueling: true } => BINS + actions,
            Self::Histograms { dueling: false } => BINS * actions,
            _ => actions,
        }
    }

    /// Turns what [`Self::forward`] gave into one logit for each action.
    pub(crate) fn for_playing(self, outputs: Outputs) -> Outputs {
        let Self::Histograms { .. } = self else { return outputs };
        let logits = outputs.logits.chunks(BINS).map(histogram::value).collect();
        Self::Q.forward(Outputs { logits, ..outputs }, ValueScale { unit: 1.0, mean: 0.0 })
    }

    /// Turns the plain outputs of the policy and value layers into those that a loss sees.
    pub(crate) fn forward(self, mut heads: Outputs, scale: ValueScale) -> Outputs {
        if let Self::Histograms { dueling } = self {
            if dueling {
                heads.logits =
                    Vec::from_iter(heads.rows().flat_map(histogram::tilted)).into_flattened();
            }
            return heads;
        }
        let actions = heads.actions();
        for (logits, value) in heads.logits.chunks_mut(actions).zip(&mut heads.values) {
            if self == Self::Dueling {
                let shift = *value - logits.iter().sum::<f32>() / actions as f32;
                logits.iter_mut().for_each(|logit| *logit += shift);
            }
            *value = match self.is_q() {
                true => logits[argmax(logits)],
                false => *value * scale.unit as f32 + scale.mean as f32,
            };
        }
        heads
    }

    /// Turns the gradient of the network's outputs into that of `heads`.
    pub(crate) fn backward(
        self,
        heads: &Outputs,
        gradient: &Outputs,
        scale: ValueScale,
    ) -> Outputs {
        if let Self::Histograms { dueling } = self {
            let logits = match dueling {
                true => gradient.rows().flat_map(histogram::gradient_before_tilt).collect(),
                false => gradient.logits.clone(),
            };
            return Outputs { logits, values: vec![0.0; gradient.values.len()] };
        }
        let (mut gradient, actions) = (gradient.clone(), heads.actions());
        let rows = gradient.logits.chunks_mut(actions).zip(&mut gradient.values);
        for ((logits, value), policy) in rows.zip(heads.rows()) {
            if !self.is_q() {
                *value *= scale.unit as f32;
                continue;
            }
            logits[argmax(policy)] += std::mem::take(value);
            if self == Self::Dueling {
                *value = logits.iter().sum();
                logits.iter_mut().for_each(|logit| *logit -= *value / actions as f32);
            }
        }
        gradient
    }
}

fn argmax(numbers: &[f32]) -> usize {
    (1..numbers.len()).fold(0, |best, at| if numbers[at] > numbers[best] { at } else { best })
}
