//! One run, as its folder or one of its checkpoints tells it.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use indicatif::HumanCount;
use paac_env::EnvId;
use serde_json::Value;

use super::Source;
use crate::checkpoint::{self, Change, Checkpoint, RECENT_EPISODES};
use crate::config::{self, Config, Schedule, SettingsMap, parse};
use crate::eval::{is_protocol_key, protocol};
use crate::run_folder::{Evaluation, GAMES, METRICS, OwnLoop, Remarks, RunFolder, Save, table};
use crate::score::{Ending, Score};
use crate::{files, text};

/// The share of a run's steps that [`Source::LateTraining`] covers.
const LATE_SHARE: f64 = 0.15;

pub struct Run {
    /// The name of the run's folder, made safe to print.
    pub name: String,
    /// This is `None` if a checkpoint was named and its folder was not found.
    pub folder: Option<RunFolder>,
    pub config: Config,
    /// The game's title.
    pub game: String,
    /// Every setting that bears on a score, but for the game and the seed.
    pub recipe: SettingsMap,
    /// The steps in the named checkpoint, or else in the last row of metrics.
    pub steps_done: u64,
    seconds_done: f64,
    /// The run's training budget in words. Runs with the same budget have the same words.
    pub budget: String,
    /// The steps at which a schedule that had begun was stretched to more steps.
    pub extended_at: Option<u64>,
    /// The checkpoint, if one was named.
    named: Option<Checkpoint>,
    /// The mean score in the last row of metrics.
    logged_score: Option<f64>,
    logged_strict_score: Option<f64>,
    /// The save whose evaluations count, if it is known.
    weights: Option<Save>,
}

/// The score that stands for a run in a report.
#[derive(Clone)]
pub struct FinalScore {
    pub score: Score,
    /// The steps of training behind it.
    pub steps: u64,
    pub evaluation_seeds: Vec<u64>,
}

/// Why a run's training went no further than its weights.
#[derive(PartialEq)]
enum End {
    Steps,
    Time,
    Target,
    /// The weights are an earlier save of a run that went on.
    EarlierSave,
    Unfinished,
}

/// A row of a run's log of episodes.
pub struct LoggedEpisode {
    /// The episode's value in the column that was asked for, such as its steps or seconds.
    pub when: Option<f64>,
    pub score: Score,
}

impl Run {
    /// Reads the runs at `paths`. Each is a run's folder, a folder of runs, or a run's name or
    /// checkpoint.
    pub fn find_all(paths: &[PathBuf]) -> Result<Vec<Self>> {
        let (mut runs, mut seen) = (Vec::new(), HashSet::new());
        for path in paths {
            for path in runs_at(&parse::expand_home(path))? {
                if seen.insert(files::absolute(&path)) {
                    let read = if path.is_dir() { Self::of_folder } else { Self::of_checkpoint };
                    runs.push(read(&path)?);
                }
            }
        }
        Ok(runs)
    }

    fn of_folder(path: &Path) -> Result<Self> {
        let folder = RunFolder::at(path);
        let config = folder
            .config()
            .with_context(|| format!("cannot read the run in {}", path.display()))?;
        let metrics =
            table::read(&path.join(METRICS), ["steps", "score_mean", "strict_score_mean"])?;
        let [steps_done, logged_score, logged_strict_score] =
            metrics.last().copied().unwrap_or_default();
        let times = config.run.time_limit().map(|_| table::read(&path.join(METRICS), ["seconds"]));
        let seconds_done = times.transpose()?.and_then(|rows| rows.last()?[0]);
        let Remarks { changes, own_loop, .. } = folder.remarks().unwrap_or_default();
        let mut run = Self {
            steps_done: steps_done.unwrap_or(0.0) as u64,
            seconds_done: seconds_done.unwrap_or(0.0),
            weights: folder.saves().and_then(|it| it.latest),
            logged_score,
            logged_strict_score,
            ..Self::new(&folder.name(), Some(folder), config, &changes)
        };
        own_loop.into_iter().for_each(|own_loop| run.take_recipe_of(own_loop));
        Ok(run.with_budget())
    }

