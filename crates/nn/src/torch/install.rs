//! Which libtorch is loaded, and which GPUs it sees.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, mem};

use libloading::{Library, library_filename};
use tch::{Cuda, Device, Kind, TchError, Tensor};

use super::tf32;
use crate::Libtorch;
use crate::gpu::Failure;

const NVRTC: [&str; 2] = ["libnvrtc.so.", "libnvrtc-builtins.so."];

/// The linker drops libtorch's CUDA half, so it is loaded here, before libtorch is first asked
/// about GPUs. That also lets one binary serve installs with and without CUDA.
fn cuda_library() -> Result<&'static Library, &'static libloading::Error> {
    static LIBRARY: LazyLock<Result<Library, libloading::Error>> = LazyLock::new(|| {
        // SAFETY: its initialisers only register kernels with the libtorch that is already loaded.
        let library = unsafe { Library::new(library_filename("torch_cuda")) }?;
        loaded_folder("torch_cuda").iter().for_each(|folder| preload_nvrtc(folder));
        Ok(library)
    });
    LIBRARY.as_ref()
}

/// cuDNN opens NVRTC by its bare name, and NVRTC its built-ins. NVIDIA's wheels put those two in a
/// folder that neither searches, so they are found only if they are loaded already.
fn preload_nvrtc(libtorch: &Path) {
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let wheels = entries(libtorch.join("../../nvidia"));
    for file in wheels.flat_map(|wheel| entries(wheel.path().join("lib"))) {
        let name = file.file_name();
        if NVRTC.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            // SAFETY: NVRTC's initialisers set up only its own state. It is never unloaded.
            mem::forget(unsafe { Library::new(file.path()) });
        }
    }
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

pub fn examine() -> Libtorch {
    // Nothing may use libtorch before its CUDA half has had the chance to load.
    let (_, folder) = (cuda_library(), loaded_folder("torch_cpu"));
    let folder = folder.unwrap_or_else(|| env!("PAAC_LIBTORCH_LIB").into());
    Libtorch { release: release(&folder), fault: fault(Device::Cpu), folder }
}

/// The folder that a library was loaded from, where the system tells.
fn loaded_folder(library: &str) -> Option<PathBuf> {
    let maps = fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let mut files = maps.lines().filter_map(|line| Some(Path::new(&line[line.find('/')?..])));
    Some(files.find(|file| file.ends_with(library_filename(library)))?.parent()?.into())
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
    match tf32::while_unchanged(sum) {
        Ok(4096.0) => None,
        Ok(_) => Some("it came out wrong".into()),
        Err(TchError::Torch(error)) => error.lines().next().map(Into::into),
        Err(error) => Some(error.to_string()),
    }
}
