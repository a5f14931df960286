//! A running mean and variance, and the standard scores that they give.

use anyhow::{Result, ensure};
use tch::{Device, Kind, Tensor};

use super::host;
use crate::env;
use crate::team::Team;
use crate::tensors::Tensors;

/// Keeps the scale of something that has never varied finite.
const LEAST_VARIANCE: f64 = 1e-5;

/// All on the CPU in f32, as a checkpoint holds them.
pub struct Moments {
    name: &'static str,
    count: Tensor,
    mean: Tensor,
    variance: Tensor,
}

impl Clone for Moments {
    fn clone(&self) -> Self {
        let [count, mean, variance] = [&self.count, &self.mean, &self.variance].map(Tensor::copy);
        Self { name: self.name, count, mean, variance }
    }
}

/// A network's input is `clamp((x - mean) * scale, +-LIMIT)`, with a mean and scale for each pixel.
pub struct Scaling {
    pub mean: Tensor,
    pub scale: Tensor,
}

impl Moments {
    pub fn new(name: &'static str, shape: &[i64]) -> Self {
        let full = |shape: &[i64], fill| Tensor::full(shape, fill, (Kind::Float, Device::Cpu));
        Self { name, count: full(&[1], 0), mean: full(shape, 0), variance: full(shape, 1) }
    }

    /// Takes one sample a row, from every rank.
    pub fn add(&mut self, samples: &Tensor, team: Team) {
        self.add_summed(samples.size()[0] as usize, env::moments(samples), team);
    }

    /// The same, given how many there are and their own mean and variance.
    pub fn add_summed(&mut self, count: usize, moments: [Tensor; 2], team: Team) {
        let ours = (count as f64, moments.each_ref().map(host::to_vec));
        for (count, moments) in team.gather(ours) {
            let [mean, variance] = moments.map(|it| Tensor::from_slice(&it).view_as(&self.mean));
            self.count += count;
            let (share, shift) = (count / self.count.double_value(&[0]), mean - &self.mean);
            self.variance =
                self.variance.lerp(&variance, share) + shift.square() * (share * (1.0 - share));
            self.mean += shift * share;
        }
    }

    pub fn scaling(&self) -> Scaling {
        Scaling { mean: self.mean.copy(), scale: (&self.variance + LEAST_VARIANCE).rsqrt() }
    }

    fn parts(&self) -> [(String, Tensor); 3] {
        [("count", &self.count), ("mean", &self.mean), ("variance", &self.variance)]
            .map(|(part, tensor)| (format!("model.{}.{part}", self.name), tensor.shallow_clone()))
    }

    pub fn save(&self) -> Tensors {
        self.parts().into_iter().map(|(name, tensor)| (name, tensor.copy())).collect()
    }

    pub fn restore(&mut self, tensors: &Tensors) -> Result<()> {
        for (name, mut tensor) in self.parts() {
            tensor.copy_(tensors.shaped(&name, Kind::Float, &tensor.size())?);
        }
        let least = self.variance.min().minimum(&self.count).double_value(&[0]);
        ensure!(least >= 0.0, "its model.{} is invalid", self.name);
        Ok(())
    }
}

impl Scaling {
    pub const LIMIT: f64 = 5.0;

    pub fn to(&self, device: Device) -> Self {
        Self { mean: self.mean.to(device), scale: self.scale.to(device) }
    }

    pub fn apply(&self, input: &Tensor) -> Tensor {
        ((input - &self.mean) * &self.scale).clamp_(-Self::LIMIT, Self::LIMIT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_in_two_batches_give_the_moments_of_them_all() {
        let mut moments = Moments::new("input", &[2]);
        moments.add(&Tensor::from_slice2(&[[0f32, 7.0]]), Team::SOLO);
        moments.add(&Tensor::from_slice2(&[[4f32, 7.0], [4.0, 7.0], [8.0, 7.0]]), Team::SOLO);
        assert_eq!(moments.mean, Tensor::from_slice(&[4f32, 7.0]));
        assert!(moments.variance.allclose(&Tensor::from_slice(&[8f32, 0.0]), 1e-6, 0.0, false));
        let scores = moments.scaling().apply(&Tensor::from_slice(&[8f32, 6.0]));
        assert!(scores.allclose(&Tensor::from_slice(&[2f32.sqrt(), -5.0]), 1e-5, 0.0, false));
    }
}
