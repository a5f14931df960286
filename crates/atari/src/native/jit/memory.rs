//! Compiled reads and writes. Each gives `None`, having emitted nothing that matters, if it is
//! always the interpreter's job.

use dynasmrt::x64::Rq;
use dynasmrt::{DynasmApi, DynasmLabelApi};

use super::emitter::{CYCLE, Emitter, Site};
use crate::native::board::Chip;
use crate::native::cartridge::{BANK, Scheme};
use crate::native::cpu::crosses_page;
use crate::native::cpu::opcodes::{Mode, Op};
use crate::native::riot::{LONGEST_WAIT, Timer};
use crate::native::tia::CYCLES_A_LINE;
use crate::native::tia::registers::{USED_BITS, VBLANK, VSYNC, WSYNC};

pub const A: Rq = Rq::RBX;
pub const X: Rq = Rq::RSI;
pub const Y: Rq = Rq::RDI;
/// This register holds the operand, and before that its address.
pub const OPERAND: Rq = Rq::RCX;

const RAM: i32 = field!(ram);
/// The most cycles of waiting that are skipped at once, so that the clock stays in range.
const LONGEST_SKIP: i32 = 4000;

impl Emitter<'_> {
    pub fn read(&mut self, into: Rq) -> Option<()> {
        let Site { instruction, operand, .. } = self.site;
        match instruction.mode {
            Mode::Imm => asm!(self; mov Rd(into), operand.into()),
            Mode::Zp | Mode::Abs => self.read_at(operand, into)?,
            Mode::IndX | Mode::IndY => {
                self.address_to_ecx()?;
                self.read_anywhere(into);
            }
            _ => self.read_indexed(into)?,
        }
        Some(())
    }

    pub fn write(&mut self, from: Rq) -> Option<()> {
        let Site { instruction, operand, .. } = self.site;
        match (instruction.mode, Chip::at(operand)) {
            (Mode::Zp | Mode::Abs, Chip::Tia) => {
                self.bail_in_overtime();
                if operand % 64 == u16::from(VBLANK) {
                    self.expect_same_paddle_ground(from);
                }
                self.write_at(operand, from)?;
            }
            (Mode::Zp | Mode::Abs, _) => self.write_at(operand, from)?,
            (Mode::ZpX | Mode::ZpY | Mode::AbsX | Mode::AbsY, Chip::Ram) => {
                let (index, start) = (self.index(), i32::from(operand % 128));
                self.usually(
                    128 - start,
                    move |this| this.write_anywhere(from),
                    |this| {
                        asm!(this; mov [board + Rq(index) + RAM + start], Rb(from));
                    },
                );
            }
            _ => {
                self.address_to_ecx()?;
                self.write_anywhere(from);
            }
        }
        Some(())
    }

    /// Emits a read-modify-write. The code that `change` emits must work on `OPERAND`, and keep
    /// `rax`.
    pub fn modify(&mut self, change: impl FnOnce(&mut Self)) -> Option<()> {
        let Site { instruction, operand, .. } = self.site;
        if let Mode::Zp | Mode::Abs = instruction.mode {
            match Chip::at(operand) {
                Chip::Ram => {}
                Chip::Tia if operand % 64 >= WSYNC.into() => self.bail_in_overtime(),
                _ => return None,
            }
            self.read_at(operand, OPERAND)?;
            change(self);
            return self.write_at(operand, OPERAND);
        }
        self.address_to_ecx()?;
        let bail = self.bail();
        self.test_for_ram();
        asm!(self; jne =>bail; and ecx, 127; lea rax, [board + rcx + RAM]; movzx ecx, BYTE [rax]);
        change(self);
        asm!(self; mov [rax], cl);
        Some(())
    }

    pub fn push(&mut self, from: Rq) {
        let done = self.code.new_dynamic_label();
        // Many games point the stack at the TIA, to switch objects on with PHP.
        let to_tia = self.cold_path(move |this| {
            asm!(this; mov ecx, r10d);
            this.write_tia_at_ecx(from);
            asm!(this; jmp =>done);
        });
        asm!(self
            ; test s_byte, s_byte ; jns =>to_tia
            ; mov [board + s + RAM - 128], Rb(from)
            ; =>done ; dec s_byte
        );
    }

    /// Emits PLA. It handles the TIA's addresses too, since games that push to the TIA pull from it
    /// to put the stack pointer back.
    pub fn pull_to_a(&mut self) {
        let (done, bail) = (self.code.new_dynamic_label(), self.bail());
        let from_tia = self.cold_path(move |this| {
            asm!(this; lea ecx, [s + 1 - 8]; test ecx, 0x88; jnz =>bail; and ecx, 7);
            this.read_pin_at_ecx(A);
            asm!(this; jmp =>done);
        });
        asm!(self
            ; lea eax, [s - 0x80] ; cmp eax, 0x7E ; ja =>from_tia
            ; movzx a, BYTE [board + s + RAM - 127]
            ; =>done ; inc s
        );
    }

    /// Exits to the interpreter unless the stack pointer is from `least` to `most`.
    pub fn expect_stack(&mut self, least: i32, most: i32) {
        let bail = self.bail();
        asm!(self; lea eax, [s - least]; cmp eax, most - least; ja =>bail);
    }

    fn read_at(&mut self, address: u16, into: Rq) -> Option<()> {
        let low = i32::from(address % 128);
        match Chip::at(address) {
            Chip::Ram => asm!(self; movzx Rd(into), BYTE [board + RAM + low]),
            Chip::Cartridge if self.cartridge.ram_ports()[1].contains(&(address & 0xFFF)) => {
                asm!(self; movzx Rd(into), BYTE [board + field!(extra_ram) + low]);
            }
            Chip::Cartridge if self.cartridge.is_plain(address) => {
                if let Some(windows) = self.known_windows() {
                    asm!(self; mov Rd(into), self.cartridge.rom[windows.offset(address)].into());
                } else {
                    asm!(self; mov ecx, address.into());
                    self.look_up_window();
                    asm!(self; movzx Rd(into), BYTE [rom + r12]);
                }
            }
            Chip::Tia if address & 8 != 0 => {
                asm!(self; mov ecx, low % 8);
                self.read_pin_at_ecx(into);
            }
            Chip::Riot if address & 4 == 0 => {
                asm!(self; movzx Rd(into), BYTE [board + field!(controls.ports) + low % 4]);
            }
            Chip::Riot => self.read_timer(address & 1 != 0, into),
            Chip::Cartridge | Chip::Tia => return None,
        }
        Some(())
    }

    fn write_at(&mut self, address: u16, from: Rq) -> Option<()> {
        let low = i32::from(address % 128);
        match Chip::at(address) {
            Chip::Ram => asm!(self; mov [board + RAM + low], Rb(from)),
            Chip::Cartridge if self.cartridge.ram_ports()[0].contains(&(address & 0xFFF)) => {
                asm!(self; mov [board + field!(extra_ram) + low], Rb(from));
            }
            Chip::Tia if low % 64 == i32::from(WSYNC) => self.wait_for_line_end(),
            Chip::Tia if low % 64 > i32::from(VSYNC) => self.record(low % 64, from),
            Chip::Riot if address & 0x14 == 0x14 => {
                self.set_timer(Timer::new(0, address, 0).shift, from)
            }
            _ => return None,
        }
        Some(())
    }

    /// Emits an indexed read. Most tables lie within one page of one chip, so the base address says
    /// where to look.
    fn read_indexed(&mut self, into: Rq) -> Option<()> {
        let (base, index) = (self.site.operand, self.index());
        let otherwise = move |this: &mut Self| this.read_anywhere(into);
        let start = i32::from(base % 128);
        match (Chip::at(base), self.known_windows()) {
            (Chip::Ram, _) => self.usually(128 - start, otherwise, |this| {
                asm!(this; movzx Rd(into), BYTE [board + Rq(index) + RAM + start]);
            }),
            (Chip::Tia, _) if base & 8 != 0 => self.usually(8 - start % 8, otherwise, |this| {
                asm!(this; lea ecx, [Rq(index) + start % 8]);
                this.read_pin_at_ecx(into);
            }),
            (Chip::Cartridge, Some(windows)) => {
                let plain = (base..=base | 0xFF).take_while(|&at| self.cartridge.is_plain(at));
                self.usually(plain.count() as i32, otherwise, |this| {
                    asm!(this; movzx Rd(into), BYTE [rom + Rq(index) + windows.offset(base) as i32]);
                });
            }
            _ => {
                self.address_to_ecx()?;
                otherwise(self);
            }
        }
        Some(())
    }

    /// Runs `quick` if the index is below `limit`, and else `general` with the address in `ecx`.
    fn usually(
        &mut self,
        limit: i32,
        general: impl FnOnce(&mut Self) + 'static,
        quick: impl FnOnce(&mut Self),
    ) {
        let done = self.code.new_dynamic_label();
        if limit < 256 {
            let beyond = self.cold_path(move |this| {
                this.address_to_ecx();
                general(this);
                asm!(this; jmp =>done);
            });
            asm!(self; cmp Rd(self.index()), limit; jae =>beyond);
        }
        quick(self);
        asm!(self; =>done);
    }

    fn index(&self) -> Rq {
        if let Mode::ZpX | Mode::AbsX | Mode::IndX = self.site.instruction.mode { X } else { Y }
    }

    /// Puts the operand's address in `ecx`. Where a page can be crossed, bit 8 of `eax` says if it
    /// was.
    fn address_to_ecx(&mut self) -> Option<()> {
        let (index, base) = (self.index(), i32::from(self.site.operand));
        match self.site.instruction.mode {
            Mode::ZpX | Mode::ZpY => asm!(self; lea ecx, [Rq(index) + base]; movzx ecx, cl),
            Mode::AbsX | Mode::AbsY => {
                asm!(self; lea eax, [Rq(index) + base % 256]; lea ecx, [Rq(index) + base])
            }
            Mode::IndX => {
                let bail = self.bail();
                asm!(self
                    ; lea ecx, [rsi + base - 128] ; movzx ecx, cl ; cmp ecx, 127 ; jae =>bail
                    ; movzx ecx, WORD [board + rcx + RAM]
                );
            }
            // The pointer is loaded by bytes, since a word would have to wait for a recent store to
            // either.
            Mode::IndY if (0x80..0xFF).contains(&base) => asm!(self
                ; movzx eax, BYTE [board + RAM + base - 128]
                ; movzx ecx, BYTE [board + RAM + base - 127]
                ; add eax, y ; shl ecx, 8 ; add ecx, eax
            ),
            _ => return None,
        }
        Some(())
    }

    /// Sets the zero flag if the address in `ecx` is in the RAM.
    fn test_for_ram(&mut self) {
        asm!(self; lea spare, [rcx - 0x80]; test spare, 0x1280);
    }

    /// Sets the carry flag if the address in `ecx` is plain ROM, and leaves in `spare` how far in.
    pub fn test_for_rom(&mut self) {
        let plain = self.cartridge.plain();
        asm!(self
            ; lea spare, [rcx - 0x1000 - i32::from(plain.start)] ; and spare, 0x1FFF
            ; cmp spare, plain.len() as i32
        );
    }

    fn read_anywhere(&mut self, into: Rq) {
        let (done, bail) = (self.code.new_dynamic_label(), self.bail());
        let not_rom = self.cold_path(move |this| {
            if let Some(port) = Some(this.cartridge.ram_ports()[1].start).filter(|&port| port > 0) {
                asm!(this
                    ; lea spare, [rcx - 0x1000 - i32::from(port)] ; test spare, 0x1F80 ; jnz >not_extra
                    ; and ecx, 127 ; movzx Rd(into), BYTE [board + rcx + field!(extra_ram)] ; jmp =>done
                    ; not_extra:
                );
            }
            this.test_for_ram();
            asm!(this; jne =>bail; and ecx, 127; movzx Rd(into), BYTE [board + rcx + RAM]; jmp =>done);
        });
        self.test_for_rom();
        asm!(self; jae =>not_rom);
        if let Scheme::E0 | Scheme::Fe = self.cartridge.scheme {
            self.look_up_window();
            asm!(self; movzx Rd(into), BYTE [rom + r12]);
        } else {
            let start = self.site.offset / BANK * BANK + usize::from(self.cartridge.plain().start);
            asm!(self; movzx Rd(into), BYTE [rom + r12 + start as i32]);
        }
        asm!(self; =>done);
        if self.site.instruction.mode.can_cross_page() {
            asm!(self; and eax, 0x100; shl eax, 8; add clock, rax);
        }
    }

    fn write_anywhere(&mut self, from: Rq) {
        let (done, bail) = (self.code.new_dynamic_label(), self.bail());
        let not_tia = self.cold_path(move |this| {
            this.test_for_ram();
            asm!(this; jne =>bail; and ecx, 127; mov [board + rcx + RAM], Rb(from); jmp =>done);
        });
        asm!(self; test ecx, 0x1080; jnz =>not_tia);
        self.write_tia_at_ecx(from);
        asm!(self; =>done);
    }

    /// Appends a write to the TIA's write log.
    fn record(&mut self, register: i32, from: Rq) {
        asm!(self; lea eax, [clock + self.site.pending]; and eax, -CYCLE);
        match USED_BITS[register as usize] {
            0 => asm!(self; add eax, register * 256),
            0xFF => asm!(self; lea eax, [rax + Rq(from) + register * 256]),
            bits => asm!(self; lea eax, [rax + Rq(from) + register * 256]; and al, bits as i8),
        }
        asm!(self; mov [write_log], eax; add write_log, 4);
    }

    /// Emits a write to the TIA's address in `ecx`. `from` may be any register but `rcx` and
    /// `spare`.
    fn write_tia_at_ecx(&mut self, from: Rq) {
        let bail = self.bail();
        self.bail_in_overtime();
        asm!(self
            ; and ecx, 63 ; cmp ecx, WSYNC.into() ; jbe =>bail
            ; lea r12, [->used_bits] ; movzx spare, BYTE [r12 + rcx] ; and spare, Rd(from)
            ; shl ecx, 8 ; add ecx, spare
            ; lea spare, [clock + self.site.pending] ; and spare, -CYCLE ; add ecx, spare
            ; mov [write_log], ecx ; add write_log, 4
        );
    }

    fn cycle_to_eax(&mut self) {
        asm!(self; lea eax, [clock + self.site.pending]; shr eax, 16);
    }

    fn read_pin_at_ecx(&mut self, into: Rq) {
        let last_fetched = self.cartridge.rom[self.site.next() - 1];
        self.cycle_to_eax();
        asm!(self
            ; mov [board + field!(last_tia_access)], eax
            ; cmp [board + rcx * 4 + field!(controls.high_after)], eax
            ; sbb eax, eax ; and eax, 0x80
            ; lea Rd(into), [rax + i32::from(last_fetched & 0x3F)]
        );
    }

    fn wait_for_line_end(&mut self) {
        const LINE: i32 = CYCLES_A_LINE as i32;
        self.cycle_to_eax();
        asm!(self
            ; mov [board + field!(last_tia_access)], eax
            ; add eax, LINE - 1 ; imul eax, eax, (1 << 22) / LINE + 1 ; shr eax, 22
            ; imul eax, eax, LINE * CYCLE
            ; add ebp, self.site.pending ; movzx ebp, bp ; add ebp, eax
        );
        self.site.pending = 0;
    }

    fn expect_same_paddle_ground(&mut self, vblank: Rq) {
        let bail = self.bail();
        asm!(self; mov eax, Rd(vblank); shr eax, 7; cmp eax, [board + field!(controls.grounded)]; jne =>bail);
    }

    fn set_timer(&mut self, shift: u32, count: Rq) {
        self.bail_in_overtime();
        self.cycle_to_eax();
        asm!(self
            ; imul ecx, Rd(count), 1 << shift ; add eax, ecx
            ; mov [board + field!(timer.expiry)], eax
            ; mov DWORD [board + field!(timer.shift)], shift as i32
            ; mov DWORD [board + field!(timer.noticed_after)], 0
        );
    }

    /// Reads INTIM or TIMINT. The interpreter takes over once the timer has run out.
    fn read_timer(&mut self, flag: bool, into: Rq) {
        self.count_to_eax();
        self.skip_waiting(flag);
        if flag { asm!(self; xor Rd(into), Rd(into)) } else { asm!(self; mov Rd(into), eax) }
    }

    /// Puts the timer's count in `eax`, its shift in `cl`, and its remaining cycles in `spare`.
    fn count_to_eax(&mut self) {
        let bail = self.bail();
        self.cycle_to_eax();
        asm!(self
            ; mov spare, [board + field!(timer.expiry)] ; sub spare, eax
            ; cmp spare, LONGEST_WAIT as i32 ; jae =>bail
            ; mov ecx, [board + field!(timer.shift)]
            ; mov eax, spare ; shr eax, cl ; movzx eax, al
        );
    }

    /// If this read and a branch back to it are the whole of a loop, jumps over the turns that are
    /// sure to go round again. It comes after [`Self::count_to_eax`].
    fn skip_waiting(&mut self, flag: bool) {
        let (site, branch) = (self.site, Site::at(self.cartridge, self.site.next(), 0));
        let in_one_page = !crosses_page(site.offset as u16, branch.next() as u16);
        let plain = (branch.offset..branch.next()).all(|at| self.cartridge.is_plain(at as u16));
        if !in_one_page || !plain || branch.operand as i8 != -5 {
            return;
        }
        let loads = matches!(site.instruction.op, Op::Lda | Op::Ldx | Op::Ldy);
        match (branch.instruction.op, flag) {
            (Op::Bne, false) if loads => asm!(self
                ; test eax, eax ; jz >last_turn
                ; shr spare, cl ; dec spare ; shl spare, cl
            ),
            (Op::Bpl, false) if loads || site.instruction.op == Op::Bit => {
                asm!(self; test al, al; js >last_turn)
            }
            (Op::Bpl, true) if loads || site.instruction.op == Op::Bit => {}
            _ => return,
        }
        const TURN: i32 = 7;
        asm!(self
            ; mov ecx, LONGEST_SKIP ; cmp spare, ecx ; cmovb ecx, spare
            ; imul ecx, ecx, (1 << 16) / TURN ; shr ecx, 16
            ; imul ecx, ecx, TURN * CYCLE + 2 ; add clock, rcx
        );
        self.count_to_eax();
        asm!(self; last_turn:);
    }
}
