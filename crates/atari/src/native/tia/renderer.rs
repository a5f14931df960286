//! The scanline renderer. It gathers each object's pixels as a mask. Only when colours change or
//! the line ends does it work out collisions and priority, with a few operations on whole masks.

use super::cells::*;
use super::chip::{Beam, PRIORITY, SCORE};
use super::collisions::{AMONG, Collisions, OBJECTS_OF_LATCH};
use super::mask::Mask;
use super::span::Span;
use crate::with_avx2;

pub const BAR_WIDTH: u8 = 8;

pub struct ScanlineRenderer<'a> {
    pub spans: &'a mut Vec<Span>,
    pub collisions: Collisions,
    /// The pixel at which the current span starts.
    start: u8,
    /// A bit for each object that has changed during that span.
    changed: u8,
    /// For each changed object, its pixels before its latest change, and the pixel at which that
    /// came.
    earlier: [(Mask, u8); OBJECTS],
    /// A bit for each object that has been switched on during the span.
    present: u8,
}

impl<'a> ScanlineRenderer<'a> {
    pub fn new(spans: &'a mut Vec<Span>) -> Self {
        Self {
            spans,
            collisions: Collisions::NONE,
            start: 0,
            changed: 0,
            present: 0,
            earlier: Default::default(),
        }
    }

    pub fn begin_line(&mut self) {
        self.spans.clear();
        (self.start, self.changed, self.present) = (0, 0, 0);
    }

    /// Gives the object's pixels in the current span, as far as `x`.
    #[inline(always)]
    fn pixels(&mut self, cells: &mut Cells, x: u8, object: usize) -> Mask {
        let (earlier, start) = match self.changed >> object & 1 {
            0 => (Mask::default(), self.start),
            _ => self.earlier[object],
        };
        let Some(mask) = Mask::of(object, cells) else { return earlier };
        self.present |= 1 << object;
        earlier | mask & Mask::span(start, x)
    }

    #[inline(always)]
    fn finish_span(&mut self, values: &mut [u8; CELLS], x: u8) -> Usage {
        let cells = &mut Cells::new(values);
        let mut span = Span::black(x);
        if !cells.is(BLANKED) {
            let (mut pixels, mut present) = ([Mask::default(); OBJECTS], self.present);
            let within = Mask::span(self.start, x);
            // Each object's cells are constants here, which they would not be in a loop.
            macro_rules! look_at {
                ($($object:expr),+) => {$(
                    if let Some(mask) = Mask::of($object, cells) {
                        (pixels[$object], present) = (mask & within, present | 1 << $object);
                    }
                )+};
            }
            look_at!(PLAYERS[0], PLAYERS[1], MISSILES[0], MISSILES[1], BALL, PLAYFIELD);
            for object in set_bits(self.changed.into()) {
                let (earlier, start) = self.earlier[object];
                pixels[object] = earlier | pixels[object] & Mask::span(start, x);
            }
            self.present = present;
            self.collide(&pixels);
            self.colour(cells, &pixels, &mut span);
        }
        if self.start < BAR_WIDTH && cells.is(BAR) {
            span.black_until = BAR_WIDTH.into();
            cells.set(BAR, (x < BAR_WIDTH).into());
        }
        self.spans.push(span);
        (self.start, self.changed, self.present) = (x, 0, 0);
        cells.usage
    }

    #[inline(always)]
    fn collide(&mut self, pixels: &[Mask; OBJECTS]) {
        for bit in set_bits(AMONG[usize::from(self.present) % AMONG.len()] & !self.collisions.found)
        {
            let [one, other] = OBJECTS_OF_LATCH[bit].map(|object| pixels[usize::from(object)]);
            self.collisions.found |= u16::from(!(one & other).is_empty()) << bit;
        }
    }

    #[inline(always)]
    fn colour(&self, cells: &mut Cells, pixels: &[Mask; OBJECTS], span: &mut Span) {
        let [player_0, player_1, missile_0, missile_1, ball, playfield] = *pixels;
        let [mut first, mut second, field] =
            [player_0 | missile_0, player_1 | missile_1, ball | playfield];
        match cells.get(LAYERING) {
            0 => {}
            // With both bits set, Stella lets score mode win while nothing else is switched on.
            layering
                if layering == SCORE || layering != PRIORITY && self.present == 1 << PLAYFIELD =>
            {
                (first, second) =
                    (first | playfield & Mask::LEFT, second | playfield & Mask::RIGHT);
            }
            _ => (first, second) = (first & !field, second & !field),
        }
        span.planes = [(first | field & !second).words(), (first | second).words()];
        // A colour that does not show is left unread, so that the line does not depend on it.
        let lost = cells.get(COLOUR_LOST);
        let mut shade = |colour: usize, pixels: Mask| match pixels.is_empty() {
            true => 0,
            false => cells.get(COLOUR + colour) | lost,
        };
        span.colours = [shade(3, Mask::LEFT), shade(2, field), shade(1, second), shade(0, first)];
    }
}

#[inline(always)]
fn set_bits(mut bits: u16) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (bits != 0).then_some(bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(bit)
    })
}

impl Beam for ScanlineRenderer<'_> {
    #[inline(always)]
    fn draw(&mut self, cells: &mut Cells, x: u8) {
        if x > self.start {
            cells.lend(
                #[inline(always)]
                |values| with_avx2!(move || self.finish_span(values, x)),
            );
        }
    }

    #[inline(always)]
    fn notices(&self, cells: &mut Cells, x: u8, cell: usize, value: u8) -> bool {
        x > 0 && cells.get(cell) != value
    }

    #[inline(always)]
    fn draw_object(&mut self, cells: &mut Cells, x: u8, object: usize) {
        if cells.get(LAYERING) == SCORE | PRIORITY {
            self.draw(cells, x);
        } else {
            self.earlier[object] = (self.pixels(cells, x, object), x);
            self.changed |= 1 << object;
        }
    }

    fn clear_collisions(&mut self) {
        self.collisions = Collisions::CLEARED;
    }
}
