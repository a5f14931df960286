//! Each game's [`GameRules`], as ale-py 0.12.1 applies them: its actions, how it starts in each
//! mode, and where its RAM shows the score, the lives and the end.
//!
//! The rules only read RAM, and every action of a minimal set reaches the console unchanged.

mod actions;
mod board_games;
mod episode;
mod overflow;
mod quirks;
mod ram;
mod score;
mod start;
mod table;

pub use episode::EpisodeState;
pub use overflow::ScoreCounter;
pub use ram::Ram;
pub use start::Input;

use episode::Lives;
use overflow::Overflow;
use ram::Test;
use score::{Reward, Score};
use start::{Start, StartStep};

/// One game's rules.
#[derive(Debug)]
pub struct GameRules {
    pub controller: Controller,
    pub name: &'static str,
    start: Start,
    actions: &'static [u8],
    score: Score,
    reward: Reward,
    /// What happens when the score outgrows its counter. It is `None` if that cannot happen, or if
    /// the game just stops counting there.
    overflow: Option<Overflow>,
    lives: Lives,
    end: Test,
}

/// What the agent holds, and where it is plugged in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Controller {
    LeftJoystick,
    RightJoystick,
    /// The first of a pair of paddles in the left port. The right port has an idle joystick.
    FirstPaddle {
        most_ohms: u32,
    },
    /// The second of a pair of paddles in the left port. The right port has another pair.
    SecondPaddle,
}

impl Controller {
    const USUAL_MOST_OHMS: u32 = 790_196;
    const PADDLE: Self = Self::FirstPaddle { most_ohms: Self::USUAL_MOST_OHMS };

    /// Gives a paddle's resistance at the end of its travel.
    pub fn most_ohms(self) -> u32 {
        if let Self::FirstPaddle { most_ohms } = self { most_ohms } else { Self::USUAL_MOST_OHMS }
    }
}

impl GameRules {
    /// Looks a game up by its ROM name, such as `space_invaders`.
    pub fn of(name: &str) -> Option<&'static GameRules> {
        table::GAMES.iter().find(|rules| rules.name == name)
    }

    /// Gives the minimal action set, as ALE's codes in ALE's order.
    pub fn actions(&self) -> &'static [u8] {
        self.actions
    }
}

/// Begins an entry of the table. The methods below say how it departs from the plainest game.
const fn game(name: &'static str, actions: &'static [u8], score: Score) -> GameRules {
    GameRules {
        controller: Controller::LeftJoystick,
        name,
        start: Start { mode: &[], opening: &[] },
        actions,
        score,
        reward: Reward::Change,
        overflow: None,
        lives: Lives::Always(0),
        end: Test::Never,
    }
}

impl GameRules {
    const fn controller(self, controller: Controller) -> Self {
        Self { controller, ..self }
    }

    const fn reward(self, reward: Reward) -> Self {
        Self { reward, ..self }
    }

    const fn overflow(self, overflow: Overflow) -> Self {
        Self { overflow: Some(overflow), ..self }
    }

    const fn wraps_at(self, limit: i32) -> Self {
        self.overflow(Overflow::WrapsAt(limit))
    }

    const fn lives(self, lives: Lives) -> Self {
        Self { lives, ..self }
    }

    const fn ends(self, end: Test) -> Self {
        Self { end, ..self }
    }

    const fn mode(self, mode: &'static [StartStep]) -> Self {
        Self { start: Start { mode, ..self.start }, ..self }
    }

    const fn opens(self, opening: &'static [StartStep]) -> Self {
        Self { start: Start { opening, ..self.start }, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn games_are_found_by_rom_name() {
        assert_eq!(GameRules::of("breakout").unwrap().actions(), [0, 1, 3, 4]);
        assert!(GameRules::of("Breakout").is_none());
    }

    #[test]
    fn names_are_unique_and_actions_ascend() {
        assert!(table::GAMES.is_sorted_by(|a, b| a.name < b.name));
        for rules in &table::GAMES {
            let lacks_noop = ["backgammon", "video_checkers"].contains(&rules.name);
            assert_eq!(rules.actions[0] != actions::NOOP, lacks_noop, "{}", rules.name);
            assert!(rules.actions.is_sorted_by(|a, b| a < b), "{}", rules.name);
        }
    }
}
