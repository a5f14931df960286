//! Deep Q-learning from a replay memory (Mnih and others, Nature 518), with double, n-step and
//! mixed targets, and elastic averaging of several learners (Zhang and others, arXiv 1412.6651).

use anyhow::Result;
use clap::Args;
use paac_nn::{Arrays, Network, Pass, Readout};
use serde::{Deserialize, Serialize};

use super::parts::actor::RolloutSettings;
use super::parts::exploration::Exploration;
use super::parts::loss::GradientStep;
use super::parts::observations::of_sample;
use super::parts::policy::argmax;
use super::parts::q_loss::{self, q_loss};
use super::parts::replay::{Replay, ReplayIndex, ReplaySettings};
use super::parts::returns::update_return_statistics;
use super::parts::target::{ActionValueSettings, TargetNetwork};
use super::{Actor, Algorithm, AlgorithmSettings, MemoryNeeds, Pace, Setup, Shared, Update};
use super::{mean_of_each, restore_replicas, save_replicas};
use crate::distributed::Communicator;
use crate::phases::{Phase, Stopwatch};
use crate::random::{self, Purpose};
use crate::settings::parse::{count, number, positive};
use crate::settings::{Declare, Role};

const SAVED_LEARNERS: &str = "learner";

#[derive(Args, Clone, Debug, Serialize, Deserialize)]
#[group(skip)]
pub struct Settings {
    #[command(flatten)]
    #[serde(flatten)]
    pub rollouts: RolloutSettings,

    #[command(flatten)]
    #[serde(flatten)]
    pub values: ActionValueSettings,

    #[command(flatten)]
    #[serde(flatten)]
    pub replay: ReplaySettings,

    /// Rewards in a target
    #[arg(long, value_name = "STEPS", default_value = "1", range = count::<usize>(1, 1000))]
    pub n_step: usize,

    /// The online network picks the next action, and the target network values it
    #[arg(long, switch = false)]
    pub double: bool,

    /// The share of the episode's Monte Carlo return in a target, such as 0.1
    #[arg(long, value_name = "X", default_value = "0", range = number(0.0, 1.0))]
    pub mixed_target: f64,

    /// Networks that learn; more than one are tied to a centre by elastic averaging
    #[arg(long, value_name = "N", default_value = "1", range = count::<usize>(1, 64))]
    #[arg(role = Role::Fixed)]
    pub learners: usize,

    /// The share of the way that a learner and the centre each move to the other
    #[arg(long, value_name = "X", default_value = "0.1", range = positive(0.5))]
    #[arg(needs("learners", |it| it != 1))]
    pub elastic_alpha: f64,

    /// A learner's optimiser steps between those moves
    #[arg(long, value_name = "N", default_value = "10", range = count::<u64>(1, 1_000_000))]
    #[arg(needs("learners", |it| it != 1))]
    pub elastic_every: u64,
}

impl AlgorithmSettings for Settings {
    fn build(&self, setup: Setup) -> Box<dyn Algorithm> {
        Box::new(Dqn::new(self, setup))
    }

    fn resolve(&mut self, shared: &Shared) -> Result<()> {
        self.replay.check(shared, self.n_step)
    }

    fn rollouts(&self) -> Option<&RolloutSettings> {
        Some(&self.rollouts)
    }

    fn readout(&self) -> Readout {
        self.values.heads.readout()
    }

    fn normalizes_values(&self) -> bool {
        self.values.heads.values.normalize_values
    }

    fn eval_epsilon(&self) -> Option<f64> {
        Some(self.values.exploration.eval_epsilon)
    }

    fn replay(&self) -> Option<&ReplaySettings> {
        Some(&self.replay)
    }

    fn memory(&self, environments: u64) -> MemoryNeeds {
        MemoryNeeds {
            rollout_rows: environments,
            replay_rows: 2 * self.replay.batch_size as u64,
            replicas: self.learners as u64,
            count_flag: (self.learners > 1).then_some("--learners"),
            ..Default::default()
        }
    }
}

pub struct Dqn {
    settings: Settings,
    pub replay: Replay,
    exploration: Exploration,
    networks: Networks,
    step: GradientStep,
    seed: u64,
}

enum Networks {
    /// The actor's network learns.
    Single(Box<TargetNetwork>),
    /// The learners take turns. The actor's network is their centre and their target network.
    Elastic(Vec<Network>),
}

/// The network that learns in a turn, and its target network.
struct Pair<'a> {
    online: &'a mut Network,
    target: &'a mut Network,
}

