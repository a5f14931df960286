//! What the schedules of epsilon, lambda and the life-loss penalty share.

/// The share that is done of a schedule of `steps`. It stays at 1 after the schedule's end.
pub fn share_done(steps_done: u64, steps: u64) -> f64 {
    (steps_done as f64 / steps as f64).min(1.0)
}
