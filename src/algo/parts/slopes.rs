//! Two losses with their derivatives in closed form, for the native back end.
//!
//! On tensors this small, autograd's overhead is a millisecond an update in which other workers wait.
//! The same losses in libtorch are the reference: change both, or train with `--backend torch`.

use super::policy::Policy;
use crate::algo::paac::LossWeights;
use crate::net::Outputs;

/// The three [`crate::algo::paac::loss_terms`], with values in `unit`s, and the slopes of their total.
pub fn of_actor_critic(
    outputs: &Outputs,
    (actions, returns): (&[i64], &[f32]),
    unit: f32,
    weights: LossWeights,
) -> ([f32; 3], Outputs) {
    let (mut sums, mut slopes, rows) = ([0.0; 3], Outputs::default(), actions.len() as f32);
    let (share, beta) = (weights.scale as f32 / rows, weights.entropy as f32);
    for (row, logits) in outputs.rows().enumerate() {
        let log_policy = Vec::from_iter(Policy::log_softmax(logits));
        let entropy: f32 = log_policy.iter().map(|log| -log.exp() * log).sum();
        let advantage = (returns[row] - outputs.values[row]) / unit;
        let action = actions[row] as usize;
        slopes.logits.extend(log_policy.iter().enumerate().map(|(at, log)| {
            let (chance, taken) = (log.exp(), f32::from(at == action));
            share * (advantage * (chance - taken) + beta * chance * (log + entropy))
        }));
        slopes.values.push(share * weights.value as f32 * -2.0 * advantage / unit);
        let terms = [-log_policy[action] * advantage, advantage * advantage, entropy];
        sums = [0, 1, 2].map(|at| sums[at] + terms[at]);
    }
    (sums.map(|sum| sum / rows), slopes)
}

/// The means of the Huber loss and of the `actions`' values, and the slopes of that loss.
pub fn of_huber(
    outputs: &Outputs,
    (actions, targets): (&[i64], &[f32]),
    delta: f32,
) -> ([f32; 2], Outputs) {
    let (mut sums, mut slopes, rows) = ([0.0; 2], Outputs::default(), actions.len() as f32);
    for ((q, &action), target) in outputs.rows().zip(actions).zip(targets) {
        let action = action as usize;
        let error = q[action] - target;
        let held = error.clamp(-delta, delta);
        slopes.logits.extend((0..q.len()).map(|at| if at == action { held / rows } else { 0.0 }));
        slopes.values.push(0.0);
        sums = [sums[0] + held * (error - held / 2.0), sums[1] + q[action]];
    }
    (sums.map(|sum| sum / rows), slopes)
}
