//! Gradients and Jacobian-vector products.

use crate::testing::*;
use crate::*;

#[test]
fn each_layers_derivatives_equal_finite_differences() {
    const STEP: f32 = 5e-4;
    const SIZE: [usize; 2] = [3, 4];
    for spec in every_kind() {
        let (mut network, footage) = (network(spec, fastest(), 1), Footage::for_spec(&spec));
        let (mut moved, weights) = (network.play_only_copy(), network.read(Buffer::Weights));
        let of_outputs = noise_like(&rollout(&mut network, &footage, SIZE, Pass::Training));
        network.backward_retaining(&of_outputs);
        let gradient = network.read(Buffer::Gradient);
        for LayerSpec { name, range, .. } in layer_groups(&spec) {
            let mut direction = vec![0.0; weights.len()];
            for (at, noise) in range.clone().zip(signed_noise(9, range.len())) {
                direction[at] = noise * weights[at];
            }
            let [plus, minus] = [STEP, -STEP].map(|step| {
                let weights = weights.iter().zip(&direction).map(|(w, d)| w + step * d);
                moved.write(Buffer::Weights, &Vec::from_iter(weights));
                let outputs = rollout(&mut moved, &footage, SIZE, Pass::Inference);
                [outputs.logits, outputs.values].concat()
            });
            let expected =
                Vec::from_iter(plus.iter().zip(minus).map(|(a, b)| (a - b) / (2.0 * STEP)));
            // The limits leave room for rounding, and for the ReLUs that a step flips.
            let (product, what) =
                (network.jacobian_vector_product(&direction), format!("{name} of {spec:?}"));
            assert_close(&product, &expected[..product.len()], 0.05, &what);
            let of_loss = dot(&expected, &[&of_outputs.logits[..], &of_outputs.values].concat());
            let error = (dot(&gradient, &direction) - of_loss).abs();
            let limit = 0.05 * dot(&expected, &expected).sqrt();
            assert!(error <= limit, "the gradient of {what} is off by {error}");
        }
    }
}

#[test]
fn whole_sequences_give_what_their_recorded_steps_give() {
    let (environments, steps) = (6, 5);
    let spec = NetworkSpec { lstm: true, ..spec(Arch::Mlp) };
    let footage = Footage::for_spec(&spec);
    let places = Vec::from_iter((0..environments * steps).map(|at| (at / steps, at % steps)));
    let by_environment = |outputs: &Outputs| {
        let rows = places.iter().map(|(environment, time)| time * environments + environment);
        let logits = rows.clone().flat_map(|row| outputs.rows().nth(row).unwrap()).copied();
        Outputs { logits: logits.collect(), values: rows.map(|row| outputs.values[row]).collect() }
    };
    for compute in back_ends() {
        let [mut stepped, mut unrolled] = [(); 2].map(|()| network(spec, compute, 1));
        let expected = rollout(&mut stepped, &footage, [environments, steps], Pass::Training);
        stepped.backward(&noise_like(&expected));

        let stacks = Vec::from_iter(places.iter().flat_map(|&(it, time)| footage.stack(it, time)));
        let ends = Vec::from_iter(places.iter().map(|&(it, time)| ends_episode(it, time)));
        let (sample, initial) =
            (footage.sample(&stacks), some_hidden_state(&unrolled, environments));
        let outputs = unrolled.forward_sequences(sample, &initial, &ends, Pass::Training).unwrap();
        assert_outputs_close(&outputs, &by_environment(&expected), 1e-5);
        unrolled.backward(&by_environment(&noise_like(&expected)));
        assert_gradients_close(&unrolled, &stepped, 1e-5);
    }
}

#[test]
fn a_retained_pass_serves_many_backward_passes_and_the_next_training_pass_replaces_it() {
    for compute in back_ends() {
        let spec = spec(Arch::Nips);
        let ([mut retaining, mut fresh], footage) =
            ([(); 2].map(|()| network(spec, compute, 1)), Footage::for_spec(&spec));
        for (time, repeats) in [(0, 2), (9, 1)] {
            let stacks = footage.batch(5, time);
            let outputs =
                retaining.forward_stateless(footage.sample(&stacks), Pass::Training).unwrap();
            for gradient in [outputs.clone(), noise_like(&outputs)].iter().take(repeats) {
                retaining.jacobian_vector_product(&signed_noise(1, spec.weight_count()));
                retaining.backward_retaining(gradient);
                fresh.forward_stateless(footage.sample(&stacks), Pass::Training).unwrap();
                fresh.backward(gradient);
                assert!(retaining.read(Buffer::Gradient) == fresh.read(Buffer::Gradient));
            }
        }
    }
}

#[test]
fn two_recorded_samples_give_the_gradient_of_one_with_all_their_rows() {
    for compute in back_ends() {
        let spec = spec(Arch::Nips);
        let ([mut whole, mut parts], footage) =
            ([(); 2].map(|()| network(spec, compute, 1)), Footage::for_spec(&spec));
        let stacks = footage.batch(7, 0);
        let outputs = whole.forward_stateless(footage.sample(&stacks), Pass::Training).unwrap();
        for (rows, pass) in
            [(0..3, Pass::Training), (1..6, Pass::Inference), (3..7, Pass::Training)]
        {
            parts.forward_stateless(footage.sample(&stacks).part(rows), pass).unwrap();
        }
        assert_outputs_close(&parts.recorded_outputs(), &outputs, 1e-5);
        whole.backward(&noise_like(&outputs));
        parts.backward(&noise_like(&outputs));
        assert_gradients_close(&parts, &whole, 1e-2);
    }
}

#[test]
fn a_critic_learns_although_its_value_layer_starts_at_zero() {
    let spec = NetworkSpec { readout: Readout::Policy, ..spec(Arch::Mlp) };
    let footage = Footage::for_spec(&spec);
    let stacks = footage.batch(16, 0);
    let first_input = |&index: &usize| f32::from_ne_bytes(footage.frames.as_chunks().0[4 * index]);
    let returns = Vec::from_iter(stacks.iter().map(first_input));
    for compute in back_ends() {
        let mut policy = network(spec, compute, 1);
        policy.initialize(WeightInit::Orthogonal, &mut random());
        let (mut critic, mut values) = (policy.replica(), Vec::new());
        for step in 0..150 {
            let outputs =
                critic.forward_stateless(footage.sample(&stacks), Pass::Training).unwrap();
            assert!(step > 0 || outputs.values == [0.0; 16]);
            let errors = outputs.values.iter().zip(&returns).map(|(value, target)| value - target);
            critic.backward(&Outputs { values: errors.collect(), ..outputs.zeros_like() });
            critic.clip_and_step(10.0, 1e-3);
            values = outputs.values;
        }
        assert_close(&values, &returns, 0.05, "the critic");
    }
}

#[test]
fn recorded_values_follow_the_return_statistics() {
    let spec = NetworkSpec { normalize_values: true, ..spec(Arch::Mlp) };
    let mut network = network(spec, fastest(), 1);
    // The returns so far are 1 and 7, with a mean of 4 and a deviation of 3.
    let before = rollout(&mut network, &Footage::for_spec(&spec), [3, 2], Pass::Training);
    network.update_return_statistics(&[-1.0, 13.0].map(|it| Moments::of_returns(&[it])));
    let expected = before.values.iter().map(|value| (value - 4.0) / 3.0 * 30f32.sqrt() + 5.0);
    assert_close(&network.recorded_outputs().values, &Vec::from_iter(expected), 1e-5, "the values");
}
