//! SIGINT, SIGTERM and SIGHUP ask for a save and a stop, and SIGUSR1 for a save.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread;

use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGXFSZ};

use super::Signals;

/// A run inside a host gets no handler, since one would outlast the run.
pub fn deliver_to(signals: &Arc<Signals>) -> Result<()> {
    if signals.host.is_some() {
        return Ok(());
    }
    // With SIGXFSZ caught, a write past the size limit is an error and not the end.
    let mut wanted = vec![SIGINT, SIGTERM, SIGUSR1, SIGXFSZ];
    wanted.extend((!is_under_nohup()).then_some(SIGHUP));
    let (mut incoming, signals) = (signal_hook::iterator::Signals::new(wanted)?, signals.clone());
    let receive = move |signal| match signal {
        SIGXFSZ => {}
        SIGUSR1 => signals.save.store(true, Ordering::Relaxed),
        _ => signals.receive_stop(signal),
    };
    thread::Builder::new()
        .name("signals".into())
        .spawn(move || incoming.forever().for_each(receive))?;
    Ok(())
}

/// Ends this process, after a save if it trains.
pub fn terminate() {
    signal_hook::low_level::raise(SIGTERM).ok();
}

fn is_under_nohup() -> bool {
    // SAFETY: zeros are a valid `sigaction`, and without a new action the call only reads the old.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGHUP, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
