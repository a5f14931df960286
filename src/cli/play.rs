//! How an agent is played: the flags that `eval` and `watch` share.

use anyhow::{Result, bail, ensure};
use clap::Args;
use paac_atari::Flavor;
use paac_env::EnvId;
use paac_env::gymnasium::{GymnasiumId, Kwargs};

use super::agent::Agent;
use super::flavor::FlavorFlags;
use crate::checkpoint::Checkpoint;
use crate::config::parse::{count, kwargs, number};
use crate::config::{Difference, Machine};
use crate::eval::Options;
use crate::terminal;

#[derive(Args)]
pub struct Play {
    #[command(flatten)]
    pub agent: Agent,

    /// Seed of the episodes and the actions [default: the run's own]
    #[arg(long, value_name = "N", value_parser = count::<u64>(0, u64::MAX))]
    seed: Option<u64>,

    /// Another id of the same game; a module:id must be given again [default: the one it was trained on]
    #[arg(long, value_name = "ID")]
    env: Option<EnvId>,

    /// Keyword arguments for an environment that is not built in, as a JSON object [default: as in training]
    #[arg(long, value_name = "JSON", value_parser = kwargs)]
    env_kwargs: Option<Kwargs>,

    /// The probability that a frame repeats the last frame's action [default: --env's, or as in training]
    #[arg(long, value_name = "X", value_parser = number(0.0, 1.0))]
    sticky_probability: Option<f64>,

    /// Frames after which an episode is cut short, from 10 to 1e9 [default: as in training]
    #[arg(long, value_name = "FRAMES", value_parser = count::<u32>(10, 1_000_000_000))]
    frame_limit: Option<u32>,

    /// The probability of a random action [default: as in training; 0 for a policy]
    #[arg(long, value_name = "X", value_parser = number(0.0, 1.0))]
    eval_epsilon: Option<f64>,

    #[command(flatten)]
    flavor: FlavorFlags,

    /// Always take the most likely action
    #[arg(long)]
    use_max: bool,

    #[command(flatten)]
    machine: Machine,

    /// The same as --device cpu
    #[arg(long, help_heading = "Machine")]
    no_cuda: bool,
}

impl Play {
    /// Loads the checkpoint, with the protocol that the flags ask for.
    pub fn load(&self) -> Result<Checkpoint> {
        let mut checkpoint = self.agent.load()?;
        let (file, experiment) =
            (self.agent.checkpoint.display(), &mut checkpoint.config.experiment);
        if let Some(env) = self.env {
            let trained_on = experiment.env;
            ensure!(
                env.suits_agents_of(&trained_on),
                "{file} was trained on {trained_on} and cannot play {env}; leave out --env, or give an id with the same game and observations"
            );
            (experiment.env, experiment.sticky_probability) = (env, None);
            env.gymnasium().map(GymnasiumId::import).transpose()?;
        }
        if let Some(kwargs) = &self.env_kwargs {
            let env = experiment.env;
            ensure!(env.gymnasium().is_some(), "{env} is built in; leave out --env-kwargs");
            experiment.env_kwargs = Some(kwargs.clone()).filter(|it| !it.is_empty());
        }
        let is_recorded = experiment.identity().is_some();
        let differences = experiment.renew_record()?;
        if !differences.is_empty() {
            let list = Vec::from_iter(differences.iter().map(Difference::as_change)).join("; ");
            terminal::note(format_args!("note: {file} was trained in another environment: {list}"));
        }
        // With an identity that its run lacks, an evaluation would count as one in another environment.
        if let Some(record) = experiment.env_record.as_mut().filter(|_| !is_recorded) {
            record.identity = None;
        }
        ensure!(
            self.sticky_probability.is_none() || experiment.rules().is_some(),
            "{} has no sticky actions; leave out --sticky-probability",
            experiment.env
        );
        experiment.sticky_probability = self.sticky_probability.or(experiment.sticky_probability);
        if let Some(limit) = self.frame_limit {
            let Some(rules) = experiment.rules() else {
                bail!("{} has its own limit of steps; leave out --frame-limit", experiment.env)
            };
            ensure!(
                rules.longest_opening() < limit,
                "--frame-limit {limit} ends an episode within its first step; raise it"
            );
            experiment.frame_limit = limit;
        }
        let flavor = self.flavor.over(experiment.flavor());
        ensure!(
            flavor == Flavor::default() || experiment.rules().is_some(),
            "{} has no modes or difficulties; leave out --mode and --difficulty",
            experiment.env
        );
        (experiment.mode, experiment.difficulty) = (flavor.mode, flavor.difficulty);
        experiment.resolve_flavor()?;
        Ok(checkpoint)
    }

    pub fn machine(&self) -> Result<Machine> {
        let chosen = self.machine.device;
        let device = if self.no_cuda { super::without_cuda(chosen)? } else { chosen };
        Ok(Machine { device, ..self.machine.clone() })
    }

    pub fn options(&self, episodes: usize) -> Options {
        let Self { seed, use_max, eval_epsilon: epsilon, .. } = *self;
        Options { episodes, seed, use_max, epsilon, ..Options::default() }
    }
}
