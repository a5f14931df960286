use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::doctor::{self, Finding, Status};
use crate::terminal::{say_beside, try_print};

#[derive(Args)]
#[command(after_help = "The exit status is 1 if a check finds a problem; a note is none.")]
pub struct Flags {
    /// Folder of ROMs [default: the data folder]
    #[arg(long, value_name = "DIR")]
    rom_dir: Option<PathBuf>,

    /// Print one line of JSON instead
    #[arg(long)]
    json: bool,
}

impl Flags {
    pub fn run(self) -> Result<u8> {
        let (version, findings) =
            (env!("CARGO_PKG_VERSION"), doctor::examine(self.rom_dir.as_deref()));
        if self.json {
            try_print(json!({"version": version, "checks": findings}))?;
        } else {
            let (os, processor) = (std::env::consts::OS, std::env::consts::ARCH);
            try_print(format_args!("paac {version} for {os} on {processor}"))?;
            for Finding { name, status, detail, remedy } in &findings {
                let status = crate::config::plain(&json!(status));
                say_beside(&format!("{status:<9}{name:<14}"), detail)?;
                remedy
                    .iter()
                    .try_for_each(|remedy| say_beside(&format!("{:<23}-> ", ""), remedy))?;
            }
        }
        let is_healthy = findings.iter().all(|finding| finding.status != Status::Problem);
        Ok(if is_healthy { super::SUCCESS } else { super::FAILURE })
    }
}
