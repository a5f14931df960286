//! The TIA's state as a row of bytes that notes which of them are used.

/// The objects that move, then the playfield. Missile `n` belongs to player `n`.
pub const PLAYERS: [usize; 2] = [0, 1];
pub const MISSILES: [usize; 2] = [2, 3];
pub const BALL: usize = 4;
pub const MOVERS: usize = 5;
pub const PLAYFIELD: usize = 5;
pub const OBJECTS: usize = 6;

// One cell for each mover.
pub const POSITION: usize = 0;
pub const MOTION: usize = POSITION + MOVERS;
pub const GRAPHICS: usize = MOTION + MOVERS;
pub const OLD_GRAPHICS: usize = GRAPHICS + MOVERS;
/// Whether the old graphics show. A missile's are empty, so this also hides one on its player.
pub const SHOWS_OLD: usize = OLD_GRAPHICS + MOVERS;

// One cell for each player.
pub const NUSIZ: usize = SHOWS_OLD + MOVERS;
pub const REFLECTED: usize = NUSIZ + 2;
/// For the rest of a line in which the player was placed.
pub const FIRST_COPY_HIDDEN: usize = REFLECTED + 2;

/// Player 0's, player 1's, the playfield's and the background's.
pub const COLOUR: usize = FIRST_COPY_HIDDEN + 2;
/// PF0, PF1 and PF2.
pub const PATTERN: usize = COLOUR + 4;
/// CTRLPF's score and priority bits.
pub const LAYERING: usize = PATTERN + 3;
pub const BALL_SIZE: usize = LAYERING + 1;
pub const MIRRORED: usize = BALL_SIZE + 1;
pub const MIRRORED_NEXT_LINE: usize = MIRRORED + 1;
pub const BLANKED: usize = MIRRORED_NEXT_LINE + 1;
/// Whether the next line to begin has its first eight pixels blacked out by HMOVE.
pub const BAR: usize = BLANKED + 1;
/// The cycle of the last HMOVE, in two bytes.
pub const LAST_HMOVE: usize = BAR + 1;
/// The phase, 1 to 4, of the glitch that scatters missile 0 as stars, or 0. It is 4 more once a
/// write has given the missile back its usual look.
pub const STARS: usize = LAST_HMOVE + 2;
/// 1 in a PAL frame that has lost its colour.
pub const COLOUR_LOST: usize = STARS + 1;
pub const CELLS: usize = COLOUR_LOST + 1;

/// A set of cells, a bit each.
pub type CellSet = u64;

/// The cells that some stretch of the frame has used.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// Those whose first values have mattered.
    pub read: CellSet,
    pub written: CellSet,
}

pub struct Cells<'a> {
    values: &'a mut [u8; CELLS],
    pub usage: Usage,
}

impl<'a> Cells<'a> {
    pub fn new(values: &'a mut [u8; CELLS]) -> Self {
        Self { values, usage: Usage::default() }
    }

    /// Hands the values to a function that notes its own usage. Then this one's can stay in
    /// registers, and most of that one's is worked out while compiling.
    #[inline(always)]
    pub fn lend(&mut self, borrower: impl FnOnce(&mut [u8; CELLS]) -> Usage) {
        let theirs = borrower(self.values);
        self.usage.read |= theirs.read & !self.usage.written;
        self.usage.written |= theirs.written;
    }

    #[inline(always)]
    pub fn get(&mut self, cell: usize) -> u8 {
        self.usage.read |= 1 << cell & !self.usage.written;
        self.values[cell]
    }

    #[inline(always)]
    pub fn is(&mut self, cell: usize) -> bool {
        self.get(cell) != 0
    }

    #[inline(always)]
    pub fn set(&mut self, cell: usize, value: u8) {
        self.usage.written |= 1 << cell;
        self.values[cell] = value;
    }

    /// What a mover shows now: a player's eight pixels, or whether the others are on.
    #[inline(always)]
    pub fn graphics(&mut self, mover: usize) -> u8 {
        match self.is(SHOWS_OLD + mover) {
            true => self.get(OLD_GRAPHICS + mover),
            false => self.get(GRAPHICS + mover),
        }
    }

    #[inline(always)]
    pub fn last_hmove(&mut self) -> u16 {
        u16::from_le_bytes([self.get(LAST_HMOVE), self.get(LAST_HMOVE + 1)])
    }

    #[inline(always)]
    pub fn set_last_hmove(&mut self, cycle: u16) {
        self.set(LAST_HMOVE, cycle as u8);
        self.set(LAST_HMOVE + 1, (cycle >> 8) as u8);
    }
}
