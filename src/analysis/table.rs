//! A report's cells and notes, as a person reads them in any format.

use std::collections::BTreeSet;
use std::iter::once;

use indicatif::HumanCount;

use super::aggregates::NAMES;
use super::published::Published;
use super::ratios::{RATIO_BOUNDS, Ratios};
use super::scores::{GameScores, RunScore, SettingScores};
use super::settings::{differences_of, place};
use super::stalls::Counting;
use super::statistics::{ENOUGH_SEEDS, Estimate};
use super::{Report, group_by, short_number, some_of};
use crate::eval::protocol_in_words;
use crate::text;

/// A list of settings in a note has at most this many letters. The JSON has it whole.
const LONGEST_LIST: usize = 400;

/// A report's table has a column for each setting, and then one for each published agent.
pub struct Table {
    pub columns: Vec<String>,
    /// A game's cell holds its score, and that score in per cent of human.
    pub games: Vec<Row<[String; 2]>>,
    pub aggregates: Vec<Row<String>>,
    pub ratios: Vec<RatioTable>,
    pub notes: Vec<String>,
}

/// The ratios to one published agent. Only the settings have cells.
pub struct RatioTable {
    pub title: String,
    pub rows: Vec<Row<String>>,
}

pub struct Row<Cell> {
    pub title: String,
    pub cells: Vec<Cell>,
}

impl Report {
    /// Makes the table. A row whose episodes stalled is followed by its strictly counted form.
    pub fn table(&self) -> Table {
        let columns = self.settings.iter().map(|it| it.name.clone());
        let titles = BTreeSet::from_iter(self.games().map(|game| &game.game));
        let games = titles.into_iter().flat_map(|title| {
            let differs =
                self.games().any(|it| it.game == *title && it.strict_score_mean != it.score_mean);
            countings(differs).map(move |counting| self.game_row(title, counting))
        });
        let has_stalls = self.settings.iter().any(|it| it.normalized_counts().stalled > 0);
        let aggregates = countings(has_stalls).flat_map(|counting| {
            (0..NAMES.len()).filter_map(move |at| self.aggregate_row(at, counting))
        });
        Table {
            columns: columns.chain(self.published.iter().map(Published::title)).collect(),
            games: games.collect(),
            aggregates: aggregates.collect(),
            ratios: self.ratios_by_agent().filter_map(|(it, all)| ratio_table(it, all)).collect(),
            notes: self.notes(),
        }
    }

    /// Makes a game's row. Published agents have no strict scores, since their stalls are not
    /// known.
    fn game_row(&self, title: &str, counting: Counting) -> Row<[String; 2]> {
        let settings = self.settings.iter().map(|it| Some(game_cells(it.game(title)?, counting)));
        let published = self.published.iter().map(|agent| {
            let score = counting.choose(agent.score_on(title), None)?;
            Some([text::score(score.score), percent(score.human_normalized_score)])
        });
        let cells = settings.chain(published).map(Option::unwrap_or_default).collect();
        Row { title: counting.title(title), cells }
    }

    /// Gives `None` if no column has the aggregate in place `at` of [`NAMES`].
    fn aggregate_row(&self, at: usize, counting: Counting) -> Option<Row<String>> {
        let settings = self.settings.iter().map(|it| {
            Some(
                estimate_cell(it.aggregates(counting)?.all()[at]?)
                    + counting.mark(it.normalized_counts()),
            )
        });
        let published = self.published.iter().map(|it| {
            counting.choose(it.human_normalized.as_ref(), None)?.all()[at].map(estimate_cell)
        });
        let cells = Vec::from_iter(settings.chain(published).map(Option::unwrap_or_default));
        let title = counting.title(NAMES[at].1);
        cells.iter().any(|cell| !cell.is_empty()).then_some(Row { title, cells })
    }

