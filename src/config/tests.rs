use serde_json::json;

use super::*;
use crate::algo::Algo;
use crate::testing::config;
use paac_env::StartDelay;

fn parse_map(json: &str) -> Result<SettingsMap> {
    to_checked_map(parse_entries(json)?)
}

fn read_map(name: &std::path::Path) -> Result<SettingsMap> {
    let mut given = Given::default();
    given.add_config(name)?;
    given.merged()
}

fn complaint(json: &str) -> String {
    format!("{:#}", parse_map(json).and_then(|map| Config::from_map(&map)).unwrap_err())
}

#[test]
fn counts_parse_as_people_write_them() {
    for (typed, steps) in [
        ("2M", 2_000_000),
        ("1.15e8", 115_000_000),
        ("2_000_000", 2_000_000),
        ("1.1m", 1_100_000),
        ("500k", 500_000),
    ] {
        assert_eq!(config(json!({"steps": typed})).run.steps, steps);
    }
    assert_eq!(config(json!({"steps": 1e7})).run.steps, 10_000_000);
    assert_eq!(config(json!({"seed": u64::MAX})).experiment.seed, u64::MAX);
    for typed in ["", "M", "1.5", "-1", "0", "1e30", "nan", "inf", "2,5M"] {
        assert!(
            complaint(&json!({"steps": typed}).to_string()).contains("whole number"),
            "{typed}"
        );
    }
}

#[test]
fn steps_round_up_to_whole_updates() {
    let run = |steps| config(json!({"steps": steps, "environments": 7, "t_max": 3}));
    assert_eq!([1, 21, 22].map(|steps| run(steps).last_step(0)), [21, 21, 42]);
    assert_eq!([10, 30, 50].map(|done| run(30).last_step(done)), [31, 30, 50]);
}

#[test]
fn the_linear_rate_falls_to_zero_and_stays_there() {
    let schedule = |kind| {
        config(
            json!({"steps": 4, "environments": 1, "t_max": 1, "learning_rate": 2, "lr_schedule": kind}),
        )
    };
    assert_eq!(
        [0, 1, 3, 4, 400].map(|done| schedule("linear").pace(done, done).rate),
        [2.0, 1.5, 0.5, 0.0, 0.0]
    );
    assert_eq!(schedule("constant").pace(400, 400).rate, 2.0);
}

#[test]
fn starting_points_are_steps_and_one_bound_is_enough() {
    let delay = |settings| config(settings).experiment.rules().unwrap().start_delay;
    assert_eq!(delay(json!({})), StartDelay::Frames(1..=30));
    assert_eq!(delay(json!({"max_starting_point": 0})), StartDelay::Steps(0..=0));
    assert_eq!(delay(json!({"max_starting_point": 8})), StartDelay::Steps(1..=8));
    assert_eq!(delay(json!({"min_starting_point": 50})), StartDelay::Steps(50..=50));
}

#[test]
fn an_algorithms_defaults_lie_under_the_given_settings() {
    let ppo = config(json!({"algo": "PPO", "environments": 33, "t_max": null}));
    let t_max = config(json!({"algo": "ppo"})).experiment.t_max();
    assert_eq!((ppo.experiment.environments, ppo.experiment.t_max()), (33, t_max));
    assert_eq!(ppo.to_flags(), "--algo ppo --environments 33");
    assert!(ppo.to_map().contains_key("epochs"));
    assert!(!config(json!({})).to_map().contains_key("epochs"));
}

#[test]
fn a_config_survives_its_own_json() {
    let original = config(
        json!({"env": "air_raid", "learning_rate": 1.234_567_890_123e-7, "device": "cuda:1"}),
    )
    .to_map();
    let reread = Config::from_map(&parse_map(&json!(original).to_string()).unwrap()).unwrap();
    assert_eq!(reread.to_map(), original);
}

#[test]
fn every_algorithms_defaults_are_valid_and_survive_their_own_json() {
    for algo in <Algo as clap::ValueEnum>::value_variants() {
        for env in ["Pong", "Pong-ram", "CartPole-v1"] {
            let original = config(json!({"algo": algo, "env": env}));
            assert_eq!(Config::from_map(&original.to_map()).unwrap().to_map(), original.to_map());
        }
    }
}

