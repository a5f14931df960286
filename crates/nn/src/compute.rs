//! Where the network runs, on which back end, and in what precision.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Error, Result, bail, ensure};
use clap::ValueEnum;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::cpu::Level;
use crate::{Arch, GpuSearch, gpu_count};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DeviceChoice {
    /// Any GPU that works, or else the CPU.
    Auto,
    Cpu,
    Cuda(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Precision {
    Auto,
    F32,
    Bf16,
    Int16,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Backend {
    Native,
    Torch,
}

/// What the torso's products are computed in. Weights and the optimiser are always f32.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Arithmetic {
    F32,
    /// f32 whose factors a GPU's tensor cores round to 11 bits.
    Tf32,
    Bf16,
    /// Only the native back end's convolutional torsos use this.
    Int16,
}

/// A back end, a device and a precision that this machine and this build can provide.
#[derive(Clone, Copy, Debug)]
pub struct Compute {
    /// The index of the GPU, or `None` for the CPU.
    pub(crate) gpu: Option<usize>,
    pub(crate) arithmetic: Arithmetic,
    /// The native back end's instructions, or `None` for libtorch.
    pub(crate) level: Option<Level>,
    /// What to tell a user who would expect another device or back end.
    pub fallback: Option<&'static str>,
}

impl Compute {
    /// Gives what was asked for, with whatever was left open chosen to suit this machine.
    pub fn choose(
        device: DeviceChoice,
        backend: Option<Backend>,
        precision: Precision,
        arch: Arch,
    ) -> Result<Self> {
        Self::choose_for_rank(device, backend, precision, arch, 0)
    }

    /// [`Self::choose`] for one of a machine's ranks, which take its GPUs in turn unless one is named.
    pub fn choose_for_rank(
        device: DeviceChoice,
        backend: Option<Backend>,
        precision: Precision,
        arch: Arch,
        local_rank: usize,
    ) -> Result<Self> {
        let has_int16 = arch.is_convolutional();
        if precision == Precision::Int16 {
            ensure!(
                backend != Some(Backend::Torch) && !matches!(device, DeviceChoice::Cuda(_)),
                "--precision int16 runs only on the native back end, on a CPU; leave out either it, or --backend and --device"
            );
            ensure!(
                has_int16,
                "--precision int16 is for the convolutional networks nature, nips, small and impala; use --precision f32 with this --arch"
            );
        }
        let backend = if precision == Precision::Int16 { Some(Backend::Native) } else { backend };
        let device = match (backend, device) {
            (Some(Backend::Native), DeviceChoice::Cuda(_)) => {
                bail!(
                    "--backend native runs only on a CPU; leave out either it or --device {device}"
                )
            }
            (Some(Backend::Native), _) => DeviceChoice::Cpu,
            _ => device,
        };
        if !cfg!(feature = "torch") {
            refuse_what_needs_libtorch(device, backend, precision)?;
        }
        let (gpu, unusable) = match device.find_gpu(local_rank)? {
            GpuSearch::Found(gpu) => (Some(gpu), None),
            GpuSearch::Absent => (None, None),
            GpuSearch::Unusable(fault) => {
                (None, Some(&*format!("note: running on the CPU, since {fault}").leak()))
            }
        };
        let native = gpu.is_none() && backend != Some(Backend::Torch);
        let lacks_bf16 = (native && precision == Precision::Bf16)
            .then_some("the native kernels have no bf16, so it runs on torch");
        let level = (native && lacks_bf16.is_none()).then(Level::choose).transpose()?;
        let int16_pays = level.is_some_and(Level::has_fast_int16) && has_int16;
        let bf16_is_fast = level.is_none() && gpu.is_none() && cpu_has_bf16();
        let arithmetic = match precision {
            _ if precision.is_bf16(arch, bf16_is_fast) => Arithmetic::Bf16,
            Precision::Int16 => Arithmetic::Int16,
            Precision::Auto if int16_pays => Arithmetic::Int16,
            Precision::Auto if gpu.is_some() => Arithmetic::Tf32,
            _ => Arithmetic::F32,
        };
        Ok(Self { gpu, arithmetic, level, fallback: unusable.or(lacks_bf16) })
    }

    /// A GPU would spend longer on the round trip of one observation than a core does on the pass.
    pub(crate) fn for_single_observations(self) -> Self {
        match self.gpu.and_then(|_| Level::choose().ok()) {
            level @ Some(_) => Self { gpu: None, arithmetic: Arithmetic::F32, level, ..self },
            None => self,
        }
    }

    pub fn is_cuda(&self) -> bool {
        self.gpu.is_some()
    }

    pub fn backend(&self) -> Backend {
        if self.level.is_some() { Backend::Native } else { Backend::Torch }
    }

    /// The native back end's vector instructions.
    pub fn simd_name(&self) -> Option<&'static str> {
        self.level.map(Level::name)
    }

    pub fn device_name(&self) -> String {
        self.gpu.map_or(DeviceChoice::Cpu, DeviceChoice::Cuda).to_string()
    }

    pub fn precision_name(&self) -> &'static str {
        match self.arithmetic {
            Arithmetic::F32 => "f32",
            Arithmetic::Tf32 => "tf32",
            Arithmetic::Bf16 => "bf16",
            Arithmetic::Int16 => "int16",
        }
    }
}

