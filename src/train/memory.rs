//! Runs that are too large for the memory that they may use, or for their GPU.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, OnceLock};

use anyhow::{Result, bail};

use super::Resources;
use crate::algo::parts::replay::Replay;
use crate::config::Config;
use crate::limits::{self, Limit, LimitKind};
use paac_atari::Emulator;
use paac_env::growing::ALLOCATION_FAILED;
use paac_nn::GPU_IS_FULL;

const ROLLOUT_FLAGS: &str = "--environments or --t-max";
pub const USE_LESS_MEMORY: &str = "lower --environments or --t-max (or raise --minibatches, or lower --batch-size or --replay-size)";
const THREAD_STACK: u64 = 2 << 20;
/// glibc reserves this much address space for each thread that allocates.
const THREAD_ARENA: u64 = 64 << 20;
/// Beside the workers, a run has threads for its checkpoints, its signals and its progress bar.
const OTHER_THREADS: u64 = 3;
/// libtorch's first calls and the allocator's slack take this much in any run.
const WORKING_MEMORY: u64 = 48 << 20;
/// These two sizes are measured peaks. Most of the first is the copies that a save makes.
const BYTES_PER_WEIGHT: u64 = 80;
const BYTES_PER_PLAYING_WEIGHT: u64 = 56;
/// What libtorch, C++ and cuDNN say when the host is full.
const HOST_IS_FULL: [&str; 4] =
    [ALLOCATION_FAILED, "not enough memory", "bad_alloc", "_HOST_ALLOCATION_FAILED"];

/// A part of a run's memory on the host.
struct Demand {
    bytes: u64,
    /// The flags that make it smaller, if there are any.
    flags: Option<&'static str>,
}

/// Refuses a run that the system would end midway for lack of memory.
pub fn check_memory(config: &Config, resources: &Resources) -> Result<()> {
    check_each_limit(|kind| demands(config, resources, kind))
}

/// Refuses a vector environment of the Python package that takes more `bytes` than the process may.
pub fn check_memory_of_environments(bytes: u64, threads: usize) -> Result<()> {
    check_each_limit(|kind| {
        let of_threads = threads as u64 * bytes_per_thread(kind);
        vec![
            Demand { bytes, flags: Some("num_envs") },
            Demand { bytes: of_threads, flags: Some("num_threads") },
        ]
    })
}

/// The tightest limit comes first, so that the error names it.
fn check_each_limit(demands: impl Fn(LimitKind) -> Vec<Demand>) -> Result<()> {
    let mut limits = limits::memory_limits();
    limits.sort_by_key(|limit| limit.bytes.saturating_sub(limit.used));
    limits.iter().try_for_each(|limit| check(&demands(limit.kind), limit))
}

fn bytes_per_thread(kind: LimitKind) -> u64 {
    THREAD_STACK + if kind == LimitKind::AddressSpace { THREAD_ARENA } else { 0 }
}

fn check(demands: &[Demand], limit: &Limit) -> Result<()> {
    let needed = limit.used + demands.iter().map(|demand| demand.bytes).sum::<u64>();
    if needed <= limit.bytes {
        return Ok(());
    }
    let (limiter, other_remedy) = match limit.kind {
        LimitKind::Machine => ("this machine has", "use a machine with more"),
        LimitKind::Cgroup => ("its job or container allows", "ask for more, as with Slurm's --mem"),
        LimitKind::AddressSpace => ("ulimit -v allows", "raise that limit"),
        LimitKind::Data => ("ulimit -d allows", "raise that limit"),
    };
    let lowerable = demands.iter().filter_map(|demand| Some((demand.bytes, demand.flags?)));
    let can_fit = needed - lowerable.clone().map(|(bytes, _)| bytes).sum::<u64>() < limit.bytes;
    let lower = lowerable.max().filter(|_| can_fit).map(|(_, flags)| format!("lower {flags}, or "));
    let [needed, allowed] = [needed, limit.bytes].map(|bytes| bytes as f64 / 1e9);
    bail!(
        "this run needs about {needed:.2} GB of memory, and {limiter} {allowed:.2} GB; {}{other_remedy}",
        lower.unwrap_or_default()
    )
}

