//! What chooses the actions of an evaluation: a checkpoint's network, or another program's function.

use std::ops::Range;

use anyhow::{Result, ensure};
use paac_env::{ActionSpace, EnvAction, VectorEnv};
use paac_nn::{HiddenState, Observations, Pass};

use super::choice::{ActionChoice, Description};
use super::{Agent, Options};
use crate::algo::parts::observations;
use crate::config::Experiment;
use crate::terminal;

pub trait Player {
    /// Starts the episodes with these numbers, one in each environment.
    fn begin(&mut self, numbers: Range<usize>);

    /// Gives an action for each of the environments that are still `playing`.
    fn act(&mut self, envs: &mut VectorEnv, playing: &[usize]) -> Result<Vec<EnvAction>>;
}

pub struct NetworkPlayer {
    agent: Agent,
    choice: ActionChoice,
    space: ActionSpace,
    action_names: Vec<String>,
    debug: bool,
    hidden: HiddenState,
    /// The environment of each row of `hidden`.
    rows: Vec<usize>,
    first_number: usize,
    step: u64,
}

impl NetworkPlayer {
    pub fn new(agent: Agent, experiment: &Experiment, options: &Options) -> Self {
        Self {
            agent,
            choice: ActionChoice::new(experiment, options),
            space: experiment.action_space(),
            action_names: experiment.action_names(),
            debug: options.debug,
            hidden: HiddenState::default(),
            rows: Vec::new(),
            first_number: 0,
            step: 0,
        }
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

impl Player for NetworkPlayer {
    fn begin(&mut self, numbers: Range<usize>) {
        self.hidden = self.agent.network.initial_hidden_state(numbers.len());
        self.rows = Vec::from_iter(0..numbers.len());
        (self.first_number, self.step) = (numbers.start, 0);
    }

    fn act(&mut self, envs: &mut VectorEnv, playing: &[usize]) -> Result<Vec<EnvAction>> {
        // The rows close up as episodes end, so a finished one costs nothing. Each end leaves
        // the network's cache a poorer match for one step, which changes only rounding.
        if playing != self.rows {
            let kept = (0..self.rows.len()).filter(|&row| playing.contains(&self.rows[row]));
            self.hidden = self.hidden.select(&Vec::from_iter(kept));
            self.rows = playing.into();
        }
        self.step += 1;
        let stacks = Vec::from_iter(playing.iter().flat_map(|&env| envs.stack(env)).copied());
        let observations = Observations { stacks: &stacks, ..observations::of_step(envs) };
        let outputs =
            self.agent.network.forward(observations, &mut self.hidden, Pass::Inference)?;
        // A critic would double the work of an evaluation, so it runs only to be printed.
        let values = if self.debug { self.agent.values(observations, &outputs)? } else { None };
        let mut actions = Vec::with_capacity(playing.len());
        for (row, (&env, logits)) in playing.iter().zip(outputs.rows()).enumerate() {
            let action = self.choice.choose(&self.space, logits, envs.random(env));
            if self.debug {
                let line = self.describe(logits, values.as_ref().map(|it| it[row]), &action);
                let (number, step) = (self.first_number + env + 1, self.step);
                terminal::try_print(format_args!("game {number} step {step}: {line}"))?;
            }
            actions.push(action);
        }
        Ok(actions)
    }
}

/// One step's observations, for a function to act on. The batch keeps its size as episodes end, so
/// that the function can keep a state for each row.
pub struct Request {
    /// The observations as the frame store holds them, one after another.
    pub observations: Vec<u8>,
    pub rows: usize,
    /// Whether every row begins an episode.
    pub is_start: bool,
}

/// Gives each row's action in turn, as the numbers that the environment takes.
pub type PolicyFunction<'a> = &'a mut dyn FnMut(Request) -> Result<Vec<f64>>;

pub struct FunctionPlayer<'a> {
    pub function: PolicyFunction<'a>,
    pub is_start: bool,
}

impl Player for FunctionPlayer<'_> {
    fn begin(&mut self, _: Range<usize>) {
        self.is_start = true;
    }

    fn act(&mut self, envs: &mut VectorEnv, playing: &[usize]) -> Result<Vec<EnvAction>> {
        let (observations, rows) = (envs.frames().gather(envs.stacks()), envs.size());
        let is_start = std::mem::take(&mut self.is_start);
        let numbers = (self.function)(Request { observations, rows, is_start })?;
        let space = envs.action_space();
        let width = match space {
            ActionSpace::Box { low, .. } => low.len(),
            _ => space.factors().len(),
        };
        ensure!(
            numbers.len() == rows * width,
            "the function gave {} numbers for {rows} observations; it must give an action of {width} for each",
            numbers.len()
        );
        playing.iter().map(|&env| action_of(space, &numbers[env * width..][..width])).collect()
    }
}

/// Undoes [`ActionSpace::numbers`].
fn action_of(space: &ActionSpace, numbers: &[f64]) -> Result<EnvAction> {
    let choice = |number: f64, start: i64, count: usize| -> Result<usize> {
        let (index, last) = (number - start as f64, start + (count as i64 - 1));
        ensure!(
            index.fract() == 0.0 && (0.0..count as f64).contains(&index),
            "the function gave the action {number}; it must give whole numbers from {start} to {last}"
        );
        Ok(index as usize)
    };
    Ok(match space {
        ActionSpace::Discrete { n, start } => choice(numbers[0], *start, *n)?.into(),
        ActionSpace::MultiDiscrete { nvec, start, .. } => {
            let choices = (0..nvec.len()).map(|at| choice(numbers[at], start[at], nvec[at]));
            EnvAction::MultiDiscrete(choices.collect::<Result<_>>()?)
        }
        ActionSpace::Box { center, scale, .. } => {
            ensure!(
                numbers.iter().all(|it| it.is_finite()),
                "the function gave the action {numbers:?}; it must give finite numbers"
            );
            let standard = |at: usize| match scale[at] {
                0.0 => 0.0,
                scale => ((numbers[at] - center[at]) / scale) as f32,
            };
            EnvAction::Continuous((0..numbers.len()).map(standard).collect())
        }
    })
}
