//! The command line: one file a subcommand, each with its `Flags`. The main type is [`Command`].

mod agent;
mod bench;
mod choices;
mod comparison;
mod completions;
mod doctor;
pub mod embedded;
mod eval;
mod export;
mod flavor;
mod games;
mod import;
mod info;
mod output;
mod play;
mod plot;
mod replay;
mod report;
mod roms;
mod sweep;
mod train;
mod watch;

use std::ffi::OsString;
use std::io;
use std::panic;

use anyhow::{Result, ensure};
use clap::error::{ContextKind, ErrorKind};
use clap::{CommandFactory, FromArgMatches, Parser};

pub use agent::load_checkpoint;

use crate::config::other_names;
use crate::terminal::note;
use crate::text;
use crate::train::explain_panic;
use paac_env::gymnasium::EnvironmentFault;
use paac_nn::DeviceChoice;

const SUCCESS: u8 = 0;
const FAILURE: u8 = 1;
const USAGE_ERROR: u8 = 2;
const BUG: &str = "error: paac stopped on the fault above; please report it. Any checkpoint that was already saved is whole";

/// A fast trainer for Atari agents: parallel advantage actor-critic
#[derive(Parser)]
#[command(
    name = "paac",
    version,
    after_help = "\
Examples:
  paac train --env BreakoutDeterministic-v4
  paac eval --checkpoint paac.ot
  paac watch --checkpoint paac.ot
  paac plot runs/paac"
)]
enum Command {
    /// Train an agent, or go on from its checkpoint
    Train(Box<train::Flags>),
    /// Score a checkpoint over whole episodes
    Eval(eval::Flags),
    /// Watch an agent play, in a local web page
    Watch(watch::Flags),
    /// Draw runs' learning curves and scores as PNG, SVG or PDF
    Plot(plot::Flags),
    /// Tabulate runs' scores, with human-normalised aggregates
    Report(report::Flags),
    /// Train and evaluate every game, seed and setting in a file
    Sweep(sweep::Flags),
    /// Describe a checkpoint
    Info(info::Flags),
    /// Write an agent as ONNX or safetensors, or as a small checkpoint
    Export(export::Flags),
    /// Make a checkpoint of a Stable-Baselines3 model
    Import(import::Flags),
    /// List the games, their action counts and which are installed
    Games(games::Flags),
    /// Manage the games' ROMs
    #[command(subcommand)]
    Roms(roms::Command),
    /// Print the emulator's trace under the actions in a file
    Replay(replay::Flags),
    /// Measure this machine over workers and environments, and print the flags to use
    Bench(bench::Flags),
    /// Check libtorch, CUDA, the processor and the ROMs, and say how to mend them
    Doctor(doctor::Flags),
    /// Print a shell's completion script
    Completions(completions::Flags),
}

/// Runs the command of these `words`, the first of which is the program's name, and gives its exit status.
pub fn run(words: &[OsString]) -> u8 {
    let words = crate::sweep::end_with_parent(words);
    let is_training = words.get(1).is_some_and(|word| word == "train");
    let matches = match command().try_get_matches_from(words) {
        Ok(matches) => matches,
        Err(error) if error.kind() == ErrorKind::DisplayHelp && is_training => {
            training_help(words).unwrap_or(error).exit()
        }
        Err(error)
            if !error.use_stderr()
                || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand =>
        {
            error.exit()
        }
        Err(error) => {
            note(format_args!("error: {}", complaint(&error, is_training)));
            return USAGE_ERROR;
        }
    };
    let Ok(outcome) = panic::catch_unwind(panic::AssertUnwindSafe(|| dispatch(&matches))) else {
        note(BUG);
        return FAILURE;
    };
    match outcome {
        Ok(code) => code,
        Err(error)
            if error
                .downcast_ref::<io::Error>()
                .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            SUCCESS
        }
        Err(error) => {
            if let Some(fault) = error.downcast_ref::<EnvironmentFault>() {
                fault.traceback.lines().for_each(note);
            }
            note(format_args!("error: {error:#}"));
            FAILURE
        }
    }
}

fn command() -> clap::Command {
    // A negative value then gets its flag's range, not "unexpected argument".
    let lenient =
        |command: clap::Command| command.allow_negative_numbers(true).args_override_self(true);
    Command::command().mut_subcommands(lenient)
}

/// The help of `paac train` depends on the flags beside `--help`.
fn training_help(all: &[OsString]) -> Option<clap::Error> {
    let (help, words): (Vec<_>, Vec<_>) = all.iter().partition(|&it| it == "-h" || it == "--help");
    let matches = command().try_get_matches_from(words).ok()?;
    let Command::Train(flags) = Command::from_arg_matches(&matches).ok()? else { return None };
    let general = command().find_subcommand("train")?.clone();
    let described = match *help.first()? == "-h" {
        true => train::short_help(general),
        false => choices::with_choices(flags.describe(general).ok()?),
    };
    command().mut_subcommand("train", |_| described).try_get_matches_from(all).err()
}

fn complaint(error: &clap::Error, is_training: bool) -> String {
    let flag = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
    match (error.kind(), other_names::advice(&flag).filter(|_| is_training)) {
        (ErrorKind::UnknownArgument, Some(advice)) => format!("paac has no {flag}; {advice}"),
        (ErrorKind::ValueValidation | ErrorKind::InvalidValue, _) => text::one_line(error),
        _ => format!("{}; see --help", text::one_line(error)),
    }
}

fn dispatch(matches: &clap::ArgMatches) -> Result<u8> {
    match Command::from_arg_matches(matches)? {
        Command::Train(flags) => return flags.run(),
        Command::Eval(flags) => explain_panic(eval::USE_LESS_MEMORY, || flags.run())?,
        Command::Watch(flags) => explain_panic("use --device cpu", || flags.run())?,
        Command::Plot(flags) => flags.run()?,
        Command::Report(flags) => flags.run()?,
        Command::Sweep(flags) => return flags.run(),
        Command::Info(flags) => flags.run()?,
        Command::Export(flags) => flags.run()?,
        Command::Import(flags) => flags.run()?,
        Command::Bench(flags) => flags.run()?,
        Command::Doctor(flags) => return flags.run(),
        Command::Completions(flags) => flags.run(Command::command())?,
        Command::Games(flags) => flags.run()?,
        Command::Roms(command) => command.run()?,
        Command::Replay(flags) => flags.run()?,
    }
    Ok(SUCCESS)
}

/// What `--no-cuda` makes of `--device`.
fn without_cuda(device: DeviceChoice) -> Result<DeviceChoice> {
    ensure!(
        !matches!(device, DeviceChoice::Cuda(_)),
        "--no-cuda contradicts --device {device}; keep one"
    );
    Ok(DeviceChoice::Cpu)
}