    fn notes(&self) -> Vec<String> {
        let source = self.score_source.in_words();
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
        notes.extend(self.qualifications());
        let has_aggregates = self.settings.iter().any(|it| it.human_normalized.is_some());
        let is_clean = |run: &RunScore| run.episodes > 0 && run.games_stalled == 0;
        if has_aggregates && self.games().flat_map(|game| &game.runs).all(is_clean) {
            notes.push("No episode stalled, so the strict scores are the same.".into());
        }
        for it in &self.improvements {
            let (setting, over, mark) =
                (&it.setting, &it.over, Counting::AsInPapers.mark(it.counts));
            let [usual, strict] = [it.probability, it.strict_probability].map(estimate_cell);
            let strictly =
                if mark.is_empty() { String::new() } else { format!("; strictly {strict}") };
            notes.push(format!(
                "Probability of improvement of {setting} over {over}, in per cent: {usual}{mark}{strictly}."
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
        let differences =
            differences_of(&Vec::from_iter(self.settings.iter().map(|it| &it.values)));
        for (at, setting) in self.settings.iter().enumerate() {
            let pairs =
                differences.iter().filter(|it| !it.values[at].is_null()).map(|it| it.pair(at));
            let pairs = Vec::from_iter(pairs);
            if !pairs.iter().all(|pair| format!("{} ", setting.name).contains(&format!("{pair} ")))
            {
                let values = text::shortened(&pairs.join(" "), LONGEST_LIST);
                notes.push(format!("Setting {}: {values}", setting.name));
            }
        }
        for (published, ratios) in self.ratios_by_agent() {
            let (name, agent) = (&published.name, &published.agent);
            let steps = short_number(agent.steps as f64);
            notes.push(format!("{name} is published, at {steps} steps. Source: {}.", agent.source));
            notes.extend(published.caveats());
            let left_out = BTreeSet::from_iter(ratios.iter().flat_map(|it| &it.left_out));
            let unlearned = left_out.into_iter().filter(|it| published.score_on(it).is_some());
            let unlearned = Vec::from_iter(unlearned.map(String::as_str)).join(", ");
            if !unlearned.is_empty() {
                notes.push(format!("{name} is too near random play for a ratio on {unlearned}."));
            }
        }
        if self.ratios.iter().any(|it| it.mean_ratio.is_some()) {
            let [least, most] = RATIO_BOUNDS;
            notes.push(format!(
                "A ratio is (strict score - random) / (published - random), held between {least} and {most}. The mean ratio is geometric."
            ));
        }
        notes
    }

    /// Gives a line for each protocol. If there are several, each line names the runs that used it.
    fn protocols(&self) -> Vec<String> {
        let cells = self.settings.iter().flat_map(|it| it.games.iter().map(move |game| (it, game)));
        let groups = group_by(cells, |(_, game)| protocol_in_words(&game.protocol));
        let line = |(words, cells): &(String, Vec<(&SettingScores, &GameScores)>)| {
            let places =
                cells.iter().map(|(it, game)| place(&game.game, &it.name, self.settings.len()));
            let (places, words) = (Vec::from_iter(places), text::shortened(words, LONGEST_LIST));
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

/// Gives `None` if no setting has a ratio to the agent.
fn ratio_table(agent: &Published, settings: &[Ratios]) -> Option<RatioTable> {
    let row = |title: &str, cell: &dyn Fn(&Ratios) -> Option<String>| Row {
        title: title.into(),
        cells: settings.iter().map(|it| cell(it).unwrap_or_default()).collect(),
    };
    let titles = BTreeSet::from_iter(settings.iter().flat_map(|it| &it.games).map(|it| &it.game));
    let games = titles.iter().map(|&title| {
        row(title, &|it| Some(ratio_cell(it.games.iter().find(|it| it.game == *title)?.ratio)))
    });
    let summary = [
        row("mean ratio", &|it| it.mean_ratio.map(ratio_cell)),
        row("games under a half", &|it| {
            Some(format!("{} of {}", it.games_under_half, it.games.len()))
        }),
    ];
    let title = format!("Strict ratio to {}", agent.title());
    (!titles.is_empty()).then(|| RatioTable { title, rows: games.chain(summary).collect() })
}

fn ratio_cell(ratio: f64) -> String {
    format!("{ratio:.3}")
}

fn countings(with_strict: bool) -> impl Iterator<Item = Counting> {
    once(Counting::AsInPapers).chain(with_strict.then_some(Counting::Strictly))
}

fn game_cells(game: &GameScores, counting: Counting) -> [String; 2] {
    let mean = text::score(counting.choose(game.score_mean, game.strict_score_mean));
    let spread = counting.choose(game.score_sample_std, game.strict_score_sample_std);
    let spread = spread.map(|it| format!(" ± {}", text::score(it))).unwrap_or_default();
    let share = counting.choose(game.human_normalized_score, game.strict_human_normalized_score);
    let (runs, mark) = (game.runs.len(), counting.mark(game.counts));
    [
        format!("{mean}{spread} ({runs}){mark}"),
        share.map(|it| percent(it) + mark).unwrap_or_default(),
    ]
}

fn estimate_cell(Estimate { value, interval, .. }: Estimate) -> String {
    let interval = interval.map(|ends| format!(" [{}]", ends.map(percent).join(", ")));
    percent(value) + &interval.unwrap_or_default()
}

fn percent(share: f64) -> String {
    // Adding zero turns -0 into 0.
    format!("{:.1}", (1000.0 * share).round() / 10.0 + 0.0)
}
