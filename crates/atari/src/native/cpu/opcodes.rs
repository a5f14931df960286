//! What each of the 256 opcodes does, where its operand is and how long it takes.

/// The mnemonics. Those from `Slo` on are undocumented.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Op {
    Lda, Ldx, Ldy, Sta, Stx, Sty, Tax, Tay, Tsx, Txa, Txs, Tya, Pha, Php, Pla, Plp,
    Adc, Sbc, And, Ora, Eor, Cmp, Cpx, Cpy, Bit, Asl, Lsr, Rol, Ror, Inc, Inx, Iny, Dec, Dex, Dey,
    Bcc, Bcs, Beq, Bmi, Bne, Bpl, Bvc, Bvs, Jmp, Jsr, Rts, Brk, Rti,
    Clc, Cld, Cli, Clv, Sec, Sed, Sei, Nop,
    Slo, Rla, Sre, Rra, Dcp, Isb, Lax, Sax, Anc, Asr, Arr, Ane, Lxa, Sbx, Las, Sha, Shs, Shx, Shy, Jam,
}

/// Addressing modes. `IndX` is `(zp,X)` and `IndY` is `(zp),Y`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Mode { Imp, Imm, Rel, Zp, ZpX, ZpY, Abs, AbsX, AbsY, Ind, IndX, IndY }

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    Modify,
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub op: Op,
    pub mode: Mode,
    /// The cycles, without the extra ones for a taken branch or a read across a page.
    pub cycles: u8,
}

use {Mode::*, Op::*};

#[rustfmt::skip]
const MATRIX: [(Op, Mode); 256] = [
    (Brk, Imp),  (Ora, IndX), (Jam, Imp),  (Slo, IndX), (Nop, Zp),   (Ora, Zp),   (Asl, Zp),   (Slo, Zp),
    (Php, Imp),  (Ora, Imm),  (Asl, Imp),  (Anc, Imm),  (Nop, Abs),  (Ora, Abs),  (Asl, Abs),  (Slo, Abs),
    (Bpl, Rel),  (Ora, IndY), (Jam, Imp),  (Slo, IndY), (Nop, ZpX),  (Ora, ZpX),  (Asl, ZpX),  (Slo, ZpX),
    (Clc, Imp),  (Ora, AbsY), (Nop, Imp),  (Slo, AbsY), (Nop, AbsX), (Ora, AbsX), (Asl, AbsX), (Slo, AbsX),
    (Jsr, Abs),  (And, IndX), (Jam, Imp),  (Rla, IndX), (Bit, Zp),   (And, Zp),   (Rol, Zp),   (Rla, Zp),
    (Plp, Imp),  (And, Imm),  (Rol, Imp),  (Anc, Imm),  (Bit, Abs),  (And, Abs),  (Rol, Abs),  (Rla, Abs),
    (Bmi, Rel),  (And, IndY), (Jam, Imp),  (Rla, IndY), (Nop, ZpX),  (And, ZpX),  (Rol, ZpX),  (Rla, ZpX),
    (Sec, Imp),  (And, AbsY), (Nop, Imp),  (Rla, AbsY), (Nop, AbsX), (And, AbsX), (Rol, AbsX), (Rla, AbsX),
    (Rti, Imp),  (Eor, IndX), (Jam, Imp),  (Sre, IndX), (Nop, Zp),   (Eor, Zp),   (Lsr, Zp),   (Sre, Zp),
    (Pha, Imp),  (Eor, Imm),  (Lsr, Imp),  (Asr, Imm),  (Jmp, Abs),  (Eor, Abs),  (Lsr, Abs),  (Sre, Abs),
    (Bvc, Rel),  (Eor, IndY), (Jam, Imp),  (Sre, IndY), (Nop, ZpX),  (Eor, ZpX),  (Lsr, ZpX),  (Sre, ZpX),
    (Cli, Imp),  (Eor, AbsY), (Nop, Imp),  (Sre, AbsY), (Nop, AbsX), (Eor, AbsX), (Lsr, AbsX), (Sre, AbsX),
    (Rts, Imp),  (Adc, IndX), (Jam, Imp),  (Rra, IndX), (Nop, Zp),   (Adc, Zp),   (Ror, Zp),   (Rra, Zp),
    (Pla, Imp),  (Adc, Imm),  (Ror, Imp),  (Arr, Imm),  (Jmp, Ind),  (Adc, Abs),  (Ror, Abs),  (Rra, Abs),
    (Bvs, Rel),  (Adc, IndY), (Jam, Imp),  (Rra, IndY), (Nop, ZpX),  (Adc, ZpX),  (Ror, ZpX),  (Rra, ZpX),
    (Sei, Imp),  (Adc, AbsY), (Nop, Imp),  (Rra, AbsY), (Nop, AbsX), (Adc, AbsX), (Ror, AbsX), (Rra, AbsX),
    (Nop, Imm),  (Sta, IndX), (Nop, Imm),  (Sax, IndX), (Sty, Zp),   (Sta, Zp),   (Stx, Zp),   (Sax, Zp),
    (Dey, Imp),  (Nop, Imm),  (Txa, Imp),  (Ane, Imm),  (Sty, Abs),  (Sta, Abs),  (Stx, Abs),  (Sax, Abs),
    (Bcc, Rel),  (Sta, IndY), (Jam, Imp),  (Sha, IndY), (Sty, ZpX),  (Sta, ZpX),  (Stx, ZpY),  (Sax, ZpY),
    (Tya, Imp),  (Sta, AbsY), (Txs, Imp),  (Shs, AbsY), (Shy, AbsX), (Sta, AbsX), (Shx, AbsY), (Sha, AbsY),
    (Ldy, Imm),  (Lda, IndX), (Ldx, Imm),  (Lax, IndX), (Ldy, Zp),   (Lda, Zp),   (Ldx, Zp),   (Lax, Zp),
    (Tay, Imp),  (Lda, Imm),  (Tax, Imp),  (Lxa, Imm),  (Ldy, Abs),  (Lda, Abs),  (Ldx, Abs),  (Lax, Abs),
    (Bcs, Rel),  (Lda, IndY), (Jam, Imp),  (Lax, IndY), (Ldy, ZpX),  (Lda, ZpX),  (Ldx, ZpY),  (Lax, ZpY),
    (Clv, Imp),  (Lda, AbsY), (Tsx, Imp),  (Las, AbsY), (Ldy, AbsX), (Lda, AbsX), (Ldx, AbsY), (Lax, AbsY),
    (Cpy, Imm),  (Cmp, IndX), (Nop, Imm),  (Dcp, IndX), (Cpy, Zp),   (Cmp, Zp),   (Dec, Zp),   (Dcp, Zp),
    (Iny, Imp),  (Cmp, Imm),  (Dex, Imp),  (Sbx, Imm),  (Cpy, Abs),  (Cmp, Abs),  (Dec, Abs),  (Dcp, Abs),
    (Bne, Rel),  (Cmp, IndY), (Jam, Imp),  (Dcp, IndY), (Nop, ZpX),  (Cmp, ZpX),  (Dec, ZpX),  (Dcp, ZpX),
    (Cld, Imp),  (Cmp, AbsY), (Nop, Imp),  (Dcp, AbsY), (Nop, AbsX), (Cmp, AbsX), (Dec, AbsX), (Dcp, AbsX),
    (Cpx, Imm),  (Sbc, IndX), (Nop, Imm),  (Isb, IndX), (Cpx, Zp),   (Sbc, Zp),   (Inc, Zp),   (Isb, Zp),
    (Inx, Imp),  (Sbc, Imm),  (Nop, Imp),  (Sbc, Imm),  (Cpx, Abs),  (Sbc, Abs),  (Inc, Abs),  (Isb, Abs),
    (Beq, Rel),  (Sbc, IndY), (Jam, Imp),  (Isb, IndY), (Nop, ZpX),  (Sbc, ZpX),  (Inc, ZpX),  (Isb, ZpX),
    (Sed, Imp),  (Sbc, AbsY), (Nop, Imp),  (Isb, AbsY), (Nop, AbsX), (Sbc, AbsX), (Inc, AbsX), (Isb, AbsX),
];

