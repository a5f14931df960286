//! The size and element type of an observation.

use paac_atari::RAM_BYTES;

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
    /// An f32 takes four of a frame's bytes, in native order and with no promise of alignment.
    Float,
}

impl Shape {
    pub const SCREEN: Self = Self { stack: 4, height: 84, width: 84, element: Element::Byte };
    pub const RAM: Self = Self { stack: 1, height: 1, width: RAM_BYTES, element: Element::Byte };

    /// Gives the shape of an unstacked vector of f32.
    pub const fn floats(width: usize) -> Self {
        Self { stack: 1, height: 1, width, element: Element::Float }
    }

    pub const fn observation_bytes(self) -> usize {
        self.stack * self.frame_bytes()
    }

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