    /// Puts the settings of another program's loop in the place of paac's, which that run never had.
    fn take_recipe_of(&mut self, OwnLoop { algo, hyperparameters }: OwnLoop) {
        let is_kept = |key: &str| {
            is_protocol_key(&self.config.experiment, key)
                || config::RunSettings::LIMIT_KEYS.contains(&key)
                || ["weights", "changes"].contains(&key)
        };
        for (_, value) in self.recipe.iter_mut().filter(|(key, _)| !is_kept(key)) {
            *value = Value::Null;
        }
        self.recipe.extend(hyperparameters.into_iter().filter(|(key, _)| !is_kept(key)));
        self.recipe.insert("algo".into(), algo.into());
    }

    fn of_checkpoint(file: &Path) -> Result<Self> {
        let name = text::printable(&file.to_string_lossy());
        let mut checkpoint = Checkpoint::load(file).map_err(|error| {
            let remedy = checkpoint::remedy(&error, file);
            let remedy = remedy.as_deref().unwrap_or("name a run's folder or checkpoint");
            anyhow!("cannot read {name}: {error:#}; {remedy}")
        })?;
        let progress = (checkpoint.progress.as_ref())
            .with_context(|| format!("{name} holds only an agent; score it with `paac eval`"))?;
        let (folder, steps) = (RunFolder::of(file, &checkpoint), progress.steps);
        let latest = folder.as_ref().and_then(|folder| folder.saves()?.latest);
        let name = folder.as_ref().map_or(name, RunFolder::name);
        let mut run = Self::new(&name, folder, checkpoint.config.clone(), &progress.changes);
        run.recipe["weights"] = match RunFolder::keeps(file) {
            true if file.ends_with("best.ot") => "best".into(),
            is_kept if is_kept || latest.is_some_and(|latest| latest.steps > steps) => {
                format!("step-{steps}").into()
            }
            _ => "final".into(),
        };
        run.seconds_done = progress.seconds;
        let weights = Some(Save { steps, weights: Some(checkpoint.weights_id()) });
        checkpoint.arrays.0.clear();
        let mut run =
            Self { steps_done: steps, weights, named: Some(checkpoint), ..run }.with_budget();
        // The best weights were chosen from the whole run.
        if let Some(folder) = run.folder.as_ref().filter(|_| run.recipe["weights"] == "best") {
            run.budget = Self::of_folder(&folder.path)?.budget;
        }
        Ok(run)
    }

    fn new(name: &str, folder: Option<RunFolder>, config: Config, changes: &[Change]) -> Self {
        let experiment = &config.experiment;
        let mut recipe = recipe_of(&config);
        let (of_steps, of_learning): (Vec<_>, Vec<_>) = changes
            .iter()
            .partition(|it| config::RunSettings::LIMIT_KEYS.contains(&&*it.difference.key));
        let midway = |Change { steps, difference }: &&Change| {
            let [from, to] = [&difference.from, &difference.to].map(config::plain);
            format!("{}:{from}->{to}@{steps}", difference.key)
        };
        let midway = of_learning.iter().map(midway).collect::<Vec<_>>().join(",");
        recipe.insert("changes".into(), Some(midway).filter(|it| !it.is_empty()).into());
        recipe.insert("weights".into(), "final".into());
        let follows_steps =
            experiment.lr_schedule == Schedule::Linear || experiment.algorithm.anneals();
        Self {
            name: text::printable(name),
            game: text::printable(&experiment.env.title()),
            extended_at: of_steps.first().filter(|_| follows_steps).map(|change| change.steps),
            folder,
            config,
            recipe,
            steps_done: 0,
            seconds_done: 0.0,
            budget: String::new(),
            named: None,
            logged_score: None,
            logged_strict_score: None,
            weights: None,
        }
    }

    fn end(&self) -> End {
        let limits = &self.config.run;
        let has_target = limits.target_score.is_some_and(|it| self.mean_for_target() >= Some(it));
        let ends = [
            (self.steps_done >= limits.steps, End::Steps),
            // The log rounds its seconds.
            (limits.is_out_of_time(self.seconds_done + 0.01), End::Time),
            (self.recipe["weights"] != "final", End::EarlierSave),
            (has_target, End::Target),
        ];
        ends.into_iter().find(|(holds, _)| *holds).map_or(End::Unfinished, |(_, end)| end)
    }

