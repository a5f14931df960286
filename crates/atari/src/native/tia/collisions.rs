//! The fifteen collision latches, as the bits of one number.

use super::Write;
use super::cells::*;
use super::chip::Beam;
use super::registers::*;

/// The objects behind each bit. A collision register has two neighbouring bits.
pub const PAIRS: [(u8, [usize; 2]); 15] = {
    let ([p0, p1], [m0, m1]) = (PLAYERS, MISSILES);
    [
        (0, [m0, p0]),
        (1, [m0, p1]),
        (2, [m1, p1]),
        (3, [m1, p0]),
        (4, [p0, BALL]),
        (5, [p0, PLAYFIELD]),
        (6, [p1, BALL]),
        (7, [p1, PLAYFIELD]),
        (8, [m0, BALL]),
        (9, [m0, PLAYFIELD]),
        (10, [m1, BALL]),
        (11, [m1, PLAYFIELD]),
        (13, [BALL, PLAYFIELD]),
        (14, [m0, m1]),
        (15, [p0, p1]),
    ]
};

/// The objects behind each latch, by its bit.
pub static OBJECTS_OF_LATCH: [[u8; 2]; 16] = table!(|bit| {
    let [one, other] = PAIRS[if bit > 12 { bit - 1 } else { bit }].1;
    [one as u8, other as u8]
});

/// The latches that a set of objects sets by meeting, by that set with a bit for each object.
pub static AMONG: [u16; 1 << OBJECTS] = table!(|objects| {
    let (mut latches, mut pair) = (0, 0);
    while pair < PAIRS.len() {
        let (bit, [one, other]) = PAIRS[pair];
        latches |= (objects >> one & objects >> other & 1) << bit;
        pair += 1;
    }
    latches as u16
});

/// What some stretch of the frame does to the latches.
#[derive(Clone, Copy)]
pub struct Collisions {
    /// The earlier latches that stay set, which are all or none.
    pub kept: u16,
    pub found: u16,
}

impl Collisions {
    pub const NONE: Self = Self { kept: !0, found: 0 };
    pub const CLEARED: Self = Self { kept: 0, found: 0 };

    /// Gives what these writes would do if all the objects that are ever switched on were to meet.
    pub fn at_most(cells: &[u8; CELLS], writes: &[Write]) -> Self {
        /// For each register, the object that it can switch on and the bits that do so.
        static SWITCHES: [(u8, u8); 64] = table!(|register| match register as u8 {
            GRP0..=GRP1 => (1 << (register as u8 - GRP0), 0xFF),
            ENAM0..=ENABL => (1 << (register as u8 - GRP0), 2),
            PF0..=PF2 => (1 << PLAYFIELD, 0xFF),
            _ => (0, 0),
        });
        let mut objects = u8::from(cells[PATTERN..][..3] != [0; 3]) << PLAYFIELD;
        for movable in 0..MOVABLES {
            objects |=
                u8::from(cells[GRAPHICS + movable] | cells[OLD_GRAPHICS + movable] != 0) << movable;
        }
        let mut kept = !0;
        for write in writes {
            let (object, bits) = SWITCHES[usize::from(write.register() % 64)];
            objects |= if write.value() & bits != 0 { object } else { 0 };
            kept = if write.register() == CXCLR { 0 } else { kept };
        }
        Self { kept, found: AMONG[usize::from(objects)] }
    }

    pub fn after(self, earlier: u16) -> u16 {
        earlier & self.kept | self.found
    }

    /// Whether these collisions add none of `latches` to what they keep of the `earlier` ones.
    pub fn adds_none_of(self, latches: u16, earlier: u16) -> bool {
        self.found & latches & !(earlier & self.kept) == 0
    }
}

/// Off the screen, nothing is drawn and nothing collides.
impl Beam for Collisions {
    fn notices(&self, _: &mut Cells, _: u8, _: usize, _: u8) -> bool {
        false
    }

    fn draw(&mut self, _: &mut Cells, _: u8) {}

    fn clear_collisions(&mut self) {
        *self = Self::CLEARED;
    }
}
