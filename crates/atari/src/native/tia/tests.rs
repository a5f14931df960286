//! The TIA with all its shortcuts, against one that draws every pixel of every frame.

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::cells::*;
use super::chip::{Beam, COPIES, HIDDEN_STAR, PRIORITY, SCORE, STRETCH, WIDE_STAR};
use super::collisions::PAIRS;
use super::registers::*;
use super::*;
use paac_testing::{Pcg64, random_stream};

const SHOWN: Range<u32> = 2..13;
const LAST_CYCLE: u32 = 15 * CYCLES_A_LINE;

type Pixels = [u8; WIDTH as usize];

struct PlainBeam<'a> {
    row: &'a mut Pixels,
    latches: &'a mut u16,
    /// The next pixel to draw. On a line that is off the screen, it starts at the end.
    x: u8,
}

impl Beam for PlainBeam<'_> {
    fn notices(&self, _: &mut Cells, _: u8, _: usize, _: u8) -> bool {
        true
    }

    fn draw(&mut self, cells: &mut Cells, end: u8) {
        while self.x < end {
            let colour = if cells.is(BLANKED) { 0 } else { self.pixel(cells) };
            self.row[usize::from(self.x)] = if self.x < 8 && cells.is(BAR) { 0 } else { colour };
            self.x += 1;
            if self.x == 8 {
                cells.set(BAR, 0);
            }
        }
    }

    fn clear_collisions(&mut self) {
        *self.latches = 0;
    }
}

impl PlainBeam<'_> {
    fn pixel(&mut self, cells: &mut Cells) -> u8 {
        let here: [bool; OBJECTS] = std::array::from_fn(|object| covers(object, self.x, cells));
        for (bit, [one, other]) in PAIRS {
            *self.latches |= u16::from(here[one] && here[other]) << bit;
        }
        let [first, second] = [0, 1].map(|side| here[PLAYERS[side]] || here[MISSILES[side]]);
        let (field, layering) = (here[BALL] || here[PLAYFIELD], cells.get(LAYERING));
        let alone = (0..MOVABLES).all(|movable| cells.graphics(movable) == 0);
        let scores = here[PLAYFIELD] && (layering == SCORE || layering & SCORE != 0 && alone);
        let colour = match () {
            _ if field && layering & PRIORITY != 0 && !scores => 2,
            _ if first || scores && self.x < WIDTH / 2 => 0,
            _ if second || scores => 1,
            _ if field => 2,
            _ => 3,
        };
        cells.get(COLOUR + colour) | cells.get(COLOUR_LOST)
    }
}

fn covers(object: usize, x: u8, cells: &mut Cells) -> bool {
    if object == PLAYFIELD {
        let column = if x >= 80 && cells.is(MIRRORED) { 39 - x / 4 } else { x / 4 % 20 };
        let (register, bit) = match column {
            0..4 => (0, column + 4),
            4..12 => (1, 11 - column),
            _ => (2, column - 12),
        };
        return cells.get(PATTERN + register) >> bit & 1 == 1;
    }
    let (graphics, position) = (cells.graphics(object), cells.get(POSITION + object));
    let past = |start: u8| (i32::from(x) - i32::from(position) - i32::from(start)).rem_euclid(160);
    if object == BALL {
        return graphics != 0 && past(0) < 1 << cells.get(BALL_SIZE);
    }
    let nusiz = cells.get(NUSIZ + object % 2);
    let (copies, stretch) = (COPIES[usize::from(nusiz & 7)], STRETCH[usize::from(nusiz & 7)]);
    if MISSILES.contains(&object) {
        let look = if object == MISSILES[0] { cells.get(STARS) } else { 0 };
        let width = 1 << (nusiz >> 4 | u8::from(look == WIDE_STAR));
        return graphics != 0 && look != HIDDEN_STAR && copies.iter().any(|&at| past(at) < width);
    }
    let graphics = if cells.is(REFLECTED + object) { graphics } else { graphics.reverse_bits() };
    copies.iter().skip(cells.get(FIRST_COPY_HIDDEN + object).into()).any(|&at| {
        let bit = past(at + u8::from(stretch > 1)) / i32::from(stretch);
        bit < 8 && graphics >> bit & 1 == 1
    })
}

