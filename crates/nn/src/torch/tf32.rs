//! Whether cuDNN and cuBLAS may round to TF32.
//!
//! tch has no switch for that, so libtorch's own are called by their C++ names. They belong to the
//! whole process and have no lock. So the first engine sets them, before any engine computes.

use std::ffi::c_void;
use std::sync::{Mutex, PoisonError};

use libloading::{Library, library_filename};

use crate::Compute;
use crate::compute::Arithmetic;

/// `at::globalContext`, and that context's `setAllowTF32CuBLAS` and `setAllowTF32CuDNN`.
const NAMES: [&str; 3] = match cfg!(target_env = "msvc") {
    false => [
        "_ZN2at13globalContextEv",
        "_ZN2at7Context18setAllowTF32CuBLASEb",
        "_ZN2at7Context17setAllowTF32CuDNNEb",
    ],
    true => [
        "?globalContext@at@@YAAEAVContext@1@XZ",
        "?setAllowTF32CuBLAS@Context@at@@QEAAX_N@Z",
        "?setAllowTF32CuDNN@Context@at@@QEAAX_N@Z",
    ],
};

/// Whether TF32 is allowed, once the first engine has decided.
static IS_ALLOWED: Mutex<Option<bool>> = Mutex::new(None);

/// Every engine calls this before it uses libtorch.
pub fn prepare(compute: Compute) {
    let mut is_allowed = IS_ALLOWED.lock().unwrap_or_else(PoisonError::into_inner);
    let wanted = compute.arithmetic != Arithmetic::F32;
    if !compute.is_cuda() {
        // libtorch's own default lets cuDNN round.
        is_allowed.get_or_insert(true);
        return;
    }
    let is_allowed = *is_allowed.get_or_insert_with(|| {
        allow(wanted).expect("libtorch has its switches for TF32");
        wanted
    });
    assert!(wanted || !is_allowed, "f32 on a GPU must be a process's first use of libtorch");
}

/// Runs `work`, which uses libtorch outside an engine, while no thread can set the switches.
pub fn while_unchanged<T>(work: impl FnOnce() -> T) -> T {
    let _lock = IS_ALLOWED.lock();
    work()
}

fn allow(is_allowed: bool) -> Result<(), libloading::Error> {
    type Context = unsafe extern "C" fn() -> *mut c_void;
    type Setter = unsafe extern "C" fn(*mut c_void, bool);
    let [context, setters @ ..] = NAMES.map(str::as_bytes);
    // SAFETY: the program links this library, so it is loaded already. The names spell out these
    // types, and a method takes its object first. No other thread is computing: no engine exists
    // yet, and the caller's lock keeps out `while_unchanged`.
    unsafe {
        let libtorch = Library::new(library_filename("torch_cpu"))?;
        let context = libtorch.get::<Context>(context)?();
        for setter in setters {
            libtorch.get::<Setter>(setter)?(context, is_allowed);
        }
    }
    Ok(())
}
