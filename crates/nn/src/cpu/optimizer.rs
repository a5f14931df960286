//! An optimiser's step with the clip, as one pass over the weights.

use super::prefetch::Region;
use super::simd::{Level, vectorised};
use crate::Optimizer;
use crate::optimizer::{NEGLIGIBLE, OptimizerStep};

/// Before each run of this many numbers, the run that lies this far ahead is prefetched.
const RUN: usize = 64;
const AHEAD_BYTES: usize = 2048;

/// A step's numbers. Each optimiser is `weight -= rate * direction / (sqrt(m + inner) + outer)`.
#[derive(Clone, Copy)]
pub struct FusedStep {
    scale: f32,
    rate: f32,
    /// The new gradient's share in each running mean. Without a mean, the gradient is the direction.
    mean_share: Option<f32>,
    square_share: f32,
    inner_epsilon: f32,
    outer_epsilon: f32,
}

impl FusedStep {
    pub fn new(step: OptimizerStep) -> Self {
        let (rate, mean_decay, decay, inner, outer) = match step.optimizer {
            Optimizer::Adam { beta1, beta2, epsilon }
            | Optimizer::Muon { beta1, beta2, epsilon } => {
                let (rate, epsilon) = step.debiased(beta1, beta2, epsilon);
                (rate, Some(beta1), beta2, 0.0, epsilon)
            }
            Optimizer::RmsProp { alpha, epsilon } => (step.rate, None, alpha, 0.0, epsilon),
            Optimizer::RmsPropTf { alpha, epsilon } => (step.rate, None, alpha, epsilon, 0.0),
        };
        Self {
            scale: step.scale,
            rate: rate as f32,
            mean_share: mean_decay.map(|decay| (1.0 - decay) as f32),
            square_share: (1.0 - decay) as f32,
            inner_epsilon: inner as f32,
            outer_epsilon: outer as f32,
        }
    }

    /// Takes matching stretches of the buffers, in the order of [`crate::Buffer`]. The mean's is
    /// empty if the optimiser has none.
    pub fn apply(self, level: Level, mut buffers: [&mut [f32]; 4]) {
        vectorised!(level, |_| while !buffers[0].is_empty() {
            let length = RUN.min(buffers[0].len());
            let runs = buffers.each_mut().map(|it| it.split_off_mut(..length).unwrap_or_default());
            // The step waits for memory, and the processor's own prefetcher stops at each page.
            runs.iter().for_each(|run| Region::of(run).moved(AHEAD_BYTES).fetch_now());
            self.apply_to_run(runs);
        })
    }

    #[inline(always)]
    fn apply_to_run(self, [weights, gradient, mean, mean_square]: [&mut [f32]; 4]) {
        let triples = weights.iter_mut().zip(&*gradient).zip(mean_square);
        match self.mean_share {
            Some(share) => {
                for (((weight, gradient), mean_square), mean) in triples.zip(mean) {
                    let gradient = gradient * self.scale;
                    *mean = running_mean(*mean, gradient, share);
                    *weight -= *mean * self.step_size(gradient, mean_square);
                }
            }
            None => {
                for ((weight, gradient), mean_square) in triples {
                    let gradient = gradient * self.scale;
                    *weight -= gradient * self.step_size(gradient, mean_square);
                }
            }
        }
    }

    #[inline(always)]
    fn step_size(self, gradient: f32, mean_square: &mut f32) -> f32 {
        *mean_square = running_mean(*mean_square, gradient * gradient, self.square_share);
        self.rate / ((*mean_square + self.inner_epsilon).sqrt() + self.outer_epsilon)
    }
}

#[inline(always)]
fn running_mean(mean: f32, value: f32, share: f32) -> f32 {
    let mean = mean + (value - mean) * share;
    if mean.abs() < NEGLIGIBLE as f32 { 0.0 } else { mean }
}
