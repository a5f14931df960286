//! The convolutions for a few rows of each batch, which one thread carries through every layer.
//!
//! An observation's base is the one last recorded in its row, which in a rollout is the same game a
//! step earlier. A row's first one builds on a background voted from the chunk's frames.

use super::kernels::{self, MAX_BLOCK_SIDE};
use super::ledger::{Ledger, NOTHING};
use super::pixels::{self, BLACK, Frame, GRID_SIDE, Observation};
use super::plan::{Plan, Stage};
use super::simd::{LANES, Level, Line, vectorised};
use crate::env::Shape;

/// Fixed, since results must not depend on the workers. More rows share a background's dense work
/// better, and fewer serve more threads.
pub const ROWS: usize = 8;
const BACKGROUND: usize = 1;

pub type Stack = [i64; Shape::SCREEN.stack];

pub struct Chunk {
    /// One for each convolution, then the dense layer's.
    pub ledgers: Vec<Ledger>,
    /// For each observation, its base.
    bases: Vec<usize>,
    /// Each row's last recorded observation.
    latest: [Option<(usize, Stack)>; ROWS],
    background: Box<Frame>,
    /// The first observation of the pass in progress.
    pub first_new: usize,
    /// This chunk's share of the gradient of all but the dense layer's weights.
    pub gradient: Vec<Line>,
    scratch: Vec<Line>,
}

/// What a pass reads.
#[derive(Clone, Copy)]
pub struct Network<'a> {
    pub level: Level,
    pub plan: &'a Plan,
    pub weights: &'a [Line],
}

impl Chunk {
    pub fn new(plan: &Plan) -> Self {
        Self {
            ledgers: plan.stages().map(Ledger::new).collect(),
            bases: vec![NOTHING],
            latest: [None; ROWS],
            background: Box::new(BLACK),
            first_new: BACKGROUND,
            gradient: vec![Line::ZERO; plan.dense.weights.start],
            scratch: Vec::new(),
        }
    }

    pub fn dense(&self) -> &Ledger {
        &self.ledgers[self.ledgers.len() - 1]
    }

    pub fn dense_mut(&mut self) -> &mut Ledger {
        self.ledgers.last_mut().expect("a dense layer")
    }

    pub fn observation_count(&self) -> usize {
        self.bases.len()
    }

    /// Adds `stacks` as the last observations, up to the changes in the dense layer's input.
    pub fn forward(&mut self, network: Network, frames: &[Frame], stacks: &[Stack]) {
        let Network { level, plan, weights } = network;
        self.first_new = self.bases.len();
        vectorised!(level, |_| self.find_changed_pixels(plan, frames, stacks));
        let new = self.first_new..self.bases.len();
        for (index, (stage, stage_above)) in plan.stages().zip(plan.stages().skip(1)).enumerate() {
            let [ledger, above, ..] = &mut self.ledgers[index..] else { unreachable!() };
            zero(&mut self.scratch, ledger.versions_of(new.clone()).len() * stage.width);
            let mut terms = Vec::new();
            for tap in 0..stage.taps() {
                terms.clear();
                terms.extend(ledger.terms(stage, tap, new.start));
                kernels::add_products(
                    level,
                    &terms,
                    &weights[stage.block(tap, 0)],
                    &mut self.scratch,
                );
            }
            vectorised!(level, |_| {
                ledger.add_sums(&self.scratch, &weights[stage.bias.clone()]);
                for observation in new.clone() {
                    above.add_observation(stage_above, self.bases[observation]);
                    ledger.pass_up(observation, stage_above, above);
                }
            });
        }
    }

    #[inline(always)]
    fn find_changed_pixels(&mut self, plan: &Plan, frames: &[Frame], stacks: &[Stack]) {
        let look_up = |stack: &Stack| stack.map(|index| &frames[index as usize]);
        let (stage, ledger) = (&plan.convs[0], &mut self.ledgers[0]);
        if self.first_new == BACKGROUND {
            *self.background = pixels::background(stacks.iter().flat_map(look_up));
            self.bases.push(NOTHING);
            add_screen(ledger, stage, [&self.background; _], NOTHING, [&BLACK; _]);
        }
        for (stack, latest) in stacks.iter().zip(&self.latest) {
            let (base, before) = match latest {
                Some((base, before)) => (*base, look_up(before)),
                None => (BACKGROUND, [&*self.background; _]),
            };
            self.bases.push(base);
            add_screen(ledger, stage, look_up(stack), base, before);
        }
    }

