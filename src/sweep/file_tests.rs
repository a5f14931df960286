use std::collections::HashSet;

use serde_json::json;

use super::*;
use crate::config::{Config, SettingsMap};
use crate::sweep::PlannedRun;
use paac_testing::fuzz;

const GRID: &str = r#"{"games": ["pong", "ALE/Qbert-v5"], "seeds": [7, 3], "episodes": 5,
        "common": {"steps": "2M", "lr": 0.001},
        "settings": {"plain": {}, "old": {"config": "paper", "steps": 100}}}"#;

const SEARCH: &str = r#"{"games": "pong", "common": {"steps": 900, "time": "3m"},
        "search": {"samples": 2, "rounds": 3, "reduction": 3,
            "values": {"lr": {"from": 1e-4, "to": 0.01, "log": true}, "t_max": [4, 8]}}}"#;

const FACTORIAL: &str = r#"{"games": ["pong", "qbert"], "score": "late-training",
        "switches": {"a": [{}, {"gamma": 0.5}], "b": [{"lr": 0.1}, {"lr": 0.2, "t_max": 3}]}}"#;

fn parse(json: &str) -> Result<Sweep> {
    Sweep::parse(json, Path::new("grid.json"))
}

#[test]
fn a_setting_overrides_the_common_part_which_overrides_a_config() {
    let runs = parse(GRID).unwrap().first_round().unwrap().runs;
    let brief = |at: usize| {
        let PlannedRun { name, config, .. } = &runs[at];
        (name.as_str(), config.experiment.learning_rate, config.run.steps)
    };
    assert_eq!(runs.len(), 8);
    assert_eq!(brief(0), ("grid-plain-Pong-seed7", 0.001, 2_000_000));
    assert_eq!(brief(7), ("grid-old-ALE-Qbert-v5-seed3", 0.001, 100));
    assert_eq!(runs[7].config.experiment.clip, 40.0);
    assert_eq!(runs[7].given.merged().unwrap()["seed"], 3);
}

/// The first run's values of `keys`, with these `common` keys and one setting.
fn values_of(keys: &str, common: Value, setting: Value) -> Value {
    let sweep = json!({"games": "Pong", "common": common, "settings": {"only": setting}});
    let map = parse(&sweep.to_string()).unwrap().first_round().unwrap().runs[0].config.to_map();
    keys.split(' ').map(|key| map.get(key).cloned()).collect()
}

#[test]
fn a_protocol_and_a_budget_win_over_a_config_wherever_each_stands() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("base.json");
    std::fs::write(&file, r#"{"protocol": "machado", "sticky_probability": 0.5}"#).unwrap();
    let keys = "life_loss_terminal life_loss_penalty auto_fire preprocessing sticky_probability";
    for config in ["fast-pqn", "sb3-ppo", "cleanrl-ppo", "paper"] {
        let (machado, recipe) = (json!({"protocol": "machado"}), json!({"config": config}));
        let expected = |sticky| json!([false, null, false, "gymnasium", sticky]);
        assert_eq!(values_of(keys, machado.clone(), recipe.clone()), expected(0.25));
        assert_eq!(values_of(keys, recipe.clone(), machado), expected(0.25));
        assert_eq!(values_of(keys, json!({"config": file}), recipe.clone()), expected(0.5));
        let common = json!({"life_loss_terminal": false, "steps": "1M"});
        let found = values_of("life_loss_terminal life_loss_penalty steps", common, recipe);
        assert_eq!(found, json!([false, null, 1_000_000]));
    }
    let [sticky, machado] = [json!({"sticky_probability": 0.5}), json!({"protocol": "machado"})];
    assert_eq!(values_of("sticky_probability", machado.clone(), sticky.clone())[0], 0.5);
    assert_eq!(values_of("sticky_probability", sticky, machado)[0], 0.25);
}

