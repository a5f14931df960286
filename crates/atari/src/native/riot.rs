//! The RIOT's timer. Its RAM is in `board` and its ports are in `controls`.

use bytemuck::{Pod, Zeroable};

/// No setting of the timer takes this many cycles to run out.
pub const LONGEST_WAIT: u32 = 256 << 10;

/// The timer computes its count from the clock, so it needs no ticking. Times wrap around.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Timer {
    /// The last cycle on which the count is still zero.
    pub expiry: u32,
    /// The timer ticks every `1 << shift` cycles.
    pub shift: u32,
    /// How long after the expiry a read first noticed it, or zero.
    pub noticed_after: u32,
}

impl Timer {
    /// Starts the timer. `interval` chooses a tick of 1, 8, 64 or 1,024 cycles.
    pub fn new(count: u8, interval: u16, now: u32) -> Self {
        let shift = [0, 3, 6, 10][usize::from(interval % 4)];
        Self { expiry: now.wrapping_add(u32::from(count) << shift), shift, noticed_after: 0 }
    }

    /// Makes the timer as a reset leaves it, with a random count.
    pub fn after_reset(random: u32) -> Self {
        Self::new(25 + (random % 75) as u8, 2, 0)
    }

    /// Reads INTIM. Past zero, the count falls by one a cycle until it is read, and then slowly
    /// again.
    pub fn count(&mut self, now: u32) -> u8 {
        let cycles_left = self.expiry.wrapping_sub(now);
        let ticks_left = cycles_left.wrapping_shr(self.shift) as u8;
        if cycles_left < LONGEST_WAIT {
            return ticks_left;
        }
        let overdue = cycles_left.wrapping_neg();
        if self.noticed_after == 0 && overdue > 1 {
            self.noticed_after = overdue;
        }
        match self.noticed_after {
            0 => 0xFF,
            late => ticks_left.wrapping_add(1).wrapping_sub(late as u8),
        }
    }

    /// Reads TIMINT.
    pub fn flag(&self, now: u32) -> u8 {
        u8::from(self.expiry.wrapping_sub(now) >= LONGEST_WAIT && self.noticed_after == 0) << 7
    }
}
