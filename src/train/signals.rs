//! Ctrl-C and SIGTERM ask the loop to save and stop. A second Ctrl-C exits at once.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

/// `timeout` and job schedulers deliver one request twice: to the process and to its group.
const ECHO: Duration = Duration::from_millis(100);

pub struct StopSignal(Arc<OnceLock<(i32, Instant)>>);

impl StopSignal {
    pub fn listen() -> Result<Self> {
        let (mut signals, first) = (Signals::new([SIGINT, SIGTERM])?, Arc::new(OnceLock::new()));
        let stop = Self(first.clone());
        std::thread::Builder::new().name("signals".into()).spawn(move || {
            for signal in &mut signals {
                let (_, since) = first.get_or_init(|| (signal, Instant::now()));
                if signal == SIGINT && since.elapsed() > ECHO {
                    signal_hook::low_level::exit(128 + SIGINT);
                }
            }
        })?;
        Ok(stop)
    }

    pub fn received(&self) -> Option<u8> {
        self.0.get().map(|&(signal, _)| signal as u8)
    }
}
