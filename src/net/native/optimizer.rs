//! [`Rule::apply`] with the clip, as one pass over the weights.

use super::simd::{Level, vectorised};
use crate::net::optimizer::NEGLIGIBLE;
use crate::net::{Rule, Step};

/// An update's numbers. Each rule is `weight -= rate * direction / (sqrt(m + inner) + outer)`.
#[derive(Clone, Copy)]
pub struct Update {
    scale: f32,
    rate: f32,
    /// The new gradient's share in each running mean. Without a mean, it is the direction itself.
    mean_share: Option<f32>,
    square_share: f32,
    inner_epsilon: f32,
    outer_epsilon: f32,
}

impl Update {
    pub fn new(rule: Rule, step: &Step) -> Self {
        let (rate, mean_decay, decay, inner, outer) = match rule {
            Rule::Adam { beta1, beta2, epsilon } => {
                let (rate, epsilon) = step.debiased(beta1, beta2, epsilon);
                (rate, Some(beta1), beta2, 0.0, epsilon)
            }
            Rule::RmsProp { alpha, epsilon } => (step.rate, None, alpha, 0.0, epsilon),
            Rule::RmsPropTf { alpha, epsilon } => (step.rate, None, alpha, epsilon, 0.0),
        };
        Self {
            scale: step.scale.double_value(&[]) as f32,
            rate: rate as f32,
            mean_share: mean_decay.map(|decay| (1.0 - decay) as f32),
            square_share: (1.0 - decay) as f32,
            inner_epsilon: inner as f32,
            outer_epsilon: outer as f32,
        }
    }

    /// Takes matching stretches of the buffers, in the order of [`crate::net::Buffer`].
    pub fn apply(self, level: Level, [weights, gradient, mean, mean_square]: [&mut [f32]; 4]) {
        let triples = weights.iter_mut().zip(&*gradient).zip(mean_square);
        vectorised!(level, |_| match self.mean_share {
            Some(share) => {
                for (((weight, gradient), mean_square), mean) in triples.zip(mean) {
                    let gradient = gradient * self.scale;
                    *mean = blend(*mean, gradient, share);
                    *weight -= *mean * self.step_size(gradient, mean_square);
                }
            }
            None => {
                for ((weight, gradient), mean_square) in triples {
                    let gradient = gradient * self.scale;
                    *weight -= gradient * self.step_size(gradient, mean_square);
                }
            }
        })
    }

    #[inline(always)]
    fn step_size(self, gradient: f32, mean_square: &mut f32) -> f32 {
        *mean_square = blend(*mean_square, gradient * gradient, self.square_share);
        self.rate / ((*mean_square + self.inner_epsilon).sqrt() + self.outer_epsilon)
    }
}

#[inline(always)]
fn blend(mean: f32, value: f32, share: f32) -> f32 {
    let mean = mean + (value - mean) * share;
    if mean.abs() < NEGLIGIBLE as f32 { 0.0 } else { mean }
}
