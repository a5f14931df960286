use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;

use crate::arrays::{self, Array, Arrays};

/// A small, quick run of 20 steps an update.
pub const TRAIN: &str = "train --env Breakout --arch nips -e 4 -t 5 --device cpu";

/// A still quicker one, of 64 steps an update and a log row for each.
pub const TASK: &str = "train --env CartPole-v1 -e 2 -t 32 -l 1 -w 1 --device cpu";

/// Files in this folder of a sandbox take the place of those of `configs/`.
pub const CONFIGS: &str = "other-configs";

/// The back ends of this build.
pub const BACKENDS: &[&str] =
    if cfg!(feature = "torch") { &["native", "torch"] } else { &["native"] };

/// `TRAIN` with `flags`, but for a rollout's length where there are no rollouts.
pub fn train_line(flags: &str) -> String {
    let has_none = ["--algo es ", "--algo dvd "].iter().any(|algo| flags.contains(algo));
    format!("{} {flags}", if has_none { TRAIN.replace(" -t 5", "") } else { TRAIN.into() })
}

/// An empty folder to run `paac` in.
pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// One that holds `paac.ot`, after `TRAIN` with `flags`.
    pub fn trained(flags: &str) -> Self {
        let sandbox = Self::new();
        sandbox.train(flags);
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The `config.json` of a run.
    pub fn config(&self, run: &str) -> Value {
        serde_json::from_str(&self.read(&format!("runs/{run}/config.json"))).unwrap()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    /// A shell script that can be run.
    pub fn write_program(&self, name: &str, lines: &str) {
        // A child of another test could inherit a file that is open here, and keep it from running.
        self.write("program.sh", format!("#!/bin/sh\n{lines}\n"));
        let mut install = Command::new("install");
        assert!(
            install
                .args(["-D", "program.sh", name])
                .current_dir(&self.0)
                .status()
                .unwrap()
                .success()
        );
    }

    /// The `PATH`, with the sandbox's `bin` first.
    pub fn search_path(&self) -> String {
        format!("{}:{}", self.path("bin").display(), std::env::var("PATH").unwrap())
    }

    /// Puts an `nvidia-smi` in `bin`, with a GPU of each compute capability. The `driver` is its
    /// version, or `mismatch`, or empty for a machine without a GPU.
    pub fn install_driver(&self, driver: &str, cards: &[&str]) {
        let answer = match driver {
            "" => "echo 'No devices were found'; exit 6".into(),
            "mismatch" => {
                "echo 'Failed to initialize NVML: Driver/library version mismatch'; exit 18".into()
            }
            _ => format!(
                "for card in {}; do echo \"${{1#*=}}\" | sed \"s/,/, /; s/name/Made-up GPU/; s/driver_version/{driver}/; s/compute_cap/$card/\"; done",
                cards.join(" ")
            ),
        };
        self.write_program("bin/nvidia-smi", &answer);
    }

    pub fn rename(&self, from: &str, to: &str) {
        fs::create_dir_all(self.path(to).parent().unwrap()).unwrap();
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    /// A file, or all that a folder holds.
    pub fn copy(&self, from: &str, to: &str) {
        copy(&self.path(from), &self.path(to));
    }

    pub fn duplicate(&self) -> Self {
        let other = Self::new();
        copy(self.0.path(), other.0.path());
        other
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_paac"));
        command.args(shlex::split(arguments).unwrap()).current_dir(&self.0);
        command
            .envs(Some(self.path(CONFIGS)).filter(|it| it.exists()).map(|it| ("PAAC_CONFIGS", it)));
        command
    }

    /// Gives later commands another algorithm in every recipe, and other defaults for every algorithm.
    pub fn with_every_recipe_changed(self) -> Self {
        let values = r#""learning_rate": 0.123, "environments": 6, "layer_norm": true"#;
        let recipe = format!(r#"{{"algo": "trpo", {values}}}"#);
        let defaults = format!(r#"{{"atari control": {{{values}}}}}"#);
        for (folder, text) in [("", recipe), ("defaults", defaults)] {
            let built_in = Path::new(env!("CARGO_MANIFEST_DIR")).join("configs").join(folder);
            for file in fs::read_dir(built_in).unwrap().flatten().filter(|it| it.path().is_file()) {
                self.write(&format!("{CONFIGS}/{folder}/{}", file.file_name().display()), &text);
            }
        }
        self
    }

    /// A shell line in which `paac` is the program, and takes the shell's place.
    pub fn shell(&self, line: &str) -> Command {
        let mut command = Command::new("sh");
        command.args([
            "-c",
            &line.replacen("paac ", "exec \"$0\" ", 1),
            env!("CARGO_BIN_EXE_paac"),
        ]);
        command.current_dir(&self.0);
        command
    }

    /// Stdout and stderr of a command that must succeed.
    pub fn run(&self, arguments: &str) -> (String, String) {
        self.run_in("", arguments)
    }

    pub fn run_in(&self, folder: &str, arguments: &str) -> (String, String) {
        let output = self.command(arguments).current_dir(self.path(folder)).output().unwrap();
        assert!(output.status.success(), "paac {arguments}: {output:?}");
        streams(output)
    }

    pub fn json(&self, arguments: &str) -> Value {
        last_line_as_json(&self.run(&format!("{arguments} --json")).0)
    }

    pub fn train(&self, flags: &str) -> Value {
        self.json(&train_line(flags))
    }

    /// The one line of error from a command that must fail without changing a file.
    pub fn refusal(&self, arguments: &str) -> String {
        let before = self.snapshot();
        let output = self.command(arguments).output().unwrap();
        assert!(matches!(output.status.code(), Some(1 | 2)), "paac {arguments}: {output:?}");
        let (stdout, stderr) = streams(output);
        assert!(
            stdout.is_empty() && stderr.starts_with("error: ") && stderr.lines().count() == 1,
            "paac {arguments}: {stdout}{stderr}"
        );
        assert!(before == self.snapshot(), "paac {arguments} changed a file");
        stderr
    }

    pub fn assert_refuses(&self, arguments: &str, saying: &str) {
        let error = self.refusal(arguments);
        assert!(error.contains(saying), "paac {arguments}: {error}");
    }

    pub fn snapshot(&self) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        let entries = walkdir::WalkDir::new(&self.0).into_iter().flatten();
        entries.map(|entry| (entry.path().into(), fs::read(entry.path()).ok())).collect()
    }

    /// A checkpoint's arrays whose names start with `prefix`.
    pub fn arrays(&self, name: &str, prefix: &str) -> Arrays {
        arrays::read(&self.path(name), prefix)
    }

    /// All of a checkpoint's weights in a row.
    pub fn weights(&self, name: &str) -> Array {
        let layers = self.arrays(name, "model").into_iter();
        let layers = layers.filter(|(name, _)| name.ends_with("weight") || name.ends_with("bias"));
        Array::vector(layers.flat_map(|(_, array)| array.numbers).collect())
    }

    pub fn column(&self, log: &str, name: &str) -> Vec<f64> {
        let mut rows = csv::Reader::from_path(self.path(log)).unwrap();
        let at = rows.headers().unwrap().iter().position(|header| header == name).unwrap();
        rows.records().map(|row| row.unwrap()[at].parse().unwrap_or(f64::NAN)).collect()
    }
}

pub fn copy(from: &Path, to: &Path) {
    let files = walkdir::WalkDir::new(from).into_iter().flatten().filter(|it| it.path().is_file());
    for file in files {
        let to: PathBuf = to.join(file.path().strip_prefix(from).unwrap()).components().collect();
        fs::create_dir_all(to.parent().unwrap()).unwrap();
        fs::copy(file.path(), to).unwrap();
    }
}

pub fn last_line_as_json(stdout: &str) -> Value {
    serde_json::from_str(stdout.lines().last().unwrap()).unwrap()
}

pub fn streams(output: Output) -> (String, String) {
    (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}
