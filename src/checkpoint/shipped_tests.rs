//! The agents in checkpoints/, against the commands that its README gives for them.

use std::path::Path;
use std::process::Command;

use clap::{Args, FromArgMatches};
use serde_json::json;

use super::Checkpoint;
use crate::config::{Config, Given, Typed};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/checkpoints");

/// The settings of each `paac train` in the README's last block, as a shell passes them.
fn runs_in_the_readme() -> Vec<Config> {
    let readme = include_str!("../../checkpoints/README.md");
    let block = readme.rsplit("```sh").next().unwrap().split("```").next().unwrap();
    let echoed =
        Command::new("sh").args(["-c", &format!("paac() {{ echo \"$@\"; }}; {block}")]).output();
    let resolve = |line: &str| {
        let command = clap::Command::new("train").arg(clap::Arg::new("config").long("config"));
        let matches = Typed::augment_args(command).try_get_matches_from(line.split(' ')).unwrap();
        let mut given = Given::default();
        given.add_config(matches.get_one::<String>("config").unwrap().as_ref()).unwrap();
        given.add_typed(Typed::from_arg_matches(&matches).unwrap().0).unwrap();
        Config::of_new_run(&given.merged().unwrap()).unwrap()
    };
    let lines = String::from_utf8(echoed.unwrap().stdout).unwrap();
    lines.lines().filter(|line| line.starts_with("train ")).map(resolve).collect()
}

#[test]
fn the_readmes_commands_give_the_settings_that_each_agent_stores() {
    let runs = runs_in_the_readme();
    assert_eq!(runs.len(), 4);
    for (name, [first, second]) in ["pong.ot", "breakout.ot"].iter().zip(runs.as_chunks().0) {
        let stored = Checkpoint::peek(&Path::new(FOLDER).join(name)).unwrap().config;
        // An agent's file does not name the one that it started from.
        let mut experiment = second.experiment.clone();
        assert_eq!(experiment.shared.init_from.take(), Some(first.run.checkpoint.clone()));
        assert_eq!(json!(experiment), json!(stored.experiment), "{name}");
        assert_eq!(second.run.steps, stored.run.steps, "{name}");
    }
}
