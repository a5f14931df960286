//! Whole games, each played on one worker by a member of a population.

use std::ops::Range;
use std::rc::Rc;

use anyhow::Result;
use rand::RngExt;
use tch::Tensor;

use super::policy::ActionSelection;
use crate::algo::Played;
use paac_env::{Batch, Episode, MakeEnv};
use paac_nn::{Model, Tape};
use crate::phases::{Phase, Stopwatch};
use crate::random::{self, Purpose, Stream};
use paac_pool::Workers;

#[derive(Clone)]
pub struct Arena {
    pub new_game: MakeEnv,
    pub manner: ActionSelection,
    pub seed: u64,
}

pub struct Trials {
    games: Vec<Episode>,
    /// From each game, one observation at random.
    pub glimpses: Tensor,
}

impl Arena {
    /// A game for each of `entries`, with its `weights`. Those with the same `fixture` have the same
    /// luck, so that their scores differ by their play.
    pub fn play(
        &self,
        model: &Model,
        (generation, entries): (u64, Range<usize>),
        weights: impl Fn(usize) -> Vec<f32> + Sync,
        fixture: impl Fn(usize) -> usize + Sync,
        watch: &mut Stopwatch,
    ) -> Result<Trials> {
        let trials = model.map_members(entries, weights, |entry, member, workers| {
            let stream = |index| random::stream(self.seed, Purpose::Trial { generation }, index);
            self.play_game(member, workers, stream(2 * fixture(entry)), stream(2 * entry + 1))
        });
        let (games, glimpses): (_, Vec<_>) = trials.into_iter().collect::<Result<_>>()?;
        watch.lap(Phase::Emulate);
        Ok(Trials { games, glimpses: Tensor::cat(&glimpses, 0) })
    }

    fn play_game(
        &self,
        mut member: Model,
        workers: Rc<Workers>,
        luck: Stream,
        mut glance: Stream,
    ) -> Result<(Episode, Tensor)> {
        let mut batch = Batch::new(vec![((self.new_game)()?, luck)], 1, member.device(), workers);
        let mut glimpse = Tensor::new();
        loop {
            if glance.random_range(0..=batch.game_so_far(0).steps) == 0 {
                glimpse = batch.frames().gather(batch.stacks());
            }
            let logits = member.judge(batch.sight(), Tape::Follow)?.logits;
            let action = self.manner.policy(&logits).sample(batch.random(0));
            batch.step([Some(action)].into_iter());
            if let Some(game) = batch.transitions().find_map(|transition| transition.finished) {
                return Ok((game, glimpse));
            }
        }
    }
}

impl Trials {
    pub fn scores(&self) -> Vec<f32> {
        self.games.iter().map(|game| game.score as f32).collect()
    }

    pub fn played(self) -> Played {
        Played { steps: self.games.iter().map(|game| game.steps).sum(), finished_games: self.games }
    }
}
