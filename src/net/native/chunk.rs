//! The convolutions for a few rows of each batch, which one thread carries through every layer.
//!
//! An observation's base is the one before it in its row, which is mostly the same game a little
//! earlier, or else a background voted from the chunk's frames: whichever is more like it.

use std::ops::Range;

use super::kernels;
use super::ledger::{ALL_CHANGES, Ledger, NOTHING};
use super::pixels::{self, ALL_CELLS, Cells, Frame, GRID_SIDE, Lens, Observation};
use super::plan::Plan;
use super::simd::{Level, Line, vectorised};
use crate::env::Shape;
use crate::net::Tape;

/// Fixed, since results must not depend on the workers. More rows share a background's dense work
/// better, and fewer serve more threads.
pub const ROWS: usize = 8;
/// Changes are worked on about this many at a time, so that they stay in the cache for every tap.
const CACHED: usize = 384;
/// With more changed cells than this, dense work is quicker: activations have more zeros than their
/// changes have.
const BUSY: u32 = 300;
/// After this many passes that only follow, a chunk starts anew, so that it stays small.
pub const LONGEST_CHAIN: usize = 16;
const BACKGROUND: usize = 1;

pub type Stack = [i64; Shape::SCREEN.stack];

type Latest = [Option<(usize, Stack)>; ROWS];

pub struct Chunk {
    /// One for each convolution, then the dense layer's.
    pub ledgers: Vec<Ledger>,
    /// For each observation, its base.
    bases: Vec<usize>,
    /// Each row's last observation, of the passes that were kept and of all.
    kept: Latest,
    latest: Latest,
    passes_followed: usize,
    is_recorded: bool,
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
    pub lens: &'a Lens,
}

