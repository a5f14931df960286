//! The TIA, which runs behind the processor. Writes go on a tape, and that is played only when the
//! game asks about collisions or the frame ends. It is played in bands of a few scanlines, and a
//! band that repeats an earlier frame's is skipped.

/// An array worked out while compiling, from each index.
macro_rules! table {
    (|$index:ident| $element:expr) => {{
        let $index = 0usize;
        let mut table = [$element; _];
        let mut $index = 0;
        while $index < table.len() {
            table[$index] = $element;
            $index += 1;
        }
        table
    }};
}

mod brush;
mod cells;
mod chip;
mod mask;
mod memo;
mod picture;
pub mod registers;

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::wiring::Wiring;
use brush::Brush;
use cells::{BALL, CELLS, COLOUR_LOST, Cells, MISSILES, PLAYERS, PLAYFIELD};
use chip::{Beam, CLOCKS_A_LINE, Scanline};
use memo::Memo;
pub use picture::{Stroke, paint};

pub const CYCLES_A_LINE: u32 = 76;
const WIDTH: u8 = 160;
const LINES_A_BAND: u32 = 4;

/// The objects behind each bit of the collision registers, which have two bits each.
const PAIRS: [(u8, [usize; 2]); 15] = {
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

/// From the highest bits down: the cycle within the frame, the register and the value.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Write(u32);

impl Write {
    pub fn new(cycle: u16, register: u8, value: u8) -> Self {
        Self(u32::from(cycle) << 16 | u32::from(register) << 8 | u32::from(value))
    }

    pub fn cycle(self) -> u32 {
        self.0 >> 16
    }

    fn register(self) -> u8 {
        (self.0 >> 8) as u8
    }

    fn value(self) -> u8 {
        self.0 as u8
    }
}

/// What some stretch of the frame does to the collision registers.
#[derive(Clone, Copy)]
struct Collisions {
    /// The earlier ones that outlast it: all or none.
    kept: u16,
    found: u16,
}

impl Collisions {
    const NONE: Self = Self { kept: !0, found: 0 };
    const CLEARED: Self = Self { kept: 0, found: 0 };

    fn after(self, earlier: u16) -> u16 {
        earlier & self.kept | self.found
    }
}

/// Off the screen, nothing is drawn and nothing collides.
impl Beam for Collisions {
    fn draw(&mut self, _: &mut Cells, _: u8) {}

    fn clear_collisions(&mut self) {
        *self = Self::CLEARED;
    }
}

/// One of the two screens that frames go to in turn. A frame that ends early leaves the rest of
/// its page as it was.
#[derive(Clone)]
pub struct Page {
    pub rows: Vec<Vec<Stroke>>,
    /// For each row, a number that it shares only with rows that look the same.
    pub versions: Vec<u64>,
    memos: Vec<Memo>,
}

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct State {
    cells: [u8; CELLS],
    collisions: u16,
    next_band: u16,
}

#[derive(Clone)]
pub struct Tia {
    pub state: State,
    /// This frame's writes, in order of time.
    pub tape: Vec<Write>,
    played: usize,
    /// This frame's page, then the last one's.
    pub pages: [Page; 2],
    /// The latest that any row has.
    version: u64,
    shown: Range<u32>,
    hmove_bars: bool,
    scratch: Vec<Stroke>,
}

impl Tia {
    pub fn new(wiring: &Wiring) -> Self {
        let height = wiring.shown.len();
        let page = Page {
            rows: vec![Vec::new(); height],
            versions: vec![0; height],
            memos: vec![Memo::BLANK; height.div_ceil(LINES_A_BAND as usize)],
        };
        Self {
            state: State::zeroed(),
            tape: Vec::new(),
            played: 0,
            pages: [page.clone(), page],
            version: 0,
            shown: wiring.shown.clone(),
            hmove_bars: wiring.hmove_bars,
            scratch: Vec::new(),
        }
    }

    pub fn reset(&mut self) {
        (self.state, self.played) = (State::zeroed(), 0);
        self.tape.clear();
        for page in &mut self.pages {
            page.rows.iter_mut().for_each(Vec::clear);
            page.versions.fill(0);
            page.memos.iter_mut().for_each(Memo::forget);
        }
    }

    /// The end of the tape, in a frame that has not ended.
    pub fn unplayed(&self) -> &[Write] {
        &self.tape[self.played..]
    }

    /// Takes on a state saved at the cycle `now`, unless no TIA could have been in it.
    pub fn restore(
        &mut self,
        state: State,
        unplayed: Vec<Write>,
        rows: Vec<Vec<Stroke>>,
        now: u32,
    ) -> Option<()> {
        let band_start = self.shown.start + u32::from(state.next_band) * LINES_A_BAND;
        let played_to =
            if state.next_band == 0 { 0 } else { band_start.min(self.shown.end) * CYCLES_A_LINE };
        let times = [played_to + 1].into_iter().chain(unplayed.iter().map(|write| write.cycle()));
        let in_order = times.chain([now.max(1)]).is_sorted();
        if !in_order || !rows.iter().all(|row| picture::is_possible(row)) {
            return None;
        }
        (self.state, self.tape, self.played) = (state, unplayed, 0);
        for (page, rows) in self.pages.iter_mut().zip(rows.chunks(self.shown.len())) {
            self.version += 1;
            page.rows.clone_from_slice(rows);
            page.versions.fill(self.version);
            page.memos.iter_mut().for_each(Memo::forget);
        }
        Some(())
    }

    /// The clock is put back by `rewind` cycles.
    pub fn begin_frame(&mut self, rewind: u32, colour_lost: bool) {
        let mut cells = Cells::new(self.state.cells);
        let last_hmove = cells.last_hmove().wrapping_sub(rewind as u16) as i16;
        cells.set_last_hmove(last_hmove.max(-100) as u16);
        cells.set(COLOUR_LOST, colour_lost.into());
        (self.state.cells, self.state.next_band, self.played) = (cells.values, 0, 0);
        self.tape.clear();
        self.pages.swap(0, 1);
    }

    pub fn end_frame(&mut self, now: u32) {
        self.state = self.show_as_far_as(now);
        self.played = self.tape.len();
    }

    /// Brings the page up to `now`, and gives the state there. The frame can still go on.
    pub fn show_as_far_as(&mut self, now: u32) -> State {
        self.catch_up(now);
        let (mut state, writes) = (self.state, self.played..self.tape.len());
        if let Some(lines) = self.band() {
            self.pages[0].memos[usize::from(state.next_band)].forget();
            self.version += 1;
            let (cells, collisions) = self.play::<true>(lines, writes, 3 * now);
            (state.cells, state.collisions) = (cells.values, collisions.after(state.collisions));
        }
        state
    }

    /// One of the eight collision registers, in the top two bits.
    pub fn collision_register(&mut self, register: u16, now: u32) -> u8 {
        self.catch_up(now);
        let bits = |collisions: u16| ((collisions >> (2 * register)) << 6) as u8;
        let mut collisions = self.state.collisions;
        if let Some(lines) = self.band().filter(|lines| now > lines.start * CYCLES_A_LINE) {
            // If the band is going as it did before, and changed nothing then, it has not yet.
            let (memo, so_far) = (
                &self.pages[0].memos[usize::from(self.state.next_band)],
                &self.tape[self.played..],
            );
            let known = memo.collisions.kept != 0
                && bits(memo.collisions.found & !collisions) == 0
                && memo
                    .writes_from(&self.state.cells)
                    .is_some_and(|writes| agree(writes, so_far, now));
            if !known {
                collisions = self
                    .play::<false>(lines, self.played..self.tape.len(), 3 * now)
                    .1
                    .after(collisions);
            }
        }
        bits(collisions)
    }

    /// The lines of the next band to play, unless the screen is done.
    fn band(&self) -> Option<Range<u32>> {
        let start = self.shown.start + u32::from(self.state.next_band) * LINES_A_BAND;
        (start < self.shown.end).then(|| start..self.shown.end.min(start + LINES_A_BAND))
    }

    /// Plays all of the tape but for a band that is unfinished at `now`.
    fn catch_up(&mut self, now: u32) {
        self.play_off_screen(self.shown.start * CYCLES_A_LINE);
        while let Some(lines) = self.band() {
            if lines.end * CYCLES_A_LINE >= now {
                return;
            }
            self.play_band(lines);
        }
        self.play_off_screen(u32::MAX);
    }

    fn play_off_screen(&mut self, until: u32) {
        let (mut cells, mut collisions) = (Cells::new(self.state.cells), Collisions::NONE);
        for &write in self.tape[self.played..].iter().take_while(|write| write.cycle() <= until) {
            let line = write.cycle().saturating_sub(1) / CYCLES_A_LINE;
            Scanline::new(&mut cells, &mut collisions, line, self.hmove_bars).write(write);
            self.played += 1;
        }
        self.state.cells = cells.values;
        self.state.collisions = collisions.after(self.state.collisions);
    }

    #[inline(always)]
    fn play_band(&mut self, lines: Range<u32>) {
        let (band, end) = (usize::from(self.state.next_band), lines.end * CYCLES_A_LINE);
        let (memo, unplayed) = (&self.pages[0].memos[band], &self.tape[self.played..]);
        match memo.writes_from(&self.state.cells).filter(|writes| agree(unplayed, writes, end)) {
            Some(writes) => {
                self.played += writes.len();
                memo.apply(&mut self.state.cells);
            }
            None => self.play_new_band(lines),
        }
        self.state.collisions = self.pages[0].memos[band].collisions.after(self.state.collisions);
        self.state.next_band += 1;
    }

    #[inline(never)]
    fn play_new_band(&mut self, lines: Range<u32>) {
        let end = lines.end * CYCLES_A_LINE;
        let count =
            self.tape[self.played..].iter().take_while(|write| write.cycle() <= end).count();
        let writes = self.played..self.played + count;
        self.version += 1;
        let (cells, collisions) = self.play::<true>(lines, writes.clone(), 3 * end + 1);
        let memo = &mut self.pages[0].memos[usize::from(self.state.next_band)];
        memo.record(&self.state.cells, &self.tape[writes], &cells, collisions);
        self.state.cells = cells.values;
        self.played += count;
    }

    /// Plays a band as far as the clock `until`, from a copy of the state.
    fn play<const SHOW: bool>(
        &mut self,
        lines: Range<u32>,
        mut writes: Range<usize>,
        until: u32,
    ) -> (Cells, Collisions) {
        let (mut cells, mut collisions) = (Cells::new(self.state.cells), Collisions::NONE);
        for line in lines.take_while(|line| line * CLOCKS_A_LINE < until) {
            let mut brush = Brush::new(&mut self.scratch, &mut collisions);
            let mut scanline = Scanline::new(&mut cells, &mut brush, line, self.hmove_bars)
                .wrapping(line + 1 < self.shown.end);
            let end = (line + 1) * CYCLES_A_LINE;
            for &write in self.tape[writes.clone()].iter().take_while(|write| write.cycle() <= end)
            {
                scanline.write(write);
                writes.start += 1;
            }
            scanline.finish(until - line * CLOCKS_A_LINE);
            if SHOW {
                self.show((line - self.shown.start) as usize);
            }
        }
        (cells, collisions)
    }

    /// Puts the strokes just drawn on the page.
    #[inline(always)]
    fn show(&mut self, row: usize) {
        let [page, other] = &mut self.pages;
        let end = self.scratch.last().map_or(0, |stroke| stroke.end);
        if end < WIDTH.into() {
            self.scratch.extend(page.rows[row].iter().filter(|stroke| stroke.end > end));
        }
        if page.rows[row] != self.scratch {
            page.rows[row].clone_from(&self.scratch);
            let seen = other.rows[row] == self.scratch;
            page.versions[row] = if seen { other.versions[row] } else { self.version };
        }
    }
}

/// Whether `writes`, as far as the cycle `until`, are exactly `expected`.
#[inline(always)]
fn agree(writes: &[Write], expected: &[Write], until: u32) -> bool {
    let words = bytemuck::cast_slice::<Write, u32>;
    words(writes).starts_with(words(expected))
        && writes.get(expected.len()).is_none_or(|next| next.cycle() > until)
}
