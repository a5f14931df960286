//! The ids that name environments, as `--env` takes them.

use std::fmt;
use std::str::FromStr;

use anyhow::{Error, Result, bail, ensure};
use paac_atari::Game;
use serde::{Serialize, Serializer};

use crate::tasks::without_version;
use crate::{AtariId, Shape, Task};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EnvId {
    Atari(AtariId),
    Task(&'static Task),
}

impl EnvId {
    pub fn game(&self) -> Option<&'static Game> {
        match self {
            Self::Atari(id) => Some(id.game),
            Self::Task(_) => None,
        }
    }

    /// Gives the game's or the task's name.
    pub fn title(&self) -> String {
        self.game().map_or(self.to_string(), Game::title)
    }

    /// Gives the id as a part of a file's name: the title alone, if that stands for the id.
    pub fn short_name(self) -> String {
        let title = self.title();
        if title.parse().ok() == Some(self) { title } else { self.to_string().replace('/', "-") }
    }

    /// Scales a score so that random play is 0 and DeepMind's human tester is 1.
    pub fn human_normalized(&self, score: f64) -> Option<f64> {
        self.game()?.human_normalized(score)
    }

    pub fn shape(&self) -> Shape {
        match self {
            Self::Atari(id) => id.observe.shape(),
            Self::Task(task) => task.shape(),
        }
    }

    /// Whether the two ids differ at most in their protocol, so that one's agent can play the
    /// other.
    pub fn suits_agents_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Atari(a), Self::Atari(b)) => (a.game, a.observe) == (b.game, b.observe),
            _ => self == other,
        }
    }
}

/// Gymnasium's `module:id` imports the module first. Other packages may give an id another meaning.
pub(crate) fn without_module(id: &str) -> Result<&str> {
    let Some((module, rest)) = id.split_once(':') else { return Ok(id) };
    let package = module.split('.').next().unwrap_or_default().to_lowercase();
    ensure!(
        ["ale_py", "gymnasium"].contains(&package.as_str()),
        "paac has only environments of ale_py and gymnasium; if this is one, leave out {:?}",
        &id[..=module.len()]
    );
    Ok(rest)
}

impl FromStr for EnvId {
    type Err = Error;

    fn from_str(id: &str) -> Result<Self> {
        let (typed, tasks) = (without_module(id.trim())?.to_lowercase(), Task::all());
        let is_named =
            |task: &&Task| [task.id, task.name()].iter().any(|name| name.to_lowercase() == typed);
        if let Some(task) = tasks.iter().copied().find(is_named) {
            return Ok(Self::Task(task));
        }
        let is_near = |task: &&Task| {
            strsim::levenshtein(&task.name().to_lowercase(), without_version(&typed)) <= 1
        };
        match (id.parse(), tasks.into_iter().find(is_near)) {
            (Err(_), Some(task)) => bail!("unknown id; did you mean {}?", task.id),
            (parsed, _) => parsed.map(Self::Atari),
        }
    }
}

impl fmt::Display for EnvId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Atari(id) => id.fmt(f),
            Self::Task(task) => f.write_str(task.id),
        }
    }
}

impl Serialize for EnvId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_name_is_the_title_only_if_that_names_the_same_environment() {
        let names = ["PongNoFrameskip-v4", "ALE/Pong-v5", "cartpole"]
            .map(|id| id.parse::<EnvId>().unwrap().short_name());
        assert_eq!(names, ["Pong", "ALE-Pong-v5", "CartPole-v1"]);
    }
}