#[test]
fn keys_may_be_spelled_as_any_of_their_flags() {
    let map = parse_map(r#"{"lr": 0, "n_e": 3, "t-max": 2, "n_max": "1k", "description": "mine"}"#)
        .unwrap();
    assert_eq!(
        json!(map),
        json!({"learning_rate": 0.0, "environments": 3, "t_max": 2, "steps": 1000})
    );
}

#[test]
fn a_faulty_config_is_told_its_fault() {
    for (json, expected) in [
        (r#"{"gama": 0.9}"#, "did you mean gamma?"),
        (r#"{"gamma": 1.5}"#, "from 0.0 to 1.0"),
        (r#"{"gamma": [1]}"#, "single value"),
        (r#"{"gamma": 0.9, "gamma": 0.8}"#, "set twice"),
        (r#"{"lr": 0.1, "learning_rate": 0.2}"#, "set twice"),
        (r#"{"gamma": 0.9,}"#, "line 1 column 15"),
        ("[]", "one JSON object"),
        (r#"{"arch": "mlp"}"#, "for RAM ids"),
        (r#"{"env": "Pong-ram-v4", "arch": "nips"}"#, "use --arch mlp"),
        (r#"{"min_starting_point": 9, "max_starting_point": 3}"#, "is above"),
        (r#"{"env": "cartpole", "frame_skip": 2}"#, "--env CartPole-v1 does not use --frame-skip"),
        (r#"{"env": "CartPole-v0"}"#, "did you mean CartPole-v1?"),
        (r#"{"frame_skip": 10, "frame_limit": 10}"#, "within its first step"),
        (r#"{"epochs": 2}"#, "--algo paac does not use --epochs"),
        (r#"{"lr_schedule": "adaptive"}"#, "is for --algo ppo"),
        (r#"{"algo": "ppo", "n_e": 8, "t_max": 1, "minibatches": 9}"#, "more than the 8 steps"),
        (
            r#"{"algo": "ppo", "n_e": 8, "lstm": true, "minibatches": 9}"#,
            "more than the 8 environments",
        ),
        (r#"{"algo": "dqn", "lstm": true}"#, "--algo dqn does not use --lstm"),
        (r#"{"algo": "es", "bonus": "cts"}"#, "--algo es does not use --bonus"),
        (r#"{"algo": "q", "double": true}"#, "--algo q does not use --double"),
        (r#"{"algo": "q", "temperature": 1}"#, "--exploration linear does not use --temperature"),
        (r#"{"algo": "dqn", "elastic_alpha": 0.2}"#, "--learners 1 does not use --elastic-alpha"),
        (r#"{"algo": "dqn", "replay_size": 1000, "learn_after": "20k"}"#, "use 20000 or more"),
        (r#"{"algo": "dvd", "environments": 7}"#, "use an even --environments"),
        (r#"{"freeze": "conv1, conv4"}"#, "has no \"conv4\""),
        (r#"{"freeze": "torso,policy,value"}"#, "nothing to learn"),
    ] {
        assert!(complaint(json).contains(expected), "{json}: {}", complaint(json));
    }
}

#[test]
fn a_config_prints_as_only_the_flags_that_it_needs_quoted_for_a_shell() {
    let flags = config(json!({"env": "Qbert", "t_max": 7, "seed": 1, "checkpoint": "my $run.ot"}))
        .to_flags();
    assert_eq!(flags, "--env QbertNoFrameskip-v4 --t-max 7 --checkpoint 'my $run.ot'");
}

#[test]
fn the_rate_follows_the_nearer_of_the_time_and_the_steps() {
    let mut settings = json!({"time": "1.5m", "learning_rate": 6, "environments": 1, "t_max": 1});
    let rates = |settings: &serde_json::Value| {
        [(0, 0.0), (10, 30.0), (50, 30.0), (0, 99.0)].map(|(steps, seconds)| {
            config(settings.clone()).pace_after(0, steps, seconds).rate.round()
        })
    };
    assert_eq!(rates(&settings), [6.0, 4.0, 4.0, 0.0]);
    assert_eq!(config(settings.clone()).run.step_limit(), None);
    settings["steps"] = 100.into();
    assert_eq!(rates(&settings), [6.0, 4.0, 3.0, 0.0]);
}

#[test]
fn times_and_widths_are_read_as_people_type_them() {
    let times = ["90", "90s", "1.5M", " 1.5 min", "0.025h", "2d", "0", "-1s", "1:30", "nan", "2y"];
    let expected = [[Some(90.0); 5].as_slice(), &[Some(172_800.0)], &[None; 5]].concat();
    assert_eq!(times.map(|it| parse::seconds(it).ok()), expected[..]);
    for (hidden, stored) in
        [(json!(128), "128"), (json!("128, 1k"), "128,1000"), (json!("64 3,"), "64,3")]
    {
        assert_eq!(config(json!({"hidden": hidden})).to_map()["hidden"], stored);
    }
}

#[test]
fn fuzzed_configs_are_refused_in_one_line_or_keep_their_meaning_when_stored() {
    let whole =
        json!(config(json!({"env": "ALE/Qbert-ram-v5", "keep_step": 9})).to_map()).to_string();
    let short = r#"{"env": "BreakoutDeterministic-v4", "steps": "1.5M", "device": "cuda:1",
        "time": "1.5h", "channels": "16,32,32", "hidden": "128,7"}"#;
    let mut file = tempfile::NamedTempFile::new().unwrap();
    paac_testing::fuzz::damage(
        &[whole.as_str(), short, include_str!("../../configs/paper.json")],
        2000,
        |bytes| {
            paac_testing::overwrite(&mut file, bytes);
            match read_map(file.path()).and_then(|map| Config::from_map(&map)) {
                Ok(config) => {
                    assert_eq!(
                        Config::from_map(&config.to_map()).unwrap().to_map(),
                        config.to_map()
                    );
                    assert!(
                        config.last_step(0) >= config.run.steps && config.pace(0, 0).rate >= 0.0
                    );
                }
                Err(error) => assert!(!format!("{error:#}").contains('\n'), "{error:#}"),
            }
        },
    );
}

#[test]
fn a_command_of_version_1_resumes_its_run_although_a_value_now_means_something_else() {
    let typed = to_map(&json!({"algo": "ppo", "target_kl": 0.02}));
    let map = Config::from_map(&typed).unwrap().to_map();
    let (stored, mut given) = (Config::from_stored(map.clone(), 1).unwrap(), Given::default());
    given.add_checked(typed);
    let origin = Origin::of_earlier_format(&json!({}), &map, &stored).unwrap();
    let target = |may_change| {
        origin.resume(&stored, &given, may_change).unwrap().ok().unwrap().to_map()["target_kl"]
            .as_f64()
    };
    assert_eq!([target(false), target(true)], [None, Some(0.02)]);
}

#[test]
fn a_stored_value_is_read_although_its_flag_would_refuse_it_today() {
    let mut stored = config(json!({})).to_map();
    stored["beta"] = 500.into();
    assert!(Config::from_map(&stored).is_err());
    let config = Config::from_stored(stored.clone(), 2).unwrap();
    let resumed =
        Origin::default().resume(&config, &Given::default(), false).unwrap().ok().unwrap();
    assert_eq!(resumed.to_map()["beta"], 500.0);
    stored["t_max"] = 0.into();
    assert!(Config::from_stored(stored, 2).is_err());
}

#[test]
fn every_optional_setting_can_be_unset_and_stays_so_when_stored() {
    let set = json!({
        "algo": "dqn", "sticky_probability": 0.5, "frame_skip": 2, "min_starting_point": 1,
        "max_starting_point": 2, "init_from": "a.ot", "freeze": "conv1", "polyak": 0.1,
        "target_score": 1, "experiment_name": "a", "label": "a", "keep_step": 1, "eval_step": 1,
        "log_every": 1, "save_every": 1, "keep_every": 1, "eval_every": 1,
        "pipeline": true, "workers": 1, "backend": "native", "emulator": "native", "rom_dir": "a",
    });
    let keys = to_map(&set).into_iter().map(|(key, _)| key);
    let unset: SettingsMap =
        keys.filter_map(|key| Some((key.clone(), flags::unset_word(&key)?.into()))).collect();
    let after = config(set).overridden_by(&unset).unwrap();
    assert_eq!(after.to_map(), config(json!({"algo": "dqn"})).to_map());

    let endless = config(json!({"env": "CartPole-v1", "target_score": "none"})).to_map();
    assert_eq!(Config::from_stored(endless, 2).unwrap().run.target_score, None);
}

#[test]
fn a_frame_limit_that_the_automatic_presses_would_reach_is_refused() {
    let config = |frame_limit: u32| {
        Config::from_map(&to_map(&json!({
            "env": "ALE/Pong-v5", "preprocessing": "sb3", "auto_fire": true, "frame_limit": frame_limit,
        })))
    };
    assert!(config(32).unwrap_err().to_string().contains("--frame-limit 32 ends an episode"));
    assert!(config(33).is_ok());
}

#[test]
fn a_timed_run_whose_time_is_unset_has_the_usual_limit_of_steps() {
    let steps_after = |first, typed| {
        let mut given = Given::default();
        given.add_typed(to_map(&typed).into()).unwrap();
        let resumed = Origin::default().resume(&config(first), &given, false).unwrap();
        resumed.ok().unwrap().run.step_limit()
    };
    assert_eq!(steps_after(json!({"time": "1m"}), json!({"time": "none"})), Some(10_000_000));
    assert_eq!(steps_after(json!({"time": "1m"}), json!({"time": "2m"})), None);
    assert_eq!(steps_after(json!({"time": "1m", "steps": 7}), json!({"time": "none"})), Some(7));
    let on_processor = |typed| steps_after(json!({"cpu_time": "1m"}), json!({"cpu_time": typed}));
    assert_eq!(["none", "2m"].map(on_processor), [Some(10_000_000), None]);
}
