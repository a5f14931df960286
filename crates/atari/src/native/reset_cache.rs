//! The results of a game's resets, which all its consoles share.
//!
//! A reset plays about seventy frames, and holds up every other environment of its batch. Most games
//! clear their RAM as they boot, so after the first few frames each reset is in one of a few states,
//! and goes on from there as an earlier one did.

use std::collections::HashMap;
use std::mem;
use std::sync::{Arc, Mutex};

use bytemuck::Zeroable;

use super::mt19937::Mt19937;
use super::{NativeConsole, ResetCounts, snapshot};

/// The frames of a reset that are always played.
pub const SETTLING_FRAMES: u8 = 4;
/// The cache is large enough for a game that seeds itself from the timer, which has 75 first
/// values.
const MOST_ENTRIES: usize = 100;

/// Maps the saved state after the settling frames to the state at the end of the reset.
#[derive(Default)]
pub struct ResetCache(Mutex<HashMap<Vec<u8>, Finished>>);

/// A console at the end of a reset.
#[derive(Clone)]
struct Finished {
    state: Arc<[u8]>,
    counts: ResetCounts,
}

impl ResetCache {
    /// Leaves a settled console as `finish` would.
    pub fn finish_reset(
        &self,
        console: &mut NativeConsole,
        finish: impl FnOnce(&mut NativeConsole),
    ) {
        // No frame draws a random number, so consoles need not agree on their generators.
        let rng = mem::replace(&mut console.chipset.rng, Mt19937::zeroed());
        let settled = snapshot::save(console);
        let known = self.0.lock().unwrap().get(&settled).cloned();
        if let Some(Finished { state, counts }) = known {
            console.reset_counts = counts;
            snapshot::restore(console, &state).expect("a state that was just saved");
        } else {
            finish(console);
            let mut entries = self.0.lock().unwrap();
            if entries.len() < MOST_ENTRIES {
                let state = snapshot::save(console).into();
                entries.insert(settled, Finished { state, counts: console.reset_counts });
            }
        }
        console.chipset.rng = rng;
    }

    #[cfg(test)]
    pub fn len(&self) -> usize {
        self.0.lock().unwrap().len()
    }
}
