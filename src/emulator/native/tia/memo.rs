//! What a band of scanlines did the last time, so that it need not be played again.

use super::Write;
use super::cells::{CELLS, CellSet, Usage};
use super::collisions::Collisions;

/// Bands with more writes than this are rare, and are played every time.
const MOST_WRITES: usize = 68;
const WORDS: usize = CELLS / 8;

#[derive(Clone)]
#[repr(C, align(64))]
pub struct Memo {
    before: [u64; WORDS],
    after: [u64; WORDS],
    usage: Usage,
    pub collisions: Collisions,
    count: u32,
    writes: [u32; MOST_WRITES],
}

impl Memo {
    /// Fits nothing.
    pub const BLANK: Self = Self {
        before: [0; WORDS],
        after: [0; WORDS],
        usage: Usage { read: 0, written: 0 },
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
        (self.before, self.after) = (bytemuck::cast(*before), bytemuck::cast(*after));
        (self.usage, self.collisions) = (usage, collisions);
        self.count = writes.len() as u32;
        if let Some(kept) = self.writes.get_mut(..writes.len()) {
            kept.copy_from_slice(bytemuck::cast_slice(writes));
        }
    }

    pub fn forget(&mut self) {
        self.count = u32::MAX;
    }

    /// The recorded writes, if the chip has the values now that mattered to them then.
    #[inline(always)]
    pub fn writes_from(&self, cells: &[u8; CELLS]) -> Option<&[Write]> {
        let cells: [u64; WORDS] = bytemuck::cast(*cells);
        let differences =
            (0..WORDS).map(|word| (cells[word] ^ self.before[word]) & bytes(self.usage.read, word));
        let writes = self.writes.get(..self.count as usize)?;
        (differences.fold(0, |all, word| all | word) == 0).then(|| bytemuck::cast_slice(writes))
    }

    /// Leaves the chip as playing the band would.
    #[inline(always)]
    pub fn apply(&self, cells: &mut [u8; CELLS]) {
        let mut words: [u64; WORDS] = bytemuck::cast(*cells);
        for (index, word) in words.iter_mut().enumerate() {
            *word ^= (*word ^ self.after[index]) & bytes(self.usage.written, index);
        }
        *cells = bytemuck::cast(words);
    }
}

/// Ones in the bytes of a word of cells that are in `set`.
#[inline(always)]
fn bytes(set: CellSet, word: usize) -> u64 {
    static MASKS: [u64; 256] =
        table!(|set| u64::from_ne_bytes(table!(|cell| (set >> cell & 1) as u8 * 0xFF)));
    MASKS[(set >> (8 * word)) as usize % 256]
}
