//! The console's events as signals. Ctrl-C and Ctrl-Break are SIGINT, and closing the window is SIGTERM.

use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::{io, thread};

use anyhow::Result;
use signal_hook::consts::{SIGINT, SIGTERM};
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler};

use super::Signals;

/// The signals of every run that this process has begun.
static RUNS: Mutex<Vec<Weak<Signals>>> = Mutex::new(Vec::new());

pub fn deliver_to(signals: &Arc<Signals>) -> Result<()> {
    let mut runs = RUNS.lock().unwrap_or_else(PoisonError::into_inner);
    // SAFETY: the handler is a function of this program, and may run on any thread.
    if runs.is_empty() && unsafe { SetConsoleCtrlHandler(Some(handle), 1) } == 0 {
        return Err(io::Error::last_os_error().into());
    }
    runs.retain(|run| run.strong_count() > 0);
    runs.push(Arc::downgrade(signals));
    Ok(())
}

/// Ends this process, after a save if it trains.
pub fn terminate() {
    if !stop_runs(SIGTERM) {
        signal_hook::low_level::exit(128 + SIGTERM);
    }
}

/// Windows calls this on a new thread. An event for which it gives 0 goes on to the earlier handlers.
extern "system" fn handle(event: u32) -> i32 {
    if let CTRL_C_EVENT | CTRL_BREAK_EVENT = event {
        return stop_runs(SIGINT).into();
    }
    // Windows ends a closing process as soon as its handler returns, and otherwise after five seconds.
    if stop_runs(SIGTERM) {
        loop {
            thread::park();
        }
    }
    0
}

/// Gives whether any run took the `signal`. A host has its own way with Ctrl-C.
fn stop_runs(signal: i32) -> bool {
    let runs = RUNS.lock().unwrap_or_else(PoisonError::into_inner);
    let live = runs.iter().filter_map(Weak::upgrade);
    let listening = Vec::from_iter(live.filter(|run| run.host.is_none() || signal != SIGINT));
    listening.iter().for_each(|run| run.receive_stop(signal));
    !listening.is_empty()
}
