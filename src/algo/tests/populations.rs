//! The steps of ES, DvD and the hybrids, against NumPy's where they have mathematics of their own.

use std::sync::Arc;

use serde_json::{Value, json};
use tch::{Kind, Tensor};

use super::scripted::{assert_equals_numpys, uniform};
use crate::algo::dvd::{Bandit, diversities};
use crate::algo::es_ppo::Merge;
use crate::algo::parts::cloud::{Cloud, gaussian};
use crate::algo::parts::returns::standard_scores;
use crate::algo::{Algorithm, Pace};
use crate::config::Config;
use paac_env::{MakeEnv, Shape};
use paac_nn::{Buffer, Layer, Model, ModelSpec, host};
use crate::phases::Stopwatch;
use crate::random::{Purpose, stream};
use crate::testing::{self, noise};
use crate::train::Learner;

const INPUT: Shape = Shape { width: 4, ..Shape::RAM };
const WEIGHTS: usize = 76;

fn config(algo: &str) -> Config {
    testing::config(json!({"env": "Pong-ram", "algo": algo, "environments": 6}))
}

fn no_games() -> MakeEnv {
    Arc::new(|| unreachable!("the scores are scripted"))
}

fn scripted_agent(config: &Config, agent: u32) -> Model {
    let layers = &[Layer::Dense { width: 8 }];
    let spec = ModelSpec { layers, input: INPUT, actions: 3, ..config.experiment.network() };
    let mut model = testing::model(config, spec);
    model.write(Buffer::Weights, &Tensor::from_slice(&uniform(50 + agent, WEIGHTS)));
    model
}

fn scripted_cloud(model: &Model, agent: u32) -> Cloud {
    let key = move |pair| 60 + 10 * agent + pair as u32;
    Cloud::around(
        model,
        0.5,
        Box::new(move |pair, _, noise| noise.copy_from_slice(&uniform(key(pair), WEIGHTS))),
    )
}

fn scripted_scores() -> [Vec<f32>; 3] {
    [uniform(1, 6), vec![3.0; 6], uniform(2, 6)]
}

fn weights(model: &Model) -> Vec<f32> {
    host::to_vec(&model.read(Buffer::Weights))
}

#[test]
fn es_steps_as_numpy_does_and_not_at_all_on_equal_scores() {
    let config = config("es");
    let (es, mut model) = (config.experiment.es(6, no_games()), scripted_agent(&config, 0));
    let after = scripted_scores().map(|scores| {
        let cloud = scripted_cloud(&model, 0);
        let _ = es.climb(&mut model, &cloud, &standard_scores(&scores), 0.01);
        weights(&model)
    });
    assert_equals_numpys("es", &after);
    assert_eq!(after[0], after[1]);
}

#[test]
fn dvds_diversities_and_steps_equal_numpys() {
    let config = config("dvd");
    let model = scripted_agent(&config, 0);
    let mut dvd = config.experiment.dvd(&model, no_games());
    dvd.agents = (0..3).map(|agent| scripted_agent(&config, agent)).collect();
    let clouds: Vec<_> =
        dvd.agents.iter().zip(0..).map(|(it, agent)| scripted_cloud(it, agent)).collect();
    let states = Tensor::from_slice(&Vec::from_iter(noise(3, 20).map(|x| x as u8)));
    let volumes = diversities(&model, &clouds, 6, INPUT, &states).unwrap();
    assert_equals_numpys("diversities", std::slice::from_ref(&volumes));
    dvd.climb(&clouds, &scripted_scores().concat(), (0.5, &volumes), 0.01);
    assert_equals_numpys("dvd", &Vec::from_iter(dvd.agents.iter().map(weights)));
}

#[test]
fn the_bandit_comes_to_prefer_the_lambda_after_which_the_best_score_rises() {
    for good in [0.0, 0.5] {
        let (mut bandit, random, mut best) =
            (Bandit::default(), &mut stream(1, Purpose::Bandit, 0), 0.0);
        let is_good = |_: &usize| {
            let is_good = bandit.choose(best, random) == good;
            best += if is_good { 1.0 } else { -1.0 };
            is_good
        };
        assert!((0..100).filter(is_good).count() > 90);
    }
}

