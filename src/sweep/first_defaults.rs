//! A sweep that an earlier release began goes on under that release's defaults and built-in configs.
//! Otherwise the seeds of one setting would be runs of two recipes.

use std::collections::HashMap;
use std::mem::discriminant;
use std::path::Path;

use anyhow::Result;
use paac_env::Shape;

use super::PlannedRun;
use crate::checkpoint::Checkpoint;
use crate::config::{self, Config, SettingsMap};

/// Whether this checkpoint's run began when a setting's config overrode the keys of `common`.
pub(super) fn predates_ranks(checkpoint: &Path) -> bool {
    let progress = Checkpoint::peek(checkpoint).ok().and_then(|it| it.progress);
    progress.is_some_and(|progress| !progress.origin.has_keys_over_configs)
}

/// Gives each run the defaults with which its setting began on its kind of environment.
pub(super) fn apply(runs: &mut [PlannedRun]) -> Result<()> {
    let group = |run: &PlannedRun| {
        let experiment = &run.config.experiment;
        (run.setting, discriminant(&experiment.env), experiment.shape() == Shape::SCREEN)
    };
    let mut first_defaults = HashMap::new();
    for run in runs.iter() {
        let found: &mut Option<SettingsMap> = first_defaults.entry(group(run)).or_default();
        *found = found.take().or_else(|| changed_defaults(run));
    }
    for run in runs {
        if let Some(defaults) = first_defaults[&group(run)].clone().filter(|it| !it.is_empty()) {
            run.given.add_checked(defaults);
            run.config.experiment = Config::of_new_run(&run.given.merged()?)?.experiment;
        }
    }
    Ok(())
}

/// The stored learning settings that the run would not have if it began today. It is `None` unless the
/// sweep's own settings resume the run.
fn changed_defaults(run: &PlannedRun) -> Option<SettingsMap> {
    let Checkpoint { config, progress, .. } = Checkpoint::peek(&run.config.run.checkpoint).ok()?;
    let origin = progress?.origin;
    let mut stored = origin.resume(&config, &run.given, false).ok()?.ok()?.to_whole_map();
    let (today, learning) = (run.config.to_whole_map(), config::to_map(&config.experiment));
    // A migrated value may suit only this run's game.
    stored.retain(|key, value| {
        learning.contains_key(key)
            && key != config::RECORD_KEY
            && today.get(key) != Some(value)
            && !origin.migrated.contains_key(key)
    });
    Some(stored)
}
