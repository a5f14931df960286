use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, Command};
use serde_json::json;

use crate::config::{self, Config, Given, OptimizerKind, SettingsMap, Typed};
use crate::distributed::Communicator;
use crate::train::{self, Plan, Start, Summary};
use crate::{terminal, text};

/// The flags that `-h` shows, which fit one screen.
const MAIN_FLAGS: [&str; 13] = [
    "env",
    "algo",
    "config_name",
    "steps",
    "time",
    "checkpoint",
    "seed",
    "environments",
    "learning_rate",
    "workers",
    "fresh",
    "resume",
    "help",
];

#[derive(Args)]
#[command(after_help = "\
An optional setting is unset by none (--eval-step none) or, where its default follows the id or the \
machine, by auto (--frame-skip auto). A name is unset by ''.

Examples:
  paac train --env BreakoutDeterministic-v4        Train; the same command resumes
  paac train --env Pong --steps 5M -f pong.ot      A shorter run, in its own file
  paac train -f pong.ot --steps 20M                Extend it, with its stored settings
  paac train --env Qbert --config fast --time 10m  The least time to a strong agent
  paac train --env Qbert --config paper --seed 2   The paper's settings")]
pub struct Flags {
    /// Settings from a JSON file, or from one of the recipes that are listed below. Flags override them
    #[arg(long = "config", value_name = "NAME|FILE")]
    config_name: Option<PathBuf>,

    /// machado sets sticky actions, the full action set, and no life-loss signal or no-op starts
    #[arg(long, value_name = "NAME", help_heading = "Game")]
    protocol: Option<String>,

    /// Set an existing checkpoint and its logs aside, and start anew
    #[arg(long)]
    pub fresh: bool,

    /// Go on from the checkpoint with its stored settings, changed by those given
    #[arg(long, conflicts_with = "fresh")]
    resume: bool,

    /// End with a line of JSON
    #[arg(long)]
    json: bool,

    /// The settings of a sweep's run, as the sweep hands them over
    #[arg(long, hide = true, value_name = "JSON")]
    planned_run: Option<String>,

    #[command(flatten)]
    settings: Typed,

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

/// Keeps only the main flags of `command`, each on one line.
pub fn short_help(command: Command) -> Command {
    let shorten = |arg: clap::Arg| {
        let (is_main, help) = (MAIN_FLAGS.contains(&arg.get_id().as_str()), arg.get_help());
        let help = help.map(ToString::to_string).unwrap_or_default();
        let first_words = help.split([';', ':', ',', '(', '[']).next().unwrap_or_default().trim();
        let bare = arg.hide(!is_main).help_heading(None).alias(None).hide_possible_values(true);
        bare.help(first_words.to_owned()).hide_default_value(true)
    };
    let more = "\
For the quickest good agent:  --config fast --time 10m
For a peer's baseline:        --config cleanrl-ppo, sb3-ppo, sb3-a2c or sb3-dqn
For a GPU:                    --config gpu

`paac train --help` lists every flag, and `--algo ppo --help` those of PPO.";
    command.mut_args(shorten).after_help(more)
}

impl Flags {
    /// Gives `command` the flags and defaults of the algorithm and environment that these flags name.
    pub fn describe(mut self, command: Command) -> Result<Command> {
        let mut given = Given::default();
        self.config_name.iter().try_for_each(|name| given.add_config(name))?;
        self.settings.0.0.retain(|(key, _)| ["algo", "env", "env_kwargs"].contains(&key.as_str()));
        given.add_typed(self.settings.0)?;
        let map = given.merged()?;
        Ok(Typed::describe(command, &Config::of_new_run(&map)?, map.contains_key("algo")))
    }

    pub fn run(self) -> Result<u8> {
        let communicator = Communicator::join()?;
        let work = || {
            if communicator.leads() {
                self.lead(communicator).map(|(status, _)| status)
            } else {
                train::follow(communicator).map(|()| 0)
            }
        };
        let status = train::explain_panic(train::USE_LESS_MEMORY, work)?;
        communicator.leave();
        Ok(status)
    }

    /// Gives all the settings of these flags, and apart from them those that were typed.
    fn given(&mut self) -> Result<(Given, SettingsMap)> {
        let planned = self.planned_run.as_deref().map(serde_json::from_str::<Given>);
        let mut given = planned
            .transpose()
            .context("--planned-run is only for paac sweep")?
            .unwrap_or_default();
        self.config_name.iter().try_for_each(|name| given.add_config(name))?;
        self.settings.0.0.push(("protocol".into(), json!(self.protocol)));
        let typed = given.add_typed(std::mem::take(&mut self.settings.0))?;
        given.add_checked(self.shorthands(&typed)?);
        config::smoke_test::shorten(&mut given)?;
        config::smoke_test::warning().into_iter().for_each(terminal::note);
        Ok((given, typed))
    }

