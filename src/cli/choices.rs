//! The part of `paac train --help` that says what each algorithm and each recipe is for.

use clap::{Command, ValueEnum};

use crate::algo::Algo;
use crate::{config, terminal, text};

/// The width of clap's help where there is no terminal. It would wrap a longer line without an indent.
const WIDTH: usize = 100;

/// Puts the two lists before the examples of `command`.
pub fn with_choices(command: Command) -> Command {
    let algorithms =
        Algo::value_variants().iter().map(|&it| (text::value_name(it), it.purpose().into()));
    let lists = [
        ("Algorithms, for --algo:", algorithms.collect()),
        ("Recipes, for --config:", config::recipes()),
    ];
    let lists = lists.map(|(title, choices)| list(title, choices)).join("\n\n");
    let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    command.after_help(format!("{lists}\n\n{examples}"))
}

fn list(title: &str, choices: Vec<(String, String)>) -> String {
    let widest = choices.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    let width = terminal_size::terminal_size().map_or(WIDTH, |(width, _)| width.0.into());
    let line = |(name, purpose): (String, String)| {
        format!("\n{}", terminal::wrap(&format!("  {name:<widest$}  "), &purpose, width))
    };
    format!("{title}{}", String::from_iter(choices.into_iter().map(line)))
}
