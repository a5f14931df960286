//! Compiled reads of the timer, and the skipping of loops that wait for it.

use super::backend::{Chips, Register};
use super::emitter::{CYCLE, Emitter, Site};
use crate::native::cpu::crosses_page;
use crate::native::cpu::opcodes::Op;

/// The most cycles of waiting that are skipped at once, so that the clock stays in range.
pub const LONGEST_SKIP: i32 = 4000;
const CYCLES_A_TURN: i32 = 7;
/// The time that a read and a branch back to it take.
pub const TURN: i32 = CYCLES_A_TURN * CYCLE + 2;
/// The turns in one cycle, with 16 bits after the point. It is rounded down, so no skip is too long.
pub const TURNS_A_CYCLE: i32 = (1 << 16) / CYCLES_A_TURN;

impl Emitter<'_> {
    /// Reads INTIM or TIMINT. The interpreter takes over once the timer has run out.
    pub fn read_timer(&mut self, flag: bool, into: Register) {
        let bail = self.bail();
        self.find_count(bail);
        self.skip_waiting(flag);
        self.take_count(flag, into);
    }

    /// If this read and a branch back to it are the whole of a loop, jumps over the turns that are
    /// sure to go round again.
    fn skip_waiting(&mut self, flag: bool) {
        let (site, branch) = (self.site, Site::at(self.cartridge, self.site.next(), 0));
        let in_one_page = !crosses_page(site.offset as u16, branch.next() as u16);
        let plain = (branch.offset..branch.next()).all(|at| self.cartridge.is_plain(at as u16));
        if !in_one_page || !plain || branch.operand as i8 != -5 {
            return;
        }
        let loads = matches!(site.instruction.op, Op::Lda | Op::Ldx | Op::Ldy);
        let sets_sign = loads || site.instruction.op == Op::Bit;
        let (last_turn, bail) = (self.code.new_dynamic_label(), self.bail());
        match (branch.instruction.op, flag) {
            (Op::Bne, false) if loads => self.wait_while_count_is_not_zero(last_turn),
            (Op::Bpl, false) if sets_sign => self.jump_if_count_is_negative(last_turn),
            (Op::Bpl, true) if sets_sign => {}
            _ => return,
        }
        self.skip_turns();
        self.find_count(bail);
        self.place(last_turn);
    }
}
