//! The television chip, [`Tia`], which is emulated lazily. Writes go into a log, which is replayed
//! only when the game reads a collision or the frame ends. The log is replayed in bands of a few
//! scanlines, and a band that repeats one of the last two frames' is skipped.

/// Builds an array at compile time from a function of the index.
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

mod cells;
mod chip;
mod collisions;
mod frame_buffer;
mod mask;
mod memo;
pub mod registers;
mod renderer;
mod span;
#[cfg(test)]
mod tests;

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::properties::GameProperties;
use crate::with_avx2;
use cells::{CELLS, COLOUR_LOST, Cells, MOVABLES, POSITION, Usage};
use chip::{CLOCKS_A_LINE, LAST_UNSEEN_CYCLE, Scanline};
use collisions::Collisions;
use frame_buffer::FrameBuffer;
use renderer::ScanlineRenderer;
pub use span::{Span, paint};

pub const CYCLES_A_LINE: u32 = 76;
const WIDTH: u8 = 160;
const LINES_A_BAND: u32 = 4;
/// Checking this many bands takes about as long as memory does to answer.
const BANDS_AHEAD: usize = 6;

/// A write holds, from the highest bits down, the cycle within the frame, the register and the
/// value.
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
    pub write_log: Vec<Write>,
    replayed: usize,
    /// This frame's buffer, then the last frame's.
    pub buffers: [FrameBuffer; 2],
    /// The highest version that any row has.
    version: u64,
    shown: Range<u32>,
    hmove_bars: bool,
    scratch: Vec<Span>,
}

/// What replaying a band finds.
struct Replayed {
    usage: Usage,
    collisions: Collisions,
    /// The number of writes that were applied.
    writes: usize,
}

impl Tia {
    pub fn new(properties: &GameProperties) -> Self {
        Self {
            state: State::zeroed(),
            write_log: Vec::new(),
            replayed: 0,
            buffers: [(); 2].map(|()| FrameBuffer::black(properties.shown.len())),
            version: 0,
            shown: properties.shown.clone(),
            hmove_bars: properties.hmove_bars,
            scratch: Vec::new(),
        }
    }

    pub fn reset(&mut self) {
        (self.state, self.replayed) = (State::zeroed(), 0);
        self.write_log.clear();
        self.buffers.iter_mut().for_each(FrameBuffer::clear);
    }

    /// Gives the writes that are not replayed yet, in a frame that has not ended.
    pub fn pending(&self) -> &[Write] {
        &self.write_log[self.replayed..]
    }

    /// Takes on a state saved at the cycle `now`, unless no TIA could have been in it.
    pub fn restore(
        &mut self,
        state: State,
        pending: Vec<Write>,
        rows: Vec<Vec<Span>>,
        now: u32,
    ) -> Option<()> {
        let band_start = self.shown.start + u32::from(state.next_band) * LINES_A_BAND;
        let replayed_to =
            if state.next_band == 0 { 0 } else { band_start.min(self.shown.end) * CYCLES_A_LINE };
        let times = [replayed_to + 1].into_iter().chain(pending.iter().map(|write| write.cycle()));
        let in_order = times.chain([now.max(1)]).is_sorted();
        let on_screen = state.cells[POSITION..][..MOVABLES].iter().all(|&x| x < WIDTH);
        if !in_order || !on_screen || !rows.iter().all(|row| span::is_possible(row)) {
            return None;
        }
        (self.state, self.write_log, self.replayed) = (state, pending, 0);
        for (buffer, rows) in self.buffers.iter_mut().zip(rows.chunks(self.shown.len())) {
            self.version += 1;
            buffer.restore(rows, self.version);
        }
        Some(())
    }

