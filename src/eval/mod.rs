//! Playing without learning: evaluation, and the replay of an action file.

mod agent;
mod camera;
mod final_frame;
mod protocol;
mod record;
pub mod replay;
mod solo;

use std::ops::Range;
use std::rc::Rc;
use std::time::Instant;

use anyhow::Result;
use serde::Serialize;

pub use agent::{Agent, ValueSource};
pub use camera::FRAMES_PER_SECOND;
pub use protocol::{protocol, protocol_in_words};
pub use record::{Film, record};
pub use solo::{Decision, Solo, SoloGame};

use crate::algo::parts::policy::{Manner, Policy};
use crate::checkpoint::Checkpoint;
use crate::config::Machine;
use crate::emulator::Emulator;
use crate::env::{Batch, FinishedGame};
use crate::net::{Compute, Tape};
use crate::random::{self, Purpose};
use crate::report;
use crate::workers::Workers;

/// Fixed, since floating-point results depend on the batch and scores must not on the workers.
const GAMES_AT_ONCE: usize = 64;
/// A pass with [`Tape::Follow`] reads the observation of the step before, too.
const HISTORY: usize = 1;

pub struct Options {
    pub episodes: usize,
    /// Without one, the run's own serves, so that the seeds of an experiment do not share their luck.
    pub seed: Option<u64>,
    pub use_max: bool,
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
    /// The population form, as NumPy's default.
    pub score_std: f64,
    pub score_min: f64,
    pub score_max: f64,
    pub human_normalized_score: Option<f64>,
    pub games_cut_short: usize,
    pub scores: Vec<f64>,
}

/// Plays games that are fixed beforehand, each on a fresh console with its own random stream.
pub fn evaluate(
    checkpoint: &Checkpoint,
    machine: &Machine,
    compute: Compute,
    options: &Options,
) -> Result<Summary> {
    let experiment = &checkpoint.config.experiment;
    let world = experiment.world(machine)?;
    let workers = Rc::new(Workers::new(machine.workers())?);
    let agent = Agent::load(checkpoint, compute, &workers)?;

    let bar = report::bar(options.episodes as u64, "[{wide_bar}] {pos}/{len} games, {msg} steps");
    let mut player = Player {
        agent,
        manner: experiment.manner(),
        options,
        bar: if options.shows_bar { bar } else { indicatif::ProgressBar::hidden() },
        steps: 0,
    };
    let (mut games, mut seconds) = (Vec::new(), 0.0);
    for first in (0..options.episodes).step_by(GAMES_AT_ONCE) {
        let numbers = first..options.episodes.min(first + GAMES_AT_ONCE);
        let seat = |number| {
            Ok((
                world.environment()?,
                random::stream(options.seed_for(checkpoint), Purpose::Evaluation, number),
            ))
        };
        let batch = Batch::new(
            numbers.clone().map(seat).collect::<Result<_>>()?,
            HISTORY,
            compute.device,
            workers.clone(),
        );
        let start = Instant::now();
        games.extend(player.play(batch, numbers)?);
        seconds += start.elapsed().as_secs_f64();
    }

    let scores: Vec<_> = games.iter().map(|game| game.score).collect();
    let mean = |of: &dyn Fn(f64) -> f64| {
        scores.iter().map(|&score| of(score)).sum::<f64>() / scores.len() as f64
    };
    let score_mean = mean(&|score| score);
    Ok(Summary {
        env: experiment.env.to_string(),
        emulator: world.emulator(),
        steps: player.steps,
        steps_per_s: player.steps as f64 / seconds,
        score_mean,
        score_std: mean(&|score| (score - score_mean).powi(2)).sqrt(),
        score_min: scores.iter().copied().fold(f64::INFINITY, f64::min),
        score_max: scores.iter().copied().fold(f64::NEG_INFINITY, f64::max),
        human_normalized_score: experiment.env.human_normalized(score_mean),
        games_cut_short: games.iter().filter(|game| game.cut_short).count(),
        scores,
    })
}

struct Player<'a> {
    agent: Agent,
    manner: Manner,
    options: &'a Options,
    bar: indicatif::ProgressBar,
    steps: u64,
}

impl Player<'_> {
    /// Plays each environment's first game to its end.
    fn play(&mut self, mut batch: Batch, numbers: Range<usize>) -> Result<Vec<FinishedGame>> {
        self.agent.forget_frames();
        let mut games = vec![None; batch.size()];
        let mut memory = self.agent.model.heads.blank_memory(batch.size());
        for step in 1.. {
            let playing: Vec<_> = (0..batch.size()).filter(|&seat| games[seat].is_none()).collect();
            if playing.is_empty() {
                break;
            }
            let stacks: Vec<_> =
                playing.iter().flat_map(|&seat| batch.stack(seat)).copied().collect();
            let sight = batch.frames().sight(&stacks);
            let outputs = self.agent.model.respond(sight, Tape::Follow, &mut memory)?.outputs;
            // A critic would double the work of an evaluation, so it runs only to be printed.
            let values =
                if self.options.debug { self.agent.values(sight, &outputs)? } else { None };
            let mut actions = vec![None; batch.size()];
            for (row, (&seat, logits)) in playing.iter().zip(outputs.rows()).enumerate() {
                let policy = &self.manner.policy(logits);
                let action = if self.options.use_max {
                    policy.most_likely()
                } else {
                    policy.sample(batch.random(seat))
                };
                actions[seat] = Some(action);
                if self.options.debug {
                    let thoughts = describe(policy, values.as_ref().map(|values| values[row]));
                    let (game, action) = (numbers.start + seat + 1, &batch.action_names()[action]);
                    report::try_print(format_args!(
                        "game {game} step {step}: {thoughts} action {action}"
                    ))?;
                }
            }
            batch.step(actions.into_iter());
            for (game, transition) in games.iter_mut().zip(batch.transitions()) {
                *game = game.or(transition.finished);
            }
            let rows = (0..playing.len()).filter(|&row| games[playing[row]].is_none());
            memory = memory.select(&Vec::from_iter(rows));
            self.steps += playing.len() as u64;
            self.bar.set_message(self.steps.to_string());
            self.bar.set_position((numbers.start + games.iter().flatten().count()) as u64);
        }
        Ok(games.into_iter().flatten().collect())
    }
}

fn describe(policy: &Policy, value: Option<f32>) -> String {
    let value = value.map(|value| format!(" value {value:.3}")).unwrap_or_default();
    format!("policy {:.3?}{value} entropy {:.3}", policy.0, policy.entropy())
}
