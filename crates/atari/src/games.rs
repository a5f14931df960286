//! The games that paac knows.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use serde::Deserialize;

use super::Action;

/// The ROMs of ale-py 0.12.1 that are not in `games.csv`.
const OTHER_ALE_GAMES: &str = "atlantis2 backgammon basic_math blackjack casino combat crossbow \
    darkchambers donkey_kong earthworld entombed et flag_capture frogger galaxian hangman \
    haunted_house human_cannonball joust keystone_kapers king_kong klax koolaid laser_gates \
    lost_luggage mario_bros maze_craze miniature_golf mr_do othello pacman pitfall2 sir_lancelot \
    space_war superman tetris tic_tac_toe_3d trondead turmoil video_checkers video_chess \
    video_cube warlords word_zapper";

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
    random_score: Option<f64>,
    human_score: Option<f64>,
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
        // A misspelling of a game that paac lacks must not lead to another game either.
        let likeness = |rom_name: &str| strsim::jaro_winkler(&letters(name), &letters(rom_name));
        let ours = Self::all().iter().map(|game| likeness(&game.name)).fold(0.0, f64::max);
        let others = OTHER_ALE_GAMES.split_whitespace().map(|other| (likeness(other), other));
        let (nearness, other) = others.max_by(|a, b| a.0.total_cmp(&b.0)).expect("some games");
        if nearness > ours.max(0.8) {
            bail!(
                "{} is a game of ale-py that paac does not have; `paac games` lists those that it has",
                title(other)
            );
        }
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
        title(&self.name)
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

fn title(rom_name: &str) -> String {
    let words = rom_name.split('_').map(|word| word[..1].to_uppercase() + &word[1..]);
    words.collect::<String>().replace("3d", "3D")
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
}
