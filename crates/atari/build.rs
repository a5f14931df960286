//! Records the data folder that `scripts/setup` chose, so that ROMs are found with no variable set,
//! and sets `cfg(jit)` for the systems on which the emulator has a compiler.

use std::{env, fs, path::Path};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");

    // On ARM, each system has its own way to make new code visible to the processor.
    let target = |key| env::var(format!("CARGO_CFG_TARGET_{key}")).expect("Cargo sets it");
    println!("cargo::rustc-check-cfg=cfg(jit)");
    if let ("x86_64", _) | ("aarch64", "linux" | "macos") = (&*target("ARCH"), &*target("OS")) {
        println!("cargo::rustc-cfg=jit");
    }

    let moved_home = Path::new("../../.deps/home");
    if let Ok(home) = fs::read_to_string(moved_home) {
        println!("cargo::rerun-if-changed={}", moved_home.display());
        println!("cargo::rustc-env=PAAC_SETUP_HOME={home}");
    }
}
