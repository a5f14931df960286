//! No setting is accepted and then ignored in silence.

use clap::ValueEnum;
use serde_json::{Value, json};

use super::*;
use crate::algo::Algo;
use crate::testing;

/// A run of a few updates in which every part of its algorithm has work to do.
fn small_run(algo: Algo, env: &str) -> SettingsMap {
    let mut map = to_map(&json!({
        "env": env, "algo": algo, "workers": 1, "device": "cpu", "steps": 96, "environments": 2,
        "t_max": 16, "frame_limit": 160, "epochs": 2, "minibatches": 2, "clip_ratio": 0.01,
        "replay_size": 200, "learn_after": 8, "batch_size": 4, "learn_every": 2, "n_step": 2,
        "target_every": 8, "exploration_steps": 40, "cg_steps": 3, "cg_samples": 8, "population": 2,
        "es_every": 1, "eval_epsilon": 0.5, "sigma": 0.5, "member_updates": 1,
    }));
    if algo == Algo::Pqn {
        map.extend([("layer_norm".into(), false.into()), ("dueling".into(), true.into())]);
    } else if algo == Algo::Dqn {
        map.insert("learn_every".into(), 16.into());
    } else if matches!(algo, Algo::Es | Algo::Dvd) {
        map.extend([("environments".into(), 4.into()), ("steps".into(), 500.into())]);
    } else if matches!(algo, Algo::EsPpo | Algo::MaxPpo | Algo::AltPpo) {
        map.extend([("sigma".into(), 0.05.into()), ("steps".into(), 300.into())]);
    }
    let experiment = Config::parse(&map).unwrap().experiment;
    map.retain(|key, _| experiment.uses(key));
    map
}

/// For each learning setting: a value that is not the small run's, and what else it needs to act.
fn trials() -> SettingsMap {
    let rmsprop = json!({"optimizer": "rmsprop"});
    let muon = json!({
        "frame_limit": 600, "frame_skip": 12,
        "optimizer": "muon", "arch": "small", "channels": "16,16,16", "hidden": 64,
    });
    let scores = json!({"env": "MsPacman-ram", "frame_limit": 600, "frame_skip": 12});
    // Frostbite pays in the first rollout, so the later ones have a penalty.
    let idles = json!({
        "env": "Frostbite-ram", "frame_limit": 600, "frame_skip": 12,
        "idle_penalty": 1, "idle_penalty_after": 1,
    });
    let loses_lives = json!({"frame_limit": 400, "auto_fire": true, "frame_skip": 12});
    let mut pays_for_lives = loses_lives.clone();
    pays_for_lives["life_loss_penalty"] = 1.into();
    let mut trials = to_map(&json!({
        "mode": [4], "difficulty": [1],
        "sticky_probability": [0.9], "frame_skip": [2], "full_action_space": [true],
        "min_starting_point": [9], "max_starting_point": [0], "auto_fire": [true],
        "life_loss_terminal": [false, loses_lives], "life_loss_penalty": [1, loses_lives],
        "preprocessing": ["sb3", {"auto_fire": true}], "frame_limit": [60],
        "seed": [2], "environments": [6], "t_max": [12], "gamma": [0.5], "gae_lambda": [0.5],
        "beta": [0.5], "value_weight": [2], "loss_scale": [1e-4], "bonus": ["cts"],
        "bonus_scale": [1, {"bonus": "cts"}], "arch": ["nips"], "channels": ["16"], "hidden": ["9"],
        "layer_norm": [true], "center_activations": [true], "weight_init": ["uniform"],
        "lstm": [true], "normalize_inputs": [false], "normalize_values": [false],
    }));
    trials.extend(to_map(&json!({
        "freeze": ["dense1"], "optimizer": ["rmsprop"], "learning_rate": [0.02],
        "lr_schedule": ["constant"], "clip": [1e-5], "beta1": [0.1], "beta2": [0.1],
        "adam_epsilon": [1], "alpha": [0.1, rmsprop], "rmsprop_epsilon": [1, rmsprop],
        "life_loss_penalty_steps": [1, pays_for_lives], "final_q_lambda": [1],
        "hl_gauss_bins": ["symlog", {"hl_gauss": true}],
        "q_lambda_steps": [1, {"final_q_lambda": 0.1}],
        "whiten_patches": [true, muon], "reward_power": [0.5, scores],
        "policy_lambda": [0.1], "entropy_floor": [1], "normalize_value_loss": [true],
        "idle_penalty": [5, idles], "idle_penalty_after": [900, idles],
    })));
    let (softmax, elastic) =
        (json!({"exploration": "softmax"}), json!({"learners": 2, "elastic_every": 1}));
    trials.extend(to_map(&json!({
        "q_lambda": [0.1], "epochs": [1], "minibatches": [1], "clip_ratio": [1e-4], "anneal_clip_ratio": [true],
        "clip_value_loss": [true],
        "normalize_advantages": [false], "target_kl": [1e-9], "dueling": [false], "hl_gauss": [true],
        "huber_delta": [0.01], "target_every": ["1M"], "polyak": [0.5], "exploration": ["constant"],
        "exploration_steps": ["1M"], "final_epsilon": [0.9], "epsilon_spread": [100],
        "temperature": [10, softmax], "eval_epsilon": [1], "replay_size": [20], "learn_after": [90],
        "batch_size": [2], "learn_every": [3], "n_step": [1], "double": [false, {"target_every": "1M"}],
        "mixed_target": [0.9], "learners": [2], "elastic_alpha": [0.4, elastic],
        "elastic_every": [2, elastic], "cg_steps": [1], "cg_damping": [10], "cg_samples": [16],
        "sigma": [0.2], "population": [3], "member_updates": [2], "member_games": [2], "es_every": [2], "logit_penalty": [9],
    })));
    trials
}

