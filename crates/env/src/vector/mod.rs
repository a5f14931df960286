//! The vector environment, [`VectorEnv`], which steps environments side by side on the workers and
//! resets each as its episode ends.

mod environments;
mod saving;
#[cfg(test)]
mod saving_tests;
mod slot;
#[cfg(test)]
mod tests;

use std::iter::repeat_n;
use std::ops::Range;
use std::rc::Rc;

use anyhow::Result;
use paac_pool::Workers;
use rand::RngExt;

use crate::frames::unique_ids;
use crate::gymnasium::{self, GymnasiumFactory};
use crate::{ActionSpace, EnvAction, Environment, FrameStore, ObservationBatch};
use crate::{Pcg64, Screens, Shape};
use environments::{Environments, StepJob};
pub use saving::{SavedSlot, SavedVectorEnv};
use slot::EnvSlot;
pub use slot::{Episode, Transition};

/// This plane holds the final frame of each episode that has just ended.
const LAST_FRAMES: usize = 0;
/// The planes from this one on are a ring, with one plane a step.
const FIRST_RING_PLANE: usize = 1;

pub struct VectorEnv {
    environments: Environments,
    slots: Vec<EnvSlot>,
    action_space: ActionSpace,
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
        let space = ActionSpace::discrete(first.action_names().len());
        let (own, streams) = environments.into_iter().unzip();
        let environments = (Environments::Own(own), streams);
        let mut envs = Self::unstarted(environments, (shape, space), history, pads, workers);
        let [plane] = envs.frames.planes_mut([envs.newest_plane]);
        let tasks = envs.slots.iter_mut().zip(envs.environments.own());
        let tasks = tasks.zip(plane.chunks_mut(shape.frame_bytes()));
        envs.workers.for_each(tasks, |((slot, it), frame)| slot.reset(&mut **it, frame));
        envs
    }

    /// The same for environments of Gymnasium's, each of which is seeded from one of `streams`.
    pub(crate) fn of_gymnasium(
        factory: &GymnasiumFactory,
        mut streams: Vec<Pcg64>,
        history: usize,
        workers: Rc<Workers>,
    ) -> Result<Self> {
        // Some environments hand their seed to C as an `int`.
        let seeds = Vec::from_iter(streams.iter_mut().map(|random| random.random::<u32>() >> 1));
        let (shape, space) = (factory.spaces.shape(), factory.spaces.action.clone());
        let mut vector = gymnasium::installed()?.open(factory, &seeds)?;
        let mut first_frames = vec![0; seeds.len() * shape.frame_bytes()];
        vector.reset(&seeds, &mut first_frames)?;
        let environments = (Environments::Gymnasium(vector), streams);
        let mut envs = Self::unstarted(environments, (shape, space), history, false, workers);
        envs.frames.write(envs.newest_plane, &first_frames);
        Ok(envs)
    }

    /// The first frames are yet to be written, to the newest plane.
    fn unstarted(
        (environments, streams): (Environments, Vec<Pcg64>),
        (shape, action_space): (Shape, ActionSpace),
        history: usize,
        pads_with_black: bool,
        workers: Rc<Workers>,
    ) -> Self {
        let (ring_planes, newest_plane) = (history + shape.stack, FIRST_RING_PLANE);
        let after_ring = FIRST_RING_PLANE + ring_planes;
        let planes = after_ring + usize::from(pads_with_black);
        let frames = FrameStore::new(shape, streams.len(), planes);
        let black = pads_with_black.then(|| frames.index(after_ring, 0));
        let stacks = (0..streams.len())
            .map(|index| frames.index(newest_plane, index))
            .flat_map(|first| repeat_n(black.unwrap_or(first), shape.stack - 1).chain([first]))
            .collect();
        Self {
            environments,
            slots: streams.into_iter().map(EnvSlot::new).collect(),
            action_space,
            frames,
            staging: Default::default(),
            stacks,
            newest_plane,
            ring_planes,
            black,
            rollout_id: unique_ids(1).start,
            workers,
        }
    }

    pub fn size(&self) -> usize {
        self.slots.len()
    }

    pub fn is_gymnasium(&self) -> bool {
        matches!(self.environments, Environments::Gymnasium(_))
    }

    pub fn action_space(&self) -> &ActionSpace {
        &self.action_space
    }

    /// Gives `None` for paac's own environments: see [`gymnasium::GymnasiumVector::take_screens`].
    pub fn take_screens(&mut self) -> Result<Option<Screens>> {
        let Environments::Gymnasium(vector) = &mut self.environments else { return Ok(None) };
        vector.take_screens().map(Some)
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

    /// Copies the observation that the latest step led to, even if it ended an episode.
    pub fn observation_after_step(&self, environment: usize) -> Vec<u8> {
        let last = self.slots[environment].latest.last_stack.as_deref();
        self.frames.gather(last.unwrap_or(self.stack(environment)))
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
    /// Only Gymnasium's environments can fail.
    pub fn step(
        &mut self,
        actions: impl Iterator<Item = Option<impl Into<EnvAction>>>,
    ) -> Result<()> {
        self.advance_ring();
        let planes = self.frames.planes_mut([self.newest_plane, LAST_FRAMES]);
        let (slots, actions) = (&mut self.slots[..], actions.map(|it| it.map(Into::into)));
        self.environments.step((slots, &self.action_space), actions, planes, &self.workers)?;
        self.update_stacks(0..self.size());
        Ok(())
    }

    /// Steps a `part` of the environments while `meanwhile` reads the observations as they were.
    /// The parts of a step must come in order, and the environments must be paac's own.
    pub fn step_while<R>(
        &mut self,
        part: Range<usize>,
        actions: impl Iterator<Item = Option<impl Into<EnvAction>>>,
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
        let actions = actions.map(|it| it.map(Into::into));
        let jobs = self.environments.step_jobs(part.clone(), slots, actions, [newest, last]);
        let read = || meanwhile(self.frames.observations(&self.stacks));
        let result = self.workers.for_each_while(jobs, StepJob::run, read);
        // Each frame is still in the cache of the worker that wrote it.
        let places = self.frames.part_mut(self.newest_plane, part.clone()).chunks_mut(length);
        let copy = |(place, frame): (&mut [u8], _)| place.copy_from_slice(frame);
        self.workers.for_each(places.zip(newest.chunks(length)), copy);
        if slots.iter().any(|slot| slot.latest.outcome.ends_episode()) {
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
            if outcome.ends_episode() {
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
