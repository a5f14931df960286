//! The native back end of the Torso seam, which computes only what differs between observations.
//!
//! `ledger.rs` holds the idea, `plan.rs` the shapes, and `kernels.rs` the arithmetic.

mod chunk;
mod dense;
mod kernels;
mod ledger;
mod optimizer;
mod pixels;
mod plan;
mod simd;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::ops::Range;
use std::rc::Rc;

use tch::Tensor;

pub use plan::Plan;
pub use simd::Level;

use chunk::{Chunk, Network, Stack};
use optimizer::Update;
use simd::{LANES, Line, floats, floats_mut, vectorised};

use super::{Buffer, Rule, Step, Tape, Torso};
use crate::env::FrameStore;
use crate::workers::Workers;

/// The lines of a flat buffer that one task handles.
const STRETCH: usize = 2048;

pub struct Native {
    level: Level,
    plan: Plan,
    rule: Rule,
    /// Indexed by [`Buffer`], in the plan's order.
    buffers: [Vec<Line>; 4],
    squared_gradient_norm: f64,
    chunks: Vec<Chunk>,
    /// The chunk and the observations in it of each recorded run of features.
    recorded: Vec<(usize, Range<usize>)>,
    workers: Rc<Workers>,
}

impl Native {
    pub fn new(plan: Plan, rule: Rule, level: Level, workers: Rc<Workers>) -> Self {
        let buffers = [0.0, 0.0, 0.0, rule.initial_mean_square() as f32]
            .map(|fill| vec![Line([fill; LANES]); plan.dense.weights.end]);
        let (chunks, recorded) = (Vec::new(), Vec::new());
        Self { level, plan, rule, buffers, squared_gradient_norm: 0.0, chunks, recorded, workers }
    }

    /// What was recorded holds only for the weights of its time.
    fn clear_tape(&mut self) {
        self.recorded.clear();
        self.chunks.iter_mut().for_each(|chunk| chunk.forget_all(&self.plan));
    }

    /// Sets the gradient of the dense layer's sums and bias in each chunk.
    fn start_backward(&mut self, feature_gradients: &[f32]) {
        let stage = &self.plan.dense;
        let mut rows = vec![Vec::new(); self.chunks.len()];
        let mut gradients = feature_gradients.chunks(stage.width * LANES);
        for (chunk, observations) in &self.recorded {
            rows[*chunk].extend(observations.clone().zip(&mut gradients));
        }
        let level = self.level;
        self.workers.for_each(self.chunks.iter_mut().zip(rows), |(chunk, rows)| {
            let ledger = chunk.dense_mut();
            ledger.clear_gradients();
            let bias = vectorised!(level, |_| {
                for (observation, gradient) in rows {
                    ledger.add_output_gradient(stage, observation, gradient);
                }
                ledger.gather_gradients(stage.width).to_vec()
            });
            chunk.gradient[stage.bias.clone()].copy_from_slice(&bias);
        });
    }
}

impl Torso for Native {
    fn forward(&mut self, frames: &FrameStore, stacks: &[i64], tape: Tape) -> Tensor {
        let (plan, weights) = (&self.plan, &self.buffers[Buffer::Weights as usize]);
        let network = Network { level: self.level, plan, weights };
        let frames = frames.bytes().as_chunks().0;
        let stacks: &[Stack] = stacks.as_chunks().0;
        let parts = stacks.chunks(chunk::ROWS);
        self.chunks.resize_with(self.chunks.len().max(parts.len()), || Chunk::new(plan));
        let chunks = &mut self.chunks[..parts.len()];
        self.workers.for_each(chunks.iter_mut().zip(parts.clone()), |(chunk, stacks)| {
            chunk.forward(network, frames, stacks);
        });
        dense::forward(network, chunks, &self.workers);

        let mut features = Vec::with_capacity(stacks.len() * plan.dense.width * LANES);
        for (index, (chunk, stacks)) in chunks.iter_mut().zip(parts).enumerate() {
            let observations = chunk.observation_count() - stacks.len()..chunk.observation_count();
            for observation in observations.clone() {
                let sums = chunk.dense().sums_at(&plan.dense, observation, 0);
                features.extend(sums.iter().map(|&sum| ledger::activation(sum)));
            }
            if tape == Tape::Record {
                chunk.record(stacks);
                self.recorded.push((index, observations));
            } else {
                chunk.forget_pass(plan);
            }
        }
        Tensor::from_slice(&features).view([stacks.len() as i64, -1])
    }

    fn backward(&mut self, _: &FrameStore, feature_gradients: &Tensor) {
        self.start_backward(&to_floats(feature_gradients));
        let (level, plan, [weights, gradient, ..]) = (self.level, &self.plan, &mut self.buffers);
        let network = Network { level, plan, weights };
        let (small_gradient, dense_gradient) = gradient.split_at_mut(plan.dense.weights.start);
        let taps = dense::backward(network, &self.chunks, dense_gradient, &self.workers);

        let mut left: Vec<_> = taps.iter().map(|tap| &tap.changes[..]).collect();
        let shares = self.chunks.iter_mut().map(|chunk| {
            let share = |(tap, left): (usize, &mut &'_ [Line])| {
                let links = chunk.dense().factors(&plan.dense, tap).count();
                let start = taps[tap].changes.len() - left.len();
                *left = &left[links * plan.dense.input_width..];
                &taps[tap].changes[start..][..links * plan.dense.input_width]
            };
            let share: Vec<_> = left.iter_mut().enumerate().map(share).collect();
            (chunk, share)
        });
        self.workers.for_each(shares, |(chunk, share)| chunk.backward(network, &share));

        let chunks = &self.chunks;
        let small_norms =
            self.workers.map(small_gradient.chunks_mut(STRETCH / 4).enumerate(), |(index, sum)| {
                sum.fill(Line::ZERO);
                vectorised!(level, |_| for chunk in chunks {
                    ledger::add(sum, &chunk.gradient[index * STRETCH / 4..]);
                });
                kernels::sum_of_squares(level, sum)
            });
        self.squared_gradient_norm =
            taps.iter().map(|tap| tap.squared_norm).chain(small_norms).sum();
        self.clear_tape();
    }

    fn squared_gradient_norm(&mut self) -> Tensor {
        Tensor::from(self.squared_gradient_norm as f32)
    }

    fn step(&mut self, step: &Step) {
        let (level, update) = (self.level, Update::new(self.rule, step));
        let [a, b, c, d] = self.buffers.each_mut().map(|buffer| buffer.chunks_mut(STRETCH));
        self.workers
            .for_each(a.zip(b).zip(c).zip(d), |(((a, b), c), d)| update.apply(level, [a, b, c, d]));
        self.clear_tape();
    }

    fn read(&self, buffer: Buffer) -> Tensor {
        let ours = Tensor::from_slice(floats(&self.buffers[buffer as usize]));
        ours.empty_like().index_copy_(0, &self.plan.order(), &ours)
    }

    fn write(&mut self, buffer: Buffer, flat: &Tensor) {
        let lines = &mut self.buffers[buffer as usize];
        floats_mut(lines).copy_from_slice(&to_floats(&flat.index_select(0, &self.plan.order())));
        if buffer == Buffer::Gradient {
            let norm = |stretch| kernels::sum_of_squares(self.level, stretch);
            self.squared_gradient_norm = lines.chunks(STRETCH).map(norm).sum();
        }
        self.clear_tape();
    }
}

fn to_floats(tensor: &Tensor) -> Vec<f32> {
    tensor.reshape(-1).try_into().expect("a tensor of floats")
}

#[cfg(test)]
mod tests;