#[test]
fn es_ppo_and_max_ppo_merge_their_members_as_numpy_does() {
    let members: Vec<_> = (70..75).map(|key| uniform(key, 10)).collect();
    for (name, merge) in [("es_ppo", Merge::ByFitness), ("max_ppo", Merge::Best)] {
        assert_equals_numpys(name, &[host::to_vec(&merge.apply(&members, &uniform(4, 5)))]);
    }
}

#[test]
fn members_are_mirrored_independent_gaussians_and_spare_frozen_layers() {
    let config = testing::config(json!({"env": "Pong-ram", "algo": "es", "freeze": "dense1"}));
    let model = testing::model(&config, config.experiment.network());
    let offset = |(generation, agent, member)| {
        let cloud = Cloud::around(&model, 0.5, gaussian(1, generation, agent));
        Tensor::from_slice(&cloud.member(member)) - model.read(Buffer::Weights)
    };
    let mean = |of: Tensor| of.mean(Kind::Double).double_value(&[]);
    let (first, dense1) = (offset((0, 0, 0)), 256 * 129);
    assert_eq!(
        mean(first.slice(0, 0, dense1, 1).abs() + first.slice(0, -257, None, 1).abs().sum(None)),
        0.0
    );
    assert!((mean(first.slice(0, dense1, -257, 1).square()) - 0.25).abs() < 0.005);
    assert!(mean((&first + offset((0, 0, 1))).abs()) < 1e-7);
    for other in [(0, 0, 2), (1, 0, 0), (0, 1, 0)] {
        assert!(mean(&first * offset(other)).abs() < 0.003);
    }
}

/// One that is about to train on CartPole.
fn learner(mut settings: Value) -> (Learner, Config, MakeEnv) {
    (settings["env"], settings["t_max"]) = ("CartPole-v1".into(), 8.into());
    let config = testing::config(settings);
    let world = config.experiment.env_factory(&config.machine).unwrap();
    (testing::learner(&config), config, Arc::new(move || world.environment()))
}

#[test]
fn alt_ppo_is_ppo_with_a_step_of_es_after_every_fifth_update() {
    let [(mut whole, ..), (mut by_hand, config, new_game)] =
        [(); 2].map(|()| learner(json!({"algo": "alt-ppo"})));
    let (mut ppo, mut es) = (config.experiment.ppo(), config.experiment.es(10, new_game));
    for update in 0..6 {
        let (pace, watch) = (config.pace(update, 0), &mut Stopwatch::start());
        let games =
            whole.algorithm.advance(&mut whole.actor, pace, watch).unwrap().played.steps - 128;
        ppo.advance(&mut by_hand.actor, pace, watch).unwrap();
        let of_es = (update == 4)
            .then(|| es.advance(&mut by_hand.actor, pace, watch).unwrap().played.steps);
        assert_eq!(games, of_es.unwrap_or(0));
        assert!(weights(&whole.actor.model) == weights(&by_hand.actor.model));
    }
}

#[test]
fn max_ppo_keeps_the_perturbed_and_trained_member_whose_game_scored_most() {
    let [(mut whole, ..), (mut by_hand, config, new_game)] =
        [(); 2].map(|()| learner(json!({"algo": "max-ppo", "sigma": 0.05})));
    let (pace, watch) = (config.pace(0, 0), &mut Stopwatch::start());
    let games =
        whole.algorithm.advance(&mut whole.actor, pace, watch).unwrap().played.finished_games;
    let scores: Vec<_> = games[games.len() - 5..].iter().map(|game| game.score).collect();
    let best = (0..5).rev().max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap();
    let (mut ppo, cloud) = (
        config.experiment.ppo(),
        config.experiment.es(5, new_game).cloud(&by_hand.actor.model, 0, 0),
    );
    for member in 0..=best {
        by_hand.actor.model.write(Buffer::Weights, &Tensor::from_slice(&cloud.member(member)));
        ppo.advance(&mut by_hand.actor, Pace { updates_done: member as u64, ..pace }, watch)
            .unwrap();
    }
    assert!(scores.iter().any(|&score| score != scores[0]), "{scores:?}");
    assert!(weights(&whole.actor.model) == weights(&by_hand.actor.model));
}
