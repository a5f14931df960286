//! The TIA's state as an array of one-byte cells, with a record of which are read and written.

/// The objects that move, then the playfield. Missile `n` belongs to player `n`.
pub const PLAYERS: [usize; 2] = [0, 1];
pub const MISSILES: [usize; 2] = [2, 3];
pub const BALL: usize = 4;
pub const MOVABLES: usize = 5;
pub const PLAYFIELD: usize = 5;
pub const OBJECTS: usize = 6;

// Each of these has one cell for each movable object.
pub const POSITION: usize = 0;
pub const MOTION: usize = POSITION + MOVABLES;
pub const GRAPHICS: usize = MOTION + MOVABLES;
pub const OLD_GRAPHICS: usize = GRAPHICS + MOVABLES;
/// Whether an object shows its old graphics. A missile's old graphics are empty, so this cell also
/// hides a missile that is locked to its player.
pub const SHOWS_OLD: usize = OLD_GRAPHICS + MOVABLES;

// Each of these has one cell for each player.
pub const NUSIZ: usize = SHOWS_OLD + MOVABLES;
pub const REFLECTED: usize = NUSIZ + 2;
/// A player's first copy is hidden for the rest of the line in which the player was placed.
pub const FIRST_COPY_HIDDEN: usize = REFLECTED + 2;

/// The colours of player 0, player 1, the playfield and the background.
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
/// This cell is 1 in a PAL frame that has lost its colour.
pub const COLOUR_LOST: usize = STARS + 1;
pub const CELLS: usize = COLOUR_LOST + 1;

/// A set of cells, a bit each.
pub type CellSet = u64;

/// The cells that some stretch of the frame has used.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// The cells that were read before they were written.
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

    /// Lends the values to a function that records its own usage. This value's usage can then stay
    /// in registers, and most of the function's is known at compile time.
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

    /// Gives what a movable object shows now: a player's eight pixels, or whether another object is
    /// on.
    #[inline(always)]
    pub fn graphics(&mut self, movable: usize) -> u8 {
        match self.is(SHOWS_OLD + movable) {
            true => self.get(OLD_GRAPHICS + movable),
            false => self.get(GRAPHICS + movable),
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
