//! Numbers distinct patches in the order in which they are first seen.
//!
//! `indexmap` does this too, but its entries are larger and its memory cannot be prefetched, which
//! made lookups measurably slower.

use crate::cpu::prefetch::{self, Region};

const LEAST_SLOTS: usize = 64;
/// A step reads little of a long rollout's table, so no more than this many entries are prefetched.
const MOST_PREFETCHED: usize = 8192;

/// The table holds no keys. It keeps where each was first seen, and its user compares them there.
#[derive(Clone, Copy, Default)]
pub struct Patch {
    /// The table uses its high bits.
    pub hash: u32,
    pub origin: u32,
}

pub struct PatchTable {
    /// The first stands for padding, so that no patch has the id 0.
    patches: Vec<Patch>,
    /// Open addressing with linear probing, at most a quarter full. A slot is an id, or 0.
    slots: Vec<u32>,
}

impl PatchTable {
    pub fn new() -> Self {
        Self { patches: vec![Patch::default()], slots: vec![0; LEAST_SLOTS] }
    }

    /// Each patch, by its id.
    #[inline(always)]
    pub fn all(&self) -> &[Patch] {
        &self.patches
    }

    pub fn regions(&self) -> [Region; 2] {
        let latest = &self.patches[self.patches.len().saturating_sub(MOST_PREFETCHED)..];
        [Region::of(&self.slots[..self.slots.len().min(MOST_PREFETCHED)]), Region::of(latest)]
    }

    #[inline(always)]
    pub fn prefetch(&self, hash: u32) {
        prefetch::soon(self.slots.as_ptr().wrapping_add(self.first_slot(hash)));
    }

    /// The id of `patch`, where `is_same(id, origin)` says whether a known patch equals it.
    #[inline(always)]
    pub fn id_of(&mut self, patch: Patch, is_same: impl Fn(usize, usize) -> bool) -> u32 {
        let mut slot = self.first_slot(patch.hash);
        while let id @ 1.. = self.slots[slot] {
            let known = self.patches[id as usize];
            if known.hash == patch.hash && is_same(id as usize, known.origin as usize) {
                return id;
            }
            slot = (slot + 1) & (self.slots.len() - 1);
        }
        let id = self.patches.len() as u32;
        self.patches.push(patch);
        self.slots[slot] = id;
        if 4 * self.patches.len() > self.slots.len() {
            self.fill_slots(2 * self.slots.len());
        }
        id
    }

    /// Adds patches that are known to be new. A table that is given them so is never searched.
    pub fn extend(&mut self, origins: &[u32]) {
        self.patches.extend(origins.iter().map(|&origin| Patch { hash: 0, origin }));
    }

    /// Keeps the first `count` ids.
    pub fn truncate(&mut self, count: usize, is_searched: bool) {
        // The next batch will have about as many patches as the last.
        let slots = (4 * self.patches.len()).next_power_of_two().max(LEAST_SLOTS);
        self.patches.truncate(count);
        if is_searched {
            self.fill_slots(slots);
        }
    }

    #[inline(always)]
    fn first_slot(&self, hash: u32) -> usize {
        ((u64::from(hash) * self.slots.len() as u64) >> u32::BITS) as usize
    }

    #[cold]
    fn fill_slots(&mut self, slots: usize) {
        self.slots.clear();
        self.slots.resize(slots, 0);
        for id in 1..self.patches.len() {
            let mut slot = self.first_slot(self.patches[id].hash);
            while self.slots[slot] != 0 {
                slot = (slot + 1) & (slots - 1);
            }
            self.slots[slot] = id as u32;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::noise;

    #[test]
    fn ids_are_places_in_a_plain_list_as_the_table_grows_and_is_truncated() {
        let (mut table, mut list) = (PatchTable::new(), vec![0]);
        for (step, draw) in noise(1, 6000).enumerate() {
            // Three keys share each hash.
            let key = 1 + draw % 1001;
            let patch = Patch { hash: (key / 3).wrapping_mul(0x9E37_79B9), origin: key };
            let place = list.iter().position(|&it| it == key).unwrap_or_else(|| {
                list.push(key);
                list.len() - 1
            });
            assert_eq!(table.id_of(patch, |_, origin| origin == key as usize), place as u32);
            if step % 1500 == 1499 {
                list.truncate(step / 20 - 73);
                table.truncate(list.len(), true);
            }
        }
        assert!(table.all().iter().map(|patch| patch.origin).eq(list));
    }
}
