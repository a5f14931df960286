//! The program that a command runs inside, such as Python, which takes the place of the terminal.

use std::cell::RefCell;
use std::sync::Arc;

pub trait Host: Send + Sync {
    /// Shows a line of progress, or a note.
    fn note(&self, line: &str);

    /// Shows a line of output that was asked for, such as that of `--json`.
    fn print(&self, line: &str);

    /// Whether a bar may be drawn on the process's own terminal.
    fn allows_bar(&self) -> bool;

    /// Takes a row of `metrics.csv` as it is logged.
    fn take_row(&self, row: &LogRow);

    fn wants_stop(&self) -> bool;
}

pub struct LogRow {
    pub columns: Vec<String>,
    pub cells: Vec<String>,
}

thread_local! {
    // Each thread has its own host, since several may each run a command.
    static HOST: RefCell<Option<Arc<dyn Host>>> = const { RefCell::new(None) };
}

/// The host of this thread's command. A command that owns its process has none.
pub fn host() -> Option<Arc<dyn Host>> {
    HOST.with_borrow(Clone::clone)
}

/// Does `work` under `host`, and then gives this thread its earlier one back.
pub fn with_host<T>(host: Option<Arc<dyn Host>>, work: impl FnOnce() -> T) -> T {
    struct Earlier(Option<Arc<dyn Host>>);
    impl Drop for Earlier {
        fn drop(&mut self) {
            HOST.replace(self.0.take());
        }
    }
    let _earlier = Earlier(HOST.replace(host));
    work()
}
