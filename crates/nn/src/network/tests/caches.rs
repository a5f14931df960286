//! What a result may and may not depend on.

use crate::testing::*;
use crate::*;

fn recurrent() -> NetworkSpec {
    NetworkSpec { lstm: true, ..spec(Arch::Nips) }
}

#[test]
fn any_number_of_workers_gives_the_same_bits() {
    let in_f32 = [spec(Arch::Nature), recurrent(), spec(Arch::Mlp)].map(|spec| (spec, fastest()));
    for (spec, compute) in in_f32.into_iter().chain([(spec(Arch::Nature), in_int16(fastest()))]) {
        let footage = Footage::for_spec(&spec);
        let trained = |workers, updates| {
            let mut network = network(spec, compute, workers);
            for _ in 0..updates {
                let outputs = rollout(&mut network, &footage, [35, 2], Pass::Training);
                network.backward(&outputs);
                network.clip_and_step(1.0, 1e-3);
            }
            network.read(Buffer::Weights)
        };
        let one = trained(1, 3);
        assert!(one != trained(1, 0) && one == trained(2, 3) && one == trained(5, 3));
    }
}

/// The outputs and the gradient of three steps of 21 environments, each step in some `parts`.
/// `between` is called after every part.
fn learn_in_parts(
    network: &mut Network,
    footage: &Footage,
    cuts: &[usize],
    mut between: impl FnMut(&mut Network, &HiddenState),
) -> (Outputs, Vec<f32>) {
    let (mut hidden, id) = (some_hidden_state(network, 21), unique());
    for time in 0..3 {
        let stacks = footage.batch(21, time);
        for part in cuts.windows(2) {
            let observations = footage.step(&stacks, id).part(part[0]..part[1]);
            network.forward(observations, &mut hidden, Pass::Training).unwrap();
            between(network, &hidden);
        }
        hidden.reset(time + 15);
    }
    let outputs = network.recorded_outputs();
    network.backward(&noise_like(&outputs));
    (outputs, network.read(Buffer::Gradient))
}

#[test]
fn a_step_in_two_parts_gives_the_same_bits() {
    for spec in [recurrent(), spec(Arch::Mlp)] {
        let (mut network, footage) = (network(spec, fastest(), 2), Footage::for_spec(&spec));
        let mut learn = |cuts| learn_in_parts(&mut network, &footage, cuts, |_, _| ());
        let whole = learn(&[0, 21]);
        assert!(whole == learn(&[0, 5, 21]) && whole == learn(&[0, 16, 21]));
    }
}

#[test]
fn groups_that_play_apart_give_the_bits_of_whole_steps() {
    let cases = [recurrent(), spec(Arch::Mlp)].map(|spec| (spec, fastest()));
    for (spec, compute) in cases.into_iter().chain([(spec(Arch::Nature), in_int16(fastest()))]) {
        let (mut whole, footage) = (network(spec, compute, 1), Footage::for_spec(&spec));
        let expected = learn_in_parts(&mut whole, &footage, &[0, 21], |_, _| ());
        for workers in [1, 2, 5] {
            let mut network = network(spec, compute, workers);
            let (hidden, size) = (some_hidden_state(&network, 21), network.group_size().unwrap());
            let play = |part: Vec<usize>, mut network: NetworkGroup| {
                let mut hidden = hidden.select(&part);
                for time in 0..3 {
                    let stacks = footage.batch(21, time);
                    let own = footage.sample(&stacks).part(part[0]..part[0] + part.len());
                    own.with_frames(|it| network.step(it.frames, &mut hidden, Pass::Training))?;
                    own.with_frames(|it| network.sample(it.frames, &mut hidden.clone()))?;
                    part.iter().position(|&it| it == time + 15).inspect(|&it| hidden.reset(it));
                }
                Ok(())
            };
            let groups = vec![(0..size).collect(), (size..21).collect()];
            network.play_in_groups(unique(), groups, play).unwrap();
            let outputs = network.recorded_outputs();
            network.backward(&noise_like(&outputs));
            assert!((outputs, network.read(Buffer::Gradient)) == expected);
        }
    }
}

#[test]
fn inference_in_mid_rollout_leaves_the_recorded_passes_alone() {
    let (footage, other) = (Footage::for_spec(&recurrent()), Footage::scrolling_game());
    for compute in back_ends().chain([in_int16(fastest())]) {
        let mut network = network(recurrent(), compute, 1);
        let expected = learn_in_parts(&mut network, &footage, &[0, 21], |_, _| ());
        let disturb = |network: &mut Network, hidden: &HiddenState| {
            let stacks = other.batch(1, 3);
            network
                .forward(other.sample(&stacks), &mut hidden.select(&[4]), Pass::Inference)
                .unwrap();
            // This is how a rollout's last observations are valued.
            let (stacks, id) = (footage.batch(21, 7), network.rollout.unwrap());
            network
                .forward(footage.step(&stacks, id), &mut hidden.clone(), Pass::Inference)
                .unwrap();
        };
        assert!(learn_in_parts(&mut network, &footage, &[0, 21], disturb) == expected);
    }
}

