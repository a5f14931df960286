//! Brings memory into the cache before it is needed.
//!
//! A network's weights and patches are several times the size of a core's cache, and the processor's
//! own prefetcher runs only while a loop is already waiting. These are hints, and change no result.

use std::cell::Cell;

const LINE_BYTES: usize = 64;
const QUEUE_LENGTH: usize = 8;

/// The place of some data. It is never read through, so it may outlive the data.
#[derive(Clone, Copy, Default)]
pub struct Region {
    start: usize,
    end: usize,
}

impl Region {
    pub fn of<T>(data: &[T]) -> Self {
        let start = data.as_ptr().addr();
        Self { start, end: start + size_of_val(data) }
    }

    /// As much memory, that many `bytes` further on.
    #[inline(always)]
    pub fn moved(self, bytes: usize) -> Self {
        Self { start: self.start + bytes, end: self.end + bytes }
    }

    /// Asks for all of it at once.
    #[inline(always)]
    pub fn fetch_now(self) {
        let mut address = self.start / LINE_BYTES * LINE_BYTES;
        while address < self.end {
            fetch(address);
            address += LINE_BYTES;
        }
    }
}

/// What this thread's coming matrix products will ask for as they go, a line at each step.
pub struct Queue {
    regions: [Cell<Region>; QUEUE_LENGTH],
    next: Cell<usize>,
}

thread_local! {
    static QUEUE: Queue = const {
        let regions = [const { Cell::new(Region { start: 0, end: 0 }) }; QUEUE_LENGTH];
        Queue { regions, next: Cell::new(QUEUE_LENGTH) }
    };
}

/// Replaces this thread's queue.
pub fn during_products<const N: usize>(regions: [Region; N]) {
    QUEUE.with(|queue| {
        queue.next.set(QUEUE_LENGTH - N);
        queue.regions[QUEUE_LENGTH - N..].iter().zip(regions).for_each(|(cell, it)| cell.set(it));
    });
}

/// Takes some lines from this thread's queue, and gives the place of the first.
#[inline(always)]
pub fn take(lines: usize) -> Option<Lines> {
    QUEUE.with(|queue| {
        loop {
            let cell = queue.regions.get(queue.next.get())?;
            let Region { start, end } = cell.get();
            if start < end {
                cell.set(Region { start: start + lines * LINE_BYTES, end });
                return Some(Lines(start));
            }
            queue.next.set(queue.next.get() + 1);
        }
    })
}

/// Lines that follow each other in memory.
#[derive(Clone, Copy)]
pub struct Lines(usize);

impl Lines {
    pub fn of<T>(data: &[T]) -> Self {
        Self(data.as_ptr().addr())
    }

    #[inline(always)]
    pub fn fetch(self, index: usize) {
        fetch(self.0 + index * LINE_BYTES);
    }
}

#[inline(always)]
fn fetch(_address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it cannot fault at any address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(std::ptr::without_provenance(_address));
    }
}
