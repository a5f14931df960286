//! ES-PPO and Max-PPO: perturbed copies of the weights each have a round of PPO, are scored over
//! whole games, and are merged again. They share one optimiser and the games in progress.

use anyhow::Result;
use tch::Tensor;

use super::es::Es;
use super::parts::policy::largest;
use super::parts::returns::{means_of_runs, standard_scores};
use super::ppo::Ppo;
use super::{Actor, Algorithm, Pace, Played, Update, mean};
use paac_nn::{Buffer, host};
use crate::phases::Stopwatch;
use paac_nn::Arrays;

pub struct EsPpo {
    pub es: Es,
    pub ppo: Ppo,
    pub merge: Merge,
    /// PPO's updates in a member's round, and the games that it is scored over.
    pub member_updates: u64,
    pub member_games: usize,
}

#[derive(Clone, Copy)]
pub enum Merge {
    /// A member's share is `(1 + z) / members`, where `z` is its standard score. Without the 1, what
    /// PPO taught them all would cancel.
    ByFitness,
    Best,
}

impl Algorithm for EsPpo {
    fn statistics(&self) -> &'static [&'static str] {
        self.ppo.statistics()
    }

    fn advance(&mut self, actor: &mut Actor, pace: Pace, watch: &mut Stopwatch) -> Result<Update> {
        let (generation, members, games) = (pace.updates_done, self.es.members, self.member_games);
        let cloud = self.es.cloud(&actor.model, generation, 0);
        let (mut trained, mut statistics, mut played) = (Vec::new(), Vec::new(), Played::default());
        for member in 0..members {
            actor.model.write(Buffer::Weights, &Tensor::from_slice(&cloud.member(member)));
            let first = (generation * members as u64 + member as u64) * self.member_updates;
            for updates_done in first..first + self.member_updates {
                let update = self.ppo.advance(actor, Pace { updates_done, ..pace }, watch)?;
                statistics.push(update.statistics);
                played.add(update.played);
            }
            trained.push(host::to_vec(&actor.model.read(Buffer::Weights)));
        }

        let (entries, weights) =
            (0..members * games, |entry: usize| trained[entry / games].clone());
        let trials = self.es.arena.play(
            &actor.model,
            (generation, entries),
            weights,
            |it| it % games,
            watch,
        )?;
        let centre = self.merge.apply(&trained, &means_of_runs(&trials.scores(), games));
        actor.model.write(Buffer::Weights, &centre);
        played.add(trials.played());
        Ok(Update { statistics: mean(&statistics), rate: pace.rate * self.ppo.rate_factor, played })
    }

    fn save(&self) -> Arrays {
        self.ppo.save()
    }

    fn restore(&mut self, tensors: &Arrays) -> Result<()> {
        self.ppo.restore(tensors)
    }
}

impl Merge {
    pub(super) fn apply(self, members: &[Vec<f32>], fitness: &[f32]) -> Tensor {
        match self {
            Self::Best => Tensor::from_slice(&members[largest(fitness)]),
            Self::ByFitness => {
                let shares =
                    (Tensor::from_slice(&standard_scores(fitness)) + 1.0) / fitness.len() as f64;
                // As offsets, so that a weight that all have in common stays exactly as it is.
                let (all, first) = (Tensor::from_slice2(members), Tensor::from_slice(&members[0]));
                shares.matmul(&(all - &first)) + first
            }
        }
    }
}
