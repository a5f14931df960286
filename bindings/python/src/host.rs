//! Runs a command under a `paac._host.Host`, which shows its lines and can stop it.

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use paac::embedding::{Host, LogRow, with_host};
use pyo3::call::PyCallArgs;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::gymnasium::own_exception;

struct PythonHost {
    object: Py<PyAny>,
    /// The first exception of the host's own. It stops the command, and is raised after that has saved.
    exception: OnceLock<PyErr>,
}

/// Does `work` without the GIL. An error of paac's becomes a `ValueError` in the words of `host`.
pub fn hosted<T: Send>(host: Bound<PyAny>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    let python = host.py();
    let shared = Arc::new(PythonHost { object: host.clone().unbind(), exception: OnceLock::new() });
    let outcome = python.detach(|| with_host(Some(shared.clone()), work));
    let held = shared.exception.get().map(|exception| exception.clone_ref(python));
    let error = match outcome {
        Ok(result) => return held.map_or(Ok(result), Err),
        Err(error) => error,
    };
    if let Some(own) = own_exception(&error) {
        return Err(own.clone_ref(python));
    }
    // The command also failed, perhaps to save, and the host's exception must not hide that.
    let message = host.call_method1("reword", (format!("{error:#}"),))?.extract::<String>()?;
    let failure = PyValueError::new_err(message);
    let Some(held) = held else { return Err(failure) };
    held.set_cause(python, Some(failure));
    Err(held)
}

impl PythonHost {
    /// Gives whether the result is true, or `None` after an exception.
    fn call(&self, method: &str, arguments: impl for<'py> PyCallArgs<'py>) -> Option<bool> {
        Python::attach(|python| {
            let result = self.object.bind(python).call_method1(method, arguments);
            result.and_then(|it| it.is_truthy()).map_err(|it| self.exception.set(it)).ok()
        })
    }
}

impl Host for PythonHost {
    fn note(&self, line: &str) {
        self.call("note", (line,));
    }

    fn print(&self, line: &str) {
        self.call("print", (line,));
    }

    fn allows_bar(&self) -> bool {
        self.call("allows_bar", ()).unwrap_or(false)
    }

    fn take_row(&self, LogRow { columns, cells }: &LogRow) {
        self.call("take_row", (columns, cells));
    }

    fn wants_stop(&self) -> bool {
        self.exception.get().is_some() || self.call("wants_stop", ()).unwrap_or(true)
    }
}
