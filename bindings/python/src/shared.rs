//! What every class needs: errors, screens, and work without the GIL.

use std::collections::TryReserveError;
use std::sync::{Mutex, TryLockError};

use anyhow::Result;
use paac_atari::{Console, SCREEN_WIDTH};
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::reserve;

pub fn value_error(error: anyhow::Error) -> PyErr {
    PyValueError::new_err(format!("{error:#}"))
}

/// Does `work` if the process has memory to spare. A lack of that is a `MemoryError`, and any other
/// error a `ValueError`.
pub fn guarded<R>(work: impl FnOnce() -> Result<R>) -> PyResult<R> {
    let outcome = reserve::hold().map_err(Into::into).and_then(|()| work());
    outcome.map_err(|error| match error.is::<TryReserveError>() {
        true => PyMemoryError::new_err(
            "the process is out of memory; keep fewer environments, states and observations, or raise its limit",
        ),
        false => value_error(error),
    })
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
            Ok(mut value) => guarded(|| work(&mut value)),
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

/// Unlike pyo3's conversion of a `Vec`, this raises if Python has no room for the copy.
pub fn to_bytes<'py>(python: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
    PyBytes::new_with(python, bytes.len(), |copy| {
        copy.copy_from_slice(bytes);
        Ok(())
    })
}

pub fn screen_in_colour(console: &dyn Console) -> Vec<u8> {
    let mut bytes = vec![0; 3 * console.screen_height() * SCREEN_WIDTH];
    console.read_colours(bytes.as_chunks_mut().0);
    bytes
}
