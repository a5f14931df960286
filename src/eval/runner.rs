//! An evaluation's episodes one at a time and step by step, for a viewer.

use std::rc::Rc;

use anyhow::Result;
use paac_env::{EnvAction, EnvFactory, EnvId, Episode, Screens, VectorEnv};
use paac_nn::{Compute, HiddenState, Pass};
use paac_pool::Workers;

use super::choice::{ActionChoice, Prospect};
use super::frame_recorder::FrameRecorder;
use super::{Agent, Options, Scene};
use crate::algo::parts::observations;
use crate::checkpoint::Checkpoint;
use crate::config::Machine;
use crate::random::{self, Purpose};
use crate::text;

pub struct EpisodeRunner {
    agent: Agent,
    choice: ActionChoice,
    factory: EnvFactory,
    compute: Compute,
    workers: Rc<Workers>,
    seed: u64,
    pub scene: Option<Scene>,
}

pub struct RunningEpisode {
    envs: VectorEnv,
    hidden: HiddenState,
    recorder: FrameRecorder,
    finished: Option<Episode>,
}

/// The network's outputs for one observation, and the action that the agent chose.
pub struct Decision {
    pub logits: Vec<f32>,
    pub prospect: Prospect,
    pub value: Option<f32>,
    pub action: EnvAction,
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
        let mut factory = checkpoint.config.experiment.env_factory(machine)?;
        factory.keep_screens();
        Ok(Self {
            factory,
            agent: Agent::load(checkpoint, compute, &workers)?,
            choice: ActionChoice::new(&checkpoint.config.experiment, options),
            seed: options.seed_for(checkpoint),
            scene: Scene::of(checkpoint.config.experiment.env),
            compute,
            workers,
        })
    }

    pub fn plays_atari(&self) -> bool {
        self.factory.emulator().is_some()
    }

    /// Plays on with a later checkpoint of the same experiment.
    pub fn take_weights(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        self.agent = Agent::load(checkpoint, self.compute, &self.workers)?;
        Ok(())
    }

    /// Starts the episode that has this number in an evaluation, counted from 0.
    pub fn start(&self, number: usize) -> Result<RunningEpisode> {
        let recorders = [FrameRecorder::of_screens()];
        let streams = vec![random::stream(self.seed, Purpose::Evaluation, number)];
        let envs = FrameRecorder::vector(&self.factory, &recorders, streams, self.workers.clone())?;
        let [recorder] = recorders;
        let hidden = self.agent.network.initial_hidden_state(1);
        Ok(RunningEpisode { envs, hidden, recorder, finished: None })
    }

    pub fn decide(&mut self, episode: &mut RunningEpisode) -> Result<Decision> {
        let RunningEpisode { envs, hidden, .. } = episode;
        let outputs =
            self.agent.network.forward(observations::of_step(envs), hidden, Pass::Inference)?;
        let space = &envs.action_space().clone();
        let action = self.choice.choose(space, &outputs.logits, envs.random(0));
        let prospect = self.choice.prospect(space, &outputs.logits);
        let observations = observations::of_step(envs);
        Ok(Decision {
            value: self.agent.values(observations, &outputs)?.map(|values| values[0]),
            logits: outputs.logits,
            action,
            prospect,
        })
    }
}

impl RunningEpisode {
    pub fn act(&mut self, action: EnvAction) -> Result<()> {
        self.envs.step([Some(action)].into_iter())?;
        self.finished = self.envs.transitions().find_map(|transition| transition.finished);
        Ok(())
    }

    /// Gives the screens since the last call, of which a control task has none. The first call must
    /// come before [`Self::act`].
    pub fn take_screens(&mut self) -> Result<Screens> {
        Ok(self.envs.take_screens()?.unwrap_or_else(|| self.recorder.take_screens()))
    }

    pub fn is_over(&self) -> bool {
        self.finished.is_some()
    }

    /// The latest observation, which may be the episode's final one. It is bytes or floats, as the
    /// frame store holds them.
    pub fn observation(&self) -> Vec<u8> {
        self.envs.observation_after_step(0)
    }

    pub fn so_far(&self) -> Episode {
        self.finished.unwrap_or(self.envs.episode_so_far(0))
    }
}

/// One episode's score, with a mark if it stalled: `21`, or `0 (stalled; strictly -20.7)`.
pub fn score_in_words(env: EnvId, episode: &Episode) -> String {
    let [usual, strict] = [episode.score, env.score_of_stall(episode.score)].map(text::score);
    match episode.stalled() {
        false => usual,
        true if usual == strict => format!("{usual} (stalled)"),
        true => format!("{usual} (stalled; strictly {strict})"),
    }
}
