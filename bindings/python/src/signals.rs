//! What the process does on the signals that stop a run. Python's `signal` module cannot see or
//! restore a handler that native code installed, as SDL and paac's own command do.

use pyo3::prelude::*;

#[cfg(unix)]
const SIGNALS: [libc::c_int; 4] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGUSR1];

/// The actions as they were when this was made.
#[pyclass(frozen, module = "paac._native")]
pub struct SignalActions(#[cfg(unix)] [libc::sigaction; SIGNALS.len()]);

#[cfg(unix)]
#[pymethods]
impl SignalActions {
    #[new]
    fn new() -> Self {
        // SAFETY: zeros are a valid `sigaction`, and without a new action the call only reads the old.
        Self(SIGNALS.map(|signal| unsafe {
            let mut action = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            action
        }))
    }

    fn restore(&self) {
        for (signal, action) in SIGNALS.into_iter().zip(&self.0) {
            // SAFETY: this process has had that very action for that signal.
            unsafe { libc::sigaction(signal, action, std::ptr::null_mut()) };
        }
    }
}

/// Elsewhere, native code adds its handlers to the process's and replaces none.
#[cfg(not(unix))]
#[pymethods]
impl SignalActions {
    #[new]
    fn new() -> Self {
        Self()
    }

    fn restore(&self) {}
}
