//! PyTorch's threads, as [`ForeignThreads`].
//!
//! OpenMP's threads spin for milliseconds after each of PyTorch's operations, and would take the cores
//! from threads of ours. So the kernels and the environments run on those very threads.

use std::cell::Cell;
use std::ffi::{c_int, c_uint, c_void};
use std::path::PathBuf;
use std::process;
use std::sync::OnceLock;

use libloading::Library;
use paac_pool::{ForeignThreads, Job};
use pyo3::prelude::*;

type Body = unsafe extern "C" fn(*mut c_void);

/// GNU's, LLVM's and Intel's libraries all have these functions.
struct OpenMp {
    parallel: unsafe extern "C" fn(Body, *mut c_void, c_uint, c_uint),
    thread_number: unsafe extern "C" fn() -> c_int,
    max_threads: unsafe extern "C" fn() -> c_int,
    /// A forked process has none of the threads, and would wait for them for ever.
    process: u32,
    _library: Library,
}

static OPEN_MP: OnceLock<OpenMp> = OnceLock::new();

thread_local! {
    /// Whether this thread has used its team. Each thread that asks OpenMP gets one of its own.
    static HAS_TEAM: Cell<bool> = const { Cell::new(false) };
}

/// Looks for OpenMP among what `library`, which is loaded already, depends on.
#[pyfunction]
pub fn share_threads_with(library: PathBuf) -> bool {
    // SAFETY: loading a library again runs none of its code, and the types are OpenMP's own.
    let find = || unsafe {
        let library = Library::new(library).ok()?;
        Some(OpenMp {
            parallel: *library.get(b"GOMP_parallel").ok()?,
            thread_number: *library.get(b"omp_get_thread_num").ok()?,
            max_threads: *library.get(b"omp_get_max_threads").ok()?,
            process: process::id(),
            _library: library,
        })
    };
    find().map(|found| OPEN_MP.get_or_init(|| found)).is_some()
}

/// Some of OpenMP's `threads`, if it has so many.
pub fn team(threads: usize) -> Option<ForeignThreads> {
    let open_mp = OPEN_MP.get().filter(|it| it.process == process::id())?;
    // SAFETY: it only reads a setting.
    let most = unsafe { (open_mp.max_threads)() };
    (2..=most as usize).contains(&threads).then_some(ForeignThreads { count: threads, run })
}

/// Runs `work`, whose pool has some `threads`, on OpenMP's if the kernels have run on those.
pub fn beside_kernels<R>(threads: usize, work: impl FnOnce() -> R) -> R {
    match HAS_TEAM.get().then(|| team(threads)).flatten() {
        Some(team) => team.serve(work),
        None => work(),
    }
}

fn run(mut job: Job) {
    unsafe extern "C" fn body(job: *mut c_void) {
        let open_mp = OPEN_MP.wait();
        // SAFETY: `run` lends the job until every thread has returned.
        unsafe { (*job.cast::<Job>())((open_mp.thread_number)() as usize) }
    }
    HAS_TEAM.set(true);
    // The count 0 asks for the usual team. GNU's library would end the threads that a smaller one left out.
    // SAFETY: a job may be called from any thread, and does not unwind.
    unsafe { (OPEN_MP.wait().parallel)(body, (&raw mut job).cast(), 0, 0) }
}
