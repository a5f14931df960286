//! Memoisation of a band of scanlines, so that a band which repeats need not be replayed.

use std::array;

use super::Write;
use super::cells::{CELLS, CellSet, Usage};
use super::collisions::Collisions;
use crate::prefetch::prefetch;

/// Bands with more writes than this are rare, and are replayed every time.
const MOST_WRITES: usize = 78;

#[derive(Clone)]
#[repr(C, align(64))]
pub struct Memo {
    before: [u8; CELLS],
    /// Each byte is all ones if its cell was read, and otherwise zero. `written` marks the written
    /// cells in the same way.
    read: [u8; CELLS],
    after: [u8; CELLS],
    written: [u8; CELLS],
    pub collisions: Collisions,
    count: u32,
    writes: [u32; MOST_WRITES],
}

impl Memo {
    /// This memo matches no band.
    pub const BLANK: Self = Self {
        before: [0; CELLS],
        read: [0; CELLS],
        after: [0; CELLS],
        written: [0; CELLS],
        collisions: Collisions::NONE,
        count: u32::MAX,
        writes: [0; MOST_WRITES],
    };

    pub fn record(
        &mut self,
        before: &[u8; CELLS],
        writes: &[Write],
        after: &[u8; CELLS],
        usage: Usage,
        collisions: Collisions,
    ) {
        (self.before, self.after, self.collisions) = (*before, *after, collisions);
        (self.read, self.written) = (bytes(usage.read), bytes(usage.written));
        self.count = writes.len() as u32;
        if let Some(kept) = self.writes.get_mut(..writes.len()) {
            kept.copy_from_slice(bytemuck::cast_slice(writes));
        }
    }

    /// Prefetches all but the end of a long list of writes.
    #[inline(always)]
    pub fn prefetch(&self) {
        prefetch(&self.before);
        prefetch(&self.after);
        prefetch(&self.written[CELLS - 1]);
        prefetch(&self.writes[..32]);
    }

    pub fn forget(&mut self) {
        self.count = u32::MAX;
    }

    /// Gives the recorded writes, if every cell that the band read has the same value now.
    #[inline(always)]
    pub fn writes_from(&self, cells: &[u8; CELLS]) -> Option<&[Write]> {
        let differences =
            (0..CELLS).map(|cell| (cells[cell] ^ self.before[cell]) & self.read[cell]);
        let writes = self.writes.get(..self.count as usize)?;
        (differences.fold(0, |all, cell| all | cell) == 0).then(|| bytemuck::cast_slice(writes))
    }

    /// Leaves the cells as replaying the band would, and counts its writes.
    #[inline(always)]
    pub fn apply(&self, cells: &mut [u8; CELLS]) -> usize {
        *cells = array::from_fn(|cell| {
            cells[cell] ^ (cells[cell] ^ self.after[cell]) & self.written[cell]
        });
        self.count as usize
    }
}

fn bytes(set: CellSet) -> [u8; CELLS] {
    static EIGHT: [[u8; 8]; 256] = table!(|set| table!(|cell| (set >> cell & 1) as u8 * 0xFF));
    let eights: [_; CELLS / 8] = array::from_fn(|index| EIGHT[(set >> (8 * index)) as usize % 256]);
    bytemuck::cast(eights)
}
