//! Building a learner: new, or as its checkpoint left it.

use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::place::Place;
use super::plan::{Plan, Resumed};
use crate::algo::parts::actor::RolloutSettings;
use crate::algo::{Actor, Algorithm, Setup};
use crate::checkpoint::{Checkpoint, Progress};
use crate::config::{self, Config, Experiment, Machine, SettingsMap};
use crate::distributed::Communicator;
use crate::hardware::Hardware;
use crate::random::{self, Purpose};
use paac_env::EnvFactory;
use paac_nn::{Arrays, Backend, Compute, Network};
use paac_pool::Workers;

/// With fewer environments, a second wait for the GPU in each step should cost more than the overlap
/// saves. The number is an estimate that no GPU has confirmed.
const LEAST_PIPELINED: usize = 128;

pub struct Learner {
    pub algorithm: Box<dyn Algorithm>,
    pub actor: Actor,
}

/// A learner that is ready to train.
pub struct Started {
    pub learner: Learner,
    pub progress: Progress,
    /// The lines that tell the user how the start went.
    pub notes: Vec<String>,
}

/// What one rank works with.
#[derive(Clone)]
pub struct Resources {
    pub factory: Arc<EnvFactory>,
    pub compute: Compute,
    pub workers: usize,
    pub communicator: Communicator,
}

impl Resources {
    pub fn find(
        Config { experiment, run, machine }: &Config,
        communicator: Communicator,
    ) -> Result<Self> {
        // The processor's clock counts one thread, so that thread must do all the work.
        let workers = run.cpu_time.map_or(machine.workers, |_| Some(1));
        let machine = &Machine { workers, ..machine.clone() };
        let (work, neighbours) = (experiment.training_workload(), communicator.neighbours());
        let compute = machine.compute(experiment.arch(), work, neighbours.local_rank)?;
        let backends = communicator.gather(compute.backend() == Backend::Native);
        ensure!(
            backends.iter().all(|&backend| backend == backends[0]),
            "some ranks have a GPU and some have none; use --device cpu, or other machines"
        );
        let sharing = if machine.workers.is_some() { 1 } else { neighbours.on_same_cores };
        let workers = (machine.workers() / sharing).max(1);
        Ok(Self {
            factory: Arc::new(experiment.env_factory(machine)?),
            compute,
            workers,
            communicator,
        })
    }

    pub fn describe(&self, config: &Config) -> Hardware {
        let shares = self.communicator.share_sizes(config.experiment.environments);
        Hardware::describe(self.compute, self.factory.emulator(), self.workers, shares)
    }
}

impl Learner {
    /// Builds a learner on started episodes, with weights that are yet to be drawn or restored.
    pub fn new(config: &Config, resources: &Resources, first_update: u64) -> Result<Self> {
        let (experiment, Resources { factory, compute, workers, communicator }) =
            (&config.experiment, resources.clone());
        let (workers, purpose) =
            (Rc::new(Workers::new(workers)?), Purpose::Training { first_update });
        let stream = |index| random::stream(experiment.seed, purpose, index);
        let streams = communicator.share(experiment.environments).map(stream).collect();
        let mut network = Network::new(experiment.network(), compute, &workers);
        network.freeze(|layer| experiment.is_frozen(layer));
        let envs = factory.vector(streams, experiment.t_max(), workers)?;
        let mut actor = Actor::new(network, envs, experiment.algorithm.rollouts().cloned());
        actor.communicator = communicator;
        let pipeline_gains = compute.is_cuda() && actor.envs.size() >= LEAST_PIPELINED;
        actor.is_pipelined = config.run.pipeline.unwrap_or(pipeline_gains);
        let setup = Setup { shared: experiment, actor: &actor, factory: &factory };
        Ok(Self { algorithm: experiment.algorithm.build(setup), actor })
    }

    /// Builds a new run's learner, with its first weights.
    pub fn initialized(config: &Config, resources: &Resources) -> Result<Self> {
        let mut learner = Self::new(config, resources, 0)?;
        begin(&mut learner, config, None)?;
        Ok(learner)
    }

    /// Builds the learner that the plan asks for, new or resumed.
    pub fn start(plan: Plan, resources: &Resources, platform: SettingsMap) -> Result<Started> {
        let Plan { config, place, progress, resumed, donor } = plan;
        let mut learner = Self::new(&config, resources, progress.updates)?;
        let notes = match resumed {
            None => begin(&mut learner, &config, donor)?,
            Some(resumed) => {
                let file = resumed.stored.run.checkpoint.display().to_string();
                resume(&mut learner, &config, &place, &platform, &progress, resumed).with_context(|| {
                    format!("cannot resume from {file} (add --fresh to set it aside and start again)")
                })?
            }
        };
        Ok(Started { learner, progress: Progress { platform, ..progress }, notes })
    }

    /// Saves all that later updates depend on.
    pub fn save(&mut self) -> Result<Arrays> {
        let mut arrays = self.actor.save()?;
        arrays.append(self.algorithm.save());
        self.algorithm.replay().into_iter().for_each(|replay| arrays.append(replay.save()));
        Ok(arrays)
    }
}

