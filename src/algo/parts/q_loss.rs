//! The heads that give action values, and the losses that move those towards their targets.

use clap::{ArgAction::Set, Args};
use paac_nn::histogram::{self, BINS};
use paac_nn::{Network, Outputs, Readout};
use serde::{Deserialize, Serialize};

use super::loss::Loss;
use super::policy::LogSoftmax;

/// The names of [`q_loss`]'s terms, and then of the gradient's norm.
pub const STATISTICS: &[&str] = &["q_loss", "q_mean", "gradient_norm"];

#[derive(Args, Clone, Debug, Serialize, Deserialize)]
#[command(next_help_heading = "Action values")]
pub struct HeadSettings {
    /// Q = V + A - mean A; under --hl-gauss, A tilts one histogram that all actions share
    #[arg(long, default_value = "false")]
    #[arg(value_name = "BOOL", action = Set, num_args = 0..=1, default_missing_value = "true")]
    pub dueling: bool,

    /// Learn each action value as a histogram, by cross-entropy; it holds values up to 100 either way
    #[arg(long, default_value = "false")]
    #[arg(value_name = "BOOL", action = Set, num_args = 0..=1, default_missing_value = "true")]
    pub hl_gauss: bool,
}

impl HeadSettings {
    pub fn readout(&self) -> Readout {
        match (self.hl_gauss, self.dueling) {
            (true, dueling) => Readout::Histograms { dueling },
            (false, true) => Readout::Dueling,
            (false, false) => Readout::Q,
        }
    }
}

/// The loss that suits the network's readout, on its recorded rows. Its terms are that and `Q(s, a)`.
pub fn q_loss(network: &Network, actions: &[usize], targets: &[f32], huber_delta: f32) -> Loss<2> {
    let outputs = network.recorded_outputs();
    match network.spec().readout {
        Readout::Histograms { .. } => hl_gauss_loss(&outputs, actions, targets),
        _ => huber_loss(&outputs, actions, targets, huber_delta),
    }
}

/// With `e = Q(s, a) - target`: `e^2 / 2` up to `|e| = delta`, and then `delta (|e| - delta / 2)`.
pub fn huber_loss(outputs: &Outputs, actions: &[usize], targets: &[f32], delta: f32) -> Loss<2> {
    Loss::mean(outputs, |row| {
        let action = actions[row.index];
        let error = row.logits[action] - targets[row.index];
        let clamped = error.clamp(-delta, delta);
        row.logit_gradients[action] = clamped;
        let loss = clamped * (error - clamped / 2.0);
        (loss, [loss, row.logits[action]])
    })
}

/// The cross-entropy of the action's histogram against the smoothed target.
pub fn hl_gauss_loss(outputs: &Outputs, actions: &[usize], targets: &[f32]) -> Loss<2> {
    Loss::mean(outputs, |row| {
        let bins = actions[row.index] * BINS..(actions[row.index] + 1) * BINS;
        let (logits, gradients) = (&row.logits[bins.clone()], &mut row.logit_gradients[bins]);
        let (predicted, target) = (LogSoftmax::of(logits), histogram::smoothed(targets[row.index]));
        for ((gradient, p), wanted) in
            gradients.iter_mut().zip(predicted.probabilities()).zip(target)
        {
            *gradient = p - wanted;
        }
        let loss = predicted.0.iter().zip(target).map(|(log, wanted)| -wanted * log).sum();
        (loss, [loss, histogram::value(logits)])
    })
}
