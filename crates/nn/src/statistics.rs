//! Running means and variances of observations and returns.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::{Array, Arrays, Element, Observations};

/// This keeps the scale of something that has never varied finite.
const LEAST_VARIANCE: f32 = 1e-5;
/// Scale-free statistics have this in its place, which is near the smallest f32.
const LEAST_SCALE_FREE_VARIANCE: f32 = 1e-36;
/// They also count a spread under this share of the mean as none, since it is f32's rounding.
const ROUNDING: f32 = 1e-6;
const COVERED_SCORE: f32 = 3.0;
/// The squares of this many bytes still fit a `u32`.
const MOST_INTEGER_ROWS: usize = 65_536;

/// The mean and variance of one batch, which ranks can send to each other.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Moments {
    pub count: usize,
    pub mean: Vec<f32>,
    pub variance: Vec<f32>,
}

impl Moments {
    pub fn of_returns(returns: &[f32]) -> Self {
        Self::of_rows(returns, 1)
    }

    /// The moments of each pixel over the newest frame of each observation, with bytes from 0 to 1.
    pub fn of_observations(observations: Observations) -> Self {
        let (shape, count) = (observations.shape, observations.len());
        let newest = observations.stacks.iter().skip(shape.stack - 1).step_by(shape.stack);
        let width = shape.height * shape.width;
        if shape.element == Element::Byte && count <= MOST_INTEGER_ROWS {
            return Self::of_bytes(newest.map(|&index| observations.frame(index)), width);
        }
        let mut rows = vec![0.0; count * width];
        newest
            .zip(rows.chunks_mut(width))
            .for_each(|(&at, row)| shape.read_frame(observations.frame(at), row));
        Self::of_rows(&rows, width)
    }

    pub(crate) fn of_rows(rows: &[f32], width: usize) -> Self {
        let count = rows.len() / width;
        let of_column = |column| {
            let numbers = rows.iter().skip(column).step_by(width).map(|&x| f64::from(x));
            let mean = numbers.clone().sum::<f64>() / count as f64;
            let variance = numbers.map(|x| (x - mean).powi(2)).sum::<f64>() / count as f64;
            (mean as f32, variance as f32)
        };
        let (mean, variance) = (0..width).map(of_column).unzip();
        Self { count, mean, variance }
    }

    /// Bytes are summed as integers, which is many times quicker than [`Self::of_rows`].
    fn of_bytes<'a>(frames: impl ExactSizeIterator<Item = &'a [u8]>, width: usize) -> Self {
        let (count, mut sums, mut squares) = (frames.len(), vec![0u32; width], vec![0u32; width]);
        for frame in frames {
            for ((sum, square), &byte) in sums.iter_mut().zip(&mut squares).zip(frame) {
                *sum += u32::from(byte);
                *square += u32::from(u16::from(byte) * u16::from(byte));
            }
        }
        let unit = 1.0 / (255.0 * count as f64);
        let of_pixel = |(sum, square): (u32, u32)| {
            let spread = f64::from(square) * count as f64 - f64::from(sum) * f64::from(sum);
            ((f64::from(sum) * unit) as f32, (spread * unit * unit) as f32)
        };
        let (mean, variance) = sums.into_iter().zip(squares).map(of_pixel).unzip();
        Self { count, mean, variance }
    }
}

/// A network's input is `clamp((x - mean) * scale, +-LIMIT)`, with a mean and scale for each pixel.
#[derive(Clone, Debug, PartialEq)]
pub struct InputNormalization {
    /// Both are `[height, width]`.
    pub mean: Vec<f32>,
    pub scale: Vec<f32>,
}

impl InputNormalization {
    pub const LIMIT: f32 = 5.0;

    pub(crate) fn apply(&self, frame: &mut [f32]) {
        for ((x, mean), scale) in frame.iter_mut().zip(&self.mean).zip(&self.scale) {
            *x = ((*x - mean) * scale).clamp(-Self::LIMIT, Self::LIMIT);
        }
    }
}

/// The moments of all batches so far. They are f32, as a checkpoint holds them.
#[derive(Clone)]
pub(crate) struct RunningMoments {
    name: &'static str,
    shape: Vec<usize>,
    is_scale_free: bool,
    count: f32,
    pub mean: Vec<f32>,
    variance: Vec<f32>,
}

