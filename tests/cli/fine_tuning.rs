use crate::sandbox::{Sandbox, TRAIN};

/// The layers whose weights are the same in both files.
fn shared_layers(sandbox: &Sandbox, first: &str, second: &str) -> String {
    let [first, second] = [first, second].map(|file| sandbox.arrays(file, "model"));
    let same = first.iter().filter(|(name, array)| second.get(*name) == Some(array));
    let layers = same.filter_map(|(name, _)| name.strip_prefix("model.")?.strip_suffix(".weight"));
    layers.collect::<Vec<_>>().join(" ")
}

#[test]
fn a_new_run_takes_a_donors_network_and_gets_new_heads_only_if_the_actions_differ() {
    let sandbox = Sandbox::trained("--env Pong -n 40 -f pong.ot");
    for (game, shared) in [
        ("SpaceInvaders", "conv1 conv2 dense1 policy value"),
        // As many actions as Pong, but others.
        ("Qbert", "conv1 conv2 dense1"),
        ("Breakout", "conv1 conv2 dense1"),
    ] {
        let command =
            format!("train --env {game} --init-from pong.ot -f {game}.ot --lr 0 -e 2 -t 5");
        assert_eq!(sandbox.json(&format!("{command} -n 10"))["steps"], 10);
        assert_eq!(shared_layers(&sandbox, "pong.ot", &format!("{game}.ot")), shared);
    }
    std::fs::remove_file(sandbox.path("pong.ot")).unwrap();
    sandbox.run("train --env Qbert --init-from pong.ot -f Qbert.ot --lr 0 -e 2 -t 5 -n 20");
}

#[test]
fn no_export_tells_where_the_donor_was() {
    let sandbox = Sandbox::trained("-n 20 -f private-donor.ot");
    sandbox.train("--init-from private-donor.ot -n 20 --fresh");
    let tells = |file: &str| {
        let bytes = std::fs::read(sandbox.path(file)).unwrap();
        String::from_utf8_lossy(&bytes).contains("private-donor")
    };
    assert!(tells("paac.ot"));
    for file in ["agent.ot", "agent.onnx", "agent.safetensors"] {
        sandbox.run(&format!("export -o {file}"));
        assert!(!tells(file), "{file}");
    }
}

#[test]
fn frozen_layers_keep_their_weights_on_each_back_end_in_this_build() {
    let sandbox = Sandbox::trained("-n 20 -f donor.ot");
    for (flags, frozen) in [
        ("--backend native --freeze Conv1,value", "conv1 value"),
        ("--backend native --freeze torso --algo ppo", "conv1 conv2 dense1"),
        #[cfg(feature = "torch")]
        ("--backend torch --freeze convs", "conv1 conv2"),
    ] {
        sandbox.train(&format!("--init-from donor.ot -n 40 --fresh {flags}"));
        assert_eq!(shared_layers(&sandbox, "donor.ot", "paac.ot"), frozen);
    }
}

#[test]
fn a_donor_that_does_not_fit_is_refused() {
    let sandbox = Sandbox::trained("-n 20 -f donor.ot");
    for (flags, saying) in [
        ("--init-from none.ot", "cannot read none.ot"),
        ("--init-from donor.ot --arch nature", "donor.ot has --arch nips, not nature"),
        ("--init-from donor.ot --env Pong-ram --arch mlp", "observed otherwise"),
    ] {
        sandbox.assert_refuses(&format!("{TRAIN} {flags}"), saying);
    }
}
