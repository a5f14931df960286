//! An evaluation's games one at a time and step by step, to be looked at.

use std::rc::Rc;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use tch::Device;

use super::camera::{Camera, Picture};
use super::final_frame::KeepFinalFrame;
use super::{Agent, HISTORY, Options};
use crate::algo::parts::policy::{Manner, Policy};
use crate::checkpoint::Checkpoint;
use crate::config::Machine;
use crate::env::{Atari, Batch, Environment, FinishedGame, World};
use crate::net::{Compute, Memory, Tape};
use crate::random::{self, Purpose};
use crate::workers::Workers;

pub struct Solo {
    agent: Agent,
    manner: Manner,
    world: World,
    compute: Compute,
    workers: Rc<Workers>,
    seed: u64,
    use_max: bool,
}

pub struct SoloGame {
    batch: Batch,
    memory: Memory,
    camera: Camera,
    finished: Option<FinishedGame>,
    final_frame: Arc<OnceLock<Vec<u8>>>,
}

/// What the agent made of one observation.
pub struct Decision {
    /// Bytes or floats, as the frame store holds them.
    pub observation: Vec<u8>,
    pub logits: Vec<f32>,
    pub policy: Policy,
    pub value: Option<f32>,
    pub action: usize,
}

impl Solo {
    pub fn new(
        checkpoint: &Checkpoint,
        machine: &Machine,
        compute: Compute,
        options: &Options,
    ) -> Result<Self> {
        // One game is no work to share, and a run in training may need the other cores.
        let workers = Rc::new(Workers::new(machine.workers.unwrap_or(1))?);
        Ok(Self {
            world: checkpoint.config.experiment.world(machine)?,
            agent: Agent::load(checkpoint, compute, &workers)?,
            manner: checkpoint.config.experiment.manner(),
            seed: options.seed_for(checkpoint),
            use_max: options.use_max,
            compute,
            workers,
        })
    }

    /// Plays on with a later checkpoint of the same experiment.
    pub fn take_weights(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        self.agent = Agent::load(checkpoint, self.compute, &self.workers)?;
        Ok(())
    }

    /// The game with this number in an evaluation, counted from 0.
    pub fn start(&mut self, number: usize) -> Result<SoloGame> {
        self.agent.forget_frames();
        let camera = Camera::default();
        let environment = match &self.world {
            World::Atari { rom, emulator, rules } => {
                Box::new(Atari::new(camera.film(emulator.power_on(rom)?), rules.clone()))
            }
            screenless => screenless.environment()?,
        };
        let final_frame = Arc::new(OnceLock::new());
        let environment: Box<dyn Environment> =
            Box::new(KeepFinalFrame { environment, final_frame: final_frame.clone() });
        let seat = (environment, random::stream(self.seed, Purpose::Evaluation, number));
        let batch = Batch::new(vec![seat], HISTORY, self.compute.device, self.workers.clone());
        let memory = self.agent.model.heads.blank_memory(1);
        Ok(SoloGame { batch, memory, camera, finished: None, final_frame })
    }

    pub fn decide(&mut self, SoloGame { batch, memory, .. }: &mut SoloGame) -> Result<Decision> {
        let outputs = self.agent.model.respond(batch.sight(), Tape::Follow, memory)?.outputs;
        let policy = self.manner.policy(&outputs.logits);
        Ok(Decision {
            observation: batch
                .frames()
                .gather(batch.stacks())
                .to(Device::Cpu)
                .view(-1)
                .try_into()?,
            value: self.agent.values(batch.sight(), &outputs)?.map(|values| values[0]),
            logits: outputs.logits,
            action: if self.use_max {
                policy.most_likely()
            } else {
                policy.sample(batch.random(0))
            },
            policy,
        })
    }
}

impl SoloGame {
    pub fn act(&mut self, action: usize) {
        self.batch.step([Some(action)].into_iter());
        self.finished = self.batch.transitions().find_map(|transition| transition.finished);
    }

    /// Those since the last call, which must first come before [`Self::act`]. A control task has none.
    pub fn take_pictures(&self) -> Vec<Picture> {
        self.camera.take()
    }

    pub fn is_over(&self) -> bool {
        self.finished.is_some()
    }

    /// The observation that the episode ended on, given the last one that the agent acted on.
    pub fn final_observation(&self, before: &[u8]) -> Option<Vec<u8>> {
        self.final_frame.get().map(|frame| [&before[frame.len()..], frame].concat())
    }

    pub fn so_far(&self) -> FinishedGame {
        self.finished.unwrap_or(self.batch.game_so_far(0))
    }
}
