//! Mirrored Gaussian perturbations of a network's weights. They are drawn again from their seeds
//! whenever they are needed, so no worker or rank ever sends one to another.

use rand::RngExt;
use rand_distr::StandardNormal;

use crate::random::{self, Purpose};
use paac_nn::{Buffer, Network};
use paac_pool::Workers;

/// Each stretch of this many weights has its own random stream, so that threads can share the work.
const STRETCH: usize = 16_384;

/// Fills a stretch of a pair's noise, given the pair's number and the stretch's.
pub type Noise = Box<dyn Fn(usize, usize, &mut [f32]) + Sync>;

/// Member `2k` is the centre plus `sigma` times the k-th noise, and member `2k + 1` is minus that.
pub struct Perturbations {
    centre: Vec<f32>,
    learnable: Vec<f32>,
    sigma: f32,
    noise: Noise,
}

pub fn gaussian(seed: u64, generation: u64, agent: usize) -> Noise {
    Box::new(move |pair, stretch, noise| {
        let mut random =
            random::stream(seed, Purpose::Perturbation { generation, agent, pair }, stretch);
        noise.fill_with(|| random.sample(StandardNormal));
    })
}

impl Perturbations {
    pub fn around(network: &Network, sigma: f32, noise: Noise) -> Self {
        Self { centre: network.read(Buffer::Weights), learnable: network.learnable(), sigma, noise }
    }

    pub fn member(&self, member: usize) -> Vec<f32> {
        let (mut weights, sign) = (self.centre.clone(), [1.0, -1.0][member % 2]);
        for (stretch, weights) in weights.chunks_mut(STRETCH).enumerate() {
            self.add_noise(member / 2, sign * self.sigma, stretch, weights);
        }
        weights
    }

    /// The gradient of the loss `-fitness`, estimated as `-mean(fitness * noise) / sigma`.
    pub fn gradient(&self, fitness: &[f32], workers: &Workers) -> Vec<f32> {
        let mut gradient = vec![0.0; self.centre.len()];
        workers.for_each(gradient.chunks_mut(STRETCH).enumerate(), |(stretch, sums)| {
            for (pair, [plus, minus]) in fitness.as_chunks().0.iter().enumerate() {
                let factor = (minus - plus) / (fitness.len() as f32 * self.sigma);
                self.add_noise(pair, factor, stretch, sums);
            }
        });
        gradient
    }

    fn add_noise(&self, pair: usize, factor: f32, stretch: usize, sums: &mut [f32]) {
        let mut noise = vec![0.0; sums.len()];
        (self.noise)(pair, stretch, &mut noise);
        for ((sum, noise), learnable) in
            sums.iter_mut().zip(noise).zip(&self.learnable[stretch * STRETCH..])
        {
            *sum += factor * learnable * noise;
        }
    }
}
