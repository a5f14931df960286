//! A scanline's pixels as bits, and where each object has its own.

use std::ops::{BitAnd, BitOr, Not};

use super::WIDTH;
use super::cells::*;
use super::chip::{COPIES, HIDDEN_STAR, STRETCH, WIDE_STAR};

const HALF: u8 = WIDTH / 2;
const WHOLE_HALF: u128 = (1 << HALF) - 1;

/// The two halves of a line, each with its leftmost pixel in bit 0.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Mask(u128, u128);

impl Mask {
    pub const LEFT: Self = Self(WHOLE_HALF, 0);
    pub const RIGHT: Self = Self(0, WHOLE_HALF);

    /// The pixels from `start` up to `end`.
    #[inline(always)]
    pub fn span(start: u8, end: u8) -> Self {
        static LEFT_OF: [Mask; WIDTH as usize + 1] =
            table!(|x| match (x as u8).checked_sub(HALF) {
                None => Mask((1 << x) - 1, 0),
                Some(x) => Mask(WHOLE_HALF, (1 << x) - 1),
            });
        LEFT_OF[usize::from(end)] & !LEFT_OF[usize::from(start)]
    }

    /// Where `object` would be on a line that had no more writes, unless it is switched off.
    #[inline(always)]
    pub fn of(object: usize, cells: &mut Cells) -> Option<Self> {
        if object == PLAYFIELD {
            return playfield(cells);
        }
        let shape = match cells.graphics(object) {
            0 => return None,
            _ if object == BALL => bar(cells.get(BALL_SIZE)).into(),
            graphics if PLAYERS.contains(&object) => player(object, graphics, cells),
            _ => missile(object, cells),
        };
        Some(Self::placed(shape, cells.get(POSITION + object)))
    }

    /// No shape is wider than half a line, so what overflows one half fits in the other.
    #[inline(always)]
    fn placed(shape: u128, position: u8) -> Self {
        let shift = position % HALF;
        let (first, rest) = (shape << shift & WHOLE_HALF, shape >> (HALF - shift));
        if position < HALF { Self(first, rest) } else { Self(rest, first) }
    }

    pub fn is_empty(self) -> bool {
        self.0 | self.1 == 0
    }

    /// Thirty-two pixels a word.
    pub fn words(self) -> [u32; 5] {
        let (left, right) = (self.0, self.1);
        [left, left >> 32, left >> 64 | right << 16, right >> 16, right >> 48].map(|x| x as u32)
    }
}

/// A byte's bits from the lowest or, for the second index, the highest, each 1, 2 or 4 pixels wide.
static WIDENED: [[[u32; 256]; 2]; 3] = table!(|doublings| table!(|from_highest| table!(|byte| {
    let byte = if from_highest == 1 { (byte as u8).reverse_bits() } else { byte as u8 };
    let (mut pixels, mut x) = (0, 0);
    while x < 8 << doublings {
        pixels |= (byte as u32 >> (x >> doublings) & 1) << x;
        x += 1;
    }
    pixels
})));

/// A bit at the start of each copy, so that a product repeats a shape.
static COMBS: [u128; 8] = table!(|size| {
    let (mut comb, mut copy) = (0, 0);
    while copy < COPIES[size].len() {
        comb |= 1 << COPIES[size][copy];
        copy += 1;
    }
    comb
});

#[inline(always)]
fn player(player: usize, graphics: u8, cells: &mut Cells) -> u128 {
    let size = usize::from(cells.get(NUSIZ + player) & 7);
    let from_highest = !cells.is(REFLECTED + player);
    let widened = &WIDENED[usize::from(STRETCH[size] / 2)][usize::from(from_highest)];
    // A stretched player starts a pixel late.
    let shape = u64::from(widened[usize::from(graphics)]) << u8::from(STRETCH[size] > 1);
    u128::from(shape) * (COMBS[size] - u128::from(cells.is(FIRST_COPY_HIDDEN + player)))
}

#[inline(always)]
fn missile(missile: usize, cells: &mut Cells) -> u128 {
    let nusiz = cells.get(NUSIZ + missile - MISSILES[0]);
    let shape = match if missile == MISSILES[0] { cells.get(STARS) } else { 0 } {
        HIDDEN_STAR => 0,
        look => bar(nusiz >> 4 | u8::from(look == WIDE_STAR)),
    };
    u128::from(shape) * COMBS[usize::from(nusiz & 7)]
}

fn bar(size: u8) -> u8 {
    [0x01, 0x03, 0x0F, 0xFF][usize::from(size & 3)]
}

#[inline(always)]
fn playfield(cells: &mut Cells) -> Option<Mask> {
    let pattern = [0, 1, 2].map(|register| usize::from(cells.get(PATTERN + register)));
    if pattern == [0; 3] {
        return None;
    }
    let wide = |register: usize, from_highest: bool| {
        u128::from(WIDENED[2][usize::from(from_highest)][pattern[register]])
    };
    let left = wide(0, false) >> 16 | wide(1, true) << 16 | wide(2, false) << 48;
    let mirrored = || wide(2, true) | wide(1, false) << 32 | (wide(0, true) & 0xFFFF) << 64;
    Some(Mask(left, if cells.is(MIRRORED) { mirrored() } else { left }))
}

impl BitAnd for Mask {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0, self.1 & other.1)
    }
}

impl BitOr for Mask {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0, self.1 | other.1)
    }
}

/// Sets the spare bits too, so it is only for use with `&`.
impl Not for Mask {
    type Output = Self;

    fn not(self) -> Self {
        Self(!self.0, !self.1)
    }
}
