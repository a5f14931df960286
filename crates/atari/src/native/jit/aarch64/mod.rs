//! The back end for AArch64: its registers, the ways in and out, and the jumps.
//!
//! The code uses only `x0` to `x17`, which a function need not preserve, so it has no stack frame.
//! It must never touch `x18`, which macOS reserves.

/// Assembles with names for the registers. `spare` and `temp` are free. The clock is two of them,
/// `cycle` and `executed`. A name that ends in `64` is the whole of that register.
macro_rules! asm {
    ($emitter:expr; $($code:tt)*) => {
        dynasmrt::dynasm!($emitter.code
            ; .arch aarch64
            ; .alias board, x0 ; .alias write_log, x1 ; .alias rom, x2 ; .alias entries, x3
            ; .alias a, w4 ; .alias x, w5 ; .alias y, w6 ; .alias s, w7 ; .alias s64, x7
            ; .alias result, w8 ; .alias carry, w9
            ; .alias cycle, w10 ; .alias executed, w11 ; .alias overtime, w12 ; .alias origin, w13
            ; .alias operand, w14 ; .alias address, w14 ; .alias address64, x14
            ; .alias scratch, w15 ; .alias scratch64, x15
            ; .alias spare, w16 ; .alias spare64, x16 ; .alias temp, w17 ; .alias temp64, x17
            ; $($code)*
        )
    };
}

/// Gives a field's offset in the motherboard, in the type that loads and stores take.
macro_rules! at {
    ($($path:tt)*) => { field!($($path)*) as u32 };
}

mod arithmetic;
mod chips;
mod memory;

pub use dynasmrt::aarch64::Aarch64Relocation as Relocation;
use dynasmrt::aarch64::{RX, encode_logical_immediate_32bit};
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};

use super::backend::{Control, Flag, Register};
use super::emitter::{CYCLE, Emitter};
use super::{Entry, Exit, Motherboard, Write};
use crate::native::cpu::NEGATIVE;

pub(super) type Enter =
    unsafe extern "C" fn(*mut Motherboard, *mut Write, *const u8, *const Entry) -> Exit;

/// A conditional branch reaches 1 MB. That spans the code for one unit of the ROM, but not for four.
pub const HAS_SHORT_BRANCHES: bool = true;
/// With the table at the start of a page, one `adrp` gives its address.
pub const TABLE_ALIGNMENT: usize = 4096;

/// [`NEGATIVE`] in both halves of a word, since only such a mask fits in an instruction.
const NEGATIVE_MASK: u32 = NEGATIVE as u32 * 0x1_0001;

// The registers of `asm!` that are also passed to functions.
const STACK_POINTER: RX = RX::X7;
const CYCLE_NOW: RX = RX::X10;
const EXECUTED: RX = RX::X11;
const OVERTIME: RX = RX::X12;
const ORIGIN: RX = RX::X13;
const ADDRESS: RX = RX::X14;
const SCRATCH: RX = RX::X15;
const SPARE: RX = RX::X16;
const TEMP: RX = RX::X17;

impl From<Register> for u8 {
    fn from(register: Register) -> Self {
        RX::from(register).into()
    }
}

impl From<Register> for RX {
    fn from(register: Register) -> Self {
        match register {
            Register::A => RX::X4,
            Register::X => RX::X5,
            Register::Y => RX::X6,
            Register::Operand => ADDRESS,
            Register::Scratch => SCRATCH,
        }
    }
}

/// A time in the units of the clock, as its two registers hold it. Either part may be negative.
struct Time {
    cycles: i32,
    instructions: i32,
}

impl Time {
    fn of(time: i32) -> Self {
        let instructions = i32::from(time as i16);
        Self { cycles: (time - instructions) / CYCLE, instructions }
    }
}

