//! Which libtorch is loaded, and which GPUs it sees.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use libloading::{Library, library_filename};
use tch::{Cuda, Device, Kind, Tensor};

use crate::Libtorch;

/// The linker drops libtorch's CUDA half, so it is loaded here, before libtorch is first asked
/// about GPUs. That also lets one binary serve installs with and without CUDA.
pub fn gpu_count() -> usize {
    static CUDA_HALF: LazyLock<Option<Library>> = LazyLock::new(|| {
        // SAFETY: its initialisers only register kernels with the libtorch that is already loaded.
        unsafe { Library::new(library_filename("torch_cuda")) }.ok()
    });
    if CUDA_HALF.is_some() { Cuda::device_count() as usize } else { 0 }
}

/// Keeps cuDNN to true f32, for which tch has no switch. It must come before CUDA's first use.
pub fn forbid_tf32() {
    // SAFETY: Rust's own readers of the environment take a lock. C code in another thread does not,
    // which is why `Compute::choose` asks to be called before threads are started.
    unsafe { std::env::set_var("NVIDIA_TF32_OVERRIDE", "0") };
}

pub fn examine() -> Libtorch {
    let (gpu_count, folder) = (gpu_count(), folder());
    Libtorch {
        release: release(&folder),
        has_cuda: folder.join(library_filename("torch_cuda")).exists(),
        cpu_fault: fault(Device::Cpu),
        gpu_fault: (gpu_count > 0).then(|| fault(Device::Cuda(0))).flatten(),
        gpu_count,
        folder,
    }
}

/// The folder in use where the system tells, or else the one that this crate was built with.
fn folder() -> PathBuf {
    let maps = fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let mut files = maps.lines().filter_map(|line| Some(Path::new(&line[line.find('/')?..])));
    let loaded = files.find(|file| file.ends_with(library_filename("torch_cpu")));
    loaded.and_then(Path::parent).unwrap_or(Path::new(env!("PAAC_LIBTORCH_LIB"))).into()
}

/// libtorch has no call that tells its release, but its headers do.
fn release(folder: &Path) -> Option<String> {
    let headers = ["torch/headeronly/version.h", "torch/csrc/api/include/torch/version.h"];
    let read = |name| fs::read_to_string(folder.join("../include").join(name)).ok();
    let header = headers.into_iter().find_map(read)?;
    let number = |part| {
        header.split_once(&format!("#define TORCH_VERSION_{part} "))?.1.split_whitespace().next()
    };
    Some(format!("{}.{}", number("MAJOR")?, number("MINOR")?))
}

fn fault(device: Device) -> Option<String> {
    let sum = Tensor::f_ones([8, 8], (Kind::Float, device))
        .and_then(|ones| ones.f_matmul(&ones)?.f_sum(Kind::Float)?.f_double_value(&[]));
    match sum {
        Ok(512.0) => None,
        Ok(_) => Some("a product of matrices came out wrong".into()),
        Err(error) => Some(error.to_string().lines().next().unwrap_or_default().into()),
    }
}
