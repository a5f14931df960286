//! The layout of the compiled code, the ways in and out of it, and its jumps.

use dynasmrt::mmap::MutableBuffer;
use dynasmrt::x64::X64Relocation;
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi, ExecutableBuffer, VecAssembler};

use super::Entry;
use crate::native::board::Setup;
use crate::native::cartridge::{BANK, Cartridge, LARGEST_ROM, SLICE, Scheme, Windows};
use crate::native::cpu::opcodes::{INSTRUCTIONS, Instruction, Mode, Op};
use crate::native::tia::registers::USED_BITS;

/// One cycle, in the units of the clock register.
pub const CYCLE: i32 = 1 << 16;

/// Where the code for one byte of the ROM starts.
#[derive(Clone, Copy)]
struct CodeStart {
    /// The offset in the compiled code.
    at: usize,
    /// The time that is not yet added to the clock register there.
    pending: i32,
}

/// The instruction that is being compiled.
#[derive(Clone, Copy)]
pub struct Site {
    /// The instruction's offset in the ROM.
    pub offset: usize,
    pub instruction: Instruction,
    pub operand: u16,
    /// The time not yet added to the clock register, before the instruction and then during it.
    /// Adding only at jumps saves most instructions an addition.
    pub pending_before: i32,
    pub pending: i32,
    bail: Option<DynamicLabel>,
}

type ColdPath<'a> = Box<dyn FnOnce(&mut Emitter<'a>) + 'a>;

pub struct Emitter<'a> {
    pub code: VecAssembler<X64Relocation>,
    pub cartridge: &'a Cartridge,
    pub site: Site,
    overtime: i32,
    /// The size of the pieces of ROM that are mapped whole. `origin` is the current one's address.
    unit: usize,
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
            overtime: setup.properties.overtime() as i32 * CYCLE,
            unit: if cartridge.scheme == Scheme::E0 { SLICE } else { BANK },
            starts: vec![None; size],
            targets: vec![false; size],
            cold_paths: Vec::new(),
        }
    }

    pub fn compile(mut self) -> Option<(ExecutableBuffer, Vec<Entry>)> {
        let leave = self.enter_and_leave();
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
        }
        while let Some((site, cold_path)) = self.cold_paths.pop() {
            self.site = site;
            cold_path(&mut self);
        }
        asm!(self; ->used_bits:; .bytes USED_BITS);

        let bytes = self.code.finalize().expect("every label is placed");
        let mut buffer = MutableBuffer::new(bytes.len()).ok()?;
        buffer.set_len(bytes.len());
        buffer.copy_from_slice(&bytes);
        let code = buffer.make_exec().ok()?;
        let entry = |offset: usize| {
            let uncompiled = CodeStart { at: leave, pending: 0 };
            let CodeStart { at, pending } =
                self.starts.get(offset).copied().flatten().unwrap_or(uncompiled);
            Entry { address: code.as_ptr() as usize + at, pending: pending.into() }
        };
        let entries = (0..LARGEST_ROM).map(entry).collect();
        Some((code, entries))
    }

    /// Gives the start of `leave`, which takes the program counter in `ecx`.
    fn enter_and_leave(&mut self) -> usize {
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
        self.jump_to_ecx();
        let leave = self.code.offset().0;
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
        leave
    }

    /// Compiles one instruction after another, so that real code lies together, until the unit
    /// ends or they fall in step with compiled ones.
    fn chain(&mut self, mut offset: usize) {
        let unit_end = (offset / self.unit + 1) * self.unit;
        self.site.pending = 0;
        while offset < unit_end {
            if let Some(CodeStart { pending, .. }) = self.starts[offset] {
                self.advance_clock_leaving(pending);
                return asm!(self; jmp =>self.labels[offset]);
            }
            if self.targets[offset] || self.site.pending > 1000 * CYCLE {
                self.advance_clock_leaving(0);
            }
            self.site = Site::at(self.cartridge, offset, self.site.pending);
            self.starts[offset] =
                Some(CodeStart { at: self.code.offset().0, pending: self.site.pending_before });
            asm!(self; =>self.labels[offset]);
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
            asm!(self; add clock, self.site.pending - pending);
        }
        self.site.pending = pending;
    }

    /// Gives the distance from `origin` to the current instruction.
    pub fn past_origin(&self) -> i32 {
        (self.site.offset % self.unit) as i32
    }

    fn leave_at(&mut self, past_origin: i32, pending: i32) {
        asm!(self; add clock, pending; lea ecx, [origin + past_origin]; jmp ->leave);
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
            asm!(this; =>label);
            emit(this);
        };
        self.cold_paths.push((self.site, Box::new(labelled)));
        label
    }

    pub fn bail_in_overtime(&mut self) {
        let bail = self.bail();
        asm!(self; cmp clock, self.overtime - self.site.pending; jge =>bail);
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

    pub fn label(&self, offset: usize) -> DynamicLabel {
        self.labels[offset]
    }

    /// Emits the jump of a JMP or JSR.
    pub fn jump_to_operand(&mut self) {
        self.advance_clock_leaving(0);
        let address = i32::from(self.site.operand);
        if let Some(target) = self.direct_target() {
            asm!(self; mov r15d, address & -(self.unit as i32); jmp =>self.labels[target]);
        } else {
            asm!(self; mov ecx, address);
            self.jump_to_ecx();
        }
    }

    /// Emits a jump to the address in `ecx`. No time may be pending.
    pub fn jump_to_ecx(&mut self) {
        asm!(self; test ch, 0x10; jz ->leave; mov r15d, ecx; and r15d, -(self.unit as i32));
        self.look_up_window();
        asm!(self
            ; shl r12d, size_of::<Entry>().ilog2() as i8
            ; sub clock, [entries + r12 + 8]
            ; jmp QWORD [entries + r12]
        );
    }

    /// Puts in `spare` the place in the ROM of the address in `ecx`, as [`Windows::offset`] does.
    pub fn look_up_window(&mut self) {
        asm!(self
            ; mov spare, ecx ; shr spare, 10 ; and spare, 15
            ; movzx spare, BYTE [board + r12 + field!(windows)] ; shl spare, 10
            ; xor spare, ecx ; and spare, -(SLICE as i32) ; xor spare, ecx
            ; and spare, LARGEST_ROM as i32 - 1
        );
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
