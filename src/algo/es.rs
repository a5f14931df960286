//! Evolution strategies (Salimans and others, arXiv 1703.03864).
//!
//! Perturbed copies of the weights each play a whole episode, and the weights move towards those
//! that scored more. Ranks share the episodes out, and exchange the scores.

use anyhow::{Result, ensure};
use clap::Args;
use paac_env::FrameStore;
use paac_nn::{Buffer, Network, Readout};
use serde::{Deserialize, Serialize};

use super::parts::actor::{RolloutSettings, update_observation_statistics};
use super::parts::fitness::{Fitness, FitnessEvaluator};
use super::parts::observations::of_sample;
use super::parts::perturbations::{Perturbations, gaussian};
use super::parts::policy::ActionSelection;
use super::parts::returns::{mean_and_deviation, standard_scores};
use super::{Actor, Algorithm, AlgorithmSettings, Pace, Setup, Shared, Update};
use crate::phases::{Phase, Stopwatch};
use crate::settings::Declare;
use crate::settings::parse::number;
use crate::text;

#[derive(Args, Clone, Debug, Serialize, Deserialize)]
#[group(skip)]
#[command(next_help_heading = "Populations")]
pub struct Settings {
    /// The standard deviation of a perturbation
    #[arg(long, value_name = "X", default_value = "0.02", range = number(1e-9, 100.0))]
    pub sigma: f64,

    /// The probability of a random action, in the members' episodes and in evaluation
    #[arg(long, value_name = "X", default_value = "0.01", range = number(0.0, 1.0))]
    pub eval_epsilon: f64,
}

impl AlgorithmSettings for Settings {
    fn build(&self, setup: Setup) -> Box<dyn Algorithm> {
        Box::new(Es::new(self.sigma, setup.shared.environments, self.action_selection(), setup))
    }

    fn resolve(&mut self, shared: &Shared) -> Result<()> {
        ensure!(
            shared.environments.is_multiple_of(2),
            "--algo {} plays in mirrored pairs; use an even --environments",
            text::value_name(shared.algo)
        );
        Ok(())
    }

    fn rollouts(&self) -> Option<&RolloutSettings> {
        None
    }

    fn readout(&self) -> Readout {
        Readout::Policy
    }

    fn eval_epsilon(&self) -> Option<f64> {
        Some(self.eval_epsilon)
    }

    fn has_population(&self) -> bool {
        true
    }

    fn runs_on_ranks(&self) -> bool {
        true
    }
}

pub struct Es {
    pub evaluator: FitnessEvaluator,
    /// The number of members, which must be even for them to give a gradient.
    pub members: usize,
    sigma: f32,
    clip: f64,
}

impl Algorithm for Es {
    fn statistics(&self) -> &'static [&'static str] {
        &["fitness_mean", "fitness_std", "gradient_norm"]
    }

    fn advance(&mut self, actor: &mut Actor, pace: Pace, watch: &mut Stopwatch) -> Result<Update> {
        let (network, generation) = (&mut actor.network, pace.updates_done);
        let perturbations = self.perturb(network, generation, 0);
        let fitness = self.evaluator.evaluate(
            network,
            generation,
            actor.communicator.share(self.members),
            |member| perturbations.member(member),
            |member| member / 2,
            watch,
        )?;
        let scores = actor.communicator.concat(fitness.scores());
        let norm = self.ascend(network, &perturbations, &standard_scores(&scores), pace.rate);
        observe(actor, &fitness);
        watch.lap(Phase::Optimize);

        let statistics = [&mean_and_deviation(&scores)[..], &[norm]].concat();
        Ok(Update { statistics, rate: pace.rate, experience: fitness.into_experience() })
    }
}

impl Es {
    pub fn new(
        sigma: f64,
        members: usize,
        action_selection: ActionSelection,
        setup: Setup,
    ) -> Self {
        let (factory, &Shared { seed, clip, .. }) = (setup.factory.clone(), setup.shared);
        let evaluator = FitnessEvaluator { factory, action_selection, seed };
        Self { evaluator, members, sigma: sigma as f32, clip }
    }

    pub fn perturb(&self, network: &Network, generation: u64, agent: usize) -> Perturbations {
        Perturbations::around(network, self.sigma, gaussian(self.evaluator.seed, generation, agent))
    }

    /// Takes an optimiser step, and gives the gradient's norm. If all fitness is equal, no weight
    /// moves, not even by momentum.
    pub fn ascend(
        &self,
        network: &mut Network,
        perturbations: &Perturbations,
        fitness: &[f32],
        rate: f64,
    ) -> f32 {
        if fitness.iter().all(|&it| it == fitness[0]) {
            return 0.0;
        }
        network.write(Buffer::Gradient, &perturbations.gradient(fitness, network.workers()));
        network.clip_and_step(self.clip, rate)
    }
}

/// Updates the actor's observation statistics from the members' episodes.
pub fn observe(actor: &mut Actor, fitness: &Fitness) {
    let shape = actor.envs.frames().shape();
    let (frames, stacks) = FrameStore::from_observations(shape, fitness.observations.concat());
    update_observation_statistics(
        &mut actor.network,
        of_sample(&frames, &stacks),
        actor.communicator,
    );
}
