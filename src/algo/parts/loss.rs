//! A loss with its gradient, and the optimiser step that descends it.

use paac_nn::{Network, Outputs};
use paac_pool::Workers;

use crate::distributed::Communicator;
use crate::phases::{Phase, Stopwatch};

/// A worker takes this many rows of a loss at a time.
const ROWS_PER_TASK: usize = 32;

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
    pub fn mean(outputs: &Outputs, of_row: impl Fn(Row) -> (f32, [f32; TERMS]) + Sync) -> Self {
        Self::mean_on(&Workers::new(1).expect("no thread is started"), outputs, of_row)
    }

    /// As [`Self::mean`], with the rows shared among some `workers`.
    pub fn mean_on(
        workers: &Workers,
        outputs: &Outputs,
        of_row: impl Fn(Row) -> (f32, [f32; TERMS]) + Sync,
    ) -> Self {
        let (mut gradient, rows) = (outputs.zeros_like(), outputs.values.len());
        let width = outputs.logits.len() / rows;
        let tasks = gradient.logits.chunks_mut(ROWS_PER_TASK * width);
        let tasks = tasks.zip(gradient.values.chunks_mut(ROWS_PER_TASK)).enumerate();
        let losses = workers.map(tasks, |(task, (of_logits, of_values))| {
            let mut losses = Vec::with_capacity(ROWS_PER_TASK);
            let gradients = of_logits.chunks_mut(width).zip(&mut *of_values);
            for (index, (logit_gradients, value_gradient)) in
                (task * ROWS_PER_TASK..).zip(gradients)
            {
                let (logits, value) =
                    (&outputs.logits[index * width..][..width], outputs.values[index]);
                losses.push(of_row(Row { index, logits, value, logit_gradients, value_gradient }));
            }
            of_logits.iter_mut().chain(of_values).for_each(|it| *it /= rows as f32);
            losses
        });
        let (mut sum, mut sums) = (0.0, [0.0; TERMS]);
        for (loss, terms) in losses.into_iter().flatten() {
            sum += f64::from(loss);
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += f64::from(term));
        }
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
        let [all_rows] = self.communicator.totals([rows as f64]);
        let share = rows as f32 / all_rows as f32;
        network.edit_gradient(|gradient| {
            self.sent.clear();
            self.sent.extend(gradient.iter().map(|it| it * share));
            self.communicator.sum(&self.sent, gradient);
        });
    }
}
