//! What a command asks for: a new run, or its checkpoint's run under some settings, or a branch.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};

use super::lock;
use super::place::Place;
use crate::checkpoint::{self, Change, Checkpoint, Progress};
use crate::config::{self, Config, Difference, Given, Origin, Refusal, RunSettings, SettingsMap};
use crate::run_folder::RunFolder;
use crate::settings::Role;
use crate::{files, text};
use paac_env::gymnasium::GymnasiumId;
use paac_nn::Arrays;

#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    /// Resume if there is a checkpoint, which must be of the same experiment.
    Either,
    Fresh,
    Resume,
}

pub struct Plan {
    pub config: Config,
    pub(super) place: Place,
    /// The run's progress, with this start's id and its changes of settings.
    pub(super) progress: Progress,
    pub(super) resumed: Option<Resumed>,
    /// For a new run, the checkpoint of `--init-from`.
    pub(super) donor: Option<Checkpoint>,
}

pub struct Resumed {
    /// The stored settings, whose `checkpoint` is the file that was read.
    pub stored: Config,
    pub arrays: Arrays,
}

impl Plan {
    /// Changes no file.
    pub fn make(given: &Given, start: Start) -> Result<Self> {
        let mut map = given.merged()?;
        let named = Config::parse(&map)?;
        named.experiment.env.gymnasium().map(GymnasiumId::import).transpose()?;
        let mut file = named.run.checkpoint;
        if file.is_dir() {
            let folder = file.display();
            ensure!(
                RunFolder::is_run(&file) && start != Start::Fresh,
                "{folder} is a folder; give --checkpoint a file, such as paac.ot"
            );
            file = RunFolder::at(&file).find_checkpoint()?;
        }
        let plan = if start == Start::Fresh || !file.exists() {
            let name = file.display();
            ensure!(start != Start::Resume, "there is no {name}; leave out --resume to start it");
            ensure!(
                !RunFolder::keeps(&file),
                "{name} is a name that its folder's run keeps; give --checkpoint another"
            );
            Self::new_run(&map, Origin::new(given))?
        } else {
            map.insert("checkpoint".into(), file.to_string_lossy().into());
            Self::go_on(&file, given, &map, start)?
        };
        given.check_names(&plan.config)?;
        lock::check_free(&plan.config, &plan.place)?;
        Ok(plan)
    }

    fn new_run(given: &SettingsMap, origin: Origin) -> Result<Self> {
        let (config, donor) = match Config::parse(given)?.experiment.shared.init_from {
            Some(path) => with_donor(given, &path).map(|(config, donor)| (config, Some(donor)))?,
            None => (Config::of_new_run(given)?, None),
        };
        let place = Place::of_new_run(&config);
        Ok(Self { config, place, progress: Progress::new(origin), resumed: None, donor })
    }

    /// `map` is `given` as a new run would take it, for the advice to start anew.
    fn go_on(file: &Path, given: &Given, map: &SettingsMap, start: Start) -> Result<Self> {
        let name = file.display();
        let checkpoint = Checkpoint::load(file).map_err(|error| {
            let remedy = checkpoint::remedy(&error, file).unwrap_or_else(|| start_anew(map, None));
            anyhow!("cannot resume from {name}: {error:#}; {remedy}")
        })?;
        let folder = RunFolder::of(file, &checkpoint);
        let Checkpoint { config: mut stored, progress, arrays } = checkpoint;
        let Some(mut progress) = progress else {
            let [word, env] = [name.to_string(), stored.experiment.env.to_string()];
            let [word, env] = [word, env].map(|it| text::shell_word(&it));
            let new = files::with_stem_suffix(file, "-tuned");
            let new = text::shell_word(&new.to_string_lossy());
            bail!(
                "{name} holds only an agent, and no run to resume; train on from its weights with: paac train --env {env} --init-from {word} --checkpoint {new}"
            )
        };
        stored.run.checkpoint = file.into();
        let mut resumed = progress.origin.resume(&stored, given, start == Start::Resume)?;
        if let Ok(config) = &mut resumed {
            let differences = config.experiment.renew_record()?;
            if !differences.is_empty() && start != Start::Resume {
                resumed = Err(Refusal { differences, can_change: true });
            }
        }
        let mut config = match resumed {
            Ok(config) => config,
            Err(Refusal { differences, can_change }) => {
                let list: Vec<_> = differences.iter().map(Difference::to_string).collect();
                let apply =
                    if can_change { "add --resume to go on under the given flags, " } else { "" };
                let anew = start_anew(map, Some(&stored).filter(|_| start == Start::Resume));
                bail!("{name} holds another experiment ({}); {apply}{anew}", list.join("; "));
            }
        };
        config.run.checkpoint = file.into();

        if RunFolder::keeps(file)
            && let Some(branch) = earlier_branch(file, &progress, &config)
        {
            return Self::go_on(&branch, given, map, start);
        }
        let place = match is_finished(&config, &progress) {
            true => Place::unchanged(folder, &config),
            false => Place::of_resumed_run(folder, &stored, &mut config, &progress)?,
        };
        if place.is_branch() {
            progress.begin_branch();
        }
        progress.begin_start();
        let mut differences = config.experiment.changes_from(&stored.experiment);
        let of_run = config::differences(&stored.run, &config.run);
        differences
            .extend(of_run.into_iter().filter(|it| RunSettings::LIMIT_KEYS.contains(&&*it.key)));
        let steps = progress.steps;
        let changes = differences.into_iter().map(|difference| Change { steps, difference });
        progress.changes.extend(changes);
        Ok(Self { config, place, progress, resumed: Some(Resumed { stored, arrays }), donor: None })
    }
}

