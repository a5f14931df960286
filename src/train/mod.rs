//! A run of training, from its set-up to its last checkpoint.

pub mod bench;
mod claim;
mod crew;
mod keeper;
mod memory;
mod plan;
mod setup;
mod signals;
mod summary;
mod trainer;

use std::sync::Arc;

use anyhow::{Context, Result};

pub use crew::follow;
pub use memory::{check_memory, explain_panic};
pub use plan::{Plan, Start};
pub use setup::{Learner, Means};
pub use signals::Signals;
pub use summary::Summary;

use claim::Claim;
use crew::Crew;
use keeper::{Job, Keeper};
use trainer::Trainer;

use crate::phases::Stopwatch;
use crate::report::{self, RunFolder};
use crate::team::Team;
use crate::text;

const DIVERGED: &str =
    "training diverged, and the last checkpoint was left as it was (try a lower --lr)";

/// Leads `team`, and gives the exit status. If a signal cuts an update short, the process ends after
/// `conclude`.
pub fn train(
    plan: Plan,
    team: Team,
    conclude: impl Fn(&Summary) + Send + Sync + 'static,
) -> Result<u8> {
    let (config, resumed, conclude) = (&plan.config.clone(), &plan.resumed, Arc::new(conclude));
    config.experiment.check_team(team)?;
    crew::send_plan(&plan, team)?;
    let means = Means::find(config, team)?;
    check_memory(config, &means)?;
    let (compute, hardware) = (means.compute, means.describe(config));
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
        crew::send_start(false, team);
        return Ok(0);
    }

    // Declared first so that it outlives the keeper's last write.
    let _claim;
    let signals = Signals::listen()?;
    let mut keeper = Keeper::start(config, signals.clone(), conclude.clone())?;
    keeper.send(Job::Standby(None, unchanged))?;
    crew::send_start(true, team);
    let (learner, progress, notes) = Learner::start(plan, &means, hardware.platform())?;
    let mut crew = Crew::new(learner, signals.clone());

    _claim = Claim::take(config, is_new_run, crew.save().context(DIVERGED)?.byte_count())?;
    let folder = RunFolder::of(config);
    let logs = folder.open(config, &hardware, crew.learner.algorithm.statistics(), &progress)?;
    compute.fallback.into_iter().for_each(report::note);
    notes.into_iter().for_each(report::note);
    if let Some(asked) = config.machine.workers.filter(|&asked| asked > means.workers) {
        let cores = means.workers;
        report::note(format_args!(
            "note: --workers {asked} runs as {cores}, which is all the cores that paac may use"
        ));
    }
    report::note(format_args!(
        "training {} with {} and {} on {compute}, {} environments, {} workers{}; logs in {}",
        config.experiment.env,
        text::value_name(config.experiment.algo),
        text::value_name(config.experiment.arch()),
        config.experiment.environments,
        means.workers,
        if team == Team::SOLO {
            String::new()
        } else {
            format!(" on each of {} ranks", team.ranks)
        },
        folder.path.display()
    ));
    let summary =
        Trainer::new(config, compute, hardware, crew, progress, logs).run(&mut keeper, &signals)?;
    conclude(&summary);
    Ok(summary.exit_status())
}