impl Chunk {
    pub fn new(plan: &Plan) -> Self {
        Self {
            ledgers: plan.stages().map(Ledger::new).collect(),
            bases: vec![NOTHING],
            kept: [None; ROWS],
            latest: [None; ROWS],
            passes_followed: 0,
            is_recorded: false,
            background: Box::new([0; _]),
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
    pub fn forward(&mut self, network: Network, frames: &[Frame], stacks: &[Stack], tape: Tape) {
        let (rows, longest_chain) = match tape {
            Tape::Minibatch | Tape::Glance => (1, 0),
            Tape::Record => (ROWS, 0),
            Tape::Follow | Tape::Skip => (ROWS, LONGEST_CHAIN),
        };
        if self.passes_followed > longest_chain && !self.is_recorded {
            self.forget_all(network.plan);
        }
        (self.first_new, self.latest) = (self.bases.len(), self.kept);
        let mut done = self.first_new;
        if self.first_new == BACKGROUND {
            vectorised!(network.level, |_| self.add_background(network, frames, stacks));
        }
        for (index, stack) in stacks.iter().enumerate() {
            vectorised!(network.level, |_| self.add_screen(network, frames, stack, index % rows));
            let new = done..self.bases.len();
            if index + 1 == stacks.len() || self.ledgers[0].changes_of(new.clone()).len() > CACHED {
                done = new.end;
                self.convolve(network, new);
            }
        }
    }

    fn convolve(&mut self, Network { level, plan, weights, .. }: Network, new: Range<usize>) {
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
            vectorised!(level, |simd| {
                ledger.add_sums(simd, &self.scratch, &weights[stage.bias.clone()]);
                for observation in new.clone() {
                    above.add_observation(stage_above, self.bases[observation]);
                    ledger.pass_up(simd, observation, stage_above, above);
                }
            });
        }
    }

    #[inline(always)]
    fn add_background(&mut self, network: Network, frames: &[Frame], stacks: &[Stack]) {
        let voters = stacks.iter().step_by(stacks.len().div_ceil(ROWS)).flatten();
        *self.background = pixels::background(voters.map(|&index| &frames[index as usize]));
        self.bases.push(NOTHING);
        let now = [&*self.background; _];
        add_cells(&mut self.ledgers[0], network, now, (NOTHING, None, ALL_CELLS));
    }

    #[inline(always)]
    fn add_screen(&mut self, network: Network, frames: &[Frame], stack: &Stack, row: usize) {
        let look_up = |stack: &Stack| stack.map(|index| &frames[index as usize]);
        let count = |cells: &Cells| cells.iter().map(|bits| bits.count_ones()).sum::<u32>();
        let (now, background) = (look_up(stack), [&*self.background; _]);
        let mut base = (BACKGROUND, Some(background), pixels::changed_cells(now, background));
        if let Some((earlier, stack)) = &self.latest[row] {
            let cells = pixels::changed_cells(now, look_up(stack));
            if count(&cells) <= count(&base.2) {
                base = (*earlier, Some(look_up(stack)), cells);
            }
        }
        if count(&base.2) > BUSY {
            base = (NOTHING, None, ALL_CELLS);
        }
        self.latest[row] = Some((self.bases.len(), *stack));
        self.bases.push(base.0);
        add_cells(&mut self.ledgers[0], network, now, base);
    }

    pub fn end_pass(&mut self, plan: &Plan, tape: Tape) {
        match tape {
            Tape::Skip | Tape::Glance => return self.forget_pass(plan),
            Tape::Follow => self.passes_followed += 1,
            Tape::Record | Tape::Minibatch => self.is_recorded = true,
        }
        self.kept = self.latest;
    }

    fn forget_pass(&mut self, plan: &Plan) {
        self.bases.truncate(self.first_new);
        for (ledger, stage) in self.ledgers.iter_mut().zip(plan.stages()) {
            ledger.truncate(stage, self.first_new);
        }
    }

    pub fn forget_all(&mut self, plan: &Plan) {
        (self.first_new, self.kept) = (BACKGROUND, [None; ROWS]);
        (self.passes_followed, self.is_recorded) = (0, false);
        self.forget_pass(plan);
    }

    /// Sets the convolutions' part of `gradient`, from the gradients of the dense layer's changes:
    /// for each tap, a row for each of its links.
    pub fn backward<'a>(
        &mut self,
        network: Network,
        dense_changes: impl Iterator<Item = &'a [Line]>,
    ) {
        let Network { level, plan, weights, .. } = network;
        let [.., top, dense] = &mut self.ledgers[..] else { unreachable!() };
        top.clear_gradients();
        vectorised!(level, |simd| for (tap, rows) in dense_changes.enumerate() {
            let changes = dense.factors(&plan.dense, tap, ALL_CHANGES).map(|(change, _)| change);
            for (change, gradient) in changes.zip(rows.chunks(plan.dense.input_width)) {
                top.add_change_gradient(simd, dense, change, gradient);
            }
        });

        let mut transposed = Vec::new();
        for (index, stage) in plan.convs.iter().enumerate().rev() {
            let (lower, [ledger, ..]) = self.ledgers.split_at_mut(index) else { unreachable!() };
            let bias = &mut self.gradient[stage.bias.clone()];
            vectorised!(level, |simd| bias
                .copy_from_slice(ledger.gather_gradients(simd, stage.width)));
            self.gradient[stage.weights.clone()].fill(Line::ZERO);
            let mut below = lower.last_mut();
            if let Some(below) = &mut below {
                below.clear_gradients();
                transposed.resize(stage.weights.len(), Line::ZERO);
                for (tap, block) in transposed.chunks_mut(stage.block_length()).enumerate() {
                    kernels::transpose(level, &weights[stage.block(tap, 0)], stage.width, block);
                }
            }
            let (ledger, count) = (&*ledger, ledger.change_count());
            let (mut factors, mut terms) = (Vec::new(), Vec::new());
            for first in (0..count).step_by(CACHED) {
                let changes = first..count.min(first + CACHED);
                let of_tap = |tap| ledger.factors(stage, tap, changes.clone());
                for tap in 0..stage.taps() {
                    factors.clear();
                    factors.extend(of_tap(tap).map(|(_, factors)| factors));
                    let block = &mut self.gradient[stage.block(tap, 0)];
                    kernels::add_outer_products(level, &factors, block);
                }

                let Some(below) = &mut below else { continue };
                zero(&mut self.scratch, changes.len() * stage.input_width);
                for (tap, block) in transposed.chunks(stage.block_length()).enumerate() {
                    terms.clear();
                    terms.extend(of_tap(tap).map(|(change, (_, sums))| (sums, change - first)));
                    kernels::add_products(level, &terms, block, &mut self.scratch);
                }
                let gradients = changes.zip(self.scratch.chunks(stage.input_width));
                vectorised!(level, |simd| for (change, gradient) in gradients {
                    below.add_change_gradient(simd, ledger, change, gradient);
                });
            }
        }
    }
}

/// Gives the first layer the observation `now`, which differs from its base in `cells`.
#[inline(always)]
fn add_cells(
    ledger: &mut Ledger,
    network: Network,
    now: Observation,
    (base, before, cells): (usize, Option<Observation>, Cells),
) {
    let stage = &network.plan.convs[0];
    ledger.add_observation(stage, base);
    for (row, mut columns) in cells.into_iter().enumerate() {
        while columns != 0 {
            let column = columns.trailing_zeros() as usize;
            columns &= columns - 1;
            let change = network.lens.change(now, before, row, column);
            ledger.add_change(stage, row * GRID_SIDE + column, 0, &change);
        }
    }
}

fn zero(lines: &mut Vec<Line>, length: usize) {
    lines.clear();
    lines.resize(length, Line::ZERO);
}
