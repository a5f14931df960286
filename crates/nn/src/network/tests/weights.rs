//! Reading, freezing, stepping, copying and saving weights.

use crate::cpu::CpuEngine;
use crate::testing::*;
use crate::*;

fn set_gradient(network: &mut Network) {
    let footage = Footage::for_spec(network.spec());
    let outputs = rollout(network, &footage, [3, 2], Pass::Training);
    network.backward(&noise_like(&outputs));
}

#[test]
fn a_flat_buffer_is_read_as_it_was_written() {
    for spec in every_kind() {
        for compute in back_ends() {
            let (mut network, flat) =
                (network(spec, compute, 1), signed_noise(3, spec.weight_count()));
            network.write(Buffer::Mean, &flat);
            assert!(network.read(Buffer::Mean) == flat);
        }
    }
}

#[test]
fn frozen_layers_get_no_gradient_and_do_not_count_in_the_norm() {
    let spec = NetworkSpec { lstm: true, ..spec(Arch::Nips) };
    let is_frozen = |name: &str| ["conv2", "value", "lstm_input"].contains(&name);
    for compute in back_ends() {
        let mut free = network(spec, compute, 1);
        let mut frozen = free.replica();
        frozen.freeze(is_frozen);
        let mut frozen = frozen.replica();
        set_gradient(&mut free);
        set_gradient(&mut frozen);
        let (mut expected, mask) = (free.read(Buffer::Gradient), frozen.learnable());
        for layer in spec.layers() {
            let factor = f32::from(!is_frozen(&layer.name));
            assert!(mask[layer.range.clone()].iter().all(|&it| it == factor));
            expected[layer.range].iter_mut().for_each(|it| *it *= factor);
        }
        assert!(frozen.read(Buffer::Gradient) == expected);
        let norm = dot(&expected, &expected).sqrt() as f32;
        assert_close(&[frozen.clip_and_step(1.0, 0.1)], &[norm], 1e-5, "the norm");
    }
}

#[test]
fn an_edited_gradient_is_clipped_and_stepped_along() {
    // With no decay and a huge epsilon, this is gradient descent at a rate of 1e-6.
    let optimizer = Optimizer::RmsProp { alpha: 0.0, epsilon: 1e6 };
    for compute in back_ends() {
        let mut network = network(NetworkSpec { optimizer, ..spec(Arch::Nips) }, compute, 2);
        set_gradient(&mut network);
        let [weights, gradient] = [Buffer::Weights, Buffer::Gradient].map(|it| network.read(it));
        network.edit_gradient(|all| all.iter_mut().for_each(|it| *it *= -3.0));
        let norm = dot(&gradient, &gradient).sqrt() as f32;
        assert_close(&[network.clip_and_step(2.0, 1e6)], &[3.0 * norm], 1e-5, "the norm");
        let expected = weights.iter().zip(gradient).map(|(weight, it)| weight + 2.0 * it / norm);
        assert_close(&network.read(Buffer::Weights), &Vec::from_iter(expected), 1e-5, "the step");
    }
}

#[test]
fn a_polyak_update_moves_its_share_of_the_way() {
    for compute in back_ends() {
        let mut source = network(spec(Arch::Mlp), compute, 2);
        let (mut target, old) = (source.play_only_copy(), source.read(Buffer::Weights));
        let new = signed_noise(4, old.len());
        source.write(Buffer::Weights, &new);
        target.polyak_update(&source, 0.25);
        let expected =
            Vec::from_iter(old.iter().zip(&new).map(|(old, new)| 0.75 * old + 0.25 * new));
        assert_close(&target.read(Buffer::Weights), &expected, 1e-6, "the target");
        target.polyak_update(&source, 1.0);
        assert!(target.read(Buffer::Weights) == new);
    }
}

#[test]
fn a_member_on_another_thread_plays_like_its_network() {
    let spec = NetworkSpec { normalize_inputs: true, normalize_values: true, ..spec(Arch::Mlp) };
    let footage = Footage::for_spec(&spec);
    for compute in back_ends() {
        let mut network = network(spec, compute, 2);
        let expected = rollout(&mut network, &footage, [1, 3], Pass::Inference);
        let (recipe, weights) = (network.member_recipe(), network.read(Buffer::Weights));
        let play = || rollout(&mut recipe.build(&weights), &footage, [1, 3], Pass::Inference);
        assert_eq!(std::thread::scope(|scope| scope.spawn(play).join().unwrap()), expected);
    }
}

#[test]
fn a_play_only_network_has_weights_alone() {
    let copy = network(spec(Arch::Nips), fastest(), 1).play_only_copy();
    assert_eq!(copy.engine::<CpuEngine>().buffer_lines()[1..], [0; 3]);
    assert!(copy.save().0.iter().all(|(name, _)| name.starts_with("model.")));
}

#[test]
fn a_restored_network_goes_on_exactly() {
    let spec = NetworkSpec { normalize_inputs: true, normalize_values: true, ..spec(Arch::Mlp) };
    let update = |network: &mut Network| {
        set_gradient(network);
        network.clip_and_step(1.0, 1e-2);
        network.save()
    };
    for compute in back_ends() {
        let mut original = network(spec, compute, 1);
        let (saved, mut restored) =
            (update(&mut original), Network::new(spec, compute, original.workers()));
        restored.restore(&saved).unwrap();
        assert!(update(&mut restored) == update(&mut original));

        let names = Vec::from_iter(saved.0.iter().map(|(name, _)| &**name));
        assert_eq!(names.len(), 3 * 8 + 7);
        assert_eq!(
            [0, 7, 8, 23, 24, 26, 27, 30].map(|at| names[at]),
            [
                "model.dense1.weight",
                "model.value.bias",
                "optimizer.mean.dense1.weight",
                "optimizer.mean_square.value.bias",
                "model.input.count",
                "model.input.variance",
                "model.returns.count",
                "optimizer.steps",
            ]
        );
    }
}

#[test]
fn only_wanted_layers_are_adopted_and_they_must_fit() {
    let donor = network(NetworkSpec { actions: 2, ..spec(Arch::Mlp) }, fastest(), 1);
    let mut network = Network::new(spec(Arch::Mlp), fastest(), donor.workers());
    let error = network.adopt(&donor.save(), |_| true).unwrap_err().to_string();
    assert_eq!(error, "its model.policy.weight is (Float, [2, 256]), not (Float, [5, 256])");
    network.adopt(&donor.save(), |layer| layer.starts_with("dense")).unwrap();
    let (weights, torso) = (network.read(Buffer::Weights), network.layers()[1].range.end);
    assert!(weights[..torso] == donor.read(Buffer::Weights)[..torso]);
    assert!(weights[torso..].iter().all(|&it| it == 0.0));
}
