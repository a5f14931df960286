use serde_json::json;

use crate::sandbox::Sandbox;

const TRAIN: &str = "train --env Freeway --arch nips -e 2 --steps 20 --frame-limit 100";

#[test]
fn a_checkpoint_keeps_its_mode_and_an_evaluation_can_take_another() {
    let sandbox = Sandbox::new();
    let (_, notes) = sandbox.run(&format!("{TRAIN} --mode 3 --difficulty 1"));
    assert!(notes.contains("protocol: mode 3, difficulty 1, no sticky"), "{notes}");
    let protocol_of = |flags: &str| {
        sandbox.run(&format!("eval --episodes 1 --save {flags}"));
        let saved: serde_json::Value =
            serde_json::from_str(&sandbox.read("runs/paac/evaluation.json")).unwrap();
        json!([saved["protocol"]["mode"], saved["protocol"]["difficulty"]])
    };
    assert_eq!(protocol_of(""), json!([3, 1]));
    assert_eq!(protocol_of("--mode 5 --difficulty 0"), json!([5, null]));
    // Only the evaluation under the training protocol counts.
    assert!(sandbox.run("report").0.contains("Protocol: mode 3, difficulty 1,"));
    sandbox.assert_refuses("eval --mode 8", "Freeway has no mode 8; use one of 0, 1, 2");
}

#[test]
fn naming_the_default_mode_is_the_same_experiment() {
    let sandbox = Sandbox::new();
    sandbox.run(TRAIN);
    sandbox.run(&format!("{TRAIN} --mode 0 --difficulty 0 --steps 40"));
    sandbox.assert_refuses(&format!("{TRAIN} --mode 1 --steps 60"), "mode");
}

#[test]
fn a_flavor_that_cannot_be_played_is_refused_with_the_reason() {
    let sandbox = Sandbox::new();
    sandbox.assert_refuses("train --env Pong --difficulty 4", "use one of 0, 1, 2, 3");
    sandbox.assert_refuses("train --env DemonAttack --mode 3", "over as soon as it is reset");
    sandbox.assert_refuses("train --env CartPole-v1 --mode 1", "--mode");
    let listed = sandbox.run("games --flavors").0;
    assert!(listed.contains("\nCentipede         0             22 86\n"), "{listed}");
}
