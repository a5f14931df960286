//! The interpreter of the 6507, [`Cpu`], which is the reference for the compiled code of `jit`.
//!
//! As in Stella's quicker core, an instruction's cycles all pass before it touches memory, and
//! only the stack instructions make the hardware's idle accesses.

pub mod opcodes;

use bytemuck::{Pod, Zeroable};

use opcodes::{Access, INSTRUCTIONS, Instruction, Mode, Op};

pub const STACK_PAGE: u16 = 0x100;
const RESET_VECTOR: u16 = 0xFFFC;
const BREAK_VECTOR: u16 = 0xFFFE;

/// The bits of the status byte that always read as set.
pub const ALWAYS_SET: u8 = 0x30;
/// The bits of [`Cpu::result`] that mean a negative result.
pub const NEGATIVE: u16 = 0x8080;

pub trait Bus {
    fn read(&mut self, address: u16) -> u8;
    fn write(&mut self, address: u16, value: u8);
    fn spend(&mut self, cycles: u32);
}

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Cpu {
    pub pc: u16,
    /// The last result holds two flags: zero if its low byte is zero, and negative if either byte
    /// is negative.
    pub result: u16,
    pub a: u8,
    pub x: u8,
    pub y: u8,
    pub s: u8,
    /// The flags, each 0 or 1.
    pub carry: u8,
    pub overflow: u8,
    pub decimal: u8,
    pub no_interrupts: u8,
}

impl Cpu {
    pub fn reset(bus: &mut impl Bus) -> Self {
        Self { pc: word(bus, RESET_VECTOR), result: 1, s: 0xFF, ..Self::zeroed() }
    }

