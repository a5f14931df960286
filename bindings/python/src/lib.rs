//! `paac._native`: the emulator, the agents and the command, for the Python beside this crate.
//!
//! That Python checks arguments, names things as the peers do, and shapes the flat arrays made here.
//! `_native.pyi` lists what this module offers.

mod agent;
mod batched;
mod commands;
mod gymnasium;
mod host;
mod interface;
mod kernels;
mod openmp;
mod reserve;
mod run_log;
mod shared;
mod signals;
mod threads;

use std::ffi::OsString;
use std::path::PathBuf;

use paac_atari::{Action, Game, roms};
use pyo3::prelude::*;

use shared::value_error;

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    paac_env::gymnasium::install(&gymnasium::PythonGymnasium);
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("ACTION_NAMES", Vec::from_iter(Action::all().map(Action::name)))?;
    module.add("GAMES", Vec::from_iter(Game::all().iter().map(|game| &game.name)))?;
    module.add_class::<agent::Agent>()?;
    module.add_class::<batched::Batched>()?;
    module.add_class::<interface::Interface>()?;
    module.add_class::<kernels::Kernels>()?;
    module.add_class::<kernels::Recording>()?;
    module.add_class::<run_log::RunLog>()?;
    module.add_class::<signals::SignalActions>()?;
    module.add_function(wrap_pyfunction!(gymnasium::checked_spaces, module)?)?;
    module.add_function(wrap_pyfunction!(describe_game, module)?)?;
    module.add_function(wrap_pyfunction!(gymnasium::is_built_in, module)?)?;
    module.add_function(wrap_pyfunction!(gymnasium::picture_frame, module)?)?;
    module.add_function(wrap_pyfunction!(commands::train, module)?)?;
    module.add_function(wrap_pyfunction!(commands::evaluate_function, module)?)?;
    module.add_function(wrap_pyfunction!(commands::accepts_flag, module)?)?;
    module.add_function(wrap_pyfunction!(kernels::recover_bytes, module)?)?;
    module.add_function(wrap_pyfunction!(openmp::share_threads_with, module)?)?;
    module.add_function(wrap_pyfunction!(read_roms_from, module)?)?;
    module.add_function(wrap_pyfunction!(run_command, module)?)
}

/// The codes of a game's minimal and full action sets, its modes, and its difficulties.
#[pyfunction]
fn describe_game(name: &str) -> PyResult<[Vec<u32>; 4]> {
    let game = Game::named(name).map_err(value_error)?;
    let codes = |full| game.action_set(full).iter().map(|action| action.code().into()).collect();
    Ok([codes(false), codes(true), game.modes(), game.difficulties()])
}

#[pyfunction]
fn read_roms_from(folder: PathBuf) {
    roms::read_from_package(folder);
}

/// A sweep starts its runs with the words of `launcher`.
#[pyfunction]
fn run_command(python: Python, words: Vec<OsString>, launcher: Vec<OsString>) -> u8 {
    paac::embedding::set_launcher(launcher);
    python.detach(|| paac::run(&words))
}
