use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{ArgMatches, Args};
use serde_json::{Value, json};

use crate::config::{self, Algo, Config, Layer, Optimizer};
use crate::team::Team;
use crate::train::{self, Plan, Start, Summary};
use crate::{report, text};

#[derive(Args)]
#[command(after_help = "\
Examples:
  paac train --env BreakoutDeterministic-v4        Train; the same command resumes
  paac train --env Pong --steps 5M -f pong.ot      A shorter run, in its own file
  paac train -f pong.ot --steps 20M                Extend it, with its stored settings
  paac train --env Pong --config fast              The least time to a strong agent
  paac train --env Qbert --config paper --seed 2   The paper's settings")]
pub struct Flags {
    /// Settings from a JSON file, or built in: fast, gpu, paper, paac-pytorch. Flags override them
    #[arg(long = "config", value_name = "NAME|FILE")]
    config_name: Option<PathBuf>,

    /// Set an existing checkpoint and its logs aside, and start anew
    #[arg(long)]
    fresh: bool,

    /// Go on from the checkpoint with its stored settings, changed by those given
    #[arg(long, conflicts_with = "fresh")]
    resume: bool,

    /// End with a line of JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    settings: Config,

    /// The same as --device cpu
    #[arg(long, help_heading = "Machine")]
    no_cuda: bool,

    /// The same as --optimizer adam
    #[arg(long, help_heading = "Optimiser")]
    use_adam: bool,

    /// Not needed
    #[arg(short = 'E', long, value_name = "X", help_heading = "Accepted from PAAC.pytorch")]
    epsilon: Option<String>,

    /// Not needed
    #[arg(long, value_name = "HOST", help_heading = "Accepted from PAAC.pytorch")]
    crayon_host: Option<String>,
}

impl Flags {
    pub fn run(self, matches: &ArgMatches) -> Result<ExitCode> {
        let team = Team::join()?;
        let work = || {
            if team.leads() { self.lead(team, matches) } else { train::follow(team).map(|()| 0) }
        };
        let status = train::explain_panic(work)?;
        team.leave();
        Ok(ExitCode::from(status))
    }

    fn lead(self, team: Team, matches: &ArgMatches) -> Result<u8> {
        let mut settings =
            self.config_name.as_deref().map(config::read_layer).transpose()?.unwrap_or_default();
        let typed = self.typed_settings(matches)?;
        let algo =
            matches.get_raw("algo").filter(|_| typed.contains_key("algo")).and_then(Iterator::last);
        let algo = algo.and_then(OsStr::to_str).or(settings.get("algo").and_then(Value::as_str));
        let other_name =
            algo.map(str::to_lowercase).filter(|it| Algo::NAMES_OF_PAAC.contains(&&**it));
        settings.extend(typed.clone());
        let start = match (self.fresh, self.resume) {
            (true, _) => Start::Fresh,
            (_, true) => Start::Resume,
            _ => Start::Either,
        };
        let plan = Plan::make(&settings, start)?;
        self.explain_unused_flags(&typed, plan.config.experiment.optimizer);
        if let Some(name) = other_name {
            report::note(format_args!("note: {name} runs as paac, which is its synchronous form"));
        }

        let file = plan.config.run.checkpoint.clone();
        train::train(plan, team, move |summary| conclude(summary, &file, self.json))
    }

    fn typed_settings(&self, matches: &ArgMatches) -> Result<Layer> {
        let mut typed = self.settings.typed(matches);
        if self.no_cuda {
            typed
                .insert("device".into(), json!(super::without_cuda(self.settings.machine.device)?));
        }
        if self.use_adam {
            let adam = json!(Optimizer::Adam);
            let other = typed.insert("optimizer".into(), adam.clone());
            ensure!(
                other.is_none_or(|other| other == adam),
                "--use-adam contradicts --optimizer; keep one"
            );
        }
        Ok(typed)
    }

    fn explain_unused_flags(&self, typed: &Layer, optimizer: Optimizer) {
        if self.epsilon.is_some() {
            report::note(
                "note: --epsilon is not needed, since log-probabilities come from log-softmax and are always finite",
            );
        }
        if self.crayon_host.is_some() {
            report::note(
                "note: --crayon-host is not needed, since metrics go to runs/; see them with: tensorboard --logdir runs",
            );
        }
        let (idle_keys, owner): (&[&str], _) = match optimizer {
            Optimizer::Adam => (&["alpha", "rmsprop_epsilon"], "rmsprop"),
            _ => (&["beta1", "beta2", "adam_epsilon"], "adam"),
        };
        for key in idle_keys.iter().filter(|key| typed.contains_key(**key)) {
            report::note(format_args!(
                "note: --{} has no effect without --optimizer {owner}",
                key.replace('_', "-")
            ));
        }
    }
}

fn conclude(summary: &Summary, file: &Path, json: bool) {
    let (file, steps) = (file.display().to_string(), summary.steps);
    let score = summary
        .score_mean
        .map_or("no game has ended".into(), |mean| format!("recent games average {mean:.1}"));
    report::print(match summary.signal {
        Some(_) if steps == 0 => "stopped before the first update, with nothing to save".into(),
        Some(_) => format!("{file} holds {steps} steps; {score}. The same command resumes it"),
        None => format!(
            "{file} holds {steps} steps; {score}. To score it: paac eval --checkpoint {}",
            text::shell_word(&file)
        ),
    });
    if json {
        report::print(json!(summary));
    }
}
