//! Runs that are too large for the machine or its GPU.

use std::panic::{self, AssertUnwindSafe};

use anyhow::{Result, bail, ensure};

use super::Means;
use crate::algo::parts::replay::Replay;
use crate::config::{Algo, Config};
use crate::emulator::Emulator;
use crate::net::Arch;
use crate::report;

const LOWER: &str = "lower --environments or --t-max";
/// What libtorch, CUDA, cuBLAS and cuDNN say when the GPU is full.
const OUT_OF_MEMORY: [&str; 2] = ["out of memory", "_ALLOC_FAILED"];

/// Refuses sizes that the system would answer by killing the process.
pub fn check_memory(Config { experiment, run, .. }: &Config, means: &Means) -> Result<()> {
    let bytes_per_game = match means.world.emulator() {
        Some(Emulator::Ale) => 700_000,
        Some(Emulator::Native) => 400_000,
        None => 1000,
    };
    let (on_gpu, input) = (means.compute.device.is_cuda(), experiment.env.shape());
    let bytes_per_step = match experiment.arch() {
        _ if on_gpu => 10_000,
        Arch::Nature => 400_000,
        Arch::Nips => 250_000,
        Arch::Mlp => 10_000,
    };
    let games = means.team.share(experiment.environments).len() as u64;
    let steps = games * experiment.t_max as u64;
    let learned_at_once = match experiment.algo {
        Algo::Paac | Algo::Q | Algo::Sarsa | Algo::Trpo => steps,
        Algo::Pgq => steps.max(experiment.replay.batch_size as u64),
        Algo::Dqn => games + 2 * experiment.replay.batch_size as u64,
        Algo::Es | Algo::Dvd => 0,
        _ => steps.div_ceil(experiment.ppo.minibatches as u64),
    };
    let needed = games * bytes_per_game
        + steps * (input.frame_bytes() as u64 + 100)
        + learned_at_once * (bytes_per_step + if experiment.lstm { 30_000 } else { 0 });
    let memory = report::memory_bytes();
    let too_much = |bytes: u64| {
        format!(
            "about {} GB, and this machine has {}",
            bytes.div_ceil(1_000_000_000),
            memory / 1_000_000_000
        )
    };
    ensure!(
        memory == 0 || needed <= memory,
        "{games} environments x {} steps need {}; {LOWER}",
        experiment.t_max,
        too_much(needed)
    );
    if experiment.uses("replay_size") && !on_gpu {
        let size = experiment.replay.replay_size as u64;
        // A frame takes memory only once it is written, but its room is reserved at the start.
        let needed =
            needed + size.min(run.steps).max(size / 4) * Replay::bytes_per_step(input) as u64;
        ensure!(
            memory == 0 || needed <= memory,
            "a replay memory of {size} needs {}; lower --replay-size",
            too_much(needed)
        );
    }
    Ok(())
}

/// Turns the panic with which tch reports a full GPU into an error.
pub fn explain_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !is_out_of_memory(panic.payload()) {
            usual(panic);
        }
    }));
    match panic::catch_unwind(AssertUnwindSafe(work)) {
        Err(panic) if is_out_of_memory(&*panic) => bail!(
            "the GPU ran out of memory, and the last checkpoint is whole; {LOWER} (or raise --minibatches, or lower --replay-size)"
        ),
        outcome => outcome.unwrap_or_else(|panic| panic::resume_unwind(panic)),
    }
}

fn is_out_of_memory(panic: &(dyn std::any::Any + Send)) -> bool {
    let text = panic.downcast_ref::<String>();
    text.is_some_and(|text| OUT_OF_MEMORY.iter().any(|sign| text.contains(sign)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_gpu_names_the_flags_to_lower_and_any_other_panic_goes_on() {
        let fails_with = |text: &str| {
            let of_tch = tch::TchError::Torch(text.into());
            explain_panic(|| -> Result<()> { panic!("{of_tch:?}") })
        };
        let error = fails_with("CUDA out of memory. Tried to allocate 2.00 GiB").unwrap_err();
        assert!(error.to_string().contains("lower --environments"));
        assert!(panic::catch_unwind(|| fails_with("shapes differ").is_ok()).is_err());
    }
}
