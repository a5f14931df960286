//! Memory that holds machine code. It is written once, and is never writable while it can run.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};

use dynasmrt::cache_control::{prepare_for_execution, synchronize_icache};

use pages::Pages;

pub struct Executable {
    pages: Pages,
    /// This is higher than that of all code that reached the instruction caches earlier.
    serial: u64,
}

impl Executable {
    /// Gives `None` if the system refuses executable memory.
    pub fn new(code: &[u8]) -> Option<Self> {
        static NEXT_SERIAL: AtomicU64 = AtomicU64::new(1);
        let pages = pages::holding(code)?;
        synchronize_icache(&pages);
        Some(Self { pages, serial: NEXT_SERIAL.fetch_add(1, Ordering::AcqRel) })
    }

    /// Gives the code's start, which the calling thread may then jump to.
    #[inline]
    pub fn start(&self) -> *const u8 {
        thread_local!(static NEWEST_SEEN: Cell<u64> = const { Cell::new(0) });
        // An ARM core may have fetched ahead what these addresses held before, so each thread must
        // flush its own pipeline. That is slow, and once is enough.
        if cfg!(target_arch = "aarch64") && self.serial > NEWEST_SEEN.get() {
            prepare_for_execution(&self.pages);
            NEWEST_SEEN.set(self.serial);
        }
        self.pages.as_ptr()
    }
}

#[cfg(not(all(target_arch = "aarch64", target_os = "macos")))]
mod pages {
    pub use dynasmrt::ExecutableBuffer as Pages;
    use dynasmrt::mmap::MutableBuffer;

    pub fn holding(code: &[u8]) -> Option<Pages> {
        let mut buffer = MutableBuffer::new(code.len()).ok()?;
        buffer.set_len(code.len());
        buffer.copy_from_slice(code);
        buffer.make_exec().ok()
    }
}

/// Apple silicon wants `MAP_JIT`, which fails cleanly where it is not allowed. With `mprotect`, a
/// hardened program may instead be killed when it runs the code.
#[cfg(all(target_arch = "aarch64", target_os = "macos"))]
mod pages {
    use libc::{MAP_ANON, MAP_FAILED, MAP_JIT, MAP_PRIVATE, PROT_EXEC, PROT_READ, PROT_WRITE};

    pub struct Pages(*const [u8]);

    // SAFETY: `Pages` owns its mapping, which any thread may unmap.
    unsafe impl Send for Pages {}
    // SAFETY: nothing writes to the mapping once `holding` has returned.
    unsafe impl Sync for Pages {}

    pub fn holding(code: &[u8]) -> Option<Pages> {
        let (access, flags) =
            (PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANON | MAP_JIT);
        // SAFETY: the mapping is new and as long as `code`. The protection is lifted only for this
        // thread, which runs no compiled code meanwhile.
        unsafe {
            let start = libc::mmap(std::ptr::null_mut(), code.len(), access, flags, -1, 0);
            if start == MAP_FAILED {
                return None;
            }
            libc::pthread_jit_write_protect_np(0);
            start.cast::<u8>().copy_from_nonoverlapping(code.as_ptr(), code.len());
            libc::pthread_jit_write_protect_np(1);
            Some(Pages(std::ptr::slice_from_raw_parts(start.cast(), code.len())))
        }
    }

    impl std::ops::Deref for Pages {
        type Target = [u8];

        fn deref(&self) -> &[u8] {
            // SAFETY: the mapping is readable, and lasts until `self` is dropped.
            unsafe { &*self.0 }
        }
    }

    impl Drop for Pages {
        fn drop(&mut self) {
            // SAFETY: this is the mapping that `holding` made, and nothing borrows it any longer.
            unsafe { libc::munmap(self.0.cast_mut().cast(), self.0.len()) };
        }
    }
}
