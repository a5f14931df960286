//! The native back end of the Torso seam, which computes only what differs between observations.
//!
//! `ledger.rs` holds the idea, `plan.rs` the shapes, and `kernels.rs` the arithmetic.

mod chunk;
mod dense;
mod kernels;
mod ledger;
pub mod linear;
mod optimizer;
mod pixels;
mod plan;
mod simd;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::ops::Range;
use std::rc::Rc;

use tch::{Device, Tensor};

pub use chunk::ROWS;
pub use optimizer::Update;
pub use plan::Plan;
pub use simd::Level;

use chunk::{Chunk, Network, Stack};
use pixels::Lens;
use simd::{LANES, Line, floats, floats_mut, vectorised};

use super::{Buffer, Rule, Scaling, Step, Tape, Torso, host};
use crate::env::{FrameStore, Sight};
use crate::workers::Workers;

/// The lines of a flat buffer that one task handles.
const STRETCH: usize = 2048;
/// The same for the sum over all chunks, which is far more work a line.
const SUMMED_STRETCH: usize = 64;
/// A minibatch's chunk is about as large as a rollout's grows, but a small one is still cut in two.
const MINIBATCH_CHUNK: usize = 32;

pub struct Native {
    level: Level,
    plan: Plan,
    rule: Rule,
    /// Indexed by [`Buffer`], in the plan's order.
    buffers: [Vec<Line>; 4],
    lens: Lens,
    /// If the backward pass has found it.
    squared_gradient_norm: Option<f64>,
    chunks: Vec<Chunk>,
    /// The chunk and the observations in it of each recorded run of features.
    recorded: Vec<(usize, Range<usize>)>,
    workers: Rc<Workers>,
}

impl Native {
    pub fn new(plan: Plan, rule: Rule, level: Level, workers: Rc<Workers>) -> Self {
        let buffers = [0.0, 0.0, 0.0, rule.initial_mean_square() as f32]
            .map(|fill| vec![Line([fill; LANES]); plan.dense.weights.end]);
        Self {
            level,
            plan,
            rule,
            buffers,
            lens: Lens::plain(),
            squared_gradient_norm: None,
            chunks: Vec::new(),
            recorded: Vec::new(),
            workers,
        }
    }

    /// What was recorded holds only for the weights of its time.
    fn clear_tape(&mut self) {
        self.recorded.clear();
        self.chunks.iter_mut().for_each(|chunk| chunk.forget_all(&self.plan));
    }

    /// Sets the gradient of the dense layer's sums and bias in each of the first `chunks`.
    fn start_backward(&mut self, chunks: usize, feature_gradients: &[f32]) {
        let stage = &self.plan.dense;
        let mut rows = vec![Vec::new(); chunks];
        let mut gradients = feature_gradients.chunks(stage.width * LANES);
        for (chunk, observations) in &self.recorded {
            rows[*chunk].extend(observations.clone().zip(&mut gradients));
        }
        let level = self.level;
        self.workers.for_each(self.chunks.iter_mut().zip(rows), |(chunk, rows)| {
            let ledger = chunk.dense_mut();
            ledger.clear_gradients();
            let bias = vectorised!(level, |simd| {
                let mut lines = vec![Line::ZERO; stage.width];
                for (observation, gradient) in rows {
                    floats_mut(&mut lines).copy_from_slice(gradient);
                    ledger.add_output_gradient(simd, observation, &lines);
                }
                ledger.gather_gradients(simd, stage.width).to_vec()
            });
            chunk.gradient[stage.bias.clone()].copy_from_slice(&bias);
        });
    }
}

impl Torso for Native {
    fn forward(&mut self, sight: Sight, tape: Tape) -> Tensor {
        let (plan, weights) = (&self.plan, &self.buffers[Buffer::Weights as usize]);
        let network = Network { level: self.level, plan, weights, lens: &self.lens };
        let frames = sight.frames.bytes().as_chunks().0;
        let stacks: &[Stack] = sight.stacks.as_chunks().0;
        let size = match tape {
            Tape::Minibatch | Tape::Glance => stacks.len().div_ceil(2).min(MINIBATCH_CHUNK),
            _ => ROWS,
        };
        let (parts, first) = (stacks.chunks(size), sight.first_row / ROWS);
        self.chunks.resize_with(self.chunks.len().max(first + parts.len()), || Chunk::new(plan));
        let chunks = &mut self.chunks[first..][..parts.len()];
        self.workers.for_each(chunks.iter_mut().zip(parts.clone()), |(chunk, stacks)| {
            chunk.forward(network, frames, stacks, tape);
        });
        let width = plan.dense.width * LANES;
        let features = host::matrix(stacks.len(), width, |features| {
            dense::forward(network, chunks, features.chunks_mut(size * width), &self.workers);
        });

        for (index, (chunk, stacks)) in (first..).zip(chunks.iter_mut().zip(parts)) {
            let end = chunk.observation_count();
            if tape.is_learned_from() {
                self.recorded.push((index, end - stacks.len()..end));
            }
            chunk.end_pass(plan, tape);
        }
        features
    }

