//! The games that paac knows.

use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::Action;

/// The ROMs that ale-py 0.12.1 ships but cannot play, as paac cannot.
const TWO_PLAYER_GAMES: [&str; 4] = ["combat", "joust", "maze_craze", "warlords"];

/// A row of `games.csv`.
#[derive(Debug, PartialEq, Deserialize)]
pub struct Game {
    /// The ROM's name, such as `space_invaders`.
    pub name: String,
    /// The checksum of the standard dump.
    pub md5: String,
    pub actions: usize,
    pub ale_match: AleMatch,
    /// Both scores are DeepMind's, as published with DQN Zoo for the games of Atari-57.
    pub random_score: Option<f64>,
    human_score: Option<f64>,
    /// The modes and the difficulties are lists of numbers, separated by spaces.
    modes: String,
    difficulties: String,
}

/// A game's mode and difficulty, in ALE's numbers (Machado and others, arXiv 1709.06009).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flavor {
    /// The default mode is the first of [`Game::modes`].
    pub mode: Option<u32>,
    /// Bits 0 and 1 put the left and the right difficulty switch on A. By default both are on B.
    pub difficulty: Option<u32>,
}

/// How a first game on `ale-sys` compares with one on ale-py.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AleMatch {
    Same,
    Differs,
    Unsupported,
}

impl Game {
    pub fn all() -> &'static [Game] {
        static GAMES: LazyLock<Vec<Game>> = LazyLock::new(|| {
            let mut table = csv::Reader::from_reader(&include_bytes!("games.csv")[..]);
            table.deserialize().collect::<Result<_, _>>().expect("games.csv is well formed")
        });
        &GAMES
    }

    /// Finds `SpaceInvaders` or `space_invaders`, in any letter case.
    pub fn named(name: &str) -> Result<&'static Game> {
        let letters = |name: &str| name.replace('_', "").to_lowercase();
        if let Some(game) = Self::all().iter().find(|game| letters(&game.name) == letters(name)) {
            return Ok(game);
        }
        ensure!(
            TWO_PLAYER_GAMES.iter().all(|other| letters(other) != letters(name)),
            "{name} needs two players, and paac plays one; `paac games` lists its games"
        );
        let typed: String = name.to_lowercase().chars().take(64).collect();
        let titles = Self::all().iter().map(Game::title);
        let suggestion = titles
            .map(|title| (strsim::jaro_winkler(&typed, &title.to_lowercase()), title))
            .filter(|(likeness, _)| *likeness > 0.8)
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .map_or(String::new(), |(_, title)| format!("did you mean {title}? "));
        bail!("unknown game {name:?}; {suggestion}`paac games` lists them")
    }

    /// Gives the name in environment ids, such as `SpaceInvaders`.
    pub fn title(&self) -> String {
        let words = self.name.split('_').map(|word| word[..1].to_uppercase() + &word[1..]);
        words.collect::<String>().replace("3d", "3D")
    }

    pub fn modes(&self) -> Vec<u32> {
        numbers(&self.modes)
    }

    pub fn difficulties(&self) -> Vec<u32> {
        numbers(&self.difficulties)
    }

    /// Checks that the game has this flavor, and leaves out whatever is only the default.
    pub fn flavor(&self, Flavor { mode, difficulty }: Flavor) -> Result<Flavor> {
        let check = |what: &str, chosen: Option<u32>, list: &str, default: u32| match chosen {
            Some(it) if it != default && !numbers(list).contains(&it) => {
                bail!("{} has no {what} {it}; use one of {}", self.title(), list.replace(' ', ", "))
            }
            _ => Ok(chosen.filter(|&it| it != default)),
        };
        Ok(Flavor {
            mode: check("mode", mode, &self.modes, self.modes()[0])?,
            difficulty: check("difficulty", difficulty, &self.difficulties, 0)?,
        })
    }

    /// Gives the minimal action set, or Gymnasium's full one.
    pub fn action_set(&self, full: bool) -> Vec<Action> {
        super::native::action_set(&self.name, full)
    }

    pub fn file_name(&self) -> String {
        format!("{}.bin", self.name)
    }

    /// Scales a score so that random play is 0 and DeepMind's human tester is 1.
    pub fn human_normalized(&self, score: f64) -> Option<f64> {
        let (random, human) = (self.random_score?, self.human_score?);
        Some((score - random) / (human - random))
    }
}

fn numbers(list: &str) -> Vec<u32> {
    list.split(' ').map(|word| word.parse().expect("games.csv is well formed")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_are_normalised_between_random_and_human_play() {
        // Pong: random -20.7, human 14.6.
        let halfway = Game::named("pong").unwrap().human_normalized(-3.05).unwrap();
        assert!((halfway - 0.5).abs() < 1e-9);
        assert_eq!(Game::named("air_raid").unwrap().human_normalized(100.0), None);
        assert_eq!(Game::all().iter().filter_map(|game| game.human_normalized(0.0)).count(), 57);
    }

    #[test]
    fn a_flavor_is_checked_and_its_defaults_are_left_out() {
        let flavor = |mode, difficulty| {
            Game::named("battle_zone").unwrap().flavor(Flavor { mode, difficulty })
        };
        assert_eq!(flavor(Some(1), Some(0)).unwrap(), Flavor::default());
        assert_eq!(flavor(Some(3), None).unwrap(), Flavor { mode: Some(3), difficulty: None });
        let errors = [flavor(Some(0), None), flavor(None, Some(1))];
        assert_eq!(
            errors.map(|it| it.unwrap_err().to_string()),
            [
                "BattleZone has no mode 0; use one of 1, 2, 3",
                "BattleZone has no difficulty 1; use one of 0"
            ]
        );
    }
}
