//! One update under each config that is named for a peer, against that peer's own.

use super::scripted::{Case, expected};
use crate::algo::parts::replay::ReplayIndex;
use crate::algo::{Algorithm, Pace, dqn::Dqn, paac::Paac, ppo::Ppo};
use crate::config::SettingsMap;
use crate::phases::Stopwatch;
use paac_nn::Pass;

fn case(name: &str) -> Case {
    expected("peers.json", &format!("/{name}"))
}

#[test]
fn sb3_ppo_and_cleanrl_ppo() {
    for case in ["sb3-ppo", "cleanrl-ppo"].map(case) {
        case.check(|script| {
            let (mut ppo, pace): (Ppo, Pace) = (script.build(Ppo::new), script.config.pace(0, 0));
            let (rollout, watch) = (script.play(Pass::Inference), &mut Stopwatch::start());
            let update = ppo.learn(&mut script.actor, rollout, &case.epochs, pace, watch);
            script.check(&update.unwrap().statistics[..5]);
        });
    }
}

fn check_a2c(case: &Case) {
    case.check(|script| {
        let (mut paac, pace) = (script.build(Paac::new), script.config.pace(0, 0));
        let rollout = script.play(Pass::Training);
        let update = paac.learn(&mut script.actor, rollout, pace, &mut Stopwatch::start());
        script.check(&update.statistics[..4]);
    });
}

#[test]
fn sb3_a2c() {
    check_a2c(&case("sb3-a2c"));
}

#[test]
fn sb3_a2c_is_told_from_the_same_config_with_normalised_inputs_or_centring() {
    for key in ["normalize_inputs", "center_activations"] {
        let (text, mut case) = (include_str!("../../../configs/sb3-a2c.json"), case("sb3-a2c"));
        let mut settings: SettingsMap = serde_json::from_str(text).unwrap();
        settings[key] = true.into();
        let file = tempfile::NamedTempFile::new().unwrap();
        serde_json::to_writer(&file, &settings).unwrap();
        case.built_in = Some(file.path().into());
        let panic = std::panic::catch_unwind(|| check_a2c(&case)).expect_err(key);
        let complaint = panic.downcast_ref::<String>().unwrap();
        assert!(complaint.contains("], not ["), "{key}: {complaint}");
    }
}

#[test]
fn sb3_dqn() {
    case("sb3-dqn").check(|script| {
        let (mut dqn, rate) = (script.build(Dqn::new), script.config.pace(0, 0).rate);
        dqn.begin(&mut script.actor);
        for _ in 0..10 {
            dqn.replay.add(&script.play(Pass::Inference), script.actor.envs.frames());
        }
        let drawn = Vec::from_iter((3..35).map(|plane| ReplayIndex { environment: 0, plane }));
        let (network, watch) = (&mut script.actor.network, &mut Stopwatch::start());
        let [loss, _, norm] = dqn.learn(network, &drawn, 0, rate, watch).unwrap();
        script.check(&[loss, norm]);
    });
}