/// The weights and episodes of a run, and how its agent plays.
fn result(config: &Config, is_trained: bool) -> String {
    let mut learner = testing::learner(config);
    let scores =
        is_trained.then(|| testing::train(config, &mut *learner.algorithm, &mut learner.actor));
    let saved = learner.save().unwrap();
    let games = saved.within("environments").crc32();
    format!(
        "{} {games} {scores:?} {:?}",
        saved.within("model").crc32(),
        config.experiment.action_selection()
    )
}

fn assert_every_setting_acts(algo: Algo) {
    let (trials, mut results) = (trials(), std::collections::HashMap::new());
    // `env` and `algo` choose the run itself, and tests/cli/fine_tuning.rs has `init_from`.
    // The Python package's tests have the settings of Gymnasium's environments.
    let elsewhere = ["env", "algo", "init_from", "env_kwargs", "observation_type", "scale_free"];
    let Config { run, machine, .. } = testing::config(json!({}));
    let is_learning =
        |key: &&str| [to_map(&run), to_map(&machine)].iter().all(|it| !it.contains_key(*key));
    let keys = all_keys().filter(is_learning).map(String::from);
    let mut idle = Vec::new();
    for key in keys.filter(|key| !elsewhere.contains(&key.as_str())) {
        let trial = trials.get(&key).unwrap_or_else(|| panic!("{key} needs a trial"));
        let is_for_atari = flags::facts(flags::find(&key).unwrap()).only_on.is_some();
        let env = match key.as_str() {
            "arch" | "channels" => "Breakout",
            "whiten_patches" => "MsPacman",
            _ if is_for_atari => "Breakout-ram",
            _ => "CartPole-v1",
        };
        let mut needs = trial.get(1).map(to_map).unwrap_or_default();
        let users = Config::parse(&to_map(&json!({
            "algo": algo, "env": env, "bonus": "cts",
            "learners": needs.get("learners"), "idle_penalty": needs.get("idle_penalty"),
        })));
        let users = users.unwrap().experiment;
        needs.retain(|key, _| users.uses(key));
        let base = given::overridden(
            flags::normalize(&small_run(algo, env)).unwrap(),
            &flags::normalize(&needs).unwrap(),
        )
        .unwrap();
        // A switch is tried the other way, whichever way its default is.
        let switch = Config::from_map(&base).unwrap().to_map().get(&key).and_then(Value::as_bool);
        let value = switch.map_or(trial[0].clone(), |is_on| json!(!is_on));
        let changed = given::overridden(
            base.clone(),
            &flags::normalize(&SettingsMap::from_iter([(key.clone(), value)])).unwrap(),
        );
        let changed = match Config::from_map(&changed.unwrap()).map_err(|it| it.to_string()) {
            Err(error) if error.contains("does not use") => {
                continue;
            }
            changed => changed.unwrap(),
        };
        if changed.idle_keys().iter().any(|idle| idle.key == key) {
            continue;
        }
        // A network shows in its first weights, and training on screens is slow.
        let is_trained = env != "Breakout";
        let before = results
            .entry(Value::from(base.clone()).to_string())
            .or_insert_with(|| result(&Config::from_map(&base).unwrap(), is_trained));
        if *before == result(&changed, is_trained) {
            idle.push(key);
        }
    }
    assert!(idle.is_empty(), "{algo:?} ignores {idle:?}");
    assert!(results.len() >= 4);
}

#[test]
fn every_setting_of_the_first_six_algorithms_changes_the_result_or_is_refused_or_noted() {
    Algo::value_variants()[..6].iter().copied().for_each(assert_every_setting_acts);
}

#[test]
fn every_setting_of_the_other_algorithms_changes_the_result_or_is_refused_or_noted() {
    Algo::value_variants()[6..].iter().copied().for_each(assert_every_setting_acts);
}
