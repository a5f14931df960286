//! The steps of ES, DvD and the hybrids, against NumPy's where they have mathematics of their own.

use serde_json::{Value, json};

use super::scripted::{assert_equals_numpys, uniform};
use crate::algo::dvd::{Bandit, Dvd, diversities};
use crate::algo::es::Es;
use crate::algo::es_ppo::Merge;
use crate::algo::parts::observations::{input_shape, of_sample};
use crate::algo::parts::perturbations::{Perturbations, gaussian};
use crate::algo::parts::returns::standard_scores;
use crate::algo::ppo::Ppo;
use crate::algo::{Algorithm, Pace};
use crate::config::Config;
use crate::phases::Stopwatch;
use crate::random::{Purpose, stream};
use crate::testing;
use crate::train::Learner;
use paac_env::{FrameStore, Shape};
use paac_nn::{Buffer, Layer, Network, NetworkSpec};
use paac_testing::noise;

const INPUT: Shape = Shape { width: 4, ..Shape::RAM };
const WEIGHTS: usize = 76;

/// The settings that NumPy's side has.
fn numpys_config(algo: &str) -> Config {
    testing::neutral_config(json!({
        "env": "Pong-ram", "algo": algo, "environments": 6, "clip": 1e6, "beta2": 0.999,
        "adam_epsilon": 1e-8, "device": "cpu",
    }))
}

/// ES as `config` has it, for `learner`'s actor.
fn es(config: &Config, learner: &Learner, sigma: f64, members: usize) -> Es {
    let selection = config.experiment.action_selection();
    testing::built(config, &learner.actor, |setup| Es::new(sigma, members, selection, setup))
}

fn ppo(config: &Config, learner: &Learner) -> Ppo {
    testing::built(config, &learner.actor, |setup| Ppo::new(&testing::settings(config), setup))
}

fn scripted_agent(config: &Config, agent: u32) -> Network {
    let torso = &[Layer::Dense { width: 8 }];
    let spec =
        NetworkSpec { torso, input: input_shape(INPUT), actions: 3, ..config.experiment.network() };
    let mut network = testing::network(config, spec);
    network.write(Buffer::Weights, &uniform(50 + agent, WEIGHTS));
    network
}

fn scripted_perturbations(network: &Network, agent: u32) -> Perturbations {
    let key = move |pair| 60 + 10 * agent + pair as u32;
    Perturbations::around(
        network,
        0.5,
        Box::new(move |pair, _, noise| noise.copy_from_slice(&uniform(key(pair), WEIGHTS))),
    )
}

fn scripted_scores() -> [Vec<f32>; 3] {
    [uniform(1, 6), vec![3.0; 6], uniform(2, 6)]
}

fn weights(network: &Network) -> Vec<f32> {
    network.read(Buffer::Weights)
}

#[test]
fn es_steps_as_numpy_does_and_not_at_all_on_equal_scores() {
    let config = numpys_config("es");
    let (es, mut network) =
        (es(&config, &testing::learner(&config), 0.5, 6), scripted_agent(&config, 0));
    let after = scripted_scores().map(|scores| {
        let perturbations = scripted_perturbations(&network, 0);
        es.ascend(&mut network, &perturbations, &standard_scores(&scores), 0.01);
        weights(&network)
    });
    assert_equals_numpys("es", &after);
    assert_eq!(after[0], after[1]);
}

#[test]
fn dvds_diversities_and_steps_equal_numpys() {
    let config = numpys_config("dvd");
    let network = scripted_agent(&config, 0);
    let mut dvd = testing::built(&config, &testing::learner(&config).actor, |setup| {
        Dvd::new(&testing::settings(&config), setup)
    });
    dvd.agents = (0..3).map(|agent| scripted_agent(&config, agent)).collect();
    let perturbations: Vec<_> =
        dvd.agents.iter().zip(0..).map(|(it, agent)| scripted_perturbations(it, agent)).collect();
    let (frames, stacks) =
        FrameStore::from_observations(INPUT, noise(3, 20).map(|x| x as u8).collect());
    let space = paac_env::ActionSpace::discrete(network.spec().actions);
    let volumes =
        diversities(&network, &space, &perturbations, 6, of_sample(&frames, &stacks)).unwrap();
    assert_equals_numpys("diversities", std::slice::from_ref(&volumes));
    dvd.ascend(&perturbations, &scripted_scores().concat(), (0.5, &volumes), 0.01);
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
        assert_equals_numpys(name, &[merge.apply(&members, &uniform(4, 5))]);
    }
}

