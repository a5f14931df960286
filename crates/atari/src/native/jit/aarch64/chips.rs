//! The accesses to the TIA and the timer, in AArch64.

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};

use super::{EXECUTED, SCRATCH, SPARE, TEMP, Time};
use crate::native::jit::backend::{Chips, Register};
use crate::native::jit::emitter::Emitter;
use crate::native::jit::memory::{LINE_BITS, LINES_A_CYCLE};
use crate::native::jit::timer::{LONGEST_SKIP, TURN, TURNS_A_CYCLE};
use crate::native::riot::LONGEST_WAIT;
use crate::native::tia::CYCLES_A_LINE;
use crate::native::tia::registers::WSYNC;

impl Chips for Emitter<'_> {
    fn record(&mut self, register: u8, used_bits: u8, from: Register) {
        let cycles = Time::of(self.site.pending).cycles as u32;
        self.constant(SPARE, cycles << 8 | u32::from(register));
        asm!(self; add spare, spare, cycle, lsl 8);
        match used_bits {
            0 => asm!(self; lsl spare, spare, 8),
            0xFF => asm!(self; orr spare, W(from), spare, lsl 8),
            bits => {
                self.mask_to_temp(from, bits.into());
                asm!(self; orr spare, temp, spare, lsl 8);
            }
        }
        asm!(self; str spare, [write_log], 4);
    }

    fn record_at_address(&mut self, from: Register, otherwise: DynamicLabel) {
        asm!(self
            ; and address, address, 63 ; cmp address, WSYNC.into() ; b.ls =>otherwise
            ; adrp spare64, ->used_bits ; ldrb spare, [spare64, address64]
            ; and spare, spare, W(from) ; orr spare, spare, address, lsl 8
        );
        self.now_to(TEMP);
        asm!(self; orr spare, spare, temp, lsl 16; str spare, [write_log], 4);
    }

    fn read_pin(&mut self, into: Register, undriven: u8) {
        self.now_to(SCRATCH);
        asm!(self
            ; str scratch, [board, at!(last_tia_access)]
            ; add temp64, board, address64, lsl 2 ; ldr temp, [temp64, at!(controls.high_after)]
            ; cmp scratch, temp ; cset temp, hi
            ; movz W(into), undriven.into() ; orr W(into), W(into), temp, lsl 7
        );
    }

    fn wait_for_line_end(&mut self) {
        self.now_to(SCRATCH);
        self.constant(TEMP, LINES_A_CYCLE as u32);
        asm!(self
            ; str scratch, [board, at!(last_tia_access)]
            ; add scratch, scratch, CYCLES_A_LINE - 1
            ; mul scratch, scratch, temp ; lsr scratch, scratch, LINE_BITS.into()
            ; movz temp, CYCLES_A_LINE ; mul cycle, scratch, temp
        );
        self.add_constant(EXECUTED, EXECUTED, Time::of(self.site.pending).instructions);
    }

    fn jump_if_paddle_ground_changes(&mut self, vblank: Register, to: DynamicLabel) {
        asm!(self; ldr temp, [board, at!(controls.grounded)]; cmp temp, W(vblank), lsr 7; b.ne =>to);
    }

    fn set_timer(&mut self, shift: u32, count: Register) {
        self.now_to(TEMP);
        asm!(self
            ; add temp, temp, W(count), lsl shift ; str temp, [board, at!(timer.expiry)]
            ; movz temp, shift ; str temp, [board, at!(timer.shift)]
            ; str wzr, [board, at!(timer.noticed_after)]
        );
    }

    // It leaves the count in `scratch`, the timer's shift in `temp`, and the wait in `spare`.
    fn find_count(&mut self, run_out: DynamicLabel) {
        self.now_to(SCRATCH);
        asm!(self
            ; ldr spare, [board, at!(timer.expiry)] ; sub spare, spare, scratch
            ; cmp spare, LONGEST_WAIT >> 12, lsl 12 ; b.hs =>run_out
            ; ldr temp, [board, at!(timer.shift)]
            ; lsr scratch, spare, temp ; and scratch, scratch, 0xFF
        );
    }

    fn wait_while_count_is_not_zero(&mut self, otherwise: DynamicLabel) {
        asm!(self
            ; cbz scratch, =>otherwise
            ; lsr spare, spare, temp ; sub spare, spare, 1 ; lsl spare, spare, temp
        );
    }

    fn jump_if_count_is_negative(&mut self, to: DynamicLabel) {
        asm!(self; tbnz scratch, 7, =>to);
    }

    fn skip_turns(&mut self) {
        let Time { cycles, instructions } = Time::of(TURN);
        asm!(self
            ; movz temp, LONGEST_SKIP as u32 ; cmp spare, temp ; csel spare, spare, temp, lo
            ; movz temp, TURNS_A_CYCLE as u32 ; mul spare, spare, temp ; lsr spare, spare, 16
            ; movz temp, cycles as u32 ; madd cycle, spare, temp, cycle
            ; movz temp, instructions as u32 ; madd executed, spare, temp, executed
        );
    }

    fn take_count(&mut self, flag: bool, into: Register) {
        if flag { asm!(self; movz W(into), 0) } else { asm!(self; mov W(into), scratch) }
    }
}