    #[inline(always)]
    pub fn step(&mut self, bus: &mut impl Bus) {
        let Instruction { op, mode, cycles } = INSTRUCTIONS[usize::from(self.fetch(bus))];
        bus.spend(cycles.into());
        match (op, mode) {
            (Op::Jsr, _) => self.call(bus),
            (Op::Jmp, _) => self.pc = self.address(op, mode, bus),
            (_, Mode::Rel) => self.branch(op, bus),
            (_, Mode::Imp) => self.implied(op, bus),
            _ => {
                let address = self.address(op, mode, bus);
                match op.access() {
                    Access::Read => self.consume(op, bus.read(address)),
                    Access::Write => bus.write(address, self.produce(op, address)),
                    Access::Modify => {
                        let value = self.modify(op, bus.read(address));
                        bus.write(address, value);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn fetch(&mut self, bus: &mut impl Bus) -> u8 {
        self.pc = self.pc.wrapping_add(1);
        bus.read(self.pc.wrapping_sub(1))
    }

    #[inline(always)]
    fn address(&mut self, op: Op, mode: Mode, bus: &mut impl Bus) -> u16 {
        let operand = self.pc;
        self.pc = operand.wrapping_add(mode.length() - 1);
        let (base, index) = match mode {
            Mode::Imp | Mode::Imm | Mode::Rel => (operand, 0),
            Mode::Zp => (bus.read(operand).into(), 0),
            Mode::ZpX => (bus.read(operand).wrapping_add(self.x).into(), 0),
            Mode::ZpY => (bus.read(operand).wrapping_add(self.y).into(), 0),
            Mode::Abs => (word(bus, operand), 0),
            Mode::AbsX => (word(bus, operand), self.x),
            Mode::AbsY => (word(bus, operand), self.y),
            Mode::Ind => {
                let pointer = word(bus, operand);
                let next_in_page = pointer & 0xFF00 | pointer.wrapping_add(1) & 0xFF;
                (u16::from_le_bytes([bus.read(pointer), bus.read(next_in_page)]), 0)
            }
            // Unlike the hardware's, these pointers do not wrap around the zero page.
            Mode::IndX | Mode::IndY => {
                let (before, after) = if mode == Mode::IndX { (self.x, 0) } else { (0, self.y) };
                let pointer = bus.read(operand).wrapping_add(before);
                (word(bus, pointer.into()), after)
            }
        };
        let address = base.wrapping_add(index.into());
        bus.spend((op.access() == Access::Read && crosses_page(base, address)).into());
        address
    }

    #[inline]
    fn consume(&mut self, op: Op, value: u8) {
        match op {
            Op::Lda => self.a = self.note(value),
            Op::Ldx => self.x = self.note(value),
            Op::Ldy => self.y = self.note(value),
            Op::Lax => (self.a, self.x) = (self.note(value), value),
            Op::And => self.a = self.note(self.a & value),
            Op::Ora => self.a = self.note(self.a | value),
            Op::Eor => self.a = self.note(self.a ^ value),
            Op::Adc | Op::Sbc if self.decimal != 0 => self.decimal_sum(op, value),
            Op::Adc => self.add(value),
            Op::Sbc => self.add(!value),
            Op::Cmp => _ = self.compare(self.a, value),
            Op::Cpx => _ = self.compare(self.x, value),
            Op::Cpy => _ = self.compare(self.y, value),
            Op::Sbx => self.x = self.compare(self.a & self.x, value),
            Op::Bit => {
                self.result = u16::from_le_bytes([self.a & value, value]);
                self.overflow = value >> 6 & 1;
            }
            Op::Anc => {
                self.consume(Op::And, value);
                self.carry = self.a >> 7;
            }
            Op::Asr => self.a = self.modify(Op::Lsr, self.a & value),
            Op::Arr => {
                self.a = self.modify(Op::Ror, self.a & value);
                (self.carry, self.overflow) = (self.a >> 6 & 1, (self.a >> 6 ^ self.a >> 5) & 1);
            }
            Op::Ane => self.consume(Op::Lda, (self.a | 0xEE) & self.x & value),
            Op::Lxa => self.consume(Op::Lax, (self.a | 0xEE) & value),
            Op::Las => {
                self.s &= value;
                self.consume(Op::Lax, self.s);
            }
            _ => {}
        }
    }

    fn produce(&mut self, op: Op, address: u16) -> u8 {
        let next_page = ((address >> 8) + 1) as u8;
        match op {
            Op::Sta => self.a,
            Op::Stx => self.x,
            Op::Sty => self.y,
            Op::Sax => self.a & self.x,
            Op::Shx => self.x & next_page,
            Op::Shy => self.y & next_page,
            Op::Shs => {
                self.s = self.a & self.x;
                self.s & next_page
            }
            _ => self.a & self.x & next_page,
        }
    }

    fn modify(&mut self, op: Op, value: u8) -> u8 {
        if let Some((first, second)) = op.halves() {
            let value = self.modify(first, value);
            self.consume(second, value);
            return value;
        }
        let (changed, carry) = match op {
            Op::Asl => (value << 1, value >> 7),
            Op::Rol => (value << 1 | self.carry, value >> 7),
            Op::Lsr => (value >> 1, value & 1),
            Op::Ror => (value >> 1 | self.carry << 7, value & 1),
            Op::Inc => (value.wrapping_add(1), self.carry),
            _ => (value.wrapping_sub(1), self.carry),
        };
        self.carry = carry;
        self.note(changed)
    }

    #[inline(always)]
    fn implied(&mut self, op: Op, bus: &mut impl Bus) {
        match op {
            Op::Asl | Op::Lsr | Op::Rol | Op::Ror => self.a = self.modify(op, self.a),
            Op::Inx => self.x = self.modify(Op::Inc, self.x),
            Op::Iny => self.y = self.modify(Op::Inc, self.y),
            Op::Dex => self.x = self.modify(Op::Dec, self.x),
            Op::Dey => self.y = self.modify(Op::Dec, self.y),
            Op::Tax => self.x = self.note(self.a),
            Op::Tay => self.y = self.note(self.a),
            Op::Txa => self.a = self.note(self.x),
            Op::Tya => self.a = self.note(self.y),
            Op::Tsx => self.x = self.note(self.s),
            Op::Txs => self.s = self.x,
            Op::Clc | Op::Sec => self.carry = (op == Op::Sec).into(),
            Op::Cld | Op::Sed => self.decimal = (op == Op::Sed).into(),
            Op::Cli | Op::Sei => self.no_interrupts = (op == Op::Sei).into(),
            Op::Clv => self.overflow = 0,
            Op::Pha => self.push(bus, self.a),
            Op::Php => self.push(bus, self.status()),
            Op::Pla => {
                let [value] = self.pull(bus);
                self.a = self.note(value);
            }
            Op::Plp => {
                let [status] = self.pull(bus);
                self.set_status(status);
            }
            Op::Rts => {
                self.pc = u16::from_le_bytes(self.pull(bus));
                self.fetch(bus);
            }
            Op::Rti => {
                let [status, low, high] = self.pull(bus);
                self.set_status(status);
                self.pc = u16::from_le_bytes([low, high]);
            }
            Op::Brk => {
                self.fetch(bus);
                self.push_pc(bus);
                self.push(bus, self.status());
                (self.no_interrupts, self.pc) = (1, word(bus, BREAK_VECTOR));
            }
            Op::Jam => self.pc = self.pc.wrapping_sub(1),
            _ => {}
        }
    }

    #[inline(always)]
    fn branch(&mut self, op: Op, bus: &mut impl Bus) {
        let offset = self.fetch(bus) as i8;
        let (flag, wanted) = match op {
            Op::Bcc | Op::Bcs => (self.carry != 0, op == Op::Bcs),
            Op::Bvc | Op::Bvs => (self.overflow != 0, op == Op::Bvs),
            Op::Bne | Op::Beq => (self.result as u8 == 0, op == Op::Beq),
            _ => (self.result & NEGATIVE != 0, op == Op::Bmi),
        };
        if flag == wanted {
            let target = self.pc.wrapping_add_signed(offset.into());
            bus.spend(1 + u32::from(crosses_page(self.pc, target)));
            self.pc = target;
        }
    }

    fn call(&mut self, bus: &mut impl Bus) {
        let low = self.fetch(bus);
        bus.read(self.stack_top());
        self.push_pc(bus);
        self.pc = u16::from_le_bytes([low, self.fetch(bus)]);
    }

    fn stack_top(&self) -> u16 {
        STACK_PAGE | u16::from(self.s)
    }

    fn push(&mut self, bus: &mut impl Bus, value: u8) {
        bus.write(self.stack_top(), value);
        self.s = self.s.wrapping_sub(1);
    }

    fn push_pc(&mut self, bus: &mut impl Bus) {
        self.pc.to_be_bytes().into_iter().for_each(|byte| self.push(bus, byte));
    }

    fn pull<const COUNT: usize>(&mut self, bus: &mut impl Bus) -> [u8; COUNT] {
        bus.read(self.stack_top());
        std::array::from_fn(|_| {
            self.s = self.s.wrapping_add(1);
            bus.read(self.stack_top())
        })
    }

    /// Sets the zero and negative flags by `value`.
    fn note(&mut self, value: u8) -> u8 {
        self.result = value.into();
        value
    }

    fn compare(&mut self, register: u8, value: u8) -> u8 {
        self.carry = (register >= value).into();
        self.note(register.wrapping_sub(value))
    }

    fn add(&mut self, value: u8) {
        let sum = u16::from(self.a) + u16::from(value) + u16::from(self.carry);
        self.finish_sum(sum as u8, value, sum > 0xFF);
    }

    /// Adds or subtracts in decimal mode. It works on the numbers that the digits stand for, which
    /// gives Stella's results (and not the hardware's) for the digits A to F.
    fn decimal_sum(&mut self, op: Op, value: u8) {
        let number = |digits: u8| i16::from(digits >> 4) * 10 + i16::from(digits & 15);
        let digits = |number: u8| number % 100 / 10 * 16 + number % 10;
        let carry = i16::from(self.carry);
        if op == Op::Adc {
            let sum = number(self.a) + number(value) + carry;
            return self.finish_sum(digits(sum as u8), value, sum > 99);
        }
        let difference = match number(self.a) - number(value) - (1 - carry) {
            difference @ 0.. => digits(difference as u8),
            difference @ -100.. => digits((difference + 100) as u8),
            difference => number((difference + 100) as u8) as u8,
        };
        self.finish_sum(difference, value, i16::from(self.a) + carry > i16::from(value));
    }

    fn finish_sum(&mut self, sum: u8, addend: u8, carry: bool) {
        self.overflow = ((self.a ^ sum) & (addend ^ sum)) >> 7;
        self.carry = carry.into();
        self.a = self.note(sum);
    }

    fn status(&self) -> u8 {
        let (negative, zero) = (self.result & NEGATIVE != 0, self.result as u8 == 0);
        let arithmetic =
            u8::from(negative) << 7 | self.overflow << 6 | u8::from(zero) << 1 | self.carry;
        arithmetic | ALWAYS_SET | self.decimal << 3 | self.no_interrupts << 2
    }

    fn set_status(&mut self, status: u8) {
        self.result = u16::from_le_bytes([!status & 2, status & 0x80]);
        [self.carry, self.no_interrupts, self.decimal, self.overflow] =
            [0, 2, 3, 6].map(|bit| status >> bit & 1);
    }
}

#[inline(always)]
fn word(bus: &mut impl Bus, address: u16) -> u16 {
    u16::from_le_bytes([bus.read(address), bus.read(address.wrapping_add(1))])
}

pub fn crosses_page(from: u16, to: u16) -> bool {
    from >> 8 != to >> 8
}
