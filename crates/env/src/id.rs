//! The ids that name environments, as `--env` takes them.

use std::fmt;
use std::str::FromStr;

use anyhow::{Error, Result, anyhow, bail, ensure};
use paac_atari::Game;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::gymnasium::{self, GymnasiumId};
use crate::tasks::without_version;
use crate::{AtariId, Shape, Task};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EnvId {
    Atari(AtariId),
    Task(&'static Task),
    Gymnasium(GymnasiumId),
}

impl EnvId {
    pub fn game(&self) -> Option<&'static Game> {
        match self {
            Self::Atari(id) => Some(id.game),
            Self::Task(_) | Self::Gymnasium(_) => None,
        }
    }

    pub fn gymnasium(&self) -> Option<GymnasiumId> {
        if let Self::Gymnasium(id) = self { Some(*id) } else { None }
    }

    /// Gives the game's or the task's name.
    pub fn title(&self) -> String {
        self.game().map_or(self.to_string(), Game::title)
    }

    /// Gives the id as a part of a file's name: the title alone, if that stands for the id.
    pub fn short_name(self) -> String {
        let title = self.title();
        let name = if Self::built_in(&title).ok() == Some(self) { title } else { self.to_string() };
        name.replace(|it: char| !it.is_alphanumeric() && !"._".contains(it), "-")
    }

    /// Scales a score so that random play is 0 and DeepMind's human tester is 1.
    pub fn human_normalized(&self, score: f64) -> Option<f64> {
        self.game()?.human_normalized(score)
    }

    /// Gives `None` where the id alone does not tell.
    pub fn shape(&self) -> Option<Shape> {
        match self {
            Self::Atari(id) => Some(id.observe.shape()),
            Self::Task(task) => Some(task.shape()),
            Self::Gymnasium(_) => None,
        }
    }

    /// Whether the two ids differ at most in their protocol, so that one's agent can play the
    /// other. Of Gymnasium's, only their spaces tell, and those are compared as one is made.
    pub fn suits_agents_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Atari(a), Self::Atari(b)) => (a.game, a.observe) == (b.game, b.observe),
            (Self::Gymnasium(_), Self::Gymnasium(_)) => true,
            _ => self == other,
        }
    }

    /// Parses the id of one of paac's own environments.
    pub fn built_in(id: &str) -> Result<Self> {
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

/// Gymnasium's `module:id` imports the module first. Other packages may give an id another meaning.
pub(crate) fn without_module(id: &str) -> Result<&str> {
    let Some((module, rest)) = id.split_once(':') else { return Ok(id) };
    let package = module.split('.').next().unwrap_or_default().to_lowercase();
    ensure!(
        ["ale_py", "gymnasium"].contains(&package.as_str()),
        "paac's own environments are those of ale_py and gymnasium; if this is one, leave out {:?}",
        &id[..=module.len()]
    );
    Ok(rest)
}

/// The Python package registers the games as `paac/Pong-v5` and so on. Only a typed id is turned into
/// ale-py's, since a run of format version 2 that stored such an id was trained through Gymnasium.
fn as_ale_pys(id: &str) -> String {
    let bare = id.trim().strip_prefix("paac:").unwrap_or(id.trim());
    match bare.strip_prefix("paac/") {
        Some(game) if game.ends_with("-v5") => format!("ALE/{game}"),
        Some(game) => game.into(),
        None => id.into(),
    }
}

/// A typed id is paac's own if it can be, and otherwise Gymnasium's. Parsing imports no module.
impl FromStr for EnvId {
    type Err = Error;

    fn from_str(id: &str) -> Result<Self> {
        let of_gymnasium = || {
            let (python, id) = (gymnasium::installed()?, GymnasiumId::new(id.trim())?);
            if !id.has_module() {
                python.check_registered(id.as_str())?;
            }
            anyhow::Ok(Self::Gymnasium(id))
        };
        Self::built_in(&as_ale_pys(id))
            .or_else(|ours| of_gymnasium().map_err(|theirs| anyhow!("{ours:#} ({theirs:#})")))
    }
}

impl fmt::Display for EnvId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Atari(id) => id.fmt(f),
            Self::Task(task) => f.write_str(task.id),
            Self::Gymnasium(id) => f.write_str(id.as_str()),
        }
    }
}

impl Serialize for EnvId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A stored id is read whether or not its environment can be made here.
impl<'de> Deserialize<'de> for EnvId {
    fn deserialize<D: Deserializer<'de>>(stored: D) -> Result<Self, D::Error> {
        let id = String::deserialize(stored)?;
        let parsed = Self::built_in(&id).or_else(|_| GymnasiumId::new(&id).map(Self::Gymnasium));
        parsed.map_err(de::Error::custom)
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

    #[test]
    fn the_python_packages_ids_are_the_built_in_games_unless_a_run_stored_them() {
        let typed = ["paac/PongNoFrameskip-v4", "paac/MsPacman-v5", "paac:paac/Pong-v0"];
        let ids = typed.map(|id| id.parse::<EnvId>().unwrap().to_string());
        assert_eq!(ids, ["PongNoFrameskip-v4", "ALE/MsPacman-v5", "Pong-v0"]);
        let stored: EnvId = serde_json::from_str(r#""paac/Pong-v5""#).unwrap();
        assert!(stored.gymnasium().is_some());
    }

    #[test]
    fn without_python_gymnasiums_ids_are_read_from_a_file_and_refused_from_a_user() {
        let stored: EnvId = serde_json::from_str(r#""my.envs:Group/Maze-v0""#).unwrap();
        assert_eq!(stored.gymnasium().unwrap().without_module(), "Group/Maze-v0");
        assert_eq!(stored.short_name(), "my.envs-Group-Maze-v0");
        for typed in ["LunarLander-v3", "my.envs:Maze-v0", "CartPole-v0"] {
            assert!(typed.parse::<EnvId>().unwrap_err().to_string().contains("`pip install .`"));
        }
    }
}
