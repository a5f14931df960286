//! The compiler from 6507 code to x86-64 or AArch64. A cartridge is compiled once, into a
//! [`Compiled`] that all its consoles share.
//!
//! Code and data cannot be told apart, so every byte of the ROM is compiled as if an instruction
//! began there. Only the common cases are compiled. Before anything else (a bank switch, a
//! collision read, decimal sums, the end of a frame) the code exits, and the interpreter runs one
//! instruction.
//!
//! `emitter`, `instructions`, `memory` and `timer` decide what the code does, as the small steps
//! that `backend` lists. `x64` and `aarch64` only choose the machine instructions for each step.

/// Gives a field's offset in the motherboard.
macro_rules! field {
    ($($path:tt)*) => { std::mem::offset_of!($crate::native::board::Motherboard, $($path)*) as i32 };
}

mod backend;
mod emitter;
mod executable;
#[cfg_attr(target_arch = "x86_64", path = "x64/mod.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64/mod.rs")]
mod host;
mod instructions;
mod memory;
mod timer;

use super::board::{Motherboard, Setup};
use super::cartridge::{Cartridge, LARGEST_ROM};
use super::tia::Write;
use emitter::Emitter;
use executable::Executable;

/// Where the code for one byte of the ROM starts.
#[derive(Clone, Copy)]
#[repr(C)]
struct Entry {
    address: usize,
    /// What that code will add to the clock for the instructions that come before it.
    pending: i64,
}

#[repr(C)]
struct Exit {
    log_end: *mut Write,
    /// The cycle from bit 16 up, and the count of instructions below it.
    clock: u64,
}

pub struct Compiled {
    code: Executable,
    entries: Vec<Entry>,
    cartridge: Cartridge,
    /// No compiled code writes to the TIA or jumps back from this cycle on.
    overtime: u32,
}

impl Compiled {
    /// Compiles the cartridge. Gives `None` if the system refuses executable memory.
    pub fn new(setup: &Setup) -> Option<Self> {
        let (code, entries) = Emitter::new(setup).compile()?;
        assert_eq!(entries.len(), LARGEST_ROM);
        Some(Self {
            code,
            entries,
            cartridge: setup.cartridge.clone(),
            overtime: setup.properties.overtime(),
        })
    }

    /// Runs until the interpreter is needed, and counts the instructions. One run has too few to
    /// reach a step's limit.
    #[inline]
    pub fn run(&self, board: &mut Motherboard, write_log: &mut Vec<Write>) -> u32 {
        if board.cycle >= self.overtime {
            return 0;
        }
        write_log.reserve((self.overtime - board.cycle) as usize / 3 + 1);
        let length = write_log.len();
        // SAFETY: the code starts with a function of this type. It indexes the board and the two
        // tables only by numbers that it has masked or checked. A logged write takes three cycles
        // or more and comes before overtime, so there is room for it, and all that lies before
        // `log_end` has been written.
        let clock = unsafe {
            let enter = std::mem::transmute::<*const u8, host::Enter>(self.code.start());
            let start = write_log.as_mut_ptr();
            let exit =
                enter(board, start.add(length), self.cartridge.rom.as_ptr(), self.entries.as_ptr());
            write_log.set_len(exit.log_end.offset_from_unsigned(start));
            exit.clock
        };
        if let Some(write) = write_log[length..].last() {
            board.last_tia_access = board.last_tia_access.max(write.cycle());
        }
        board.cycle = (clock >> 16) as u32;
        (clock & 0xFFFF) as u32
    }
}