    /// Begins a frame, at which the clock is rewound by `rewind` cycles.
    pub fn begin_frame(&mut self, rewind: u32, colour_lost: bool) {
        let mut cells = Cells::new(&mut self.state.cells);
        let last_hmove = cells.last_hmove().wrapping_sub(rewind as u16) as i16;
        cells.set_last_hmove(last_hmove.max(-100) as u16);
        cells.set(COLOUR_LOST, colour_lost.into());
        (self.state.next_band, self.replayed) = (0, 0);
        self.write_log.clear();
        self.buffers.swap(0, 1);
        for buffer in &self.buffers {
            (0..BANDS_AHEAD).for_each(|band| buffer.prefetch_band(band));
        }
    }

    pub fn end_frame(&mut self, now: u32) {
        self.state = self.show_as_far_as(now);
        self.replayed = self.write_log.len();
    }

    /// Draws the frame buffer up to `now`, and gives the state there. The frame can still go on.
    pub fn show_as_far_as(&mut self, now: u32) -> State {
        self.catch_up(now);
        let mut state = self.state;
        if let Some(lines) = self.band() {
            self.buffers[0].memos[usize::from(state.next_band)].forget();
            self.version += 1;
            let Replayed { collisions, .. } = self.replay(&mut state.cells, lines, 3 * now, true);
            state.collisions = collisions.after(state.collisions);
        }
        state
    }

    /// Reads one of the eight collision registers, whose latches are the top two bits.
    pub fn collision_register(&mut self, register: u16, now: u32) -> u8 {
        self.catch_up(now);
        let latches = match self.band().filter(|lines| now > lines.start * CYCLES_A_LINE) {
            Some(lines) => self.latches_within_band(lines, 3 << (2 * register), now),
            None => self.state.collisions,
        };
        (latches >> (2 * register) << 6) as u8
    }

    /// Gives the latches, of which only the `wanted` ones are right. Replaying part of a band is
    /// wasted work, so it is the last resort.
    fn latches_within_band(&mut self, lines: Range<u32>, wanted: u16, now: u32) -> u16 {
        let State { mut cells, collisions: earlier, next_band } = self.state;
        let so_far = self.pending();
        // If the band has so far repeated its memo, which set no wanted latch, it has set none now.
        let memo = &self.buffers[0].memos[usize::from(next_band)];
        if memo.collisions.kept != 0
            && memo.collisions.adds_none_of(wanted, earlier)
            && memo.writes_from(&cells).is_some_and(|writes| agree(writes, so_far, now))
        {
            return earlier;
        }
        let at_most = Collisions::at_most(&cells, so_far);
        if at_most.adds_none_of(wanted, earlier) {
            return at_most.after(earlier);
        }
        let Replayed { collisions, .. } = self.replay(&mut cells, lines, 3 * now, false);
        collisions.after(earlier)
    }

    /// Gives the lines of the next band to replay, unless the screen is done.
    fn band(&self) -> Option<Range<u32>> {
        let start = self.shown.start + u32::from(self.state.next_band) * LINES_A_BAND;
        (start < self.shown.end).then(|| start..self.shown.end.min(start + LINES_A_BAND))
    }

    /// Replays the whole write log, except for a band that is unfinished at `now`.
    fn catch_up(&mut self, now: u32) {
        self.replay_off_screen(self.shown.start * CYCLES_A_LINE);
        let is_finished = |lines: &Range<u32>| lines.end * CYCLES_A_LINE < now;
        if self.band().is_some_and(|lines| is_finished(&lines)) {
            with_avx2!(|| {
                while let Some(lines) = self.band().filter(is_finished) {
                    self.replay_band(lines);
                }
            });
        }
        if self.band().is_none() {
            self.replay_off_screen(u32::MAX);
        }
    }

    fn replay_off_screen(&mut self, until: u32) {
        let (mut cells, mut collisions) = (Cells::new(&mut self.state.cells), Collisions::NONE);
        let mut write_log = &self.write_log[self.replayed..];
        while let Some(next) = write_log.first().filter(|next| next.cycle() <= until) {
            let line = next.cycle().saturating_sub(1) / CYCLES_A_LINE;
            let mut scanline = Scanline::new(&mut cells, &mut collisions, line, self.hmove_bars);
            scanline.replay(&mut write_log, (line + 1) * CYCLES_A_LINE);
        }
        self.replayed = self.write_log.len() - write_log.len();
        self.state.collisions = collisions.after(self.state.collisions);
    }

