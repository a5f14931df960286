//! Building a learner: new, or as its checkpoint left it.

use std::hash::{BuildHasher, RandomState};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};

use super::plan::Resumed;
use crate::algo::{Actor, Algorithm};
use crate::checkpoint::{Checkpoint, Progress};
use crate::config::{self, Algo, Config, Layer};
use crate::emulator::Emulator;
use crate::env::{Batch, World};
use crate::net::{Arch, Buffer, Compute, Model};
use crate::random::{self, Purpose};
use crate::report;
use crate::tensors::Tensors;
use crate::workers::Workers;

pub struct Learner {
    pub algorithm: Box<dyn Algorithm>,
    pub actor: Actor,
}

impl Learner {
    /// On started games, with weights that are yet to be drawn or restored.
    pub fn new(
        config: &Config,
        world: &World,
        compute: Compute,
        first_update: u64,
    ) -> Result<Self> {
        let experiment = &config.experiment;
        let workers = Rc::new(Workers::new(config.machine.workers())?);
        let seat = |index| {
            let random = random::stream(experiment.seed, Purpose::Training { first_update }, index);
            Ok((world.environment()?, random))
        };
        let environments = (0..experiment.environments).map(seat).collect::<Result<_>>()?;
        let mut model = Model::new(experiment.model(), compute, &workers);
        model.freeze(|layer| experiment.is_frozen(layer));
        let batch = Batch::new(environments, experiment.t_max, compute.device, workers);
        let actor = Actor::new(model, batch, experiment.horizon());
        Ok(Self { algorithm: experiment.algorithm(), actor })
    }

    /// All that later updates depend on.
    pub fn save(&mut self) -> Result<Tensors> {
        let mut tensors = self.actor.save()?;
        tensors.append(self.algorithm.save());
        Ok(tensors)
    }
}

/// Sets the first weights, and gives the line that tells the user what came from a `donor`.
pub fn begin(
    learner: &mut Learner,
    config: &Config,
    platform: Layer,
    donor: Option<Checkpoint>,
) -> Result<(Progress, Vec<String>)> {
    let (model, ours) = (&mut learner.actor.model, &config.experiment);
    model.initialize(ours.weight_init, ours.seed);
    let mut notes = Vec::new();
    if let (Some(path), Some(donor)) = (&ours.init_from, donor) {
        let (file, theirs) = (path.display(), &donor.config.experiment);
        let keeps_heads = (ours.action_names(), ours.lstm) == (theirs.action_names(), theirs.lstm);
        let wanted = |part: &str| match part {
            "policy" => keeps_heads,
            "value" | "returns" => keeps_heads && ours.normalize_values == theirs.normalize_values,
            "lstm_input" | "lstm_state" => theirs.lstm,
            // Another game's pixels have other means.
            "input" => ours.env.suits_agents_of(&theirs.env),
            _ => true,
        };
        model.adopt(&donor.tensors, wanted).with_context(|| {
            format!("{file} does not fit its own config (give --init-from another file)")
        })?;
        let layers = ours.model().layer_names();
        let new: Vec<_> = layers.into_iter().filter(|layer| !wanted(layer)).collect();
        let but = if new.is_empty() { "" } else { ", but for new " };
        notes.push(format!("starting from the weights of {file}{but}{}", new.join(", ")));
    }
    let run_id = format!("{:016x}", RandomState::new().hash_one(std::process::id()));
    Ok((Progress { run_id, platform, ..Progress::default() }, notes))
}

/// Restores all that still fits the config, and gives the lines that tell the user what did not.
pub fn resume(
    Learner { algorithm, actor }: &mut Learner,
    config: &Config,
    platform: Layer,
    Resumed { stored, progress, tensors }: Resumed,
) -> Result<(Progress, Vec<String>)> {
    let (before, now) = (&stored.experiment, &config.experiment);
    let mut notes = vec![format!(
        "resuming {} at step {}, with learning rate {}",
        config.run.checkpoint.display(),
        progress.steps,
        config.pace(progress.updates, progress.steps).rate as f32
    )];
    let changed = config::differences(before, now);
    notes.extend(changed.iter().map(|difference| format!("note: {}", difference.as_change())));

    algorithm.restore(&tensors)?;
    actor.model.restore(&[Buffer::Weights], &tensors)?;
    // Momentum would carry a newly frozen layer on.
    if (before.optimizer, &before.freeze) == (now.optimizer, &now.freeze) {
        actor.model.restore_optimizer(&tensors)?;
    } else {
        notes.push("note: the optimiser starts without its running means".into());
    }

    let moved = config::differences(&progress.platform, &platform);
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
    if same_emulator && (before.environments, before.rules()) == (now.environments, now.rules()) {
        actor.restore_games(&tensors)?;
    } else {
        notes.push("note: the games in progress restart".into());
    }

    let sums = progress.unlogged.statistics_sum.len();
    ensure!([0, algorithm.statistics().len()].contains(&sums), "its progress is invalid");
    Ok((Progress { platform, ..progress }, notes))
}

/// Refuses sizes that the system would answer by killing the process.
pub fn check_memory(config: &Config, world: &World, compute: Compute) -> Result<()> {
    let experiment = &config.experiment;
    let bytes_per_game = match world.emulator() {
        Some(Emulator::Ale) => 700_000,
        Some(Emulator::Native) => 400_000,
        None => 1000,
    };
    let bytes_per_step = match experiment.arch() {
        _ if compute.device.is_cuda() => 10_000,
        Arch::Nature => 400_000,
        Arch::Nips => 250_000,
        Arch::Mlp => 10_000,
    };
    let steps = experiment.steps_per_update();
    let learned_at_once = match experiment.algo {
        Algo::Paac => steps,
        Algo::Ppo => steps.div_ceil(experiment.ppo.minibatches as u64),
    };
    let needed = experiment.environments as u64 * bytes_per_game
        + steps * (experiment.model().input.frame_bytes() as u64 + 100)
        + learned_at_once * (bytes_per_step + if experiment.lstm { 30_000 } else { 0 });
    let memory = report::memory_bytes();
    ensure!(
        memory == 0 || needed <= memory,
        "{} environments x {} steps need about {} GB, and this machine has {}; lower --environments or --t-max",
        experiment.environments,
        experiment.t_max,
        needed.div_ceil(1_000_000_000),
        memory / 1_000_000_000
    );
    Ok(())
}
