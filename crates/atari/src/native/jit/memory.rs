//! Compiled reads and writes. Each gives `None`, having emitted nothing that matters, if it is
//! always the interpreter's job.

use dynasmrt::DynamicLabel;

use super::backend::{Arithmetic, Chips, Control, Memory, RAM, Register, ZERO_PAGE};
use super::emitter::{Emitter, Site};
use crate::native::board::Chip;
use crate::native::cartridge::{BANK, Scheme};
use crate::native::cpu::opcodes::Mode;
use crate::native::riot::Timer;
use crate::native::tia::CYCLES_A_LINE;
use crate::native::tia::registers::{USED_BITS, VBLANK, VSYNC, WSYNC};

/// The lines in one cycle, with [`LINE_BITS`] bits after the point. Multiplying by it divides any
/// cycle before overtime exactly.
pub const LINES_A_CYCLE: i32 = (1 << LINE_BITS) / CYCLES_A_LINE as i32 + 1;
pub const LINE_BITS: u8 = 22;

impl Emitter<'_> {
    pub fn read(&mut self, into: Register) -> Option<()> {
        let Site { instruction, operand, .. } = self.site;
        match instruction.mode {
            Mode::Imm => self.set(into, operand as u8),
            Mode::Zp | Mode::Abs => self.read_at(operand, into)?,
            Mode::IndX | Mode::IndY => {
                self.find_address()?;
                self.read_anywhere(into);
            }
            _ => self.read_indexed(into)?,
        }
        Some(())
    }

    pub fn write(&mut self, from: Register) -> Option<()> {
        let Site { instruction, operand, .. } = self.site;
        match (instruction.mode, Chip::at(operand)) {
            (Mode::Zp | Mode::Abs, Chip::Tia) => {
                self.bail_in_overtime();
                if operand % 64 == u16::from(VBLANK) {
                    let bail = self.bail();
                    self.jump_if_paddle_ground_changes(from, bail);
                }
                self.write_at(operand, from)?;
            }
            (Mode::Zp | Mode::Abs, _) => self.write_at(operand, from)?,
            (Mode::ZpX | Mode::ZpY | Mode::AbsX | Mode::AbsY, Chip::Ram) => {
                let (index, start) = (self.index(), i32::from(operand % 128));
                self.usually(
                    128 - start,
                    move |this| this.write_anywhere(from),
                    |this| this.write_board_indexed(index, RAM + start, from),
                );
            }
            _ => {
                self.find_address()?;
                self.write_anywhere(from);
            }
        }
        Some(())
    }

    /// Emits a read-modify-write. The code that `change` emits must work on `Operand`, and keep
    /// `Scratch`.
    pub fn modify(&mut self, change: impl FnOnce(&mut Self)) -> Option<()> {
        let Site { instruction, operand, .. } = self.site;
        if let Mode::Zp | Mode::Abs = instruction.mode {
            match Chip::at(operand) {
                Chip::Ram => {}
                Chip::Tia if operand % 64 >= WSYNC.into() => self.bail_in_overtime(),
                _ => return None,
            }
            self.read_at(operand, Register::Operand)?;
            change(self);
            return self.write_at(operand, Register::Operand);
        }
        self.find_address()?;
        let bail = self.bail();
        self.jump_unless_ram(bail);
        self.modify_ram(change);
        Some(())
    }

    /// Emits a push. Many games point the stack at the TIA, to switch objects on with PHP.
    pub fn push(&mut self, from: Register) {
        self.either(
            |this, to_tia| this.write_stack(from, to_tia),
            move |this, _| {
                this.address_from_stack_pointer();
                this.write_tia(from);
            },
        );
        self.lower_stack_pointer();
    }

    /// Emits PLA. It handles the TIA's addresses too, since games that push to the TIA pull from it
    /// to put the stack pointer back.
    pub fn pull_to_a(&mut self) {
        let bail = self.bail();
        self.either(
            |this, from_tia| {
                this.jump_unless_stack_within(0x80, 0xFE, from_tia);
                this.peek_stack();
            },
            move |this, _| {
                this.pin_above_stack_pointer(bail);
                this.read_tia(Register::A);
            },
        );
        self.raise_stack_pointer();
    }

    fn read_at(&mut self, address: u16, into: Register) -> Option<()> {
        let low = i32::from(address % 128);
        match Chip::at(address) {
            Chip::Ram => self.read_board(into, RAM + low),
            Chip::Cartridge if self.cartridge.ram_ports()[1].contains(&(address & 0xFFF)) => {
                self.read_board(into, field!(extra_ram) + low);
            }
            Chip::Cartridge if self.cartridge.is_plain(address) => {
                if let Some(windows) = self.known_windows() {
                    self.set(into, self.cartridge.rom[windows.offset(address)]);
                } else {
                    self.set_address(address.into());
                    self.read_through_window(into);
                }
            }
            Chip::Tia if address & 8 != 0 => {
                self.set_address(low % 8);
                self.read_tia(into);
            }
            Chip::Riot if address & 4 == 0 => {
                self.read_board(into, field!(controls.ports) + low % 4);
            }
            Chip::Riot => self.read_timer(address & 1 != 0, into),
            Chip::Cartridge | Chip::Tia => return None,
        }
        Some(())
    }

    fn write_at(&mut self, address: u16, from: Register) -> Option<()> {
        let (low, register) = (i32::from(address % 128), address as u8 % 64);
        match Chip::at(address) {
            Chip::Ram => self.write_board(RAM + low, from),
            Chip::Cartridge if self.cartridge.ram_ports()[0].contains(&(address & 0xFFF)) => {
                self.write_board(field!(extra_ram) + low, from);
            }
            Chip::Tia if register == WSYNC => {
                self.wait_for_line_end();
                self.site.pending = 0;
            }
            Chip::Tia if register > VSYNC => {
                self.record(register, USED_BITS[usize::from(register)], from);
            }
            Chip::Riot if address & 0x14 == 0x14 => {
                self.bail_in_overtime();
                self.set_timer(Timer::new(0, address, 0).shift, from);
            }
            _ => return None,
        }
        Some(())
    }

    /// Emits an indexed read. Most tables lie within one page of one chip, so the base address says
    /// where to look.
    fn read_indexed(&mut self, into: Register) -> Option<()> {
        let (base, index) = (self.site.operand, self.index());
        let otherwise = move |this: &mut Self| this.read_anywhere(into);
        let start = i32::from(base % 128);
        match (Chip::at(base), self.known_windows()) {
            (Chip::Ram, _) => self.usually(128 - start, otherwise, |this| {
                this.read_board_indexed(into, index, RAM + start);
            }),
            (Chip::Tia, _) if base & 8 != 0 => self.usually(8 - start % 8, otherwise, |this| {
                this.address_from_index(index, start % 8);
                this.read_tia(into);
            }),
            (Chip::Cartridge, Some(windows)) => {
                let plain = (base..=base | 0xFF).take_while(|&at| self.cartridge.is_plain(at));
                self.usually(plain.count() as i32, otherwise, |this| {
                    this.read_rom_indexed(into, index, windows.offset(base) as i32);
                });
            }
            _ => {
                self.find_address()?;
                otherwise(self);
            }
        }
        Some(())
    }

    /// Runs `quick` if the index is below `limit`, and else `general` on the operand's address.
    fn usually(
        &mut self,
        limit: i32,
        general: impl FnOnce(&mut Self) + 'static,
        quick: impl FnOnce(&mut Self),
    ) {
        if limit >= 256 {
            return quick(self);
        }
        self.either(
            |this, beyond| {
                this.jump_unless_below(this.index(), limit, beyond);
                quick(this);
            },
            |this, _| {
                this.find_address();
                general(this);
            },
        );
    }

    fn index(&self) -> Register {
        match self.site.instruction.mode {
            Mode::ZpX | Mode::AbsX | Mode::IndX => Register::X,
            _ => Register::Y,
        }
    }

    /// Computes the operand's address. Where a page can be crossed, bit 8 of `Scratch` says if it
    /// was.
    fn find_address(&mut self) -> Option<()> {
        let (index, base) = (self.index(), i32::from(self.site.operand));
        match self.site.instruction.mode {
            Mode::ZpX | Mode::ZpY => self.address_in_zero_page(index, base),
            Mode::AbsX | Mode::AbsY => self.address_absolute(index, base),
            Mode::IndX => {
                let bail = self.bail();
                self.address_indirect_x(base, bail);
            }
            Mode::IndY if (0x80..0xFF).contains(&base) => self.address_indirect_y(ZERO_PAGE + base),
            _ => return None,
        }
        Some(())
    }

    fn read_anywhere(&mut self, into: Register) {
        // Both paths share this exit, so it is made before they part.
        self.bail();
        self.either(
            |this, not_rom| {
                this.jump_unless_rom(not_rom);
                this.read_rom(into);
            },
            move |this, done| this.read_either_ram(into, done),
        );
        if self.site.instruction.mode.can_cross_page() {
            self.charge_page_crossing();
        }
    }

    fn read_rom(&mut self, into: Register) {
        if let Scheme::E0 | Scheme::Fe = self.cartridge.scheme {
            self.read_through_window(into);
        } else {
            let start = self.site.offset / BANK * BANK + usize::from(self.cartridge.plain().start);
            self.read_plain_rom(into, start as i32);
        }
    }

    /// Reads the cartridge's RAM or the console's, and leaves other addresses to the interpreter.
    fn read_either_ram(&mut self, into: Register, done: DynamicLabel) {
        let bail = self.bail();
        if self.cartridge.has_ram() {
            let not_extra = self.code.new_dynamic_label();
            self.jump_unless_extra_ram(self.cartridge.ram_ports()[1].start.into(), not_extra);
            self.read_ram(into, field!(extra_ram));
            self.jump(done);
            self.place(not_extra);
        }
        self.jump_unless_ram(bail);
        self.read_ram(into, RAM);
    }

    fn write_anywhere(&mut self, from: Register) {
        let bail = self.bail();
        self.either(
            |this, not_tia| {
                this.jump_unless_tia(not_tia);
                this.write_tia(from);
            },
            move |this, _| {
                this.jump_unless_ram(bail);
                this.write_ram(from);
            },
        );
    }

    /// Emits a write to the TIA at the address.
    fn write_tia(&mut self, from: Register) {
        let bail = self.bail();
        self.bail_in_overtime();
        self.record_at_address(from, bail);
    }

    /// Emits a read of the TIA's pin whose number is the address.
    fn read_tia(&mut self, into: Register) {
        let last_fetched = self.cartridge.rom[self.site.next() - 1];
        self.read_pin(into, last_fetched & 0x3F);
    }
}
