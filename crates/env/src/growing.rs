//! A vector that takes memory only as it is filled, up to a known length.
//!
//! It grows by `realloc`, which moves a large block's pages without copying them. Unlike `Vec`'s
//! doubling, it leaves little spare room, since that counts against `ulimit -v`.

use std::ops::{Deref, DerefMut};

use bytemuck::Zeroable;

/// A panic with these words is reported as a lack of memory, and not as a bug.
pub const ALLOCATION_FAILED: &str = "can't allocate memory";

pub struct GrowingVec<T> {
    items: Vec<T>,
    max_length: usize,
}

/// Gives the room that is reserved for `length` items.
pub fn room_for(length: usize, max_length: usize) -> usize {
    length.saturating_add(length / 16).min(max_length)
}

impl<T: Zeroable + Clone> GrowingVec<T> {
    pub fn new(max_length: usize) -> Self {
        Self { items: Vec::new(), max_length }
    }

    /// Adds zeros until there are at least `length` items.
    pub fn grow(&mut self, length: usize) {
        assert!(length <= self.max_length);
        if length > self.items.capacity() {
            let more = room_for(length, self.max_length) - self.items.len();
            self.items.try_reserve_exact(more).expect(ALLOCATION_FAILED);
        }
        self.items.resize(length.max(self.items.len()), T::zeroed());
    }
}

impl<T> From<Vec<T>> for GrowingVec<T> {
    fn from(items: Vec<T>) -> Self {
        Self { max_length: items.len(), items }
    }
}

impl<T> Deref for GrowingVec<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl<T> DerefMut for GrowingVec<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items
    }
}
