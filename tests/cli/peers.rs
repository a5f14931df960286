//! The peers' recipes, and protocols by name.

use serde_json::json;

use crate::sandbox::Sandbox;

#[test]
fn each_peers_config_trains_and_keeps_four_frames_a_step_on_any_id() {
    for (name, flags) in [
        ("cleanrl-ppo", "-t 4"),
        ("sb3-ppo", "-t 4"),
        ("sb3-a2c", ""),
        ("sb3-dqn", "--learn-after 16"),
    ] {
        let sandbox = Sandbox::new();
        let train =
            format!("train --env ALE/Breakout-v5 --config {name} {flags} -n 32 --device cpu");
        let (_, notes) = sandbox.run(&train);
        assert!(notes.contains("4 frames a step") && !notes.contains("note:"), "{notes}");
        assert!(sandbox.column("runs/paac/metrics.csv", "gradient_norm")[0] > 0.0, "{name}");
    }
}

#[test]
fn the_machado_protocol_lies_over_a_config_and_under_flags_wherever_it_is_named() {
    let keys = [
        "sticky_probability",
        "full_action_space",
        "life_loss_terminal",
        "max_starting_point",
        "auto_fire",
    ];
    let trained = |command: &str, run: &str| {
        let sandbox = Sandbox::new();
        sandbox.write("es.json", r#"{"algo": "es", "protocol": "Machado", "environments": 2}"#);
        let common = json!({"protocol": "machado", "steps": 1, "frame_limit": 40, "arch": "nips"});
        sandbox
            .write("s.json", json!({"games": "Pong", "common": common, "episodes": 1}).to_string());
        sandbox.run(command);
        json!(keys.map(|key| sandbox.config(run)[key].clone()))
    };
    let train = "train --env Pong -n 1 --frame-limit 40 --arch nips";
    let machado = json!([0.25, true, false, 0, false]);
    assert_eq!(trained(&format!("{train} --config sb3-a2c --protocol machado"), "paac"), machado);
    assert_eq!(trained(&format!("{train} --config fast-pqn --protocol machado"), "paac"), machado);
    assert_eq!(trained("sweep s.json", "s-Pong-seed1"), machado);
    let changed = trained(&format!("{train} --config es.json --sticky-probability 0.5"), "paac");
    assert_eq!(changed, json!([0.5, true, null, 0, false]));

    let sandbox = Sandbox::new();
    sandbox.assert_refuses("train --protocol bellemare", "use machado");
    sandbox.assert_refuses("train --protocol machado --env CartPole-v1", "is for Atari games");
}
