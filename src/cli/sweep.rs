use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::config::parse::count;
use crate::sweep::{Outcome, Share, State, Sweep};
use crate::{report, text};

#[derive(Args)]
#[command(after_help = r#"A sweep's file:
  {
    "games": ["Breakout", "ALE/Pong-v5"],
    "seeds": [1, 2, 3],
    "common": {"steps": "2M"},
    "settings": {"default": {}, "small": {"arch": "nips"}}
  }

Examples:
  paac sweep six-games            The same command goes on where it stopped
  paac sweep grid.json --list
  paac sweep grid.json --index 7"#)]
pub struct Flags {
    /// A JSON file, or built in: atari-5, six-games, atari-57
    #[arg(value_name = "FILE|NAME")]
    file: PathBuf,

    /// Print each run's number, state and name, and start none
    #[arg(long)]
    list: bool,

    /// Do only the run with this number, counted from 0
    #[arg(long, value_name = "K", value_parser = count::<usize>(0, u32::MAX.into()))]
    index: Option<usize>,

    /// Runs at once [default: as many as the cores allow]
    #[arg(short, long, value_name = "N", value_parser = count::<usize>(1, 1024))]
    jobs: Option<usize>,

    /// Threads of each run [default: its share of the cores]
    #[arg(short, long, value_name = "N", value_parser = count::<usize>(1, 1024))]
    workers: Option<usize>,
}

impl Flags {
    pub fn run(self) -> Result<ExitCode> {
        let sweep = Sweep::read(&self.file)?;
        let last = sweep.runs.len() - 1;
        let numbers = self.index.map_or(0..=last, |index| index..=index);
        let runs = (sweep.runs.get(numbers.clone())).with_context(|| {
            format!("there is no run {}; use --index 0 to {last}", numbers.start())
        })?;
        if self.list {
            for (number, run) in numbers.zip(runs) {
                let state = match sweep.state(run) {
                    State::New => "new",
                    State::Started => "started",
                    State::Done => "done",
                };
                report::try_print(format_args!("{number:<5} {state:<8} {}", run.name))?;
            }
            return Ok(ExitCode::SUCCESS);
        }

        let Outcome { done, failed, signal } =
            sweep.run(runs, &Share { jobs: self.jobs, workers: self.workers })?;
        let tally = format!("{done} of {} runs are done", runs.len());
        if let Some(signal) = signal.filter(|_| done < runs.len()) {
            report::print(format_args!("{tally}. The same command goes on from here"));
            return Ok(ExitCode::from(128 + signal));
        }
        ensure!(
            failed == 0,
            "{tally}, and {failed} failed as told above; the same command tries those again"
        );
        let folders = text::shell_word(&format!("runs/{}-", sweep.name));
        report::print(format_args!("{tally}. For the scores: paac report {folders}*"));
        Ok(ExitCode::SUCCESS)
    }
}
