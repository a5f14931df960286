//! The shared frame store. Workers write each frame into it once; an observation is a few indices.

use tch::{Device, Kind, Tensor};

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
    host: Tensor,
    /// The GPU's copy, which gets each frame once.
    mirror: Option<Tensor>,
}

impl FrameStore {
    pub fn new(shape: Shape, environments: usize, planes: usize, device: Device) -> Self {
        let size = [(planes * environments) as i64, shape.frame_bytes() as i64];
        let host = Tensor::zeros(size, (Kind::Uint8, Device::Cpu));
        match device {
            Device::Cpu => Self { shape, environments, host, mirror: None },
            gpu => Self {
                shape,
                environments,
                mirror: Some(host.to(gpu)),
                host: host.internal_pin_memory(gpu),
            },
        }
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    pub fn index(&self, plane: usize, environment: usize) -> i64 {
        (plane * self.environments + environment) as i64
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: `host` is that many initialised bytes, and writing them takes `&mut self`.
        unsafe { std::slice::from_raw_parts(self.host.data_ptr().cast(), self.host.numel()) }
    }

    /// Distinct planes to write. [`Self::publish`] each one that changed.
    pub fn planes_mut<const N: usize>(&mut self, planes: [usize; N]) -> [&mut [u8]; N] {
        // SAFETY: as in `bytes`. No view of `host` outlives a call, and copies from it are blocking.
        let bytes = unsafe {
            std::slice::from_raw_parts_mut(self.host.data_ptr().cast::<u8>(), self.host.numel())
        };
        let size = self.environments * self.shape.frame_bytes();
        bytes
            .get_disjoint_mut(planes.map(|plane| plane * size..(plane + 1) * size))
            .expect("distinct planes")
    }

    pub fn publish(&mut self, plane: usize) {
        if let Some(mirror) = &self.mirror {
            let of =
                |frames: &Tensor| frames.narrow(0, self.index(plane, 0), self.environments as i64);
            of(mirror).copy_(&of(&self.host));
        }
    }

    /// The observations whose frames are `stacks`, as u8 `[N, stack, height, row_bytes]` on the device.
    pub fn gather(&self, stacks: &[i64]) -> Tensor {
        let frames = self.mirror.as_ref().unwrap_or(&self.host);
        let (Shape { stack, height, .. }, width) = (self.shape, self.shape.row_bytes());
        let indices = Tensor::from_slice(stacks).to(frames.device());
        frames.index_select(0, &indices).view([-1, stack as i64, height as i64, width as i64])
    }

    /// The same as a network sees them: in f32, with bytes from 0 to 1.
    pub fn inputs(&self, stacks: &[i64]) -> Tensor {
        match self.shape.element {
            Element::Byte => self.gather(stacks) / 255.0,
            Element::Float => self.gather(stacks).view_dtype(Kind::Float),
        }
    }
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
