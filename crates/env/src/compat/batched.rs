//! Many games behind a queue of requests.
//!
//! The peers answer with whichever games finish first. Here requests are answered in the order in
//! which they came, so results do not depend on timing. A batch that is sent runs in the background
//! until it is received.

use std::collections::VecDeque;
use std::thread::{self, JoinHandle};
use std::{mem, process, ptr};

use anyhow::{Context, Result, bail, ensure};
use paac_atari::{Action, Console, Emulator, Flavor, Game, Rom};
use paac_pool::Workers;
use serde::{Deserialize, Serialize};

use super::preprocessed::{PreprocessedEnv, Rules};
use super::{AleInterface, Report, Request};

/// Users store these states, so a new layout needs a new tag, and this one must stay readable.
const FORMAT: &[u8] = b"BAT1";
const LOST: &str = "this environment was lost in mid-step, to a fork between send and recv or to an \
    earlier error; make a new one";

#[derive(Deserialize)]
pub struct BatchSettings {
    /// The environments play these in turn.
    pub games: Vec<GameChoice>,
    /// One for each environment.
    pub seeds: Vec<u32>,
    pub batch_size: usize,
    /// With 0, there is one for each core.
    pub threads: usize,
    pub sticky_probability: f32,
    pub full_action_space: bool,
    #[serde(flatten)]
    rules: Rules,
}

impl BatchSettings {
    pub fn frame_skip(&self) -> usize {
        self.rules.frame_skip as usize
    }
}

#[derive(Deserialize)]
pub struct GameChoice {
    pub name: String,
    #[serde(flatten)]
    pub flavor: Flavor,
}

#[derive(Serialize, Deserialize)]
pub struct Batch {
    /// `[reports, frames, height, width, channels]`.
    pub observations: Vec<u8>,
    pub reports: Vec<Report>,
}

pub struct BatchedEnv {
    actions: Vec<Action>,
    size: usize,
    batch_size: usize,
    threads: usize,
    queues: Queues,
    stepper: Whereabouts,
    /// The process whose threads the stepper has.
    process: u32,
}

#[derive(Default, Serialize, Deserialize)]
struct Queues {
    waiting: VecDeque<(usize, Request)>,
    answered: VecDeque<Batch>,
    /// For each environment, whether it has a request that was not yet received.
    is_pending: Vec<bool>,
    last_received: Vec<usize>,
}

enum Whereabouts {
    Here(Stepper),
    Running(JoinHandle<(Stepper, Batch)>),
    Lost,
}

struct Stepper {
    envs: Vec<PreprocessedEnv>,
    workers: Workers,
}

impl BatchedEnv {
    pub fn new(settings: &BatchSettings) -> Result<Self> {
        let BatchSettings { ref seeds, batch_size, sticky_probability, rules, .. } = *settings;
        ensure!((1..=seeds.len()).contains(&batch_size), "a batch is some of the environments");
        let load = |choice: &GameChoice| {
            let game = Game::named(&choice.name)?;
            Ok((game, Emulator::Native.load_flavor(&Rom::find(game, None)?, choice.flavor)?))
        };
        let games = settings.games.iter().map(load).collect::<Result<Vec<_>>>()?;
        let sets = games.iter().map(|(game, _)| game.action_set(settings.full_action_space));
        let common = |a: Vec<_>, b| if a == b { a } else { Action::all().collect() };
        let actions = sets.reduce(common).context("there is no game; name at least one")?;

        let wanted = if settings.threads == 0 { batch_size } else { settings.threads };
        let threads = wanted.min(paac_pool::cores());
        let make = |(&seed, (game, consoles)): (&u32, &(&Game, _))| {
            let ale = AleInterface::new(game, consoles, sticky_probability, None, seed)?;
            Ok(PreprocessedEnv::new(ale, actions.clone(), rules, seed))
        };
        let envs = seeds.iter().zip(games.iter().cycle()).map(make).collect::<Result<_>>()?;
        Ok(Self {
            actions,
            size: seeds.len(),
            batch_size,
            threads,
            queues: Queues { is_pending: vec![false; seeds.len()], ..Queues::default() },
            stepper: Whereabouts::Here(Stepper { envs, workers: Workers::new(threads)? }),
            process: process::id(),
        })
    }