#[test]
fn a_rollout_does_not_depend_on_an_earlier_one() {
    let footage = Footage::for_spec(&recurrent());
    for compute in back_ends().chain([in_int16(fastest())]) {
        for pass in [Pass::Inference, Pass::Training] {
            let [mut fresh, mut used] = [(); 2].map(|()| network(recurrent(), compute, 1));
            rollout(&mut used, &footage, [9, 3], pass);
            let [ours, expected] = [&mut used, &mut fresh]
                .map(|it| (rollout(it, &footage, [9, 2], pass), it.recorded_outputs()));
            assert!(ours == expected);
        }
    }
}

#[test]
fn frames_that_were_written_again_are_noticed() {
    let (spec, id) = (spec(Arch::Nips), unique());
    for compute in back_ends().chain([in_int16(fastest())]) {
        let [mut fresh, mut used] = [(); 2].map(|()| network(spec, compute, 1));
        let mut footage = Footage::for_spec(&spec);
        let stacks = footage.batch(8, 0);
        let before = used.forward_stateless(footage.step(&stacks, id), Pass::Inference).unwrap();
        for &index in stacks.iter().step_by(3) {
            footage.frames[index * spec.input.frame_bytes()..][3000..3300].fill(255);
            footage.stamps[index] = unique();
        }
        for observations in [footage.sample(&stacks), footage.step(&stacks, id)] {
            let [ours, expected] = [&mut used, &mut fresh]
                .map(|it| it.forward_stateless(observations, Pass::Inference).unwrap());
            assert_outputs_close(&ours, &expected, 1e-5);
            assert!((ours.values[0] - before.values[0]).abs() > 1e-3);
        }
        // Another store may be too small to hold the last step's indices at all.
        footage.frames.truncate(4 * spec.input.frame_bytes());
        footage.stamps.truncate(4);
        let stacks = [0, 1, 2, 3].repeat(8);
        let ours = used.forward_stateless(footage.step(&stacks, id), Pass::Inference).unwrap();
        let expected = fresh.forward_stateless(footage.sample(&stacks), Pass::Inference).unwrap();
        assert_outputs_close(&ours, &expected, 1e-5);
    }
}

#[test]
fn every_change_of_the_weights_or_the_input_normalisation_is_noticed() {
    let spec = NetworkSpec { normalize_inputs: true, ..spec(Arch::Nips) };
    let (footage, other) = (Footage::for_spec(&spec), Footage::scrolling_game());
    let (stacks, id) = (footage.batch(3, 0), unique());
    let infer = |it: &mut Network| {
        it.forward_stateless(footage.step(&stacks, id), Pass::Inference).unwrap()
    };
    for compute in back_ends().chain(torch(Precision::Bf16)).chain([in_int16(fastest())]) {
        let [mut ours, mut donor] = [(); 2].map(|()| network(spec, compute, 1));
        donor.initialize(WeightInit::Kaiming, &mut random());
        let changes: [&dyn Fn(&mut Network); 6] = [
            &|it| {
                it.write(
                    Buffer::Weights,
                    &Vec::from_iter(it.read(Buffer::Weights).iter().map(|w| -w)),
                )
            },
            &|it| it.polyak_update(&donor, 0.5),
            &|it| {
                it.write(Buffer::Gradient, &signed_noise(1, spec.weight_count()));
                it.clip_and_step(1e9, 1e-2);
            },
            &|it| {
                it.update_observation_statistics(&[Moments::of_observations(other.sample(&stacks))])
            },
            &|it| it.copy_observation_statistics(&donor),
            &|it| it.restore(&donor.save()).unwrap(),
        ];
        for change in changes {
            let before = infer(&mut ours);
            change(&mut ours);
            let after = infer(&mut ours);
            assert!(after != before && after == infer(&mut ours.play_only_copy()));
        }
    }
}

#[test]
#[should_panic(expected = "no pass is recorded")]
fn a_pass_of_older_weights_cannot_be_learned_from() {
    let mut network = network(spec(Arch::Mlp), fastest(), 1);
    let outputs = rollout(&mut network, &Footage::noise(CART_POLE), [2, 1], Pass::Training);
    network.clip_and_step(1.0, 1e-3);
    network.backward(&outputs);
}

#[test]
fn an_output_that_is_not_finite_is_an_error() {
    for spec in [recurrent(), spec(Arch::Mlp)] {
        let footage = Footage::for_spec(&spec);
        for compute in back_ends().chain([in_int16(fastest())]) {
            let mut network = network(spec, compute, 1);
            let mut weights = network.read(Buffer::Weights);
            weights[network.layers()[0].range.end - 1] = f32::NAN;
            network.write(Buffer::Weights, &weights);
            let (stacks, mut hidden) = (footage.batch(2, 0), network.initial_hidden_state(2));
            assert!(
                network.forward(footage.sample(&stacks), &mut hidden, Pass::Inference).is_err()
            );
        }
    }
}
