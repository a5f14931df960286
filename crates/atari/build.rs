//! Records the data folder that `scripts/setup` chose, so that ROMs are found with no variable set.

use std::{fs, path::Path};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");

    let moved_home = Path::new("../../.deps/home");
    if let Ok(home) = fs::read_to_string(moved_home) {
        println!("cargo::rerun-if-changed={}", moved_home.display());
        println!("cargo::rustc-env=PAAC_SETUP_HOME={home}");
    }
}
