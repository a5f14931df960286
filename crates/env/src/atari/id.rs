//! Gym's Atari ids, and the protocol that each one stands for.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use anyhow::{Error, Result, bail};

use crate::Shape;
use crate::id::without_module;
use paac_atari::Game;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AtariId {
    pub game: &'static Game,
    pub observe: Observe,
    family: Family,
    version: u8,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Observe {
    Screen,
    Ram,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Family {
    Deterministic,
    NoFrameskip,
    Plain,
}

impl Observe {
    pub fn shape(self) -> Shape {
        match self {
            Self::Screen => Shape::SCREEN,
            Self::Ram => Shape::RAM,
        }
    }
}

impl AtariId {
    pub fn frames_per_step(&self) -> RangeInclusive<u32> {
        match self.family {
            // With a skip of 4 frames, the blinking lasers would never be seen.
            Family::Deterministic if self.game.name == "space_invaders" => 3..=3,
            Family::Plain if self.version != 5 => 2..=4,
            _ => 4..=4,
        }
    }

    /// Gives the frames in a step of Gymnasium's environment of this id, before any wrapper.
    pub fn own_frame_skip(&self) -> RangeInclusive<u32> {
        if self.family == Family::NoFrameskip { 1..=1 } else { self.frames_per_step() }
    }

    /// Gives the probability that a frame repeats the action of the frame before.
    pub fn sticky_probability(&self) -> f64 {
        if self.version == 4 { 0.0 } else { 0.25 }
    }
}

impl FromStr for AtariId {
    type Err = Error;

    fn from_str(id: &str) -> Result<Self> {
        let mut name = without_module(id.trim())?;
        let namespaced = name.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("ALE/"));
        if namespaced {
            name = &name[4..];
        }
        let mut strip = |suffix: &str| {
            let split =
                name.len().checked_sub(suffix.len()).and_then(|at| name.split_at_checked(at));
            split
                .filter(|(_, end)| end.eq_ignore_ascii_case(suffix))
                .map(|(start, _)| name = start)
                .is_some()
        };
        let version = (0..=9).find(|version| strip(&format!("-v{version}")));
        let family = [Family::Deterministic, Family::NoFrameskip]
            .into_iter()
            .find(|family| strip(family.infix()));
        let observe = if strip("-ram") { Observe::Ram } else { Observe::Screen };
        let game = Game::named(name)?;

        // A bare name is paac's own short form. Gymnasium gives any other id its latest version.
        let (family, version) = match (namespaced, family, version) {
            (false, None, None) if !id.contains(':') => (Family::NoFrameskip, 4),
            (false, family, None) => (family.unwrap_or(Family::Plain), 4),
            (false, family, Some(version @ (0 | 4))) => (family.unwrap_or(Family::Plain), version),
            (true, None, Some(5) | None) => (Family::Plain, 5),
            _ => {
                let game = game.title();
                bail!(
                    "unknown id; use {game}, ALE/{game}-v5, or -v4 or -v0 after {game}, {game}Deterministic or {game}NoFrameskip"
                )
            }
        };
        Ok(Self { game, observe, family, version })
    }
}

impl Family {
    fn infix(self) -> &'static str {
        match self {
            Self::Deterministic => "Deterministic",
            Self::NoFrameskip => "NoFrameskip",
            Self::Plain => "",
        }
    }
}

impl fmt::Display for AtariId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let namespace = if self.version == 5 { "ALE/" } else { "" };
        let ram = if self.observe == Observe::Ram { "-ram" } else { "" };
        write!(f, "{namespace}{}{ram}{}-v{}", self.game.title(), self.family.infix(), self.version)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::EnvId;

    #[test]
    fn each_family_has_its_frame_skip_and_sticky_actions() {
        for (id, frames, sticky) in [
            ("BreakoutDeterministic-v4", 4..=4, 0.0),
            ("BreakoutDeterministic-v0", 4..=4, 0.25),
            ("SpaceInvadersDeterministic-v4", 3..=3, 0.0),
            ("SpaceInvadersNoFrameskip-v4", 4..=4, 0.0),
            ("UpNDownNoFrameskip-v0", 4..=4, 0.25),
            ("MsPacman-v4", 2..=4, 0.0),
            ("Pong-v0", 2..=4, 0.25),
            ("ALE/Jamesbond-v5", 4..=4, 0.25),
            ("Breakout-ramDeterministic-v4", 4..=4, 0.0),
            ("ALE/Breakout-ram-v5", 4..=4, 0.25),
        ] {
            let parsed: AtariId = id.parse().unwrap();
            assert_eq!(
                (parsed.frames_per_step(), parsed.sticky_probability()),
                (frames, sticky),
                "{id}"
            );
            assert_eq!(parsed.observe == Observe::Ram, id.contains("-ram"));
            assert_eq!(parsed.to_string(), id);
        }
    }

    #[test]
    fn bare_names_and_any_letter_case_give_the_standard_spelling() {
        for (typed, id) in [
            ("Pong", "PongNoFrameskip-v4"),
            ("air_raid", "AirRaidNoFrameskip-v4"),
            ("ale/qbert-V5", "ALE/Qbert-v5"),
            ("breakoutdeterministic-v4", "BreakoutDeterministic-v4"),
        ] {
            assert_eq!(typed.parse::<AtariId>().unwrap().to_string(), id);
        }
    }

    #[test]
    fn modules_and_missing_versions_resolve_as_in_gymnasium() {
        // All but the last are `gym.make(typed).spec.id`. ale-py has since dropped that family.
        for (typed, id) in [
            ("ale_py:ALE/Pong-v5", "ALE/Pong-v5"),
            ("ale_py:PongNoFrameskip-v4", "PongNoFrameskip-v4"),
            ("ale_py.env:ALE/Pong", "ALE/Pong-v5"),
            ("ale_py:Pong", "Pong-v4"),
            ("ALE/Pong", "ALE/Pong-v5"),
            ("PongNoFrameskip", "PongNoFrameskip-v4"),
            ("gymnasium:CartPole", "CartPole-v1"),
            ("gymnasium.envs.classic_control:CartPole-v1", "CartPole-v1"),
            ("PongDeterministic", "PongDeterministic-v4"),
        ] {
            assert_eq!(typed.parse::<EnvId>().unwrap().to_string(), id);
        }
    }

    #[test]
    fn each_id_of_ale_py_is_played() {
        let ids = include_str!("../../tests/fixtures/ale_ids.txt").split_whitespace();
        assert_eq!(ids.clone().count(), 4 * 62 + 104);
        for id in ids {
            assert_eq!(id.parse::<EnvId>().unwrap().to_string(), id);
        }
        let error = "ALE/MazeCraze-v5".parse::<EnvId>().unwrap_err().to_string();
        assert!(error.starts_with("MazeCraze needs two players"), "{error}");
    }

    #[test]
    fn ids_that_gym_never_had_are_refused() {
        for id in [
            "Pong-v5",
            "ALE/Pong-v4",
            "ALE/PongNoFrameskip",
            "my_wrappers:Pong-v4",
            "ale_py:ale_py:Pong-v4",
            ":Pong-v4",
            "ALE/PongNoFrameskip-v5",
            "",
            "é-v4",
            "Pöng",
        ] {
            assert!(id.parse::<AtariId>().is_err(), "{id}");
        }
        assert!(
            "Brekout-v4"
                .parse::<AtariId>()
                .unwrap_err()
                .to_string()
                .contains("did you mean Breakout?")
        );
    }
}
