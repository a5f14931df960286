//! A console as bytes. A frame that ends early shows older ones, so both pages are part of it.

use anyhow::{Context, Result, ensure};
use bytemuck::{Pod, Zeroable, bytes_of, cast_slice};

use super::Native;
use super::board::Board;
use super::games::Tally;
use super::tia::{self, Stroke, Write};
use super::twister::Twister;

/// Changes whenever the layout or the meaning of any part does.
const FORMAT: [u8; 4] = *b"VCS1";
/// In place of a row's count of strokes.
const AS_ABOVE: u8 = u8::MAX;

/// After this come the unplayed writes, each row of each page, and a CRC-32 of it all.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    format: [u8; 4],
    rom_checksum: u32,
    board: Board,
    tia: tia::State,
    chance: Twister,
    tally: [u8; Tally::BYTES],
    unplayed_writes: u32,
}

pub fn save(console: &Native) -> Vec<u8> {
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
    let mut above = None;
    for row in machine.tia.pages.iter().flat_map(|page| &page.rows) {
        if above.replace(row) == Some(row) {
            bytes.push(AS_ABOVE);
        } else {
            // Each stroke has a pixel of its own, so they are too few to be taken for that mark.
            bytes.push(row.len() as u8);
            bytes.extend(cast_slice(row));
        }
    }
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// Changes nothing if it fails.
pub fn restore(console: &mut Native, saved: &[u8]) -> Result<()> {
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
    let rows = reader.rows(2 * setup.wiring.shown.len()).context(DAMAGED)?;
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

    fn rows(&mut self, count: usize) -> Option<Vec<Vec<Stroke>>> {
        let mut rows: Vec<Vec<Stroke>> = Vec::new();
        for _ in 0..count {
            let row = match self.one()? {
                AS_ABOVE => rows.last()?.clone(),
                strokes => self.many(strokes.into())?,
            };
            rows.push(row);
        }
        Some(rows)
    }
}
