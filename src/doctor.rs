//! What paac needs of a machine: what is there, and the remedy for what is not.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use libloading::library_filename;
use serde::Serialize;
use tch::{Cuda, Device, Kind, Tensor};

use crate::emulator::{Game, roms};
use crate::net::{Arch, Backend, Compute, DeviceChoice, Precision};
use crate::text;

/// The release that tch's bindings are written for.
const LIBTORCH_RELEASE: &str = "2.11";

#[derive(Serialize)]
pub struct Finding {
    pub name: &'static str,
    pub status: Status,
    pub detail: String,
    pub remedy: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    /// paac trains, but could do more.
    Note,
    Problem,
}

/// A finding without its name. All but the first carry a remedy.
enum Verdict {
    Ok(String),
    Note(String, String),
    Problem(String, String),
}

pub fn examine(rom_dir: Option<&Path>) -> Vec<Finding> {
    // CUDA's half of libtorch must be loaded before any other use of it.
    let (folder, compute) = (libtorch_folder(), choose(DeviceChoice::Auto, Backend::Torch));
    let gpu = compute.ok().map(|compute| compute.device).filter(|device| device.is_cuda());
    let verdicts = [
        ("libtorch", libtorch(&folder)),
        ("CUDA", cuda(gpu, &folder)),
        ("vector level", vector_level()),
        ("ROMs", installed_roms(rom_dir)),
        ("ffmpeg", ffmpeg()),
    ];
    let finding = |(name, verdict)| {
        let (status, detail, remedy) = match verdict {
            Verdict::Ok(detail) => (Status::Ok, detail, None),
            Verdict::Note(detail, remedy) => (Status::Note, detail, Some(remedy)),
            Verdict::Problem(detail, remedy) => (Status::Problem, detail, Some(remedy)),
        };
        Finding { name, status, detail, remedy }
    };
    verdicts.into_iter().map(finding).collect()
}

fn choose(device: DeviceChoice, backend: Backend) -> anyhow::Result<Compute> {
    Compute::choose(device, Some(backend), Precision::Auto, Arch::Nature)
}

/// The one in use where the system tells, or else the one that paac was built with.
fn libtorch_folder() -> PathBuf {
    let maps = fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let mut files = maps.lines().filter_map(|line| Some(Path::new(&line[line.find('/')?..])));
    let loaded = files.find(|file| file.ends_with(library_filename("torch_cpu")));
    loaded.and_then(Path::parent).unwrap_or(Path::new(env!("PAAC_LIBTORCH_LIB"))).into()
}

/// libtorch has no call that tells, but its headers do.
fn libtorch_release(folder: &Path) -> Option<String> {
    let headers = ["torch/headeronly/version.h", "torch/csrc/api/include/torch/version.h"];
    let read = |name| fs::read_to_string(folder.join("../include").join(name)).ok();
    let header = headers.into_iter().find_map(read)?;
    let number = |part| {
        header.split_once(&format!("#define TORCH_VERSION_{part} "))?.1.split_whitespace().next()
    };
    Some(format!("{}.{}", number("MAJOR")?, number("MINOR")?))
}

fn libtorch(folder: &Path) -> Verdict {
    let release = libtorch_release(folder);
    let detail =
        format!("{} in {}", release.as_deref().unwrap_or("an unknown release"), folder.display());
    let remedy = format!(
        "build paac with LIBTORCH at libtorch {LIBTORCH_RELEASE}, and keep others off LD_LIBRARY_PATH"
    );
    match try_product(Device::Cpu) {
        Err(fault) => Verdict::Problem(format!("{detail}, which fails: {fault}"), remedy),
        Ok(()) if release.is_some_and(|found| found != LIBTORCH_RELEASE) => {
            Verdict::Problem(detail, remedy)
        }
        Ok(()) => Verdict::Ok(detail),
    }
}

fn try_product(device: Device) -> Result<(), String> {
    let sum = Tensor::f_ones([8, 8], (Kind::Float, device))
        .and_then(|ones| ones.f_matmul(&ones)?.f_sum(Kind::Float)?.f_double_value(&[]))
        .map_err(|error| error.to_string().lines().next().unwrap_or_default().to_owned())?;
    if sum == 512.0 { Ok(()) } else { Err("a product of matrices came out wrong".into()) }
}

fn cuda(gpu: Option<Device>, folder: &Path) -> Verdict {
    const UPDATE: &str = "update NVIDIA's driver, or train with --device cpu";
    if let Some(gpu) = gpu {
        return match try_product(gpu) {
            Ok(()) => Verdict::Ok(format!("GPUs: {}", Cuda::device_count())),
            Err(fault) => Verdict::Problem(format!("the GPU fails: {fault}"), UPDATE.into()),
        };
    }
    let has_driver = answers("nvidia-smi", "-L");
    let has_cuda_half = folder.join(library_filename("torch_cuda")).exists();
    let (detail, remedy) = match (has_driver, has_cuda_half) {
        (false, _) => (
            "no NVIDIA driver",
            "to use an NVIDIA GPU, install its driver and a libtorch with CUDA",
        ),
        (true, false) => (
            "this libtorch has no CUDA",
            "run scripts/setup again, or build paac with LIBTORCH at one that has",
        ),
        (true, true) => (
            "libtorch sees no GPU",
            "check CUDA_VISIBLE_DEVICES, and that the driver is recent enough for this libtorch",
        ),
    };
    Verdict::Note(format!("{detail}, so training runs on the CPU"), remedy.into())
}

fn vector_level() -> Verdict {
    match choose(DeviceChoice::Cpu, Backend::Native).map(|compute| compute.simd_name()) {
        Ok(Some(level)) if level != "portable" => Verdict::Ok(level.into()),
        Ok(_) => Verdict::Note(
            "portable, which is slower than avx2".into(),
            "unset PAAC_SIMD if it is set; on this processor --backend torch may be faster".into(),
        ),
        Err(error) => Verdict::Problem("none can be chosen".into(), error.to_string()),
    }
}

fn installed_roms(rom_dir: Option<&Path>) -> Verdict {
    let folder = match roms::folder(rom_dir) {
        Ok(folder) => folder,
        Err(error) => return Verdict::Problem("no folder".into(), error.to_string()),
    };
    let place =
        rom_dir.map(|dir| format!(" --rom-dir {}", text::shell_word(&dir.to_string_lossy())));
    let remedy = format!("run `paac roms install{}`", place.unwrap_or_default());
    let (games, place) = (Game::all(), folder.display());
    if let Some(game) = games.iter().find(|game| roms::holds_other_dump(&folder, game)) {
        return Verdict::Problem(
            format!("{} in {place} is not the standard dump", game.file_name()),
            remedy,
        );
    }
    let installed: Vec<_> = roms::in_folder(&folder).map(|(game, _)| game).collect();
    let is_at_hand = |game: &&Game| installed.contains(game) || roms::built_in(game).is_some();
    let count = games.iter().filter(is_at_hand).count();
    let detail = format!("{count} of {} games, built in or in {place}", games.len());
    if count == games.len() { Verdict::Ok(detail) } else { Verdict::Note(detail, remedy) }
}

fn ffmpeg() -> Verdict {
    if answers("ffmpeg", "-version") {
        return Verdict::Ok("on the PATH".into());
    }
    Verdict::Note("not on the PATH".into(), "install it to record MP4; GIF needs nothing".into())
}

fn answers(program: &str, flag: &str) -> bool {
    Command::new(program).arg(flag).output().is_ok_and(|answer| answer.status.success())
}
