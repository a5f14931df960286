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
mod player;
mod protocol;
mod record;
pub mod replay;
mod runner;
mod scenes;
mod trajectory;

use std::ops::Range;
use std::rc::Rc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use paac_atari::Emulator;
use paac_env::{Episode, VectorEnv};
use paac_nn::Compute;
use paac_pool::Workers;
use serde::Serialize;

pub use agent::{Agent, ValueSource};
pub use dataset::Dataset;
pub use gymnasium_recipe::{GymnasiumRecipe, gymnasium_recipe};
pub use player::{PolicyFunction, Request};
pub use protocol::{is_protocol_key, protocol, protocol_in_words};
pub use record::{VideoFormat, record};
pub use runner::{Decision, EpisodeRunner, RunningEpisode, score_in_words};
pub use scenes::Scene;

use crate::checkpoint::Checkpoint;
use crate::config::{Config, Experiment, Machine};
use crate::random::{self, Purpose};
use crate::score::{self, Score};
use crate::terminal;
use frame_recorder::FrameRecorder;
use player::{FunctionPlayer, NetworkPlayer, Player};
use trajectory::Trajectory;

/// The store keeps the previous step's frames, so that the network can skip what has not changed.
const HISTORY: usize = 1;
/// A host is asked whether to stop once in so many steps, since its answer can take a while.
const POLL_STEPS: u64 = 64;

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
    /// Whether a host's request to stop abandons the evaluation.
    pub heeds_host: bool,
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
    dataset: Option<&mut Dataset>,
) -> Result<Summary> {
    let (experiment, seed) = (&checkpoint.config.experiment, options.seed_for(checkpoint));
    let workers = Rc::new(Workers::new(machine.workers())?);
    let agent = Agent::load(checkpoint, compute, &workers)?;
    let player = &mut NetworkPlayer::new(agent, experiment, options);
    evaluate_with(Evaluator::new(player, options, workers, seed), experiment, machine, dataset)
}

/// Plays the episodes that [`evaluate`] would for an agent of `config`, with the actions of `function`.
pub fn evaluate_function(
    config: &Config,
    episodes: usize,
    function: PolicyFunction,
) -> Result<Summary> {
    let Config { experiment, machine, .. } = config;
    let options = Options { episodes, shows_bar: true, heeds_host: true, ..Options::default() };
    let workers = Rc::new(Workers::new(machine.workers())?);
    let player = &mut FunctionPlayer { function, is_start: true };
    let evaluator = Evaluator::new(player, &options, workers, experiment.seed);
    evaluate_with(evaluator, experiment, machine, None)
}

fn evaluate_with(
    mut evaluator: Evaluator,
    experiment: &Experiment,
    machine: &Machine,
    mut dataset: Option<&mut Dataset>,
) -> Result<Summary> {
    let factory = experiment.env_factory(machine)?;
    let (options, seed, workers) = (evaluator.options, evaluator.seed, evaluator.workers.clone());
    let (mut episodes, mut seconds) = (Vec::new(), 0.0);
    let at_once = factory.capabilities().episodes_at_once;
    for first in (0..options.episodes).step_by(at_once) {
        let numbers = first..options.episodes.min(first + at_once);
        let stream = |number| random::stream(seed, Purpose::Evaluation, number);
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
    player: &'a mut dyn Player,
    options: &'a Options,
    workers: Rc<Workers>,
    seed: u64,
    bar: indicatif::ProgressBar,
    steps: u64,
}

impl<'a> Evaluator<'a> {
    fn new(
        player: &'a mut dyn Player,
        options: &'a Options,
        workers: Rc<Workers>,
        seed: u64,
    ) -> Self {
        let template = "[{wide_bar}] {pos}/{len} episodes, {msg} steps";
        let bar = match options.shows_bar {
            true => terminal::bar(options.episodes as u64, template),
            false => indicatif::ProgressBar::hidden(),
        };
        Self { player, options, workers, seed, bar, steps: 0 }
    }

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
        let host = terminal::host().filter(|_| self.options.heeds_host);
        self.player.begin(numbers.clone());
        for step in 0.. {
            let playing = Vec::from_iter((0..envs.size()).filter(|&env| episodes[env].is_none()));
            if playing.is_empty() {
                break;
            }
            let is_stopped = step % POLL_STEPS == 0 && host.iter().any(|it| it.wants_stop());
            ensure!(!is_stopped, "the evaluation was stopped");
            let mut actions = vec![None; envs.size()];
            for (&env, action) in playing.iter().zip(self.player.act(&mut envs, &playing)?) {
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
            self.steps += playing.len() as u64;
            self.bar.set_message(self.steps.to_string());
            self.bar.set_position((numbers.start + episodes.iter().flatten().count()) as u64);
        }
        Ok(episodes.into_iter().flatten().collect())
    }
}
