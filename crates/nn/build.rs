//! Records where libtorch is, so that programs run with no variables set.
//!
//! A link argument reaches only this crate's own tests. A dependent's build script finds the folder
//! in `DEP_PAAC_NN_LIBTORCH_LIB`, and sets the same rpath.

use std::{env, fs, path::Path};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_TORCH").is_none() {
        return;
    }
    // torch-sys names the folder only on Linux and macOS.
    let lib = env::var_os("DEP_TCH_LIBTORCH_LIB").map(Into::into);
    let lib = lib.or_else(|| Some(Path::new(&env::var_os("LIBTORCH")?).join("lib")));
    // Links are resolved so that the binary outlives the checkout.
    let lib = lib.map(|lib| fs::canonicalize(&lib).unwrap_or(lib));
    println!("cargo::rustc-env=PAAC_LIBTORCH_LIB={}", lib.clone().unwrap_or_default().display());
    // Windows has no rpath: there the folder must be on the PATH.
    if let Some(lib) = lib.filter(|_| env::var_os("CARGO_CFG_UNIX").is_some()) {
        println!("cargo::metadata=libtorch_lib={}", lib.display());
        println!("cargo::rustc-link-arg=-Wl,-rpath,{}", lib.display());
    }
}
