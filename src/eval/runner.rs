//! An evaluation's episodes one at a time and step by step, for a viewer.

use std::rc::Rc;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use paac_env::{AtariEnv, EnvFactory, Environment, Episode, VectorEnv};
use paac_nn::{Compute, HiddenState, Pass};
use paac_pool::Workers;

use super::final_frame::KeepFinalFrame;
use super::frame_recorder::{FrameRecorder, RgbFrame};
use super::{Agent, HISTORY, Options};
use crate::algo::parts::observations;
use crate::algo::parts::policy::{ActionSelection, Policy};
use crate::checkpoint::Checkpoint;
use crate::config::Machine;
use crate::random::{self, Purpose};

pub struct EpisodeRunner {
    agent: Agent,
    action_selection: ActionSelection,
    factory: EnvFactory,
    compute: Compute,
    workers: Rc<Workers>,
    seed: u64,
    use_max: bool,
}

pub struct RunningEpisode {
    envs: VectorEnv,
    hidden: HiddenState,
    recorder: FrameRecorder,
    finished: Option<Episode>,
    final_frame: Arc<OnceLock<Vec<u8>>>,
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
            action_selection: checkpoint.config.experiment.action_selection(),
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

    /// Starts the episode that has this number in an evaluation, counted from 0.
    pub fn start(&self, number: usize) -> Result<RunningEpisode> {
        let recorder = FrameRecorder::default();
        let environment = match &self.factory {
            EnvFactory::Atari { consoles, rules } => {
                Box::new(AtariEnv::new(recorder.wrap(consoles.power_on()?), rules.clone()))
            }
            screenless => screenless.make()?,
        };
        let final_frame = Arc::new(OnceLock::new());
        let environment: Box<dyn Environment> =
            Box::new(KeepFinalFrame { environment, final_frame: final_frame.clone() });
        let slot = (environment, random::stream(self.seed, Purpose::Evaluation, number));
        let envs = VectorEnv::new(vec![slot], HISTORY, self.workers.clone());
        let hidden = self.agent.network.initial_hidden_state(1);
        Ok(RunningEpisode { envs, hidden, recorder, finished: None, final_frame })
    }

    pub fn decide(&mut self, episode: &mut RunningEpisode) -> Result<Decision> {
        let RunningEpisode { envs, hidden, .. } = episode;
        let observations = observations::of_step(envs);
        let outputs = self.agent.network.forward(observations, hidden, Pass::Inference)?;
        let policy = self.action_selection.policy(&outputs.logits);
        Ok(Decision {
            observation: envs.frames().gather(envs.stacks()),
            value: self.agent.values(observations, &outputs)?.map(|values| values[0]),
            logits: outputs.logits,
            action: if self.use_max { policy.most_likely() } else { policy.sample(envs.random(0)) },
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
        self.recorder.take()
    }

    pub fn is_over(&self) -> bool {
        self.finished.is_some()
    }

    /// The observation that the episode ended on, given the last one that the agent acted on.
    pub fn final_observation(&self, before: &[u8]) -> Option<Vec<u8>> {
        self.final_frame.get().map(|frame| [&before[frame.len()..], frame].concat())
    }

    pub fn so_far(&self) -> Episode {
        self.finished.unwrap_or(self.envs.episode_so_far(0))
    }
}
