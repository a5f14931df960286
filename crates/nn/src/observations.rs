//! A network's input: stacks of frames that stay where the caller stored them.

use std::ops::Range;

use crate::Element;

/// An observation is the last `stack` frames, each of `height` by `width` numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InputShape {
    pub stack: usize,
    pub height: usize,
    pub width: usize,
    /// The network divides bytes by 255, and takes floats as they are.
    pub element: Element,
}

impl InputShape {
    /// Four grey Atari screens.
    pub const SCREEN: Self = Self { stack: 4, height: 84, width: 84, element: Element::Byte };

    pub const fn frame_bytes(self) -> usize {
        self.height * self.width * self.element.bytes()
    }

    /// Writes a `frame` as the network sees it before any input normalisation.
    pub(crate) fn read_frame(self, frame: &[u8], inputs: &mut [f32]) {
        match self.element {
            Element::Byte => {
                inputs.iter_mut().zip(frame).for_each(|(x, &byte)| *x = f32::from(byte) / 255.0);
            }
            Element::Float => bytemuck::cast_slice_mut(inputs).copy_from_slice(frame),
        }
    }
}

/// A batch of observations, one a row, in a frame store in host memory.
#[derive(Clone, Copy)]
pub struct Observations<'a> {
    pub shape: InputShape,
    /// All of the store's frames, one after another. They need not be aligned.
    pub frames: &'a [u8],
    /// One stamp a frame. It is unique in the process, and new whenever that frame is written.
    pub stamps: &'a [u64],
    /// For each row, the indices of its `shape.stack` frames, oldest first.
    pub stacks: &'a [usize],
    pub rows: Rows,
}

/// What the rows of a batch are, which tells a back end which of them are likely to be alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rows {
    /// One step of the environments `first..` of a vector environment.
    ///
    /// The id is new for each rollout. A network that sees another id than the last one discards
    /// its recorded passes and its caches.
    Step { rollout: u64, first: usize },
    /// A minibatch, best sorted by environment and time, or any one-off.
    Sample,
}

impl<'a> Observations<'a> {
    /// The number of rows.
    pub fn len(&self) -> usize {
        self.stacks.len() / self.shape.stack
    }

    pub fn is_empty(&self) -> bool {
        self.stacks.is_empty()
    }

    /// Some of the rows.
    pub fn part(self, rows: Range<usize>) -> Self {
        let stacks = &self.stacks[rows.start * self.shape.stack..rows.end * self.shape.stack];
        Self { stacks, rows: self.rows.without_first(rows.start), ..self }
    }

    pub(crate) fn frame(&self, index: usize) -> &'a [u8] {
        &self.frames[index * self.shape.frame_bytes()..][..self.shape.frame_bytes()]
    }

    /// Lends the rows' frames themselves, as the native back end takes them.
    pub(crate) fn with_frames<R>(self, read: impl FnOnce(Batch) -> R) -> R {
        let frames = Vec::from_iter(self.stacks.iter().map(|&index| self.frame(index)));
        read(Batch { shape: self.shape, frames: &frames, rows: self.rows })
    }
}

/// [`Observations`] whose frames may lie anywhere, so that other threads can write between them.
#[derive(Clone, Copy)]
pub(crate) struct Batch<'a> {
    pub shape: InputShape,
    /// For each row, its `shape.stack` frames, oldest first.
    pub frames: &'a [&'a [u8]],
    pub rows: Rows,
}

impl<'a> Batch<'a> {
    pub fn len(&self) -> usize {
        self.frames.len() / self.shape.stack
    }

    pub fn stacks(&self) -> impl Iterator<Item = &'a [&'a [u8]]> {
        self.frames.chunks_exact(self.shape.stack)
    }

    pub fn part(self, rows: Range<usize>) -> Self {
        let frames = &self.frames[rows.start * self.shape.stack..rows.end * self.shape.stack];
        Self { frames, rows: self.rows.without_first(rows.start), ..self }
    }
}

impl Rows {
    fn without_first(self, count: usize) -> Self {
        match self {
            Self::Step { rollout, first } => Self::Step { rollout, first: first + count },
            Self::Sample => Self::Sample,
        }
    }
}
