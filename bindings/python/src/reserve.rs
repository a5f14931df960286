//! Memory that is held back, so that a process at its limit raises `MemoryError` and is not aborted.
//!
//! Rust aborts when an allocation fails. This allocator then gives up the reserve and tries again, so
//! the call that is running can finish. The next call raises unless it can take the reserve back. The
//! reserve is never written, so it costs address space and no physical memory.

use std::alloc::{GlobalAlloc, Layout, System};
use std::collections::TryReserveError;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

/// One call's small allocations fit in this, a game's compilation among them.
const BYTES: usize = 64 << 20;
/// The reserve is in pieces, so that it can be taken back from a heap that has only gaps.
const PIECE: usize = 1 << 20;

#[global_allocator]
static ALLOCATOR: WithReserve = WithReserve;
static RESERVE: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());
static IS_HELD: AtomicBool = AtomicBool::new(false);

struct WithReserve;

/// Takes the reserve, unless it is held already.
pub fn hold() -> Result<(), TryReserveError> {
    if !IS_HELD.load(Ordering::Relaxed) {
        let mut pieces = Vec::new();
        pieces.try_reserve_exact(BYTES / PIECE)?;
        pieces.resize(BYTES / PIECE, Vec::new());
        pieces.iter_mut().try_for_each(|piece| piece.try_reserve_exact(PIECE))?;
        replace(pieces);
    }
    Ok(())
}

/// The lock is kept until the old reserve is freed, so a second thread retries only after that.
fn replace(pieces: Vec<Vec<u8>>) {
    let mut reserve = RESERVE.lock().unwrap_or_else(PoisonError::into_inner);
    IS_HELD.store(!pieces.is_empty(), Ordering::Relaxed);
    *reserve = pieces;
}

#[inline]
fn retried(allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let block = allocate();
    if !block.is_null() {
        return block;
    }
    replace(Vec::new());
    allocate()
}

// SAFETY: every call goes to the system's allocator with the caller's own arguments. One that failed
// has changed nothing, so it may be made again.
unsafe impl GlobalAlloc for WithReserve {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        retried(|| unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        retried(|| unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        retried(|| unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(block, layout) }
    }
}
