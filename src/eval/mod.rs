//! Playing without learning. The main type is [`Agent`], a checkpoint's networks loaded to play.
//!
//! [`evaluate`] plays many episodes at once for their scores, [`EpisodeRunner`] plays the same ones
//! step by step for a viewer, and [`replay`] traces a console under a file of actions.

mod agent;
mod choice;
mod dataset;
mod frame_recorder;
mod gymnasium_recipe;
mod minari_id;
mod protocol;
mod record;
pub mod replay;
mod runner;
mod trajectory;

use std::ops::Range;
use std::rc::Rc;
use std::time::Instant;

use anyhow::{Context, Result};
use paac_atari::Emulator;
use paac_env::{ActionSpace, EnvAction, Episode, VectorEnv};
use paac_nn::{Compute, Observations, Pass};
use paac_pool::Workers;
use serde::Serialize;

pub use agent::{Agent, ValueSource};
pub use dataset::Dataset;
pub use gymnasium_recipe::{GymnasiumRecipe, gymnasium_recipe};
pub use protocol::{protocol, protocol_in_words};
pub use record::{VideoFormat, record};
pub use runner::{Decision, EpisodeRunner, RunningEpisode, score_in_words};

use crate::algo::parts::observations;
use crate::checkpoint::Checkpoint;
use crate::config::Machine;
use crate::random::{self, Purpose};
use crate::score::{self, Score};
use crate::terminal;
use choice::{ActionChoice, Description};
use frame_recorder::FrameRecorder;
use trajectory::Trajectory;

/// The store keeps the previous step's frames, so that the network can skip what has not changed.
const HISTORY: usize = 1;

#[derive(Default)]
pub struct Options {
    pub episodes: usize,
    /// The default seed is the run's own, so that runs are not all scored on the same episodes.
    pub seed: Option<u64>,
    pub use_max: bool,
    /// The probability of a random action, where it is not to be the agent's own.
    pub epsilon: Option<f64>,
    pub debug: bool,
    pub shows_bar: bool,
}

impl Options {
    fn seed_for(&self, checkpoint: &Checkpoint) -> u64 {
        self.seed.unwrap_or(checkpoint.config.experiment.seed)
    }
}

/// The output of `--json`.
#[derive(Serialize)]
pub struct Summary {
    pub env: String,
    pub emulator: Option<Emulator>,
    pub steps: u64,
    pub steps_per_s: f64,
    pub score_mean: f64,
    /// The population standard deviation, which is NumPy's default.
    pub score_std: f64,
    /// The standard error of the mean, from the sample standard deviation. One episode has none.
    pub score_standard_error: Option<f64>,
    pub score_min: f64,
    pub score_max: f64,
    pub human_normalized_score: Option<f64>,
    pub games_cut_short: u64,
    pub scores: Vec<f64>,
    pub strict_score_mean: f64,
    pub strict_human_normalized_score: Option<f64>,
    pub games_stalled: u64,
    /// Whether each of the episodes in `scores` stalled.
    pub stalled: Vec<bool>,
    /// Only an Atari game has idle steps.
    pub idle_share: Option<f64>,
    #[serde(skip)]
    pub score: Score,
}

/// Plays episodes that are fixed beforehand, each on a fresh console with its own random stream.
/// They are added to `dataset` as they are played.
pub fn evaluate(
    checkpoint: &Checkpoint,
    machine: &Machine,
    compute: Compute,
    options: &Options,
    mut dataset: Option<&mut Dataset>,
) -> Result<Summary> {
    let experiment = &checkpoint.config.experiment;
    let factory = experiment.env_factory(machine)?;
    let workers = Rc::new(Workers::new(machine.workers())?);
    let agent = Agent::load(checkpoint, compute, &workers)?;

    let bar =
        terminal::bar(options.episodes as u64, "[{wide_bar}] {pos}/{len} episodes, {msg} steps");
    let mut evaluator = Evaluator {
        agent,
        choice: ActionChoice::new(experiment, options),
        space: experiment.action_space(),
        action_names: experiment.action_names(),
        options,
        bar: if options.shows_bar { bar } else { indicatif::ProgressBar::hidden() },
        steps: 0,
    };
    let (mut episodes, mut seconds) = (Vec::new(), 0.0);
    let at_once = factory.capabilities().episodes_at_once;
    for first in (0..options.episodes).step_by(at_once) {
        let numbers = first..options.episodes.min(first + at_once);
        let stream =
            |number| random::stream(options.seed_for(checkpoint), Purpose::Evaluation, number);
        let (mut recorders, mut trajectories) = (Vec::new(), Vec::new());
        if let Some(dataset) = &dataset {
            for number in numbers.clone() {
                let recorder = FrameRecorder::of_actions();
                trajectories.push(dataset.begin_episode(number, recorder.clone())?);
                recorders.push(recorder);
            }
        }
        let streams = numbers.clone().map(stream).collect();
        let envs = FrameRecorder::vector(&factory, &recorders, streams, workers.clone())?;
        let start = Instant::now();
        episodes.extend(evaluator.play(envs, numbers, &mut trajectories)?);
        if let Some(dataset) = &mut dataset {
            dataset.add_episodes(trajectories, &episodes[first..])?;
        }
        seconds += start.elapsed().as_secs_f64();
    }

    let scores: Vec<_> = episodes.iter().map(|episode| episode.score).collect();
    let score = Score::of(experiment.env, &episodes).context("no episode was played")?;
    let score_mean = score.mean;
    let squares: f64 = scores.iter().map(|score| (score - score_mean).powi(2)).sum();
    let variance = squares / scores.len() as f64;
    Ok(Summary {
        env: experiment.env.to_string(),
        emulator: factory.emulator(),
        steps: evaluator.steps,
        steps_per_s: evaluator.steps as f64 / seconds,
        score_mean,
        score_std: variance.sqrt(),
        score_standard_error: (scores.len() > 1)
            .then(|| (variance / (scores.len() - 1) as f64).sqrt()),
        score_min: scores.iter().copied().fold(f64::INFINITY, f64::min),
        score_max: scores.iter().copied().fold(f64::NEG_INFINITY, f64::max),
        human_normalized_score: experiment.env.human_normalized(score_mean),
        games_cut_short: score.counts.cut_short,
        scores,
        strict_score_mean: score.strict_mean,
        strict_human_normalized_score: experiment.env.human_normalized(score.strict_mean),
        games_stalled: score.counts.stalled,
        stalled: episodes.iter().map(Episode::stalled).collect(),
        idle_share: score::idle_share(&episodes),
        score,
    })
}