    fn backward(&mut self, _: &FrameStore, feature_gradients: &Tensor) {
        let used = self.recorded.iter().map(|(chunk, _)| chunk + 1).max().unwrap_or(0);
        self.start_backward(used, host::floats(&feature_gradients.contiguous()));
        let (level, plan, [weights, gradient, ..]) = (self.level, &self.plan, &mut self.buffers);
        let (network, chunks) =
            (Network { level, plan, weights, lens: &self.lens }, &mut self.chunks[..used]);
        let (small_gradient, dense_gradient) = gradient.split_at_mut(plan.dense.weights.start);
        let taps = dense::backward(network, chunks, dense_gradient, &self.workers);
        self.workers.for_each(chunks.iter_mut().enumerate(), |(index, chunk)| {
            chunk.backward(network, taps.iter().map(|tap| tap.of_chunk(index)));
        });

        let chunks = &*chunks;
        let small_norms = self.workers.map(
            small_gradient.chunks_mut(SUMMED_STRETCH).enumerate(),
            |(index, sum)| {
                sum.fill(Line::ZERO);
                vectorised!(level, |simd| for chunk in chunks {
                    ledger::add(simd, sum, &chunk.gradient[index * SUMMED_STRETCH..]);
                });
                kernels::sum_of_squares(level, sum)
            },
        );
        self.squared_gradient_norm =
            Some(taps.iter().map(|tap| tap.squared_norm).chain(small_norms).sum());
        self.clear_tape();
    }

    fn forget_frames(&mut self) {
        self.clear_tape();
    }

    fn drop_gradient(&mut self, layer: usize) {
        let stage = self.plan.stages().nth(layer).expect("a layer of the plan");
        self.buffers[Buffer::Gradient as usize][stage.bias.start..stage.weights.end]
            .fill(Line::ZERO);
        self.squared_gradient_norm = None;
    }

    fn squared_gradient_norm(&mut self) -> Tensor {
        let (level, stretches) =
            (self.level, self.buffers[Buffer::Gradient as usize].chunks(STRETCH));
        let squares = |stretch| kernels::sum_of_squares(level, stretch);
        let anew = || self.workers.map(stretches, squares).iter().sum();
        Tensor::from(self.squared_gradient_norm.unwrap_or_else(anew) as f32)
    }

    fn step(&mut self, step: &Step) {
        let (level, update) = (self.level, Update::new(self.rule, step));
        let [a, b, c, d] = self.buffers.each_mut().map(|buffer| buffer.chunks_mut(STRETCH));
        self.workers.for_each(a.zip(b).zip(c).zip(d), |(((a, b), c), d)| {
            update.apply(level, [a, b, c, d].map(floats_mut))
        });
        self.clear_tape();
    }

    fn scale_inputs(&mut self, scaling: &Scaling) {
        self.lens = Lens::of(scaling);
        self.clear_tape();
    }

    fn read(&self, buffer: Buffer) -> Tensor {
        self.plan.unpack(&Tensor::from_slice(floats(&self.buffers[buffer as usize])))
    }

    fn write(&mut self, buffer: Buffer, flat: &Tensor) {
        let packed = self.plan.pack(&flat.to(Device::Cpu));
        self.edit(buffer, &mut |ours| ours.copy_(&packed));
    }

    fn edit(&mut self, buffer: Buffer, change: &mut dyn FnMut(&mut Tensor)) {
        host::lend(floats_mut(&mut self.buffers[buffer as usize]), change);
        self.squared_gradient_norm = None;
        self.clear_tape();
    }
}

#[cfg(test)]
mod tests;
