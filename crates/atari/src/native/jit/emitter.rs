//! The layout of the compiled code, the ways in and out of it, and its jumps.

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi, VecAssembler};

use super::backend::Control;
use super::executable::Executable;
use super::{Entry, host};
use crate::native::board::Setup;
use crate::native::cartridge::{BANK, Cartridge, LARGEST_ROM, SLICE, Scheme, Windows};
use crate::native::cpu::opcodes::{INSTRUCTIONS, Instruction, Mode, Op};
use crate::native::tia::registers::USED_BITS;

/// One cycle, in the units of the clock. An instruction is one unit.
pub const CYCLE: i32 = 1 << 16;

/// Where the code for one byte of the ROM starts.
#[derive(Clone, Copy)]
struct CodeStart {
    /// The offset in the compiled code.
    at: usize,
    /// The time that is not yet added to the clock there.
    pending: i32,
}

/// The instruction that is being compiled.
#[derive(Clone, Copy)]
pub struct Site {
    /// The instruction's offset in the ROM.
    pub offset: usize,
    pub instruction: Instruction,
    pub operand: u16,
    /// The time not yet added to the clock, before the instruction and then during it.
    /// Adding only at jumps saves most instructions an addition.
    pub pending_before: i32,
    pub pending: i32,
    bail: Option<DynamicLabel>,
}

type ColdPath<'a> = Box<dyn FnOnce(&mut Emitter<'a>) + 'a>;

pub struct Emitter<'a> {
    pub code: VecAssembler<host::Relocation>,
    pub cartridge: &'a Cartridge,
    pub site: Site,
    /// The cycle from which the code may not write to the TIA or jump back.
    pub overtime: i32,
    /// The size of the pieces of ROM that are mapped whole. The origin is the current one's address.
    pub unit: usize,
    labels: Vec<DynamicLabel>,
    /// This has an entry for each byte of the ROM, which is `None` until that is compiled.
    starts: Vec<Option<CodeStart>>,
    /// The bytes that direct jumps may lead to. No time is pending at them.
    targets: Vec<bool>,
    /// The cold paths, which seldom run and so are placed after the rest.
    cold_paths: Vec<(Site, ColdPath<'a>)>,
}

impl<'a> Emitter<'a> {
    pub fn new(setup: &'a Setup) -> Self {
        let (cartridge, mut code) = (&setup.cartridge, VecAssembler::new(0));
        let size = cartridge.size();
        Self {
            labels: (0..size).map(|_| code.new_dynamic_label()).collect(),
            code,
            cartridge,
            site: Site::at(cartridge, 0, 0),
            overtime: setup.properties.overtime() as i32,
            unit: if cartridge.scheme == Scheme::E0 { SLICE } else { BANK },
            starts: vec![None; size],
            targets: vec![false; size],
            cold_paths: Vec::new(),
        }
    }

    pub fn compile(mut self) -> Option<(Executable, Vec<Entry>)> {
        self.enter();
        self.jump_to_address();
        let leave = self.code.offset().0;
        self.leave();
        for offset in 0..self.starts.len() {
            self.site = Site::at(self.cartridge, offset, 0);
            if let Some(target) = self.direct_target() {
                self.targets[target] = true;
            }
        }
        for offset in 0..self.starts.len() {
            if self.starts[offset].is_none() {
                self.chain(offset);
            }
            if host::HAS_SHORT_BRANCHES && (offset + 1) % self.unit == 0 {
                self.place_cold_paths();
            }
        }
        self.place_cold_paths();
        self.code.align(host::TABLE_ALIGNMENT, 0);
        self.code.global_label("used_bits");
        self.code.extend(USED_BITS);

        let code = Executable::new(&self.code.finalize().expect("every label is within reach"))?;
        let start = code.start();
        let entry = |offset: usize| {
            let uncompiled = CodeStart { at: leave, pending: 0 };
            let CodeStart { at, pending } =
                self.starts.get(offset).copied().flatten().unwrap_or(uncompiled);
            Entry { address: start as usize + at, pending: pending.into() }
        };
        let entries = (0..LARGEST_ROM).map(entry).collect();
        Some((code, entries))
    }

    fn place_cold_paths(&mut self) {
        while let Some((site, cold_path)) = self.cold_paths.pop() {
            self.site = site;
            cold_path(self);
        }
    }

