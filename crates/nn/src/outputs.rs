//! What a network says, and how that is read from its policy and value layers.

use crate::histogram::Histograms;
use crate::interleave;

/// What the `policy` and `value` layers stand for. Under a Q readout, "logits" are action values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Readout {
    ActorCritic,
    /// The value layer starts at zero and is not [learnable](crate::Network::learnable). A gradient
    /// of the values still trains it, which is how a replica becomes TRPO's critic.
    Policy,
    /// The policy layer gives Q, and an observation's value is the largest.
    Q,
    /// The policy layer gives advantages `A`, the value layer `V`, and `Q = V + A - mean A`.
    Dueling,
    /// The policy layer gives a histogram of Q for each action.
    Histograms(Histograms),
}

/// What a network says of some observations, or the gradient of a loss in each of those numbers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outputs {
    /// `[rows, actions]`: logits, or action values.
    pub logits: Vec<f32>,
    /// `[rows]`, in units of reward.
    pub values: Vec<f32>,
}

/// A value or an action value is `unit` times what the network's layers give, plus `mean`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ValueScale {
    pub unit: f64,
    pub mean: f64,
}

impl ValueScale {
    pub const NONE: Self = Self { unit: 1.0, mean: 0.0 };

    /// Turns a standard score into units of reward.
    pub fn to_reward(self, score: f32) -> f32 {
        score * self.unit as f32 + self.mean as f32
    }

    /// Undoes [`Self::to_reward`].
    pub fn to_score(self, value: f32) -> f32 {
        (value - self.mean as f32) / self.unit as f32
    }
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

    /// See [`interleave`].
    pub fn interleave<'a>(groups: impl Iterator<Item = &'a Self> + Clone, steps: usize) -> Self {
        let logits = interleave(groups.clone().map(|it| &it.logits[..]), steps);
        Self { logits, values: interleave(groups.map(|it| &it.values[..]), steps) }
    }

    fn actions(&self) -> usize {
        self.logits.len().checked_div(self.values.len()).unwrap_or(1)
    }
}

impl Readout {
    pub fn is_q(self) -> bool {
        matches!(self, Self::Q | Self::Dueling | Self::Histograms(_))
    }

    pub fn has_value_layer(self) -> bool {
        matches!(self, Self::ActorCritic | Self::Dueling)
    }

    pub(crate) fn policy_outputs(self, actions: usize) -> usize {
        match self {
            Self::Histograms(histograms) => histograms.outputs(actions),
            _ => actions,
        }
    }

    /// Turns the plain outputs of the policy and value layers into one logit for each action, and a value.
    pub(crate) fn for_playing(self, heads: Outputs, actions: usize, scale: ValueScale) -> Outputs {
        let Self::Histograms(histograms) = self else { return self.forward(heads, scale) };
        let value = |row, action| histograms.bins.value(&histograms.logits(row, action));
        let logits = heads.rows().flat_map(|row| (0..actions).map(move |it| value(row, it)));
        Self::Q.forward(Outputs { logits: logits.collect(), values: heads.values.clone() }, scale)
    }

    /// Turns the policy and value layers' outputs into what a loss sees. The loss of histograms reads them as they are.
    pub(crate) fn forward(self, mut heads: Outputs, scale: ValueScale) -> Outputs {
        if let Self::Histograms(_) = self {
            return heads;
        }
        let actions = heads.actions();
        for (logits, value) in heads.logits.chunks_mut(actions).zip(&mut heads.values) {
            if self == Self::Dueling {
                let shift = *value - logits.iter().sum::<f32>() / actions as f32;
                logits.iter_mut().for_each(|logit| *logit += shift);
            }
            if self.is_q() {
                *value = logits[argmax(logits)];
                logits.iter_mut().for_each(|logit| *logit = scale.to_reward(*logit));
            }
            *value = scale.to_reward(*value);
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
        if let Self::Histograms(_) = self {
            return Outputs { values: vec![0.0; gradient.values.len()], ..gradient.clone() };
        }
        let (mut gradient, actions) = (gradient.clone(), heads.actions());
        let rows = gradient.logits.chunks_mut(actions).zip(&mut gradient.values);
        for ((logits, value), policy) in rows.zip(heads.rows()) {
            if !self.is_q() {
                *value *= scale.unit as f32;
                continue;
            }
            logits[argmax(policy)] += std::mem::take(value);
            logits.iter_mut().for_each(|logit| *logit *= scale.unit as f32);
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
