//! The scores that the README and docs/results.md claim are what their commands print.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use crate::sandbox::{Sandbox, copy, streams};

/// A table of claims has these columns last.
const HEADER: &str = "| Measure | Score | Command |";

fn page(name: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(name)).unwrap()
}

/// Gives the rows of a page's tables of claims.
fn claims(page: &str) -> Vec<&str> {
    let tables =
        page.split("\n\n").filter(|it| it.lines().next().is_some_and(|it| it.ends_with(HEADER)));
    tables.flat_map(|table| table.lines().skip(2)).collect()
}

/// Gives the words of `text` that are numbers, with the marks of stalls.
fn numbers(text: &str) -> Vec<&str> {
    let words = text.split_whitespace().map(|word| word.trim_end_matches([',', '%']));
    words.filter(|word| word.trim_end_matches('*').parse::<f64>().is_ok()).collect()
}

fn beside_the_kept_runs() -> Sandbox {
    let sandbox = Sandbox::new();
    copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/runs"), &sandbox.path("docs/runs"));
    sandbox
}

/// Gives what the command of docs/results.md that ends in `ending` prints, and the tables after it.
fn printed_and_shown(ending: &str) -> (String, Vec<String>) {
    let page = page("docs/results.md");
    let command = page.split('`').find(|it| it.ends_with(ending)).unwrap();
    let after = page.split("\n\n").skip_while(|it| !it.contains(command)).skip(1);
    let tables = after.take_while(|it| it.starts_with('|')).map(String::from).collect();
    (streams(beside_the_kept_runs().shell(command).output().unwrap()).0, tables)
}

#[test]
fn the_tables_of_the_57_games_are_as_their_command_prints_them() {
    let (printed, shown) = printed_and_shown("--format markdown");
    assert_eq!(shown, Vec::from_iter(printed.split("\n\n").take(2)));
}

#[test]
fn the_table_of_every_algorithm_has_the_scores_that_its_command_prints() {
    let (printed, shown) = printed_and_shown("--format csv");
    let mut reader = csv::Reader::from_reader(printed.as_bytes());
    let rows = reader.deserialize::<HashMap<String, String>>().map(Result::unwrap);
    let mut expected = BTreeMap::<String, String>::new();
    for row in rows.filter(|row| row["statistic"] == "game") {
        let (setting, score) = (&row["setting"], row["strict_score_mean"].parse::<f64>().unwrap());
        let line = expected.entry(setting.clone()).or_insert(format!("| `{setting}` |"));
        line.push_str(&format!(" {score:.1} |"));
    }
    let mut lines = Vec::from_iter(shown[0].lines().skip(2));
    lines.sort_by_key(|line| line.split('`').nth(1));
    assert_eq!(lines, Vec::from_iter(expected.values()));
}

#[test]
fn each_claim_is_in_the_row_that_its_measure_names_of_what_its_command_prints() {
    let (sandbox, mut printed) = (beside_the_kept_runs(), HashMap::new());
    for name in ["README.md", "docs/results.md"] {
        let page = page(name);
        assert!(claims(&page).len() >= 3, "{name}");
        let mut command = "";
        for claim in claims(&page) {
            let cells = Vec::from_iter(claim.split('|').map(|cell| cell.trim().trim_matches('`')));
            let [.., row, prints, named, ""] = cells[..] else { panic!("{claim}") };
            command = if named == "As above" { command } else { named };
            let run = || streams(sandbox.shell(command).output().unwrap()).0;
            let output = printed.entry(command.to_owned()).or_insert_with(run);
            let line = output.lines().find_map(|line| line.strip_prefix(&format!("{row}  ")));
            let prints = prints.replace('\\', "");
            let (claimed, mut found) = (numbers(&prints), numbers(line.expect(claim)).into_iter());
            let is_in_order = claimed.iter().all(|it| found.any(|found| found == *it));
            assert!(!claimed.is_empty() && is_in_order, "{claim}\n{output}");
            // The README has no score that stalling raised.
            let has_strict_row = output.contains(&format!("{row}, strictly"));
            assert!(name != "README.md" || !(prints.contains('*') && has_strict_row), "{claim}");
        }
    }
}

#[test]
fn the_readme_has_no_score_outside_its_claims() {
    let readme = page("README.md");
    let claims = claims(&readme);
    let prose = Vec::from_iter(readme.lines().filter(|line| !claims.contains(line))).join(" ");
    let words = Vec::from_iter(prose.split_whitespace());
    for pair in words.windows(2) {
        let is_score = ["score", "scores", "reach", "reaches"].contains(&pair[0])
            && !numbers(pair[1]).is_empty();
        assert!(!is_score && !pair[1].contains('%'), "{pair:?}");
    }
}
