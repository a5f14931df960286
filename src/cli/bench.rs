use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;

use crate::config::parse::{self, count, positive};
use crate::config::{self, Config, Given};
use crate::distributed::Communicator;
use crate::terminal;
use crate::train::{self, Resources, bench};
use paac_env::EnvId;
use paac_nn::{Arch, DeviceChoice};

#[derive(Args)]
#[command(after_help = "\
It writes no files. Run it while the machine is otherwise idle.

Examples:
  paac bench
  paac bench --env Pong --config fast")]
pub struct Flags {
    /// The settings to train with, as in `paac train`
    #[arg(long, value_name = "NAME|FILE")]
    config: Option<PathBuf>,

    /// The game [default: the config's, or Breakout]
    #[arg(long, value_name = "ID")]
    env: Option<EnvId>,

    /// The network [default: the config's]
    #[arg(long, ignore_case = true)]
    arch: Option<Arch>,

    /// Where the network runs: auto, cpu, cuda or cuda:N
    #[arg(long)]
    device: Option<DeviceChoice>,

    /// The most threads to try [default: the cores]
    #[arg(short, long, value_name = "N", value_parser = count::<usize>(1, 1024))]
    workers: Option<usize>,

    /// The fewest environments to try [default: the config's]
    #[arg(short, long, value_name = "N", value_parser = count::<usize>(1, 65_536))]
    environments: Option<usize>,

    /// For each trial
    #[arg(long, value_name = "X", default_value = "2", value_parser = positive(3600.0))]
    seconds: f64,

    /// Folder of ROMs [default: the data folder]
    #[arg(long, value_name = "DIR", value_parser = parse::path)]
    rom_dir: Option<PathBuf>,

    /// End with a line of JSON
    #[arg(long)]
    json: bool,
}

impl Flags {
    pub fn run(self) -> Result<()> {
        let mut given = Given::default();
        given.add_checked(config::to_map(&json!({"env": "Breakout"})));
        self.config.iter().try_for_each(|name| given.add_config(name))?;
        let typed = json!({
            "env": self.env, "arch": self.arch, "device": self.device,
            "environments": self.environments, "rom_dir": self.rom_dir,
        });
        let mut typed = config::to_map(&typed);
        typed.retain(|_, value| !value.is_null());
        given.add_checked(typed);
        let mut config = Config::of_new_run(&given.merged()?)?;
        // An empty replay memory would time no learning.
        if config.experiment.algorithm.replay().is_some() {
            config = config.overridden_by(&config::to_map(&json!({"learn_after": 0})))?;
        }
        let mut resources = Resources::find(&config, Communicator::SOLO)?;
        resources.compute.fallback.into_iter().for_each(terminal::note);
        let cores = self.workers.unwrap_or_else(paac_pool::cores);

        terminal::try_print(format_args!("{} on {}", config.experiment.env, resources.compute))?;
        let threads = bench::MODELLED_THREADS.map(|threads| format!("{threads:>6}")).concat();
        terminal::try_print(format_args!("{:33}predicted speed-up, by threads", ""))?;
        terminal::try_print(format_args!("workers  environments   steps/s{threads}"))?;
        let mut timings = Vec::new();
        for trial in bench::trials(&config, cores, resources.compute.is_cuda()) {
            (resources.workers, config.experiment.environments) =
                (trial.workers, trial.environments);
            let timing = match train::explain_panic(train::USE_LESS_MEMORY, || {
                bench::time(&config, &resources, self.seconds)
            }) {
                Err(error) if !timings.is_empty() => {
                    terminal::note(format_args!("note: left out: {error:#}"));
                    continue;
                }
                timing => timing?,
            };
            let speedups = timing.predicted_speedups.values().map(|it| format!("{it:>6.1}"));
            let (speed, speedups) = (timing.steps_per_s, String::from_iter(speedups));
            terminal::try_print(format_args!(
                "{:>7}{:>14}{speed:>10.0}{speedups}",
                trial.workers, trial.environments
            ))?;
            timings.push(timing);
        }
        let best = bench::best(&timings).context("nothing was timed")?;
        let flags = format!("--workers {} --environments {}", best.workers, best.environments);
        terminal::try_print(format_args!("use {flags}"))?;
        if self.json {
            terminal::try_print(json!({"flags": flags, "timings": timings}))?;
        }
        Ok(())
    }
}
