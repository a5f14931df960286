//! Each instruction as steps of the back end. `cpu` has the same ones in plain Rust.

use super::backend::{Arithmetic, Control, Flag, Memory, Register, ZERO_PAGE};
use super::emitter::{CYCLE, Emitter, Site};
use crate::native::cpu::crosses_page;
use crate::native::cpu::opcodes::{Access, Mode, Op};
use Register::{A, Operand, Scratch, X, Y};

impl Emitter<'_> {
    /// Emits the current instruction. Gives `None` for one that is always left to the interpreter.
    pub fn instruction(&mut self) -> Option<()> {
        let (op, mode) = (self.site.instruction.op, self.site.instruction.mode);
        let (change, then) = op.halves().unwrap_or((op, op));
        if let Op::Adc | Op::Sbc = then {
            let bail = self.bail();
            self.jump_on_flag(Flag::Decimal, true, bail);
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
                this.change(change, Operand);
                this.consume(then);
            })?,
            (Op::Adc | Op::Sbc | Op::And | Op::Ora | Op::Eor | Op::Bit | Op::Lax | Op::Nop, _)
            | (Op::Cmp | Op::Cpx | Op::Cpy, _) => {
                self.read(Operand)?;
                self.consume(op);
            }
            _ => return None,
        }
        Some(())
    }

    fn load(&mut self, register: Register) -> Option<()> {
        self.read(register)?;
        self.note(register);
        Some(())
    }

    /// Emits an operation that reads its operand, if `op` is one.
    fn consume(&mut self, op: Op) {
        match op {
            Op::Cmp => self.compare(A),
            Op::Cpx => self.compare(X),
            Op::Cpy => self.compare(Y),
            _ => self.combine(op),
        }
    }

    fn implied(&mut self, op: Op) -> Option<()> {
        match op {
            Op::Asl | Op::Lsr | Op::Rol | Op::Ror => self.change(op, A),
            Op::Inx => self.change(Op::Inc, X),
            Op::Iny => self.change(Op::Inc, Y),
            Op::Dex => self.change(Op::Dec, X),
            Op::Dey => self.change(Op::Dec, Y),
            Op::Tax | Op::Tay | Op::Txa | Op::Tya | Op::Tsx | Op::Txs => self.transfer(op),
            Op::Clc | Op::Sec => self.set_carry(op == Op::Sec),
            Op::Cld | Op::Sed => self.set_stored_flag(field!(cpu.decimal), op == Op::Sed),
            Op::Clv => self.set_stored_flag(field!(cpu.overflow), false),
            Op::Cli | Op::Sei => self.set_stored_flag(field!(cpu.no_interrupts), op == Op::Sei),
            Op::Nop => {}
            Op::Plp => {
                self.expect_stack(0x80, 0xFE);
                self.pull_status();
            }
            Op::Pha => self.push(A),
            Op::Php => {
                self.status_to_scratch();
                self.push(Scratch);
            }
            Op::Pla => {
                self.pull_to_a();
                self.note(A);
            }
            Op::Rts => self.ret(),
            _ => return None,
        }
        Some(())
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
        let target = match self.direct_target() {
            Some(target) => self.label(target),
            None => self.cold_path(move |this| {
                this.address_from_origin(this.past_origin() + 2 + i32::from(distance));
                this.jump_to_address();
            }),
        };
        let flag = match op {
            Op::Bcc | Op::Bcs => Flag::Carry,
            Op::Bvc | Op::Bvs => Flag::Overflow,
            Op::Bne | Op::Beq => Flag::Zero,
            _ => Flag::Negative,
        };
        self.jump_on_flag(flag, matches!(op, Op::Bcs | Op::Bvs | Op::Beq | Op::Bmi), target);
    }

    fn jump_through_ram(&mut self) -> Option<()> {
        let Site { operand: pointer @ 0x80..0xFF, .. } = self.site else { return None };
        self.bail_in_overtime();
        self.advance_clock_leaving(0);
        self.read_address(ZERO_PAGE + i32::from(pointer));
        self.jump_to_address();
        Some(())
    }

    fn call(&mut self) {
        self.bail_in_overtime();
        self.expect_stack(0x81, 0xFF);
        self.push_address(self.past_origin() + 2);
        self.jump_to_operand();
    }

    fn ret(&mut self) {
        self.bail_in_overtime();
        self.expect_stack(0x80, 0xFD);
        self.peek_return_address();
        // The instruction reads the byte at that address, which could switch banks.
        let bail = self.bail();
        self.jump_unless_rom(bail);
        self.pull_return_address();
        self.advance_clock_leaving(0);
        self.jump_to_address();
    }

    /// Exits to the interpreter unless the stack pointer is from `least` to `most`.
    fn expect_stack(&mut self, least: i32, most: i32) {
        let bail = self.bail();
        self.jump_unless_stack_within(least, most, bail);
    }
}