    pub fn is_unfinished(&self) -> bool {
        self.end() == End::Unfinished
    }

    /// Fills in the budget. A run overshoots its limit by part of an update, so the budget is the
    /// limit and not the steps done.
    fn with_budget(self) -> Self {
        let (limits, done) = (&self.config.run, HumanCount(self.steps_done));
        let budget = match self.end() {
            End::Steps => format!("{} steps", HumanCount(limits.steps)),
            End::Time if limits.cpu_time.is_some() => {
                format!("{} seconds of processor time", limits.cpu_time.unwrap_or_default())
            }
            End::Time => {
                let hardware =
                    self.folder.as_ref().and_then(RunFolder::remarks).map(|it| it.hardware);
                let threads = match hardware.and_then(|it| it["workers"].as_u64()) {
                    Some(1) => " on 1 thread".into(),
                    Some(count) => format!(" on {count} threads"),
                    None => String::new(),
                };
                format!("{} seconds{threads}", limits.time.unwrap_or_default())
            }
            End::Target => format!("{done} steps (ended by its target score)"),
            End::EarlierSave => format!("{done} steps"),
            End::Unfinished => format!("{done} steps (unfinished)"),
        };
        Self { budget, ..self }
    }

    /// Gives a setting's value, or null if the run lacks it, as a control task lacks Atari's
    /// settings.
    pub fn value_of(&self, key: &str) -> &Value {
        self.recipe.get(key).unwrap_or(&Value::Null)
    }

    /// Gives the mean that training compared with `--target-score`. Earlier releases logged and
    /// compared only the plain one.
    fn mean_for_target(&self) -> Option<f64> {
        match &self.named {
            Some(checkpoint) => Some(checkpoint.progress.as_ref()?.score(self.env())?.strict_mean),
            None => self.logged_strict_score.or(self.logged_score),
        }
    }

    pub fn env(&self) -> EnvId {
        self.config.experiment.env
    }

    /// The named columns of a log, up to its checkpoint if one was named.
    pub fn log<const N: usize>(
        &self,
        log: &str,
        names: [&str; N],
    ) -> Result<Vec<[Option<f64>; N]>> {
        assert_eq!(names[0], "steps");
        let path = self.folder.as_ref().map(|folder| folder.path.join(log));
        let path = path.filter(|path| path.exists());
        let mut rows = path.map_or(Ok(Vec::new()), |path| table::read(&path, names))?;
        rows.retain(|row| self.named.is_none() || row[0] <= Some(self.steps_done as f64));
        Ok(rows)
    }

    pub fn columns_of(&self, log: &str) -> Vec<String> {
        self.folder.iter().flat_map(|folder| table::columns(&folder.path.join(log))).collect()
    }

    /// Gives each episode in its log, with its value in the column `when`.
    pub fn episodes(&self, when: &str) -> Result<Vec<LoggedEpisode>> {
        let episode = |[_, when, score, cut_short, stalled]: [Option<f64>; 5]| {
            let stalled = stalled.map(|it| it == 1.0);
            let ending = Ending { score: score?, cut_short: cut_short == Some(1.0), stalled };
            Some(LoggedEpisode { when, score: ending.counted(self.env()) })
        };
        let rows = self.log(GAMES, ["steps", when, "score", "cut_short", "stalled"])?;
        Ok(rows.into_iter().filter_map(episode).collect())
    }

    /// Gives the score of its last episodes in training, if any has ended.
    pub fn training_score(&self, source: Source) -> Result<Option<FinalScore>> {
        let score = match self.named.as_ref().and_then(|it| it.progress.as_ref()) {
            _ if source == Source::LateTraining => self.late_training_score()?,
            Some(progress) => progress.score(self.env()),
            None => self.logged_training_score()?,
        };
        let steps = self.steps_done;
        Ok(score.map(|score| FinalScore { score, steps, evaluation_seeds: Vec::new() }))
    }

