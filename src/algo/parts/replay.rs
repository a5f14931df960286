//! The latest transitions, with each frame stored once.
//!
//! A plane is one step of every environment, and the memory is a ring of planes, which grows until
//! it is full. It is saved in [pages](crate::pages), of which only the unfinished one is in the checkpoint.

use std::collections::VecDeque;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use bytemuck::{Pod, Zeroable};
use clap::Args;
use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::rollout::Rollout;
use crate::algo::Shared;
use crate::pages::{self, Page, PageId};
use crate::random::Stream;
use crate::settings::Declare;
use crate::settings::parse::count;
use paac_env::growing::{self, GrowingVec};
use paac_env::{FrameStore, Shape, VectorEnv};
use paac_nn::Arrays;

const SAVED_TAIL: &str = "replay.tail";
const PAGE_BYTES: usize = 8 << 20;
/// A Monte Carlo return is summed until the discount falls below this.
const NEGLIGIBLE_WEIGHT: f32 = 1e-4;
const INVALID: &str = "its replay memory is invalid";

#[derive(Args, Clone, Debug, Serialize, Deserialize)]
#[command(next_help_heading = "Replay")]
pub struct ReplaySettings {
    /// Transitions kept; a million screens take 7 GB
    #[arg(long, value_name = "N", default_value = "1M", range = count::<usize>(1, 1_000_000_000))]
    pub replay_size: usize,

    /// Transitions kept before any is learned from
    #[arg(long, value_name = "N", default_value = "20k", range = count::<usize>(0, 1_000_000_000))]
    pub learn_after: usize,

    /// Transitions in each optimiser step
    #[arg(long, value_name = "N", default_value = "32", range = count::<usize>(1, 65_536))]
    pub batch_size: usize,

    /// For each such optimiser step: dqn's environment steps, or pgq's updates
    #[arg(long, value_name = "N", default_value = "4", range = count::<u64>(1, 1_000_000))]
    pub learn_every: u64,
}

impl ReplaySettings {
    /// Checks that transitions of `n_step` steps can ever be drawn.
    pub fn check(&self, shared: &Shared, n_step: usize) -> Result<()> {
        let for_one = shared.environments * (shared.shape().stack + n_step);
        let (size, least) = (self.replay_size, for_one.max(self.learn_after));
        ensure!(
            size >= least,
            "--replay-size {size} is too small ever to learn from; use {least} or more, or lower --learn-after, --n-step or --environments"
        );
        Ok(())
    }
}

pub struct Replay {
    frames: FrameStore,
    /// The planes of `frames` before the ring: one that stays black if stacks are padded with that.
    black_planes: usize,
    steps: GrowingVec<SavedStep>,
    environments: usize,
    actions: usize,
    ring_planes: usize,
    page_planes: usize,
    /// The planes in the ring, numbered from the first that there ever was.
    held: Range<usize>,
    pages: VecDeque<PageId>,
    unwritten_pages: Vec<Page>,
    /// Whether the next steps are of other episodes than the last ones.
    is_interrupted: bool,
}

/// What was done on seeing a frame, and what came of it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct SavedStep {
    reward: f32,
    discount: f32,
    action: u16,
    /// Unless this is 0, the next frame is the first of a new stack. It is [`GAP`] in a gap.
    ends_stack: u16,
}

/// A gap is a plane that stands for the lost ends of interrupted episodes. No transition crosses one.
const GAP: u16 = 2;

/// The place of a transition. Places are ordered by environment, and then by time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ReplayIndex {
    pub environment: usize,
    pub plane: usize,
}

/// The discounted rewards of some steps, and the weight of whatever follows them.
struct RewardSum {
    sum: f32,
    weight: f32,
}

/// Some transitions of several steps each. Their observations are in [`Replay::frames`].
#[derive(Default)]
pub struct ReplayBatch {
    pub stacks: Vec<usize>,
    pub actions: Vec<usize>,
    /// The discounted sum over the steps.
    pub rewards: Vec<f32>,
    /// The product over the steps: the weight of the value of `next_stacks`.
    pub discounts: Vec<f32>,
    pub next_stacks: Vec<usize>,
}

impl Replay {
    pub fn new(capacity: usize, envs: &VectorEnv) -> Self {
        let (environments, actions) = (envs.size(), envs.action_space().outputs());
        let (shape, ring_planes) = (envs.frames().shape(), capacity.div_ceil(environments));
        let black_planes = usize::from(envs.pads_with_black());
        let mut frames = FrameStore::growing(shape, environments, black_planes + ring_planes);
        if envs.pads_with_black() {
            frames.write(0, &vec![0; environments * shape.frame_bytes()]);
        }
        Self {
            frames,
            black_planes,
            steps: GrowingVec::new(ring_planes * environments),
            page_planes: (PAGE_BYTES / (environments * Self::bytes_per_step(shape)))
                .clamp(1, ring_planes),
            environments,
            actions,
            ring_planes,
            held: 0..0,
            pages: VecDeque::new(),
            unwritten_pages: Vec::new(),
            is_interrupted: false,
        }
    }