pub fn is_finished(config: &Config, progress: &Progress) -> bool {
    progress.steps >= config.run.steps
        || config.run.is_out_of_time(progress.seconds)
        || progress.has_reached(config.experiment.env, config.run.target_score)
}

/// The checkpoint of the branch that the same command started from the kept checkpoint in `file`.
fn earlier_branch(file: &Path, progress: &Progress, config: &Config) -> Option<PathBuf> {
    let is_the_same = |branch: &PathBuf| {
        Checkpoint::peek(branch).is_ok_and(|Checkpoint { config: theirs, .. }| {
            theirs.run.experiment_name == config.run.experiment_name
                && theirs.experiment.changes_from(&config.experiment).is_empty()
        })
    };
    let parent = RunFolder::at(files::parent(&files::absolute(file)));
    parent.branches_at(&progress.as_branch_point()).into_iter().find(is_the_same)
}

/// The config of a new run that starts from the weights in `path`, and that checkpoint.
fn with_donor(given: &SettingsMap, path: &Path) -> Result<(Config, Checkpoint)> {
    let file = path.display();
    let donor = Checkpoint::load(path).map_err(|error| {
        let remedy = checkpoint::remedy(&error, path);
        let remedy = remedy.as_deref().unwrap_or("give --init-from a checkpoint");
        anyhow!("cannot read {file}: {error:#}; {remedy}")
    })?;
    let given = &config::with_record(given)?;
    let (ours, theirs) = (Config::parse(given)?.experiment, &donor.config.experiment);
    ensure!(
        ours.shape() == theirs.shape(),
        "{file} was trained on {}, which is observed otherwise than {}; give --init-from another file",
        theirs.env,
        ours.env
    );
    let mut map = donor.config.to_whole_map();
    map.retain(|key, _| theirs.role_of(key) == Role::Network && ours.uses(key));
    map.extend(given.clone());
    let config = Config::from_map(&map)?;
    let mut differences = config::differences(theirs, &config.experiment).into_iter();
    if let Some(clash) = differences.find(|it| ["arch", "normalize_inputs"].contains(&&*it.key)) {
        bail!("{file} has {clash}; leave that flag out, or --init-from");
    }
    Ok((config, donor))
}

/// The advice to start the experiment that is `given`, over any `inherited` settings that fit.
fn start_anew(given: &SettingsMap, inherited: Option<&Config>) -> String {
    let over_inherited = inherited.and_then(|stored| stored.overridden_by(given).ok());
    let config = over_inherited.map_or_else(|| Config::of_new_run(given), Ok);
    let Ok(config) = config.or_else(|_| Config::parse(given)) else {
        return "add --fresh to set it aside".into();
    };
    if config.experiment.env.gymnasium().is_some_and(GymnasiumId::is_anonymous) {
        return "add --fresh to set it aside, or choose another --checkpoint".into();
    }
    let is_kept = RunFolder::keeps(&config.run.checkpoint);
    let first = if is_kept { "paac.ot".into() } else { config.run.checkpoint.clone() };
    let renamed = |number: u32| {
        let mut new = config.clone();
        new.run.checkpoint = files::with_stem_suffix(&first, &format!("-{number}"));
        new.run.experiment_name =
            config.run.experiment_name.as_ref().map(|name| format!("{name}-{number}"));
        new
    };
    let is_free = |new: &Config| {
        !new.run.checkpoint.exists() && !RunFolder::named(&new.run.name()).path.exists()
    };
    let flags = (2..).map(renamed).find(is_free).expect("a free name").to_flags();
    let fresh = if is_kept { "" } else { "add --fresh to set it aside, or " };
    format!("{fresh}start a new run with: paac train {flags}")
}
