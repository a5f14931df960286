//! The Display Processor Chip of Pitfall II (US patent 4,644,495): eight counters that fetch graphics,
//! and a random generator. Its music is only ever heard, so that reads as silence.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::cartridge::{BANK, EXTRA_RAM};

/// Stella's chip sees no access to these addresses of the cartridge's 4K, so its generator stays still.
pub const UNSEEN: Range<u16> = 0x80..0xFC0;
const READ_PORTS: Range<u16> = 0..0x40;
const WRITE_PORTS: Range<u16> = 0x40..0x80;
const GRAPHICS_BYTES: u16 = 2048;
/// The fetchers from this one on can be voices instead, which count by themselves.
const FIRST_VOICE: usize = 5;

/// The chip's registers, which lie where another cartridge's RAM would.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Dpc {
    fetchers: [Fetcher; 8],
    /// The generator's state less 1, so that zeroed memory is the chip at power-on.
    random: u8,
}

/// A fetcher counts down through the graphics. Its mask is open from the count `top` to the count
/// `bottom`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Fetcher {
    count: [u8; 2],
    top: u8,
    bottom: u8,
    mask: u8,
    is_voice: u8,
}

impl Dpc {
    pub fn within(memory: &mut [u8; EXTRA_RAM]) -> &mut Self {
        bytemuck::from_bytes_mut(&mut memory[..size_of::<Self>()])
    }

    /// Reads one of the chip's registers. Gives `None` at an address where the ROM answers.
    pub fn read(&mut self, address: u16, rom: &[u8]) -> Option<u8> {
        let (index, register) = self.access(address, READ_PORTS)?;
        let fetcher = &mut self.fetchers[index];
        let count = u16::from_le_bytes(fetcher.count) % GRAPHICS_BYTES;
        fetcher.mask = match count as u8 {
            low if low == fetcher.top => 0xFF,
            low if low == fetcher.bottom => 0,
            _ => fetcher.mask,
        };
        if fetcher.is_voice == 0 {
            fetcher.count = (count.wrapping_sub(1) % GRAPHICS_BYTES).to_le_bytes();
        }
        let graphics = rom[2 * BANK + usize::from(GRAPHICS_BYTES - 1 - count)];
        Some(match register {
            0 if index < 4 => self.random.wrapping_add(1),
            1 => graphics,
            2 => graphics & fetcher.mask,
            7 => fetcher.mask,
            _ => 0,
        })
    }

    pub fn write(&mut self, address: u16, value: u8) {
        let Some((index, register)) = self.access(address, WRITE_PORTS) else { return };
        let fetcher = &mut self.fetchers[index];
        match register {
            0 => (fetcher.top, fetcher.mask) = (value, 0),
            1 => fetcher.bottom = value,
            2 => fetcher.count[0] = if fetcher.is_voice == 0 { value } else { fetcher.top },
            3 => {
                fetcher.count[1] = value % 8;
                fetcher.is_voice = u8::from(index >= FIRST_VOICE && value & 0x10 != 0);
            }
            6 => self.random = 0,
            _ => {}
        }
    }

    /// Steps the generator, and gives the fetcher and its register if `address` is one of the `ports`.
    fn access(&mut self, address: u16, ports: Range<u16>) -> Option<(usize, u16)> {
        let address = address & 0xFFF;
        if !UNSEEN.contains(&address) {
            let state = self.random.wrapping_add(1);
            let feedback = (state & 0b1011_1000).count_ones().is_multiple_of(2);
            self.random = (state << 1 | u8::from(feedback)).wrapping_sub(1);
        }
        ports.contains(&address).then_some((usize::from(address % 8), address / 8 % 8))
    }
}