impl Algorithm for Dqn {
    fn statistics(&self) -> &'static [&'static str] {
        q_loss::STATISTICS
    }

    fn begin(&mut self, actor: &mut Actor) {
        self.networks.replicas().iter_mut().for_each(|it| it.polyak_update(&actor.network, 1.0));
    }

    fn advance(&mut self, actor: &mut Actor, pace: Pace, watch: &mut Stopwatch) -> Result<Update> {
        let choose = self.exploration.chooser(pace.steps_done);
        let rollout = actor.play(pace.steps_done, Pass::Inference, choose, watch)?;
        self.replay.add(&rollout, actor.envs.frames());
        watch.lap(Phase::Emulate);
        let (network, experience) = (&mut actor.network, rollout.experience);
        self.networks.replicas().iter_mut().for_each(|it| it.copy_observation_statistics(network));

        let random = &mut random::stream(self.seed, Purpose::Replay, pace.updates_done as usize);
        let ReplaySettings { batch_size, learn_after, learn_every, .. } = self.settings.replay;
        let mut statistics = Vec::new();
        for turn in
            pace.steps_done / learn_every..(pace.steps_done + experience.steps) / learn_every
        {
            if let Some(drawn) =
                self.replay.draw(batch_size, self.settings.n_step, learn_after, random)
            {
                statistics.push(self.learn(network, &drawn, turn, pace.rate, watch)?);
            }
        }
        if statistics.is_empty() {
            statistics.push([0.0; 3]);
        }
        Ok(Update { statistics: mean_of_each(&statistics), rate: pace.rate, experience })
    }

    fn save(&self) -> Arrays {
        match &self.networks {
            Networks::Single(target) => target.save(),
            Networks::Elastic(learners) => save_replicas(learners, SAVED_LEARNERS),
        }
    }

    fn restore(&mut self, arrays: &Arrays) -> Result<()> {
        match &mut self.networks {
            Networks::Single(target) => target.restore(arrays),
            Networks::Elastic(learners) => restore_replicas(learners, SAVED_LEARNERS, arrays),
        }
    }

    fn replay(&mut self) -> Option<&mut Replay> {
        Some(&mut self.replay)
    }
}

impl Dqn {
    pub fn new(settings: &Settings, setup: Setup) -> Self {
        let Setup { shared, actor, .. } = setup;
        Self {
            settings: settings.clone(),
            replay: Replay::new(settings.replay.replay_size, &actor.envs),
            exploration: Exploration::new(&settings.values.exploration, setup),
            networks: match settings.learners {
                1 => {
                    Networks::Single(Box::new(TargetNetwork::of(&actor.network, &settings.values)))
                }
                count => Networks::Elastic((0..count).map(|_| actor.network.replica()).collect()),
            },
            step: GradientStep::new(shared.clip, actor.communicator),
            seed: shared.seed,
        }
    }

    /// Takes the optimiser step with the number `turn`.
    pub(super) fn learn(
        &mut self,
        actors: &mut Network,
        drawn: &[ReplayIndex],
        turn: u64,
        rate: f64,
        watch: &mut Stopwatch,
    ) -> Result<[f32; 3]> {
        let (settings, replay) = (&self.settings, &self.replay);
        let Pair { online, target } = self.networks.of_turn(actors, turn);
        let batch = replay.batch(drawn, settings.n_step);
        let next_observations = of_sample(replay.frames(), &batch.next_stacks);
        let mut next = target.forward_stateless(next_observations, Pass::Inference)?;
        if settings.double {
            let of_online = online.forward_stateless(next_observations, Pass::Inference)?;
            next.values = next.of_actions(&Vec::from_iter(of_online.rows().map(argmax)));
        }
        let mixed = settings.mixed_target as f32;
        let target_of = |(row, &index): (usize, &ReplayIndex)| {
            let target = batch.rewards[row] + batch.discounts[row] * next.values[row];
            let monte_carlo = (mixed > 0.0).then(|| replay.monte_carlo_return(index)).flatten();
            monte_carlo.map_or(target, |sum| target + mixed * (sum - target))
        };
        let targets: Vec<_> = drawn.iter().enumerate().map(target_of).collect();
        update_return_statistics(online, &targets, Communicator::SOLO);
        online.forward_stateless(of_sample(replay.frames(), &batch.stacks), Pass::Training)?;
        watch.lap(Phase::Forward);

        let loss = q_loss(online, &batch.actions, &targets, settings.values.huber_delta as f32);
        let norm = self.step.descend(online, &loss.gradient, rate, watch);
        self.networks.synchronize(actors, turn, settings);
        watch.lap(Phase::Optimize);
        Ok([loss.terms[0], loss.terms[1], norm])
    }
}

impl Networks {
    fn replicas(&mut self) -> &mut [Network] {
        match self {
            Self::Single(target) => std::slice::from_mut(&mut target.network),
            Self::Elastic(learners) => learners,
        }
    }

    fn of_turn<'a>(&'a mut self, actors: &'a mut Network, turn: u64) -> Pair<'a> {
        match self {
            Self::Single(target) => Pair { online: actors, target: &mut target.network },
            Self::Elastic(learners) => {
                let learner = turn as usize % learners.len();
                Pair { online: &mut learners[learner], target: actors }
            }
        }
    }

    /// After an optimiser step, moves the target network, or a learner and the centre, if that is due.
    fn synchronize(&mut self, actors: &mut Network, turn: u64, settings: &Settings) {
        let (steps, alpha) = (settings.replay.learn_every, settings.elastic_alpha);
        match self {
            Self::Single(target) => target.follow(actors, turn * steps..(turn + 1) * steps),
            Self::Elastic(learners) => {
                if (turn / learners.len() as u64 + 1).is_multiple_of(settings.elastic_every) {
                    let Pair { online: learner, target: centre } = self.of_turn(actors, turn);
                    learner.polyak_update(centre, alpha);
                    // The gap is now `1 - alpha` of what it was.
                    centre.polyak_update(learner, alpha / (1.0 - alpha));
                }
            }
        }
    }
}
