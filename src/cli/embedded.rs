//! The commands as functions, for a program that they run inside. Each takes its command's flags.

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use clap::FromArgMatches;
use clap::error::ErrorKind;

use super::{Command, command, complaint, eval, train};
use crate::checkpoint::Checkpoint;
use crate::config::{Config, SettingsMap};
use crate::distributed::Communicator;
use crate::eval::{Summary, is_protocol_key};
use crate::run_folder::OwnLoop;
use crate::train::{OwnLoopLog, USE_LESS_MEMORY, explain_panic};

/// How a command takes one word, such as `--steps=2M`.
#[derive(PartialEq)]
pub enum Reading {
    UnknownFlag,
    Refused,
    Accepted,
}

pub fn read_flag(name: &str, word: &str) -> Reading {
    match command().try_get_matches_from(["paac", name, word]).map_err(|error| error.kind()) {
        Ok(_) => Reading::Accepted,
        Err(ErrorKind::UnknownArgument) => Reading::UnknownFlag,
        Err(_) => Reading::Refused,
    }
}

fn parse(name: &str, flags: &[String]) -> Result<Command> {
    let words = ["paac", name].into_iter().chain(flags.iter().map(String::as_str));
    let matches = command().try_get_matches_from(words);
    let matches = matches.map_err(|error| anyhow!(complaint(&error, name == "train")))?;
    Ok(Command::from_arg_matches(&matches)?)
}

fn training_flags(flags: &[String]) -> Result<train::Flags> {
    let Command::Train(flags) = parse("train", flags)? else { unreachable!() };
    Ok(*flags)
}

/// Does `paac train`, and gives the run's checkpoint.
pub fn train(flags: &[String]) -> Result<PathBuf> {
    let flags = training_flags(flags)?;
    Ok(explain_panic(USE_LESS_MEMORY, || flags.lead(Communicator::SOLO))?.1)
}

/// Does `paac eval` with an agent that is already loaded.
pub fn evaluate(agent: Checkpoint, flags: &[String]) -> Result<Summary> {
    let Command::Eval(mut flags) = parse("eval", flags)? else { unreachable!() };
    ensure!(!flags.render, "only the command serves a page; leave out --render, or run paac watch");
    flags.play.agent.hold(agent)?;
    Ok(explain_panic(eval::USE_LESS_MEMORY, || flags.evaluate())?.summary)
}

/// Does `paac export` with an agent that is already loaded.
pub fn export(agent: Checkpoint, flags: &[String]) -> Result<()> {
    let Command::Export(mut flags) = parse("export", flags)? else { unreachable!() };
    flags.agent.hold(agent)?;
    flags.run()
}

/// The config that `paac train` would give a new run. Of its settings, the `flags` may name those
/// of the environment and the protocol, and `others`.
fn protocol_config(flags: train::Flags, others: &[&str]) -> Result<Config> {
    flags
        .new_config(|config, key| is_protocol_key(&config.experiment, key) || others.contains(&key))
}

/// The config under which a function is evaluated, from flags of `paac train`.
pub fn evaluation_config(flags: &[String]) -> Result<Config> {
    protocol_config(training_flags(flags)?, &["workers", "emulator", "rom_dir"])
}

/// Opens the folder that flags of `paac train` name, for the loop of another program.
pub fn open_own_loop(
    flags: &[String],
    algo: String,
    hyperparameters: SettingsMap,
) -> Result<OwnLoopLog> {
    let flags = training_flags(flags)?;
    let fresh = flags.fresh;
    let config = protocol_config(flags, &OwnLoop::RUN_KEYS)?;
    OwnLoopLog::open(config, &OwnLoop { algo, hyperparameters }, fresh)
}
