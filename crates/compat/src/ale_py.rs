//! The rules of ale-py's vector environment.

use paac_atari::Action;

use crate::frame_stack::Capture::{Earlier, Later};
use crate::preprocessed::{PreprocessedEnv, Report};

impl PreprocessedEnv {
    /// FIRE comes before the no-ops, and counts as one. The stack starts black.
    pub(super) fn reset_as_ale_py(&mut self) {
        self.ale.reset();
        let fires = self.fires_at_reset();
        if fires {
            self.ale.act(Action::FIRE);
        }
        let noops = self.draw_noops().saturating_sub(fires.into());
        self.idle(noops);
        self.show_screen();
        self.stack.clear();
        self.stack.push();
        self.progress.elapsed = 0;
    }

    /// A step stops at the frame that ends an episode, and does not show that frame.
    pub(super) fn step_as_ale_py(&mut self, action: Action, report: &mut Report) {
        let rules = self.rules;
        let pools = rules.max_pool && rules.frame_skip > 1;
        for frames_left in (0..rules.frame_skip).rev() {
            self.act(action, report);
            self.progress.elapsed = self.progress.elapsed.saturating_add(1);
            let (game_over, life_lost) = (self.ale.console().game_over(), self.has_lost_life());
            let is_late = self.progress.elapsed >= rules.limit;
            report.terminated =
                game_over || life_lost && (rules.episodic_life || rules.life_loss_info);
            report.truncated = is_late && !report.terminated;
            self.progress.needs_reset = game_over || is_late || life_lost && rules.episodic_life;
            match (frames_left, self.progress.needs_reset) {
                (0, true) if pools => self.stack.pool_with_image(Earlier),
                (_, true) => return,
                (0, false) if pools => {
                    self.stack.capture(Later, self.ale.console());
                    self.stack.pool([Earlier, Later]);
                }
                (0, false) => self.show_screen(),
                (1, false) if pools => self.stack.capture(Earlier, self.ale.console()),
                _ => {}
            }
        }
    }
}
