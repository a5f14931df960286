//! The vector environment, [`VectorEnv`], which steps environments side by side and resets each as
//! its episode ends. It keeps the frames and the totals, and a back end steps the environments.

mod backend;
mod built_in;
mod group;
mod gymnasium;
mod ring;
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

use crate::frames::unique_ids;
use crate::{ActionSpace, EnvAction, Environment, FrameStore, ObservationBatch};
use crate::{Pcg64, Screens};
pub use backend::Capabilities;
use backend::{Backend, Step};
pub(crate) use built_in::BuiltInBackend;
pub use group::EnvGroup;
pub(crate) use gymnasium::GymnasiumBackend;
use ring::{FIRST_RING_PLANE, LAST_FRAMES, Ring};
pub use saving::{SavedSlot, SavedVectorEnv};
use slot::EnvSlot;
pub use slot::{Episode, Transition};

pub struct VectorEnv {
    backend: Box<dyn Backend>,
    slots: Vec<EnvSlot>,
    action_space: ActionSpace,
    frames: FrameStore,
    /// The workers write the newest and the last frames here while the caller reads `frames`.
    staging: [Vec<u8>; 2],
    /// Each environment's observation, as indices into `frames`, oldest first.
    stacks: Vec<usize>,
    ring: Ring,
    rollout_id: u64,
    workers: Rc<Workers>,
}

impl VectorEnv {
    /// Starts an episode in each environment, with its own one of the random `streams`. There must
    /// be at least one, and all must have the same shape. An observation stays valid for `history`
    /// further steps.
    pub fn new(
        environments: Vec<Box<dyn Environment>>,
        streams: Vec<Pcg64>,
        history: usize,
        workers: Rc<Workers>,
    ) -> Result<Self> {
        assert_eq!(environments.len(), streams.len(), "one stream for each environment");
        Self::start(Box::new(BuiltInBackend::new(environments)), streams, history, workers)
    }

    /// As [`Self::new`], on any back end.
    pub(crate) fn start(
        mut backend: Box<dyn Backend>,
        streams: Vec<Pcg64>,
        history: usize,
        workers: Rc<Workers>,
    ) -> Result<Self> {
        let (shape, pads_with_black) = (backend.shape(), backend.pads_with_black());
        let (ring_planes, newest_plane) = (history + shape.stack, FIRST_RING_PLANE);
        let after_ring = FIRST_RING_PLANE + ring_planes;
        let planes = after_ring + usize::from(pads_with_black);
        let mut frames = FrameStore::new(shape, streams.len(), planes);
        let black = pads_with_black.then(|| frames.index(after_ring, 0));
        let stacks = (0..streams.len())
            .map(|index| frames.index(newest_plane, index))
            .flat_map(|first| repeat_n(black.unwrap_or(first), shape.stack - 1).chain([first]))
            .collect();
        let mut slots = Vec::from_iter(streams.into_iter().map(EnvSlot::new));
        let [first_frames] = frames.planes_mut([newest_plane]);
        backend.reset(&mut slots, first_frames, &workers)?;
        Ok(Self {
            action_space: backend.action_space(),
            ring: Ring { environments: slots.len(), planes: ring_planes, newest_plane, black },
            backend,
            slots,
            frames,
            staging: Default::default(),
            stacks,
            rollout_id: unique_ids(1).start,
            workers,
        })
    }

    pub fn size(&self) -> usize {
        self.slots.len()
    }

    pub fn capabilities(&self) -> Capabilities {
        self.backend.capabilities()
    }

    pub fn action_space(&self) -> &ActionSpace {
        &self.action_space
    }

    /// Gives what the first environment has shown of its first episode since the last call, or
    /// `None` if the back end keeps no screens. See [`crate::EnvFactory::keep_screens`].
    pub fn take_screens(&mut self) -> Result<Option<Screens>> {
        self.backend.take_screens()
    }

    /// See [`Environment::pads_with_black`].
    pub fn pads_with_black(&self) -> bool {
        self.ring.black.is_some()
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

    pub fn transition(&self, environment: usize) -> &Transition {
        &self.slots[environment].latest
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
    pub fn step(
        &mut self,
        actions: impl Iterator<Item = Option<impl Into<EnvAction>>>,
    ) -> Result<()> {
        self.ring.advance();
        let [newest_frames, last_frames] =
            self.frames.planes_mut([self.ring.newest_plane, LAST_FRAMES]);
        let (slots, actions) = (&mut self.slots, &mut actions.map(|it| it.map(Into::into)));
        self.backend.step(Step { slots, actions, newest_frames, last_frames }, &self.workers)?;
        self.update_stacks(0..self.size());
        Ok(())
    }

    /// Steps a `part` of the environments while `meanwhile` reads the observations as they were.
    /// The parts of a step must come in order, and the back end must be one that steps in parts.
    pub fn step_while<R>(
        &mut self,
        part: Range<usize>,
        actions: impl Iterator<Item = Option<impl Into<EnvAction>>>,
        meanwhile: impl FnOnce(ObservationBatch) -> R,
    ) -> Result<R> {
        if part.start == 0 {
            self.ring.advance();
        }
        let length = self.frames.shape().frame_bytes();
        let [newest, last] = self.staging.each_mut().map(|plane| {
            plane.resize(self.slots.len() * length, 0);
            &mut plane[part.start * length..part.end * length]
        });
        let slots = &mut self.slots[part.clone()];
        let actions = &mut actions.map(|it| it.map(Into::into));
        let step = Step { slots, actions, newest_frames: newest, last_frames: last };
        let (mut meanwhile, mut result) = (Some(meanwhile), None);
        let observations = self.frames.observations(&self.stacks);
        let read = &mut || result = meanwhile.take().map(|read| read(observations));
        self.backend.step_while(part.clone(), step, &self.workers, read)?;
        // Each frame is still in the cache of the worker that wrote it.
        let places = self.frames.part_mut(self.ring.newest_plane, part.clone()).chunks_mut(length);
        let copy = |(place, frame): (&mut [u8], _)| place.copy_from_slice(frame);
        self.workers.for_each(places.zip(newest.chunks(length)), copy);
        if slots.iter().any(|slot| slot.latest.outcome.ends_episode()) {
            self.frames.part_mut(LAST_FRAMES, part.clone()).copy_from_slice(last);
        }
        self.update_stacks(part);
        Ok(result.expect("the back end does `meanwhile` once"))
    }

    fn update_stacks(&mut self, part: Range<usize>) {
        let depth = self.frames.shape().stack;
        for index in part {
            let stack = &mut self.stacks[index * depth..][..depth];
            self.ring.update_stack(index, stack, &mut self.slots[index].latest);
        }
    }
}
