//! A report's cells and notes, as a person reads them in any format.

use std::collections::BTreeSet;
use std::iter::once;

use indicatif::HumanCount;

use super::aggregates::NAMES;
use super::published::Published;
use super::scores::{GameScores, Improvement, RunScore, SettingScores};
use super::statistics::{ENOUGH_SEEDS, Estimate};
use super::{Report, Source, group_by, settings, short_number, some_of};
use crate::eval::protocol_in_words;

/// It has a column for each setting, and then for each published agent.
pub struct Table {
    pub columns: Vec<String>,
    /// A cell holds a score, and that in per cent of human.
    pub games: Vec<Row<[String; 2]>>,
    pub aggregates: Vec<Row<String>>,
    pub notes: Vec<String>,
}

pub struct Row<Cell> {
    pub title: String,
    pub cells: Vec<Cell>,
}

impl Report {
    pub fn table(&self) -> Table {
        let (columns, aggregates): (_, Vec<_>) = self.aggregates().into_iter().unzip();
        let of_game = |title: &String| {
            let settings = self.settings.iter().map(|setting| setting.game(title).map(game_cells));
            let published = self.published.iter().map(|agent| {
                agent
                    .score_on(title)
                    .map(|it| [format!("{:.1}", it.score), percent(it.human_normalized_score)])
            });
            let cells = settings.chain(published).map(Option::unwrap_or_default).collect();
            Row { title: title.clone(), cells }
        };
        let of_aggregate = |(at, (_, title)): (usize, (&str, &str))| {
            let cell = |column: usize| {
                let mark = self.settings.get(column).map_or("", |it| mark(it.normalized_games()));
                Some(estimate_cell(aggregates[column]?.all()[at]?) + mark)
            };
            let cells =
                Vec::from_iter((0..aggregates.len()).map(|it| cell(it).unwrap_or_default()));
            cells.iter().any(|cell| !cell.is_empty()).then(|| Row { title: title.into(), cells })
        };
        let titles = BTreeSet::from_iter(self.games().map(|game| &game.game));
        Table {
            columns,
            games: titles.into_iter().map(of_game).collect(),
            aggregates: NAMES.into_iter().enumerate().filter_map(of_aggregate).collect(),
            notes: self.notes(),
        }
    }

    fn notes(&self) -> Vec<String> {
        let source = match self.score_source {
            Source::Evaluation => "evaluation",
            Source::Training => "training (each run's last 100 episodes)",
        };
        let range = |of: fn(&RunScore) -> u64| {
            let all = || self.games().flat_map(|game| &game.runs).map(of);
            let [least, most] = [all().min(), all().max()].map(|it| HumanCount(it.unwrap_or(0)));
            if least.0 == most.0 { least.to_string() } else { format!("{least} to {most}") }
        };
        let (episodes, steps) = (range(|run| run.episodes), range(|run| run.steps));
        let mut notes = vec![
            format!("Scores are from {source}: mean ± sample standard deviation (runs)."),
            format!("Episodes a run: {episodes}. Steps of training: {steps}."),
        ];
        notes.extend(self.protocols());
        let cut = self.games().filter(|game| game.cut_short() > 0).map(|game| {
            let episodes: u64 = game.runs.iter().map(|run| run.episodes).sum();
            format!("{} of {episodes} in {}", game.cut_short(), game.game)
        });
        let cut = cut.collect::<Vec<_>>().join(", ");
        if !cut.is_empty() {
            notes.push(format!("* The frame limit ended episodes, and not the game: {cut}."));
        }
        for Improvement { setting, over, probability } in &self.improvements {
            let probability = estimate_cell(*probability);
            notes.push(format!(
                "Probability of improvement of {setting} over {over}, in per cent: {probability}."
            ));
        }
        let means = || self.settings.iter().flat_map(|it| &it.human_normalized).map(|all| all.mean);
        if means().any(|mean| mean.interval.is_some()) {
            let percent = 100.0 * self.confidence;
            notes.push(format!("In brackets are {percent}% stratified bootstrap t intervals."));
        }
        if means().any(|mean| mean.interval.is_none()) {
            notes.push(format!("An interval needs {ENOUGH_SEEDS}."));
        }
        let outside = self.games().filter(|game| game.human_normalized_score.is_none());
        let outside = some_of(outside.map(|game| game.game.as_str()).collect::<BTreeSet<_>>());
        if !outside.is_empty() {
            notes.push(format!("With no human score, and so in no aggregate: {outside}."));
        }
        for setting in &self.settings {
            let mut values = setting.values.clone();
            values.retain(|_, value| !value.is_null());
            let values = settings::list(&values);
            if !values.is_empty() && settings::list(&setting.values) != setting.name {
                notes.push(format!("Setting {}: {values}", setting.name));
            }
        }
        for published in &self.published {
            let (name, agent) = (&published.name, &published.agent);
            let steps = short_number(agent.steps as f64);
            notes.push(format!("{name} is published, at {steps} steps. Source: {}.", agent.source));
            notes.extend(published.caveats());
        }
        notes
    }

