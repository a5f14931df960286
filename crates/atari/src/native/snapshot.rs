//! A console as bytes. A frame that ends early shows older ones, so both pages are part of it.

use anyhow::{Context, Result, ensure};
use bytemuck::{Pod, Zeroable, bytes_of, cast_slice};

use super::NativeConsole;
use super::board::Motherboard;
use super::games::Tally;
use super::tia::{self, Stroke, Write};
use super::mt19937::Mt19937;

/// Checkpoints hold this format, so it must stay readable. If the layout or the meaning of any part
/// changes, give the new format a new tag and convert this one.
const FORMAT: [u8; 4] = *b"VCS1";
// In place of a row's count of strokes. Each stroke has a pixel of its own, so they are fewer.
const AS_ABOVE: u8 = u8::MAX;
const AS_ON_FIRST_PAGE: u8 = u8::MAX - 1;

/// After this come the unplayed writes, each row of each page, and a CRC-32 of it all.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    format: [u8; 4],
    rom_checksum: u32,
    board: Motherboard,
    tia: tia::State,
    chance: Mt19937,
    tally: [u8; Tally::BYTES],
    unplayed_writes: u32,
}

pub fn save(console: &NativeConsole) -> Vec<u8> {
    let (machine, unplayed) = (&console.machine, console.machine.tia.unplayed());
    let header = Header {
        format: FORMAT,
        rom_checksum: console.shared.checksum,
        board: machine.board,
        tia: machine.tia.state,
        chance: machine.chance,
        tally: console.tally.to_bytes(),
        unplayed_writes: unplayed.len() as u32,
    };
    let mut bytes = [bytes_of(&header), cast_slice(unplayed)].concat();
    let rows: Vec<_> = machine.tia.pages.iter().flat_map(|page| &page.rows).collect();
    for (index, row) in rows.iter().enumerate() {
        let repeats = |distance| index.checked_sub(distance).is_some_and(|at| rows[at] == *row);
        if repeats(1) {
            bytes.push(AS_ABOVE);
        } else if repeats(rows.len() / 2) {
            bytes.push(AS_ON_FIRST_PAGE);
        } else {
            bytes.push(row.len() as u8);
            bytes.extend_from_slice(cast_slice(row));
        }
    }
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// Changes nothing if it fails.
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
    let unplayed: Vec<Write> = reader.many(header.unplayed_writes as usize).context(DAMAGED)?;
    let rows = reader.rows(setup.wiring.shown.len()).context(DAMAGED)?;
    ensure!(reader.0.is_empty() && header.board.is_possible(), DAMAGED);
    let now = setup.wiring.tape_time(header.board.last_tia_access);
    let machine = &mut console.machine;
    machine.tia.restore(header.tia, unplayed, rows, now.into()).context(DAMAGED)?;
    (machine.board, machine.chance) = (header.board, header.chance);
    console.tally = Tally::from_bytes(header.tally);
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

    /// Of both pages.
    fn rows(&mut self, height: usize) -> Option<Vec<Vec<Stroke>>> {
        let mut rows: Vec<Vec<Stroke>> = Vec::new();
        for index in 0..2 * height {
            let row = match self.one()? {
                AS_ABOVE => rows.last()?.clone(),
                AS_ON_FIRST_PAGE => rows[index.checked_sub(height)?].clone(),
                strokes => self.many(strokes.into())?,
            };
            rows.push(row);
        }
        Some(rows)
    }
}
