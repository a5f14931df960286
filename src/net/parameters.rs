//! Weights, gradient and optimiser state, each one flat tensor.

use std::rc::Rc;

use tch::{Device, Kind, Tensor};

use super::layers::Layout;
use super::native::{Level, Update};
use super::optimizer::Block;
use super::{Rule, Step, host};
use crate::workers::Workers;

/// On a CPU the optimiser's several passes stay in one core's cache at this many weights.
const CPU_BLOCK: i64 = 16_384;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Buffer {
    Weights,
    Gradient,
    /// The optimiser's running mean of the gradient.
    Mean,
    /// The optimiser's running mean of the gradient's square.
    MeanSquare,
}

pub struct Parameters {
    layout: Layout,
    /// Indexed by [`Buffer`].
    flat: [Tensor; 4],
    blocks: Vec<Block>,
    rule: Rule,
    /// With these, a step is one native pass.
    pub kernels: Option<Level>,
    pub workers: Rc<Workers>,
}

impl Parameters {
    pub fn new(layout: Layout, rule: Rule, device: Device, workers: Rc<Workers>) -> Self {
        let length: i64 = layout.sizes().iter().sum();
        let flat = [0.0, 0.0, 0.0, rule.initial_mean_square()]
            .map(|fill| Tensor::full(length, fill, (Kind::Float, device)));
        let block_length = if device == Device::Cpu { CPU_BLOCK } else { length };
        let block = |start: i64| {
            let [weights, gradient, mean, mean_square] =
                flat.each_ref().map(|flat| flat.slice(0, start, start + block_length, 1));
            Block { weights, gradient, mean, mean_square }
        };
        let blocks = (0..length).step_by(block_length as usize).map(block).collect();
        Self { layout, flat, blocks, rule, kernels: None, workers }
    }

    /// Shaped views, which follow every later change.
    pub fn views(&self, buffer: Buffer) -> Vec<Tensor> {
        self.layout.split(&self.flat[buffer as usize])
    }

    /// Views of the weights that autograd can differentiate by.
    pub fn leaves(&self) -> Vec<Tensor> {
        self.views(Buffer::Weights)
            .iter()
            .map(|view| view.detach().set_requires_grad(true))
            .collect()
    }

    /// Sets the gradient from one tensor for each of [`Self::leaves`], undefined for an unused one.
    pub fn set_gradient(&mut self, gradients: &[Tensor]) {
        let flatten = |(gradient, size): (&Tensor, i64)| match gradient.defined() {
            true => gradient.reshape(-1),
            false => Tensor::zeros(size, (Kind::Float, self.flat[0].device())),
        };
        let flat: Vec<_> = gradients.iter().zip(self.layout.sizes()).map(flatten).collect();
        let _ = Tensor::cat_out(&self.flat[Buffer::Gradient as usize], &flat, 0);
    }

    pub fn drop_gradient(&mut self, layer: usize) {
        for view in &mut self.views(Buffer::Gradient)[2 * layer..][..2] {
            let _ = view.zero_();
        }
    }

    pub fn squared_gradient_norm(&mut self) -> Tensor {
        let mut sums =
            self.workers.map(self.blocks.iter_mut(), |block| block.gradient.dot(&block.gradient));
        if sums.len() == 1 { sums.remove(0) } else { Tensor::stack(&sums, 0).sum(Kind::Float) }
    }

    pub fn step(&mut self, step: &Step) {
        if let Some(level) = self.kernels {
            let update = Update::new(self.rule, step);
            return self.workers.for_each(self.blocks.iter_mut(), |block| {
                let Block { weights, gradient, mean, mean_square } = block;
                update.apply(level, [weights, gradient, mean, mean_square].map(host::floats_mut));
            });
        }
        // A `Tensor` cannot be shared between threads, so each task gets a handle of its own.
        let steps: Vec<_> = self
            .blocks
            .iter()
            .map(|_| Step { scale: step.scale.shallow_clone(), ..*step })
            .collect();
        let rule = self.rule;
        self.workers
            .for_each(self.blocks.iter_mut().zip(steps), |(block, step)| rule.apply(block, &step));
    }

    pub fn flat_mut(&mut self, buffer: Buffer) -> &mut Tensor {
        &mut self.flat[buffer as usize]
    }

    pub fn read(&self, buffer: Buffer) -> Tensor {
        self.flat[buffer as usize].copy()
    }

    pub fn write(&mut self, buffer: Buffer, flat: &Tensor) {
        self.flat[buffer as usize].copy_(flat);
    }
}
