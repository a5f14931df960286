//! The native back end against libtorch, and what only this back end has.

mod archive;
mod patches;
mod stand_in;

use tch::Tensor;

use super::TorchEngine;
use super::transfer::download;
use crate::cpu::Level;
use crate::testing::*;
use crate::*;

fn libtorch(spec: NetworkSpec, precision: Precision) -> Network {
    network(spec, torch(precision).unwrap(), 1)
}

/// Sets the gradient from a rollout, and gives its outputs and a Jacobian-vector product.
fn learn(network: &mut Network, footage: &Footage) -> (Outputs, Vec<f32>) {
    let outputs = rollout(network, footage, [9, 3], Pass::Training);
    let product = network.jacobian_vector_product(&signed_noise(2, network.spec().weight_count()));
    network.backward(&noise_like(&outputs));
    (outputs, product)
}

#[test]
fn every_kind_of_network_has_libtorchs_outputs_and_derivatives() {
    for spec in every_kind() {
        let (mut reference, footage) = (libtorch(spec, Precision::F32), Footage::for_spec(&spec));
        let expected = learn(&mut reference, &footage);
        // Among a screen's many ReLUs, one at zero may flip. `patches.rs` allows for that exactly.
        let limit = if spec.input == InputShape::SCREEN { 1e-2 } else { 1e-5 };
        for level in Level::available() {
            println!("{}, {spec:?}", level.name());
            let mut network = network(spec, native(level), 2);
            let (outputs, product) = learn(&mut network, &footage);
            assert_outputs_close(&outputs, &expected.0, 1e-5);
            assert_close(&product, &expected.1, limit, "the Jacobian-vector product");
            assert_gradients_close(&network, &reference, limit);
        }
    }
}

#[test]
fn the_lstm_equals_libtorchs_own_cell() {
    let spec = NetworkSpec { torso: &[], lstm: true, ..spec(Arch::Mlp) };
    let footage = Footage::for_spec(&spec);
    for compute in back_ends() {
        let mut network = network(spec, compute, 1);
        let mut hidden = some_hidden_state(&network, 3);
        let before = Tensor::from_slice(&hidden.states).view([3, -1]).chunk(2, 1);
        network.forward(footage.sample(&[0, 1, 2]), &mut hidden, Pass::Inference).unwrap();

        let input =
            Tensor::from_slice(&footage.frames[..48]).view_dtype(tch::Kind::Float).view([3, 4]);
        let tensors = super::model::split(
            network.layers(),
            &Tensor::from_slice(&network.read(Buffer::Weights)),
        );
        let [.., w_input, b_input, w_state, b_state] = &tensors[..] else { unreachable!() };
        let (h, c) = input.lstm_cell(
            &[&before[0], &before[1]],
            w_input,
            w_state,
            Some(b_input),
            Some(b_state),
        );
        assert_close(&hidden.states, &download(&Tensor::cat(&[h, c], 1)), 1e-6, "the state");
    }
}

#[test]
fn bf16_stays_near_f32() {
    for arch in [Arch::Nature, Arch::Nips] {
        // With so many actions, each feature gets a gradient of its own, and the ReLUs that rounding
        // flips average out.
        let spec = NetworkSpec { actions: 512, ..spec(arch) };
        let footage = Footage::noise(spec.input);
        let stacks = footage.batch(18, 0);
        let [(rough, ours), (exact, expected)] =
            [Precision::Bf16, Precision::F32].map(|precision| {
                let mut network = libtorch(spec, precision);
                network.initialize(WeightInit::Uniform, &mut random());
                let outputs =
                    network.forward_stateless(footage.sample(&stacks), Pass::Training).unwrap();
                network.backward(&noise_like(&outputs));
                (network, outputs)
            });
        assert_ne!(ours, expected);
        assert_outputs_close(&ours, &expected, 1e-2);
        assert_gradients_close(&rough, &exact, 0.15);
    }
}

#[test]
fn each_optimiser_equals_its_libtorch_form() {
    let rms_prop = Optimizer::RmsProp { alpha: 0.99, epsilon: 1e-3 };
    for optimizer in [ADAM, rms_prop, Optimizer::RmsPropTf { alpha: 0.9, epsilon: 0.1 }] {
        let spec = NetworkSpec { optimizer, ..spec(Arch::Nips) };
        let stepped = |mut network: Network| {
            for key in 1..=3 {
                network.write(Buffer::Gradient, &signed_noise(key, spec.weight_count()));
                assert!(network.clip_and_step(200.0, 1e-2) > 400.0);
            }
            network
        };
        let reference = stepped(libtorch(spec, Precision::F32));
        for level in Level::available() {
            let ours = stepped(network(spec, native(level), 2));
            for buffer in [&[Buffer::Weights], optimizer.state()].concat() {
                assert_close(
                    &ours.read(buffer),
                    &reference.read(buffer),
                    1e-5,
                    &format!("{buffer:?}"),
                );
            }
        }
    }
}