/// An instruction has room for few constants, so these take one or two as needed.
impl Emitter<'_> {
    fn constant(&mut self, into: impl Into<RX>, value: u32) {
        let into: RX = into.into();
        match (value >> 16, value & 0xFFFF) {
            (0, low) => asm!(self; movz W(into), low),
            (high, 0) => asm!(self; movz W(into), high, lsl 16),
            (high, low) => asm!(self; movz W(into), low; movk W(into), high, lsl 16),
        }
    }

    /// Adds a constant of up to 24 bits and a sign.
    fn add_constant(&mut self, into: impl Into<RX>, from: impl Into<RX>, value: i32) {
        let (into, mut from): (RX, RX) = (into.into(), from.into());
        let (high, low) = (value.unsigned_abs() >> 12, value.unsigned_abs() & 0xFFF);
        if high != 0 {
            match value < 0 {
                true => asm!(self; sub WSP(into), WSP(from), high, lsl 12),
                false => asm!(self; add WSP(into), WSP(from), high, lsl 12),
            }
            from = into;
        }
        if low != 0 || from != into {
            match value < 0 {
                true => asm!(self; sub WSP(into), WSP(from), low),
                false => asm!(self; add WSP(into), WSP(from), low),
            }
        }
    }

    /// Puts in `temp` the bits of `from` that `mask` has, and sets the processor's flags by them.
    fn mask_to_temp(&mut self, from: impl Into<RX>, mask: u32) {
        let from: RX = from.into();
        if encode_logical_immediate_32bit(mask).is_some() {
            asm!(self; ands temp, W(from), mask);
        } else {
            self.constant(TEMP, mask);
            asm!(self; ands temp, W(from), temp);
        }
    }

    fn now_to(&mut self, into: RX) {
        self.add_constant(into, CYCLE_NOW, Time::of(self.site.pending).cycles);
    }
}

impl Control for Emitter<'_> {
    fn enter(&mut self) {
        self.constant(OVERTIME, self.overtime as u32);
        asm!(self
            ; ldr cycle, [board, at!(cycle)] ; movz executed, 0
            ; ldrb a, [board, at!(cpu.a)]
            ; ldrb x, [board, at!(cpu.x)]
            ; ldrb y, [board, at!(cpu.y)]
            ; ldrb s, [board, at!(cpu.s)]
            ; ldrb carry, [board, at!(cpu.carry)]
            ; ldrh result, [board, at!(cpu.result)]
            ; ldrh address, [board, at!(cpu.pc)]
        );
    }

    fn leave(&mut self) {
        asm!(self
            ; ->leave:
            ; strb a, [board, at!(cpu.a)]
            ; strb x, [board, at!(cpu.x)]
            ; strb y, [board, at!(cpu.y)]
            ; strb s, [board, at!(cpu.s)]
            ; strb carry, [board, at!(cpu.carry)]
            ; strh result, [board, at!(cpu.result)]
            ; strh address, [board, at!(cpu.pc)]
            ; mov x0, write_log ; add x1, X(EXECUTED), X(CYCLE_NOW), lsl 16
            ; ret
        );
    }

    fn add_to_clock(&mut self, time: i32) {
        let Time { cycles, instructions } = Time::of(time);
        self.add_constant(CYCLE_NOW, CYCLE_NOW, cycles);
        self.add_constant(EXECUTED, EXECUTED, instructions);
    }

    fn set_origin(&mut self, origin: i32) {
        self.constant(ORIGIN, origin as u32);
    }

    fn set_address(&mut self, address: i32) {
        self.constant(ADDRESS, address as u32);
    }

    fn address_from_origin(&mut self, distance: i32) {
        self.add_constant(ADDRESS, ORIGIN, distance);
    }

    fn jump(&mut self, to: DynamicLabel) {
        asm!(self; b =>to);
    }

    fn jump_to_leave(&mut self) {
        asm!(self; b ->leave);
    }

    fn jump_to_address(&mut self) {
        // `leave` may be out of a conditional branch's reach.
        let not_cartridge = self.cold_path(Self::jump_to_leave);
        asm!(self
            ; tst address, 0x1000 ; b.eq =>not_cartridge
            ; and origin, address, !(self.unit as u32 - 1)
        );
        self.look_up_window();
        // An entry's pending count of instructions is never negative, so it is the low 16 bits.
        asm!(self
            ; add spare64, entries, spare64, lsl size_of::<Entry>().ilog2()
            ; ldp spare64, temp64, [spare64]
            ; sub cycle, cycle, temp, asr 16 ; sub executed, executed, temp, uxth
            ; br spare64
        );
    }

    fn jump_in_overtime(&mut self, to: DynamicLabel) {
        self.now_to(TEMP);
        asm!(self; cmp temp, overtime; b.ge =>to);
    }

    fn jump_on_flag(&mut self, flag: Flag, is_set: bool, to: DynamicLabel) {
        match flag {
            Flag::Carry if is_set => return asm!(self; cbnz carry, =>to),
            Flag::Carry => return asm!(self; cbz carry, =>to),
            Flag::Zero => asm!(self; and temp, result, 0xFF),
            Flag::Negative => asm!(self; and temp, result, NEGATIVE_MASK),
            Flag::Overflow => asm!(self; ldrb temp, [board, at!(cpu.overflow)]),
            Flag::Decimal => asm!(self; ldrb temp, [board, at!(cpu.decimal)]),
        }
        match is_set == matches!(flag, Flag::Zero) {
            true => asm!(self; cbz temp, =>to),
            false => asm!(self; cbnz temp, =>to),
        }
    }
}
