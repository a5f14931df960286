//! Which libtorch is loaded, and which GPUs it sees.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use libloading::{Library, library_filename};
use tch::{Cuda, Device, Kind, TchError, Tensor};

use crate::Libtorch;
use crate::gpu::Failure;

/// The linker drops libtorch's CUDA half, so it is loaded here, before libtorch is first asked
/// about GPUs. That also lets one binary serve installs with and without CUDA.
fn cuda_library() -> Result<&'static Library, &'static libloading::Error> {
    static LIBRARY: LazyLock<Result<Library, libloading::Error>> = LazyLock::new(|| {
        // SAFETY: its initialisers only register kernels with the libtorch that is already loaded.
        unsafe { Library::new(library_filename("torch_cuda")) }
    });
    LIBRARY.as_ref()
}

pub fn gpu_count() -> usize {
    cuda_library().map_or(0, |_| Cuda::device_count() as usize)
}

/// The first of `gpus` that computes correctly, or else how the first one failed.
pub fn first_working_gpu(gpus: impl Iterator<Item = usize>) -> Result<usize, Failure> {
    cuda_library().map_err(|error| Failure::Loading(error.to_string()))?;
    let mut first_fault = None;
    for gpu in gpus {
        let Some(fault) = fault(Device::Cuda(gpu)) else { return Ok(gpu) };
        first_fault.get_or_insert(fault);
    }
    let cuda = || Failure::Counting(tch::utils::version_cudart() / 1000);
    Err(first_fault.map_or_else(cuda, Failure::Computing))
}

/// Says whether cuDNN and cuBLAS may round to TF32, for which tch has no switch. It must come before
/// libtorch's first use.
pub fn set_tf32(is_allowed: bool) {
    let (name, value) = match is_allowed {
        true => ("TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", "1"),
        false => ("NVIDIA_TF32_OVERRIDE", "0"),
    };
    // SAFETY: Rust's own readers of the environment take a lock. C code in another thread does not,
    // which is why `Compute::choose` asks to be called before threads are started.
    unsafe { std::env::set_var(name, value) };
}

pub fn examine() -> Libtorch {
    // Nothing may use libtorch before its CUDA half has had the chance to load.
    let (_, folder) = (cuda_library(), folder());
    Libtorch { release: release(&folder), fault: fault(Device::Cpu), folder }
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

/// Why a device fails at a small product and convolution, if it does. On a GPU they take one of
/// libtorch's own kernels, cuBLAS and cuDNN.
fn fault(device: Device) -> Option<String> {
    let sum = || -> Result<f64, TchError> {
        let ones = Tensor::f_ones([8, 8], (Kind::Float, device))?;
        let eights = ones.f_matmul(&ones)?.f_view([1, 4, 4, 4])?;
        eights.f_conv2d(&eights, None::<Tensor>, 1, 0, 1, 1)?.f_view(1)?.f_double_value(&[0])
    };
    match sum() {
        Ok(4096.0) => None,
        Ok(_) => Some("it came out wrong".into()),
        Err(TchError::Torch(error)) => error.lines().next().map(Into::into),
        Err(error) => Some(error.to_string()),
    }
}