/// How the weights move under two gradients of noise.
fn change_in_two_steps(mut network: Network, max_norm: f64) -> Vec<f32> {
    let before = network.read(Buffer::Weights);
    for key in 1..=2 {
        network.write(Buffer::Gradient, &signed_noise(key, before.len()));
        network.clip_and_step(max_norm, 1e-1);
    }
    Vec::from_iter(network.read(Buffer::Weights).iter().zip(before).map(|(a, b)| a - b))
}

#[test]
fn muon_equals_its_libtorch_form_on_every_kind_of_network() {
    let optimizer = Optimizer::Muon { beta1: 0.8, beta2: 0.9, epsilon: 1e-3 };
    // The first is nature, whose matrices are slow on libtorch and no different.
    let kinds = every_kind().into_iter().skip(1).flat_map(|spec| {
        [false, true].map(|whiten_patches| NetworkSpec { optimizer, whiten_patches, ..spec })
    });
    for spec in kinds {
        let change = |network| change_in_two_steps(network, 5.0);
        let [alone, shared] = [1, 3].map(|workers| change(network(spec, fastest(), workers)));
        assert!(alone == shared, "{spec:?}");
        assert_close(&alone, &change(libtorch(spec, Precision::F32)), 1e-4, &format!("{spec:?}"));
    }
}

#[test]
fn centered_activations_equal_their_libtorch_form_on_every_kind_of_network() {
    for spec in every_kind().into_iter().skip(1) {
        let change = |network| change_in_two_steps(network, 1e6);
        // A large epsilon keeps the step smooth where a centred gradient is near zero.
        let optimizer = Optimizer::Adam { beta1: 0.8, beta2: 0.9, epsilon: 1.0 };
        let spec = NetworkSpec { center_activations: true, optimizer, ..spec };
        let [ours, theirs] =
            [network(spec, fastest(), 2), libtorch(spec, Precision::F32)].map(change);
        assert_close(&ours, &theirs, 1e-4, &format!("{spec:?}"));
    }
}

#[test]
fn orthogonal_weights_equal_libtorchs_qr_of_the_same_normals() {
    for (rows, columns) in [(512, 3136), (256, 256), (1024, 256), (1, 70), (5, 3)] {
        let init = TensorInit::Weight { gain: 2.0 };
        let tensor = TensorSpec { name: "weight", shape: vec![rows, columns], init };
        let normals = Tensor::from_slice(&crate::init::normal(rows * columns, &mut random()));
        let (q, r) = Tensor::linalg_qr(&normals.view([rows.max(columns) as i64, -1]), "reduced");
        let q = q * r.diag(0).sign() * 2.0;
        let expected = download(&if rows < columns { q.tr() } else { q });
        assert_close(&WeightInit::Orthogonal.draw(&tensor, &mut random()), &expected, 1e-5, "Q");
    }
}

#[test]
fn a_step_uploads_only_its_new_frames_and_a_minibatch_of_its_rollout_none() {
    let input = InputShape { stack: 4, ..CART_POLE };
    let mut network = libtorch(NetworkSpec { input, ..spec(Arch::Mlp) }, Precision::F32);
    let (footage, replay, id) = (Footage::noise(input), Footage::noise(input), unique());
    let mut uploads = |observations: Observations| {
        let before = network.engine::<TorchEngine>().frames.uploads;
        let outputs = network.forward_stateless(observations, Pass::Training).unwrap();
        network.backward(&outputs);
        network.clip_and_step(1.0, 1e-3);
        network.engine::<TorchEngine>().frames.uploads - before
    };
    let [first, second, third] = [0, 1, 2].map(|time| footage.batch(3, time));
    assert_eq!([&first, &second].map(|stacks| uploads(footage.step(stacks, id))), [12, 3]);
    let both = [&second[..], &first].concat();
    assert_eq!(uploads(replay.sample(&both)), 15);
    assert_eq!(uploads(footage.sample(&both)), 0);
    assert_eq!(uploads(footage.step(&third, unique())), 3);
}

#[test]
fn the_loaded_libtorch_is_found_and_works() {
    let libtorch = Libtorch::examine().unwrap();
    assert!(libtorch.folder.join(libloading::library_filename("torch_cpu")).exists());
    assert_eq!(libtorch.release.as_deref(), Some(Libtorch::EXPECTED_RELEASE));
    assert_eq!(libtorch.fault, None);
}
