//! What each write does to the TIA, and when. The timings are Stella's, where those differ from
//! the hardware's.

use super::cells::*;
use super::registers::*;
use super::{CYCLES_A_LINE, WIDTH, Write};

pub const CLOCKS_A_LINE: u32 = 3 * CYCLES_A_LINE;
/// The clocks before a line's first pixel.
pub const HBLANK: u32 = 68;
/// No write on this cycle of a line or an earlier one makes the beam reach a pixel.
pub const LAST_UNSEEN_CYCLE: u32 = 19;

/// The bits of [`LAYERING`].
pub const SCORE: u8 = 2;
pub const PRIORITY: u8 = 4;

/// The phases of [`STARS`] that change the missile.
pub const WIDE_STAR: u8 = 2;
pub const HIDDEN_STAR: u8 = 3;

/// Where the copies of a player or missile start, by NUSIZ's low bits.
pub const COPIES: [&[u8]; 8] =
    [&[0], &[0, 16], &[0, 32], &[0, 16, 32], &[0, 64], &[0], &[0, 32, 64], &[0]];
/// The width of each of a player's pixels, by NUSIZ's low bits.
pub const STRETCH: [u8; 8] = [1, 1, 1, 1, 1, 2, 1, 4];

/// A beam turns the chip's state into pixels and collisions. It is told before each visible change.
pub trait Beam {
    /// Whether the beam must be told that `cell` takes this value at pixel `x`.
    fn notices(&self, cells: &mut Cells, x: u8, cell: usize, value: u8) -> bool;

    /// Draws everything left of pixel `x`, which is final.
    fn draw(&mut self, cells: &mut Cells, x: u8);

    /// Draws as `draw` does, when only `object` is about to change.
    fn draw_object(&mut self, cells: &mut Cells, x: u8, _object: usize) {
        self.draw(cells, x);
    }

    fn clear_collisions(&mut self);
}

/// The chip during one scanline. A write on the line's very last clock still belongs to it.
pub struct Scanline<'a, 'c, B> {
    cells: &'a mut Cells<'c>,
    beam: &'a mut B,
    first_cycle: u32,
    hmove_bars: bool,
    /// Whether the chip has yet to do what it does between two lines of the screen.
    will_wrap: bool,
    /// The pixel that the beam has reached.
    x: u8,
}

// Every method is inlined, so that the cells' usage stays in registers.
impl<'a, 'c, B: Beam> Scanline<'a, 'c, B> {
    pub fn new(cells: &'a mut Cells<'c>, beam: &'a mut B, line: u32, hmove_bars: bool) -> Self {
        Self { cells, beam, first_cycle: line * CYCLES_A_LINE, hmove_bars, will_wrap: false, x: 0 }
    }

    /// Sets whether another visible line follows this one.
    pub fn wrapping(self, will_wrap: bool) -> Self {
        Self { will_wrap, ..self }
    }

    /// Draws up to `clock`, which lies past the end for a whole line.
    #[inline(always)]
    pub fn finish(mut self, clock: u32) {
        self.reach(pixel_at(clock));
        self.beam.draw(self.cells, self.x);
    }

    /// Applies the writes up to the cycle `until`, and takes them off the front of `write_log`.
    #[inline(always)]
    pub fn replay(&mut self, write_log: &mut &[Write], until: u32) {
        while let Some((&write, rest)) = write_log.split_first()
            && write.cycle() <= until
        {
            self.write(write);
            *write_log = rest;
        }
    }

