//! Each instruction in x86-64. `cpu` has the same ones in plain Rust.

use dynasmrt::x64::Rq;
use dynasmrt::{DynasmApi, DynasmLabelApi};

use super::emitter::{CYCLE, Emitter, Site};
use super::memory::{A, OPERAND, X, Y};
use crate::native::cpu::opcodes::{Access, Mode, Op};
use crate::native::cpu::{ALWAYS_SET, NEGATIVE, crosses_page};

/// The stack's offset in the motherboard, to which the stack pointer is added.
const STACK: i32 = field!(ram) - 128;

impl Emitter<'_> {
    /// Emits the current instruction. Gives `None` for one that is always left to the interpreter.
    pub fn instruction(&mut self) -> Option<()> {
        let (op, mode) = (self.site.instruction.op, self.site.instruction.mode);
        let (change, then) = op.halves().unwrap_or((op, op));
        if let Op::Adc | Op::Sbc = then {
            let bail = self.bail();
            asm!(self; cmp BYTE [board + field!(cpu.decimal)], 0; jne =>bail);
        }
        match (op, mode) {
            (_, Mode::Rel) => self.branch(op),
            (Op::Jmp, Mode::Abs) => {
                self.bail_in_overtime();
                self.jump_to_operand();
            }
            (Op::Jmp, _) => self.jump_through_ram()?,
            (Op::Jsr, _) => self.call(),
            (_, Mode::Imp) => self.implied(op)?,
            (Op::Lda, _) => self.load(A)?,
            (Op::Ldx, _) => self.load(X)?,
            (Op::Ldy, _) => self.load(Y)?,
            (Op::Sta, _) => self.write(A)?,
            (Op::Stx, _) => self.write(X)?,
            (Op::Sty, _) => self.write(Y)?,
            _ if op.access() == Access::Modify => self.modify(|this| {
                this.change(change, OPERAND);
                this.consume(then);
            })?,
            (Op::Adc | Op::Sbc | Op::And | Op::Ora | Op::Eor | Op::Bit | Op::Lax | Op::Nop, _)
            | (Op::Cmp | Op::Cpx | Op::Cpy, _) => {
                self.read(OPERAND)?;
                self.consume(op);
            }
            _ => return None,
        }
        Some(())
    }

    fn load(&mut self, register: Rq) -> Option<()> {
        self.read(register)?;
        asm!(self; mov result, Rd(register));
        Some(())
    }

    /// Emits an operation that reads its operand. The code preserves the operand and `rax`.
    fn consume(&mut self, op: Op) {
        match op {
            Op::And => asm!(self; and a, ecx; mov result, a),
            Op::Ora => asm!(self; or a, ecx; mov result, a),
            Op::Eor => asm!(self; xor a, ecx; mov result, a),
            Op::Lax => asm!(self; mov a, ecx; mov x, ecx; mov result, ecx),
            Op::Cmp => self.compare(A),
            Op::Cpx => self.compare(X),
            Op::Cpy => self.compare(Y),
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

    fn compare(&mut self, register: Rq) {
        asm!(self; xor carry, carry; mov result, Rd(register); sub result_byte, cl; setnc carry_byte);
    }

    fn change(&mut self, op: Op, register: Rq) {
        match op {
            Op::Asl => asm!(self; add Rb(register), Rb(register); setc carry_byte),
            Op::Lsr => asm!(self; shr Rb(register), 1; setc carry_byte),
            Op::Rol => asm!(self; shr carry, 1; adc Rb(register), Rb(register); setc carry_byte),
            Op::Ror => asm!(self; shr carry, 1; rcr Rb(register), 1; setc carry_byte),
            Op::Inc => asm!(self; inc Rb(register)),
            _ => asm!(self; dec Rb(register)),
        }
        asm!(self; mov result, Rd(register));
    }

    fn implied(&mut self, op: Op) -> Option<()> {
        match op {
            Op::Asl | Op::Lsr | Op::Rol | Op::Ror => self.change(op, A),
            Op::Inx => self.change(Op::Inc, X),
            Op::Iny => self.change(Op::Inc, Y),
            Op::Dex => self.change(Op::Dec, X),
            Op::Dey => self.change(Op::Dec, Y),
            Op::Tax => asm!(self; mov x, a; mov result, a),
            Op::Tay => asm!(self; mov y, a; mov result, a),
            Op::Txa => asm!(self; mov a, x; mov result, x),
            Op::Tya => asm!(self; mov a, y; mov result, y),
            Op::Tsx => asm!(self; mov rsi, s; mov result, x),
            Op::Txs => asm!(self; mov s, rsi),
            Op::Clc | Op::Sec => asm!(self; mov carry, (op == Op::Sec).into()),
            Op::Cld | Op::Sed => {
                asm!(self; mov BYTE [board + field!(cpu.decimal)], (op == Op::Sed).into())
            }
            Op::Clv => asm!(self; mov BYTE [board + field!(cpu.overflow)], 0),
            Op::Cli | Op::Sei => {
                asm!(self; mov BYTE [board + field!(cpu.no_interrupts)], (op == Op::Sei).into())
            }
            Op::Nop => {}
            Op::Plp => {
                self.expect_stack(0x80, 0xFE);
                self.pull_status();
            }
            Op::Pha => self.push(A),
            Op::Php => {
                self.status_to_eax();
                self.push(Rq::RAX);
            }
            Op::Pla => {
                self.pull_to_a();
                asm!(self; mov result, a);
            }
            Op::Rts => self.ret(),
            _ => return None,
        }
        Some(())
    }

    fn status_to_eax(&mut self) {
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
            ; inc s ; movzx eax, BYTE [board + s + STACK]
            ; mov carry, eax ; and carry, 1
            ; test al, 0x04 ; setnz [board + field!(cpu.no_interrupts)]
            ; test al, 0x08 ; setnz [board + field!(cpu.decimal)]
            ; test al, 0x40 ; setnz [board + field!(cpu.overflow)]
            ; imul result, eax, 0x101 ; and result, 0x8002 ; xor result, 2
        );
    }

    fn branch(&mut self, op: Op) {
        let (next, distance) = (self.site.next() as u16, self.site.operand as i8);
        if distance < 0 || self.direct_target().is_none() {
            self.bail_in_overtime();
        }
        // The clock is advanced as for a taken branch. If it is not taken, the difference stays
        // pending.
        self.advance_clock_leaving(
            -CYCLE * (1 + i32::from(crosses_page(next, next.wrapping_add_signed(distance.into())))),
        );
        match op {
            Op::Bcc | Op::Bcs => asm!(self; test carry, carry),
            Op::Bvc | Op::Bvs => asm!(self; cmp BYTE [board + field!(cpu.overflow)], 0),
            Op::Beq | Op::Bne => asm!(self; test result_byte, result_byte),
            _ => asm!(self; test result, NEGATIVE.into()),
        }
        let target = match self.direct_target() {
            Some(target) => self.label(target),
            None => self.cold_path(move |this| {
                asm!(this; lea ecx, [origin + this.past_origin() + 2 + i32::from(distance)]);
                this.jump_to_ecx();
            }),
        };
        match op {
            Op::Bcs | Op::Bvs | Op::Bne | Op::Bmi => asm!(self; jnz =>target),
            _ => asm!(self; jz =>target),
        }
    }

    fn jump_through_ram(&mut self) -> Option<()> {
        let Site { operand: pointer @ 0x80..0xFF, .. } = self.site else { return None };
        self.bail_in_overtime();
        self.advance_clock_leaving(0);
        asm!(self; movzx ecx, WORD [board + STACK + i32::from(pointer)]);
        self.jump_to_ecx();
        Some(())
    }

    fn call(&mut self) {
        self.bail_in_overtime();
        self.expect_stack(0x81, 0xFF);
        asm!(self; lea eax, [origin + self.past_origin() + 2]; mov [board + s + STACK - 1], ax; sub s, 2);
        self.jump_to_operand();
    }

    fn ret(&mut self) {
        self.bail_in_overtime();
        self.expect_stack(0x80, 0xFD);
        asm!(self; movzx ecx, WORD [board + s + STACK + 1]);
        // The instruction reads the byte at that address, which could switch banks.
        self.test_for_rom();
        let bail = self.bail();
        asm!(self; jae =>bail; add s, 2; inc ecx);
        self.advance_clock_leaving(0);
        self.jump_to_ecx();
    }
}
