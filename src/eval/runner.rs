//! An evaluation's episodes one at a time and step by step, for a viewer.

use std::rc::Rc;

use anyhow::Result;
use paac_env::{EnvFactory, Episode, VectorEnv};
use paac_nn::{Compute, HiddenState, Pass};
use paac_pool::Workers;

use super::choice::ActionChoice;
use super::frame_recorder::{FrameRecorder, RgbFrame};
use super::recorded::Recorded;
use super::{Agent, HISTORY, Options};
use crate::algo::parts::observations;
use crate::algo::parts::policy::Policy;
use crate::checkpoint::Checkpoint;
use crate::config::Machine;
use crate::random::{self, Purpose};

pub struct EpisodeRunner {
    agent: Agent,
    choice: ActionChoice,
    factory: EnvFactory,
    compute: Compute,
    workers: Rc<Workers>,
    seed: u64,
}

pub struct RunningEpisode {
    envs: VectorEnv,
    hidden: HiddenState,
    recorded: Recorded,
    finished: Option<Episode>,
}

/// One observation, the network's outputs for it, and the action that the agent chose.
pub struct Decision {
    /// The observation is bytes or floats, as the frame store holds them.
    pub observation: Vec<u8>,
    pub logits: Vec<f32>,
    pub policy: Policy,
    pub value: Option<f32>,
    pub action: usize,
}

impl EpisodeRunner {
    pub fn new(
        checkpoint: &Checkpoint,
        machine: &Machine,
        compute: Compute,
        options: &Options,
    ) -> Result<Self> {
        // One episode is no work to share, and a run in training may need the other cores.
        let workers = Rc::new(Workers::new(machine.workers.unwrap_or(1))?);
        Ok(Self {
            factory: checkpoint.config.experiment.env_factory(machine)?,
            agent: Agent::load(checkpoint, compute, &workers)?,
            choice: ActionChoice::new(&checkpoint.config.experiment, options),
            seed: options.seed_for(checkpoint),
            compute,
            workers,
        })
    }

    /// Plays on with a later checkpoint of the same experiment.
    pub fn take_weights(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        self.agent = Agent::load(checkpoint, self.compute, &self.workers)?;
        Ok(())
    }

    /// Starts the episode that has this number in an evaluation, counted from 0.
    pub fn start(&self, number: usize) -> Result<RunningEpisode> {
        let (environment, recorded) = Recorded::make(&self.factory, FrameRecorder::of_screens())?;
        let slot = (environment, random::stream(self.seed, Purpose::Evaluation, number));
        let envs = VectorEnv::new(vec![slot], HISTORY, self.workers.clone());
        let hidden = self.agent.network.initial_hidden_state(1);
        Ok(RunningEpisode { envs, hidden, recorded, finished: None })
    }

    pub fn decide(&mut self, episode: &mut RunningEpisode) -> Result<Decision> {
        let RunningEpisode { envs, hidden, .. } = episode;
        let outputs =
            self.agent.network.forward(observations::of_step(envs), hidden, Pass::Inference)?;
        let (policy, action) = self.choice.choose(&outputs.logits, envs.random(0));
        let observations = observations::of_step(envs);
        Ok(Decision {
            observation: envs.frames().gather(envs.stacks()),
            value: self.agent.values(observations, &outputs)?.map(|values| values[0]),
            logits: outputs.logits,
            action,
            policy,
        })
    }
}

impl RunningEpisode {
    pub fn act(&mut self, action: usize) {
        self.envs.step([Some(action)].into_iter());
        self.finished = self.envs.transitions().find_map(|transition| transition.finished);
    }

    /// Gives the screens since the last call, of which a control task has none. The first call must
    /// come before [`Self::act`].
    pub fn take_screens(&self) -> Vec<RgbFrame> {
        self.recorded.frames.take_screens()
    }

    pub fn is_over(&self) -> bool {
        self.finished.is_some()
    }

    /// The observation that the episode ended on, given the last one that the agent acted on.
    pub fn final_observation(&self, before: &[u8]) -> Option<Vec<u8>> {
        self.recorded.final_observation(before)
    }

    pub fn so_far(&self) -> Episode {
        self.finished.unwrap_or(self.envs.episode_so_far(0))
    }
}
