//! `scripts/setup` on made-up machines, whose `nvidia-smi`, pip and Cargo are scripts.

use std::path::Path;
use std::process::Command;

use crate::sandbox::{self, Sandbox, streams};

const PIP: &str = r#"case "$*" in
    *--version) echo "pip ${PIP:-24.0} from somewhere" ;;
    *) [ "$PIP_USER" = 0 ] && mkdir -p "$5/torch/lib" && echo "$*" >> downloads ;;
esac"#;

/// A checkout that has only the scripts, on a machine with a driver and cards if they are given.
fn machine(driver: &str, cards: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox::copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts"), &sandbox.path("scripts"));
    sandbox.write("crates/atari/src/games.csv", "");
    sandbox.write_program("bin/python3", PIP);
    sandbox.write_program("target/release/paac", "mkdir -p home/roms");
    ["bin/cargo", "bin/cmake"].iter().for_each(|name| sandbox.write_program(name, "true"));
    sandbox.install_driver(driver, cards);
    sandbox
}

/// Gives the libtorch that the checkout uses afterwards, if set-up succeeds, and what it said.
fn set_up(sandbox: &Sandbox, variables: &[(&str, &str)]) -> (Option<String>, String) {
    let mut command = Command::new("bash");
    command.arg("scripts/setup").current_dir(sandbox.path("")).env_clear();
    command.envs([("PATH", &*sandbox.search_path()), ("HOME", "/none"), ("PAAC_HOME", "home")]);
    let output = command.envs(variables.iter().copied()).output().unwrap();
    let link = sandbox.path(".deps/libtorch").read_link().ok().filter(|_| output.status.success());
    let folder = link.map(|link| link.parent().unwrap().to_string_lossy().into_owned());
    (folder.map(|folder| folder.rsplit('-').next().unwrap().into()), streams(output).1)
}

/// The expected builds follow PyTorch's table for release 2.11, and NVIDIA's of least drivers.
#[test]
fn each_driver_and_card_gets_the_libtorch_that_suits_it() {
    let cases: [(_, &[_], _, _); _] = [
        ("535.183.01", &["6.1"], "cu126", "CUDA 12.6"),
        ("535.183.01", &["7.0"], "cu126", "CUDA 12.6"),
        ("535.183.01", &["8.6"], "cu126", "CUDA 12.6"),
        ("550.54.15", &["9.0"], "cu126", "CUDA 12.6"),
        ("570.86.10", &["12.0"], "cu128", "CUDA 12.8"),
        ("580.65.06", &["6.1"], "cu126", "CUDA 12.6"),
        ("580.65.06", &["7.0"], "cu126", "CUDA 12.6"),
        ("580.65.06", &["8.6"], "cuda", "CUDA 13.0"),
        ("580.65.06", &["9.0", "10.0"], "cuda", "CUDA 13.0"),
        ("580.65.06", &["9.0", "7.0"], "cu126", "CUDA 12.6"),
        ("580.65.06", &["12.0", "6.1"], "cpu", "both compute capability 6.1 and 12.0"),
        ("550.54.15", &["3.7"], "cpu", "suits compute capability 3.7"),
        ("470.256.02", &["7.0"], "cpu", "driver 470 is too old"),
        ("", &[], "cpu", "570 MB"),
    ];
    for (driver, cards, expected, saying) in cases {
        let sandbox = machine(driver, cards);
        let (libtorch, said) = set_up(&sandbox, &[]);
        assert_eq!(libtorch.as_deref(), Some(expected), "{driver} {cards:?}: {said}");
        assert!(said.contains(saying), "{driver} {cards:?}: {said}");
        let build = if expected.starts_with("cu1") { format!("+{expected}") } else { "".into() };
        let downloads = sandbox.read("downloads");
        let wanted = format!("torch==2.11.0{build}");
        assert!(downloads.split_whitespace().any(|word| word == wanted), "{downloads}");
    }
}

#[test]
fn a_login_node_can_ask_for_cuda_and_keeps_what_a_gpu_node_installed() {
    let login = machine("", &[]);
    login.write_program("bin/sbatch", "true");
    assert!(set_up(&login, &[]).1.contains("run this again with PAAC_CUDA=13.0"));
    assert!(set_up(&login, &[("PAAC_CUDA", "12")]).1.contains("not one of: auto none 13.0 12.6"));
    assert_eq!(set_up(&login, &[("PAAC_CUDA", "13.0")]).0.unwrap(), "cuda");
    login.install_driver("550.54.15", &["7.0"]);
    assert_eq!(set_up(&login, &[]).0.unwrap(), "cuda");
    assert_eq!(set_up(&login, &[("PAAC_CUDA", "auto")]).0.unwrap(), "cu126");
    login.install_driver("", &[]);
    assert_eq!(set_up(&login, &[]).0.unwrap(), "cu126");
}

#[test]
fn old_tools_are_named_and_a_file_system_without_locks_does_no_harm() {
    let sandbox = machine("", &[]);
    sandbox.write_program("bin/old-c++", "echo 8.5.0");
    for (variable, saying) in
        [(("PIP", "20.0.2"), "older than 20.3"), (("CXX", "old-c++"), "GCC 9")]
    {
        let (libtorch, said) = set_up(&sandbox, &[variable]);
        assert!(libtorch.is_none() && said.contains(saying), "{said}");
    }
    sandbox.write_program("bin/flock", "echo 'flock: 9: Function not implemented' >&2; exit 71");
    assert_eq!(set_up(&sandbox, &[("PIP_USER", "1")]).0.unwrap(), "cpu");
    let without_pip = machine("", &[]);
    without_pip.write_program("bin/python3", "exit 1");
    assert!(set_up(&without_pip, &[]).1.contains("uv pip install pip"));
}
