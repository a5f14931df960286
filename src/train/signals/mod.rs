//! Requests from outside a run to save, or to save and stop. A second Ctrl-C exits at once.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use signal_hook::consts::SIGINT;

pub use system::terminate;

use crate::terminal::{self, Host};

/// `timeout` and job schedulers deliver one request twice: to the process and to its group.
const ECHO: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Signals {
    host: Option<Arc<dyn Host>>,
    stop: OnceLock<Stop>,
    save: AtomicBool,
}

#[derive(Clone, Copy)]
pub struct Stop {
    pub signal: u8,
    pub since: Instant,
}

impl Signals {
    pub fn listen() -> Result<Arc<Self>> {
        let signals = Arc::new(Self { host: terminal::host(), ..Self::default() });
        system::deliver_to(&signals)?;
        Ok(signals)
    }

    fn receive_stop(&self, signal: i32) {
        let first = self.pass_on(signal as u8);
        if signal == SIGINT && first.since.elapsed() > ECHO {
            signal_hook::low_level::exit(128 + SIGINT);
        }
    }

    pub fn stop(&self) -> Option<Stop> {
        if self.host.as_ref().is_some_and(|host| host.wants_stop()) {
            self.pass_on(SIGINT as u8);
        }
        self.stop.get().copied()
    }

    /// A stop that has waited so long that the process should end. A host's process never should.
    pub fn overdue(&self, grace: Duration) -> Option<Stop> {
        self.stop.get().copied().filter(|stop| self.host.is_none() && stop.since.elapsed() > grace)
    }

    /// Asks for a stop, such as one that another rank was asked for, and gives the first of them.
    pub fn pass_on(&self, signal: u8) -> Stop {
        *self.stop.get_or_init(|| Stop { signal, since: Instant::now() })
    }

    pub fn take_save_request(&self) -> bool {
        self.save.swap(false, Ordering::Relaxed)
    }
}
