//! Numbers distinct keys in the order in which they are first seen.
//!
//! `indexmap` does this too, but its entries are larger and its memory cannot be prefetched, which
//! made lookups measurably slower.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::FixedState;

use crate::cpu::prefetch::Region;

const LEAST_SLOTS: usize = 64;
/// A step reads little of a long rollout's table, so no more than this many words are prefetched.
const MOST_PREFETCHED: usize = 8192;

pub struct KeyTable {
    /// Every key has this many words.
    length: usize,
    count: usize,
    keys: Vec<u32>,
    /// Open addressing with linear probing, at most a quarter full. A slot is 0, or an id plus 1.
    slots: Vec<u32>,
}

impl KeyTable {
    pub fn new(length: usize) -> Self {
        Self { length, count: 0, keys: Vec::new(), slots: vec![0; LEAST_SLOTS] }
    }

    pub fn len(&self) -> usize {
        self.count
    }

    #[inline(always)]
    pub fn keys(&self, ids: std::ops::Range<usize>) -> std::slice::ChunksExact<'_, u32> {
        self.keys[ids.start * self.length..ids.end * self.length].chunks_exact(self.length)
    }

    pub fn regions(&self) -> [Region; 2] {
        [&self.slots, &self.keys]
            .map(|it| Region::of(&it[it.len().saturating_sub(MOST_PREFETCHED)..]))
    }

    #[inline(always)]
    pub fn id_of<const LENGTH: usize>(&mut self, key: [u32; LENGTH]) -> u32 {
        debug_assert_eq!(LENGTH, self.length);
        let (keys, mut slot) = (self.keys.as_chunks::<LENGTH>().0, hash(&key));
        loop {
            slot &= self.slots.len() - 1;
            let Some(id) = self.slots[slot].checked_sub(1) else { break };
            if (0..LENGTH).fold(0, |bits, at| bits | keys[id as usize][at] ^ key[at]) == 0 {
                return id;
            }
            slot += 1;
        }
        self.keys.extend_from_slice(&key);
        self.count += 1;
        self.slots[slot] = self.count as u32;
        if 4 * self.count > self.slots.len() {
            self.fill_slots(2 * self.slots.len());
        }
        self.count as u32 - 1
    }

    /// Keeps the first `count` keys.
    pub fn truncate(&mut self, count: usize) {
        // The next batch will have about as many keys as the last.
        let slots = (4 * self.count).next_power_of_two().max(LEAST_SLOTS);
        self.count = count;
        self.keys.truncate(count * self.length);
        self.fill_slots(slots);
    }

    #[cold]
    fn fill_slots(&mut self, slots: usize) {
        self.slots.clear();
        self.slots.resize(slots, 0);
        for (key, number) in self.keys.chunks_exact(self.length).zip(1..) {
            let mut slot = hash(key) & (slots - 1);
            while self.slots[slot] != 0 {
                slot = (slot + 1) & (slots - 1);
            }
            self.slots[slot] = number;
        }
    }
}

#[inline(always)]
fn hash(key: &[u32]) -> usize {
    let mut hasher = FixedState::default().build_hasher();
    let (quads, rest) = key.as_chunks::<4>();
    quads.iter().for_each(|&quad| hasher.write_u128(bytemuck::cast(quad)));
    rest.iter().for_each(|&word| hasher.write_u32(word));
    hasher.finish() as usize
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::noise;

    #[test]
    fn ids_are_places_in_a_plain_list_as_the_table_grows_and_is_truncated() {
        let (mut table, mut list) = (KeyTable::new(5), Vec::new());
        for (step, draw) in noise(1, 6000).enumerate() {
            let key = [draw % 7, 0, draw / 7 % 11, u32::MAX, draw / 77 % 13];
            let place = list.iter().position(|it| *it == key).unwrap_or_else(|| {
                list.push(key);
                list.len() - 1
            });
            assert_eq!(table.id_of(key), place as u32);
            if step % 1500 == 1499 {
                list.truncate(step / 20 - 74);
                table.truncate(list.len());
            }
        }
        assert!(table.keys(0..table.len()).eq(&list));
    }
}
