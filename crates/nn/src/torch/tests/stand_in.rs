//! Every primitive operation on the stand-in GPU of `tests/stand_in`.

use std::env;
use std::process::Command;

use super::learn;
use crate::testing::*;
use crate::*;

const BUILD: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/lib/stand-in");
const IS_LOADED: &str = "PAAC_TEST_HAS_STAND_IN";

/// The loader reads its path only at the start, so the current test runs again in a new process.
fn repeat_with_stand_in() {
    let built = Command::new(BUILD).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap()]).env(IS_LOADED, "1");
    command.env("LD_LIBRARY_PATH", String::from_utf8(built.stdout).unwrap().trim());
    let output = command.env_remove("CUDA_VISIBLE_DEVICES").output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(stdout.contains(" 1 passed"), "{stdout}{stderr}");
}

#[test]
fn every_kind_of_network_has_the_native_outputs_and_derivatives_on_the_stand_in() {
    if env::var_os(IS_LOADED).is_none() {
        return repeat_with_stand_in();
    }
    let gpu = Compute::choose(DeviceChoice::Cuda(0), None, Precision::F32, Arch::Mlp).unwrap();
    // The first is nature, which is slow on libtorch and has no operation of its own.
    for spec in every_kind().into_iter().skip(1) {
        println!("{spec:?}");
        let [mut ours, mut reference] = [gpu, fastest()].map(|it| network(spec, it, 1));
        let footage = Footage::for_spec(&spec);
        let [found, expected] = [&mut ours, &mut reference].map(|it| learn(it, &footage));
        // Among a screen's many ReLUs, one at zero may flip.
        let limit = if spec.input == InputShape::SCREEN { 1e-2 } else { 1e-5 };
        assert_outputs_close(&found.0, &expected.0, 1e-5);
        assert_close(&found.1, &expected.1, limit, "the Jacobian-vector product");
        assert_gradients_close(&ours, &reference, limit);
    }
}
