//! What paac needs of a machine: what is there, and the remedy for what is not.

use std::path::Path;
use std::process::Command;

use paac_atari::Game;
use paac_atari::roms::{Folders, Presence};
use paac_nn::{Arch, Backend, Compute, DeviceChoice, GpuSearch, Libtorch, Precision};
use serde::Serialize;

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

/// The result of one check. All but the first variant carry a remedy.
enum Verdict {
    Ok(String),
    Note(String, String),
    Problem(String, String),
}

pub fn examine(rom_dir: Option<&Path>) -> Vec<Finding> {
    let loaded = Libtorch::examine();
    let absent = |detail: &str| {
        let remedy = "for CUDA, bf16 and --backend torch, build paac with --features torch";
        Verdict::Note(detail.into(), remedy.into())
    };
    let verdicts = [
        ("libtorch", loaded.as_ref().map_or_else(|| absent("not in this build"), libtorch)),
        ("CUDA", cuda()),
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

fn libtorch(Libtorch { folder, release, fault }: &Libtorch) -> Verdict {
    let (release, expected) = (release.as_deref(), Libtorch::EXPECTED_RELEASE);
    let detail = format!("{} in {}", release.unwrap_or("an unknown release"), folder.display());
    let remedy = format!(
        "build paac with LIBTORCH at libtorch {expected}, and keep others off LD_LIBRARY_PATH"
    );
    match fault {
        Some(fault) => Verdict::Problem(format!("{detail}, which fails: {fault}"), remedy),
        None if release.is_some_and(|found| found != expected) => Verdict::Problem(detail, remedy),
        None => Verdict::Ok(detail),
    }
}

fn cuda() -> Verdict {
    match GpuSearch::any(0) {
        GpuSearch::Found(_) => Verdict::Ok(format!("GPUs: {}", paac_nn::gpu_count())),
        GpuSearch::Absent => Verdict::Note(
            "no GPU, so training runs on the CPU".into(),
            "to use an NVIDIA GPU, install its driver and run scripts/setup".into(),
        ),
        // The user chose the small build, so its lack of libtorch is only a note.
        GpuSearch::Unusable(fault) if !cfg!(feature = "torch") => {
            Verdict::Note(fault.cause, fault.remedy)
        }
        GpuSearch::Unusable(fault) => Verdict::Problem(fault.cause, fault.remedy),
    }
}

fn vector_level() -> Verdict {
    let native =
        Compute::choose(DeviceChoice::Cpu, Some(Backend::Native), Precision::Auto, Arch::Nature);
    match native.map(|compute| compute.simd_name()) {
        Ok(Some(level)) if level != "portable" => Verdict::Ok(level.into()),
        Ok(_) => Verdict::Note(
            "portable, which is the slowest".into(),
            "unset PAAC_SIMD if it is set; on this processor --backend torch may be faster".into(),
        ),
        Err(error) => Verdict::Problem("none can be chosen".into(), error.to_string()),
    }
}

fn installed_roms(rom_dir: Option<&Path>) -> Verdict {
    let folders = match Folders::new(rom_dir) {
        Ok(folders) => folders,
        Err(error) => return Verdict::Problem("no folder".into(), error.to_string()),
    };
    let (games, mut count) = (Game::all(), 0);
    for game in games {
        match folders.search(game) {
            Presence::OtherDump { folder, install } => {
                let detail = format!(
                    "{} in {} is not the standard dump",
                    game.file_name(),
                    folder.display()
                );
                return Verdict::Problem(detail, format!("run `{install}`"));
            }
            Presence::Installed(_) | Presence::BuiltIn(_) => count += 1,
            Presence::Missing => {}
        }
    }
    let detail = format!("{count} of {} games, built in or in {folders}", games.len());
    let remedy = format!("run `{}`", folders.install_command());
    if count == games.len() { Verdict::Ok(detail) } else { Verdict::Note(detail, remedy) }
}

fn ffmpeg() -> Verdict {
    if Command::new("ffmpeg").arg("-version").output().is_ok_and(|it| it.status.success()) {
        return Verdict::Ok("on the PATH".into());
    }
    Verdict::Note("not on the PATH".into(), "install it to record MP4; GIF needs nothing".into())
}
