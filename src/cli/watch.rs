use anyhow::Result;
use clap::Args;

use super::play::Play;
use crate::config::parse::count;
use crate::watch::Session;

#[derive(Args)]
#[command(after_help = "\
The page is served on loopback only, and its printed address holds a secret token. A checkpoint that
is still training is followed.

Examples:
  paac watch --checkpoint paac.ot
  ssh -t -L 8600:127.0.0.1:8600 HOST paac watch -f pong.ot --port 8600")]
pub struct Flags {
    /// Episodes to play [default: until Ctrl-C]
    #[arg(long, value_name = "N", value_parser = count::<usize>(1, 1_000_000))]
    pub episodes: Option<usize>,

    /// Of the page; 0 takes any free one [default: 8600 if it is free]
    #[arg(long, value_name = "N", value_parser = count::<u16>(0, u16::MAX.into()))]
    pub port: Option<u16>,

    #[command(flatten)]
    pub play: Play,
}

impl Flags {
    pub fn run(self) -> Result<()> {
        let path = &self.play.agent.checkpoint;
        let session = Session {
            load: &|| self.play.load(),
            machine: &self.play.machine()?,
            options: &self.play.options(self.episodes.unwrap_or(usize::MAX)),
            port: self.port,
            path,
        };
        session.run()
    }
}