    /// The most that a memory of `capacity` takes once it has been given `steps` transitions.
    pub fn peak_bytes(capacity: usize, steps: usize, shape: Shape) -> u64 {
        let ring = growing::room_for(steps, capacity) as u64
            * (Self::bytes_per_step(shape) + FrameStore::STAMP_BYTES) as u64;
        // A page is gathered, packed and compressed, while the one before it may await its write.
        ring + 4 * ring.min(PAGE_BYTES as u64)
    }

    fn bytes_per_step(shape: Shape) -> usize {
        shape.frame_bytes() + size_of::<SavedStep>()
    }

    pub fn frames(&self) -> &FrameStore {
        &self.frames
    }

    /// Says that the episodes in progress were dropped.
    pub fn interrupt(&mut self) {
        self.is_interrupted = !self.held.is_empty();
    }

    pub fn add(&mut self, rollout: &Rollout, frames: &FrameStore) {
        let (newest, depth) = (frames.newest(&rollout.stacks), frames.shape().stack);
        // A lost life can start a new stack too, which then lacks the frame that came before it.
        let ends_stack = |row: usize| {
            let next = &rollout.stacks[(row + self.environments) * depth..][..depth];
            rollout.ends_episode[row] || depth > 1 && next[depth - 2] != newest[row]
        };
        let ends_stack = Vec::from_iter((0..rollout.rows()).map(ends_stack));
        if std::mem::take(&mut self.is_interrupted) {
            let gap = vec![SavedStep { ends_stack: GAP, ..Zeroable::zeroed() }; self.environments];
            self.add_plane(&gap, frames, &newest[..self.environments]);
        }
        for first in (0..rollout.rows()).step_by(self.environments) {
            let rows = first..first + self.environments;
            let step = |row: usize| SavedStep {
                reward: rollout.rewards[row],
                discount: rollout.discounts[row],
                action: rollout.actions[row].index() as u16,
                ends_stack: ends_stack[row].into(),
            };
            self.add_plane(&Vec::from_iter(rows.clone().map(step)), frames, &newest[rows]);
        }
    }

    fn add_plane(&mut self, steps: &[SavedStep], frames: &FrameStore, indices: &[usize]) {
        let plane = self.push(steps);
        self.frames.write_from(plane, frames, indices);
        if self.held.end.is_multiple_of(self.page_planes) {
            self.close_page();
        }
    }

    fn is_gap(&self, environment: usize, plane: usize) -> bool {
        self.steps[self.index(environment, plane)].ends_stack == GAP
    }

    /// Gives the plane of `frames` that the steps' frames go to.
    fn push(&mut self, steps: &[SavedStep]) -> usize {
        let (first, end) = (self.index(0, self.held.end), self.held.end + 1);
        self.steps.grow(first + steps.len());
        self.steps[first..][..steps.len()].copy_from_slice(steps);
        self.held = self.held.start.max(end.saturating_sub(self.ring_planes))..end;
        self.black_planes + (end - 1) % self.ring_planes
    }

    fn index(&self, environment: usize, plane: usize) -> usize {
        plane % self.ring_planes * self.environments + environment
    }

    fn frame_index(&self, step_index: usize) -> usize {
        self.black_planes * self.environments + step_index
    }

    /// Draws `count` transitions of `length` steps, by environment and in order of time. Gives `None`
    /// while there are fewer than `least` to draw from. Transitions that cross a gap are left out.
    pub fn draw(
        &self,
        count: usize,
        length: usize,
        least: usize,
        random: &mut Stream,
    ) -> Option<Vec<ReplayIndex>> {
        let planes =
            self.held.start + self.frames.shape().stack - 1..self.held.end.saturating_sub(length);
        if planes.is_empty() || self.held.len() * self.environments < least {
            return None;
        }
        let index = |_| ReplayIndex {
            environment: random.random_range(0..self.environments),
            plane: random.random_range(planes.clone()),
        };
        let mut indices: Vec<_> = (0..count).map(index).collect();
        indices.retain(|it| {
            !(it.plane..=it.plane + length).any(|plane| self.is_gap(it.environment, plane))
        });
        indices.sort_unstable();
        Some(indices).filter(|it| !it.is_empty())
    }

    pub fn batch(&self, indices: &[ReplayIndex], length: usize) -> ReplayBatch {
        let mut batch = ReplayBatch::default();
        for &ReplayIndex { environment, plane } in indices {
            let RewardSum { sum, weight } =
                self.sum_rewards(environment, plane..plane + length, 0.0);
            self.add_stack(environment, plane, &mut batch.stacks);
            batch.actions.push(self.steps[self.index(environment, plane)].action.into());
            batch.rewards.push(sum);
            batch.discounts.push(weight);
            self.add_stack(environment, plane + length, &mut batch.next_stacks);
        }
        batch
    }

