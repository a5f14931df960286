//! One console, for `paac.AtariEnv`.

use anyhow::Context;
use numpy::PyArray1;
use paac_atari::{Action, Emulator, Flavor, Game, Rom, SCREEN_WIDTH};
use paac_compat::AleInterface;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::shared::{self, Exclusive, guarded, to_bytes};

type Bytes<'py> = Bound<'py, PyArray1<u8>>;

#[pyclass(frozen, module = "paac._native")]
pub struct Interface(Exclusive<AleInterface>);

#[pymethods]
impl Interface {
    #[new]
    fn new(
        python: Python,
        game: &str,
        flavor: (Option<u32>, Option<u32>),
        sticky_probability: f32,
        frame_limit: Option<u64>,
        seed: u32,
    ) -> PyResult<Self> {
        let load = || {
            let (game, flavor) =
                (Game::named(game)?, Flavor { mode: flavor.0, difficulty: flavor.1 });
            let consoles = Emulator::Native.load_flavor(&Rom::find(game, None)?, flavor)?;
            AleInterface::new(game, &consoles, sticky_probability, frame_limit, seed)
        };
        Ok(Self(Exclusive::new(python.detach(|| guarded(load))?)))
    }

    fn reload(&self, seed: u32) -> PyResult<()> {
        self.0.with(|ale| {
            ale.reload(seed);
            Ok(())
        })
    }

    fn reset(&self, python: Python) -> PyResult<()> {
        self.0.detached(python, |ale| {
            ale.reset();
            Ok(())
        })
    }

    fn act(&self, python: Python, code: u8, frames: u16) -> PyResult<i64> {
        self.0.detached(python, |ale| {
            let action = Action::from_code(code).context("ALE's actions are 0 to 17")?;
            Ok((0..frames).map(|_| i64::from(ale.act(action))).sum())
        })
    }

    /// Game over, truncated, the lives, the two frame numbers, and the latest frame's action.
    fn status(&self) -> PyResult<(bool, bool, i32, u64, u64, u8)> {
        self.0.with(|ale| {
            let (console, held) = (ale.console(), ale.held_action.code());
            let (frames, in_episode) = (ale.frame_number, ale.episode_frame_number);
            Ok((console.game_over(), ale.is_truncated(), console.lives(), frames, in_episode, held))
        })
    }

    fn screen_in_colour<'py>(&self, python: Python<'py>) -> PyResult<Bytes<'py>> {
        let screen = self.0.with(|ale| Ok(shared::screen_in_colour(ale.console())))?;
        Ok(PyArray1::from_vec(python, screen))
    }

    /// One byte a pixel: its grey level, or else its colour number.
    fn screen<'py>(&self, python: Python<'py>, in_grey: bool) -> PyResult<Bytes<'py>> {
        let screen = self.0.with(|ale| {
            let mut pixels = vec![0; ale.console().screen_height() * SCREEN_WIDTH];
            match in_grey {
                true => ale.console().read_screen(&mut pixels),
                false => ale.console().read_colour_numbers(&mut pixels)?,
            }
            Ok(pixels)
        })?;
        Ok(PyArray1::from_vec(python, screen))
    }

    fn ram<'py>(&self, python: Python<'py>) -> PyResult<Bytes<'py>> {
        Ok(PyArray1::from_slice(python, &self.0.with(|ale| Ok(ale.console().ram()))?))
    }

    fn set_ram(&self, index: usize, value: u8) -> PyResult<()> {
        self.0.with(|ale| ale.set_ram(index, value))
    }

    fn save<'py>(&self, python: Python<'py>, with_random: bool) -> PyResult<Bound<'py, PyBytes>> {
        to_bytes(python, &self.0.with(|ale| Ok(ale.save(with_random)))?)
    }

    fn restore(&self, state: &[u8]) -> PyResult<()> {
        self.0.with(|ale| ale.restore(state))
    }
}
