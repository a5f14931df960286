//! Numbers distinct keys in the order in which they are first seen.
//!
//! A general hash table does this too, but its memory cannot be prefetched, and a pass spent five
//! times as long in it.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use crate::cpu::prefetch::Region;

const LEAST_SLOTS: usize = 64;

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
        [Region::of(&self.slots), Region::of(&self.keys)]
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
    use std::hash::Hasher;
    let mut hasher = FixedState::default().build_hasher();
    let (quads, rest) = key.as_chunks::<4>();
    quads.iter().for_each(|&quad| hasher.write_u128(bytemuck::cast(quad)));
    rest.iter().for_each(|&word| hasher.write_u32(word));
    hasher.finish() as usize
}
