//! The work on registers and flags, in AArch64.

use dynasmrt::DynasmApi;

use super::NEGATIVE_MASK;
use crate::native::cpu::ALWAYS_SET;
use crate::native::cpu::opcodes::Op;
use crate::native::jit::backend::{Arithmetic, Register, ZERO_PAGE};
use crate::native::jit::emitter::Emitter;

impl Emitter<'_> {
    /// Adds `result` and the carry to A.
    fn add_result(&mut self) {
        asm!(self
            ; add spare, a, result ; add spare, spare, carry
            ; eor temp, a, spare ; eor result, result, spare ; and temp, temp, result
            ; ubfx temp, temp, 7, 1 ; strb temp, [board, at!(cpu.overflow)]
            ; lsr carry, spare, 8 ; and a, spare, 0xFF ; mov result, a
        );
    }
}

impl Arithmetic for Emitter<'_> {
    fn set(&mut self, register: Register, value: u8) {
        self.constant(register, value.into());
    }

    fn note(&mut self, register: Register) {
        asm!(self; mov result, W(register));
    }

    fn combine(&mut self, op: Op) {
        match op {
            Op::And => asm!(self; and a, a, operand; mov result, a),
            Op::Ora => asm!(self; orr a, a, operand; mov result, a),
            Op::Eor => asm!(self; eor a, a, operand; mov result, a),
            Op::Lax => asm!(self; mov a, operand; mov x, operand; mov result, operand),
            Op::Adc => {
                asm!(self; mov result, operand);
                self.add_result();
            }
            Op::Sbc => {
                asm!(self; eor result, operand, 0xFF);
                self.add_result();
            }
            Op::Bit => asm!(self
                ; and result, a, operand ; orr result, result, operand, lsl 8
                ; ubfx temp, operand, 6, 1 ; strb temp, [board, at!(cpu.overflow)]
            ),
            _ => {}
        }
    }

    fn compare(&mut self, register: Register) {
        asm!(self; subs result, W(register), operand; cset carry, hs; and result, result, 0xFF);
    }

    fn change(&mut self, op: Op, register: Register) {
        match op {
            Op::Asl => asm!(self; lsl temp, W(register), 1; lsr carry, W(register), 7),
            Op::Rol => asm!(self; orr temp, carry, W(register), lsl 1; lsr carry, W(register), 7),
            Op::Lsr => asm!(self; lsr temp, W(register), 1; and carry, W(register), 1),
            Op::Ror => asm!(self
                ; lsr temp, W(register), 1 ; orr temp, temp, carry, lsl 7
                ; and carry, W(register), 1
            ),
            Op::Inc => asm!(self; add temp, WSP(register), 1),
            _ => asm!(self; sub temp, WSP(register), 1),
        }
        asm!(self; and WSP(register), temp, 0xFF);
        self.note(register);
    }

    fn transfer(&mut self, op: Op) {
        match op {
            Op::Tax => asm!(self; mov x, a; mov result, a),
            Op::Tay => asm!(self; mov y, a; mov result, a),
            Op::Txa => asm!(self; mov a, x; mov result, x),
            Op::Tya => asm!(self; mov a, y; mov result, y),
            Op::Tsx => asm!(self; mov x, s; mov result, s),
            _ => asm!(self; mov s, x),
        }
    }

    fn set_carry(&mut self, is_set: bool) {
        asm!(self; movz carry, is_set.into());
    }

    fn set_stored_flag(&mut self, offset: i32, is_set: bool) {
        asm!(self; movz temp, is_set.into(); strb temp, [board, offset as u32]);
    }

    fn status_to_scratch(&mut self) {
        asm!(self
            ; orr scratch, carry, ALWAYS_SET.into()
            ; tst result, 0xFF ; cset temp, eq ; orr scratch, scratch, temp, lsl 1
            ; ldrb temp, [board, at!(cpu.no_interrupts)] ; orr scratch, scratch, temp, lsl 2
            ; ldrb temp, [board, at!(cpu.decimal)] ; orr scratch, scratch, temp, lsl 3
            ; ldrb temp, [board, at!(cpu.overflow)] ; orr scratch, scratch, temp, lsl 6
            ; tst result, NEGATIVE_MASK ; cset temp, ne ; orr scratch, scratch, temp, lsl 7
        );
    }

    fn pull_status(&mut self) {
        asm!(self
            ; add s, s, 1 ; add temp64, board, s64 ; ldurb scratch, [temp64, ZERO_PAGE]
            ; and carry, scratch, 1
            ; ubfx temp, scratch, 2, 1 ; strb temp, [board, at!(cpu.no_interrupts)]
            ; ubfx temp, scratch, 3, 1 ; strb temp, [board, at!(cpu.decimal)]
            ; ubfx temp, scratch, 6, 1 ; strb temp, [board, at!(cpu.overflow)]
            ; mvn result, scratch ; and result, result, 2
            ; and temp, scratch, 0x80 ; orr result, result, temp, lsl 8
        );
    }
}