    /// Keeps the pass just made, of `stacks`.
    pub fn record(&mut self, stacks: &[Stack]) {
        let observations = self.bases.len() - stacks.len()..;
        for (latest, newest) in self.latest.iter_mut().zip(observations.zip(stacks.iter().copied()))
        {
            *latest = Some(newest);
        }
    }

    pub fn forget_pass(&mut self, plan: &Plan) {
        self.bases.truncate(self.first_new);
        for (ledger, stage) in self.ledgers.iter_mut().zip(plan.stages()) {
            ledger.truncate(stage, self.first_new);
        }
    }

    pub fn forget_all(&mut self, plan: &Plan) {
        (self.first_new, self.latest) = (BACKGROUND, [None; ROWS]);
        self.forget_pass(plan);
    }

    /// Sets the convolutions' part of `gradient`, from the gradients of the dense layer's changes:
    /// for each tap, a row for each of its links.
    pub fn backward(&mut self, network: Network, dense_changes: &[&[Line]]) {
        let Network { level, plan, weights } = network;
        let [.., top, dense] = &mut self.ledgers[..] else { unreachable!() };
        top.clear_gradients();
        vectorised!(level, |_| for (tap, rows) in dense_changes.iter().enumerate() {
            let changes = dense.factors(&plan.dense, tap).map(|(change, _)| change);
            for (change, gradient) in changes.zip(rows.chunks(plan.dense.input_width)) {
                top.add_change_gradient(dense, change, gradient);
            }
        });

        let mut transposed = [Line::ZERO; MAX_BLOCK_SIDE * MAX_BLOCK_SIDE / LANES];
        for (index, stage) in plan.convs.iter().enumerate().rev() {
            let (lower, [ledger, ..]) = self.ledgers.split_at_mut(index) else { unreachable!() };
            let bias = &mut self.gradient[stage.bias.clone()];
            vectorised!(level, |_| bias.copy_from_slice(ledger.gather_gradients(stage.width)));
            let mut factors = Vec::new();
            for tap in 0..stage.taps() {
                factors.clear();
                factors.extend(ledger.factors(stage, tap).map(|(_, factors)| factors));
                let block = &mut self.gradient[stage.block(tap, 0)];
                block.fill(Line::ZERO);
                kernels::add_outer_products(level, &factors, block);
            }

            let Some(below) = lower.last_mut() else { return };
            zero(&mut self.scratch, ledger.change_count() * stage.input_width);
            let (mut terms, transposed) = (Vec::new(), &mut transposed[..stage.block_length()]);
            for tap in 0..stage.taps() {
                terms.clear();
                terms.extend(
                    ledger.factors(stage, tap).map(|(change, factors)| (factors.1, change)),
                );
                kernels::transpose(level, &weights[stage.block(tap, 0)], stage.width, transposed);
                kernels::add_products(level, &terms, transposed, &mut self.scratch);
            }
            below.clear_gradients();
            let gradients = self.scratch.chunks(stage.input_width).enumerate();
            vectorised!(level, |_| for (change, gradient) in gradients {
                below.add_change_gradient(ledger, change, gradient);
            });
        }
    }
}

/// Gives the first layer the observation `now`, whose `base` looked like `before`.
#[inline(always)]
fn add_screen(
    ledger: &mut Ledger,
    stage: &Stage,
    now: Observation,
    base: usize,
    before: Observation,
) {
    ledger.add_observation(stage, base);
    for row in 0..GRID_SIDE {
        let mut columns = match base {
            NOTHING => (1 << GRID_SIDE) - 1,
            _ => pixels::changed_in_row(now, before, row),
        };
        while columns != 0 {
            let column = columns.trailing_zeros() as usize;
            columns &= columns - 1;
            let change = pixels::change(now, before, row, column);
            ledger.add_change(stage, row * GRID_SIDE + column, 0, &change);
        }
    }
}

fn zero(lines: &mut Vec<Line>, length: usize) {
    lines.clear();
    lines.resize(length, Line::ZERO);
}
