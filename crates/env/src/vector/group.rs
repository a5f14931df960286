//! [`EnvGroup`]: some of a vector's environments, which one thread steps without waiting for the rest.

use paac_pool::Workers;

use super::backend::Step;
use super::ring::{LAST_FRAMES, Ring};
use super::slot::{EnvSlot, Transition};
use super::{VectorEnv, built_in};
use crate::{EnvAction, Environment, Pcg64};

/// Its environments are numbered from 0. Its stacks are indices into the vector's frame store.
pub struct EnvGroup<'a> {
    /// The number that its first environment has in the vector.
    pub first: usize,
    environments: &'a mut [Box<dyn Environment>],
    slots: &'a mut [EnvSlot],
    stacks: &'a mut [usize],
    /// Its own frames in each plane of the store.
    planes: Vec<&'a mut [u8]>,
    ring: Ring,
    steps_left: usize,
}

impl VectorEnv {
    /// Lends the environments in groups of `size`, each of which must then take that many `steps`.
    /// The back end must be one that steps in parts.
    pub fn groups(&mut self, size: usize, steps: usize) -> Vec<EnvGroup<'_>> {
        let (ring, depth) = (self.ring, self.frames.shape().stack);
        let written = (0..steps).map(|_| {
            self.ring.advance();
            self.ring.newest_plane
        });
        let planes = self.frames.planes_in_groups(size, written.chain([LAST_FRAMES]));
        let environments = self.backend.environments().expect("environments that step in parts");
        let parts = environments.chunks_mut(size).zip(self.slots.chunks_mut(size));
        let parts = parts.zip(self.stacks.chunks_mut(size * depth)).zip(planes);
        let group = |(first, (((environments, slots), stacks), planes))| EnvGroup {
            first,
            environments,
            slots,
            stacks,
            planes,
            ring,
            steps_left: steps,
        };
        (0..).step_by(size).zip(parts).map(group).collect()
    }
}

impl EnvGroup<'_> {
    pub fn size(&self) -> usize {
        self.slots.len()
    }

    pub fn stacks(&self) -> &[usize] {
        self.stacks
    }

    /// Gives the frames that some of this group's `stacks` name.
    pub fn frames(&self, stacks: &[usize]) -> Vec<&[u8]> {
        let (all, length) = (self.ring.environments, self.planes[0].len() / self.size());
        let frame = |&index: &usize| {
            // The whole plane of the black frame is black.
            let own = if Some(index) == self.ring.black { 0 } else { index % all - self.first };
            &self.planes[index / all][own * length..][..length]
        };
        stacks.iter().map(frame).collect()
    }

    /// See [`VectorEnv::random`].
    pub fn random(&mut self, environment: usize) -> &mut Pcg64 {
        &mut self.slots[environment].random
    }

    pub fn transition(&self, environment: usize) -> &Transition {
        &self.slots[environment].latest
    }

    pub fn step(&mut self, actions: &[EnvAction], workers: &Workers) {
        self.steps_left = self.steps_left.checked_sub(1).expect("a step that was announced");
        self.ring.advance();
        let planes = self.planes.get_disjoint_mut([self.ring.newest_plane, LAST_FRAMES]);
        let [newest_frames, last_frames] = planes.expect("distinct planes");
        let actions = &mut actions.iter().cloned().map(Some);
        let step = Step { slots: self.slots, actions, newest_frames, last_frames };
        workers.for_each(built_in::jobs(self.environments, step), built_in::StepJob::run);
        let stacks = self.stacks.chunks_mut(self.stacks.len() / self.slots.len());
        for (environment, (stack, slot)) in (self.first..).zip(stacks.zip(&mut *self.slots)) {
            self.ring.update_stack(environment, stack, &mut slot.latest);
        }
    }
}
