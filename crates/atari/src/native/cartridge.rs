//! Cartridges: which part of the ROM the processor sees, and how a game changes that.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

pub const LARGEST_ROM: usize = 16 * 1024;
/// The processor sees four windows onto the ROM, each a slice of this size.
pub const SLICE: usize = 1024;
/// No cartridge has a hotspot below this address in its 4K.
const FIRST_HOTSPOT: u16 = 0xFE0;
pub const BANK: usize = 4 * SLICE;
pub const EXTRA_RAM: usize = 128;

/// The ways to switch banks, under their usual names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    /// The ROM is 2K or 4K, and has no banks.
    Fixed,
    /// The ROM has two banks.
    F8,
    /// The ROM has two banks, and the cartridge has 128 bytes of RAM.
    F8Sc,
    /// The ROM has four banks.
    F6,
    /// The ROM has four banks, and the cartridge has 128 bytes of RAM.
    F6Sc,
    /// The ROM has two banks, and 2K of graphics that only the cartridge's own chip can read.
    Dpc,
    /// Three windows each show any of eight slices.
    E0,
    /// The ROM has two banks, which Stella tells apart by bit 13 of the address.
    Fe,
}

#[derive(Clone)]
pub struct Cartridge {
    /// The ROM's bytes. A smaller ROM is repeated to fill the array.
    pub rom: [u8; LARGEST_ROM],
    pub scheme: Scheme,
}

/// The slice of the ROM that shows at each 1K of addresses. They repeat after 16K.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Windows([u8; 16]);

impl Windows {
    /// Maps one bank at the addresses with bit 13 clear, and one at the rest.
    pub fn onto_banks(banks: [usize; 2]) -> Self {
        Self(std::array::from_fn(|window| (4 * banks[window / 8] + window % 4) as u8))
    }

    pub fn offset(&self, address: u16) -> usize {
        let address = usize::from(address);
        (usize::from(self.0[address / SLICE % 16]) * SLICE + address % SLICE) % LARGEST_ROM
    }
}

impl Cartridge {
    pub fn new(bytes: &[u8], scheme: Scheme) -> Self {
        let mut repeated = bytes.iter().copied().cycle();
        Self { rom: std::array::from_fn(|_| repeated.next().unwrap_or(0)), scheme }
    }

    /// Gives the size of the part of the ROM that can be mapped.
    #[cfg(jit)]
    pub fn size(&self) -> usize {
        match self.scheme {
            Scheme::Fixed => BANK,
            Scheme::F6 | Scheme::F6Sc => 4 * BANK,
            _ => 2 * BANK,
        }
    }

    pub fn windows_at_reset(&self) -> Windows {
        Windows::onto_banks(match self.scheme {
            Scheme::Fixed | Scheme::F6 | Scheme::F6Sc => [0, 0],
            Scheme::F8 | Scheme::F8Sc | Scheme::Dpc | Scheme::E0 => [1, 1],
            Scheme::Fe => [1, 0],
        })
    }

    /// Gives the addresses, within the cartridge's 4K, that switch banks when accessed.
    pub fn hotspots(&self) -> Range<u16> {
        match self.scheme {
            Scheme::Fixed | Scheme::Fe => 0x1000..0x1000,
            Scheme::F8 | Scheme::F8Sc | Scheme::Dpc => 0xFF8..0xFFA,
            Scheme::F6 | Scheme::F6Sc => 0xFF6..0xFFA,
            Scheme::E0 => FIRST_HOTSPOT..0xFF8,
        }
    }

    pub fn has_ram(&self) -> bool {
        matches!(self.scheme, Scheme::F8Sc | Scheme::F6Sc)
    }

    /// Gives the addresses, within the cartridge's 4K, where its RAM is written and where it is
    /// read.
    pub fn ram_ports(&self) -> [Range<u16>; 2] {
        let size = if self.has_ram() { EXTRA_RAM as u16 } else { 0 };
        [0..size, size..2 * size]
    }

    /// Gives the addresses, within the cartridge's 4K, between its RAM and its hotspots.
    #[cfg(jit)]
    pub fn plain(&self) -> Range<u16> {
        match self.scheme {
            Scheme::Dpc => super::dpc::UNSEEN,
            _ => self.ram_ports()[1].end..self.hotspots().start,
        }
    }

    /// Whether reading `address` gives a byte of the ROM and does nothing else.
    #[cfg(jit)]
    pub fn is_plain(&self, address: u16) -> bool {
        self.plain().contains(&(address & 0xFFF))
            || address & 0xFFF >= self.hotspots().end && self.scheme != Scheme::Dpc
    }

    /// Switches banks if `address` is a hotspot.
    #[inline(always)]
    pub fn touch(&self, address: u16, windows: &mut Windows) {
        if address & 0xFFF >= FIRST_HOTSPOT && self.hotspots().contains(&(address & 0xFFF)) {
            self.switch_banks(address, windows);
        }
    }

    fn switch_banks(&self, address: u16, windows: &mut Windows) {
        let choice = usize::from((address & 0xFFF) - self.hotspots().start);
        if self.scheme == Scheme::E0 {
            windows
                .0
                .iter_mut()
                .skip(choice / 8)
                .step_by(4)
                .for_each(|slice| *slice = choice as u8 % 8);
        } else {
            *windows = Windows::onto_banks([choice; 2]);
        }
    }
}
