//! What every class needs: errors, screens, and work without the GIL.

use std::sync::{Mutex, TryLockError};

use anyhow::Result;
use paac_atari::{Console, SCREEN_WIDTH};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

pub fn value_error(error: anyhow::Error) -> PyErr {
    PyValueError::new_err(format!("{error:#}"))
}

/// An object that one thread uses at a time.
pub struct Exclusive<T>(Mutex<T>);

impl<T: Send> Exclusive<T> {
    pub fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    /// A second caller is refused and does not wait, since after a fork it would wait for ever.
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> Result<R>) -> PyResult<R> {
        match self.0.try_lock() {
            Ok(mut value) => work(&mut value).map_err(value_error),
            Err(TryLockError::WouldBlock) => Err(PyRuntimeError::new_err(
                "another thread is using this object, or was when the process forked; give each thread its own, or use a lock",
            )),
            Err(TryLockError::Poisoned(_)) => {
                Err(PyRuntimeError::new_err("an earlier error broke this object; make a new one"))
            }
        }
    }

    /// As [`Self::with`], while other Python threads run.
    pub fn detached<R: Send>(
        &self,
        python: Python,
        work: impl FnOnce(&mut T) -> Result<R> + Send,
    ) -> PyResult<R> {
        python.detach(|| self.with(work))
    }
}

pub fn screen(console: &dyn Console, in_colour: bool) -> Vec<u8> {
    let pixels = console.screen_height() * SCREEN_WIDTH;
    let mut bytes = vec![0; if in_colour { 3 * pixels } else { pixels }];
    match in_colour {
        true => console.read_colours(bytes.as_chunks_mut().0),
        false => console.read_screen(&mut bytes),
    }
    bytes
}
