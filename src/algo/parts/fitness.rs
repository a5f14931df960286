//! Fitness evaluation: whole episodes, each played by a member of a population.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use paac_env::{EnvFactory, Episode};
use paac_nn::{Network, Pass};
use rand::RngExt;

use super::observations::of_step;
use super::policy::ActionSelection;
use crate::algo::Experience;
use crate::phases::{Phase, Stopwatch};
use crate::random::{self, Purpose, Stream};

/// Where the environments are tied to one thread, up to this many members play in one vector.
const MEMBERS_AT_ONCE: usize = 32;

#[derive(Clone)]
pub struct FitnessEvaluator {
    pub factory: Arc<EnvFactory>,
    pub action_selection: ActionSelection,
    pub seed: u64,
}

pub struct Fitness {
    episodes: Vec<Episode>,
    /// The bytes of one observation from each episode, drawn at random.
    pub observations: Vec<Vec<u8>>,
}

/// A member in its episode.
struct Player {
    network: Network,
    of_sampling: Stream,
    sampled: Vec<u8>,
    finished: Option<Episode>,
}

/// A member's finished episode, and the observation that was drawn from it.
struct Played {
    episode: Episode,
    sampled: Vec<u8>,
}

impl FitnessEvaluator {
    /// An episode for each of `members`, played by a network like `network` with its `weights`.
    /// Members with the same `seed_of` share the environment's randomness, so that their scores
    /// differ by their play.
    pub fn evaluate(
        &self,
        network: &Network,
        generation: u64,
        members: Range<usize>,
        weights: impl Fn(usize) -> Vec<f32> + Sync,
        seed_of: impl Fn(usize) -> usize + Sync,
        watch: &mut Stopwatch,
    ) -> Result<Fitness> {
        let recipe = network.member_recipe();
        let stream = |index| random::stream(self.seed, Purpose::Fitness { generation }, index);
        let play = |members: &[usize]| {
            let player = |&member: &usize| Player {
                network: recipe.build(&weights(member)),
                of_sampling: stream(2 * member + 1),
                sampled: Vec::new(),
                finished: None,
            };
            let of_envs = members.iter().map(|&member| stream(2 * seed_of(member))).collect();
            self.play_episodes(members.iter().map(player).collect(), of_envs)
        };
        let members = Vec::from_iter(members);
        let results: Result<Vec<_>> = match self.factory.capabilities().runs_on_any_thread {
            true => network.workers().map(members.chunks(1), play).into_iter().collect(),
            false => members.chunks(MEMBERS_AT_ONCE).map(play).collect(),
        };
        let played = results?.into_iter().flatten();
        let (episodes, observations) = played.map(|it| (it.episode, it.sampled)).unzip();
        watch.lap(Phase::Emulate);
        Ok(Fitness { episodes, observations })
    }

    fn play_episodes(&self, mut players: Vec<Player>, of_envs: Vec<Stream>) -> Result<Vec<Played>> {
        let mut envs = self.factory.vector(of_envs, 1, players[0].network.workers().clone())?;
        let space = envs.action_space().clone();
        while players.iter().any(|player| player.finished.is_none()) {
            let mut actions = vec![None; players.len()];
            for (env, player) in players.iter_mut().enumerate().filter(|it| it.1.finished.is_none())
            {
                // Reservoir sampling leaves each step's observation equally likely.
                if player.of_sampling.random_range(0..=envs.episode_so_far(env).steps) == 0 {
                    player.sampled = envs.frames().gather(envs.stack(env));
                }
                let observation = of_step(&envs).part(env..env + 1);
                let logits = player.network.forward_stateless(observation, Pass::Inference)?.logits;
                actions[env] =
                    Some(self.action_selection.choose(&space, &logits, envs.random(env)));
            }
            envs.step(actions.into_iter())?;
            for (player, transition) in players.iter_mut().zip(envs.transitions()) {
                player.finished = player.finished.or(transition.finished);
            }
        }
        let played = |it: Player| Some(Played { episode: it.finished?, sampled: it.sampled });
        Ok(players.into_iter().filter_map(played).collect())
    }
}

impl Fitness {
    pub fn scores(&self) -> Vec<f32> {
        self.episodes.iter().map(|episode| episode.score as f32).collect()
    }

    pub fn into_experience(self) -> Experience {
        let steps = self.episodes.iter().map(|episode| episode.steps).sum();
        Experience { steps, episodes: self.episodes }
    }
}
