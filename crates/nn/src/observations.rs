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
        let rows = match self.rows {
            Rows::Step { rollout, first } => Rows::Step { rollout, first: first + rows.start },
            Rows::Sample => Rows::Sample,
        };
        Self { stacks, rows, ..self }
    }

    pub(crate) fn frame(&self, index: usize) -> &'a [u8] {
        &self.frames[index * self.shape.frame_bytes()..][..self.shape.frame_bytes()]
    }

    /// Writes a frame as the network sees it before any input normalisation.
    pub(crate) fn read_frame(&self, index: usize, inputs: &mut [f32]) {
        let frame = self.frame(index);
        match self.shape.element {
            Element::Byte => {
                inputs.iter_mut().zip(frame).for_each(|(x, &byte)| *x = f32::from(byte) / 255.0);
            }
            Element::Float => bytemuck::cast_slice_mut(inputs).copy_from_slice(frame),
        }
    }
}
