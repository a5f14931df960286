//! A report's table, as a person reads them in any format.

use std::collections::BTreeSet;
use std::iter::once;

use super::Report;
use super::aggregates::{Aggregates, NAMES};
use super::cells::{Cell, Digits, Row, percent};
use super::published::Published;
use super::ratios::Ratios;
use super::scores::{GameScores, SettingScores};
use super::stalls::Counting;
use super::statistics::Estimate;

/// A report's table has a column for each setting, and then one for each published agent.
pub struct Table {
    pub columns: Vec<String>,
    /// A game's cell holds its score, and that score in per cent of human.
    pub games: Vec<Row<(Cell, String)>>,
    pub aggregates: Vec<Row<Cell>>,
    pub ratios: Vec<RatioTable>,
    pub notes: Vec<String>,
}

/// The ratios to one published agent. Only the settings have cells.
pub struct RatioTable {
    pub title: String,
    pub games: Vec<Row<Cell>>,
    pub summary: [Row<Cell>; 2],
}

/// On paper, a row's scores share their decimals, and a number of runs that all have is said once.
#[derive(Clone, Copy, PartialEq)]
pub enum Medium {
    Screen,
    Paper,
}

impl Report {
    /// Makes the table. A row whose episodes stalled is followed by its strictly counted form.
    pub fn table(&self, medium: Medium) -> Table {
        let columns = self.settings.iter().map(|it| it.name.clone());
        let titles = BTreeSet::from_iter(self.games().map(|game| &game.game));
        let games = titles.into_iter().flat_map(|title| {
            let differs =
                self.games().any(|it| it.game == *title && it.strict_score_mean != it.score_mean);
            countings(differs).map(move |counting| self.game_row(title, counting, medium))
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
            notes: self.notes(medium),
        }
    }

    /// Makes a game's row. Published agents have no strict scores, since their stalls are not
    /// known.
    fn game_row(&self, title: &str, counting: Counting, medium: Medium) -> Row<(Cell, String)> {
        let ours = self.settings.iter().map(|it| it.game(title));
        let theirs = self.published.iter().map(|it| counting.choose(it.score_on(title), None));
        let scores = ours.clone().flatten().flat_map(|it| {
            [it.score_mean, it.strict_score_mean, it.score_sample_std.unwrap_or(0.0)]
        });
        let digits = match medium {
            Medium::Screen => Digits::OfEach,
            Medium::Paper => {
                Digits::shared_by(scores.chain(theirs.clone().flatten().map(|it| it.score)))
            }
        };
        let shows_runs = self.runs_said_once(medium).is_none();
        let ours = ours.map(|game| game.map(|it| game_cells(it, counting, digits, shows_runs)));
        let theirs = theirs.map(|score| {
            score.map(|it| (Cell::of(digits.write(it.score)), percent(it.human_normalized_score)))
        });
        let cells = ours.chain(theirs).map(Option::unwrap_or_default).collect();
        Row { title: counting.title(title), cells }
    }

    /// Gives the number of runs behind every score, if the notes say that in place of the cells.
    pub(super) fn runs_said_once(&self, medium: Medium) -> Option<usize> {
        let counts = BTreeSet::from_iter(self.games().map(|game| game.runs.len()));
        counts.first().copied().filter(|_| counts.len() == 1 && medium == Medium::Paper)
    }

    /// Gives `None` if no column has the aggregate in place `at` of [`NAMES`].
    fn aggregate_row(&self, at: usize, counting: Counting) -> Option<Row<Cell>> {
        let (key, title) = NAMES[at];
        let all = self.settings.iter().flat_map(SettingScores::normalized_titles);
        let all = BTreeSet::from_iter(all).len();
        let cell = |aggregates: Option<&Aggregates>, games: usize| {
            let mut cell = Cell::of_estimate(aggregates?.all()[at]?);
            // An aggregate of fewer games does not compare.
            cell.merit.take_if(|_| games < all && Aggregates::subset_size(key).is_none());
            Some(if key == "optimality_gap" { cell.lower_is_better() } else { cell })
        };
        let settings = self.settings.iter().map(|it| {
            let cell = |counting| cell(it.aggregates(counting), it.normalized_games().count());
            let merit = cell(Counting::Strictly)?.merit;
            Some(Cell { merit, ..cell(counting)?.and(counting.mark(it.normalized_counts())) })
        });
        let published = self
            .published
            .iter()
            .map(|it| cell(counting.choose(it.human_normalized.as_ref(), None), it.games.len()));
        let cells = Vec::from_iter(settings.chain(published).map(Option::unwrap_or_default));
        let title = counting.title(title);
        cells.iter().any(|cell| !cell.number.is_empty()).then_some(Row { title, cells })
    }
}

/// The rows of `paac report --published`, under their header.
pub fn published_rows(agents: &[Published]) -> Vec<Vec<String>> {
    let header = ["agent", "sticky", "actions", "games", "median %", "Atari-5 %", "source"];
    let row = |published: &Published| {
        let (agent, all) = (&published.agent, published.human_normalized.as_ref());
        let cell = |estimate: Option<Estimate>| {
            estimate.map(Cell::of_estimate).unwrap_or_default().to_string()
        };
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
    let row = |title: &str, cell: &dyn Fn(&Ratios) -> Option<Cell>| Row {
        title: title.into(),
        cells: settings.iter().map(|it| cell(it).unwrap_or_default()).collect(),
    };
    let titles = BTreeSet::from_iter(settings.iter().flat_map(|it| &it.games).map(|it| &it.game));
    let games = titles.iter().map(|&title| {
        row(title, &|it| Some(ratio_cell(it.games.iter().find(|it| it.game == *title)?.ratio)))
    });
    let over_all = |it: &Ratios, cell: Cell| Cell {
        merit: cell.merit.filter(|_| it.games.len() == titles.len()),
        ..cell
    };
    let summary = [
        row("mean ratio", &|it| Some(over_all(it, ratio_cell(it.mean_ratio?)))),
        row("games under a half", &|it| {
            let count = Cell::of(it.games_under_half.to_string()).lower_is_better();
            Some(over_all(it, count.and(&format!(" of {}", it.games.len()))))
        }),
    ];
    let title = format!("Strict ratio to {}", agent.title());
    (!titles.is_empty()).then(|| RatioTable { title, games: games.collect(), summary })
}

fn ratio_cell(ratio: f64) -> Cell {
    Cell::of(format!("{ratio:.3}"))
}

fn countings(with_strict: bool) -> impl Iterator<Item = Counting> {
    once(Counting::AsInPapers).chain(with_strict.then_some(Counting::Strictly))
}

/// A score's merit is that of its strict form, so that stalling never makes it the best.
fn game_cells(
    game: &GameScores,
    counting: Counting,
    digits: Digits,
    shows_runs: bool,
) -> (Cell, String) {
    let number = digits.write(counting.choose(game.score_mean, game.strict_score_mean));
    let spread = counting.choose(game.score_sample_std, game.strict_score_sample_std);
    let spread = spread.map(|it| format!(" ± {}", digits.write(it))).unwrap_or_default();
    let runs = if shows_runs { format!(" ({})", game.runs.len()) } else { String::new() };
    let share = counting.choose(game.human_normalized_score, game.strict_human_normalized_score);
    let (mark, strict) =
        (counting.mark(game.counts), Cell::of(digits.write(game.strict_score_mean)));
    (
        Cell { number, rest: format!("{spread}{runs}{mark}"), ..strict },
        share.map(|it| percent(it) + mark).unwrap_or_default(),
    )
}
