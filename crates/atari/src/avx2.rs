//! Plain code that is compiled a second time for AVX2, whose vectors are twice the usual width.

/// Runs `work`, which must be `#[inline(always)]`, as a function of its own.
#[inline(always)]
pub fn where_available<R>(work: impl FnOnce() -> R) -> R {
    #[inline(never)]
    fn plainly<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi2") {
        #[inline(never)]
        #[target_feature(enable = "avx2,bmi2")]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: this processor has both features.
        return unsafe { with_avx2(work) };
    }
    plainly(work)
}
