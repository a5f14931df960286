//! Finding a GPU that works, or saying why the one in this machine does not and how to mend it.

use std::fmt;
use std::process::Command;

/// The least driver for each major release of CUDA.
const LEAST_DRIVERS: [(i64, u32); 2] = [(12, 525), (13, 580)];
/// The exit status of `nvidia-smi` when the driver works but has no GPU for this process.
const NO_DEVICES: i32 = 6;
const RUN_SETUP: &str = "run scripts/setup on this machine, which picks a libtorch that suits it";

/// What a search for a GPU finds.
#[derive(Clone, Debug, PartialEq)]
pub enum GpuSearch {
    /// The index of a GPU that has multiplied and convolved correctly.
    Found(usize),
    /// The machine has none, or `CUDA_VISIBLE_DEVICES` hides all.
    Absent,
    Unusable(GpuFault),
}

#[derive(Clone, Debug, PartialEq)]
pub struct GpuFault {
    pub cause: String,
    pub remedy: String,
}

/// How far libtorch got with CUDA.
#[cfg_attr(not(feature = "torch"), expect(dead_code))]
pub(crate) enum Failure {
    #[cfg_attr(feature = "torch", expect(dead_code))]
    NoLibtorch,
    /// The CUDA library did not load. This holds the loader's message.
    Loading(String),
    /// A trial computation failed. This holds libtorch's message.
    Computing(String),
    /// The library loaded, with this major release of CUDA, and counted no GPU.
    Counting(i64),
}

impl GpuSearch {
    /// Tries every GPU, beginning at the index `first` and wrapping round.
    pub fn any(first: usize) -> Self {
        let count = gpu_count();
        Self::among((0..count).map(|index| (first + index) % count))
    }

    /// Tries some GPUs that [`gpu_count`] has counted.
    pub(crate) fn among(gpus: impl Iterator<Item = usize>) -> Self {
        #[cfg(feature = "torch")]
        let outcome = crate::torch::first_working_gpu(gpus);
        #[cfg(not(feature = "torch"))]
        let (outcome, _) = (Err(Failure::NoLibtorch), gpus);
        outcome.map_or_else(
            |failure| diagnose(failure).map_or(Self::Absent, Self::Unusable),
            Self::Found,
        )
    }
}

impl fmt::Display for GpuFault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}; {}", self.cause, self.remedy)
    }
}

/// How many GPUs libtorch sees. Counting takes no memory on them.
pub fn gpu_count() -> usize {
    #[cfg(feature = "torch")]
    return crate::torch::gpu_count();
    #[cfg(not(feature = "torch"))]
    0
}

/// The driver's name for each of the machine's GPUs, which libtorch's bindings cannot tell.
pub fn gpu_names() -> Vec<String> {
    ask_driver("name").unwrap_or_default()
}

/// Gives `None` if there is no GPU to mend.
fn diagnose(failure: Failure) -> Option<GpuFault> {
    let fault = |cause: String, remedy: &str| Some(GpuFault { cause, remedy: remedy.into() });
    let visible = std::env::var("CUDA_VISIBLE_DEVICES").ok();
    let are_hidden = visible.as_deref().is_some_and(|list| list.is_empty() || list == "-1");
    let drivers = match (&failure, are_hidden) {
        (_, true) => return None,
        (Failure::Computing(_), _) => Vec::new(),
        _ => match ask_driver("driver_version") {
            Ok(drivers) if drivers.is_empty() => return None,
            Ok(drivers) => drivers,
            Err(complaint) => {
                let cause = format!("NVIDIA's driver does not work ({complaint})");
                return fault(cause, "restart the machine, or install the driver again");
            }
        },
    };
    match failure {
        Failure::NoLibtorch => {
            fault("this build has no libtorch".into(), "build paac with --features torch")
        }
        Failure::Loading(error) => {
            fault(format!("libtorch's CUDA library does not load ({error})"), RUN_SETUP)
        }
        Failure::Counting(cuda) => {
            let driver = drivers[0].split('.').next().and_then(|major| major.parse().ok());
            let least = LEAST_DRIVERS.iter().find(|it| it.0 == cuda).map(|it| it.1);
            match driver.zip(least).filter(|(driver, least): &(u32, u32)| driver < least) {
                Some((driver, least)) => {
                    let cause = format!("driver {driver} is too old for libtorch's CUDA {cuda}");
                    let update = format!("update the driver to {least} or later");
                    match driver >= LEAST_DRIVERS[0].1 {
                        true => fault(cause, &format!("{RUN_SETUP}, or {update}")),
                        false => fault(cause, &update),
                    }
                }
                None => fault(
                    "the driver has a GPU that libtorch does not see".into(),
                    &match visible {
                        Some(list) => format!("check CUDA_VISIBLE_DEVICES, which is {list}"),
                        None => "check that this user or container may open /dev/nvidia*".into(),
                    },
                ),
            }
        }
        Failure::Computing(error) => {
            let says = |signs: &[&str]| signs.iter().any(|sign| error.contains(sign));
            if says(&["no kernel image", "ARCH_MISMATCH"]) {
                let cards = ask_driver("name,compute_cap").unwrap_or_default();
                let card = cards.first().map_or("this GPU".into(), |card| {
                    format!("the {}", card.replace(", ", ", of compute capability "))
                });
                fault(format!("this libtorch has no kernels for {card}"), RUN_SETUP)
            } else if says(&GPU_IS_FULL) || says(&["busy or unavailable"]) {
                let remedy = "`nvidia-smi` lists the programs on it: wait for them, or stop them";
                fault("the GPU is full, or reserved for another program".into(), remedy)
            } else {
                fault(format!("the GPU fails a small product ({error})"), RUN_SETUP)
            }
        }
    }
}

/// What libtorch, CUDA, cuBLAS and cuDNN say when the GPU is full.
pub const GPU_IS_FULL: [&str; 3] = ["out of memory", "_ALLOC_FAILED", "_DEVICE_ALLOCATION_FAILED"];

/// Some fields of each GPU, a line each, or the driver's complaint.
fn ask_driver(fields: &str) -> Result<Vec<String>, String> {
    let query = [&format!("--query-gpu={fields}"), "--format=csv,noheader"];
    let Ok(answer) = Command::new("nvidia-smi").args(query).output() else { return Ok(Vec::new()) };
    let text = String::from_utf8_lossy(&answer.stdout);
    match answer.status.code() {
        Some(0) => Ok(text.lines().map(Into::into).collect()),
        Some(NO_DEVICES) => Ok(Vec::new()),
        _ => Err(text.lines().next().unwrap_or("nvidia-smi fails").into()),
    }
}
