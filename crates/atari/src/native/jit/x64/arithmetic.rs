//! The work on registers and flags, in x86-64.

use dynasmrt::DynasmApi;

use crate::native::cpu::opcodes::Op;
use crate::native::cpu::{ALWAYS_SET, NEGATIVE};
use crate::native::jit::backend::{Arithmetic, Register, ZERO_PAGE};
use crate::native::jit::emitter::Emitter;

impl Arithmetic for Emitter<'_> {
    fn set(&mut self, register: Register, value: u8) {
        asm!(self; mov Rd(register), value.into());
    }

    fn note(&mut self, register: Register) {
        asm!(self; mov result, Rd(register));
    }

    fn combine(&mut self, op: Op) {
        match op {
            Op::And => asm!(self; and a, ecx; mov result, a),
            Op::Ora => asm!(self; or a, ecx; mov result, a),
            Op::Eor => asm!(self; xor a, ecx; mov result, a),
            Op::Lax => asm!(self; mov a, ecx; mov x, ecx; mov result, ecx),
            Op::Adc => asm!(self
                ; shr carry, 1 ; adc a_byte, cl ; setc carry_byte
                ; seto [board + field!(cpu.overflow)] ; mov result, a
            ),
            Op::Sbc => asm!(self
                ; cmp carry, 1 ; sbb a_byte, cl ; setnc carry_byte
                ; seto [board + field!(cpu.overflow)] ; mov result, a
            ),
            Op::Bit => asm!(self
                ; imul result, ecx, 0x101 ; and result_byte, a_byte
                ; test cl, 0x40 ; setnz [board + field!(cpu.overflow)]
            ),
            _ => {}
        }
    }

    fn compare(&mut self, register: Register) {
        asm!(self; xor carry, carry; mov result, Rd(register); sub result_byte, cl; setnc carry_byte);
    }

    fn change(&mut self, op: Op, register: Register) {
        match op {
            Op::Asl => asm!(self; add Rb(register), Rb(register); setc carry_byte),
            Op::Lsr => asm!(self; shr Rb(register), 1; setc carry_byte),
            Op::Rol => asm!(self; shr carry, 1; adc Rb(register), Rb(register); setc carry_byte),
            Op::Ror => asm!(self; shr carry, 1; rcr Rb(register), 1; setc carry_byte),
            Op::Inc => asm!(self; inc Rb(register)),
            _ => asm!(self; dec Rb(register)),
        }
        self.note(register);
    }

    fn transfer(&mut self, op: Op) {
        match op {
            Op::Tax => asm!(self; mov x, a; mov result, a),
            Op::Tay => asm!(self; mov y, a; mov result, a),
            Op::Txa => asm!(self; mov a, x; mov result, x),
            Op::Tya => asm!(self; mov a, y; mov result, y),
            Op::Tsx => asm!(self; mov rsi, s; mov result, x),
            _ => asm!(self; mov s, rsi),
        }
    }

    fn set_carry(&mut self, is_set: bool) {
        asm!(self; mov carry, is_set.into());
    }

    fn set_stored_flag(&mut self, offset: i32, is_set: bool) {
        asm!(self; mov BYTE [board + offset], is_set.into());
    }

    fn status_to_scratch(&mut self) {
        asm!(self
            ; xor eax, eax ; test result, NEGATIVE.into() ; setnz al
            ; add eax, eax ; or al, [board + field!(cpu.overflow)]
            ; shl eax, 3 ; or al, [board + field!(cpu.decimal)]
            ; add eax, eax ; or al, [board + field!(cpu.no_interrupts)]
            ; cmp result_byte, 1 ; adc eax, eax
            ; lea eax, [r9 + rax * 2 + ALWAYS_SET.into()] ; movzx eax, al
        );
    }

    fn pull_status(&mut self) {
        asm!(self
            ; inc s ; movzx eax, BYTE [board + s + ZERO_PAGE]
            ; mov carry, eax ; and carry, 1
            ; test al, 0x04 ; setnz [board + field!(cpu.no_interrupts)]
            ; test al, 0x08 ; setnz [board + field!(cpu.decimal)]
            ; test al, 0x40 ; setnz [board + field!(cpu.overflow)]
            ; imul result, eax, 0x101 ; and result, 0x8002 ; xor result, 2
        );
    }
}
