//! The TIA, which runs behind the processor. Writes go on a tape, and that is played only when the
//! game asks about collisions or the frame ends. It is played in bands of a few scanlines, and a
//! band that repeats one of the last two frames' is skipped.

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

mod renderer;
mod cells;
mod chip;
mod collisions;
mod mask;
mod memo;
mod page;
mod picture;
pub mod registers;
#[cfg(test)]
mod tests;

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::wiring::Wiring;
use renderer::ScanlineRenderer;
use cells::{CELLS, COLOUR_LOST, Cells, MOVERS, POSITION, Usage};
use chip::{CLOCKS_A_LINE, LAST_UNSEEN_CYCLE, Scanline};
use collisions::Collisions;
use page::Page;
pub use picture::{Stroke, paint};

pub const CYCLES_A_LINE: u32 = 76;
const WIDTH: u8 = 160;
const LINES_A_BAND: u32 = 4;

/// From the highest bits down: the cycle within the frame, the register and the value.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Write(u32);

impl Write {
    pub fn new(cycle: u16, register: u8, value: u8) -> Self {
        let value = value & registers::USED_BITS[usize::from(register)];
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
        Self {
            state: State::zeroed(),
            tape: Vec::new(),
            played: 0,
            pages: [(); 2].map(|()| Page::black(wiring.shown.len())),
            version: 0,
            shown: wiring.shown.clone(),
            hmove_bars: wiring.hmove_bars,
            scratch: Vec::new(),
        }
    }

    pub fn reset(&mut self) {
        (self.state, self.played) = (State::zeroed(), 0);
        self.tape.clear();
        self.pages.iter_mut().for_each(Page::clear);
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
        let on_screen = state.cells[POSITION..][..MOVERS].iter().all(|&x| x < WIDTH);
        if !in_order || !on_screen || !rows.iter().all(|row| picture::is_possible(row)) {
            return None;
        }
        (self.state, self.tape, self.played) = (state, unplayed, 0);
        for (page, rows) in self.pages.iter_mut().zip(rows.chunks(self.shown.len())) {
            self.version += 1;
            page.restore(rows, self.version);
        }
        Some(())
    }

    /// The clock is put back by `rewind` cycles.
    pub fn begin_frame(&mut self, rewind: u32, colour_lost: bool) {
        let mut cells = Cells::new(&mut self.state.cells);
        let last_hmove = cells.last_hmove().wrapping_sub(rewind as u16) as i16;
        cells.set_last_hmove(last_hmove.max(-100) as u16);
        cells.set(COLOUR_LOST, colour_lost.into());
        (self.state.next_band, self.played) = (0, 0);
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
            let (_, collisions) = self.play(&mut state.cells, lines, writes, 3 * now, true);
            state.collisions = collisions.after(state.collisions);
        }
        state
    }

    /// One of the eight collision registers, in the top two bits.
    pub fn collision_register(&mut self, register: u16, now: u32) -> u8 {
        self.catch_up(now);
        let latches = match self.band().filter(|lines| now > lines.start * CYCLES_A_LINE) {
            Some(lines) => self.latches_within_band(lines, 3 << (2 * register), now),
            None => self.state.collisions,
        };
        (latches >> (2 * register) << 6) as u8
    }

    /// Only the `wanted` ones are right. Playing half a band is wasted work, so it comes last.
    fn latches_within_band(&mut self, lines: Range<u32>, wanted: u16, now: u32) -> u16 {
        let State { mut cells, collisions: earlier, next_band } = self.state;
        let so_far = self.unplayed();
        let at_most = Collisions::at_most(&cells, so_far);
        if at_most.adds_none_of(wanted, earlier) {
            return at_most.after(earlier);
        }
        // If the band is going as it did before, and changed nothing then, it has not yet.
        let memo = &self.pages[0].memos[usize::from(next_band)];
        if memo.collisions.kept != 0
            && memo.collisions.adds_none_of(wanted, earlier)
            && memo.writes_from(&cells).is_some_and(|writes| agree(writes, so_far, now))
        {
            return earlier;
        }
        let (_, collisions) =
            self.play(&mut cells, lines, self.played..self.tape.len(), 3 * now, false);
        collisions.after(earlier)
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
        let (mut cells, mut collisions) = (Cells::new(&mut self.state.cells), Collisions::NONE);
        let mut tape = &self.tape[self.played..];
        while let Some(next) = tape.first().filter(|next| next.cycle() <= until) {
            let line = next.cycle().saturating_sub(1) / CYCLES_A_LINE;
            let mut scanline = Scanline::new(&mut cells, &mut collisions, line, self.hmove_bars);
            scanline.play(&mut tape, (line + 1) * CYCLES_A_LINE);
        }
        self.played = self.tape.len() - tape.len();
        self.state.collisions = collisions.after(self.state.collisions);
    }

    #[inline(always)]
    fn play_band(&mut self, lines: Range<u32>) {
        let (band, end) = (usize::from(self.state.next_band), lines.end * CYCLES_A_LINE);
        let [page, other] = &mut self.pages;
        let repeats = |page: &Page| {
            let writes = page.memos[band].writes_from(&self.state.cells);
            writes.is_some_and(|writes| agree(&self.tape[self.played..], writes, end))
        };
        let repeats_own_page = repeats(page);
        if repeats_own_page || repeats(other) {
            if !repeats_own_page {
                page.copy_band(other, band);
            }
            self.played += page.memos[band].apply(&mut self.state.cells);
        } else {
            self.play_new_band(lines);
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
        let mut cells = self.state.cells;
        let (usage, collisions) = self.play(&mut cells, lines, writes.clone(), 3 * end + 1, true);
        let memo = &mut self.pages[0].memos[usize::from(self.state.next_band)];
        memo.record(&self.state.cells, &self.tape[writes], &cells, usage, collisions);
        self.state.cells = cells;
        self.played += count;
    }

    /// Plays a band as far as the clock `until`, from a copy of the state.
    fn play(
        &mut self,
        cells: &mut [u8; CELLS],
        lines: Range<u32>,
        writes: Range<usize>,
        until: u32,
        show: bool,
    ) -> (Usage, Collisions) {
        let (mut cells, mut tape) = (Cells::new(cells), &self.tape[writes]);
        let mut renderer = ScanlineRenderer::new(&mut self.scratch);
        for line in lines.take_while(|line| line * CLOCKS_A_LINE < until) {
            let first_cycle = line * CYCLES_A_LINE;
            Scanline::new(&mut cells, &mut renderer.collisions, line, self.hmove_bars)
                .play(&mut tape, first_cycle + LAST_UNSEEN_CYCLE);
            renderer.begin_line();
            let mut scanline = Scanline::new(&mut cells, &mut renderer, line, self.hmove_bars)
                .wrapping(line + 1 < self.shown.end);
            scanline.play(&mut tape, first_cycle + CYCLES_A_LINE);
            scanline.finish(until - line * CLOCKS_A_LINE);
            if show {
                let ([page, other], row) = (&mut self.pages, line - self.shown.start);
                page.show(other, row as usize, renderer.strokes, self.version);
            }
        }
        (cells.usage, renderer.collisions)
    }
}

/// Whether `writes`, as far as the cycle `until`, are exactly `expected`.
#[inline(always)]
fn agree(writes: &[Write], expected: &[Write], until: u32) -> bool {
    let words = bytemuck::cast_slice::<Write, u32>;
    words(writes).starts_with(words(expected))
        && writes.get(expected.len()).is_none_or(|next| next.cycle() > until)
}
