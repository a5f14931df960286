//! The rules of EnvPool's Atari environment.

use paac_atari::Action;

use crate::frame_stack::Capture::{Earlier, Later};
use crate::preprocessed::{PreprocessedEnv, Report};

impl PreprocessedEnv {
    /// After a lost life the game and the stack go on. FIRE comes last, in place of one no-op. A new
    /// game's stack is its first frame throughout.
    pub(super) fn reset_as_envpool(&mut self, is_forced: bool) {
        let fires = self.fires_at_reset();
        let noops = self.draw_noops() + u32::from(!fires);
        let is_finished =
            self.ale.console().game_over() || self.progress.elapsed >= self.rules.limit;
        let starts_anew = is_forced || is_finished || !self.rules.episodic_life;
        if starts_anew {
            self.ale.reset();
            self.progress.elapsed = 0;
        }
        let is_new_game = self.idle(noops) || starts_anew;
        if fires {
            self.ale.act(Action::FIRE);
        }
        self.show_screen();
        (0..if is_new_game { self.rules.shape.frames } else { 1 }).for_each(|_| self.stack.push());
    }

    /// A step stops when the game is over, and shows what it has captured by then.
    pub(super) fn step_as_envpool(&mut self, action: Action, report: &mut Report) {
        let rules = self.rules;
        for frames_left in (0..rules.frame_skip).rev() {
            self.act(action, report);
            let game_over = self.ale.console().game_over();
            match frames_left {
                0 if rules.frame_skip > 1 => {
                    self.stack.capture(Later, self.ale.console());
                    self.stack.pool([Earlier, Later]);
                }
                1 if !game_over => self.stack.capture(Earlier, self.ale.console()),
                0 | 1 => self.show_screen(),
                _ => {}
            }
            if game_over {
                break;
            }
        }
        self.progress.elapsed = self.progress.elapsed.saturating_add(1);
        let has_ended =
            self.ale.console().game_over() || rules.episodic_life && self.has_lost_life();
        report.truncated = self.progress.elapsed >= rules.limit;
        report.terminated = has_ended && !report.truncated;
        self.progress.needs_reset = has_ended || report.truncated;
    }
}