/// Sets the first weights, and gives the line that tells the user what came from a `donor`.
fn begin(learner: &mut Learner, config: &Config, donor: Option<Checkpoint>) -> Result<Vec<String>> {
    let (network, ours) = (&mut learner.actor.network, &config.experiment);
    network.initialize(ours.weight_init, &mut random::stream(ours.seed, Purpose::Weights, 0));
    let mut notes = Vec::new();
    if let (Some(path), Some(donor)) = (&ours.init_from, donor) {
        let (file, theirs) = (path.display(), &donor.config.experiment);
        let heads = |of: &Experiment| (of.action_names(), of.network().lstm, of.network().readout);
        let keeps_heads = heads(ours) == heads(theirs);
        let wanted = |part: &str| match part {
            "policy" if !ours.network().readout.is_q() => keeps_heads,
            "policy" | "value" | "returns" => {
                keeps_heads && ours.network().normalize_values == theirs.network().normalize_values
            }
            "lstm_input" | "lstm_state" => theirs.network().lstm,
            // Another game's pixels have other means.
            "input" if ours.env.game().is_none() => ours.env == theirs.env,
            "input" => ours.env.suits_agents_of(&theirs.env),
            _ => true,
        };
        network.adopt(&donor.arrays, wanted).with_context(|| {
            format!("{file} does not fit its own config (give --init-from another file)")
        })?;
        let layers = ours.network().layer_names();
        let new: Vec<_> = layers.into_iter().filter(|layer| !wanted(layer)).collect();
        let but = if new.is_empty() { "" } else { ", but for new " };
        notes.push(format!("starting from the weights of {file}{but}{}", new.join(", ")));
    }
    learner.algorithm.begin(&mut learner.actor);
    Ok(notes)
}

/// Restores all that still fits the config, and gives the lines that tell the user what did not.
fn resume(
    Learner { algorithm, actor }: &mut Learner,
    config: &Config,
    place: &Place,
    platform: &SettingsMap,
    progress: &Progress,
    Resumed { stored, mut arrays }: Resumed,
) -> Result<Vec<String>> {
    let (before, now) = (&stored.experiment, &config.experiment);
    let mut notes = vec![format!(
        "resuming {} at step {}, with learning rate {}",
        stored.run.checkpoint.display(),
        progress.steps,
        config.pace_after(progress.updates, progress.steps, progress.seconds).rate as f32
    )];
    let changed = now.changes_from(before);
    notes.extend(changed.iter().map(|difference| format!("note: {}", difference.as_change())));

    actor.network.restore_weights(&arrays)?;
    // Momentum would carry a newly frozen layer on.
    let optimizer = |of: &Experiment| {
        (of.optimizer, of.center_activations, of.whiten_patches, of.freeze.clone())
    };
    if optimizer(before) == optimizer(now) {
        actor.network.restore_optimizer(&arrays)?;
    } else {
        arrays.0.retain(|(name, _)| !name.contains("optimizer."));
        notes.push("note: the optimiser starts without its running means".into());
    }
    algorithm.restore(&arrays)?;
    actor.restore_shaping(&arrays)?;

    let moved = config::differences(&progress.platform, platform);
    if !moved.is_empty() {
        let moves: Vec<_> = moved.iter().map(|difference| difference.as_change()).collect();
        notes.push(format!(
            "note: {}, so this run is no longer exactly an unbroken one",
            moves.join(", ")
        ));
    } else if platform["device"] != "cpu" {
        notes.push("note: a GPU's sums vary, so this run is not exactly an unbroken one".into());
    }
    let same_emulator = moved.iter().all(|difference| difference.key != "emulator");
    let environments =
        |of: &Experiment| (of.environments, of.rules(), of.env.gymnasium(), of.env_kwargs.clone());
    let same_environments = same_emulator
        && environments(before) == environments(now)
        && now.record_changes_from(before).is_empty();
    let same_episodes = same_environments && actor.envs.capabilities().saves_episodes;
    if same_episodes {
        actor.restore_episodes(&arrays)?;
    } else {
        notes.push("note: the episodes in progress restart".into());
    }
    let pages = place.source().unwrap_or(&place.folder).replay_pages();
    // The stored rewards and discounts are those of the settings of their time.
    let replayed = |of: &Experiment| {
        let shaping = of.algorithm.rollouts().map(RolloutSettings::shaping);
        (of.algorithm.replay().map(|it| it.replay_size), shaping)
    };
    if let Some(replay) = algorithm.replay() {
        if !same_environments || replayed(before) != replayed(now) {
            notes.push("note: the replay memory starts empty".into());
        } else if !replay.restore(&arrays, &pages)? {
            let pages = pages.display();
            notes.push(format!(
                "note: the replay memory starts empty, since not all of it is in {pages}"
            ));
        } else if !same_episodes {
            replay.interrupt();
        }
    }

    let sums = progress.unlogged.statistics_sum.len();
    ensure!([0, algorithm.statistics().len()].contains(&sums), "its progress is invalid");
    Ok(notes)
}
