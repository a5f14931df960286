//! The back end for x86-64: its registers, the ways in and out, and the jumps.

/// Assembles with names for the registers that hold the console's state. `ecx` is the operand or
/// its address, `eax` is the scratch register, and `spare` is free. `clock` has the cycle above bit
/// 16 and the count of instructions below it.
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

mod arithmetic;
mod chips;
mod memory;

use dynasmrt::x64::Rq;
pub use dynasmrt::x64::X64Relocation as Relocation;
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};

use super::backend::{Control, Flag, Register};
use super::emitter::{CYCLE, Emitter};
use super::{Entry, Exit, Motherboard, Write};
use crate::native::cpu::NEGATIVE;

pub(super) type Enter =
    unsafe extern "sysv64" fn(*mut Motherboard, *mut Write, *const u8, *const Entry) -> Exit;

pub const HAS_SHORT_BRANCHES: bool = false;
pub const TABLE_ALIGNMENT: usize = 1;

impl From<Register> for u8 {
    fn from(register: Register) -> Self {
        Self::from(match register {
            Register::A => Rq::RBX,
            Register::X => Rq::RSI,
            Register::Y => Rq::RDI,
            Register::Operand => Rq::RCX,
            Register::Scratch => Rq::RAX,
        })
    }
}

impl Control for Emitter<'_> {
    fn enter(&mut self) {
        asm!(self
            ; push rbx ; push rbp ; push r12 ; push r13 ; push r14 ; push r15
            ; mov board, rdi ; mov write_log, rsi ; mov rom, rdx ; mov entries, rcx
            ; mov ebp, [board + field!(cycle)] ; shl clock, 16
            ; movzx a, BYTE [board + field!(cpu.a)]
            ; movzx x, BYTE [board + field!(cpu.x)]
            ; movzx y, BYTE [board + field!(cpu.y)]
            ; movzx s, BYTE [board + field!(cpu.s)]
            ; movzx carry, BYTE [board + field!(cpu.carry)]
            ; movzx result, WORD [board + field!(cpu.result)]
            ; movzx ecx, WORD [board + field!(cpu.pc)]
        );
    }

    fn leave(&mut self) {
        asm!(self
            ; ->leave:
            ; mov [board + field!(cpu.a)], a_byte
            ; mov [board + field!(cpu.x)], sil
            ; mov [board + field!(cpu.y)], dil
            ; mov [board + field!(cpu.s)], s_byte
            ; mov [board + field!(cpu.carry)], carry_byte
            ; mov [board + field!(cpu.result)], dx
            ; mov [board + field!(cpu.pc)], cx
            ; mov rax, write_log ; mov rdx, clock
            ; pop r15 ; pop r14 ; pop r13 ; pop r12 ; pop rbp ; pop rbx
            ; ret
        );
    }

    fn add_to_clock(&mut self, time: i32) {
        asm!(self; add clock, time);
    }

    fn set_origin(&mut self, address: i32) {
        asm!(self; mov r15d, address);
    }

    fn set_address(&mut self, address: i32) {
        asm!(self; mov ecx, address);
    }

    fn address_from_origin(&mut self, distance: i32) {
        asm!(self; lea ecx, [origin + distance]);
    }

    fn jump(&mut self, to: DynamicLabel) {
        asm!(self; jmp =>to);
    }

    fn jump_to_leave(&mut self) {
        asm!(self; jmp ->leave);
    }

    fn jump_to_address(&mut self) {
        asm!(self; test ch, 0x10; jz ->leave; mov r15d, ecx; and r15d, -(self.unit as i32));
        self.look_up_window();
        asm!(self
            ; shl r12d, size_of::<Entry>().ilog2() as i8
            ; sub clock, [entries + r12 + 8]
            ; jmp QWORD [entries + r12]
        );
    }

    fn jump_in_overtime(&mut self, to: DynamicLabel) {
        asm!(self; cmp clock, self.overtime * CYCLE - self.site.pending; jge =>to);
    }

    fn jump_on_flag(&mut self, flag: Flag, is_set: bool, to: DynamicLabel) {
        match flag {
            Flag::Carry => asm!(self; test carry, carry),
            Flag::Zero => asm!(self; test result_byte, result_byte),
            Flag::Negative => asm!(self; test result, NEGATIVE.into()),
            Flag::Overflow => asm!(self; cmp BYTE [board + field!(cpu.overflow)], 0),
            Flag::Decimal => asm!(self; cmp BYTE [board + field!(cpu.decimal)], 0),
        }
        if is_set == matches!(flag, Flag::Zero) {
            asm!(self; jz =>to)
        } else {
            asm!(self; jnz =>to)
        }
    }
}