pub static INSTRUCTIONS: [Instruction; 256] = {
    let mut table = [Instruction { op: Jam, mode: Imp, cycles: 0 }; 256];
    let mut opcode = 0;
    while opcode < 256 {
        let (op, mode) = MATRIX[opcode];
        table[opcode] = Instruction { op, mode, cycles: cycles(op, mode) };
        opcode += 1;
    }
    table
};

const fn cycles(op: Op, mode: Mode) -> u8 {
    let to_read = match (op, mode) {
        (Brk, _) => return 7,
        (Jsr | Rts | Rti, _) => return 6,
        (_, Ind) => return 5,
        // The hardware takes 3 cycles for this LAX.
        (Pla | Plp, _) | (Lax, Zp) => return 4,
        (Pha | Php | Jmp, _) => return 3,
        (_, Imp | Imm | Rel) => return 2,
        (_, Zp) => 3,
        (_, ZpX | ZpY | Abs | AbsX | AbsY) => 4,
        (_, IndY) => 5,
        (_, IndX) => 6,
    };
    match op.access() {
        Access::Read => to_read,
        Access::Write => to_read + mode.can_cross_page() as u8,
        Access::Modify => to_read + mode.can_cross_page() as u8 + 2,
    }
}

impl Op {
    /// Tells how the operation accesses an operand in memory, if it has one.
    pub const fn access(self) -> Access {
        match self {
            Sta | Stx | Sty | Sax | Sha | Shs | Shx | Shy => Access::Write,
            Asl | Lsr | Rol | Ror | Inc | Dec | Slo | Rla | Sre | Rra | Dcp | Isb => Access::Modify,
            _ => Access::Read,
        }
    }

    /// Gives the two documented operations that an undocumented one performs in turn.
    pub fn halves(self) -> Option<(Op, Op)> {
        match self {
            Slo => Some((Asl, Ora)),
            Rla => Some((Rol, And)),
            Sre => Some((Lsr, Eor)),
            Rra => Some((Ror, Adc)),
            Dcp => Some((Dec, Cmp)),
            Isb => Some((Inc, Sbc)),
            _ => None,
        }
    }
}

impl Mode {
    /// Gives the length in bytes of a whole instruction in this mode.
    pub fn length(self) -> u16 {
        match self {
            Imp => 1,
            Imm | Rel | Zp | ZpX | ZpY | IndX | IndY => 2,
            Abs | AbsX | AbsY | Ind => 3,
        }
    }

    pub const fn can_cross_page(self) -> bool {
        matches!(self, AbsX | AbsY | IndY)
    }
}
