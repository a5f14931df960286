//! Random sequences of what users do with runs. `PAAC_FUZZ_SEED` and `PAAC_SEQUENCES` ask for others
//! and for more.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use serde_json::{Value, json};

use crate::arrays;
use crate::running::Running;
use crate::sandbox::{Sandbox, TASK};

const DQN: &str = "--algo dqn --replay-size 128 --learn-after 100 --batch-size 2 --learn-every 64";
const ACTIONS: usize = 14;

/// What one save must always find again.
#[derive(Debug, PartialEq)]
struct Saved {
    /// Those of the logs up to its steps.
    rows: Vec<String>,
    pages: usize,
}

struct User {
    sandbox: Sandbox,
    random: Pcg64,
    /// The commands so far, for a failure's message.
    done: Vec<String>,
    /// By the checksum that ends each checkpoint's file.
    saves: BTreeMap<Vec<u8>, Saved>,
    /// The bytes of every numbered checkpoint and evaluation that there has been.
    kept: BTreeSet<Vec<u8>>,
    /// The score of the evaluation of each start and step.
    evaluated: BTreeMap<String, Value>,
    /// How many names have been made up.
    names: usize,
}

fn stored_json(file: &Path, name: &str) -> Option<Value> {
    let array = arrays::read(file, name).remove(name)?;
    serde_json::from_slice(&Vec::from_iter(array.numbers.iter().map(|&byte| byte as u8))).ok()
}

fn progress(file: &Path) -> Value {
    stored_json(file, "progress").unwrap()
}

impl User {
    fn files(&self, is_wanted: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
        let entries = walkdir::WalkDir::new(self.sandbox.path("")).sort_by_file_name();
        entries.into_iter().flatten().map(|it| it.into_path()).filter(|it| is_wanted(it)).collect()
    }

    fn checkpoints(&self) -> Vec<PathBuf> {
        self.files(|path| path.extension() == Some("ot".as_ref()))
    }

    fn any_checkpoint(&mut self, may_be_kept: bool) -> Option<PathBuf> {
        let is_own = |file: &PathBuf| !file.with_file_name("config.json").exists();
        self.checkpoints()
            .into_iter()
            .filter(|it| may_be_kept || is_own(it))
            .choose(&mut self.random)
    }

    fn new_name(&mut self) -> String {
        self.names += 1;
        format!("name{}", self.names)
    }

    /// From the top folder or another.
    fn run(&mut self, line: &str) -> (String, String) {
        let folder = *["", "", "sub"].choose(&mut self.random).unwrap();
        self.done.push(format!("in {folder:?}: {line}"));
        let streams = self.sandbox.run_in(folder, line);
        assert!(!streams.1.contains("empty") && !streams.1.contains("not found"), "{streams:?}");
        streams
    }

    fn rename(&mut self, from: &Path, to: PathBuf) {
        self.done.push(format!("mv {from:?} {to:?}"));
        fs::rename(from, to).unwrap();
    }

    fn act(&mut self) -> Option<()> {
        let choice = if self.done.is_empty() { 0 } else { self.random.random_range(0..11) };
        let (file, own) = (self.any_checkpoint(true), self.any_checkpoint(false));
        let steps = file.as_ref().map_or(0, |file| progress(file)["steps"].as_u64().unwrap());
        let name = self.new_name();
        match choice {
            0 => {
                let file = self.sandbox.path(["paac.ot", "sub/paac.ot"].choose(&mut self.random)?);
                let algo = [DQN, DQN, ""].choose(&mut self.random)?;
                let flags =
                    format!("-n 192 --keep-step 2 --target-score none --seed {}", self.names);
                self.run(&format!("{TASK} {algo} {flags} -f {file:?} --fresh"));
            }
            1 | 2 => drop(self.run(&format!("train -f {:?} -n {}", file?, steps + 128))),
            3 => drop(self.run(&format!("train -f {:?} -n {} --resume --lr 0", file?, steps + 64))),
            4 => {
                let line = format!("train -f {:?} -n 1M", file?);
                self.done.push(format!("killed: {line}"));
                let lines = self.random.random_range(1..4);
                Running::of(self.sandbox.command(&line)).after_lines(lines).stop(libc::SIGKILL);
            }
            5 => {
                self.done.push(format!("cp {file:?} {name}.ot"));
                fs::copy(file?, self.sandbox.path(&format!("{name}.ot"))).unwrap();
            }
            6 => {
                let place = ["", "sub/"].choose(&mut self.random)?;
                self.rename(&own?, self.sandbox.path(&format!("{place}{name}.ot")));
            }
            7 => {
                let folders = self.files(|path| path.join("config.json").exists());
                let folder = folders.choose(&mut self.random)?;
                self.rename(folder, folder.with_file_name(name));
            }
            8 => {
                let (older, own) = (fs::read(file?).unwrap(), own?);
                self.rename(&own, own.with_file_name(name + ".ot"));
                fs::write(&own, older).unwrap();
                let steps = progress(&own)["steps"].as_u64()?;
                self.run(&format!("train -f {own:?} -n {}", steps + 64));
            }
            9 => {
                let file = file?;
                let (stdout, _) = self.run(&format!("eval -f {file:?} --episodes 2 --save --json"));
                self.note_evaluation(&file, crate::sandbox::last_line_as_json(&stdout));
            }
            _ => {
                let common =
                    json!({"steps": 64 * self.names, "t_max": 4, "log_step": 1, "workers": 1});
                let sweep = json!({"games": ["CartPole-v1"], "episodes": 2, "common": common});
                self.sandbox.write("grid.json", sweep.to_string());
                self.done.push(format!("sweep {sweep}"));
                self.sandbox.run("sweep grid.json");
                let folder = self.sandbox.path("runs/grid-CartPole-v1-seed1");
                let score = self.sandbox.json(&format!("eval -f {folder:?} --episodes 2"));
                self.note_evaluation(&folder.join("paac.ot"), score);
            }
        }
        Some(())
    }

