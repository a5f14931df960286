use clap::ValueEnum;
use serde_json::json;

use super::*;
use crate::algo::Algo;

#[test]
fn every_file_of_defaults_is_an_algorithms_and_has_only_its_keys_and_known_kinds() {
    for name in recipes::names("defaults/") {
        let algo = (name != "environments").then(|| Algo::from_str(name, false).unwrap());
        for (kinds, section) in recipes::sections_of_defaults(name).unwrap() {
            let known = ["atari", "atari-screens", "control", "vectors", "pictures"];
            assert!(kinds.split(' ').all(|kind| known.contains(&kind)), "{name}: {kinds}");
            for key in flags::normalize(&to_map(&section)).unwrap().keys() {
                let flag = algo.map_or(flags::find(key), |algo| flags::of(algo, key));
                assert!(flag.is_some(), "{name} has no {key}");
            }
        }
    }
}

#[test]
fn a_recipe_is_valid_and_has_only_neutral_values_beside_its_own_or_if_empty_the_defaults() {
    for name in recipes::names("") {
        let whole = Config::from_recipe(name, SettingsMap::new()).unwrap().to_map();
        let own = flags::normalize(&recipes::read(name).unwrap()).unwrap();
        let expected =
            if own.is_empty() { Config::from_map(&own) } else { Config::from_stored(own, 3) };
        assert_eq!(whole, expected.unwrap().to_map(), "{name}");
    }
}

#[test]
fn a_key_that_a_stored_run_lacks_has_its_neutral_value() {
    let keys = ["t_max", "normalize_inputs", "learning_rate"];
    let stored = json!({"run_id": "a", "format_version": 3, "env": "CartPole-v1"});
    let repeated = to_checked_map(parse_entries(&stored.to_string()).unwrap()).unwrap();
    for config in [Config::from_stored(to_map(&stored), 3), Config::from_map(&repeated)] {
        let values = config.unwrap().to_map();
        assert_eq!(json!(keys.map(|key| &values[key])), json!([5, false, 0.0007]));
    }
}

#[test]
fn every_setting_that_a_fact_names_exists() {
    for facts in flags::all().map(flags::facts) {
        let others =
            facts.needs.iter().map(|it| it.other).chain(facts.yields_to.iter().map(|it| it.other));
        for other in others.chain(facts.follows.iter().map(|it| it.other)) {
            assert!(flags::find(other).is_some(), "{other}");
        }
    }
}

#[test]
fn a_run_of_version_1_resumes_by_its_own_recipe_and_flags_and_by_no_others() {
    let mut settings = Config::parse(&to_map(&json!({
        "arch": "nips", "normalize_inputs": true, "gae_lambda": 0.95, "gamma": 0.5,
    })))
    .unwrap()
    .to_map();
    settings.shift_remove("center_activations");
    let stored = Config::from_stored(settings.clone(), 1).unwrap();
    let origin = Origin::of_earlier_format(&json!({}), &settings, &stored).unwrap();
    let resume = |recipe: Option<&str>, typed| {
        let mut given = Given::default();
        recipe.iter().for_each(|name| given.add_config(name.as_ref()).unwrap());
        given.add_checked(to_map(&typed));
        origin.resume(&stored, &given, false).unwrap().ok().map(|it| it.to_map())
    };
    assert_eq!(resume(Some("fast"), json!({"gamma": 0.5})), Some(stored.to_map()));
    assert_eq!(resume(Some("fast"), json!({})), None);
    for other in [None, Some("paper"), Some("a2c")] {
        assert_eq!(resume(other, json!({"gamma": 0.5})), None, "{other:?}");
    }
}
