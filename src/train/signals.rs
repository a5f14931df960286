//! SIGINT, SIGTERM and SIGHUP ask for a save and a stop, and SIGUSR1 for a save. A second Ctrl-C
//! exits at once.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use signal_hook::consts::SIGINT;
#[cfg(unix)]
use signal_hook::consts::{SIGHUP, SIGTERM, SIGUSR1, SIGXFSZ};

use crate::terminal::Host;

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
    /// A run inside a host installs no signal handler, since one would outlast the run.
    pub fn of_host(host: Arc<dyn Host>) -> Arc<Self> {
        Arc::new(Self { host: Some(host), ..Self::default() })
    }

    #[cfg(unix)]
    pub fn listen() -> Result<Arc<Self>> {
        // With SIGXFSZ caught, a write past the size limit is an error and not the end.
        let mut wanted = vec![SIGINT, SIGTERM, SIGUSR1, SIGXFSZ];
        wanted.extend((!is_under_nohup()).then_some(SIGHUP));
        let mut incoming = signal_hook::iterator::Signals::new(wanted)?;
        let signals = Arc::new(Self::default());
        let shared = signals.clone();
        std::thread::Builder::new()
            .name("signals".into())
            .spawn(move || incoming.forever().for_each(|signal| shared.receive(signal)))?;
        Ok(signals)
    }

    /// Windows has only Ctrl-C, and no way to wait for it.
    #[cfg(not(unix))]
    pub fn listen() -> Result<Arc<Self>> {
        let (signals, pressed) = (Arc::new(Self::default()), Arc::new(AtomicBool::new(false)));
        signal_hook::flag::register(SIGINT, pressed.clone())?;
        let shared = signals.clone();
        std::thread::Builder::new().name("signals".into()).spawn(move || {
            loop {
                std::thread::sleep(ECHO / 2);
                if pressed.swap(false, Ordering::Relaxed) {
                    shared.receive(SIGINT);
                }
            }
        })?;
        Ok(signals)
    }

    fn receive(&self, signal: i32) {
        match signal {
            #[cfg(unix)]
            SIGXFSZ => {}
            #[cfg(unix)]
            SIGUSR1 => self.save.store(true, Ordering::Relaxed),
            _ => {
                let first =
                    self.stop.get_or_init(|| Stop { signal: signal as u8, since: Instant::now() });
                if signal == SIGINT && first.since.elapsed() > ECHO {
                    signal_hook::low_level::exit(128 + SIGINT);
                }
            }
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

    /// Takes over a stop that another rank was asked for.
    pub fn pass_on(&self, signal: u8) {
        self.stop.get_or_init(|| Stop { signal, since: Instant::now() });
    }

    pub fn take_save_request(&self) -> bool {
        self.save.swap(false, Ordering::Relaxed)
    }
}

#[cfg(unix)]
fn is_under_nohup() -> bool {
    // SAFETY: zeros are a valid `sigaction`, and without a new action the call only reads the old.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGHUP, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
