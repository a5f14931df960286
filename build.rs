//! Records where libtorch and the downloads are, so that the binary runs with no variables set.

use std::{env, fs, path::Path};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");

    // torch-sys names the folder only on Linux and macOS.
    let lib = env::var_os("DEP_TCH_LIBTORCH_LIB").map(Into::into);
    let lib = lib.or_else(|| Some(Path::new(&env::var_os("LIBTORCH")?).join("lib")));
    // Links are resolved so that the binary outlives the checkout.
    let lib = lib.map(|lib| fs::canonicalize(&lib).unwrap_or(lib));
    println!("cargo::rustc-env=PAAC_LIBTORCH_LIB={}", lib.clone().unwrap_or_default().display());
    // Windows has no rpath: there the folder must be on the PATH.
    if let Some(lib) = lib.filter(|_| env::var_os("CARGO_CFG_UNIX").is_some()) {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{}", lib.display());
    }

    let moved_home = Path::new(".deps/home");
    if let Ok(home) = fs::read_to_string(moved_home) {
        println!("cargo::rerun-if-changed={}", moved_home.display());
        println!("cargo::rustc-env=PAAC_SETUP_HOME={home}");
    }
}
