//! A run of training, from its set-up to its last checkpoint.

mod claim;
mod keeper;
mod plan;
mod setup;
mod signals;
mod summary;
mod trainer;

use std::sync::Arc;

use anyhow::{Context, Result};

pub use plan::{Plan, Start};
pub use setup::Learner;
pub use signals::Signals;
pub use summary::Summary;

use claim::Claim;
use keeper::{Job, Keeper};
use trainer::Trainer;

use crate::phases::Stopwatch;
use crate::report::{self, Hardware, RunFolder};
use crate::text;

const DIVERGED: &str =
    "training diverged, and the last checkpoint was left as it was (try a lower --lr)";

/// Gives the exit status. If a signal cuts an update short, the process ends after `conclude`.
pub fn train(plan: Plan, conclude: impl Fn(&Summary) + Send + Sync + 'static) -> Result<u8> {
    let (config, resumed, conclude) = (&plan.config, plan.resumed, Arc::new(conclude));
    let compute = config.machine.compute(config.experiment.arch())?;
    let world = config.experiment.world(&config.machine)?;
    setup::check_memory(config, &world, compute)?;
    let hardware = Hardware::describe(compute, world.emulator(), config.machine.workers());
    let (file, is_new_run) = (config.run.checkpoint.display(), resumed.is_none());
    let so_far = resumed.as_ref().map(|resumed| resumed.progress.clone()).unwrap_or_default();
    let unchanged = Summary::new(&so_far, so_far.steps, &Stopwatch::start(), &hardware);
    if so_far.steps >= config.run.steps || so_far.has_reached(config.run.target_score) {
        report::note(match so_far.steps {
            steps if steps >= config.run.steps => {
                format!("{file} has had its {steps} steps; a larger --steps trains it further")
            }
            _ => {
                format!("{file} has reached its target; a higher --target-score trains it further")
            }
        });
        conclude(&unchanged);
        return Ok(0);
    }

    // Declared first so that it outlives the keeper's last write.
    let _claim;
    let signals = Signals::listen()?;
    let mut keeper = Keeper::start(config, signals.clone(), conclude.clone())?;
    keeper.send(Job::Standby(None, unchanged))?;
    let mut learner = Learner::new(config, &world, compute, so_far.updates)?;
    let (progress, notes) = match resumed {
        None => setup::begin(&mut learner, config, hardware.platform(), plan.donor)?,
        Some(resumed) => setup::resume(&mut learner, config, hardware.platform(), resumed)
            .with_context(|| {
                format!("cannot resume from {file} (add --fresh to set it aside and start again)")
            })?,
    };

    _claim = Claim::take(config, is_new_run, learner.save().context(DIVERGED)?.byte_count())?;
    let folder = RunFolder::of(config);
    let logs = folder.open(config, &hardware, learner.algorithm.statistics(), &progress)?;
    compute.fallback.into_iter().for_each(report::note);
    notes.into_iter().for_each(report::note);
    report::note(format_args!(
        "training {} with {} and {} on {compute}, {} environments, {} workers; logs in {}",
        config.experiment.env,
        text::value_name(config.experiment.algo),
        text::value_name(config.experiment.arch()),
        config.experiment.environments,
        config.machine.workers(),
        folder.path.display()
    ));
    let summary = Trainer::new(config, compute, hardware, learner, progress, logs)
        .run(&mut keeper, &signals)?;
    conclude(&summary);
    Ok(summary.exit_status())
}
