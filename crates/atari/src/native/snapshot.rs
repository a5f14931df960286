//! Saved states. A frame that ends early shows parts of older ones, so a state holds both frame
//! buffers.

use anyhow::{Context, Result, ensure};
use bytemuck::{Pod, Zeroable, bytes_of, cast_slice};

use super::NativeConsole;
use super::board::Motherboard;
use super::games::EpisodeState;
use super::mt19937::Mt19937;
use super::tia::{self, Span, Write};

/// Checkpoints hold this format, so it must stay readable. If the layout or the meaning of any part
/// changes, give the new format a new tag and convert this one.
const FORMAT: [u8; 4] = *b"VCS1";
// These markers replace a row's count of spans. Each span has a pixel of its own, so no count is
// this high.
const AS_ABOVE: u8 = u8::MAX;
const AS_IN_FIRST_BUFFER: u8 = u8::MAX - 1;

/// The header is followed by the pending writes, each row of each frame buffer, and a CRC-32.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    format: [u8; 4],
    rom_checksum: u32,
    board: Motherboard,
    tia: tia::State,
    rng: Mt19937,
    episode: [u8; EpisodeState::BYTES],
    pending_writes: u32,
}

pub fn save(console: &NativeConsole) -> Vec<u8> {
    let (chipset, pending) = (&console.chipset, console.chipset.tia.pending());
    let header = Header {
        format: FORMAT,
        rom_checksum: console.shared.checksum,
        board: chipset.board,
        tia: chipset.tia.state,
        rng: chipset.rng,
        episode: console.episode.to_bytes(),
        pending_writes: pending.len() as u32,
    };
    let mut bytes = [bytes_of(&header), cast_slice(pending)].concat();
    let rows: Vec<_> = chipset.tia.buffers.iter().flat_map(|buffer| &buffer.rows).collect();
    for (index, row) in rows.iter().enumerate() {
        let repeats = |distance| index.checked_sub(distance).is_some_and(|at| rows[at] == *row);
        if repeats(1) {
            bytes.push(AS_ABOVE);
        } else if repeats(rows.len() / 2) {
            bytes.push(AS_IN_FIRST_BUFFER);
        } else {
            bytes.push(row.len() as u8);
            bytes.extend_from_slice(cast_slice(row));
        }
    }
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// Restores a saved state. If the state is refused, the console is left unchanged.
pub fn restore(console: &mut NativeConsole, saved: &[u8]) -> Result<()> {
    const DAMAGED: &str = "the emulator's saved state is damaged";
    ensure!(
        saved.starts_with(&FORMAT),
        "this is not a saved state of this version of the native emulator"
    );
    let (body, checksum) = saved.split_last_chunk().context(DAMAGED)?;
    ensure!(crc32fast::hash(body).to_le_bytes() == *checksum, DAMAGED);
    let mut reader = Reader(body);
    let header: Header = reader.one().context(DAMAGED)?;
    ensure!(
        header.rom_checksum == console.shared.checksum,
        "the emulator's saved state is of another game"
    );

    let setup = &console.shared.setup;
    let pending: Vec<Write> = reader.many(header.pending_writes as usize).context(DAMAGED)?;
    let rows = reader.rows(setup.properties.shown.len()).context(DAMAGED)?;
    ensure!(reader.0.is_empty() && header.board.is_possible(), DAMAGED);
    let now = setup.properties.log_time(header.board.last_tia_access);
    let chipset = &mut console.chipset;
    chipset.tia.restore(header.tia, pending, rows, now.into()).context(DAMAGED)?;
    (chipset.board, chipset.rng) = (header.board, header.rng);
    console.episode = EpisodeState::from_bytes(header.episode);
    Ok(())
}

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn one<T: Pod>(&mut self) -> Option<T> {
        self.0.split_off(..size_of::<T>()).map(bytemuck::pod_read_unaligned)
    }

    fn many<T: Pod>(&mut self, count: usize) -> Option<Vec<T>> {
        (0..count).map(|_| self.one()).collect()
    }

    /// Reads the rows of both frame buffers.
    fn rows(&mut self, height: usize) -> Option<Vec<Vec<Span>>> {
        let mut rows: Vec<Vec<Span>> = Vec::new();
        for index in 0..2 * height {
            let row = match self.one()? {
                AS_ABOVE => rows.last()?.clone(),
                AS_IN_FIRST_BUFFER => rows[index.checked_sub(height)?].clone(),
                spans => self.many(spans.into())?,
            };
            rows.push(row);
        }
        Some(rows)
    }
}