#[test]
fn members_are_mirrored_independent_gaussians_and_spare_frozen_layers() {
    let config = testing::config(json!({"env": "Pong-ram", "algo": "es", "freeze": "dense1"}));
    let network = testing::network(&config, config.experiment.network());
    let offset = |(generation, agent, member)| {
        let perturbations = Perturbations::around(&network, 0.5, gaussian(1, generation, agent));
        let pairs = perturbations.member(member).into_iter().zip(weights(&network));
        Vec::from_iter(pairs.map(|(moved, centre)| f64::from(moved - centre)))
    };
    let mean = |a: &[f64], b: &[f64], of: fn(f64, f64) -> f64| {
        a.iter().zip(b).map(|(&a, &b)| of(a, b)).sum::<f64>() / a.len() as f64
    };
    let first = offset((0, 0, 0));
    let (dense1, rest) = first.split_at(256 * 129);
    let (learnable, value) = rest.split_at(rest.len() - 257);
    assert!(dense1.iter().chain(value).all(|&it| it == 0.0));
    assert!((mean(learnable, learnable, |a, b| a * b) - 0.25).abs() < 0.005);
    assert!(mean(&first, &offset((0, 0, 1)), |a, b| (a + b).abs()) < 1e-7);
    for other in [(0, 0, 2), (1, 0, 0), (0, 1, 0)] {
        assert!(mean(&first, &offset(other), |a, b| a * b).abs() < 0.003);
    }
}

/// A learner that is about to train on CartPole.
fn learner(mut settings: Value) -> (Learner, Config) {
    (settings["env"], settings["t_max"]) = ("CartPole-v1".into(), 8.into());
    let config = testing::config(settings);
    (testing::learner(&config), config)
}

#[test]
fn alt_ppo_is_ppo_with_a_step_of_es_after_every_fifth_update() {
    let [(mut whole, ..), (mut by_hand, config)] =
        [(); 2].map(|()| learner(json!({"algo": "alt-ppo"})));
    let (mut ppo, mut es) = (ppo(&config, &by_hand), es(&config, &by_hand, 0.02, 10));
    for update in 0..6 {
        let (pace, watch) = (config.pace(update, 0), &mut Stopwatch::start());
        let games =
            whole.algorithm.advance(&mut whole.actor, pace, watch).unwrap().experience.steps - 128;
        ppo.advance(&mut by_hand.actor, pace, watch).unwrap();
        let of_es = (update == 4)
            .then(|| es.advance(&mut by_hand.actor, pace, watch).unwrap().experience.steps);
        assert_eq!(games, of_es.unwrap_or(0));
        assert!(weights(&whole.actor.network) == weights(&by_hand.actor.network));
    }
}

#[test]
fn max_ppo_keeps_the_perturbed_and_trained_member_whose_game_scored_most() {
    let [(mut whole, ..), (mut by_hand, config)] =
        [(); 2].map(|()| learner(json!({"algo": "max-ppo", "sigma": 0.05})));
    let (pace, watch) = (config.pace(0, 0), &mut Stopwatch::start());
    let games = whole.algorithm.advance(&mut whole.actor, pace, watch).unwrap().experience.episodes;
    let scores: Vec<_> = games[games.len() - 5..].iter().map(|game| game.score).collect();
    let best = (0..5).rev().max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap();
    let (mut ppo, perturbations) = (
        ppo(&config, &by_hand),
        es(&config, &by_hand, 0.05, 5).perturb(&by_hand.actor.network, 0, 0),
    );
    for member in 0..=best {
        by_hand.actor.network.write(Buffer::Weights, &perturbations.member(member));
        ppo.advance(&mut by_hand.actor, Pace { updates_done: member as u64, ..pace }, watch)
            .unwrap();
    }
    assert!(scores.iter().any(|&score| score != scores[0]), "{scores:?}");
    assert!(weights(&whole.actor.network) == weights(&by_hand.actor.network));
}
