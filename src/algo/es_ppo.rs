//! ES-PPO and Max-PPO: perturbed copies of the weights each have a round of PPO, are scored over
//! whole episodes, and are merged again. They share one optimiser and the episodes in progress.

use anyhow::Result;
use clap::Args;
use paac_nn::{Arrays, Buffer};
use serde::{Deserialize, Serialize};

use super::es::Es;
use super::parts::actor::RolloutSettings;
use super::parts::policy::argmax;
use super::parts::returns::{chunk_means, standard_scores};
use super::ppo::{Ppo, PpoSettings, as_for_ppo};
use super::{Actor, Algo, Algorithm, AlgorithmSettings, Experience, MemoryNeeds, Pace, Setup};
use super::{Update, mean_of_each};
use crate::phases::Stopwatch;
use crate::settings::parse::{count, number};
use crate::settings::{Declare, Role};

#[derive(Args, Clone, Debug, Serialize, Deserialize)]
#[group(skip)]
pub struct Settings {
    #[command(flatten)]
    #[serde(flatten)]
    pub ppo: PpoSettings,

    /// The standard deviation of a perturbation
    #[arg(long, value_name = "X", default_value = "0.002", help_heading = "Populations")]
    #[arg(range = number(1e-9, 100.0))]
    pub sigma: f64,

    /// Members of the population
    #[arg(long, value_name = "N", default_value = "5", help_heading = "Populations")]
    #[arg(range = count::<usize>(2, 64), role = Role::Fixed)]
    pub population: usize,

    /// PPO's updates for each member
    #[arg(long, value_name = "N", default_value = "4", help_heading = "Populations")]
    #[arg(range = count::<u64>(1, 1000))]
    pub member_updates: u64,

    /// Episodes that each member is scored over
    #[arg(long, value_name = "N", default_value = "1", help_heading = "Populations")]
    #[arg(range = count::<usize>(1, 1000))]
    pub member_games: usize,
}

impl AlgorithmSettings for Settings {
    as_for_ppo!();

    fn build(&self, setup: Setup) -> Box<dyn Algorithm> {
        Box::new(EsPpo {
            es: Es::new(self.sigma, self.population, self.action_selection(), setup),
            ppo: Ppo::new(&self.ppo, setup),
            merge: if setup.shared.algo == Algo::MaxPpo { Merge::Best } else { Merge::ByFitness },
            member_updates: self.member_updates,
            member_episodes: self.member_games,
        })
    }

    fn has_population(&self) -> bool {
        true
    }

    fn check_environments(&self, environments: usize) -> Result<()> {
        self.ppo.check_environments(environments)
    }

    fn memory(&self, environments: u64) -> MemoryNeeds {
        let (weight_copies, count_flag) = (self.population as u64 + 3, Some("--population"));
        MemoryNeeds { weight_copies, count_flag, ..self.ppo.memory(environments) }
    }
}

pub struct EsPpo {
    es: Es,
    ppo: Ppo,
    merge: Merge,
    /// PPO's updates in a member's round, and the episodes that it is scored over.
    member_updates: u64,
    member_episodes: usize,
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
        let (generation, members) = (pace.updates_done, self.es.members);
        let perturbations = self.es.perturb(&actor.network, generation, 0);
        let (mut trained, mut statistics, mut experience) = (vec![], vec![], Experience::default());
        for member in 0..members {
            actor.network.write(Buffer::Weights, &perturbations.member(member));
            let first = (generation * members as u64 + member as u64) * self.member_updates;
            for updates_done in first..first + self.member_updates {
                let update = self.ppo.advance(actor, Pace { updates_done, ..pace }, watch)?;
                statistics.push(update.statistics);
                experience.add(update.experience);
            }
            trained.push(actor.network.read(Buffer::Weights));
        }

        let episodes = self.member_episodes;
        let fitness = self.es.evaluator.evaluate(
            &actor.network,
            generation,
            0..members * episodes,
            |it| trained[it / episodes].clone(),
            |it| it % episodes,
            watch,
        )?;
        let centre = self.merge.apply(&trained, &chunk_means(&fitness.scores(), episodes));
        actor.network.write(Buffer::Weights, &centre);
        experience.add(fitness.into_experience());
        let rate = pace.rate * self.ppo.rate_factor;
        Ok(Update { statistics: mean_of_each(&statistics), rate, experience })
    }

    fn save(&self) -> Arrays {
        self.ppo.save()
    }

    fn restore(&mut self, arrays: &Arrays) -> Result<()> {
        self.ppo.restore(arrays)
    }
}

impl Merge {
    pub(super) fn apply(self, members: &[Vec<f32>], fitness: &[f32]) -> Vec<f32> {
        if let Self::Best = self {
            return members[argmax(fitness)].clone();
        }
        // Offsets from the first member leave a weight that all have in common exactly as it is.
        let mut merged = members[0].clone();
        for (member, score) in members.iter().zip(standard_scores(fitness)) {
            let share = (1.0 + score) / members.len() as f32;
            for ((merged, weight), first) in merged.iter_mut().zip(member).zip(&members[0]) {
                *merged += share * (weight - first);
            }
        }
        merged
    }
}