    /// Compiles one instruction after another, so that real code lies together, until the unit
    /// ends or they fall in step with compiled ones.
    fn chain(&mut self, mut offset: usize) {
        let unit_end = (offset / self.unit + 1) * self.unit;
        self.site.pending = 0;
        while offset < unit_end {
            if let Some(CodeStart { pending, .. }) = self.starts[offset] {
                self.advance_clock_leaving(pending);
                return self.jump(self.labels[offset]);
            }
            if self.targets[offset] || self.site.pending > 1000 * CYCLE {
                self.advance_clock_leaving(0);
            }
            self.site = Site::at(self.cartridge, offset, self.site.pending);
            self.starts[offset] =
                Some(CodeStart { at: self.code.offset().0, pending: self.site.pending_before });
            self.place(self.labels[offset]);
            let next = self.site.next();
            let fetched_plainly =
                next <= unit_end && (offset..next).all(|at| self.cartridge.is_plain(at as u16));
            if !fetched_plainly || self.instruction().is_none() {
                self.leave_to_interpreter();
            }
            offset = next;
        }
        self.leave_at(offset as i32 - (unit_end - self.unit) as i32, self.site.pending);
    }

    pub fn advance_clock_leaving(&mut self, pending: i32) {
        if self.site.pending != pending {
            self.add_to_clock(self.site.pending - pending);
        }
        self.site.pending = pending;
    }

    /// Gives the distance from the origin to the current instruction.
    pub fn past_origin(&self) -> i32 {
        (self.site.offset % self.unit) as i32
    }

    fn leave_at(&mut self, past_origin: i32, pending: i32) {
        self.add_to_clock(pending);
        self.address_from_origin(past_origin);
        self.jump_to_leave();
    }

    fn leave_to_interpreter(&mut self) {
        self.leave_at(self.past_origin(), self.site.pending_before);
    }

    /// Gives a label that hands this instruction to the interpreter. Code must jump to it before
    /// changing anything.
    pub fn bail(&mut self) -> DynamicLabel {
        let label = self.site.bail.unwrap_or_else(|| self.cold_path(Self::leave_to_interpreter));
        *self.site.bail.insert(label)
    }

    pub fn cold_path(&mut self, emit: impl FnOnce(&mut Self) + 'a) -> DynamicLabel {
        let label = self.code.new_dynamic_label();
        let labelled = move |this: &mut Self| {
            this.place(label);
            emit(this);
        };
        self.cold_paths.push((self.site, Box::new(labelled)));
        label
    }

    /// Emits `usual`, which may jump to the label that it is given. That runs `rare` in place of
    /// the rest of `usual`. The label that `rare` is given follows both.
    pub fn either(
        &mut self,
        usual: impl FnOnce(&mut Self, DynamicLabel),
        rare: impl FnOnce(&mut Self, DynamicLabel) + 'a,
    ) {
        let done = self.code.new_dynamic_label();
        let otherwise = self.cold_path(move |this| {
            rare(this, done);
            this.jump(done);
        });
        usual(self, otherwise);
        self.place(done);
    }

    pub fn bail_in_overtime(&mut self) {
        let bail = self.bail();
        self.jump_in_overtime(bail);
    }

    /// Gives the windows as they are whenever this instruction runs, if that is known.
    pub fn known_windows(&self) -> Option<Windows> {
        match self.cartridge.scheme {
            Scheme::E0 => None,
            Scheme::Fe => Some(self.cartridge.windows_at_reset()),
            _ => Some(Windows::onto_banks([self.site.offset / BANK; 2])),
        }
    }

    /// Gives the byte of the ROM that this branch, jump or call leads to, if that is known.
    pub fn direct_target(&self) -> Option<usize> {
        let Site { offset, instruction, operand, .. } = self.site;
        match (instruction.op, instruction.mode) {
            (_, Mode::Rel) => {
                let target = self.site.next().checked_add_signed((operand as i8).into())?;
                (target / self.unit == offset / self.unit).then_some(target)
            }
            (Op::Jmp | Op::Jsr, Mode::Abs) if operand & 0x1000 != 0 => {
                Some(self.known_windows()?.offset(operand))
            }
            _ => None,
        }
    }

    pub fn place(&mut self, label: DynamicLabel) {
        self.code.dynamic_label(label);
    }

    pub fn label(&self, offset: usize) -> DynamicLabel {
        self.labels[offset]
    }

    /// Emits the jump of a JMP or JSR.
    pub fn jump_to_operand(&mut self) {
        self.advance_clock_leaving(0);
        let address = i32::from(self.site.operand);
        if let Some(target) = self.direct_target() {
            self.set_origin(address & -(self.unit as i32));
            self.jump(self.labels[target]);
        } else {
            self.set_address(address);
            self.jump_to_address();
        }
    }
}

impl Site {
    pub fn at(cartridge: &Cartridge, offset: usize, pending_before: i32) -> Self {
        let byte = |ahead: usize| cartridge.rom[(offset + ahead) % LARGEST_ROM];
        let instruction = INSTRUCTIONS[usize::from(byte(0))];
        let high = if instruction.mode.length() == 3 { byte(2) } else { 0 };
        let pending = pending_before + i32::from(instruction.cycles) * CYCLE + 1;
        let operand = u16::from_le_bytes([byte(1), high]);
        Self { offset, instruction, operand, pending_before, pending, bail: None }
    }

    pub fn next(&self) -> usize {
        self.offset + usize::from(self.instruction.mode.length())
    }
}