impl RunningMoments {
    pub fn new(name: &'static str, shape: &[usize], is_scale_free: bool) -> Self {
        let size = shape.iter().product();
        Self {
            name,
            shape: shape.into(),
            is_scale_free,
            count: 0.0,
            mean: vec![0.0; size],
            // The first returns end in an untrained network's values. With a unit of 1, those would
            // swamp small rewards, and the statistics would remember them for good.
            variance: vec![if is_scale_free { 0.0 } else { 1.0 }; size],
        }
    }

    pub fn add(&mut self, batch: &Moments) {
        assert_eq!([batch.mean.len(), batch.variance.len()], [self.mean.len(); 2]);
        if batch.count == 0 {
            return;
        }
        self.count += batch.count as f32;
        let share = batch.count as f64 / f64::from(self.count);
        let theirs = batch.mean.iter().zip(&batch.variance);
        for ((mean, variance), theirs) in self.mean.iter_mut().zip(&mut self.variance).zip(theirs) {
            let shift = theirs.0 - *mean;
            *variance = lerp(*variance, *theirs.1, share as f32)
                + shift * shift * (share * (1.0 - share)) as f32;
            *mean += shift * share as f32;
        }
    }

    /// The reciprocal of each standard deviation.
    pub fn scales(&self) -> impl Iterator<Item = f32> {
        let least = |mean: f32| match self.is_scale_free {
            true => (ROUNDING * mean).powi(2) + LEAST_SCALE_FREE_VARIANCE,
            false => LEAST_VARIANCE,
        };
        let moments = self.mean.iter().zip(&self.variance);
        moments.map(move |(&mean, variance)| (variance + least(mean)).sqrt().recip())
    }

    /// Whether the batch's standard scores have a root mean square of at most [`COVERED_SCORE`].
    pub fn covers(&self, batch: &Moments) -> bool {
        let is_covered = |(at, scale): (usize, f32)| {
            (batch.mean[at] - self.mean[at]).hypot(batch.variance[at].sqrt()) * scale
                <= COVERED_SCORE
        };
        self.count > 0.0 && self.scales().enumerate().all(is_covered)
    }

    /// Moves each moment that `share` of the way to `other`'s.
    pub fn move_towards(&mut self, other: &Self, share: f32) {
        let ours = self.mean.iter_mut().chain(&mut self.variance).chain([&mut self.count]);
        let theirs = other.mean.iter().chain(&other.variance).chain([&other.count]);
        ours.zip(theirs).for_each(|(ours, &theirs)| *ours = lerp(*ours, theirs, share));
    }

    pub fn normalization(&self) -> InputNormalization {
        InputNormalization { mean: self.mean.clone(), scale: self.scales().collect() }
    }

    pub fn save(&self) -> Arrays {
        let mut arrays = Arrays::default();
        arrays.add("count", Array::from_floats(&[1], vec![self.count]));
        arrays.add("mean", Array::from_floats(&self.shape, self.mean.clone()));
        arrays.add("variance", Array::from_floats(&self.shape, self.variance.clone()));
        arrays.under(&format!("model.{}", self.name))
    }

    pub fn restore(&mut self, arrays: &Arrays) -> Result<()> {
        let part = |part, shape| arrays.floats(&format!("model.{}.{part}", self.name), shape);
        let count = part("count", &[1])?[0];
        let (mean, variance) = (part("mean", &self.shape)?, part("variance", &self.shape)?);
        let is_valid = count >= 0.0 && variance.iter().all(|&variance| variance >= 0.0);
        ensure!(is_valid, "its model.{} is invalid", self.name);
        (self.count, self.mean, self.variance) = (count, mean.into(), variance.into());
        Ok(())
    }
}

/// Moves `share` of the way, and starts from the nearer end so that both ends are exact.
#[inline(always)]
pub(crate) fn lerp(from: f32, to: f32, share: f32) -> f32 {
    if share < 0.5 { from + (to - from) * share } else { to - (to - from) * (1.0 - share) }
}