    #[inline(always)]
    fn replay_band(&mut self, lines: Range<u32>) {
        let (band, end) = (usize::from(self.state.next_band), lines.end * CYCLES_A_LINE);
        let [buffer, other] = &mut self.buffers;
        buffer.prefetch_band(band + BANDS_AHEAD);
        other.prefetch_band(band + BANDS_AHEAD);
        let repeats = |buffer: &FrameBuffer| {
            let writes = buffer.memos[band].writes_from(&self.state.cells);
            writes.is_some_and(|writes| agree(&self.write_log[self.replayed..], writes, end))
        };
        let repeats_own_buffer = repeats(buffer);
        if repeats_own_buffer || repeats(other) {
            if !repeats_own_buffer {
                buffer.copy_band(other, band);
            }
            self.replayed += buffer.memos[band].apply(&mut self.state.cells);
        } else {
            self.replay_new_band(lines);
        }
        self.state.collisions = self.buffers[0].memos[band].collisions.after(self.state.collisions);
        self.state.next_band += 1;
    }

    #[inline(never)]
    fn replay_new_band(&mut self, lines: Range<u32>) {
        self.buffers.iter().for_each(|it| it.prefetch_spans(self.state.next_band.into()));
        let end = lines.end * CYCLES_A_LINE;
        self.version += 1;
        let mut cells = self.state.cells;
        let Replayed { usage, collisions, writes: count } =
            self.replay(&mut cells, lines, 3 * end + 1, true);
        let writes = self.replayed..self.replayed + count;
        let memo = &mut self.buffers[0].memos[usize::from(self.state.next_band)];
        memo.record(&self.state.cells, &self.write_log[writes], &cells, usage, collisions);
        self.state.cells = cells;
        self.replayed += count;
    }

    /// Replays a band as far as the clock `until`, from a copy of the state.
    fn replay(
        &mut self,
        cells: &mut [u8; CELLS],
        lines: Range<u32>,
        until: u32,
        show: bool,
    ) -> Replayed {
        with_avx2!(move || {
            let (mut cells, mut write_log) = (Cells::new(cells), &self.write_log[self.replayed..]);
            let mut renderer = ScanlineRenderer::new(&mut self.scratch);
            for line in lines.take_while(|line| line * CLOCKS_A_LINE < until) {
                let first_cycle = line * CYCLES_A_LINE;
                Scanline::new(&mut cells, &mut renderer.collisions, line, self.hmove_bars)
                    .replay(&mut write_log, first_cycle + LAST_UNSEEN_CYCLE);
                renderer.begin_line();
                let mut scanline = Scanline::new(&mut cells, &mut renderer, line, self.hmove_bars)
                    .wrapping(line + 1 < self.shown.end);
                scanline.replay(&mut write_log, first_cycle + CYCLES_A_LINE);
                scanline.finish(until - line * CLOCKS_A_LINE);
                if show {
                    let ([buffer, other], row) = (&mut self.buffers, line - self.shown.start);
                    buffer.show(other, row as usize, renderer.spans, self.version);
                }
            }
            Replayed {
                usage: cells.usage,
                collisions: renderer.collisions,
                writes: self.write_log.len() - self.replayed - write_log.len(),
            }
        })
    }
}

/// Whether `writes`, as far as the cycle `until`, are exactly `expected`.
#[inline(always)]
fn agree(writes: &[Write], expected: &[Write], until: u32) -> bool {
    let words = bytemuck::cast_slice::<Write, u32>;
    words(writes).starts_with(words(expected))
        && writes.get(expected.len()).is_none_or(|next| next.cycle() > until)
}
