//! The scores that the README and docs/results.md claim are what their commands print.

use std::path::Path;

use crate::sandbox::{Sandbox, copy, streams};

/// A table of claims has these columns last.
const HEADER: &str = "| Row | Score | Command |";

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

#[test]
fn each_claim_is_in_the_row_that_it_names_of_what_its_command_prints() {
    let sandbox = Sandbox::new();
    copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/runs"), &sandbox.path("docs/runs"));
    let mut printed = std::collections::HashMap::new();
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
