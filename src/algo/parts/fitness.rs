//! Fitness evaluation: whole episodes, each played on one worker by a member of a population.

use std::ops::Range;

use anyhow::Result;
use paac_env::{Episode, MakeEnv, VectorEnv};
use paac_nn::{Network, Pass};
use rand::RngExt;

use super::observations::of_step;
use super::policy::ActionSelection;
use crate::algo::Experience;
use crate::phases::{Phase, Stopwatch};
use crate::random::{self, Purpose, Stream};

#[derive(Clone)]
pub struct FitnessEvaluator {
    pub make_env: MakeEnv,
    pub action_selection: ActionSelection,
    pub seed: u64,
}

pub struct Fitness {
    episodes: Vec<Episode>,
    /// The bytes of one observation from each episode, drawn at random.
    pub observations: Vec<Vec<u8>>,
}

impl FitnessEvaluator {
    /// An episode for each of `members`, played by a network like `network` with its `weights`.
    /// Members with the same `seed_of` share the environment's randomness, so that their scores
    /// differ by their play.
    pub fn evaluate(
        &self,
        network: &Network,
        (generation, members): (u64, Range<usize>),
        weights: impl Fn(usize) -> Vec<f32> + Sync,
        seed_of: impl Fn(usize) -> usize + Sync,
        watch: &mut Stopwatch,
    ) -> Result<Fitness> {
        let recipe = network.member_recipe();
        let results = network.workers().map(members, |member| {
            let stream = |index| random::stream(self.seed, Purpose::Fitness { generation }, index);
            let network = recipe.build(&weights(member));
            self.play_episode(network, stream(2 * seed_of(member)), stream(2 * member + 1))
        });
        let (episodes, observations) = results.into_iter().collect::<Result<_>>()?;
        watch.lap(Phase::Emulate);
        Ok(Fitness { episodes, observations })
    }

    fn play_episode(
        &self,
        mut network: Network,
        of_env: Stream,
        mut of_sampling: Stream,
    ) -> Result<(Episode, Vec<u8>)> {
        let mut env =
            VectorEnv::new(vec![((self.make_env)()?, of_env)], 1, network.workers().clone());
        let mut sampled = Vec::new();
        loop {
            // Reservoir sampling leaves each step's observation equally likely.
            if of_sampling.random_range(0..=env.episode_so_far(0).steps) == 0 {
                sampled = env.frames().gather(env.stacks());
            }
            let logits = network.forward_stateless(of_step(&env), Pass::Inference)?.logits;
            let action = self.action_selection.policy(&logits).sample(env.random(0));
            env.step([Some(action)].into_iter());
            if let Some(episode) = env.transitions().find_map(|transition| transition.finished) {
                return Ok((episode, sampled));
            }
        }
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
