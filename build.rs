//! Records where libtorch is, so that the binary runs with no variables set.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // The build script of paac-nn names the folder, with the feature `torch` and except on Windows.
    if let Ok(folder) = std::env::var("DEP_PAAC_NN_LIBTORCH_LIB") {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{folder}");
    }
}
