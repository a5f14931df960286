//! Many games behind a queue of requests.
//!
//! The peers answer with whichever games finish first. Here requests are answered in the order in
//! which they came, so results do not depend on timing. A batch that is sent runs in the background
//! until it is received.

use std::collections::{TryReserveError, VecDeque};
use std::thread::{self, JoinHandle};
use std::{hint, mem, process, ptr};

use anyhow::{Context, Result, bail, ensure};
use paac_atari::{Action, Console, Emulator, Flavor, Game, Rom, SCREEN_WIDTH};
use paac_pool::Workers;
use serde::{Deserialize, Serialize};

use crate::format::Format;
use crate::preprocessed::{Peer, PreprocessedEnv, Rules};
use crate::{AleInterface, Report, Request};

const FORMAT: Format =
    Format { name: "a saved vector environment", tag: b"bat2", unchecked_tag: b"BAT1" };
/// An environment's memory beside its screens and frames. The most of ten games in play was 226 KB.
const CONSOLE_BYTES: usize = 240_000;
/// A state is written into a vector that doubles, and so may take twice its length.
const SPARE_COPIES: usize = 2;
const TALLEST_SCREEN: usize = 250;
const LOST: &str = "this environment was lost in mid-step, to a fork between send and recv or to an \
    earlier error; make a new one";

#[derive(Deserialize)]
pub struct BatchSettings {
    /// The environments play these in turn.
    pub games: Vec<GameChoice>,
    /// There is one seed for each environment.
    pub seeds: Vec<u32>,
    pub batch_size: usize,
    /// With 0, there is one thread for each core.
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

    /// The actions that the environments offer. Games whose action sets differ get all 18.
    pub fn actions(&self) -> Result<Vec<Action>> {
        let set_of =
            |choice: &GameChoice| Ok(Game::named(&choice.name)?.action_set(self.full_action_space));
        let sets = self.games.iter().map(set_of).collect::<Result<Vec<_>>>()?;
        let common = |a: Vec<_>, b| if a == b { a } else { Action::all().collect() };
        sets.into_iter().reduce(common).context("there is no game; name at least one")
    }

    pub fn thread_count(&self) -> usize {
        let wanted = if self.threads == 0 { self.batch_size } else { self.threads };
        wanted.min(paac_pool::cores())
    }

