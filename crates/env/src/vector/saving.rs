//! Saving and restoring a vector environment in the middle of its episodes.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Episode, FIRST_RING_PLANE, VectorEnv};
use crate::{Idleness, Pcg64};

/// Checkpoints hold these in postcard's encoding, so the fields and their order must stay.
#[derive(Clone, Serialize, Deserialize)]
pub struct SavedSlot {
    environment: Vec<u8>,
    random: Pcg64,
    score: f64,
    clipped_score: f64,
    steps: u64,
    /// Earlier releases wrote `false` here, which postcard encodes as it does `None`.
    idleness: Option<Idleness>,
}

pub struct SavedVectorEnv {
    pub slots: Vec<SavedSlot>,
    /// Each slot's observation, as `[slots, stack, height, row_bytes]`.
    pub stacks: Vec<u8>,
}

impl VectorEnv {
    /// Gives the episodes in progress, with their observations and random streams. This and
    /// [`Self::restore`] need a back end that saves episodes.
    pub fn save(&mut self) -> Result<SavedVectorEnv> {
        let states = self.backend.save(&self.workers)?;
        let slots = self.slots.iter().zip(states).map(|(slot, environment)| SavedSlot {
            environment,
            random: slot.random.clone(),
            score: slot.episode.score,
            clipped_score: slot.episode.clipped_score,
            steps: slot.episode.steps,
            idleness: slot.episode.idleness,
        });
        Ok(SavedVectorEnv { slots: slots.collect(), stacks: self.frames.gather(&self.stacks) })
    }

    /// Goes on from what [`Self::save`] gave for these environments. After an error, some may have
    /// been restored and others not.
    pub fn restore(&mut self, slots: &[SavedSlot], stacks: &[u8]) -> Result<()> {
        let (shape, size) = (self.frames.shape(), self.size());
        ensure!(slots.len() == size, "it has {} environments, not {size}", slots.len());
        let expected = size * shape.observation_bytes();
        ensure!(
            stacks.len() == expected,
            "its observations take {} bytes, not {expected}",
            stacks.len()
        );
        self.begin_rollout();
        self.restore_slots(slots).context("a saved game is invalid")?;

        let length = shape.frame_bytes();
        for (age, plane) in (0..shape.stack).zip(FIRST_RING_PLANE..) {
            let saved = stacks.chunks(length).skip(age).step_by(shape.stack);
            let frames = self.frames.part_mut(plane, 0..size).chunks_mut(length);
            frames.zip(saved).for_each(|(frame, saved)| frame.copy_from_slice(saved));
            for (index, stack) in self.stacks.chunks_mut(shape.stack).enumerate() {
                stack[age] = self.frames.index(plane, index);
            }
            self.ring.newest_plane = plane;
        }
        Ok(())
    }

    fn restore_slots(&mut self, saved: &[SavedSlot]) -> Result<()> {
        for (slot, saved) in self.slots.iter_mut().zip(saved) {
            let SavedSlot { score, clipped_score, steps, idleness, .. } = *saved;
            ensure!((score + clipped_score).is_finite(), "its score is not finite");
            slot.random = saved.random.clone();
            slot.episode = Episode { score, clipped_score, steps, cut_short: false, idleness };
        }
        let states = Vec::from_iter(saved.iter().map(|slot| &slot.environment[..]));
        self.backend.restore(&states, &self.workers)
    }
}