#[test]
fn each_round_of_a_search_has_its_own_folders_and_share_of_the_budget() {
    let sweep = parse(SEARCH).unwrap();
    for (number, steps, time) in [(1, 100, 20.0), (2, 300, 60.0), (3, 900, 180.0)] {
        let run = &sweep.round(number, &[1]).unwrap().runs[0];
        assert_eq!(run.name, format!("grid-trial2-round{number}-Pong-seed1"));
        let typed = Config::from_map(&run.given.merged().unwrap()).unwrap();
        assert_eq!((typed.run.steps, typed.run.time), (steps, Some(time)));
    }
}

#[test]
fn a_round_has_its_share_of_processor_time_which_replaces_commons_time() {
    let sweep = SEARCH.replace(r#""search""#, r#""settings": {"a": {"cpu_time": 9}}, "search""#);
    let run = &parse(&sweep).unwrap().round(2, &[0]).unwrap().runs[0];
    let typed = Config::from_map(&run.given.merged().unwrap()).unwrap();
    assert_eq!((typed.run.time, typed.run.cpu_time), (None, Some(3.0)));
}

#[test]
fn a_factorial_runs_name_tells_its_levels_and_an_added_seed_renumbers_nothing() {
    let runs = |seeds: &str| {
        let more = format!(r#""seeds": {seeds}, "switches": {{"c": [{{}}, {{"beta": 0.5}}], "#);
        parse(&FACTORIAL.replace(r#""switches": {"#, &more)).unwrap().first_round().unwrap().runs
    };
    let names = |seeds| Vec::from_iter(runs(seeds).into_iter().map(|run| run.name));
    assert!(names("[1]").len() == 8 && names("[1]") == names("[1, 2, 3]")[..8]);
    for PlannedRun { name, config, .. } in runs("[1, 2, 3]") {
        let values = config.to_map();
        let levels = [("beta", 0.5), ("gamma", 0.5), ("learning_rate", 0.2)];
        let digits = levels.map(|(key, second)| u8::from(values[key] == second).to_string());
        assert!(name.starts_with(&format!("grid-{}-", digits.concat())), "{name}");
    }
}

#[test]
fn a_set_of_games_stands_alone_or_in_a_list() {
    let count = |games: &str| parse(&format!(r#"{{"games": {games}}}"#)).unwrap().games.len();
    let sets = game_sets::names();
    let counts = Vec::from_iter(sets.split(", ").map(|name| count(&format!("{name:?}"))));
    assert_eq!(counts, [5, 10, 3, 5, 6, 12, 8, 57]);
    assert_eq!(count(r#"["Atari-3-val", "Seaquest"]"#), 4);
}

#[test]
fn seeds_are_read_as_people_and_programs_write_them() {
    let sweep =
        parse(r#"{"games": ["Pong"], "seeds": [1.0, "2", 3e0], "episodes": "1k"}"#).unwrap();
    let runs = sweep.first_round().unwrap().runs;
    let seeds: Vec<_> = runs.iter().map(|run| run.config.experiment.seed).collect();
    assert_eq!((seeds, sweep.episodes), (vec![1, 2, 3], 1000));
}

#[test]
fn the_built_in_sweeps_cover_their_games() {
    for (name, count) in [("atari-5", 5), ("six-games", 6), ("atari-57", 57), ("machado-57", 57)] {
        let runs = Sweep::read(Path::new(name)).unwrap().first_round().unwrap().runs;
        let games = runs.iter().filter_map(|run| run.config.experiment.env.game());
        let scored = games.filter(|game| game.human_normalized(0.0).is_some());
        assert_eq!(scored.map(|game| &game.name).collect::<HashSet<_>>().len(), count);
    }
}

#[test]
fn a_faulty_sweep_is_refused_with_the_cause() {
    let many = format!(r#""seeds": {:?}"#, Vec::from_iter(0..=MOST_RUNS));
    let switches = SettingsMap::from_iter((0..24).map(|it| (it.to_string(), json!([{}, {}]))));
    let switches = format!(r#""switches": {}"#, json!(switches));
    for (keys, saying) in [
        (&*switches, "24 switches; try up to 23"),
        (r#""switches": {"a": [{}]}"#, "the switch a needs two levels"),
        (r#""switches": {"a": [{}, {}], "a": [{}, {}]}"#, "a comes twice"),
        (r#""switches": {"a": [{}, {"gama": 1}]}"#, "in the switch a: unknown key \"gama\""),
        (r#""switches": {"a": [{}, {"seed": 1}]}"#, "sets seed for each run"),
        (
            r#""switches": {"a": [{"lr": 1}, {}], "b": [{}, {"learning-rate": 2}]}"#,
            "a and b both set learning_rate",
        ),
        (
            r#""switches": {"a": [{}, {"config": "paper"}], "b": [{}, {"clip": 2}]}"#,
            "a and b both set clip",
        ),
        (
            r#""switches": {"a": [{}, {"algo": "dqn"}], "b": [{}, {"beta": 0.5}]}"#,
            "in grid-11-Pong --algo dqn --beta 0.5: --algo dqn does not use --beta",
        ),
        (r#""switches": {"a": [{}, {}]}, "search": {}"#, "keep one kind"),
        (r#""compare": "ppo_cleanrl""#, "for a search or switches"),
        (r#""search": {}, "compare": "ppo""#, "no published agent"),
        (r#""search": {}, "score": "best""#, "use evaluation, training or late-training"),
        (r#""seed": [1]"#, "unknown field `seed`"),
        (r#""seeds": []"#, "no runs"),
        (r#""seeds": [1, 1]"#, "grid-Pong-seed1 comes twice"),
        (r#""seeds": [1.5]"#, "the seed 1.5 is not a whole number"),
        ("\nseeds: [1]", "sweeps are JSON"),
        (&many, "10001 runs"),
        (r#""episodes": 0"#, "1 to 1000000"),
        (r#""common": {"seed": 2}"#, "sets seed for each run"),
        (r#""common": {"lr": 1, "lr": 2}"#, "set twice"),
        (r#""settings": {"a": {"gama": 1}}"#, "in a: unknown key \"gama\"; did you mean gamma?"),
        (r#""settings": {"a": {}, "A": {}}"#, "comes twice"),
        (r#""settings": {"../a": {}}"#, "no slash"),
        (r#""search": {"values": {"lr": 0.1}}"#, "in search: in lr: invalid type"),
        (r#""search": {"values": {"lr": []}}"#, "the list is empty"),
        (r#""search": {"values": {"lr": {"from": 1, "to": 2}}}"#, "how many samples"),
        (r#""search": {"values": {"lr": {"from": 2, "to": 1}}}"#, "less than to"),
        (r#""search": {"values": {"lr": {"from": 0, "to": 1, "log": true}}}"#, "above 0"),
        (r#""search": {"values": {"gamma": [0.9, 2]}}"#, "in trial2 --gamma 2"),
        (r#""search": {"samples": 3}"#, "nothing to sample"),
        (r#""search": {"rounds": 0}"#, "rounds must be a whole number from 1 to 10"),
        (r#""settings": {"a": {"arch": "mlp"}}"#, "in grid-a-Pong: --arch mlp is for RAM"),
    ] {
        let error = parse(&format!(r#"{{"games": ["Pong"], {keys}}}"#)).err().unwrap();
        assert!(format!("{error:#}").contains(saying), "{error:#}");
    }
    let error = parse(&FACTORIAL.replace("qbert", "venture")).err().unwrap();
    assert!(error.to_string().starts_with("Venture has no ratio to ppo_cleanrl"), "{error}");
}

#[test]
fn fuzzed_sweeps_keep_their_runs_in_folders_of_their_own() {
    fuzz::damage(&[GRID, SEARCH, FACTORIAL], 1500, |bytes| {
        let sweep = parse(&String::from_utf8_lossy(bytes));
        for run in sweep.into_iter().flat_map(|sweep| sweep.first_round().unwrap().runs) {
            assert_eq!(run.config.run.checkpoint.components().count(), 3);
            assert!(run.config.run.checkpoint.starts_with("runs"));
        }
    });
}
