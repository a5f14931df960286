//! The runs and the scores that are compared: the flags that `plot` and `report` share.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use paac_atari::Game;
use serde_json::{Value, json};

use crate::analysis::{
    Comparison, Conditions, Published, Report, Request, Run, Source, as_sentence,
};
use crate::config::{self, parse};
use crate::sweep::game_sets;
use crate::{terminal, text};

#[derive(Args)]
pub struct ComparisonFlags {
    /// Run folders, folders of them, or checkpoints
    #[arg(value_name = "RUN", default_value = "runs")]
    runs: Vec<PathBuf>,

    /// Take only the runs of these games or sets of games, such as atari-5,Pong
    #[arg(long, value_name = "GAMES", value_delimiter = ',')]
    games: Vec<String>,

    /// Leave out the runs of these games or sets of games, such as those that you tuned on
    #[arg(long, value_name = "GAMES", value_delimiter = ',')]
    except_games: Vec<String>,

    /// Published agents to add, such as ppo_cleanrl,rainbow_dopamine; `paac report --published` lists them
    #[arg(long, value_name = "AGENTS", value_delimiter = ',')]
    pub compare: Vec<String>,

    /// Call a setting or a published agent by another name; it may be given for each
    #[arg(long, value_name = "OLD=NEW")]
    label: Vec<String>,

    #[command(flatten)]
    scores: ScoreFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Final scores")]
struct ScoreFlags {
    /// Which score of a run [default: evaluation if every run has one, or else training]
    #[arg(long, value_name = "SOURCE", ignore_case = true)]
    score: Option<Source>,

    /// Use the evaluations that always took the most likely action
    #[arg(long)]
    use_max: bool,

    /// Use the evaluations with this probability of a sticky action [default: as in training]
    #[arg(long, value_name = "X", value_parser = parse::number(0.0, 1.0))]
    sticky_probability: Option<f64>,

    /// Use the evaluations with these frames in a step, such as 4 or 2-4 [default: as in training]
    #[arg(long, value_name = "FRAMES", value_parser = frames)]
    frame_skip: Option<Value>,

    /// Use the evaluations with this frame limit [default: as in training]
    #[arg(long, value_name = "FRAMES", value_parser = parse::count::<u32>(10, 1_000_000_000))]
    frame_limit: Option<u32>,

    /// Use the evaluations that were given this --eval-epsilon
    #[arg(long, value_name = "X", value_parser = parse::number(0.0, 1.0))]
    eval_epsilon: Option<f64>,
}

impl ComparisonFlags {
    /// The runs' logs, and the published agents beside their training.
    pub fn of_training(&self) -> Result<(Comparison, Vec<Published>)> {
        ensure!(
            self.scores.score.is_none() && self.scores.request()?.protocol.is_empty(),
            "curves come from the logs of training; leave out the flags that choose final scores, or use --metric eval_score"
        );
        let comparison = self.comparison()?;
        let published = self.published(&comparison.conditions())?;
        Ok((comparison, published))
    }

    pub fn report(&self) -> Result<Report> {
        let request = self.scores.request()?;
        let mut report = Report::of(&self.comparison()?, &request)?;
        for agent in self.published(&report.conditions())? {
            report.compare_with(agent);
        }
        Ok(report)
    }

    fn runs(&self) -> Result<Vec<Run>> {
        let mut runs = Run::find_all(&self.runs)?;
        let (only, except) = (games(&self.games, &runs)?, games(&self.except_games, &runs)?);
        runs.retain(|run| {
            (only.is_empty() || only.contains(&run.game)) && !except.contains(&run.game)
        });
        ensure!(!runs.is_empty(), "--games and --except-games leave no run; name other games");
        Ok(runs)
    }

    fn comparison(&self) -> Result<Comparison> {
        let mut comparison = Comparison::of(self.runs()?);
        let settings = comparison.settings.iter().map(|setting| setting.name.as_str());
        let names = Vec::from_iter(settings.chain(self.agents()));
        for label in &self.label {
            names.iter().find(|name| new_name(name, label).is_some()).with_context(|| {
                let names = text::printable(&names.join(", "));
                format!(
                    "--label {label:?} renames nothing; write OLD=NEW, where OLD is one of {names}"
                )
            })?;
        }
        comparison.settings.iter_mut().for_each(|setting| self.rename(&mut setting.name));
        Ok(comparison)
    }

    fn published(&self, runs: &[Conditions]) -> Result<Vec<Published>> {
        let agents = self.agents().map(|name| Published::beside(name, runs));
        let mut agents = agents.collect::<Result<Vec<_>>>()?;
        agents.iter_mut().for_each(|agent| self.rename(&mut agent.name));
        Ok(agents)
    }

    fn agents(&self) -> impl Iterator<Item = &str> {
        self.compare.iter().map(|name| name.trim()).filter(|name| !name.is_empty())
    }

    fn rename(&self, name: &mut String) {
        if let Some(new) = self.label.iter().rev().find_map(|label| new_name(name, label)) {
            *name = text::printable(new);
        }
    }
}

impl ScoreFlags {
    fn request(&self) -> Result<Request> {
        let mut protocol = config::to_map(&json!({
            "use_max": self.use_max.then_some(true),
            "sticky_probability": self.sticky_probability,
            "frame_skip": self.frame_skip,
            "frame_limit": self.frame_limit,
            "eval_epsilon": self.eval_epsilon,
        }));
        protocol.retain(|_, value| !value.is_null());
        ensure!(
            protocol.is_empty() || self.score.is_none_or(|it| it == Source::Evaluation),
            "training has only its own protocol; leave out --score training, or the protocol's flags"
        );
        Ok(Request { source: self.score, protocol })
    }
}

/// The titles that `names` stand for. A misspelt one is refused, since it would choose nothing.
fn games(names: &[String], runs: &[Run]) -> Result<Vec<String>> {
    let of_runs = runs.iter().map(|run| run.game.clone());
    let titles = Vec::from_iter(of_runs.chain(Game::all().iter().map(Game::title)));
    let title = |name: String| {
        titles.iter().find(|it| it.eq_ignore_ascii_case(&name)).cloned().with_context(|| {
            let sets = game_sets::names();
            format!("no game is called {name:?}; write it as a report does, or name one of {sets}")
        })
    };
    names.iter().flat_map(|name| game_sets::expand(name.trim())).map(title).collect()
}

/// Prints the warnings, and then those notes that do not repeat one.
pub fn tell(warnings: &[String], notes: &[String]) {
    warnings.iter().for_each(|warning| terminal::note(format_args!("warning: {warning}")));
    let notes = notes.iter().filter(|&note| warnings.iter().all(|it| as_sentence(it) != *note));
    notes.for_each(|note| terminal::note(format_args!("note: {note}")));
}

/// Either name may hold a `=`, so a label is read by the old name that it starts with.
fn new_name<'a>(old: &str, label: &'a str) -> Option<&'a str> {
    label.strip_prefix(old)?.strip_prefix('=').filter(|new| !new.is_empty())
}

/// The given flags, under the keys that an evaluation's protocol has for them.
fn frames(text: &str) -> Result<Value, &'static str> {
    let range = |(least, most)| {
        Some(json!(format!("{} to {}", parse::whole_number(least)?, parse::whole_number(most)?)))
    };
    let frames = parse::whole_number(text).map(Value::from);
    frames
        .or_else(|| range(text.split_once('-')?))
        .ok_or("use a whole number, or a range such as 2-4")
}
