//! A run of training, from its set-up to its last checkpoint. A [`Plan`] says what a command asks
//! for, a [`Learner`] is built from it, and `trainer.rs` has the loop.

mod banner;
pub mod bench;
mod distributed;
mod lock;
mod memory;
mod own_loop;
mod place;
mod plan;
mod setup;
mod signals;
mod summary;
mod trainer;
mod writer;

use std::env;
use std::sync::Arc;

use anyhow::{Context, Error, Result};
use paac_env::gymnasium::EnvironmentFault;

pub use distributed::follow;
pub use memory::{USE_LESS_MEMORY, check_memory, check_memory_of_environments, explain_panic};
pub use own_loop::OwnLoopLog;
pub use plan::{Plan, Start, is_finished};
pub use setup::{Learner, Resources};
pub use signals::{Signals, terminate};
pub use summary::Summary;

use distributed::DistributedTrainer;
use lock::RunLock;
use place::Past;
use setup::Started;
use trainer::Trainer;
use writer::{CheckpointWriter, Job, Occasion};

use crate::checkpoint::Checkpoint;
use crate::distributed::Communicator;
use crate::phases::Stopwatch;
use crate::{pages, terminal};

const DIVERGED: &str =
    "training diverged, and the last checkpoint was left as it was (try a lower --lr)";

fn failed_update(error: Error) -> Error {
    let stopped = "training stopped, and the last checkpoint was left as it was";
    let context = if error.is::<EnvironmentFault>() { stopped } else { DIVERGED };
    error.context(context)
}

/// Leads `communicator`, and gives the exit status. If a signal cuts an update short, the process ends after
/// `conclude`. A run inside another program leaves the signals to that host.
pub fn train(
    plan: Plan,
    communicator: Communicator,
    conclude: impl Fn(&Summary) + Send + Sync + 'static,
) -> Result<u8> {
    let (config, place, conclude) = (&plan.config.clone(), &plan.place.clone(), Arc::new(conclude));
    config.experiment.check_ranks(communicator)?;
    distributed::send_plan(&plan, communicator)?;
    let resources = Resources::find(config, communicator)?;
    check_memory(config, &resources)?;
    let (compute, hardware) = (resources.compute, resources.describe(config));
    let (file, so_far) = (config.run.checkpoint.display(), &plan.progress);
    let unchanged = Summary::new(config, so_far, so_far.steps, &Stopwatch::start(), &hardware);
    if is_finished(config, so_far) {
        terminal::note(match so_far.steps {
            steps if steps >= config.run.steps => {
                format!("{file} has had its {steps} steps; a larger --steps trains it further")
            }
            _ if config.run.is_out_of_time(so_far.seconds) => {
                let flag = config.run.time_flag();
                format!("{file} has had its time; a longer {flag} trains it further")
            }
            _ => {
                format!("{file} has reached its target; a higher --target-score trains it further")
            }
        });
        conclude(&unchanged);
        distributed::send_start(false, communicator);
        return Ok(0);
    }

    // Declared first so that it outlives the writer's last write.
    let lock;
    let signals = Signals::listen()?;
    // A user's environment may be in another working folder just as the writer saves.
    let root =
        resources.factory.capabilities().runs_user_code.then(env::current_dir).transpose()?;
    let mut writer = CheckpointWriter::start(
        root.unwrap_or_default(),
        &place.folder,
        signals.clone(),
        conclude.clone(),
    )?;
    writer.send(Job::Standby(None, unchanged))?;
    distributed::send_start(true, communicator);
    let Started { learner, progress, notes } =
        Learner::start(plan, &resources, hardware.platform())?;
    let mut ranks = DistributedTrainer::new(learner, signals.clone());

    let (folder, arrays) = (&place.folder, ranks.save().context(DIVERGED)?);
    lock = RunLock::take(config, place, arrays.byte_count())?;
    let history = lock.prepare(config, place, progress.steps)?;
    if let Past::Parent(parent) = &place.past {
        folder.inherit(parent, progress.steps, &pages::listed(&arrays))?;
    }
    let statistics = ranks.learner.algorithm.statistics();
    let logs = folder.open(config, &hardware, statistics, &progress, history)?;
    // A branch is saved at once, so that a kill does not leave its folder without a checkpoint.
    let first = Checkpoint { config: config.clone(), progress: Some(progress.clone()), arrays };
    if let Some(first) = Some(first).filter(|_| place.is_branch()) {
        writer.send(Job::Save(first, Occasion::default()))?;
        let summary =
            Summary::new(config, &progress, progress.steps, &Stopwatch::start(), &hardware);
        writer.send(Job::Standby(None, summary))?;
    }
    compute.fallback.into_iter().for_each(terminal::note);
    notes.into_iter().chain(banner::lines(config, place, &resources)).for_each(terminal::note);
    let summary = Trainer::new(config, compute, hardware, ranks, progress, logs)
        .run(&mut writer, &signals)?;
    conclude(&summary);
    Ok(summary.exit_status())
}
