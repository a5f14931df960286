//! A console is stepped once among many, and the network runs in between, so its memory has left
//! the cache by its next step.

/// Asks for `data` to be brought into the cache. It changes no result.
#[inline(always)]
pub fn prefetch<T: ?Sized>(data: &T) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..size_of_val(data)).step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 processor has the instruction, and the address is within `data`.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(data).cast::<i8>().add(offset)) }
    }
    #[cfg(target_arch = "aarch64")]
    for offset in (0..size_of_val(data)).step_by(64) {
        let address = std::ptr::from_ref(data).cast::<u8>().wrapping_add(offset);
        // SAFETY: the instruction is only a hint, which never faults.
        unsafe {
            std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(readonly, nostack, preserves_flags));
        }
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = data;
}
