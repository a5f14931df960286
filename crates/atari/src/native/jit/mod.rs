//! The compiler from 6507 code to x86-64. A cartridge is compiled once, into a [`Compiled`] that
//! all its consoles share.
//!
//! Code and data cannot be told apart, so every byte of the ROM is compiled as if an instruction
//! began there. Only the common cases are compiled. Before anything else (a bank switch, a
//! collision read, decimal sums, the end of a frame) the code exits, and the interpreter runs one
//! instruction.

/// Assembles with names for the registers that hold the console's state. `eax`, `ecx` and `spare`
/// are free. `clock` has the cycle above bit 16 and the count of instructions below it.
macro_rules! asm {
    ($emitter:expr; $($code:tt)*) => {
        dynasmrt::dynasm!($emitter.code
            ; .arch x64
            ; .alias a, ebx ; .alias a_byte, bl
            ; .alias x, esi ; .alias y, edi ; .alias s, r10 ; .alias s_byte, r10b
            ; .alias result, edx ; .alias result_byte, dl
            ; .alias carry, r9d ; .alias carry_byte, r9b
            ; .alias clock, rbp ; .alias origin, r15 ; .alias spare, r12d
            ; .alias board, r14 ; .alias write_log, r8 ; .alias rom, r11 ; .alias entries, r13
            ; $($code)*
        )
    };
}

/// Gives a field's offset in the motherboard.
macro_rules! field {
    ($($path:tt)*) => { std::mem::offset_of!($crate::native::board::Motherboard, $($path)*) as i32 };
}

mod emitter;
mod instructions;
mod memory;

use dynasmrt::ExecutableBuffer;

use super::board::{Motherboard, Setup};
use super::cartridge::{Cartridge, LARGEST_ROM};
use super::tia::Write;
use emitter::Emitter;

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
    clock: u64,
}

type Enter =
    unsafe extern "sysv64" fn(*mut Motherboard, *mut Write, *const u8, *const Entry) -> Exit;

pub struct Compiled {
    code: ExecutableBuffer,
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
            let enter = std::mem::transmute::<*const u8, Enter>(self.code.as_ptr());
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
