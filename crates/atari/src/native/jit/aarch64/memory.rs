//! Addresses, and the accesses to RAM and ROM, in AArch64.

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};

use super::{ADDRESS, ORIGIN, SCRATCH, SPARE, STACK_POINTER};
use crate::native::cartridge::LARGEST_ROM;
use crate::native::jit::backend::{Memory, RAM, Register, ZERO_PAGE};
use crate::native::jit::emitter::Emitter;

impl Emitter<'_> {
    /// Puts in `spare` the place in the ROM of the address, as `Windows::offset` does.
    pub(super) fn look_up_window(&mut self) {
        asm!(self
            ; ubfx spare, address, 10, 4 ; add spare64, board, spare64
            ; ldrb temp, [spare64, at!(windows)]
            ; and spare, address, 0x3FF ; orr spare, spare, temp, lsl 10
            ; and spare, spare, LARGEST_ROM as u32 - 1
        );
    }

    /// Jumps unless the address, in the bits of `mask`, is `start`.
    fn jump_unless_at(&mut self, start: i32, mask: u32, to: DynamicLabel) {
        self.add_constant(SPARE, ADDRESS, -start);
        self.mask_to_temp(SPARE, mask);
        asm!(self; b.ne =>to);
    }
}

impl Memory for Emitter<'_> {
    fn address_from_index(&mut self, index: Register, base: i32) {
        self.add_constant(ADDRESS, index, base);
    }

    fn address_in_zero_page(&mut self, index: Register, base: i32) {
        self.add_constant(ADDRESS, index, base);
        asm!(self; and address, address, 0xFF);
    }

    fn address_absolute(&mut self, index: Register, base: i32) {
        self.add_constant(SCRATCH, index, base % 256);
        self.add_constant(ADDRESS, index, base);
    }

    fn address_indirect_x(&mut self, base: i32, otherwise: DynamicLabel) {
        self.address_in_zero_page(Register::X, base - 128);
        asm!(self
            ; cmp address, 127 ; b.hs =>otherwise
            ; add temp64, board, address64 ; ldurh address, [temp64, RAM]
        );
    }

    fn address_indirect_y(&mut self, offset: i32) {
        asm!(self
            ; ldrb scratch, [board, offset as u32] ; ldrb address, [board, offset as u32 + 1]
            ; add scratch, scratch, y ; add address, scratch, address, lsl 8
        );
    }

    fn read_address(&mut self, offset: i32) {
        asm!(self; ldurh address, [board, offset]);
    }

    fn charge_page_crossing(&mut self) {
        asm!(self; add cycle, cycle, scratch, lsr 8);
    }

    fn jump_unless_below(&mut self, index: Register, limit: i32, to: DynamicLabel) {
        asm!(self; cmp WSP(index), limit as u32; b.hs =>to);
    }

    fn jump_unless_tia(&mut self, to: DynamicLabel) {
        self.mask_to_temp(ADDRESS, 0x1080);
        asm!(self; b.ne =>to);
    }

    fn jump_unless_ram(&mut self, to: DynamicLabel) {
        self.jump_unless_at(0x80, 0x1280, to);
    }

    fn jump_unless_extra_ram(&mut self, port: i32, to: DynamicLabel) {
        self.jump_unless_at(0x1000 + port, 0x1F80, to);
    }

    // It leaves in `spare` how far into the plain ROM the address is.
    fn jump_unless_rom(&mut self, to: DynamicLabel) {
        let plain = self.cartridge.plain();
        self.add_constant(SPARE, ADDRESS, -0x1000 - i32::from(plain.start));
        asm!(self; and spare, spare, 0x1FFF; cmp spare, plain.len() as u32 - 1; b.hi =>to);
    }

    fn read_board(&mut self, into: Register, offset: i32) {
        asm!(self; ldrb W(into), [board, offset as u32]);
    }

    fn write_board(&mut self, offset: i32, from: Register) {
        asm!(self; strb W(from), [board, offset as u32]);
    }

    fn read_board_indexed(&mut self, into: Register, index: Register, offset: i32) {
        asm!(self; add temp64, board, X(index); ldrb W(into), [temp64, offset as u32]);
    }

    fn write_board_indexed(&mut self, index: Register, offset: i32, from: Register) {
        asm!(self; add temp64, board, X(index); strb W(from), [temp64, offset as u32]);
    }

    fn read_ram(&mut self, into: Register, offset: i32) {
        asm!(self; and address, address, 127);
        self.read_board_indexed(into, Register::Operand, offset);
    }

    fn write_ram(&mut self, from: Register) {
        asm!(self; and address, address, 127);
        self.write_board_indexed(Register::Operand, RAM, from);
    }

    fn modify_ram(&mut self, change: impl FnOnce(&mut Self)) {
        asm!(self
            ; and address, address, 127 ; add scratch64, board, address64
            ; ldurb operand, [scratch64, RAM]
        );
        change(self);
        asm!(self; sturb operand, [scratch64, RAM]);
    }

    fn read_rom_indexed(&mut self, into: Register, index: Register, rom_offset: i32) {
        self.add_constant(SPARE, index, rom_offset);
        asm!(self; ldrb W(into), [rom, spare64]);
    }

    fn read_plain_rom(&mut self, into: Register, rom_offset: i32) {
        self.add_constant(SPARE, SPARE, rom_offset);
        asm!(self; ldrb W(into), [rom, spare64]);
    }

    fn read_through_window(&mut self, into: Register) {
        self.look_up_window();
        asm!(self; ldrb W(into), [rom, spare64]);
    }

    fn jump_unless_stack_within(&mut self, least: i32, most: i32, to: DynamicLabel) {
        asm!(self; sub temp, s, least as u32; cmp temp, (most - least) as u32; b.hi =>to);
    }

    fn write_stack(&mut self, from: Register, otherwise: DynamicLabel) {
        asm!(self
            ; tst s, 0x80 ; b.eq =>otherwise
            ; add temp64, board, s64 ; sturb W(from), [temp64, ZERO_PAGE]
        );
    }

    fn peek_stack(&mut self) {
        asm!(self; add temp64, board, s64; ldurb a, [temp64, ZERO_PAGE + 1]);
    }

    fn address_from_stack_pointer(&mut self) {
        asm!(self; mov address, s);
    }

    fn pin_above_stack_pointer(&mut self, otherwise: DynamicLabel) {
        self.add_constant(ADDRESS, STACK_POINTER, 1);
        self.jump_unless_at(8, 0x88, otherwise);
        asm!(self; and address, address, 7);
    }

    fn lower_stack_pointer(&mut self) {
        asm!(self; sub s, s, 1; and s, s, 0xFF);
    }

    fn raise_stack_pointer(&mut self) {
        asm!(self; add s, s, 1);
    }

    fn push_address(&mut self, past_origin: i32) {
        self.add_constant(SCRATCH, ORIGIN, past_origin);
        asm!(self; add temp64, board, s64; sturh scratch, [temp64, ZERO_PAGE - 1]; sub s, s, 2);
    }

    fn peek_return_address(&mut self) {
        asm!(self; add temp64, board, s64; ldurh address, [temp64, ZERO_PAGE + 1]);
    }

    fn pull_return_address(&mut self) {
        asm!(self; add s, s, 2; add address, address, 1);
    }
}