struct Evaluator<'a> {
    agent: Agent,
    choice: ActionChoice,
    space: ActionSpace,
    action_names: Vec<String>,
    options: &'a Options,
    bar: indicatif::ProgressBar,
    steps: u64,
}

impl Evaluator<'_> {
    /// Plays each environment's first episode to its end. Either all have a trajectory or none has.
    fn play(
        &mut self,
        mut envs: VectorEnv,
        numbers: Range<usize>,
        trajectories: &mut [Trajectory],
    ) -> Result<Vec<Episode>> {
        for (env, trajectory) in trajectories.iter_mut().enumerate() {
            trajectory.start(envs.frames().gather(envs.stack(env)));
        }
        let mut episodes = vec![None; envs.size()];
        let mut hidden = self.agent.network.initial_hidden_state(envs.size());
        for step in 1.. {
            let playing = Vec::from_iter((0..envs.size()).filter(|&env| episodes[env].is_none()));
            if playing.is_empty() {
                break;
            }
            // The rows close up as episodes end, so a finished one costs nothing. Each end leaves
            // the network's cache a poorer match for one step, which changes only rounding.
            let stacks = Vec::from_iter(playing.iter().flat_map(|&env| envs.stack(env)).copied());
            let observations = Observations { stacks: &stacks, ..observations::of_step(&envs) };
            let outputs = self.agent.network.forward(observations, &mut hidden, Pass::Inference)?;
            // A critic would double the work of an evaluation, so it runs only to be printed.
            let values =
                if self.options.debug { self.agent.values(observations, &outputs)? } else { None };
            let mut actions = vec![None; envs.size()];
            for (row, (&env, logits)) in playing.iter().zip(outputs.rows()).enumerate() {
                let action = self.choice.choose(&self.space, logits, envs.random(env));
                if self.options.debug {
                    let line = self.describe(logits, values.as_ref().map(|it| it[row]), &action);
                    let number = numbers.start + env + 1;
                    terminal::try_print(format_args!("game {number} step {step}: {line}"))?;
                }
                actions[env] = Some(action);
            }
            envs.step(actions.iter().cloned())?;
            for (env, (trajectory, transition)) in
                trajectories.iter_mut().zip(envs.transitions()).enumerate()
            {
                if let Some(action) = &actions[env] {
                    trajectory.add_step(
                        action,
                        transition.outcome,
                        envs.observation_after_step(env),
                    )?;
                }
            }
            for (episode, transition) in episodes.iter_mut().zip(envs.transitions()) {
                *episode = episode.or(transition.finished);
            }
            let rows = (0..playing.len()).filter(|&row| episodes[playing[row]].is_none());
            hidden = hidden.select(&Vec::from_iter(rows));
            self.steps += playing.len() as u64;
            self.bar.set_message(self.steps.to_string());
            self.bar.set_position((numbers.start + episodes.iter().flatten().count()) as u64);
        }
        Ok(episodes.into_iter().flatten().collect())
    }

    fn describe(&self, logits: &[f32], value: Option<f32>, action: &EnvAction) -> String {
        let Description { policy, entropy } = self.choice.describe(&self.space, logits);
        let value = value.map(|value| format!(" value {value:.3}")).unwrap_or_default();
        let action = match self.space.is_discrete() {
            true => self.action_names[action.index()].clone(),
            false => format!("{:.3?}", self.space.numbers(action)),
        };
        format!("policy {policy:.3?}{value} entropy {entropy:.3} action {action}")
    }
}
