//! Where the network runs, and in what precision.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use anyhow::{Context, Error, Result, ensure};
use clap::ValueEnum;
use libloading::{Library, library_filename};
use serde::{Serialize, Serializer};
use tch::{Cuda, Device, Kind};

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

#[derive(Clone, Copy, Debug)]
pub struct Compute {
    pub device: Device,
    /// Of the torso's products. Weights, heads and the optimiser are always f32.
    pub kind: Kind,
    tf32: bool,
}

impl Compute {
    #[cfg(test)]
    pub const CPU_F32: Self = Self { device: Device::Cpu, kind: Kind::Float, tf32: false };

    /// Call this before any other use of libtorch, and before starting threads.
    pub fn choose(choice: DeviceChoice, precision: Precision) -> Result<Self> {
        if precision == Precision::F32 && choice != DeviceChoice::Cpu {
            // SAFETY: no other thread exists yet. tch has no switch for cuDNN's use of TF32.
            unsafe { std::env::set_var("NVIDIA_TF32_OVERRIDE", "0") };
        }
        let device = match choice {
            DeviceChoice::Auto if gpu_count() > 0 => Device::Cuda(0),
            DeviceChoice::Auto | DeviceChoice::Cpu => Device::Cpu,
            DeviceChoice::Cuda(index) => {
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
                Device::Cuda(index)
            }
        };
        let bf16 = precision == Precision::Bf16
            || precision == Precision::Auto && device == Device::Cpu && cpu_has_bf16();
        let kind = if bf16 { Kind::BFloat16 } else { Kind::Float };
        Ok(Self { device, kind, tf32: device.is_cuda() && precision == Precision::Auto })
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
