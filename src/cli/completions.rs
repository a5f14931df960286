use std::io::{self, Write};

use anyhow::Result;
use clap::{Args, Command};
use clap_complete::Shell;

#[derive(Args)]
#[command(after_help = "\
Examples:
  source <(paac completions bash)                               In ~/.bashrc
  source <(paac completions zsh)                                In ~/.zshrc, after compinit
  paac completions fish > ~/.config/fish/completions/paac.fish")]
pub struct Flags {
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Flags {
    pub fn run(self, mut paac: Command) -> Result<()> {
        // The generator would panic on a closed stream.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut paac, "paac", &mut script);
        Ok(io::stdout().write_all(&script)?)
    }
}
