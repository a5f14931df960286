//! Where the network runs, on which back end, and in what precision.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use anyhow::{Context, Error, Result, bail, ensure};
use clap::ValueEnum;
use libloading::{Library, library_filename};
use serde::{Serialize, Serializer};
use tch::{Cuda, Device, Kind};

use super::Arch;
use super::native::{Level, Plan};
use super::torch::Chunked;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DeviceChoice {
    Auto,
    Cpu,
    Cuda(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Precision {
    Auto,
    F32,
    Bf16,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Backend {
    Native,
    Torch,
}

#[derive(Clone, Copy, Debug)]
pub struct Compute {
    pub device: Device,
    /// Of the torso's products. Weights, heads and the optimiser are always f32.
    pub kind: Kind,
    tf32: bool,
    /// The native back end's instructions, or `None` for libtorch.
    pub(super) kernels: Option<Level>,
    /// Why libtorch stands in for the native back end, if it does.
    pub fallback: Option<&'static str>,
}

impl Compute {
    /// Call this before any other use of libtorch, and before starting threads.
    pub fn choose(
        choice: DeviceChoice,
        backend: Option<Backend>,
        precision: Precision,
        arch: Arch,
    ) -> Result<Self> {
        let choice = match (backend, choice) {
            (Some(Backend::Native), DeviceChoice::Cuda(_)) => {
                bail!(
                    "--backend native runs only on a CPU; leave out either it or --device {choice}"
                )
            }
            (Some(Backend::Native), _) => DeviceChoice::Cpu,
            _ => choice,
        };
        if precision == Precision::F32 && choice != DeviceChoice::Cpu {
            // SAFETY: the only other threads are MPI's, which have read their settings. tch has no
            // switch for cuDNN's use of TF32.
            unsafe { std::env::set_var("NVIDIA_TF32_OVERRIDE", "0") };
        }
        let device = choice.find()?;
        let native = device == Device::Cpu && backend != Some(Backend::Torch);
        let fallback = match precision {
            _ if !native => None,
            Precision::Bf16 => Some("the native kernels work in f32, so bf16 runs on torch"),
            _ if Plan::of(arch.layers()).is_some() => None,
            _ => Some("the native kernels do not cover this network, so it runs on torch"),
        };
        let kernels = (native && fallback.is_none()).then(Level::choose).transpose()?;
        let kind =
            precision.kind(arch, kernels.is_none() && device == Device::Cpu && cpu_has_bf16());
        let tf32 = device.is_cuda() && precision == Precision::Auto;
        Ok(Self { device, kind, tf32, kernels, fallback })
    }

    /// On the GPU whose turn it is, if it is on one.
    pub fn on_gpu_of(self, local_rank: usize) -> Self {
        let turn = || Device::Cuda(local_rank % gpu_count());
        Self { device: if self.device.is_cuda() { turn() } else { self.device }, ..self }
    }

    pub fn backend(&self) -> Backend {
        if self.kernels.is_some() { Backend::Native } else { Backend::Torch }
    }

    /// The native back end's vector instructions.
    pub fn simd_name(&self) -> Option<&'static str> {
        self.kernels.map(Level::name)
    }

    pub fn device_name(&self) -> String {
        match self.device {
            Device::Cuda(index) => DeviceChoice::Cuda(index),
            _ => DeviceChoice::Cpu,
        }
        .to_string()
    }

    pub fn precision_name(&self) -> &'static str {
        match self.kind {
            Kind::BFloat16 => "bf16",
            _ if self.tf32 => "tf32",
            _ => "f32",
        }
    }
}

impl fmt::Display for Compute {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let backend = self.simd_name().map_or("torch".into(), |simd| format!("native {simd}"));
        write!(f, "{} ({backend}, {})", self.device_name(), self.precision_name())
    }
}

impl Precision {
    /// Unasked, bf16 goes only to convolutions: it would round an MLP's inputs to 8 bits.
    pub(super) fn kind(self, arch: Arch, bf16_is_fast: bool) -> Kind {
        match self {
            Self::Bf16 => Kind::BFloat16,
            Self::Auto if bf16_is_fast && Chunked::covers(arch.layers()) => Kind::BFloat16,
            Self::Auto | Self::F32 => Kind::Float,
        }
    }
}

impl DeviceChoice {
    fn find(self) -> Result<Device> {
        match self {
            Self::Auto if gpu_count() > 0 => Ok(Device::Cuda(0)),
            Self::Auto | Self::Cpu => Ok(Device::Cpu),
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
                Ok(Device::Cuda(index))
            }
        }
    }
}

/// The linker drops libtorch's CUDA half, so it is loaded here, before libtorch is first asked
/// about GPUs. That also lets one binary serve installs with and without CUDA.
fn gpu_count() -> usize {
    static CUDA_HALF: LazyLock<Option<Library>> = LazyLock::new(|| {
        // SAFETY: its initialisers only register kernels with the libtorch that is already loaded.
        unsafe { Library::new(library_filename("torch_cuda")) }.ok()
    });
    if CUDA_HALF.is_some() { Cuda::device_count() as usize } else { 0 }
}

fn cpu_has_bf16() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx512bf16");
    #[cfg(not(target_arch = "x86_64"))]
    false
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
