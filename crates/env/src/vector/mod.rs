//! The vector environment, [`VectorEnv`], which steps environments side by side on the workers and
//! resets each as its episode ends.

mod saving;
#[cfg(test)]
mod saving_tests;
mod slot;
#[cfg(test)]
mod tests;

use std::iter::repeat_n;
use std::ops::Range;
use std::rc::Rc;

use paac_pool::Workers;

use crate::frames::unique_ids;
use crate::{Environment, FrameStore, ObservationBatch, Pcg64};
pub use saving::{SavedSlot, SavedVectorEnv};
use slot::EnvSlot;
pub use slot::{Episode, Transition};

/// This plane holds the final frame of each episode that the time limit cut short.
const LAST_FRAMES: usize = 0;
/// The planes from this one on are a ring, with one plane a step.
const FIRST_RING_PLANE: usize = 1;

pub struct VectorEnv {
    slots: Vec<EnvSlot>,
    frames: FrameStore,
    /// The workers write the newest and the last frames here while the caller reads `frames`.
    staging: [Vec<u8>; 2],
    /// Each environment's observation, as indices into `frames`, oldest first.
    stacks: Vec<usize>,
    newest_plane: usize,
    ring_planes: usize,
    /// If new stacks are padded with black, this is a frame after the ring that is never written.
    black: Option<usize>,
    rollout_id: u64,
    workers: Rc<Workers>,
}

impl VectorEnv {
    /// Starts an episode in each environment. There must be at least one, and all must have the
    /// same shape. An observation stays valid for `history` further steps.
    pub fn new(
        environments: Vec<(Box<dyn Environment>, Pcg64)>,
        history: usize,
        workers: Rc<Workers>,
    ) -> Self {
        let (first, _) = environments.first().expect("a vector environment needs an environment");
        let (shape, pads) = (first.shape(), first.pads_with_black());
        assert!(environments.iter().all(|(it, _)| it.shape() == shape), "the shapes differ");
        let mut slots: Vec<_> =
            environments.into_iter().map(|(it, random)| EnvSlot::new(it, random)).collect();
        let (ring_planes, newest_plane) = (history + shape.stack, FIRST_RING_PLANE);
        let after_ring = FIRST_RING_PLANE + ring_planes;
        let mut frames = FrameStore::new(shape, slots.len(), after_ring + usize::from(pads));
        let black = pads.then(|| frames.index(after_ring, 0));
        let [plane] = frames.planes_mut([newest_plane]);
        let tasks = slots.iter_mut().zip(plane.chunks_mut(shape.frame_bytes()));
        workers.for_each(tasks, |(slot, frame)| slot.reset(frame));
        let stacks = (0..slots.len())
            .map(|index| frames.index(newest_plane, index))
            .flat_map(|first| repeat_n(black.unwrap_or(first), shape.stack - 1).chain([first]))
            .collect();
        let (staging, rollout_id) = (Default::default(), unique_ids(1).start);
        Self {
            slots,
            frames,
            staging,
            stacks,
            newest_plane,
            ring_planes,
            black,
            rollout_id,
            workers,
        }
    }

    pub fn size(&self) -> usize {
        self.slots.len()
    }

    pub fn action_names(&self) -> Vec<String> {
        self.slots[0].environment.action_names()
    }

    /// See [`Environment::pads_with_black`].
    pub fn pads_with_black(&self) -> bool {
        self.black.is_some()
    }

    pub fn frames(&self) -> &FrameStore {
        &self.frames
    }

    pub fn into_frames(self) -> FrameStore {
        self.frames
    }

    /// Gives every environment's observation, as indices into [`Self::frames`].
    pub fn stacks(&self) -> &[usize] {
        &self.stacks
    }