    #[inline(always)]
    fn write(&mut self, write: Write) {
        let (register, value) = (write.register(), write.value());
        let cycle = write.cycle() - self.first_cycle;
        self.reach(TAKES_EFFECT_AT[usize::from(register % 64)][cycle as usize % 128]);
        let cycle_in_line = || if cycle == CYCLES_A_LINE { 0 } else { cycle };
        let nth = |first: u8| usize::from(register - first);
        match register {
            VBLANK => self.change_all(BLANKED, value & 2),
            NUSIZ0 => self.resize(PLAYERS[0], value & 0x37),
            NUSIZ1 => self.resize(PLAYERS[1], value & 0x37),
            COLUP0..=COLUBK => self.change_all(COLOUR + nth(COLUP0), value & 0xFE),
            CTRLPF => {
                self.change_all(LAYERING, value & (SCORE | PRIORITY));
                self.change(BALL, BALL_SIZE, value >> 4 & 3);
                self.cells.set(MIRRORED_NEXT_LINE, value & 1);
                if 3 * cycle_in_line() < HBLANK + 79 {
                    self.change(PLAYFIELD, MIRRORED, value & 1);
                }
            }
            REFP0..=REFP1 => self.change(nth(REFP0), REFLECTED + nth(REFP0), value >> 3 & 1),
            PF0 => self.change(PLAYFIELD, PATTERN, value & 0xF0),
            PF1..=PF2 => self.change(PLAYFIELD, PATTERN + nth(PF0), value),
            RESP0..=RESP1 => self.place_player(nth(RESP0), cycle_in_line(), 3 * cycle),
            RESM0..=RESBL => self.place(nth(RESP0), cycle_in_line(), write),
            GRP0 => {
                self.change(PLAYERS[0], GRAPHICS + PLAYERS[0], value);
                self.age(PLAYERS[1]);
            }
            GRP1 => {
                self.change(PLAYERS[1], GRAPHICS + PLAYERS[1], value);
                self.age(PLAYERS[0]);
                self.age(BALL);
            }
            ENAM0 => self.enable(MISSILES[0], value),
            ENAM1 => self.enable(MISSILES[1], value),
            ENABL => self.enable(BALL, value),
            HMP0..=HMBL => self.set_motion(nth(HMP0), write),
            VDELP0..=VDELP1 => self.change(nth(VDELP0), SHOWS_OLD + nth(VDELP0), value & 1),
            VDELBL => self.change(BALL, SHOWS_OLD + BALL, value & 1),
            RESMP0..=RESMP1 => self.lock_missile(nth(RESMP0), value >> 1 & 1),
            HMOVE => self.move_all(cycle_in_line(), write),
            HMCLR => (0..MOVABLES).for_each(|movable| self.cells.set(MOTION + movable, 0)),
            CXCLR => {
                self.beam.draw(self.cells, self.x);
                self.beam.clear_collisions();
            }
            _ => {}
        }
    }

    #[inline(always)]
    fn reach(&mut self, x: u8) {
        self.x = self.x.max(x);
        if x > WIDTH {
            self.x = WIDTH;
            if self.will_wrap {
                self.wrap();
            }
        }
    }

    #[inline(always)]
    fn wrap(&mut self) {
        self.will_wrap = false;
        self.beam.draw(self.cells, self.x);
        let mirrored = self.cells.get(MIRRORED_NEXT_LINE);
        self.cells.set(MIRRORED, mirrored);
        self.show_first_copies();
        if let phase @ 1.. = self.cells.get(STARS) {
            let phase = phase % 4 + 1;
            self.shift(MISSILES[0], [-18, -33, 0, -17][usize::from(phase - 1)]);
            self.cells.set(STARS, phase);
        }
    }

    #[inline(always)]
    fn change(&mut self, object: usize, cell: usize, value: u8) {
        if self.beam.notices(self.cells, self.x, cell, value) {
            self.beam.draw_object(self.cells, self.x, object);
        }
        self.cells.set(cell, value);
    }

    #[inline(always)]
    fn change_all(&mut self, cell: usize, value: u8) {
        if self.beam.notices(self.cells, self.x, cell, value) {
            self.beam.draw(self.cells, self.x);
        }
        self.cells.set(cell, value);
    }

    #[inline(always)]
    fn enable(&mut self, movable: usize, value: u8) {
        self.change(movable, GRAPHICS + movable, value >> 1 & 1);
    }

    /// Copies a movable object's graphics to its delay register.
    #[inline(always)]
    fn age(&mut self, movable: usize) {
        let graphics = self.cells.get(GRAPHICS + movable);
        self.change(movable, OLD_GRAPHICS + movable, graphics);
    }

    #[inline(always)]
    fn resize(&mut self, player: usize, nusiz: u8) {
        if self.beam.notices(self.cells, self.x, NUSIZ + player, nusiz) {
            self.beam.draw_object(self.cells, self.x, MISSILES[player]);
        }
        self.change(player, NUSIZ + player, nusiz);
        self.change(player, FIRST_COPY_HIDDEN + player, 0);
        self.end_star_look(MISSILES[player]);
    }

    #[inline(always)]
    fn place_player(&mut self, player: usize, cycle_in_line: u32, clock: u32) {
        let position = beam_position(cycle_in_line) + 1;
        let size = usize::from(self.cells.get(NUSIZ + player) & 7);
        let old_position = self.cells.get(POSITION + player);
        let mut hidden = true;
        for &copy in COPIES[size] {
            let distance = i32::from(position) - i32::from(old_position) - i32::from(copy);
            match distance.rem_euclid(WIDTH.into()) as u8 {
                // A copy that was about to start does so at the new place.
                0..4 => hidden = false,
                // A copy that has started is drawn a little further.
                distance if distance < 4 + 8 * STRETCH[size] => self.reach(pixel_at(clock + 11)),
                _ => {}
            }
        }
        self.change(player, POSITION + player, position % WIDTH);
        self.change(player, FIRST_COPY_HIDDEN + player, hidden.into());
    }