fn refuse_what_needs_libtorch(
    device: DeviceChoice,
    backend: Option<Backend>,
    precision: Precision,
) -> Result<()> {
    let (flag, instead) = match (device, backend, precision) {
        (DeviceChoice::Cuda(_), ..) => (format!("--device {device}"), "--device cpu"),
        (_, Some(Backend::Torch), _) => ("--backend torch".into(), "--backend native"),
        (.., Precision::Bf16) => ("--precision bf16".into(), "--precision f32"),
        _ => return Ok(()),
    };
    bail!(
        "{flag} needs libtorch, which this build lacks; use {instead}, or build with --features torch"
    )
}

impl fmt::Display for Compute {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let backend = self.simd_name().map_or("torch".into(), |simd| format!("native {simd}"));
        write!(f, "{} ({backend}, {})", self.device_name(), self.precision_name())
    }
}

impl Precision {
    /// Unasked, bf16 goes only to convolutions: it would round an MLP's inputs to 8 bits.
    pub(crate) fn is_bf16(self, arch: Arch, bf16_is_fast: bool) -> bool {
        let is_convolutional = arch.is_convolutional();
        self == Self::Bf16 || self == Self::Auto && bf16_is_fast && is_convolutional
    }
}

/// The libtorch that this process has loaded, for a diagnosis of the machine.
#[derive(Clone, Debug)]
pub struct Libtorch {
    /// The folder of its libraries.
    pub folder: PathBuf,
    /// Such as `2.11`, if its headers are there to tell.
    pub release: Option<String>,
    /// Why a small matrix product fails on the CPU, if it does.
    pub fault: Option<String>,
}

impl Libtorch {
    /// The release that the bindings are written for.
    pub const EXPECTED_RELEASE: &str = "2.11";

    /// Gives `None` in a build without the feature `torch`.
    pub fn examine() -> Option<Self> {
        #[cfg(feature = "torch")]
        return Some(crate::torch::examine());
        #[cfg(not(feature = "torch"))]
        None
    }
}

fn cpu_has_bf16() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx512bf16");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

impl DeviceChoice {
    /// A GPU that is named must work.
    fn find_gpu(self, local_rank: usize) -> Result<GpuSearch> {
        let index = match self {
            Self::Auto => return Ok(GpuSearch::any(local_rank)),
            Self::Cpu => return Ok(GpuSearch::Absent),
            Self::Cuda(index) => index,
        };
        if let Some(last) = gpu_count().checked_sub(1).filter(|&last| last < index) {
            bail!("there is no GPU {index}; the last one is --device cuda:{last}");
        }
        match GpuSearch::among((index..gpu_count()).take(1)) {
            GpuSearch::Absent => bail!(
                "no CUDA GPU is available; use --device cpu, or install NVIDIA's driver and run scripts/run again to get libtorch with CUDA"
            ),
            GpuSearch::Unusable(fault) => bail!("--device {self} cannot be used, since {fault}"),
            found => Ok(found),
        }
    }
}

impl FromStr for DeviceChoice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match text.to_lowercase().as_str() {
            "auto" => Self::Auto,
            "cpu" => Self::Cpu,
            "cuda" => Self::Cuda(0),
            other => {
                let index = other.strip_prefix("cuda:").and_then(|index| index.parse().ok());
                Self::Cuda(index.context("use auto, cpu, cuda or cuda:N")?)
            }
        })
    }
}

impl fmt::Display for DeviceChoice {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Auto => write!(f, "auto"),
            Self::Cpu => write!(f, "cpu"),
            Self::Cuda(index) => write!(f, "cuda:{index}"),
        }
    }
}

impl Serialize for DeviceChoice {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for DeviceChoice {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
