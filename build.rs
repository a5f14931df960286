//! Records where libtorch and the downloads are, so that the binary runs with no variables set.

use std::{env, fs, path::Path};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");

    if let Some(lib) = env::var_os("DEP_TCH_LIBTORCH_LIB") {
        // Links are resolved so that the binary outlives the checkout.
        let lib = fs::canonicalize(&lib).unwrap_or_else(|_| lib.into());
        println!("cargo::rustc-link-arg=-Wl,-rpath,{}", lib.display());
    }

    let moved_home = Path::new(".deps/home");
    if let Ok(home) = fs::read_to_string(moved_home) {
        println!("cargo::rerun-if-changed={}", moved_home.display());
        println!("cargo::rustc-env=PAAC_SETUP_HOME={home}");
    }
}