    #[inline(always)]
    fn place(&mut self, movable: usize, cycle_in_line: u32, write: Write) {
        // Stella corrects a few placings that come while HMOVE is still at work.
        let position = match (write.register(), cycle_in_line) {
            (RESM0, 23) if self.follows_hmove(write, 20) => 8,
            (RESM1 | RESBL, 6) if self.follows_hmove(write, 3) => 3,
            (RESBL, 9) if self.follows_hmove(write, 6) => 5,
            (RESBL, 10) if self.follows_hmove(write, 7) => 6,
            (RESBL, 20 | 23) if self.follows_hmove(write, 18) => 10,
            _ => beam_position(cycle_in_line),
        };
        self.change(movable, POSITION + movable, position);
        self.end_star_look(movable);
    }

    #[inline(always)]
    fn lock_missile(&mut self, player: usize, locked: u8) {
        let missile = MISSILES[player];
        if locked == 0 && self.cells.is(SHOWS_OLD + missile) {
            let half_width = 4 * STRETCH[usize::from(self.cells.get(NUSIZ + player) & 7)];
            let middle = self.cells.get(POSITION + player) % WIDTH + half_width;
            self.change(missile, POSITION + missile, middle % WIDTH);
            self.end_star_look(missile);
        }
        self.change(missile, SHOWS_OLD + missile, locked);
    }

    #[inline(always)]
    fn set_motion(&mut self, movable: usize, write: Write) {
        let motion = write.value() >> 4;
        if (write.register(), motion) == (HMM0, 6)
            && self.cells.get(MOTION + movable) == 7
            && self.follows_hmove(write, 21)
        {
            self.cells.set(STARS, 1);
        }
        self.cells.set(MOTION + movable, motion);
    }

    #[inline(always)]
    fn move_all(&mut self, cycle_in_line: u32, write: Write) {
        self.beam.draw(self.cells, self.x);
        let early = matches!(cycle_in_line, 0..=20 | 75);
        if early && self.hmove_bars {
            self.cells.set(BAR, 1);
        }
        // Each pulse moves an object left, and the bar holds all of them back by eight pixels.
        // A late HMOVE has no time for its last pulses, and one before the blank loses its first.
        let clock = 3 * (cycle_in_line % 75) as i32;
        for movable in 0..MOVABLES {
            let pulses = i32::from(self.cells.get(MOTION + movable) ^ 8);
            let distance = match early {
                true => 8 - pulses.min((70 - clock) / 4),
                false => ((222 - clock) / 4 - pulses).min(0),
            };
            if distance != 0 {
                self.shift(movable, distance);
            }
        }
        self.show_first_copies();
        self.cells.set_last_hmove(write.cycle() as u16);
        self.cells.set(STARS, 0);
    }

    #[inline(always)]
    fn shift(&mut self, movable: usize, distance: i32) {
        let position = i32::from(self.cells.get(POSITION + movable)) + distance;
        self.cells.set(
            POSITION + movable,
            ((position + i32::from(WIDTH)) as u32 % u32::from(WIDTH)) as u8,
        );
    }

    #[inline(always)]
    fn follows_hmove(&mut self, write: Write, cycles: u16) -> bool {
        self.cells.last_hmove().wrapping_add(cycles) == write.cycle() as u16
    }

    #[inline(always)]
    fn show_first_copies(&mut self) {
        PLAYERS.into_iter().for_each(|player| self.cells.set(FIRST_COPY_HIDDEN + player, 0));
    }

    #[inline(always)]
    fn end_star_look(&mut self, movable: usize) {
        if movable == MISSILES[0]
            && let phase @ 1..=4 = self.cells.get(STARS)
        {
            self.change(movable, STARS, phase + 4);
        }
    }
}

/// The pixel at which a write shows, by its register and its cycle within the line.
static TAKES_EFFECT_AT: [[u8; 128]; 64] = table!(|register| table!(|cycle| {
    let delay = match register as u8 {
        VBLANK | REFP0 | REFP1 | GRP0 | GRP1 => 1,
        NUSIZ0 | NUSIZ1 | RESM0 | RESM1 => 8,
        // The delay lasts until the next of the playfield's wide pixels but one.
        PF0..=PF2 => [4, 5, 2, 3][cycle % 4],
        _ => 0,
    };
    pixel_at(3 * cycle as u32 + delay)
}));

/// Gives the pixel at a clock. Every clock past the end of the line gives the width plus one.
const fn pixel_at(clock: u32) -> u8 {
    if clock > CLOCKS_A_LINE { WIDTH + 1 } else { clock.saturating_sub(HBLANK) as u8 }
}

/// Gives where a missile or the ball lands if it is placed now. A player lands one pixel further.
fn beam_position(cycle_in_line: u32) -> u8 {
    (3 * cycle_in_line).checked_sub(HBLANK).map_or(2, |x| (x as u8 + 4) % WIDTH)
}
