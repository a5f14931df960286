//! A scanline's pixels as bits, and where each object has its own.

use std::array;
use std::ops::{BitAnd, BitOr, Not};

use super::WIDTH;
use super::cells::*;
use super::chip::{COPIES, HIDDEN_STAR, STRETCH, WIDE_STAR};

const PIXELS: usize = WIDTH as usize;

/// A mask has a bit for each pixel of a scanline. The leftmost is bit 0 of the first word. The last
/// word is spare, and makes a mask one vector.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(align(32))]
pub struct Mask([u64; 4]);

impl Mask {
    const EMPTY: Self = Self([0; 4]);
    pub const LEFT: Self = Self::EMPTY.with(0, PIXELS / 2);
    pub const RIGHT: Self = Self::EMPTY.with(PIXELS / 2, PIXELS / 2);

    /// Adds `width` pixels from `start` on, around the end of the line.
    const fn with(mut self, start: usize, width: usize) -> Self {
        let mut x = start;
        while x < start + width {
            self.0[x % PIXELS / 64] |= 1 << (x % PIXELS % 64);
            x += 1;
        }
        self
    }

    /// Gives the pixels from `start` up to `end`.
    #[inline(always)]
    pub fn span(start: u8, end: u8) -> Self {
        static LEFT_OF: [Mask; PIXELS + 1] = table!(|x| Mask::EMPTY.with(0, x));
        LEFT_OF[usize::from(end)] & !LEFT_OF[usize::from(start)]
    }

    /// Gives the pixels of `object` on a line with no more writes, unless it is switched off.
    ///
    /// Copies lie a multiple of 16 pixels apart, and a line is five times 32 pixels long. So a
    /// movable object is a pattern that repeats along the line, masked by the slots of its copies.
    #[inline(always)]
    pub fn of(object: usize, cells: &mut Cells) -> Option<Self> {
        if object == PLAYFIELD {
            return playfield(cells);
        }
        let (pattern, slots) = match cells.graphics(object) {
            0 => return None,
            _ if object == BALL => (bar(cells.get(BALL_SIZE)), &SLOTS[0][0]),
            graphics if PLAYERS.contains(&object) => player(object, graphics, cells),
            _ => missile(object, cells),
        };
        let position = cells.get(POSITION + object);
        let pattern = u64::from(pattern.rotate_left(position.into()));
        Some(Self([pattern << 32 | pattern; 4]) & slots[usize::from(position)])
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0[0] | self.0[1] | self.0[2] | self.0[3] == 0
    }

    /// Gives the mask in words of 32 pixels.
    #[inline(always)]
    pub fn words(self) -> [u32; 5] {
        let words: [u32; 8] = bytemuck::cast(self.0.map(u64::to_le));
        array::from_fn(|word| u32::from_le(words[word]))
    }
}

/// The pixels that a player's copies cover, by its position.
type Slots = [Mask; PIXELS];

/// The slots, by whether the first copy is hidden and by NUSIZ's low bits. A stretched player
/// starts a pixel late.
static SLOTS: [[Slots; 8]; 2] = table!(|hidden| table!(|size| table!(|position| {
    let (mut slots, mut copy, stretch) = (Mask::EMPTY, hidden, STRETCH[size] as usize);
    while copy < COPIES[size].len() {
        let start = position + COPIES[size][copy] as usize + (stretch > 1) as usize;
        slots = slots.with(start, 8 * stretch);
        copy += 1;
    }
    slots
})));

/// A player's pattern, by half its stretch, whether it is reflected, and its graphics.
static PATTERNS: [[[u32; 256]; 2]; 3] = table!(|doublings| table!(|reflected| table!(|byte| {
    let byte = if reflected == 1 { byte as u8 } else { (byte as u8).reverse_bits() };
    let (mut pixels, mut x) = (0u32, 0);
    while x < 32 {
        pixels |= (byte as u32 >> ((x >> doublings) % 8) & 1) << x;
        x += 1;
    }
    pixels.rotate_left((doublings > 0) as u32)
})));

/// The playfield's pixels, by whether the right half is mirrored, the register and its value.
static PLAYFIELDS: [[[Mask; 256]; 3]; 2] = table!(|mirrored| table!(|register| table!(|byte| {
    let byte = if register == 1 { (byte as u8).reverse_bits() } else { byte as u8 };
    let (mut pixels, mut bit) = (Mask::EMPTY, if register == 0 { 4 } else { 0 });
    while bit < 8 {
        let left = 4 * (8 * register + bit - 4);
        let right = if mirrored == 1 { PIXELS - 4 - left } else { PIXELS / 2 + left };
        if byte >> bit & 1 == 1 {
            pixels = pixels.with(left, 4).with(right, 4);
        }
        bit += 1;
    }
    pixels
})));

#[inline(always)]
fn player(player: usize, graphics: u8, cells: &mut Cells) -> (u32, &'static Slots) {
    let size = usize::from(cells.get(NUSIZ + player) & 7);
    let reflected = usize::from(cells.is(REFLECTED + player));
    let hidden = usize::from(cells.is(FIRST_COPY_HIDDEN + player));
    let patterns = &PATTERNS[usize::from(STRETCH[size] / 2)][reflected];
    (patterns[usize::from(graphics)], &SLOTS[hidden][size])
}

#[inline(always)]
fn missile(missile: usize, cells: &mut Cells) -> (u32, &'static Slots) {
    let nusiz = cells.get(NUSIZ + missile - MISSILES[0]);
    let pattern = match if missile == MISSILES[0] { cells.get(STARS) } else { 0 } {
        HIDDEN_STAR => 0,
        look => bar(nusiz >> 4 | u8::from(look == WIDE_STAR)),
    };
    let size = usize::from(nusiz & 7);
    (pattern, &SLOTS[0][if STRETCH[size] > 1 { 0 } else { size }])
}

#[inline(always)]
fn bar(size: u8) -> u32 {
    [0x0101_0101, 0x0303_0303, 0x0F0F_0F0F, !0][usize::from(size & 3)]
}

#[inline(always)]
fn playfield(cells: &mut Cells) -> Option<Mask> {
    let pattern = [cells.get(PATTERN), cells.get(PATTERN + 1), cells.get(PATTERN + 2)];
    if pattern[0] | pattern[1] | pattern[2] == 0 {
        return None;
    }
    let tables = &PLAYFIELDS[usize::from(cells.is(MIRRORED))];
    let part = |register: usize| tables[register][usize::from(pattern[register])];
    Some(part(0) | part(1) | part(2))
}

impl BitAnd for Mask {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Self(array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl BitOr for Mask {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

/// The complement sets the spare bits too, so it is only for use with `&`.
impl Not for Mask {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        Self(array::from_fn(|word| !self.0[word]))
    }
}