    pub fn actions(&self) -> &[Action] {
        &self.actions
    }

    /// Gives the environments of the last batch that was received.
    pub fn last_received(&self) -> &[usize] {
        &self.queues.last_received
    }

    /// Queues every request, or none. A reset of all environments drops whatever was pending.
    pub fn enqueue(&mut self, requests: Vec<(usize, Request)>) -> Result<()> {
        let resets_all = requests.len() == self.size
            && requests.iter().all(|(_, request)| matches!(request, Request::Reset(_)));
        let mut is_pending = self.queues.is_pending.clone();
        if resets_all {
            is_pending.fill(false);
        }
        for &(id, request) in &requests {
            self.check_id(id)?;
            ensure!(
                !mem::replace(&mut is_pending[id], true),
                "environment {id} already has a request; receive its result before you send another"
            );
            if let Request::Step(action) = request {
                let last = self.actions.len() - 1;
                ensure!(
                    action <= last,
                    "the action for environment {id} is not one of 0 to {last}"
                );
            }
        }
        if resets_all {
            self.stepper()?;
            self.queues.waiting.clear();
            self.queues.answered.clear();
        }
        self.queues.is_pending = is_pending;
        self.queues.waiting.extend(requests);
        Ok(())
    }

    /// Starts on a whole batch in the background, if one is waiting and none is running.
    pub fn start(&mut self) -> Result<()> {
        if self.queues.waiting.len() < self.batch_size
            || matches!(self.stepper, Whereabouts::Running(_))
        {
            return Ok(());
        }
        self.stepper()?;
        let requests = Vec::from_iter(self.queues.waiting.drain(..self.batch_size));
        if let Whereabouts::Here(mut stepper) = mem::replace(&mut self.stepper, Whereabouts::Lost) {
            let run = move || {
                let batch = stepper.run(&requests);
                (stepper, batch)
            };
            self.stepper = Whereabouts::Running(thread::Builder::new().spawn(run)?);
        }
        Ok(())
    }

    /// Gives the oldest batch. If a batch is all the environments, it gives as many as were asked.
    pub fn receive(&mut self) -> Result<Batch> {
        self.stepper()?;
        let batch = match self.queues.answered.pop_front() {
            Some(batch) => batch,
            None => {
                let waiting = self.queues.waiting.len();
                let least = if self.batch_size == self.size { 1 } else { self.batch_size };
                ensure!(
                    waiting >= least,
                    "recv needs {least} requests and has {waiting}; send or reset first"
                );
                let requests =
                    Vec::from_iter(self.queues.waiting.drain(..waiting.min(self.batch_size)));
                self.stepper()?.run(&requests)
            }
        };
        self.queues.last_received = batch.reports.iter().map(|report| report.id).collect();
        self.queues.last_received.iter().for_each(|&id| self.queues.is_pending[id] = false);
        self.start()?;
        Ok(batch)
    }

    pub fn console(&mut self, id: usize) -> Result<&dyn Console> {
        Ok(self.idle_env(id)?.ale.console())
    }

    pub fn save_env(&mut self, id: usize) -> Result<Vec<u8>> {
        Ok(self.idle_env(id)?.save())
    }

    /// Restores every environment or none, and gives their observations.
    pub fn restore_envs(&mut self, states: &[(usize, &[u8])]) -> Result<Batch> {
        let ids = Vec::from_iter(states.iter().map(|&(id, _)| id));
        let before = ids.iter().map(|&id| self.save_env(id)).collect::<Result<Vec<_>>>()?;
        let is_repeated = |at: usize| ids[..at].contains(&ids[at]);
        ensure!(
            !(0..ids.len()).any(is_repeated),
            "an environment is named twice; give it one state"
        );
        let stepper = self.stepper()?;
        for &(id, state) in states {
            if let Err(error) = stepper.envs[id].restore(state) {
                ids.iter()
                    .zip(&before)
                    .try_for_each(|(&id, state)| stepper.envs[id].restore(state))?;
                return Err(error.context(format!("cannot restore environment {id}")));
            }
        }
        Ok(stepper.run(&Vec::from_iter(ids.iter().map(|&id| (id, Request::Observe)))))
    }

