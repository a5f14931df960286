//! Addresses, and the accesses to RAM and ROM, in x86-64.

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};

use crate::native::cartridge::{LARGEST_ROM, SLICE};
use crate::native::jit::backend::{Memory, RAM, Register, ZERO_PAGE};
use crate::native::jit::emitter::Emitter;

impl Emitter<'_> {
    /// Puts in `spare` the place in the ROM of the address, as `Windows::offset` does.
    pub(super) fn look_up_window(&mut self) {
        asm!(self
            ; mov spare, ecx ; shr spare, 10 ; and spare, 15
            ; movzx spare, BYTE [board + r12 + field!(windows)] ; shl spare, 10
            ; xor spare, ecx ; and spare, -(SLICE as i32) ; xor spare, ecx
            ; and spare, LARGEST_ROM as i32 - 1
        );
    }
}

impl Memory for Emitter<'_> {
    fn address_from_index(&mut self, index: Register, base: i32) {
        asm!(self; lea ecx, [Rq(index) + base]);
    }

    fn address_in_zero_page(&mut self, index: Register, base: i32) {
        asm!(self; lea ecx, [Rq(index) + base]; movzx ecx, cl);
    }

    fn address_absolute(&mut self, index: Register, base: i32) {
        asm!(self; lea eax, [Rq(index) + base % 256]; lea ecx, [Rq(index) + base]);
    }

    fn address_indirect_x(&mut self, base: i32, otherwise: DynamicLabel) {
        asm!(self
            ; lea ecx, [rsi + base - 128] ; movzx ecx, cl ; cmp ecx, 127 ; jae =>otherwise
            ; movzx ecx, WORD [board + rcx + RAM]
        );
    }

    // The pointer is loaded by bytes, since a word would have to wait for a recent store to either.
    fn address_indirect_y(&mut self, offset: i32) {
        asm!(self
            ; movzx eax, BYTE [board + offset] ; movzx ecx, BYTE [board + offset + 1]
            ; add eax, y ; shl ecx, 8 ; add ecx, eax
        );
    }

    fn read_address(&mut self, offset: i32) {
        asm!(self; movzx ecx, WORD [board + offset]);
    }

    fn charge_page_crossing(&mut self) {
        asm!(self; and eax, 0x100; shl eax, 8; add clock, rax);
    }

    fn jump_unless_below(&mut self, index: Register, limit: i32, to: DynamicLabel) {
        asm!(self; cmp Rd(index), limit; jae =>to);
    }

    fn jump_unless_tia(&mut self, to: DynamicLabel) {
        asm!(self; test ecx, 0x1080; jnz =>to);
    }

    fn jump_unless_ram(&mut self, to: DynamicLabel) {
        asm!(self; lea spare, [rcx - 0x80]; test spare, 0x1280; jnz =>to);
    }

    fn jump_unless_extra_ram(&mut self, port: i32, to: DynamicLabel) {
        asm!(self; lea spare, [rcx - 0x1000 - port]; test spare, 0x1F80; jnz =>to);
    }

    // It leaves in `spare` how far into the plain ROM the address is.
    fn jump_unless_rom(&mut self, to: DynamicLabel) {
        let plain = self.cartridge.plain();
        asm!(self
            ; lea spare, [rcx - 0x1000 - i32::from(plain.start)] ; and spare, 0x1FFF
            ; cmp spare, plain.len() as i32 ; jae =>to
        );
    }

    fn read_board(&mut self, into: Register, offset: i32) {
        asm!(self; movzx Rd(into), BYTE [board + offset]);
    }

    fn write_board(&mut self, offset: i32, from: Register) {
        asm!(self; mov [board + offset], Rb(from));
    }

    fn read_board_indexed(&mut self, into: Register, index: Register, offset: i32) {
        asm!(self; movzx Rd(into), BYTE [board + Rq(index) + offset]);
    }

    fn write_board_indexed(&mut self, index: Register, offset: i32, from: Register) {
        asm!(self; mov [board + Rq(index) + offset], Rb(from));
    }

    fn read_ram(&mut self, into: Register, offset: i32) {
        asm!(self; and ecx, 127; movzx Rd(into), BYTE [board + rcx + offset]);
    }

    fn write_ram(&mut self, from: Register) {
        asm!(self; and ecx, 127; mov [board + rcx + RAM], Rb(from));
    }

    fn modify_ram(&mut self, change: impl FnOnce(&mut Self)) {
        asm!(self; and ecx, 127; lea rax, [board + rcx + RAM]; movzx ecx, BYTE [rax]);
        change(self);
        asm!(self; mov [rax], cl);
    }

    fn read_rom_indexed(&mut self, into: Register, index: Register, rom_offset: i32) {
        asm!(self; movzx Rd(into), BYTE [rom + Rq(index) + rom_offset]);
    }

    fn read_plain_rom(&mut self, into: Register, rom_offset: i32) {
        asm!(self; movzx Rd(into), BYTE [rom + r12 + rom_offset]);
    }

    fn read_through_window(&mut self, into: Register) {
        self.look_up_window();
        asm!(self; movzx Rd(into), BYTE [rom + r12]);
    }

    fn jump_unless_stack_within(&mut self, least: i32, most: i32, to: DynamicLabel) {
        asm!(self; lea eax, [s - least]; cmp eax, most - least; ja =>to);
    }

    fn write_stack(&mut self, from: Register, otherwise: DynamicLabel) {
        asm!(self; test s_byte, s_byte; jns =>otherwise; mov [board + s + ZERO_PAGE], Rb(from));
    }

    fn peek_stack(&mut self) {
        asm!(self; movzx a, BYTE [board + s + ZERO_PAGE + 1]);
    }

    fn address_from_stack_pointer(&mut self) {
        asm!(self; mov ecx, r10d);
    }

    fn pin_above_stack_pointer(&mut self, otherwise: DynamicLabel) {
        asm!(self; lea ecx, [s + 1 - 8]; test ecx, 0x88; jnz =>otherwise; and ecx, 7);
    }

    fn lower_stack_pointer(&mut self) {
        asm!(self; dec s_byte);
    }

    fn raise_stack_pointer(&mut self) {
        asm!(self; inc s);
    }

    fn push_address(&mut self, past_origin: i32) {
        asm!(self; lea eax, [origin + past_origin]; mov [board + s + ZERO_PAGE - 1], ax; sub s, 2);
    }

    fn peek_return_address(&mut self) {
        asm!(self; movzx ecx, WORD [board + s + ZERO_PAGE + 1]);
    }

    fn pull_return_address(&mut self) {
        asm!(self; add s, 2; inc ecx);
    }
}
