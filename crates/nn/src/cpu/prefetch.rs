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

/// Takes up to some `lines` from this thread's queue. Once they run out, `cached` stands in for them,
/// which is quicker than a branch.
#[inline(always)]
pub fn take<T>(lines: usize, cached: &[T]) -> Ahead {
    let region = QUEUE.with(|queue| {
        loop {
            let cell = queue.regions.get(queue.next.get())?;
            let region @ Region { start, end } = cell.get();
            if start < end {
                cell.set(Region { start: start + lines * LINE_BYTES, end });
                return Some(region);
            }
            queue.next.set(queue.next.get() + 1);
        }
    });
    Ahead { region: region.unwrap_or_default(), cached: cached.as_ptr().addr() }
}

/// What one product prefetches, tile by tile.
pub struct Ahead {
    region: Region,
    cached: usize,
}

impl Ahead {
    #[inline(always)]
    pub fn next(&mut self, lines: usize) -> Lines {
        let Region { start, end } = self.region;
        self.region.start += lines * LINE_BYTES;
        Lines(std::hint::select_unpredictable(start < end, start, self.cached))
    }
}

/// Lines that follow each other in memory.
#[derive(Clone, Copy)]
pub struct Lines(usize);

impl Lines {
    #[inline(always)]
    pub fn fetch(self, index: usize) {
        fetch(self.0 + index * LINE_BYTES);
    }
}

/// Asks for one line that is about to be read.
#[inline(always)]
pub fn soon<T>(_place: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: as in `fetch`.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_place.cast());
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