    /// Saves every environment and every request, pending or not.
    pub fn save(&mut self) -> Result<Vec<u8>> {
        let envs = Vec::from_iter(self.stepper()?.envs.iter().map(PreprocessedEnv::save));
        Ok(postcard::to_extend(&(envs, &self.queues), FORMAT.to_vec())?)
    }

    /// Takes what an environment with the same settings saved.
    pub fn restore(&mut self, saved: &[u8]) -> Result<()> {
        let saved = saved.strip_prefix(FORMAT).context("this is not a saved vector environment")?;
        let (states, queues): (Vec<&[u8]>, Queues) = postcard::from_bytes(saved)?;
        ensure!([states.len(), queues.is_pending.len()] == [self.size; 2], "its size differs");
        self.stepper()?
            .envs
            .iter_mut()
            .zip(states)
            .try_for_each(|(env, state)| env.restore(state))?;
        self.queues = queues;
        Ok(())
    }

    fn check_id(&self, id: usize) -> Result<()> {
        ensure!(id < self.size, "an environment's id is not one of 0 to {}", self.size - 1);
        Ok(())
    }

    fn idle_env(&mut self, id: usize) -> Result<&mut PreprocessedEnv> {
        self.check_id(id)?;
        ensure!(
            !self.queues.is_pending[id],
            "environment {id} has a request; receive its result first"
        );
        Ok(&mut self.stepper()?.envs[id])
    }

    /// Waits for the batch that is running, if any.
    fn stepper(&mut self) -> Result<&mut Stepper> {
        let is_forked = mem::replace(&mut self.process, process::id()) != self.process;
        // A forked process has none of its parent's threads, so it must not wait for them.
        match mem::replace(&mut self.stepper, Whereabouts::Lost) {
            Whereabouts::Here(Stepper { envs, workers }) if is_forked => {
                mem::forget(workers);
                self.stepper =
                    Whereabouts::Here(Stepper { envs, workers: Workers::new(self.threads)? });
            }
            Whereabouts::Running(thread) if is_forked => mem::forget(thread),
            Whereabouts::Running(thread) => {
                let (stepper, batch) = thread.join().ok().context(LOST)?;
                self.queues.answered.push_back(batch);
                self.stepper = Whereabouts::Here(stepper);
            }
            other => self.stepper = other,
        }
        match &mut self.stepper {
            Whereabouts::Here(stepper) => Ok(stepper),
            _ => bail!(LOST),
        }
    }
}

impl Drop for BatchedEnv {
    fn drop(&mut self) {
        self.stepper().ok();
    }
}

impl Stepper {
    fn run(&mut self, requests: &[(usize, Request)]) -> Batch {
        let length = self.envs[0].rules.shape.bytes();
        // Zeroing the observations first would be work for one thread alone.
        let mut observations = Vec::<u8>::with_capacity(requests.len() * length);
        let mut unclaimed = Vec::from_iter(self.envs.iter_mut().map(Some));
        let tasks = requests.iter().map(|&(id, request)| (id, request, unclaimed[id].take()));
        let places = observations.spare_capacity_mut().chunks_exact_mut(length);
        let reports = self.workers.map(tasks.zip(places), |((id, request, env), mut place)| {
            let env = env.expect("an environment has one request in a batch");
            let report = Report { id, ..env.serve(request) };
            for part in env.stack.frames() {
                let target = place.split_off_mut(..part.len()).expect("room for a stack");
                // SAFETY: the two are equally long, and lie in different allocations.
                unsafe {
                    ptr::copy_nonoverlapping(part.as_ptr(), target.as_mut_ptr().cast(), part.len())
                };
            }
            assert!(place.is_empty());
            report
        });
        // SAFETY: each task that gave a report filled its place, and the places start at 0.
        unsafe { observations.set_len(reports.len() * length) };
        Batch { observations, reports }
    }
}
