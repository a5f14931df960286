//! Each loss's gradient against finite differences of its value.

use paac_env::{ActionSpace, EnvAction};
use paac_nn::histogram::{Bins, Histograms};
use paac_nn::{Outputs, ValueScale};

use super::scripted::uniform;
use crate::algo::paac::{self, LossWeights, Targets};
use crate::algo::parts::loss::Loss;
use crate::algo::parts::policy::LogSoftmax;
use crate::algo::parts::q_loss::{QTargets, hl_gauss_loss, huber_loss};
use crate::algo::{pgq, ppo, trpo};
use crate::testing::one_worker;

const ROWS: usize = 6;
const ACTIONS: [usize; ROWS] = [0, 2, 1, 2, 0, 1];
const SPACE: &ActionSpace = &ActionSpace::discrete(3);
const WEIGHTS: LossWeights = LossWeights { value: 0.7, entropy: 0.3, scale: 2.0 };

fn outputs() -> Outputs {
    Outputs { logits: uniform(1, 3 * ROWS), values: uniform(2, ROWS) }
}

#[track_caller]
fn assert_gradient_is_the_derivative<const TERMS: usize>(loss: impl Fn(&Outputs) -> Loss<TERMS>) {
    assert_gradient_is_the_derivative_at(&outputs(), loss);
}

#[track_caller]
fn assert_gradient_is_the_derivative_at<const TERMS: usize>(
    outputs: &Outputs,
    loss: impl Fn(&Outputs) -> Loss<TERMS>,
) {
    const STEP: f32 = 1e-2;
    let Outputs { logits, values } = loss(outputs).gradient;
    assert!(logits.iter().chain(&values).any(|gradient| gradient.abs() > 0.02));
    for (index, gradient) in logits.into_iter().chain(values).enumerate() {
        let moved_by = |step: f32| {
            let mut moved = outputs.clone();
            *moved.logits.iter_mut().chain(&mut moved.values).nth(index).unwrap() += step;
            loss(&moved).value
        };
        let derivative = (moved_by(STEP) - moved_by(-STEP)) / (2.0 * STEP);
        assert!(
            (gradient - derivative).abs() < 2e-4,
            "output {index}: {gradient}, not {derivative}"
        );
    }
}

/// Log-probabilities under which the actions of [`outputs`] have these ratios.
fn old_log_probabilities(ratios: [f32; ROWS]) -> Vec<f32> {
    let old = |((logits, action), ratio): ((&[f32], usize), f32)| {
        LogSoftmax::of(logits).0[action] - ratio.ln()
    };
    outputs().rows().zip(ACTIONS).zip(ratios).map(old).collect()
}

#[test]
fn paacs_and_ppos() {
    // Each side of the clamp has an advantage of each sign, and so has its inside.
    let old = old_log_probabilities([0.5, 0.5, 1.0, 1.1, 2.0, 2.0]);
    let (advantages, returns) = (&[1.0, -1.0, 0.5, -2.0, 1.5, -0.5], &uniform(3, ROWS));
    let actions = &ACTIONS.map(EnvAction::from);
    let targets = Targets { space: SPACE, actions, advantages, returns, value_unit: 1.5 };
    assert_gradient_is_the_derivative(|outputs| {
        paac::loss(outputs, &targets, WEIGHTS, &one_worker())
    });
    let moves = [-3.0, 3.0, 0.1, -0.1, 0.4, -0.4];
    let moved = Vec::from_iter(outputs().values.iter().zip(moves).map(|(value, it)| value + it));
    for old_values in [None, Some(&moved[..])] {
        let clipping = ppo::Clipping { range: 0.2, old_log_probabilities: &old, old_values };
        assert_gradient_is_the_derivative(|outputs| {
            ppo::loss(outputs, &targets, &clipping, WEIGHTS)
        });
    }
}

#[test]
fn the_huber_loss_within_and_beyond_its_delta() {
    let errors = [-3.0, -0.4, 0.0, 0.3, 0.9, 2.0];
    let targets: Vec<_> =
        outputs().of_actions(&ACTIONS).iter().zip(errors).map(|(q, it)| q + it).collect();
    for scale in [ValueScale::NONE, ValueScale { unit: 1.5, mean: 2.0 }] {
        let targets = QTargets { actions: &ACTIONS, values: &targets, scale };
        assert_gradient_is_the_derivative(|outputs| huber_loss(outputs, &targets, 0.5));
    }
}

#[test]
fn hl_gauss_within_and_beyond_its_bins() {
    let values = &[-500.0, -0.4, 0.0, 0.3, 20.0, 1e6];
    let targets = QTargets { actions: &ACTIONS, values, scale: ValueScale::NONE };
    // Dueling advantages over asinh bins follow another error, which tests/fixtures/pqn.json checks.
    for (bins, dueling) in [(Bins::Asinh, false), (Bins::Symlog, false), (Bins::Symlog, true)] {
        let histograms = Histograms { bins, dueling };
        let at = Outputs { logits: uniform(1, histograms.outputs(3) * ROWS), ..outputs() };
        assert_gradient_is_the_derivative_at(&at, |it| {
            hl_gauss_loss(it, &targets, histograms, &one_worker())
        });
    }
}

#[test]
fn pgqs_and_trpos() {
    let (numbers, old) = (uniform(4, ROWS), old_log_probabilities([0.5, 0.9, 1.0, 1.1, 2.0, 3.0]));
    assert_gradient_is_the_derivative(|outputs| pgq::loss(outputs, &ACTIONS, &numbers, 1.5));
    let actions = &ACTIONS.map(EnvAction::from);
    assert_gradient_is_the_derivative(|outputs| {
        trpo::surrogate(outputs, SPACE, actions, &numbers, &old)
    });
    assert_gradient_is_the_derivative(|outputs| trpo::value_loss(outputs, &numbers, 1.5));
}

#[cfg(feature = "examples")]
#[test]
fn the_examples() {
    let (returns, loss) = (uniform(4, ROWS), crate::algo::reinforce::loss);
    let actions = &ACTIONS.map(EnvAction::from);
    assert_gradient_is_the_derivative(|outputs| loss(outputs, SPACE, actions, &returns, 0.3));
}
