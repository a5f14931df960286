//! The factored and the Gaussian policy against `torch.distributions`, in each loss that takes them.

use std::collections::HashMap;

use paac_env::{ActionSpace, EnvAction};
use paac_nn::Outputs;
use serde::Deserialize;

use super::scripted::expected;
use crate::algo::paac::{self, LossWeights, Targets};
use crate::algo::parts::distribution;
use crate::algo::parts::loss::Loss;
use crate::algo::{ppo, trpo};
use crate::random::{Purpose, stream};
use crate::testing::one_worker;

const WEIGHTS: LossWeights = LossWeights { value: 0.7, entropy: 0.3, scale: 2.0 };

#[derive(Deserialize)]
struct Case {
    space: ActionSpace,
    actions: Vec<Vec<f32>>,
    #[serde(flatten)]
    numbers: HashMap<String, Vec<f32>>,
}

impl Case {
    fn actions(&self) -> Vec<EnvAction> {
        let action = |numbers: &Vec<f32>| match self.space {
            ActionSpace::Box { .. } => EnvAction::Continuous(numbers[..].into()),
            _ => numbers.iter().map(|&it| it as usize).collect(),
        };
        self.actions.iter().map(action).collect()
    }

    #[track_caller]
    fn assert_equal(&self, name: &str, ours: &[f32]) {
        let theirs = &self.numbers[name];
        let is_near = |(a, b): (&f32, &f32)| (a - b).abs() <= 1e-6 + 1e-4 * b.abs();
        let is_equal = ours.len() == theirs.len() && ours.iter().zip(theirs).all(is_near);
        assert!(is_equal, "{name} in {:?}: {ours:?}, not {theirs:?}", self.space);
    }
}

fn value_and_gradient<const TERMS: usize>(Loss { value, gradient, .. }: Loss<TERMS>) -> Vec<f32> {
    [vec![value], gradient.logits, gradient.values].concat()
}

#[test]
fn losses_gradients_divergences_and_fisher_products_equal_pytorchs() {
    let cases: [Case; 2] = expected("distributions.json", "");
    for case in cases {
        let (space, actions, of) = (&case.space, &case.actions()[..], &case.numbers);
        let outputs = &Outputs { logits: of["logits"].clone(), values: of["values"].clone() };
        let (advantages, returns, old) = (&of["advantages"], &of["returns"], &of["old"]);
        let targets = &Targets { space, actions, advantages, returns, value_unit: 1.5 };
        let clipping = &ppo::Clipping { range: 0.2, old_log_probabilities: old, old_values: None };

        case.assert_equal(
            "paac",
            &value_and_gradient(paac::loss(outputs, targets, WEIGHTS, &one_worker())),
        );
        case.assert_equal(
            "ppo",
            &value_and_gradient(ppo::loss(outputs, targets, clipping, WEIGHTS)),
        );
        let surrogate = trpo::surrogate(outputs, space, actions, advantages, old);
        case.assert_equal("trpo", &value_and_gradient(surrogate));
        case.assert_equal("fisher", &trpo::fisher_product(space, outputs, &of["other"]).logits);
        let pairs = outputs.rows().zip(of["other"].chunks(space.outputs()));
        let kl = pairs.map(|(ours, other)| distribution::of(space, ours).kl_divergence(other));
        case.assert_equal("kl", &Vec::from_iter(kl));
    }
}

#[test]
fn draws_have_the_means_and_deviations_of_their_outputs() {
    const DRAWS: usize = 20_000;
    let factored =
        ActionSpace::MultiDiscrete { nvec: vec![2, 2], start: vec![0; 2], shape: vec![2] };
    let real = ActionSpace::real(vec![None; 2], vec![None; 2], vec![2]);
    // These logits give the second choice the probabilities 0.1 and 0.8.
    for (space, outputs, mode, expected) in [
        (factored, [9f32.ln(), 0.0, 0.0, 4f32.ln()], [0.0, 1.0], [[0.1, 0.3], [0.8, 0.4]]),
        (real, [3.0, -1.0, 0.0, 0.5f32.ln()], [3.0, -1.0], [[3.0, 1.0], [-1.0, 0.5]]),
    ] {
        let (policy, random) =
            (distribution::of(&space, &outputs), &mut stream(1, Purpose::Replay, 0));
        assert_eq!(space.numbers(&policy.mode()), mode);
        let draws = Vec::from_iter((0..DRAWS).map(|_| space.numbers(&policy.sample(random))));
        for (at, [mean, deviation]) in expected.into_iter().enumerate() {
            let moment = |power| {
                draws.iter().map(|it| f64::powi(it[at] - mean, power)).sum::<f64>() / DRAWS as f64
            };
            assert!(moment(1).abs() < 0.02 && (moment(2).sqrt() - deviation).abs() < 0.02);
        }
    }
}
