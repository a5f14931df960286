//! Building a learner: new, or as its checkpoint left it.

use std::hash::{BuildHasher, RandomState};
use std::rc::Rc;

use anyhow::{Result, ensure};

use super::plan::Resumed;
use crate::algo::paac::Paac;
use crate::checkpoint::Progress;
use crate::config::{self, Config, Layer};
use crate::emulator::Rom;
use crate::env::{Atari, Batch};
use crate::net::{Arch, Buffer, Compute, Model};
use crate::random::{self, Purpose};
use crate::report;
use crate::workers::Workers;

/// PAAC on started games, with weights that are yet to be drawn or restored.
pub fn learner(config: &Config, rom: &Rom, compute: Compute, first_update: u64) -> Result<Paac> {
    let experiment = &config.experiment;
    let workers = Rc::new(Workers::new(config.machine.workers())?);
    let seat = |index| {
        let random = random::stream(experiment.seed, Purpose::Training { first_update }, index);
        Ok((Atari::power_on(rom, &experiment.rules())?, random))
    };
    let environments = (0..experiment.environments).map(seat).collect::<Result<_>>()?;
    Ok(Paac {
        settings: experiment.paac(),
        model: Model::new(experiment.model(), compute, &workers),
        batch: Batch::new(environments, experiment.t_max, compute.device, workers),
    })
}

pub fn begin(paac: &mut Paac, config: &Config, platform: Layer) -> Progress {
    paac.model.initialize(config.experiment.weight_init, config.experiment.seed);
    let run_id = format!("{:016x}", RandomState::new().hash_one(std::process::id()));
    Progress { run_id, platform, ..Progress::default() }
}

/// Restores all that still fits the config, and gives the lines that tell the user what did not.
pub fn resume(
    paac: &mut Paac,
    config: &Config,
    platform: Layer,
    Resumed { stored, mut progress, tensors }: Resumed,
) -> Result<(Progress, Vec<String>)> {
    let (before, now) = (&stored.experiment, &config.experiment);
    let mut notes = vec![format!(
        "resuming {} at step {}, with learning rate {}",
        config.run.checkpoint.display(),
        progress.steps,
        config.learning_rate(progress.steps) as f32
    )];
    let changed = config::differences(before, now);
    notes.extend(changed.iter().map(|difference| format!("note: {}", difference.as_change())));

    if before.optimizer == now.optimizer {
        paac.model.restore(&paac.model.training_state(), &tensors)?;
    } else {
        paac.model.restore(&[Buffer::Weights], &tensors)?;
        progress.optimizer_start = progress.updates;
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
        paac.batch.restore(&tensors)?;
    } else {
        notes.push("note: the games in progress restart".into());
    }

    let sums = progress.unlogged.statistics_sum.len();
    ensure!([0, Paac::STATISTICS.len()].contains(&sums), "its progress is invalid");
    Ok((Progress { platform, ..progress }, notes))
}

/// Refuses sizes that the system would answer by killing the process.
pub fn check_memory(config: &Config, compute: Compute) -> Result<()> {
    const BYTES_PER_CONSOLE: u64 = 700_000;
    let experiment = &config.experiment;
    let bytes_per_step = match experiment.arch() {
        _ if compute.device.is_cuda() => 10_000,
        Arch::Nature => 400_000,
        Arch::Nips => 250_000,
        Arch::Mlp => 10_000,
    };
    let needed = experiment.environments as u64 * BYTES_PER_CONSOLE
        + experiment.steps_per_update() * bytes_per_step;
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
