//! Spreading a sweep's runs over the machine's GPUs.

use std::process::Command;

use paac_nn::DeviceChoice;

use crate::config::Config;

const VISIBLE: &str = "CUDA_VISIBLE_DEVICES";
/// Each run holds a context on its GPU, and they take turns on it.
pub const RUNS_AT_ONCE: usize = 4;

pub fn is_wanted_by(Config { experiment, machine, .. }: &Config) -> bool {
    machine.device_for(experiment.arch(), experiment.training_workload()) != DeviceChoice::Cpu
}

/// The name by which a child process can be given each GPU that this one sees.
pub fn visible() -> Vec<String> {
    let count = paac_nn::gpu_count();
    match std::env::var(VISIBLE) {
        Ok(list) => list.split(',').take(count).map(Into::into).collect(),
        Err(_) => (0..count).map(|gpu| gpu.to_string()).collect(),
    }
}

/// Shows a command only the GPU of the sweep's `job`, so that it opens no context on another.
pub fn assign(command: &mut Command, gpus: &[String], job: usize) {
    if let Some(gpu) = gpus.iter().cycle().nth(job) {
        command.env(VISIBLE, gpu);
    }
}
