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
    /// Gives the episodes in progress, with their observations and random streams. Gymnasium has
    /// no way to save, so this and [`Self::restore`] are for paac's own environments.
    pub fn save(&mut self) -> SavedVectorEnv {
        let all = self.slots.iter().zip(self.environments.own());
        let slots = self.workers.map(all, |(slot, environment)| SavedSlot {
            environment: environment.save(),
            random: slot.random.clone(),
            score: slot.episode.score,
            clipped_score: slot.episode.clipped_score,
            steps: slot.episode.steps,
            idleness: slot.episode.idleness,
        });
        SavedVectorEnv { slots, stacks: self.frames.gather(&self.stacks) }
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
        let all = self.slots.iter_mut().zip(self.environments.own()).zip(slots);
        let restored = self.workers.map(all, |((slot, environment), saved)| {
            let SavedSlot { score, clipped_score, steps, idleness, .. } = *saved;
            ensure!((score + clipped_score).is_finite(), "its score is not finite");
            slot.random = saved.random.clone();
            slot.episode = Episode { score, clipped_score, steps, cut_short: false, idleness };
            environment.restore(&saved.environment)
        });
        restored.into_iter().collect::<Result<()>>().context("a saved game is invalid")?;

        let length = shape.frame_bytes();
        for (age, plane) in (0..shape.stack).zip(FIRST_RING_PLANE..) {
            let saved = stacks.chunks(length).skip(age).step_by(shape.stack);
            let frames = self.frames.part_mut(plane, 0..size).chunks_mut(length);
            frames.zip(saved).for_each(|(frame, saved)| frame.copy_from_slice(saved));
            for (index, stack) in self.stacks.chunks_mut(shape.stack).enumerate() {
                stack[age] = self.frames.index(plane, index);
            }
            self.newest_plane = plane;
        }
        Ok(())
    }
}
