//! The learners of all ranks. The first rank runs the loop and owns the files; the others do as it
//! says. They need none of its files but the ROM.

use std::sync::Arc;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::place::Place;
use super::plan::{Plan, Resumed};
use super::{DIVERGED, Learner, Resources, Signals, check_memory};
use crate::algo::{Pace, Update};
use crate::checkpoint::Checkpoint;
use crate::config::Config;
use crate::distributed::Communicator;
use crate::phases::{Phase, Stopwatch};
use paac_nn::Arrays;

pub struct DistributedTrainer {
    pub learner: Learner,
    signals: Arc<Signals>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Instruction {
    Advance(Pace),
    Save,
    Stop,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct SentPlan {
    /// The config, as JSON.
    config: String,
    /// The bytes of the checkpoint to resume.
    resumed: Option<Vec<u8>>,
    /// The bytes of the checkpoint to take weights from.
    donor: Option<Vec<u8>>,
}

impl DistributedTrainer {
    pub fn new(learner: Learner, signals: Arc<Signals>) -> Self {
        Self { learner, signals }
    }

    pub fn advance(&mut self, pace: Pace, watch: &mut Stopwatch) -> Result<Update> {
        self.broadcast(Some(Instruction::Advance(pace)));
        self.advance_own(pace, watch)
    }

    pub fn save(&mut self) -> Result<Arrays> {
        self.broadcast(Some(Instruction::Save));
        self.learner.save()
    }

    pub fn stop_all(&self) {
        self.broadcast(Some(Instruction::Stop));
    }

    fn advance_own(&mut self, pace: Pace, watch: &mut Stopwatch) -> Result<Update> {
        let Learner { algorithm, actor } = &mut self.learner;
        let update = algorithm.advance(actor, pace, watch)?.pooled(actor.communicator);
        watch.lap(Phase::Log);
        Ok(update)
    }

    /// Gives every rank the first rank's instruction, and any rank's request to stop.
    fn broadcast(&self, instruction: Option<Instruction>) -> Instruction {
        let signal = self.signals.stop().map(|stop| stop.signal);
        let said = self.learner.actor.communicator.gather((instruction, signal));
        for signal in said.iter().flat_map(|(_, signal)| *signal) {
            self.signals.pass_on(signal);
        }
        said[0].0.expect("the first rank's instruction")
    }
}

pub fn send_plan(
    Plan { config, progress, resumed, donor, .. }: &Plan,
    communicator: Communicator,
) -> Result<()> {
    if communicator != Communicator::SOLO {
        let resumed = resumed.as_ref().map(|Resumed { stored, arrays }| Checkpoint {
            config: stored.clone(),
            progress: Some(progress.clone()),
            arrays: arrays.clone(),
        });
        let [resumed, donor] =
            [resumed, donor.clone()].map(|it| it.map(Checkpoint::into_bytes).transpose());
        communicator.gather(SentPlan {
            config: serde_json::to_string(&config.to_whole_map())?,
            resumed: resumed?,
            donor: donor?,
        });
    }
    Ok(())
}

fn receive_plan(communicator: Communicator) -> Result<Plan> {
    let SentPlan { config, resumed, donor } =
        communicator.gather(SentPlan::default()).swap_remove(0);
    let [resumed, donor] =
        [resumed, donor].map(|it| it.as_deref().map(Checkpoint::parse).transpose());
    let (resumed, config) = (resumed?, Config::from_map(&serde_json::from_str(&config)?)?);
    Ok(Plan {
        place: Place::of_new_run(&config),
        progress: resumed.as_ref().and_then(|it| it.progress.clone()).unwrap_or_default(),
        resumed: resumed.map(|it| Resumed { stored: it.config, arrays: it.arrays }),
        donor: donor?,
        config,
    })
}

/// Tells the other ranks whether there is any training to do.
pub fn send_start(starts: bool, communicator: Communicator) {
    communicator.gather(starts);
}

/// The whole work of each rank but the first, which is to do as the first says.
pub fn follow(communicator: Communicator) -> Result<()> {
    let plan = receive_plan(communicator)?;
    let resources = Resources::find(&plan.config, communicator)?;
    check_memory(&plan.config, &resources)?;
    if !communicator.gather(false)[0] {
        return Ok(());
    }
    let (signals, platform) = (Signals::listen()?, resources.describe(&plan.config).platform());
    let mut ranks =
        DistributedTrainer::new(Learner::start(plan, &resources, platform)?.learner, signals);
    loop {
        match ranks.broadcast(None) {
            Instruction::Advance(pace) => {
                drop(ranks.advance_own(pace, &mut Stopwatch::start()).context(DIVERGED)?)
            }
            Instruction::Save => drop(ranks.learner.save().context(DIVERGED)?),
            Instruction::Stop => return Ok(()),
        }
    }
}
