use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::config::parse::count;
use crate::config::smoke_test;
use crate::sweep::{Outcome, PlannedRun, Share, State, Sweep};
use crate::{terminal, text};

#[derive(Args)]
#[command(after_help = r#"A sweep's file:
  {
    "games": ["Breakout", "ALE/Pong-v5"],
    "seeds": [1, 2, 3],
    "common": {"steps": "2M"},
    "settings": {"default": {}, "small": {"arch": "nips"}}
  }

A search, which keeps the better half after each round:
  {
    "games": "atari-3-val",
    "common": {"config": "fast", "time": "4m"},
    "search": {
      "values": {"lr": {"from": 3e-4, "to": 3e-3, "log": true}, "t_max": [8, 16, 32]},
      "samples": 16, "rounds": 3
    }
  }

A factorial design, which gives each switch's effect on the ratio to PPO:
  {
    "games": "tuning-games", "score": "late-training",
    "common": {"cpu_time": "5m"},
    "switches": {"longer": [{}, {"gamma": 0.997}], "rate": [{"lr": 1e-3}, {"lr": 3e-3}]}
  }

Examples:
  paac sweep six-games            The same command goes on where it stopped
  paac sweep grid.json --list
  paac sweep grid.json --index 7"#)]
pub struct Flags {
    /// A JSON file, or built in: atari-5, six-games, atari-57, machado-57
    #[arg(value_name = "FILE|NAME")]
    file: PathBuf,

    /// Print each run's number, state and name, and start none
    #[arg(long)]
    list: bool,

    /// Print the switches' effects from the runs that are done, and start none
    #[arg(long, conflicts_with_all = ["list", "index"])]
    effects: bool,

    /// Do only the run with this number, counted from 0
    #[arg(long, value_name = "K", value_parser = count::<usize>(0, u32::MAX.into()))]
    index: Option<usize>,

    /// Runs at once [default: as many as the cores and GPUs allow]
    #[arg(short, long, value_name = "N", value_parser = count::<usize>(1, 1024))]
    jobs: Option<usize>,

    /// Threads of each run [default: its share of the cores]
    #[arg(short, long, value_name = "N", value_parser = count::<usize>(1, 1024))]
    workers: Option<usize>,
}

impl Flags {
    pub fn run(self) -> Result<u8> {
        smoke_test::warning().into_iter().for_each(terminal::note);
        let sweep = Sweep::read(&self.file)?;
        if self.effects {
            let effects = sweep.effects()?;
            terminal::try_print(
                effects.context("this sweep has no switches; leave out --effects")?,
            )?;
            return Ok(super::SUCCESS);
        }
        let share = Share { jobs: self.jobs, workers: self.workers };
        let outcome = if self.list || self.index.is_some() {
            let known = sweep.known_runs()?;
            let last = known.len() - 1;
            let numbers = self.index.map_or(0..=last, |index| index..=index);
            let runs = (known.get(numbers.clone())).with_context(|| {
                format!("there is no run {}; use --index 0 to {last}", numbers.start())
            })?;
            if self.list {
                return list(&sweep, numbers.zip(runs)).map(|()| super::SUCCESS);
            }
            sweep.run(runs, &share)?
        } else {
            sweep.run_rounds(&share)?
        };

        let Outcome { runs, done, failed, signal } = outcome;
        let tally = format!("{done} of {runs} runs are done");
        if let Some(signal) = signal.filter(|_| done < runs) {
            terminal::print(format_args!("{tally}. The same command goes on from here"));
            return Ok(128 + signal);
        }
        ensure!(
            failed == 0,
            "{tally}, and {failed} failed as told above; the same command tries those again"
        );
        let folders = text::shell_word(&format!("runs/{}-", sweep.name));
        terminal::print(format_args!("{tally}. For the scores: paac report {folders}*"));
        Ok(super::SUCCESS)
    }
}

fn list<'a>(sweep: &Sweep, runs: impl Iterator<Item = (usize, &'a PlannedRun)>) -> Result<()> {
    for (number, run) in runs {
        let state = match sweep.state(run) {
            State::New => "new",
            State::Started => "started",
            State::Done => "done",
        };
        terminal::try_print(format_args!("{number:<5} {state:<8} {}", run.name))?;
    }
    Ok(())
}
