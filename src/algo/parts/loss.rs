//! A loss with its gradient, and the optimiser step that descends it.

use paac_nn::{Network, Outputs};

use crate::distributed::Communicator;
use crate::phases::{Phase, Stopwatch};

/// What a loss function gives. Tests check each one's gradient against finite differences.
pub struct Loss<const TERMS: usize> {
    #[cfg_attr(not(test), expect(dead_code, reason = "the logs show the terms"))]
    pub value: f32,
    /// The means over the rows that the logs show.
    pub terms: [f32; TERMS],
    /// The derivative of `value` in each of the network's outputs.
    pub gradient: Outputs,
}

impl<const TERMS: usize> Loss<TERMS> {
    /// The mean over the rows of a loss that `of_row` gives for each.
    pub fn mean(outputs: &Outputs, mut of_row: impl FnMut(Row) -> (f32, [f32; TERMS])) -> Self {
        let (mut gradient, rows) = (outputs.zeros_like(), outputs.values.len());
        let (mut sum, mut sums) = (0.0, [0.0; TERMS]);
        let logit_gradients = gradient.logits.chunks_mut(outputs.logits.len() / rows);
        for (index, (logits, logit_gradients)) in outputs.rows().zip(logit_gradients).enumerate() {
            let (value, value_gradient) = (outputs.values[index], &mut gradient.values[index]);
            let (loss, terms) =
                of_row(Row { index, logits, value, logit_gradients, value_gradient });
            sum += f64::from(loss);
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += f64::from(term));
        }
        gradient.logits.iter_mut().chain(&mut gradient.values).for_each(|it| *it /= rows as f32);
        let mean = |sum: f64| (sum / rows as f64) as f32;
        Self { value: mean(sum), terms: sums.map(mean), gradient }
    }
}

/// One observation's outputs, and the places for the gradient of its loss, which start at zero.
pub struct Row<'a> {
    pub index: usize,
    pub logits: &'a [f32],
    pub value: f32,
    pub logit_gradients: &'a mut [f32],
    pub value_gradient: &'a mut f32,
}

/// Backpropagation, the all-reduce over ranks, the clip to a global norm, and the optimiser's step.
pub struct GradientStep {
    clip: f64,
    communicator: Communicator,
    /// The all-reduce's input. It is kept, since fresh memory is slow.
    sent: Vec<f32>,
}

impl GradientStep {
    pub fn new(clip: f64, communicator: Communicator) -> Self {
        Self { clip, communicator, sent: Vec::new() }
    }

    /// Steps down the `gradient` of a mean over the recorded rows, and gives the unclipped norm.
    pub fn descend(
        &mut self,
        network: &mut Network,
        gradient: &Outputs,
        rate: f64,
        watch: &mut Stopwatch,
    ) -> f32 {
        network.backward(gradient);
        if self.communicator != Communicator::SOLO {
            self.average_over_ranks(network, gradient.values.len());
        }
        watch.lap(Phase::Backward);
        let norm = network.clip_and_step(self.clip, rate);
        watch.lap(Phase::Optimize);
        norm
    }

    /// Ranks may have unequal numbers of rows, so each counts by its share of them.
    fn average_over_ranks(&mut self, network: &mut Network, rows: usize) {
        let share = rows as f32 / self.communicator.gather(rows).iter().sum::<usize>() as f32;
        network.edit_gradient(|gradient| {
            self.sent.clear();
            self.sent.extend(gradient.iter().map(|it| it * share));
            self.communicator.sum(&self.sent, gradient);
        });
    }
}
