//! Action distributions: what a policy's outputs mean in each kind of action space. A loss that is
//! written with [`Distribution`] serves them all.

mod categorical;
mod gaussian;

use paac_env::{ActionSpace, EnvAction};

use crate::random::Stream;
use categorical::Categorical;
pub use gaussian::Gaussian;

/// `pi(.|s)` for one observation. Gradients are in the outputs that it was made of.
pub trait Distribution {
    fn sample(&self, random: &mut Stream) -> EnvAction;

    /// The most likely action.
    fn mode(&self) -> EnvAction;

    /// Each choice's probability, or each real number's mean.
    fn mean(&self) -> Vec<f32>;

    fn log_probability(&self, action: &EnvAction) -> f32;

    fn entropy(&self) -> f32;

    /// `KL(self || other)`, where `other` is the distribution of these outputs.
    fn kl_divergence(&self, outputs: &[f32]) -> f32;

    /// Adds `weight` times the gradient of [`Self::log_probability`].
    fn add_log_probability_gradient(&self, action: &EnvAction, weight: f32, gradients: &mut [f32]);

    /// Adds `weight` times the gradient of [`Self::entropy`].
    fn add_entropy_gradient(&self, weight: f32, gradients: &mut [f32]);

    /// The Fisher matrix, which is the Hessian of the KL divergence, times `vector`.
    fn fisher_product(&self, vector: &[f32]) -> Vec<f32>;
}

/// The distribution of one observation's `outputs`, which other code calls its logits.
pub fn of<'a>(space: &'a ActionSpace, outputs: &'a [f32]) -> Box<dyn Distribution + 'a> {
    match space {
        ActionSpace::Box { .. } => Box::new(Gaussian::of(outputs)),
        _ => Box::new(Categorical::of(space.factors(), outputs)),
    }
}
