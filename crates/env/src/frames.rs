//! The shared frame store. Workers write each frame into it once; an observation is a few indices.

use std::ops::Range;

use tch::{Device, Kind, Tensor};

use crate::growing::GrowingVec;

/// An observation is the last `stack` frames.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    pub stack: usize,
    pub height: usize,
    pub width: usize,
    pub element: Element,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Element {
    Byte,
    /// An f32, in four of a frame's bytes.
    Float,
}

impl Shape {
    pub const SCREEN: Self = Self { stack: 4, height: 84, width: 84, element: Element::Byte };
    pub const RAM: Self =
        Self { stack: 1, height: 1, width: crate::emulator::RAM_BYTES, element: Element::Byte };

    pub const fn frame_bytes(self) -> usize {
        self.height * self.row_bytes()
    }

    pub const fn row_bytes(self) -> usize {
        match self.element {
            Element::Byte => self.width,
            Element::Float => self.width * size_of::<f32>(),
        }
    }
}

/// Planes of one frame an environment. Environment `e`'s frame in plane `p` has index `p * n + e`.
pub struct FrameStore {
    shape: Shape,
    environments: usize,
    /// `[frames, frame_bytes]`, contiguous, and never handed out.
    frames: Tensor,
    /// The bytes of `frames`, in a store that grows.
    growth: Option<GrowingVec<u8>>,
}

/// Observations in a store: each is `stack` indices, oldest first.
#[derive(Clone, Copy)]
pub struct Sight<'a> {
    pub frames: &'a FrameStore,
    pub stacks: &'a [i64],
    /// Where they are a part of a batch, the place of the first.
    pub first_row: usize,
}

impl FrameStore {
    pub fn new(shape: Shape, environments: usize, planes: usize, device: Device) -> Self {
        let size = [(planes * environments) as i64, shape.frame_bytes() as i64];
        let frames = Tensor::zeros(size, (Kind::Uint8, device));
        Self { shape, environments, frames, growth: None }
    }

    /// A store that [`Self::write`] extends, up to `planes`.
    ///
    /// On a GPU it has them all from the start, since growing there would take a second copy, and a
    /// run that is too large would fail late.
    pub fn growing(shape: Shape, environments: usize, planes: usize, device: Device) -> Self {
        if device != Device::Cpu {
            return Self::new(shape, environments, planes, device);
        }
        let bytes = GrowingVec::new(planes * environments * shape.frame_bytes());
        Self { growth: Some(bytes), ..Self::new(shape, environments, 1, device) }
    }

    /// Makes a growing store hold at least `planes`.
    fn grow(&mut self, planes: usize) {
        let (count, length) = (planes * self.environments, self.shape.frame_bytes());
        let Some(bytes) = self.growth.as_mut().filter(|bytes| bytes.len() < count * length) else {
            return;
        };
        bytes.grow(count * length);
        let (size, strides) = ([count as i64, length as i64], [length as i64, 1]);
        // SAFETY: the tensor covers exactly `bytes`, which move only just above. No view of `frames`
        // outlives a call.
        self.frames = unsafe {
            Tensor::from_blob(bytes.as_mut_ptr(), &size, &strides, Kind::Uint8, Device::Cpu)
        };
    }

    /// A store of what [`Self::gather`] gave, and its observations.
    pub fn of(shape: Shape, observations: &Tensor) -> (Self, Vec<i64>) {
        let frames = observations.reshape([-1, shape.frame_bytes() as i64]).copy();
        let count = frames.size()[0];
        (Self { shape, environments: count as usize, frames, growth: None }, (0..count).collect())
    }