    pub fn observations(&self) -> ObservationBatch<'_> {
        self.frames.observations(&self.stacks)
    }

    pub fn stack(&self, environment: usize) -> &[usize] {
        let depth = self.frames.shape().stack;
        &self.stacks[environment * depth..][..depth]
    }

    /// Lends the environment's own stream, which its actions are drawn from too.
    pub fn random(&mut self, environment: usize) -> &mut Pcg64 {
        &mut self.slots[environment].random
    }

    /// Gives the episode in progress, as it would be if it ended now.
    pub fn episode_so_far(&self, environment: usize) -> Episode {
        self.slots[environment].episode
    }

    pub fn transitions(&self) -> impl Iterator<Item = &Transition> {
        self.slots.iter().map(|slot| &slot.latest)
    }

    /// Gives an id that is unique in the process, and new at construction, [`Self::restore`] and
    /// [`Self::begin_rollout`]. A checkpoint holds no cache, so a resumed run is exact only if no
    /// cache outlives this id.
    pub fn rollout_id(&self) -> u64 {
        self.rollout_id
    }

    pub fn begin_rollout(&mut self) {
        self.rollout_id = unique_ids(1).start;
    }

    /// Steps every environment. One that is given `None` is not stepped, and loses its observation.
    pub fn step(&mut self, actions: impl Iterator<Item = Option<usize>>) {
        self.advance_ring();
        let length = self.frames.shape().frame_bytes();
        let planes = self.frames.planes_mut([self.newest_plane, LAST_FRAMES]);
        self.workers.for_each(step_jobs(&mut self.slots, actions, planes, length), run_step_job);
        self.update_stacks(0..self.size());
    }

    /// Steps a `part` of the environments while `meanwhile` reads the observations as they were.
    /// The parts of a step must come in order.
    pub fn step_while<R>(
        &mut self,
        part: Range<usize>,
        actions: impl Iterator<Item = Option<usize>>,
        meanwhile: impl FnOnce(ObservationBatch) -> R,
    ) -> R {
        if part.start == 0 {
            self.advance_ring();
        }
        let length = self.frames.shape().frame_bytes();
        let [newest, last] = self.staging.each_mut().map(|plane| {
            plane.resize(self.slots.len() * length, 0);
            &mut plane[part.start * length..part.end * length]
        });
        let slots = &mut self.slots[part.clone()];
        let jobs = step_jobs(slots, actions, [newest, last], length);
        let read = || meanwhile(self.frames.observations(&self.stacks));
        let result = self.workers.for_each_while(jobs, run_step_job, read);
        // Each frame is still in the cache of the worker that wrote it.
        let places = self.frames.part_mut(self.newest_plane, part.clone()).chunks_mut(length);
        let copy = |(place, frame): (&mut [u8], _)| place.copy_from_slice(frame);
        self.workers.for_each(places.zip(newest.chunks(length)), copy);
        if slots.iter().any(|slot| slot.latest.outcome.cut_short()) {
            self.frames.part_mut(LAST_FRAMES, part.clone()).copy_from_slice(last);
        }
        self.update_stacks(part);
        result
    }

    fn advance_ring(&mut self) {
        let position = self.newest_plane - FIRST_RING_PLANE;
        self.newest_plane = FIRST_RING_PLANE + (position + 1) % self.ring_planes;
    }

    fn update_stacks(&mut self, part: Range<usize>) {
        let depth = self.frames.shape().stack;
        for index in part {
            let latest = &mut self.slots[index].latest;
            let (stack, outcome) = (&mut self.stacks[index * depth..][..depth], latest.outcome);
            if outcome.cut_short() {
                latest.last_stack =
                    Some([&stack[1..], &[self.frames.index(LAST_FRAMES, index)]].concat());
            }
            let newest = self.frames.index(self.newest_plane, index);
            if outcome.ends_episode() || outcome.life_lost && self.black.is_some() {
                stack.fill(self.black.unwrap_or(newest));
            }
            stack[0] = newest;
            stack.rotate_left(1);
        }
    }
}

/// A slot and its action, with the places for its newest frame and for an episode's last frame.
type StepJob<'a> = ((&'a mut EnvSlot, Option<usize>), (&'a mut [u8], &'a mut [u8]));

fn step_jobs<'a>(
    slots: &'a mut [EnvSlot],
    actions: impl Iterator<Item = Option<usize>>,
    [newest, last]: [&'a mut [u8]; 2],
    frame_bytes: usize,
) -> impl Iterator<Item = StepJob<'a>> {
    let frames = newest.chunks_mut(frame_bytes).zip(last.chunks_mut(frame_bytes));
    slots.iter_mut().zip(actions).zip(frames)
}

fn run_step_job(((slot, action), (frame, last)): StepJob) {
    slot.latest = action.map(|action| slot.step(action, frame, last)).unwrap_or_default();
}
