//! Builds in the files of `configs/`, and records where libtorch is, so that the binary runs with no
//! variables set.

use std::path::Path;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-changed=configs");
    let mut entries = Vec::new();
    for folder in ["", "defaults/", "protocols/"] {
        for file in fs::read_dir(Path::new("configs").join(folder)).expect("configs/").flatten() {
            if let Some(stem) = file.file_name().to_string_lossy().strip_suffix(".json") {
                let path = format!(
                    r#"concat!(env!("CARGO_MANIFEST_DIR"), "/configs/{folder}{stem}.json")"#
                );
                entries.push(format!(r#"("{folder}{stem}", include_str!({path}))"#));
            }
        }
    }
    entries.sort();
    let list = Path::new(&env::var_os("OUT_DIR").expect("Cargo's variable")).join("configs.rs");
    fs::write(list, format!("&[{}]", entries.join(", "))).expect("a folder to write in");

    // The build script of paac-nn names the folder, with the feature `torch` and except on Windows.
    if let Ok(folder) = env::var("DEP_PAAC_NN_LIBTORCH_LIB") {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{folder}");
    }
}