    /// Planes like these in the host's memory, from which they reach this store quickest.
    pub fn inbox(&self, planes: usize) -> Self {
        let mut inbox = Self::new(self.shape, self.environments, planes, Device::Cpu);
        if self.device().is_cuda() {
            inbox.frames = inbox.frames.internal_pin_memory(self.device());
        }
        inbox
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    pub fn device(&self) -> Device {
        self.frames.device()
    }

    pub fn index(&self, plane: usize, environment: usize) -> i64 {
        (plane * self.environments + environment) as i64
    }

    pub fn sight<'a>(&'a self, stacks: &'a [i64]) -> Sight<'a> {
        Sight { frames: self, stacks, first_row: 0 }
    }

    fn host_pointer(&self) -> *mut u8 {
        assert_eq!(self.device(), Device::Cpu);
        self.frames.data_ptr().cast()
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: `frames` is that many bytes on the host, and writing them takes `&mut self`.
        unsafe { std::slice::from_raw_parts(self.host_pointer(), self.frames.numel()) }
    }

    /// Distinct planes to write, of a store on the host.
    pub fn planes_mut<const N: usize>(&mut self, planes: [usize; N]) -> [&mut [u8]; N] {
        // SAFETY: as in `bytes`. No view of `frames` outlives a call, and copies from it are blocking.
        let bytes =
            unsafe { std::slice::from_raw_parts_mut(self.host_pointer(), self.frames.numel()) };
        let size = self.environments * self.shape.frame_bytes();
        bytes
            .get_disjoint_mut(planes.map(|plane| plane * size..(plane + 1) * size))
            .expect("distinct planes")
    }

    fn part(&self, plane: usize, environments: Range<usize>) -> Tensor {
        self.frames.narrow(0, self.index(plane, environments.start), environments.len() as i64)
    }

    /// Sets a plane from the bytes of its frames, on any device.
    pub fn write(&mut self, plane: usize, frames: &Tensor) {
        self.grow(plane + 1);
        let rows = frames.reshape([self.environments as i64, -1]);
        self.part(plane, 0..self.environments).copy_(&rows);
    }

    /// Sets some `environments` of a plane from those in a plane of the inbox.
    pub fn receive(&mut self, plane: usize, environments: Range<usize>, from: (&Self, usize)) {
        self.part(plane, environments.clone()).copy_(&from.0.part(from.1, environments));
    }

    /// A copy of some frames, as u8 `[N, frame_bytes]` on the device.
    pub fn select(&self, indices: &[i64]) -> Tensor {
        self.frames.index_select(0, &Tensor::from_slice(indices).to(self.device()))
    }

    /// The last frame of each of `stacks`.
    pub fn newest(&self, stacks: &[i64]) -> Vec<i64> {
        stacks.chunks(self.shape.stack).filter_map(<[_]>::last).copied().collect()
    }

    /// The observations whose frames are `stacks`, as u8 `[N, stack, height, row_bytes]` on the device.
    pub fn gather(&self, stacks: &[i64]) -> Tensor {
        let (Shape { stack, height, .. }, width) = (self.shape, self.shape.row_bytes());
        self.select(stacks).view([-1, stack as i64, height as i64, width as i64])
    }

    /// The same as a network sees them: in f32, with bytes from 0 to 1.
    pub fn inputs(&self, stacks: &[i64]) -> Tensor {
        self.to_inputs(self.gather(stacks))
    }

    /// [`Self::inputs`] of the newest frames alone, as `[N, height, width]`.
    pub fn newest_inputs(&self, stacks: &[i64]) -> Tensor {
        let size = [-1, self.shape.height as i64, self.shape.width as i64];
        self.to_inputs(self.select(&self.newest(stacks))).view(size)
    }

    /// The mean and variance of [`Self::newest_inputs`]. Bytes on the host are summed as integers,
    /// which is many times quicker.
    pub fn newest_moments(&self, stacks: &[i64]) -> [Tensor; 2] {
        if (self.shape.element, self.device()) != (Element::Byte, Device::Cpu) {
            return moments(&self.newest_inputs(stacks));
        }
        let (length, newest) = (self.shape.frame_bytes(), self.newest(stacks));
        // 65,536 squares of bytes still fit.
        let [mut sums, mut squares] = [vec![0u32; length], vec![0; length]];
        for frame in newest.iter().map(|&index| &self.bytes()[index as usize * length..][..length])
        {
            for ((sum, square), &byte) in sums.iter_mut().zip(&mut squares).zip(frame) {
                *sum += u32::from(byte);
                *square += u32::from(u16::from(byte) * u16::from(byte));
            }
        }
        let (count, unit) = (newest.len() as f64, 1.0 / (255.0 * newest.len() as f64));
        let of_pixel = |(sum, square): (u32, u32)| {
            let spread = f64::from(square) * count - f64::from(sum) * f64::from(sum);
            ((f64::from(sum) * unit) as f32, (spread * unit * unit) as f32)
        };
        let (means, variances): (Vec<_>, Vec<_>) =
            sums.into_iter().zip(squares).map(of_pixel).unzip();
        let size = [self.shape.height as i64, self.shape.width as i64];
        [means, variances].map(|numbers| Tensor::from_slice(&numbers).view(size))
    }

    fn to_inputs(&self, bytes: Tensor) -> Tensor {
        match self.shape.element {
            Element::Byte => bytes / 255.0,
            Element::Float => bytes.view_dtype(Kind::Float),
        }
    }
}

impl Sight<'_> {
    pub fn part(self, rows: Range<usize>) -> Self {
        let depth = self.frames.shape.stack;
        let stacks = &self.stacks[rows.start * depth..rows.end * depth];
        Self { stacks, first_row: self.first_row + rows.start, ..self }
    }
}

/// The mean and the variance over the rows.
pub fn moments(samples: &Tensor) -> [Tensor; 2] {
    let mean = samples.mean_dim(0, false, Kind::Float);
    let variance = (samples - &mean).square_().mean_dim(0, false, Kind::Float);
    [mean, variance]
}

/// [`FrameStore::gather`] for screens, from the store's bytes straight to channels-last.
pub fn interleave(bytes: &[u8], stacks: &[i64]) -> Tensor {
    const SHAPE: Shape = Shape::SCREEN;
    let frames = bytes.as_chunks::<{ SHAPE.frame_bytes() }>().0;
    let mut pixels = Vec::with_capacity(stacks.len() / SHAPE.stack * SHAPE.frame_bytes());
    for stack in stacks.as_chunks::<{ SHAPE.stack }>().0 {
        let [a, b, c, d] = stack.map(|index| &frames[index as usize]);
        pixels.extend(
            (0..SHAPE.frame_bytes()).map(|at| i32::from_ne_bytes([a[at], b[at], c[at], d[at]])),
        );
    }
    let size = [-1, SHAPE.height as i64, SHAPE.width as i64, SHAPE.stack as i64];
    Tensor::from_slice(&pixels).view_dtype(Kind::Uint8).view(size).permute([0, 3, 1, 2])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::noise;

    #[test]
    fn moments_summed_as_integers_equal_those_of_the_inputs_up_to_the_most_environments() {
        for (shape, count) in [(Shape::SCREEN, 9), (Shape { width: 3, ..Shape::RAM }, 65_536)] {
            let bytes = noise(1, count * shape.stack * shape.frame_bytes()).map(|x| x as u8 | 0xF0);
            let (frames, stacks) =
                FrameStore::of(shape, &Tensor::from_slice(&Vec::from_iter(bytes)));
            let expected = moments(&frames.newest_inputs(&stacks));
            for (ours, theirs) in frames.newest_moments(&stacks).iter().zip(&expected) {
                assert!(ours.size() == theirs.size() && ours.allclose(theirs, 1e-4, 1e-9, false));
            }
        }
    }
}
