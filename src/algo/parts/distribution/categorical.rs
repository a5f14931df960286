//! An independent softmax for each factor of an action. A `Discrete` space has one factor.

use std::ops::Range;

use paac_env::EnvAction;

use super::Distribution;
use crate::algo::parts::policy::{LogSoftmax, Policy, argmax};
use crate::random::Stream;

pub struct Categorical<'a> {
    logits: &'a [f32],
    /// Each factor's place among the logits, and its distribution.
    factors: Vec<(Range<usize>, LogSoftmax)>,
}

impl<'a> Categorical<'a> {
    /// `sizes` holds each factor's number of choices.
    pub fn of(sizes: &[usize], logits: &'a [f32]) -> Self {
        let mut end = 0;
        let factor = |size: &usize| {
            let place = end..end + size;
            end = place.end;
            (place.clone(), LogSoftmax::of(&logits[place]))
        };
        Self { logits, factors: sizes.iter().map(factor).collect() }
    }

    fn logits_of_each(&self) -> impl Iterator<Item = &[f32]> {
        self.factors.iter().map(|(place, _)| &self.logits[place.clone()])
    }
}

impl Distribution for Categorical<'_> {
    fn sample(&self, random: &mut Stream) -> EnvAction {
        self.logits_of_each().map(|logits| Policy::softmax(logits, 1.0).sample(random)).collect()
    }

    fn mode(&self) -> EnvAction {
        self.logits_of_each().map(argmax).collect()
    }

    fn mean(&self) -> Vec<f32> {
        self.logits_of_each().flat_map(|logits| Policy::softmax(logits, 1.0).0).collect()
    }

    fn log_probability(&self, action: &EnvAction) -> f32 {
        self.factors.iter().zip(action.choices()).map(|((_, it), &choice)| it.0[choice]).sum()
    }

    fn entropy(&self) -> f32 {
        self.factors.iter().map(|(_, factor)| factor.entropy()).sum()
    }

    fn kl_divergence(&self, logits: &[f32]) -> f32 {
        let other = |place: &Range<usize>| LogSoftmax::of(&logits[place.clone()]);
        self.factors.iter().map(|(place, factor)| factor.kl_divergence(&other(place))).sum()
    }

    fn add_log_probability_gradient(&self, action: &EnvAction, weight: f32, gradients: &mut [f32]) {
        for ((place, factor), &choice) in self.factors.iter().zip(action.choices()) {
            factor.add_log_probability_gradient(choice, weight, &mut gradients[place.clone()]);
        }
    }

    fn add_entropy_gradient(&self, weight: f32, gradients: &mut [f32]) {
        for (place, factor) in &self.factors {
            factor.add_entropy_gradient(weight, &mut gradients[place.clone()]);
        }
    }

    /// A factor's matrix is `diag(p) - p p'`.
    fn fisher_product(&self, vector: &[f32]) -> Vec<f32> {
        let mut product = Vec::new();
        for (place, factor) in &self.factors {
            let pairs = || factor.probabilities().zip(&vector[place.clone()]);
            let mean: f32 = pairs().map(|(p, u)| p * u).sum();
            product.extend(pairs().map(|(p, u)| p * (u - mean)));
        }
        product
    }
}