/// Estimates of what the run will add to the process, as a limit of this `kind` counts it.
fn demands(
    Config { experiment, run, .. }: &Config,
    resources: &Resources,
    kind: LimitKind,
) -> Vec<Demand> {
    let (on_gpu, input) = (resources.compute.is_cuda(), experiment.shape());
    let bytes_per_environment = match resources.factory.emulator() {
        Some(Emulator::Ale) => 700_000,
        Some(Emulator::Native) => 400_000,
        None => 1000,
    };
    let network = experiment.network();
    let bytes_per_sample = if on_gpu { 10_000 } else { network.bytes_per_recorded_row() as u64 };
    let bytes_per_thread = bytes_per_thread(kind);
    let weights = network.weight_count() as u64;
    let playing_network = weights * BYTES_PER_PLAYING_WEIGHT;
    // Each worker plays a population's members on a network of its own, which is never saved.
    let bytes_per_member = if experiment.algorithm.has_population() { playing_network } else { 0 };
    let evaluation = run.eval_interval().map_or(0, |_| playing_network);

    let environments = resources.communicator.share(experiment.environments).len() as u64;
    let (steps, needs) =
        (environments * experiment.t_max() as u64, experiment.algorithm.memory(environments));
    let rollout = environments * bytes_per_environment
        + steps * (input.frame_bytes() as u64 + 100)
        + needs.rollout_rows * bytes_per_sample;
    let stored = run.steps.saturating_add(steps) as usize;
    let replay =
        experiment.algorithm.replay().map(|it| Replay::peak_bytes(it.replay_size, stored, input));
    let per_weight =
        needs.replicas * BYTES_PER_WEIGHT + needs.weight_copies * size_of::<f32>() as u64;
    let demand = |bytes, flags| Demand { bytes, flags };
    vec![
        demand(WORKING_MEMORY + OTHER_THREADS * bytes_per_thread, None),
        demand(weights * BYTES_PER_WEIGHT + bytes_per_member + evaluation, None),
        demand(weights * per_weight, needs.count_flag),
        demand(
            (resources.workers as u64 - 1) * (bytes_per_thread + bytes_per_member),
            Some("--workers"),
        ),
        demand(rollout, Some(ROLLOUT_FLAGS)),
        demand(needs.replay_rows * bytes_per_sample, Some("--batch-size")),
        demand(replay.unwrap_or(0), Some("--replay-size")),
    ]
}

/// Turns the panic with which a failed allocation is reported, on any thread, into an error that
/// ends in `remedy`.
pub fn explain_panic<T>(remedy: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let (usual, full) = (panic::take_hook(), Arc::new(OnceLock::new()));
    let seen = full.clone();
    panic::set_hook(Box::new(move |panic| {
        match panic.payload().downcast_ref::<String>().and_then(|text| what_is_full(text)) {
            Some(what) => _ = seen.set(what),
            None => usual(panic),
        }
    }));
    match (panic::catch_unwind(AssertUnwindSafe(work)), full.get()) {
        (Ok(Err(_)) | Err(_), Some(what)) => bail!("{what} ran out of memory; {remedy}"),
        (outcome, _) => outcome.unwrap_or_else(|panic| panic::resume_unwind(panic)),
    }
}

fn what_is_full(message: &str) -> Option<&'static str> {
    let says = |signs: &[&str]| signs.iter().any(|sign| message.contains(sign));
    says(&HOST_IS_FULL).then_some("the process").or(says(&GPU_IS_FULL).then_some("the GPU"))
}

#[cfg(test)]
mod tests {
    use std::thread;

    use anyhow::anyhow;

    use super::*;
    use crate::distributed::Communicator;
    use crate::testing;
    use paac_env::growing::GrowingVec;

    #[test]
    fn default_dqn_is_refused_in_a_cgroup_of_4_gb_and_fits_in_one_of_8() {
        let settings = serde_json::json!({"env": "Pong", "algo": "dqn", "device": "cpu"});
        let config = testing::config(settings);
        let demands = demands(
            &config,
            &Resources::find(&config, Communicator::SOLO).unwrap(),
            LimitKind::Cgroup,
        );
        let within =
            |bytes| check(&demands, &Limit { kind: LimitKind::Cgroup, bytes, used: 1 << 27 });
        let error = within(4 << 30).unwrap_err().to_string();
        assert!(error.contains("4.29 GB; lower --replay-size, or") && error.contains("--mem"));
        within(8 << 30).unwrap();
    }

    #[test]
    fn a_failed_allocation_names_the_flags_to_lower_and_any_other_panic_goes_on() {
        const TOO_MANY: usize = 1 << 60;
        let error = |work: fn() -> Result<()>| {
            explain_panic(USE_LESS_MEMORY, work).unwrap_err().to_string()
        };
        // These are the words of libtorch's allocator.
        let in_libtorch = || panic!("{}", "DefaultCPUAllocator: can't allocate memory".to_owned());
        let on_another_thread = || {
            let thread = thread::spawn(|| GrowingVec::<u8>::new(TOO_MANY).grow(TOO_MANY));
            thread.join().map_err(|_| anyhow!("the last checkpoint is whole"))
        };
        for error in [error(in_libtorch), error(on_another_thread)] {
            assert!(error.starts_with("the process ran out of memory; lower --"), "{error}");
            assert!(!error.contains("checkpoint"), "{error}");
        }

        let fails_with = |text: &str| {
            explain_panic(USE_LESS_MEMORY, || -> Result<()> { panic!("Torch({text:?})") })
        };
        // The statuses are those of cuBLAS, and of cuDNN 8 and 9.
        for (text, what) in [
            ("CUDA out of memory. Tried to allocate 2.00 GiB", "GPU"),
            ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", "GPU"),
            ("cuDNN error: CUDNN_STATUS_ALLOC_FAILED", "GPU"),
            ("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", "GPU"),
            ("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED", "process"),
        ] {
            let error = fails_with(text).unwrap_err().to_string();
            assert!(error.starts_with(&format!("the {what} ran out of memory; lower --env")));
        }
        assert!(panic::catch_unwind(|| fails_with("shapes differ").is_ok()).is_err());
    }
}
