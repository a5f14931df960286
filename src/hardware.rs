//! The machine that a run is on.

use paac_atari::Emulator;
use paac_nn::{Backend, Compute, gpu_names};
use serde::Serialize;
use sysinfo::{CpuRefreshKind, RefreshKind, System};

use crate::config::{self, SettingsMap};
use crate::limits;

const PLATFORM_KEYS: [&str; 6] = ["cpu", "device", "backend", "simd", "precision", "emulator"];

#[derive(Serialize)]
pub struct Hardware {
    cpu: String,
    logical_cpus: usize,
    memory_gb: f64,
    os: String,
    gpus: Vec<String>,
    pub device: String,
    pub backend: Backend,
    simd: Option<&'static str>,
    pub precision: &'static str,
    pub emulator: Option<Emulator>,
    workers: usize,
    pub environments_per_rank: Vec<usize>,
}

impl Hardware {
    pub fn describe(
        compute: Compute,
        emulator: Option<Emulator>,
        workers: usize,
        environments_per_rank: Vec<usize>,
    ) -> Self {
        let system =
            System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
        Self {
            cpu: system.cpus().first().map_or("", |cpu| cpu.brand()).trim().into(),
            logical_cpus: system.cpus().len(),
            memory_gb: (limits::physical_memory() as f64 / 1e8).round() / 10.0,
            os: System::long_os_version().unwrap_or_default(),
            gpus: if compute.is_cuda() { gpu_names() } else { Vec::new() },
            device: compute.device_name(),
            backend: compute.backend(),
            simd: compute.simd_name(),
            precision: compute.precision_name(),
            emulator,
            workers,
            environments_per_rank,
        }
    }

    /// The parts of the hardware that can change a bit of a result.
    pub fn platform(&self) -> SettingsMap {
        let mut parts = config::to_map(self);
        parts.retain(|key, _| PLATFORM_KEYS.contains(&key.as_str()));
        parts.insert("version".into(), env!("CARGO_PKG_VERSION").into());
        let ranks = self.environments_per_rank.len();
        parts.insert("ranks".into(), (ranks > 1).then_some(ranks).into());
        parts
    }
}
