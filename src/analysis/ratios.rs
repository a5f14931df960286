//! The strict ratio of a setting to a published agent: `(score - random) / (published - random)`.

use paac_atari::Game;
use serde::Serialize;

use super::{Published, group_by, statistics};

/// A ratio is held within these bounds, so that no one game can carry or sink a mean.
pub const RATIO_BOUNDS: [f64; 2] = [0.125, 4.0];
/// An agent with no more of the human score than this has not learned the game.
const LEAST_HUMAN_SHARE: f64 = 0.05;
/// The human score of this game is so high that agents which have learned to play are under that share.
const LEARNED_BELOW_THAT_SHARE: &str = "Seaquest";

/// One setting's ratios to one published agent.
#[derive(Serialize)]
pub struct Ratios {
    pub setting: String,
    pub over: String,
    pub games: Vec<GameRatio>,
    /// The geometric mean over `games`, which is absent if there are none.
    pub mean_ratio: Option<f64>,
    pub games_under_half: usize,
    /// The setting's games that have no ratio.
    pub left_out: Vec<String>,
}

#[derive(Serialize)]
pub struct GameRatio {
    pub game: String,
    pub ratio: f64,
}

impl Published {
    /// Gives `None` for a game that the agent has not learned, or has no score on.
    pub fn ratio(&self, game: &str, strict_score: f64) -> Option<f64> {
        let least = if game == LEARNED_BELOW_THAT_SHARE { 0.0 } else { LEAST_HUMAN_SHARE };
        let published = self.score_on(game).filter(|it| it.human_normalized_score > least)?;
        let random = Game::named(game).ok()?.random_score?;
        let ratio = (strict_score - random) / (published.score - random);
        Some(ratio.clamp(RATIO_BOUNDS[0], RATIO_BOUNDS[1]))
    }
}

impl Ratios {
    /// `runs` has each run's game, by its title, and its strict score.
    pub fn of(setting: &str, agent: &Published, runs: impl Iterator<Item = (String, f64)>) -> Self {
        let (mut games, mut left_out) = (Vec::new(), Vec::new());
        for (game, runs) in group_by(runs, |(game, _)| game.clone()) {
            let score = statistics::mean(&Vec::from_iter(runs.iter().map(|(_, score)| *score)));
            match agent.ratio(&game, score) {
                Some(ratio) => games.push(GameRatio { game, ratio }),
                None => left_out.push(game),
            }
        }
        let logarithms = Vec::from_iter(games.iter().map(|it| it.ratio.ln()));
        Self {
            setting: setting.into(),
            over: agent.name.clone(),
            mean_ratio: (!games.is_empty()).then(|| statistics::mean(&logarithms).exp()),
            games_under_half: games.iter().filter(|it| it.ratio < 0.5).count(),
            games,
            left_out,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ppo_has_a_ratio_in_all_of_the_57_games_but_six() {
        let ppo = Published::all().into_iter().find(|it| it.name == "ppo_cleanrl@10M").unwrap();
        let own = Ratios::of("", &ppo, ppo.games.iter().map(|it| (it.game.clone(), it.score)));
        let six = ["Asteroids", "MontezumaRevenge", "Pitfall", "PrivateEye", "Skiing", "Venture"];
        assert_eq!(own.left_out, six);
        assert_eq!((own.games.len(), own.mean_ratio, own.games_under_half), (51, Some(1.0), 0));
    }
}