    /// An estimate of the memory that the environments take in play, with two batches of results.
    pub fn peak_bytes(&self) -> u64 {
        let Rules { shape, peer, .. } = self.rules;
        let screens = 3 * TALLEST_SCREEN * SCREEN_WIDTH * shape.channels;
        // ale-py's observation space is a batch's, for which Gymnasium keeps four arrays of bounds.
        let batches = if peer == Peer::AlePy { 6 } else { 2 };
        let of_env = CONSOLE_BYTES + screens + shape.bytes();
        self.seeds.len() as u64 * of_env as u64 + batches * (self.batch_size * shape.bytes()) as u64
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
    /// The fewest requests that make a batch.
    least_requests: usize,
    threads: usize,
    observation_bytes: usize,
    /// Memory for the next batch's observations. Zeroing it would be work for one thread alone.
    room: Vec<u8>,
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
        let (actions, threads) = (settings.actions()?, settings.thread_count());
        let make = |(&seed, (game, consoles)): (&u32, &(&Game, _))| {
            let ale = AleInterface::new(game, consoles, sticky_probability, None, seed)?;
            Ok(PreprocessedEnv::new(ale, actions.clone(), rules, seed))
        };
        let envs = seeds.iter().zip(games.iter().cycle()).map(make).collect::<Result<_>>()?;
        Ok(Self {
            actions,
            size: seeds.len(),
            batch_size,
            least_requests: match rules.peer {
                _ if batch_size < seeds.len() => batch_size,
                Peer::AlePy => 1,
                Peer::Envpool => 0,
            },
            threads,
            observation_bytes: rules.shape.bytes(),
            room: Vec::new(),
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
        // A lack of memory must show before any request is queued, so that the call can be repeated.
        self.room =
            self.take_room(self.batch_size.min(self.queues.waiting.len() + requests.len()))?;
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
        let count = self.batch_size;
        if self.queues.waiting.len() < count || matches!(self.stepper, Whereabouts::Running(_)) {
            return Ok(());
        }
        let observations = self.take_room(count)?;
        self.stepper()?;
        let requests = Vec::from_iter(self.queues.waiting.drain(..count));
        if let Whereabouts::Here(mut stepper) = mem::replace(&mut self.stepper, Whereabouts::Lost) {
            let run = move || {
                let batch = stepper.run(&requests, observations);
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
                let (waiting, least) = (self.queues.waiting.len(), self.least_requests);
                ensure!(
                    waiting >= least,
                    "recv needs {least} requests and has {waiting}; send or reset first"
                );
                let count = waiting.min(self.batch_size);
                let observations = self.take_room(count)?;
                let requests = Vec::from_iter(self.queues.waiting.drain(..count));
                self.stepper()?.run(&requests, observations)
            }
        };
        self.queues.last_received = batch.reports.iter().map(|report| report.id).collect();
        self.queues.last_received.iter().for_each(|&id| self.queues.is_pending[id] = false);
        // A next batch that has no room keeps its requests, and fails when it is received.
        self.start()
            .or_else(|error| if error.is::<TryReserveError>() { Ok(()) } else { Err(error) })?;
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
        ids.iter().try_for_each(|&id| self.idle_env(id).map(drop))?;
        let before = self.save_each(&ids, SPARE_COPIES)?;
        let is_repeated = |at: usize| ids[..at].contains(&ids[at]);
        ensure!(
            !(0..ids.len()).any(is_repeated),
            "an environment is named twice; give it one state"
        );
        let observations = self.take_room(ids.len())?;
        let stepper = self.stepper()?;
        for &(id, state) in states {
            if let Err(error) = stepper.envs[id].restore(state) {
                ids.iter()
                    .zip(&before)
                    .try_for_each(|(&id, state)| stepper.envs[id].restore(state))?;
                return Err(error.context(format!("cannot restore environment {id}")));
            }
        }
        Ok(stepper.run(&Vec::from_iter(ids.iter().map(|&id| (id, Request::Observe))), observations))
    }

    /// Saves every environment and every request, pending or not.
    pub fn save(&mut self) -> Result<Vec<u8>> {
        let envs = self.save_each(&Vec::from_iter(0..self.size), 2 * SPARE_COPIES)?;
        Ok(FORMAT.write(&(envs, &self.queues)))
    }

    /// Takes what an environment with the same settings saved.
    pub fn restore(&mut self, saved: &[u8]) -> Result<()> {
        let (states, queues): (Vec<&[u8]>, Queues) = FORMAT.read(saved)?;
        ensure!([states.len(), queues.is_pending.len()] == [self.size; 2], "its size differs");
        self.stepper()?
            .envs
            .iter_mut()
            .zip(states)
            .try_for_each(|(env, state)| env.restore(state))?;
        self.queues = queues;
        Ok(())
    }

    /// Saves these environments, if there is memory for `copies` of each state.
    fn save_each(&mut self, ids: &[usize], copies: usize) -> Result<Vec<Vec<u8>>> {
        let envs = &self.stepper()?.envs;
        let mut room = Vec::<u8>::new();
        room.try_reserve_exact(copies * ids.len() * envs[0].save().len())?;
        // The compiler would otherwise leave out an allocation that is never used.
        drop(hint::black_box(room));
        Ok(ids.iter().map(|&id| envs[id].save()).collect())
    }

    /// Gives an empty vector that has room for this many observations.
    fn take_room(&mut self, count: usize) -> Result<Vec<u8>> {
        self.room.try_reserve_exact(count * self.observation_bytes)?;
        Ok(mem::take(&mut self.room))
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
    /// `observations` comes from [`BatchedEnv::take_room`].
    fn run(&mut self, requests: &[(usize, Request)], mut observations: Vec<u8>) -> Batch {
        let length = self.envs[0].rules.shape.bytes();
        assert!(observations.is_empty() && observations.capacity() >= requests.len() * length);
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