    /// The config of a new run, for a caller that has a use for only some settings.
    pub fn new_config(mut self, has_use: impl Fn(&Config, &str) -> bool) -> Result<Config> {
        ensure!(!self.resume, "there is nothing to resume here; leave out --resume");
        let (given, typed) = self.given()?;
        let config = Config::of_new_run(&given.merged()?)?;
        if let Some(key) = typed.keys().find(|key| !has_use(&config, key)) {
            bail!(
                "{} is for paac's own training, and has no use here; leave it out",
                config::flag(key)
            );
        }
        Ok(config)
    }

    /// Gives the exit status and the run's checkpoint.
    pub fn lead(mut self, communicator: Communicator) -> Result<(u8, PathBuf)> {
        let (given, typed) = self.given()?;
        let start = match (self.fresh, self.resume) {
            (true, _) => Start::Fresh,
            (_, true) => Start::Resume,
            _ => Start::Either,
        };
        let plan = Plan::make(&given, start)?;
        for note in self.notes(&given, &typed, &plan.config)? {
            terminal::note(format_args!("note: {note}"));
        }

        let (config, is_command) = (plan.config.clone(), terminal::host().is_none());
        let file = config.run.checkpoint.clone();
        let conclude = move |summary: &_| conclude(summary, &config, is_command, self.json);
        Ok((train::train(plan, communicator, conclude)?, file))
    }

    /// The settings that `--no-cuda` and `--use-adam` stand for.
    fn shorthands(&self, typed: &SettingsMap) -> Result<SettingsMap> {
        let (named, mut map) = (Config::parse(typed)?, SettingsMap::new());
        if self.no_cuda {
            map.insert("device".into(), json!(super::without_cuda(named.machine.device)?));
        }
        if self.use_adam {
            let is_adam = named.experiment.optimizer == OptimizerKind::Adam;
            ensure!(
                is_adam || !typed.contains_key("optimizer"),
                "--use-adam contradicts --optimizer; keep one"
            );
            map.insert("optimizer".into(), json!(OptimizerKind::Adam));
        }
        Ok(map)
    }

    /// Notes on all that was given and does nothing, or does something else than its name says.
    fn notes(&self, given: &Given, typed: &SettingsMap, config: &Config) -> Result<Vec<String>> {
        let (map, mut notes) = (given.merged()?, Vec::new());
        if self.epsilon.is_some() {
            let algo = text::value_name(config.experiment.algo);
            let meant = ["final_epsilon", "temperature", "eval_epsilon"];
            if let Some(key) = meant.into_iter().find(|key| config.experiment.uses(key)) {
                bail!("--epsilon does not set how {algo} explores; use {}", config::flag(key));
            }
            notes.push("--epsilon is not needed, since log-probabilities come from log-softmax and are always finite".into());
        }
        if self.crayon_host.is_some() {
            notes.push("--crayon-host is not needed, since metrics go to runs/; see them with: tensorboard --logdir runs".into());
        }
        // A run's own config.json has every key, so a config's key counts only if it is not the default.
        let is_chosen = |key: &str| {
            let mut without = config.to_whole_map();
            without.shift_remove(key);
            map.contains_key(key)
                && Config::from_map(&without).is_ok_and(|it| it.to_map() != config.to_map())
        };
        for config::IdleKey { key, lack } in config.idle_keys() {
            if config.experiment.uses(key) && (typed.contains_key(key) || is_chosen(key)) {
                notes.push(format!("{} has no effect without {lack}", config::flag(key)));
            }
        }
        let left_out = given.left_out(config);
        if !left_out.is_empty() {
            notes.push(format!("this run has no use for the config's {}", left_out.join(", ")));
        }
        if let Some(name) = &given.name_of_paac {
            notes.push(format!("{name} runs as paac, which is its synchronous form"));
        }
        Ok(notes)
    }
}

fn conclude(summary: &Summary, config: &Config, is_command: bool, json: bool) {
    let (file, steps) = (config.run.checkpoint.display().to_string(), summary.steps);
    let to_import = config.experiment.env.gymnasium().filter(|id| id.has_module());
    let env = to_import.map(|id| format!(" --env {}", text::shell_word(id.as_str())));
    let score = summary
        .recent
        .score
        .map_or("no episode has ended".into(), |score| format!("recent episodes average {score}"));
    terminal::print(match summary.signal {
        Some(_) if steps == 0 => "stopped before the first update, with nothing to save".into(),
        _ if !is_command => format!("{file} holds {steps} steps; {score}"),
        Some(_) => format!("{file} holds {steps} steps; {score}. The same command resumes it"),
        None => format!(
            "{file} holds {steps} steps; {score}. To score it: paac eval --checkpoint {}{}",
            text::shell_word(&file),
            env.unwrap_or_default()
        ),
    });
    if json {
        terminal::try_print(json!(summary)).ok();
    }
}
