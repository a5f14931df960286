//! The fast beam. It gathers each object's pixels as a mask, and only when colours change or the
//! line ends does it work out collisions and priority, with a few operations on whole masks.

use super::cells::*;
use super::chip::{Beam, PRIORITY, SCORE};
use super::mask::Mask;
use super::picture::Stroke;
use super::{Collisions, PAIRS};

pub const BAR_WIDTH: u8 = 8;

pub struct Brush<'a> {
    strokes: &'a mut Vec<Stroke>,
    collisions: &'a mut Collisions,
    /// Where the stroke in the making starts.
    start: u8,
    /// Each object's pixels in that stroke, as far as `gathered_to`.
    pixels: [Mask; OBJECTS],
    gathered_to: [u8; OBJECTS],
    /// A bit for each object that has been switched on during the stroke.
    present: u8,
}

impl<'a> Brush<'a> {
    /// Draws one line, in place of the strokes given.
    pub fn new(strokes: &'a mut Vec<Stroke>, collisions: &'a mut Collisions) -> Self {
        strokes.clear();
        let (pixels, gathered_to) = Default::default();
        Self { strokes, collisions, start: 0, pixels, gathered_to, present: 0 }
    }

    #[inline(always)]
    fn gather(&mut self, cells: &mut Cells, x: u8, object: usize) {
        let start = std::mem::replace(&mut self.gathered_to[object], x);
        if let Some(mask) = Mask::of(object, cells) {
            self.pixels[object] = self.pixels[object] | mask & Mask::span(start, x);
            self.present |= 1 << object;
        }
    }

    fn finish_stroke(&mut self, cells: &mut Cells, x: u8) {
        let mut stroke = Stroke::black(x);
        if !cells.is(BLANKED) {
            self.gather(cells, x, PLAYERS[0]);
            self.gather(cells, x, PLAYERS[1]);
            self.gather(cells, x, MISSILES[0]);
            self.gather(cells, x, MISSILES[1]);
            self.gather(cells, x, BALL);
            self.gather(cells, x, PLAYFIELD);
            self.collide();
            self.colour(cells, &mut stroke);
        }
        if self.start < BAR_WIDTH && cells.is(BAR) {
            stroke.black_until = BAR_WIDTH.into();
            cells.set(BAR, (x < BAR_WIDTH).into());
        }
        self.strokes.push(stroke);
        (self.start, self.gathered_to, self.present) = (x, [x; OBJECTS], 0);
        self.pixels = Default::default();
    }

    #[inline(always)]
    fn collide(&mut self) {
        if self.present & self.present.wrapping_sub(1) == 0 {
            return;
        }
        let (mut once, mut twice) = (Mask::default(), Mask::default());
        for pixels in self.pixels {
            (once, twice) = (once | pixels, twice | once & pixels);
        }
        if !twice.is_empty() {
            for (bit, [one, other]) in PAIRS {
                let touch = !(self.pixels[one] & self.pixels[other]).is_empty();
                self.collisions.found |= u16::from(touch) << bit;
            }
        }
    }

    #[inline(always)]
    fn colour(&self, cells: &mut Cells, stroke: &mut Stroke) {
        let [player_0, player_1, missile_0, missile_1, ball, playfield] = self.pixels;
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
        stroke.planes = [(first | field & !second).words(), (first | second).words()];
        // A colour that does not show is left unread, so that the line does not depend on it.
        let lost = cells.get(COLOUR_LOST);
        let mut shade = |colour: usize, pixels: Mask| match pixels.is_empty() {
            true => 0,
            false => cells.get(COLOUR + colour) | lost,
        };
        stroke.colours = [shade(3, Mask::LEFT), shade(2, field), shade(1, second), shade(0, first)];
    }
}

impl Beam for Brush<'_> {
    #[inline(always)]
    fn draw(&mut self, cells: &mut Cells, x: u8) {
        if x > self.start {
            self.finish_stroke(cells, x);
        }
    }

    #[inline(always)]
    fn draw_object(&mut self, cells: &mut Cells, x: u8, object: usize) {
        if cells.get(LAYERING) == SCORE | PRIORITY {
            self.draw(cells, x);
        } else {
            self.gather(cells, x, object);
        }
    }

    fn clear_collisions(&mut self) {
        *self.collisions = Collisions::CLEARED;
    }
}
