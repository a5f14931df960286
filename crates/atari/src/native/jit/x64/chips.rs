//! The accesses to the TIA and the timer, in x86-64.

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};

use crate::native::jit::backend::{Chips, Register};
use crate::native::jit::emitter::{CYCLE, Emitter};
use crate::native::jit::memory::{LINE_BITS, LINES_A_CYCLE};
use crate::native::jit::timer::{LONGEST_SKIP, TURN, TURNS_A_CYCLE};
use crate::native::riot::LONGEST_WAIT;
use crate::native::tia::CYCLES_A_LINE;
use crate::native::tia::registers::WSYNC;

impl Emitter<'_> {
    fn cycle_to_eax(&mut self) {
        asm!(self; lea eax, [clock + self.site.pending]; shr eax, 16);
    }
}

impl Chips for Emitter<'_> {
    fn record(&mut self, register: u8, used_bits: u8, from: Register) {
        let register = i32::from(register) * 256;
        asm!(self; lea eax, [clock + self.site.pending]; and eax, -CYCLE);
        match used_bits {
            0 => asm!(self; add eax, register),
            0xFF => asm!(self; lea eax, [rax + Rq(from) + register]),
            bits => asm!(self; lea eax, [rax + Rq(from) + register]; and al, bits as i8),
        }
        asm!(self; mov [write_log], eax; add write_log, 4);
    }

    fn record_at_address(&mut self, from: Register, otherwise: DynamicLabel) {
        asm!(self
            ; and ecx, 63 ; cmp ecx, WSYNC.into() ; jbe =>otherwise
            ; lea r12, [->used_bits] ; movzx spare, BYTE [r12 + rcx] ; and spare, Rd(from)
            ; shl ecx, 8 ; add ecx, spare
            ; lea spare, [clock + self.site.pending] ; and spare, -CYCLE ; add ecx, spare
            ; mov [write_log], ecx ; add write_log, 4
        );
    }

    fn read_pin(&mut self, into: Register, undriven: u8) {
        self.cycle_to_eax();
        asm!(self
            ; mov [board + field!(last_tia_access)], eax
            ; cmp [board + rcx * 4 + field!(controls.high_after)], eax
            ; sbb eax, eax ; and eax, 0x80
            ; lea Rd(into), [rax + i32::from(undriven)]
        );
    }

    fn wait_for_line_end(&mut self) {
        const LINE: i32 = CYCLES_A_LINE as i32;
        self.cycle_to_eax();
        asm!(self
            ; mov [board + field!(last_tia_access)], eax
            ; add eax, LINE - 1 ; imul eax, eax, LINES_A_CYCLE ; shr eax, LINE_BITS as i8
            ; imul eax, eax, LINE * CYCLE
            ; add ebp, self.site.pending ; movzx ebp, bp ; add ebp, eax
        );
    }

    fn jump_if_paddle_ground_changes(&mut self, vblank: Register, to: DynamicLabel) {
        asm!(self; mov eax, Rd(vblank); shr eax, 7; cmp eax, [board + field!(controls.grounded)]; jne =>to);
    }

    fn set_timer(&mut self, shift: u32, count: Register) {
        self.cycle_to_eax();
        asm!(self
            ; imul ecx, Rd(count), 1 << shift ; add eax, ecx
            ; mov [board + field!(timer.expiry)], eax
            ; mov DWORD [board + field!(timer.shift)], shift as i32
            ; mov DWORD [board + field!(timer.noticed_after)], 0
        );
    }

    // It leaves the count in `eax`, the timer's shift in `cl`, and the wait in `spare`.
    fn find_count(&mut self, run_out: DynamicLabel) {
        self.cycle_to_eax();
        asm!(self
            ; mov spare, [board + field!(timer.expiry)] ; sub spare, eax
            ; cmp spare, LONGEST_WAIT as i32 ; jae =>run_out
            ; mov ecx, [board + field!(timer.shift)]
            ; mov eax, spare ; shr eax, cl ; movzx eax, al
        );
    }

    fn wait_while_count_is_not_zero(&mut self, otherwise: DynamicLabel) {
        asm!(self; test eax, eax; jz =>otherwise; shr spare, cl; dec spare; shl spare, cl);
    }

    fn jump_if_count_is_negative(&mut self, to: DynamicLabel) {
        asm!(self; test al, al; js =>to);
    }

    fn skip_turns(&mut self) {
        asm!(self
            ; mov ecx, LONGEST_SKIP ; cmp spare, ecx ; cmovb ecx, spare
            ; imul ecx, ecx, TURNS_A_CYCLE ; shr ecx, 16
            ; imul ecx, ecx, TURN ; add clock, rcx
        );
    }

    fn take_count(&mut self, flag: bool, into: Register) {
        if flag { asm!(self; xor Rd(into), Rd(into)) } else { asm!(self; mov Rd(into), eax) }
    }
}
