use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use indicatif::{FormattedDuration, HumanCount};
use serde::Serialize;

use super::agent;
use crate::checkpoint::{Change, Checkpoint, RecentScore};
use crate::config::{self, SettingsMap};
use crate::run_folder::RunFolder;
use crate::{eval, score, terminal, text};

/// The JSON has a longer value of the protocol whole.
const LONGEST_VALUE: usize = 160;

#[derive(Args)]
pub struct Flags {
    /// A checkpoint, or a run's folder
    #[arg(default_value = "paac.ot", value_parser = agent::parser())]
    file: PathBuf,

    /// Print one line of JSON instead
    #[arg(long)]
    json: bool,
}

/// The output of `--json`.
#[derive(Serialize)]
struct Info {
    env: String,
    actions: usize,
    parameters: u64,
    protocol: SettingsMap,
    weights: String,
    /// The run's folder, if that is found.
    folder: Option<String>,
    /// A file that holds only an agent has none.
    progress: Option<ProgressInfo>,
    config: SettingsMap,
}

#[derive(Serialize)]
struct ProgressInfo {
    steps: u64,
    updates: u64,
    games: u64,
    seconds: f64,
    #[serde(flatten)]
    recent: RecentScore,
    changes: Vec<Change>,
}

impl Flags {
    pub fn run(self) -> Result<()> {
        let checkpoint = agent::load(&self.file, "name")?;
        let info = Info::of(&checkpoint);
        if self.json {
            return Ok(terminal::try_print(serde_json::to_string(&info)?)?);
        }
        for (title, line) in info.lines(&checkpoint) {
            let (heading, line) = (format!("{title:<10}"), text::printable(&line));
            match title {
                "command" => terminal::try_print(heading + &line)?,
                _ => terminal::say_beside(&heading, line)?,
            }
        }
        Ok(())
    }
}

impl Info {
    fn of(checkpoint: &Checkpoint) -> Self {
        let Checkpoint { config, progress, arrays } = checkpoint;
        let folder = RunFolder::of(&config.run.checkpoint, checkpoint);
        let weights = arrays.0.iter().filter(|(name, _)| {
            name.starts_with("model.") && (name.ends_with(".weight") || name.ends_with(".bias"))
        });
        Self {
            env: config.experiment.env.to_string(),
            actions: config.experiment.network().actions,
            parameters: weights
                .map(|(_, array)| array.shape().iter().product::<usize>() as u64)
                .sum(),
            protocol: eval::protocol(&config.experiment),
            weights: checkpoint.weights_id(),
            folder: folder.map(|folder| folder.path.to_string_lossy().into()),
            progress: progress.as_ref().map(|progress| ProgressInfo {
                steps: progress.steps,
                updates: progress.updates,
                games: progress.games,
                seconds: progress.seconds,
                recent: RecentScore::of(progress, config.experiment.env),
                changes: progress.changes.clone(),
            }),
            config: config.to_map(),
        }
    }

    fn lines(&self, Checkpoint { config, .. }: &Checkpoint) -> Vec<(&str, String)> {
        let rules = self.protocol.iter().filter(|(_, value)| !value.is_null());
        let short = |value| text::shortened(&config::plain(value), LONGEST_VALUE);
        let rules: Vec<_> = rules.map(|(key, value)| format!("{key} {}", short(value))).collect();
        let core = if config.experiment.network().lstm { " with an LSTM" } else { "" };
        let arch = text::value_name(config.experiment.arch()) + core;
        let actions = match config.experiment.action_space() {
            space if space.is_discrete() => format!("{} actions", self.actions),
            space => format!("{} actions of size {}", space.kind(), space.dimensions()),
        };
        let mut lines = vec![
            ("game", format!("{}, {actions}", self.env)),
            ("protocol", rules.join(", ")),
            ("network", format!("{arch}, {} parameters", HumanCount(self.parameters))),
        ];
        lines.retain(|(_, line)| !line.is_empty());
        let Some(progress) = &self.progress else {
            lines.push(("training", "none to resume: the file holds only an agent".into()));
            return lines;
        };
        let [steps, updates, games] =
            [progress.steps, progress.updates, progress.games].map(HumanCount);
        let (unit, planned) =
            (if config.run.time_limit().is_some() { " steps" } else { "" }, config.run.length());
        let time = std::time::Duration::try_from_secs_f64(progress.seconds).unwrap_or_default();
        let time = FormattedDuration(time);
        lines.push((
            "training",
            format!("{steps}{unit} of {planned}, {updates} updates, {games} episodes, {time}"),
        ));
        let RecentScore { score, idle_share, .. } = progress.recent;
        let idle =
            score::idle_words(idle_share).map(|it| format!(", with {it}")).unwrap_or_default();
        lines.extend(
            score.map(|score| ("score", format!("{score} over its recent episodes{idle}"))),
        );
        lines.extend(progress.changes.iter().map(|Change { steps, difference }| {
            ("change", format!("at step {}, {}", HumanCount(*steps), difference.as_change()))
        }));
        lines.extend(self.folder.clone().map(|folder| ("folder", folder)));
        lines.push(("command", format!("paac train {}", config.to_flags())));
        lines
    }
}
