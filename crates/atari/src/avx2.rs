//! Plain code that is compiled a second time for AVX2, whose vectors are twice the usual width.

/// Runs a closure as a function of its own, with AVX2 where the processor has it.
///
/// It is a macro so that `perf` names that function after its caller.
#[macro_export]
macro_rules! with_avx2 {
    ($($closure:tt)+) => {{
        #[inline(never)]
        fn plain<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        #[inline(never)]
        #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,bmi2"))]
        unsafe fn avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        let work = $crate::avx2::as_fn_once(#[inline(always)] $($closure)+);
        // SAFETY: this processor has both features.
        if $crate::avx2::is_available() { unsafe { avx2(work) } } else { plain(work) }
    }};
}

/// A closure of another kind would be called through a shim, which is compiled without AVX2.
#[inline(always)]
pub fn as_fn_once<R, F: FnOnce() -> R>(work: F) -> F {
    work
}

#[inline(always)]
pub fn is_available() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi2");
    #[cfg(not(target_arch = "x86_64"))]
    false
}