    fn note_evaluation(&mut self, file: &Path, mut summary: Value) {
        self.evaluated.insert(identity(&progress(file)), summary["score_mean"].take());
    }

    fn check(&mut self) {
        let is_kept =
            |path: &Path| path.file_name().unwrap().to_str().unwrap().starts_with("step-");
        let kept: BTreeSet<_> =
            self.files(is_kept).iter().map(|it| fs::read(it).unwrap()).collect();
        assert!(kept.is_superset(&self.kept), "a kept checkpoint or an evaluation is lost");
        self.kept = kept;

        let folders = self.files(|path| path.join("config.json").exists());
        let run_id = |folder: &PathBuf| {
            let config = fs::read_to_string(folder.join("config.json")).unwrap();
            serde_json::from_str::<Value>(&config).unwrap()["run_id"].take()
        };
        let mut scores = Vec::new();
        for file in self.checkpoints() {
            let progress = progress(&file);
            let own: Vec<_> =
                folders.iter().filter(|it| run_id(it) == progress["run_id"]).collect();
            assert_eq!(own.len(), 1, "the folders of {file:?}");
            // A kill in mid-save leaves a kept checkpoint that its run never had.
            let saves = fs::read_to_string(own[0].join("saves.json")).unwrap();
            let latest = serde_json::from_str::<Value>(&saves).unwrap()["latest"]["steps"].as_u64();
            if progress["steps"].as_u64() > latest {
                continue;
            }
            let saved = Saved::of(&file, &progress, own[0]);
            let checksum = fs::read(&file).unwrap().into_iter().rev().take(8).collect();
            let known =
                self.saves.entry(checksum).or_insert_with(|| Saved::of(&file, &progress, own[0]));
            assert_eq!(&saved, known, "{file:?}");
            scores.push((file, progress));
        }

        let (file, progress) = scores.choose(&mut self.random).unwrap();
        let games = progress["recent_games"].as_array().unwrap();
        let mean = games.iter().map(|game| game["score"].as_f64().unwrap()).sum::<f64>();
        if !games.is_empty() {
            let reported = self.sandbox.reported(&format!("{file:?} --score training"));
            assert_eq!(reported["score"], mean / games.len() as f64, "{file:?}");
        }
        let was_evaluated = |it: &&(_, Value)| self.evaluated.contains_key(&identity(&it.1));
        if let Some((file, progress)) = scores.iter().filter(was_evaluated).choose(&mut self.random)
        {
            let reported = self.sandbox.reported(&format!("{file:?}"));
            assert_eq!(reported["score"], self.evaluated[&identity(progress)], "{file:?}");
        }
    }
}

fn identity(progress: &Value) -> String {
    format!("{} {}", progress["start_id"], progress["steps"])
}

impl Saved {
    /// It checks that the logs have a row for each of the save's updates and games, and that its
    /// pages are there.
    fn of(file: &Path, progress: &Value, folder: &Path) -> Self {
        let mut rows = Vec::new();
        for (log, count) in [("metrics.csv", "updates"), ("games.csv", "games")] {
            let log = fs::read_to_string(folder.join(log)).unwrap();
            let steps = |row: &str| row.split(',').next()?.parse::<u64>().ok();
            let whole = log.split_inclusive('\n').skip(1).filter(|row| row.ends_with('\n'));
            let saved: Vec<_> =
                whole.filter(|row| steps(row) <= progress["steps"].as_u64()).collect();
            assert_eq!(progress[count], saved.len(), "the {count} of {file:?}");
            rows.extend(saved.into_iter().map(String::from));
        }
        let pages = stored_json(file, "replay.pages").unwrap_or(json!([]));
        for page in pages.as_array().unwrap() {
            let name =
                format!("replay/{}-{:08x}.page", page["number"], page["crc32"].as_u64().unwrap());
            assert!(folder.join(&name).exists(), "{name} of {file:?}");
        }
        Self { rows, pages: pages.as_array().unwrap().len() }
    }
}

impl Drop for User {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("after:\n{}", self.done.join("\n"));
        }
    }
}

#[test]
fn nothing_saved_is_lost_and_each_checkpoint_is_reported_with_its_own_score() {
    let setting = |name, usual| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    for seed in (setting("PAAC_FUZZ_SEED", 1)..).take(setting("PAAC_SEQUENCES", 4) as usize) {
        let (sandbox, random) = (Sandbox::new(), Pcg64::seed_from_u64(seed));
        fs::create_dir(sandbox.path("sub")).unwrap();
        let (done, saves, kept, evaluated) = Default::default();
        let mut user = User { sandbox, random, done, saves, kept, evaluated, names: 0 };
        for _ in 0..ACTIONS {
            user.act();
            user.check();
        }
    }
}
