//! Where the network runs, on which back end, and in what precision.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Error, Result, bail, ensure};
use clap::ValueEnum;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::cpu::Level;
use crate::{Arch, Layer};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DeviceChoice {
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

/// A back end, a device and a precision that this machine and this build can provide.
#[derive(Clone, Copy, Debug)]
pub struct Compute {
    /// The index of the GPU, or `None` for the CPU.
    pub(crate) gpu: Option<usize>,
    /// Whether the torso's products are in bf16. Weights, heads and the optimiser are always f32.
    pub(crate) bf16: bool,
    /// The same for 16-bit integers, which only the native back end's convolutional torsos use.
    pub(crate) int16: bool,
    tf32: bool,
    /// The native back end's instructions, or `None` for libtorch.
    pub(crate) level: Option<Level>,
    /// Why libtorch stands in for the native back end, if it does.
    pub fallback: Option<&'static str>,
}

impl Compute {
    /// Call this before starting threads, since it may set an environment variable for cuDNN.
    pub fn choose(
        device: DeviceChoice,
        backend: Option<Backend>,
        precision: Precision,
        arch: Arch,
    ) -> Result<Self> {
        let is_native_only = arch.layers().iter().any(|layer| matches!(layer, Layer::Plain(_)));
        ensure!(
            !is_native_only || backend != Some(Backend::Torch) && precision != Precision::Bf16,
            "only the native back end runs this network; leave out --backend and --precision"
        );
        if precision == Precision::Int16 {
            ensure!(
                backend != Some(Backend::Torch) && !matches!(device, DeviceChoice::Cuda(_)),
                "--precision int16 runs only on the native back end, on a CPU; leave out either it, or --backend and --device"
            );
            ensure!(
                arch.is_convolutional(),
                "--precision int16 is for convolutional networks; use --precision f32 with this --arch"
            );
        }
        let needs_native = is_native_only || precision == Precision::Int16;
        let backend = if needs_native { Some(Backend::Native) } else { backend };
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
        #[cfg(feature = "torch")]
        if precision == Precision::F32 && device != DeviceChoice::Cpu {
            crate::torch::forbid_tf32();
        }
        let gpu = device.find_gpu()?;
        let native = gpu.is_none() && backend != Some(Backend::Torch);
        let fallback = (native && precision == Precision::Bf16)
            .then_some("the native kernels have no bf16, so it runs on torch");
        let level = (native && fallback.is_none()).then(Level::choose).transpose()?;
        let bf16 = precision.is_bf16(arch, level.is_none() && gpu.is_none() && cpu_has_bf16());
        let is_auto = precision == Precision::Auto;
        let int16_pays = level.is_some_and(Level::has_fast_int16) && arch.is_convolutional();
        let int16 = precision == Precision::Int16 || is_auto && int16_pays;
        Ok(Self { gpu, bf16, int16, tf32: gpu.is_some() && is_auto, level, fallback })
    }

    /// Deals a machine's GPUs out to its ranks in turn. On a CPU it changes nothing.
    pub fn on_gpu_of(self, local_rank: usize) -> Self {
        Self { gpu: self.gpu.map(|_| local_rank % gpu_count()), ..self }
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
        match (self.bf16, self.int16, self.tf32) {
            (true, ..) => "bf16",
            (_, true, _) => "int16",
            (.., true) => "tf32",
            _ => "f32",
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
    /// Whether the folder holds the library for CUDA.
    pub has_cuda: bool,
    pub gpu_count: usize,
    /// Why a small matrix product fails on the CPU, if it does.
    pub cpu_fault: Option<String>,
    /// The same for the first GPU, if there is one.
    pub gpu_fault: Option<String>,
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

fn gpu_count() -> usize {
    #[cfg(feature = "torch")]
    return crate::torch::gpu_count();
    #[cfg(not(feature = "torch"))]
    0
}

fn cpu_has_bf16() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx512bf16");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

impl DeviceChoice {
    fn find_gpu(self) -> Result<Option<usize>> {
        match self {
            Self::Auto => Ok((gpu_count() > 0).then_some(0)),
            Self::Cpu => Ok(None),
            Self::Cuda(index) => {
                let count = gpu_count();
                ensure!(
                    count > 0,
                    "no CUDA GPU is available; use --device cpu, or install NVIDIA's driver and run scripts/run again to get libtorch with CUDA"
                );
                ensure!(
                    index < count,
                    "there is no GPU {index}; the last one is --device cuda:{}",
                    count - 1
                );
                Ok(Some(index))
            }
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