    /// The discounted rewards from a transition to the next terminal, if that has come yet.
    pub fn monte_carlo_return(
        &self,
        ReplayIndex { environment, plane }: ReplayIndex,
    ) -> Option<f32> {
        let RewardSum { sum, weight } =
            self.sum_rewards(environment, plane..self.held.end, NEGLIGIBLE_WEIGHT);
        (weight <= NEGLIGIBLE_WEIGHT).then_some(sum)
    }

    fn sum_rewards(&self, environment: usize, planes: Range<usize>, least: f32) -> RewardSum {
        let (mut sum, mut weight) = (0.0, 1.0);
        let steps = planes.map(|plane| self.steps[self.index(environment, plane)]);
        for step in steps.take_while(|step| step.ends_stack != GAP) {
            (sum, weight) = (sum + weight * step.reward, weight * step.discount);
            if weight <= least {
                break;
            }
        }
        RewardSum { sum, weight }
    }

    /// As in play, black or a stack's first frame stands in for the frames before that one.
    fn add_stack(&self, environment: usize, plane: usize, stacks: &mut Vec<usize>) {
        let oldest = plane + 1 - self.frames.shape().stack;
        let ends_stack =
            |&plane: &usize| self.steps[self.index(environment, plane)].ends_stack != 0;
        let first = (oldest..plane).rfind(ends_stack).map_or(oldest, |last| last + 1);
        stacks.extend((oldest..=plane).map(|at| match at < first && self.black_planes > 0 {
            true => 0,
            false => self.frame_index(self.index(environment, at.max(first))),
        }));
    }

    fn close_page(&mut self) {
        let number = self.held.end / self.page_planes - 1;
        let page = Page::new(number as u32, self.pack(number * self.page_planes..self.held.end));
        self.pages.push_back(page.id);
        if self.pages.len() > self.ring_planes.div_ceil(self.page_planes) {
            self.pages.pop_front();
        }
        self.unwritten_pages.push(page);
    }

    /// Takes the finished pages, which must be written before the next checkpoint is.
    pub fn take_pages(&mut self) -> Vec<Page> {
        std::mem::take(&mut self.unwritten_pages)
    }

    /// One LZ4 block: every transition's step, and then every frame.
    fn pack(&self, planes: Range<usize>) -> Vec<u8> {
        let firsts = planes.map(|plane| self.index(0, plane));
        let indices: Vec<_> = firsts.flat_map(|at| at..at + self.environments).collect();
        let steps: Vec<_> = indices.iter().map(|&index| self.steps[index]).collect();
        let mut bytes = bytemuck::cast_slice(&steps).to_vec();
        bytes.reserve_exact(indices.len() * self.frames.shape().frame_bytes());
        for &index in &indices {
            bytes.extend_from_slice(self.frames.frame(self.frame_index(index)));
        }
        lz4_flex::compress(&bytes)
    }

    /// Adds the `packed` planes to the ring, and gives their number.
    fn unpack(&mut self, packed: &[u8]) -> Result<usize> {
        let plane_bytes = self.environments * Self::bytes_per_step(self.frames.shape());
        let bytes =
            lz4_flex::decompress(packed, self.page_planes * plane_bytes).context(INVALID)?;
        let planes = bytes.len() / plane_bytes;
        ensure!(bytes.len() == planes * plane_bytes, INVALID);
        let (steps, frames) = bytes.split_at(planes * self.environments * size_of::<SavedStep>());
        let steps: Vec<SavedStep> = bytemuck::pod_collect_to_vec(steps);
        let is_valid = |step: &SavedStep| {
            usize::from(step.action) < self.actions && (step.reward + step.discount).is_finite()
        };
        ensure!(steps.iter().all(is_valid), INVALID);
        let frames = frames.chunks(self.environments * self.frames.shape().frame_bytes());
        for (steps, frames) in steps.chunks(self.environments).zip(frames) {
            let plane = self.push(steps);
            self.frames.write(plane, frames);
        }
        Ok(planes)
    }

    pub fn save(&self) -> Arrays {
        let tail = self.pack(self.held.end - self.held.end % self.page_planes..self.held.end);
        let mut arrays = Arrays::default();
        arrays.add_bytes(SAVED_TAIL, tail);
        arrays.add_json(pages::LIST, &self.pages);
        arrays
    }

    /// Gives false, and leaves the memory empty, if a page is gone from `folder`.
    pub fn restore(&mut self, arrays: &Arrays, folder: &Path) -> Result<bool> {
        let pages: VecDeque<PageId> = arrays.json(pages::LIST)?;
        let start = pages.front().map_or(0, |page| page.number as usize) * self.page_planes;
        self.held = start..start;
        for page in &pages {
            let Some(packed) = page.read(folder)? else {
                self.held = 0..0;
                return Ok(false);
            };
            ensure!(self.unpack(&packed)? == self.page_planes, INVALID);
        }
        ensure!(self.unpack(arrays.bytes(SAVED_TAIL)?)? < self.page_planes, INVALID);
        self.pages = pages;
        Ok(true)
    }
}
