//! Where a vector environment's frames go in its store, and how its stacks follow them.

use super::slot::Transition;

/// This plane holds the final frame of each episode that has just ended.
pub(super) const LAST_FRAMES: usize = 0;
/// The planes from this one on are a ring, with one plane a step.
pub(super) const FIRST_RING_PLANE: usize = 1;

#[derive(Clone, Copy)]
pub(super) struct Ring {
    /// The frames in a plane.
    pub environments: usize,
    pub planes: usize,
    pub newest_plane: usize,
    /// If new stacks are padded with black, this is a frame after the ring that is never written.
    pub black: Option<usize>,
}

impl Ring {
    pub fn advance(&mut self) {
        let position = self.newest_plane - FIRST_RING_PLANE;
        self.newest_plane = FIRST_RING_PLANE + (position + 1) % self.planes;
    }

    /// Adds an `environment`'s newest frame to its `stack`, after the `latest` step.
    pub fn update_stack(self, environment: usize, stack: &mut [usize], latest: &mut Transition) {
        let [last, newest] =
            [LAST_FRAMES, self.newest_plane].map(|plane| plane * self.environments + environment);
        let outcome = latest.outcome;
        if outcome.ends_episode() {
            latest.last_stack = Some([&stack[1..], &[last]].concat());
        }
        if outcome.ends_episode() || outcome.life_lost && self.black.is_some() {
            stack.fill(self.black.unwrap_or(newest));
        }
        stack[0] = newest;
        stack.rotate_left(1);
    }
}
