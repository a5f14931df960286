use anyhow::{Result, ensure};
use clap::Args;
use serde_json::json;

use super::agent::Agent;
use crate::config::parse::{count, number};
use crate::config::{Experiment, Machine};
use crate::env::EnvId;
use crate::eval::{self, Options, SavedEvaluation, Summary};
use crate::report;

#[derive(Args)]
#[command(after_help = "\
Examples:
  paac eval --checkpoint paac.ot
  paac eval -f pong.ot --env ALE/Pong-v5 --episodes 100   With sticky actions")]
pub struct Flags {
    #[command(flatten)]
    agent: Agent,

    /// Games to play
    #[arg(long, value_name = "N", default_value = "30", value_parser = count::<usize>(1, 1_000_000))]
    episodes: usize,

    /// Seed of the games and the actions
    #[arg(long, value_name = "N", default_value = "1", value_parser = count::<u64>(0, u64::MAX))]
    seed: u64,

    /// Another id of the same game [default: the one it was trained on]
    #[arg(long, value_name = "ID")]
    env: Option<EnvId>,

    /// The chance that a frame repeats the last frame's action [default: --env's, or as in training]
    #[arg(long, value_name = "X", value_parser = number(0.0, 1.0))]
    sticky_probability: Option<f64>,

    /// Always take the most likely action
    #[arg(long)]
    use_max: bool,

    /// Print the policy, value, entropy and action at every step
    #[arg(short, long)]
    debug: bool,

    /// Keep the result in the run's folder, for `paac report`
    #[arg(long)]
    save: bool,

    /// End with a line of JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    machine: Machine,

    /// The same as --device cpu
    #[arg(long, help_heading = "Machine")]
    no_cuda: bool,
}

impl Flags {
    pub fn run(mut self) -> Result<()> {
        if self.no_cuda {
            self.machine.device = super::without_cuda(self.machine.device)?;
        }
        let (file, mut checkpoint) = (self.agent.checkpoint.display(), self.agent.load()?);
        let folder = self.save.then(|| SavedEvaluation::folder_for(&checkpoint)).transpose()?;
        let trained_on = &mut checkpoint.config.experiment.env;
        if let Some(env) = self.env {
            ensure!(
                env.suits_agents_of(trained_on),
                "{file} was trained on {trained_on} and cannot play {env}; leave out --env, or give an id with the same game and observations"
            );
            *trained_on = env;
            checkpoint.config.experiment.sticky_probability = None;
        }

        if self.sticky_probability.is_some() {
            checkpoint.config.experiment.sticky_probability = self.sticky_probability;
        }

        let compute = self.machine.compute(checkpoint.config.experiment.arch())?;
        compute.fallback.into_iter().for_each(report::note);
        let options = Options {
            episodes: self.episodes,
            seed: self.seed,
            use_max: self.use_max,
            debug: self.debug,
            shows_bar: !self.debug,
        };
        let summary = eval::evaluate(&checkpoint, &self.machine, compute, &options)?;
        if let Some(folder) = &folder {
            SavedEvaluation::write(folder, &checkpoint, &options, &summary)?;
        }
        describe(&summary, &checkpoint.config.experiment)?;
        if self.json {
            report::try_print(json!(summary))?;
        }
        Ok(())
    }
}

fn describe(summary: &Summary, experiment: &Experiment) -> Result<()> {
    let Summary { env, score_mean, score_std, score_min, score_max, games_cut_short, .. } = summary;
    let games = summary.scores.len();
    report::try_print(format_args!(
        "{env}, {games} games: mean {score_mean:.1}, standard deviation {score_std:.1}, range {score_min} to {score_max}"
    ))?;
    report::try_print(match summary.human_normalized_score {
        Some(score) => format!("human-normalised score: {:.1}%", 100.0 * score),
        None => "human-normalised score: none, since this game has no published human score".into(),
    })?;
    if *games_cut_short > 0 {
        let limit = experiment
            .rules()
            .map_or("steps".into(), |rules| format!("{} frames", rules.frame_limit));
        report::try_print(format_args!(
            "the limit of {limit} ended {games_cut_short} of the {games} games"
        ))?;
    }
    Ok(())
}
