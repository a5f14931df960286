//! Max-pooling. Of equal numbers the first counts, as in PyTorch.

use super::PlainLayer;
use super::conv::window_sources;
use crate::{Operation, Window};

pub struct MaxPool {
    /// For each output, the indices of the inputs in its window.
    windows: Vec<Vec<u32>>,
}

impl MaxPool {
    pub fn new(operation: &Operation, window: Window) -> Self {
        let (sources, channels) = (window_sources(operation, window), operation.input_shape[0]);
        let squares = sources.chunks(window.kernel * window.kernel);
        let by_channel =
            (0..channels).flat_map(|first| squares.clone().skip(first).step_by(channels));
        let unpadded =
            |square: &[u32]| square.iter().copied().filter(|&at| at != u32::MAX).collect();
        Self { windows: by_channel.map(unpadded).collect() }
    }

    /// For each output, the index of the input that it takes.
    fn largest(&self, x: &[f32]) -> impl Iterator<Item = usize> {
        let larger = |best: usize, at: usize| if x[at] > x[best] { at } else { best };
        self.windows.iter().map(move |window| {
            window.iter().map(|&at| at as usize).reduce(larger).expect("more than padding")
        })
    }
}

impl PlainLayer for MaxPool {
    fn forward(&self, _: &[f32], x: &[f32], y: &mut [f32]) {
        y.iter_mut().zip(self.largest(x)).for_each(|(y, at)| *y = x[at]);
    }

    fn backward(&self, _: &[f32], x: &[f32], dy: &[f32], [_, dx]: [&mut [f32]; 2]) {
        dy.iter().zip(self.largest(x)).for_each(|(dy, at)| dx[at] += dy);
    }

    fn tangent(&self, _: &[f32], x: &[f32], [_, dx]: [&[f32]; 2], dy: &mut [f32]) {
        dy.iter_mut().zip(self.largest(x)).for_each(|(dy, at)| *dy = dx[at]);
    }
}