/// Replays a frame from its start to the cycle `now`.
fn replay_plainly(
    mut state: State,
    mut write_log: &[Write],
    now: u32,
    buffer: &mut [Pixels],
) -> State {
    let mut cells = Cells::new(&mut state.cells);
    for line in 0..now.div_ceil(CYCLES_A_LINE) {
        let (row, x) = match SHOWN.contains(&line) {
            true => (&mut buffer[(line - SHOWN.start) as usize], 0),
            false => (&mut [0; _], WIDTH),
        };
        let mut beam = PlainBeam { row, latches: &mut state.collisions, x };
        let mut scanline = Scanline::new(&mut cells, &mut beam, line, true)
            .wrapping(SHOWN.contains(&line) && SHOWN.contains(&(line + 1)));
        scanline.replay(&mut write_log, now.min((line + 1) * CYCLES_A_LINE));
        scanline.finish(3 * now - line * CLOCKS_A_LINE);
    }
    state
}

/// Zeros are common, since objects that are off take other paths.
fn random_write(random: &mut Pcg64) -> Write {
    let register = random.random_range(NUSIZ0..=CXCLR + 1);
    let values = [0, 0, 2, 0x60, 0x70, random.random(), random.random()];
    let register = if register > CXCLR { VBLANK } else { register };
    let cycle = random.random_range(1..LAST_CYCLE) as u16;
    Write::new(cycle, register, *values.choose(random).unwrap())
}

#[test]
fn masks_bands_and_memos_give_the_pixels_and_collisions_of_plain_drawing() {
    let mut random = random_stream(1);
    let properties = GameProperties { shown: SHOWN, ..GameProperties::of("pong", 0) };
    let indices = std::array::from_fn(|index| index as u8);
    for case in 0..150 {
        let mut tia = Tia::new(&properties);
        let mut buffers = [(); 2].map(|()| vec![[0; _]; SHOWN.len()]);
        let mut write_log: Vec<_> = (0..2 * case + 1).map(|_| random_write(&mut random)).collect();
        // Frames that differ in one write share most of their bands.
        for frame in 0..30 {
            let changed = random.random_range(0..write_log.len());
            write_log[changed] = random_write(&mut random);
            write_log.sort_by_key(|write| write.cycle());
            write_log.dedup_by_key(|write| write.cycle().div_ceil(3));
            tia.begin_frame(LAST_CYCLE, frame % 7 == 0);
            buffers.swap(0, 1);
            let start = tia.state;
            let record_until = |tia: &mut Tia, now: u32| {
                tia.write_log =
                    write_log.iter().copied().filter(|write| write.cycle() <= now).collect();
            };

            let now = random.random_range(1..LAST_CYCLE);
            record_until(&mut tia, now);
            let latches =
                replay_plainly(start, &write_log, now, &mut buffers[0].clone()).collisions;
            for register in 0..8 {
                let expected = (latches >> (2 * register) & 3) as u8;
                assert_eq!(tia.collision_register(register, now) >> 6, expected, "case {case}");
            }

            let end = if frame % 5 == 4 { now } else { LAST_CYCLE };
            record_until(&mut tia, end);
            tia.end_frame(end);
            let State { cells, collisions, .. } =
                replay_plainly(start, &write_log, end, &mut buffers[0]);
            assert_eq!(tia.state, State { cells, collisions, ..tia.state }, "case {case}");
            for (spans, expected) in tia.buffers[0].rows.iter().zip(&buffers[0]) {
                let mut row = [0; _];
                paint(spans, &indices, &mut row);
                assert_eq!(&row, expected, "case {case}, frame {frame}");
            }
        }
    }
}
