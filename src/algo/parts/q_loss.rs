//! The heads that give action values, and the losses that move those towards their targets.

use clap::Args;
use paac_nn::histogram::{BINS, Bins, Histograms};
use paac_nn::{Network, Outputs, Readout, ValueScale};
use paac_pool::Workers;
use serde::{Deserialize, Serialize};

use super::loss::Loss;
use super::policy::LogSoftmax;
use super::returns::ValueSettings;
use crate::settings::{Declare, Role};

/// The names of [`q_loss`]'s terms, and then of the gradient's norm.
pub const STATISTICS: &[&str] = &["q_loss", "q_mean", "gradient_norm"];

#[derive(Args, Clone, Debug, Serialize, Deserialize)]
#[command(next_help_heading = "Action values")]
pub struct HeadSettings {
    /// Q = V + A - mean A; under --hl-gauss, A tilts one histogram that all actions share
    #[arg(long, switch = false, role = Role::Network)]
    pub dueling: bool,

    /// Learn each action value as a histogram, by cross-entropy; without --normalize-values it holds values up to 100 either way
    #[arg(long, switch = false, role = Role::Network)]
    pub hl_gauss: bool,

    /// The bins of those histograms; only agents that were stored with symlog need it
    #[arg(long, value_name = "KIND", ignore_case = true, default_value = "asinh")]
    #[arg(role = Role::Fixed, needs("hl_gauss", |it| it == true))]
    pub hl_gauss_bins: Bins,

    #[command(flatten)]
    #[serde(flatten)]
    pub values: ValueSettings,
}

impl HeadSettings {
    pub fn readout(&self) -> Readout {
        match (self.hl_gauss, self.dueling) {
            (true, dueling) => {
                Readout::Histograms(Histograms { bins: self.hl_gauss_bins, dueling })
            }
            (false, true) => Readout::Dueling,
            (false, false) => Readout::Q,
        }
    }
}

/// The action that each row took, and what its value should be.
pub struct QTargets<'a> {
    pub actions: &'a [usize],
    pub values: &'a [f32],
    /// Errors are measured in this scale's unit.
    pub scale: ValueScale,
}

/// The loss that suits the network's readout, on its recorded rows. Its terms are that and `Q(s, a)`.
pub fn q_loss(network: &Network, actions: &[usize], values: &[f32], huber_delta: f32) -> Loss<2> {
    let targets = QTargets { actions, values, scale: network.value_scale() };
    let outputs = network.recorded_outputs();
    match network.spec().readout {
        Readout::Histograms(histograms) => {
            hl_gauss_loss(&outputs, &targets, histograms, network.workers())
        }
        _ => huber_loss(&outputs, &targets, huber_delta),
    }
}

/// With `e = (Q(s, a) - target) / unit`: `e^2 / 2` up to `|e| = delta`, and then
/// `delta (|e| - delta / 2)`.
pub fn huber_loss(outputs: &Outputs, targets: &QTargets, delta: f32) -> Loss<2> {
    let unit = targets.scale.unit as f32;
    Loss::mean(outputs, |row| {
        let action = targets.actions[row.index];
        let error = (row.logits[action] - targets.values[row.index]) / unit;
        let clamped = error.clamp(-delta, delta);
        row.logit_gradients[action] = clamped / unit;
        let loss = clamped * (error - clamped / 2.0);
        (loss, [loss, row.logits[action]])
    })
}

/// The cross-entropy of the action's histogram against the smoothed target.
///
/// Under dueling, the advantages follow the error of the histogram's mean instead. The cross-entropy
/// would fit each action's mean of the bins' centres, and so prefer a sure 3 to 50 one time in five.
pub fn hl_gauss_loss(
    outputs: &Outputs,
    targets: &QTargets,
    histograms: Histograms,
    workers: &Workers,
) -> Loss<2> {
    let (Histograms { bins, dueling }, scale) = (histograms, targets.scale);
    Loss::mean_on(workers, outputs, |row| {
        let action = targets.actions[row.index];
        let logits = histograms.logits(row.logits, action);
        let (predicted, value) = (LogSoftmax::of(&logits), bins.value(&logits));
        let wanted = bins.smoothed(scale.to_score(targets.values[row.index]));

        let first_bin = if dueling { 0 } else { action * BINS };
        let (of_bins, of_advantages) = row.logit_gradients[first_bin..].split_at_mut(BINS);
        for ((gradient, p), wanted) in of_bins.iter_mut().zip(predicted.probabilities()).zip(wanted)
        {
            *gradient = p - wanted;
        }
        if dueling {
            let error: f32 = of_bins.iter().zip(bins.support()).map(|(p, it)| p * it).sum();
            let of_tilt = error * bins.slope_at(value);
            of_advantages.fill(-of_tilt / of_advantages.len() as f32);
            of_advantages[action] += of_tilt;
        }
        let loss = predicted.0.iter().zip(wanted).map(|(log, wanted)| -wanted * log).sum();
        (loss, [loss, scale.to_reward(value)])
    })
}
