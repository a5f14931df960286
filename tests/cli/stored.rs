//! Runs as each released format stored them. Their files never change.

use std::path::Path;

use crate::sandbox::Sandbox;

fn copy_of(version: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(version);
    for entry in walkdir::WalkDir::new(&root).into_iter().flatten() {
        if let Ok(bytes) = std::fs::read(entry.path()) {
            sandbox.write(entry.path().strip_prefix(&root).unwrap().to_str().unwrap(), bytes);
        }
    }
    sandbox
}

/// Each run has two environments, which are 60 steps into their second game of 100.
#[test]
fn runs_of_version_1_play_and_go_on_in_mid_game() {
    let sandbox = copy_of("version-1");
    for run in ["ppo-native", "paac-ale"] {
        let file = format!("{run}.ot");
        assert_eq!(sandbox.json(&format!("eval -f {file} --episodes 1"))["steps"], 100);
        assert!(sandbox.run(&format!("report runs/{run}")).0.contains("Seaquest"));

        let weights = sandbox.tensors(&file, "model.dense");
        let (_, notes) = sandbox.run(&format!("train -f {file} --resume --lr 0 -n 400"));
        assert!(!notes.contains("restart") && !notes.contains("optimiser"), "{notes}");
        assert!(weights.len() == 4 && weights == sandbox.tensors(&file, "model.dense"));
        let column = |log, name| sandbox.column(&format!("runs/{run}/{log}.csv"), name);
        assert_eq!(column("games", "steps"), [200.0, 200.0, 400.0, 400.0]);
        assert_eq!(column("games", "length"), [100.0; 4]);
        assert_eq!(column("metrics", "updates"), Vec::from_iter((1..=10).map(f64::from)));
    }
}