    fn late_training_score(&self) -> Result<Option<Score>> {
        let end = self.steps_done as f64;
        let is_late = |steps: f64| steps > end - LATE_SHARE * end && steps <= end;
        let late = self.episodes("steps")?.into_iter().filter(|it| it.when.is_some_and(is_late));
        Ok(Score::pooled(&Vec::from_iter(late.map(|it| it.score))))
    }

    /// Takes the mean scores from the metrics, since the log of episodes may lack rows.
    fn logged_training_score(&self) -> Result<Option<Score>> {
        let Some(mean) = self.logged_score else { return Ok(None) };
        let episodes = self.episodes("steps")?.into_iter().rev();
        let recent =
            episodes.filter(|it| it.when <= Some(self.steps_done as f64)).take(RECENT_EPISODES);
        let recent = Score::pooled(&Vec::from_iter(recent.map(|it| it.score)));
        let lost = recent.map_or(0.0, |it| it.mean - it.strict_mean);
        let strict_mean = self.logged_strict_score.unwrap_or(mean - lost);
        Ok(Some(Score {
            mean,
            strict_mean,
            counts: recent.map(|it| it.counts).unwrap_or_default(),
        }))
    }

    /// Gives the saved evaluations of the run's weights, under any protocol.
    pub fn evaluations(&self) -> Result<Vec<Evaluation>> {
        let mut all = self.folder.as_ref().map_or(Ok(Vec::new()), RunFolder::evaluations)?;
        // A kill can leave a folder's record one save behind its checkpoint.
        let newest = all.iter().map(|it| it.trained_steps).max().unwrap_or(0);
        let Save { steps, weights } = match self.weights.clone() {
            Some(known) if self.named.is_some() || known.steps >= newest => known,
            older => Save {
                steps: newest.max(older.map_or(self.steps_done, |it| it.steps)),
                weights: None,
            },
        };
        all.retain(|evaluation| evaluation.is_of(steps, weights.as_deref()));
        Ok(all)
    }

    pub fn human_normalized(&self, score: f64) -> Option<f64> {
        self.config.experiment.env.human_normalized(score)
    }
}

/// Gives the settings that bear on a score. Unused ones are null, so that the defaults of other
/// algorithms do not make runs differ.
pub fn recipe_of(config: &Config) -> SettingsMap {
    let (experiment, idle) = (&config.experiment, config.idle_keys());
    let mut recipe = config::to_map(experiment);
    let settings = config::to_map(config);
    let of_others = config::all_keys().filter(|key| !settings.contains_key(*key));
    recipe.extend(of_others.map(|key| (key.to_owned(), Value::Null)));
    recipe.retain(|key, _| !["env", config::RECORD_KEY, "seed"].contains(&key.as_str()));
    recipe.extend(protocol(experiment));
    for (key, value) in &mut recipe {
        if !experiment.uses(key) || idle.iter().any(|idle| idle.key == key) {
            *value = Value::Null;
        }
    }
    recipe.insert("steps".into(), config.run.step_limit().into());
    recipe.insert("time".into(), config.run.time.into());
    recipe.insert("cpu_time".into(), config.run.cpu_time.into());
    recipe
}

/// The folders of the runs that `path` stands for, or else the checkpoint that it is.
fn runs_at(path: &Path) -> Result<Vec<PathBuf>> {
    let named = Path::new("runs").join(path);
    let is_checkpoint = || path.extension() == Some("ot".as_ref()) || !RunFolder::is_run(&named);
    if RunFolder::is_run(path) || path.is_file() && is_checkpoint() {
        return Ok(vec![path.into()]);
    }
    let inside = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut folders: Vec<_> = inside.filter(|path| RunFolder::is_run(path)).collect();
    folders.sort();
    if folders.is_empty() && RunFolder::is_run(&named) {
        folders.push(named);
    }
    ensure!(
        !folders.is_empty(),
        "{} {}; name a folder that `paac train` wrote, such as runs/paac, or one that holds several",
        text::printable(&path.to_string_lossy()),
        if path.exists() { "holds no run" } else { "does not exist" }
    );
    Ok(folders)
}