    /// A line for each protocol, which names where it holds unless it holds everywhere.
    fn protocols(&self) -> Vec<String> {
        let cells = self.settings.iter().flat_map(|it| it.games.iter().map(move |game| (it, game)));
        let groups = group_by(cells, |(_, game)| protocol_in_words(&game.protocol));
        let line = |(words, cells): &(String, Vec<(&SettingScores, &GameScores)>)| {
            let place = |(setting, game): &(&SettingScores, &GameScores)| match self.settings.len()
            {
                1 => game.game.clone(),
                _ => format!("{} in {}", game.game, setting.name),
            };
            let places: Vec<_> = cells.iter().map(place).collect();
            match groups.len() {
                1 => format!("Protocol: {words}."),
                _ => format!("Protocol of {}: {words}.", some_of(places.iter().map(|it| &**it))),
            }
        };
        groups.iter().filter(|(words, _)| !words.is_empty()).map(line).collect()
    }
}

/// The rows of `paac report --published`, under their header.
pub fn published_rows(agents: &[Published]) -> Vec<Vec<String>> {
    let header = ["agent", "sticky", "actions", "games", "median %", "Atari-5 %", "source"];
    let row = |published: &Published| {
        let (agent, all) = (&published.agent, published.human_normalized.as_ref());
        let cell = |estimate: Option<Estimate>| estimate.map(estimate_cell).unwrap_or_default();
        vec![
            published.name.clone(),
            agent.sticky_probability.to_string(),
            if agent.full_action_space { "full" } else { "minimal" }.into(),
            published.games.len().to_string(),
            cell(all.map(|all| all.median)),
            cell(all.and_then(|all| all.atari5)),
            agent.source.clone(),
        ]
    };
    once(header.map(String::from).into()).chain(agents.iter().map(row)).collect()
}

fn game_cells(game: &GameScores) -> [String; 2] {
    let (mean, runs, mark) = (game.score_mean, game.runs.len(), mark(once(game)));
    let spread = game.score_sample_std.map(|it| format!(" ± {it:.1}")).unwrap_or_default();
    let share = game.human_normalized_score.map(|share| percent(share) + mark);
    [format!("{mean:.1}{spread} ({runs}){mark}"), share.unwrap_or_default()]
}

/// For a number that rests on episodes which the frame limit ended.
fn mark<'a>(mut games: impl Iterator<Item = &'a GameScores>) -> &'static str {
    if games.any(|game| game.cut_short() > 0) { "*" } else { "" }
}

fn estimate_cell(Estimate { value, interval, .. }: Estimate) -> String {
    let interval = interval.map(|ends| format!(" [{}]", ends.map(percent).join(", ")));
    percent(value) + &interval.unwrap_or_default()
}

fn percent(share: f64) -> String {
    format!("{:.1}", 100.0 * share)
}
