//! Tests of the parts that need no network.

use crate::statistics::RunningMoments;
use crate::testing::*;
use crate::*;

#[test]
fn arrays_check_their_types_and_sum_their_bytes_in_order() {
    let mut arrays = Arrays::default();
    arrays.add_json("a.number", &12345);
    arrays.add("b", Array::from_raw_bytes(Element::Float, &[1, 1], b"6789").unwrap());
    // This is the CRC-32 standard's check value, for "123456789".
    assert_eq!((arrays.crc32(), arrays.byte_count()), (0xCBF4_3926, 9));
    assert_eq!(arrays.within("a").json::<u32>("number").unwrap(), 12345);
    assert_eq!(arrays.within("a").under("a").0, arrays.0[..1]);
    let error = arrays.floats("b", &[1]).unwrap_err().to_string();
    assert_eq!(error, "its b is (Float, [1, 1]), not (Float, [1])");
    assert!(arrays.bytes("b").is_err() && arrays.get("c").is_err() && arrays.are_finite());
    arrays.add("c", Array::from_floats(&[2], vec![0.0, f32::INFINITY]));
    assert!(!arrays.are_finite());
    assert!(Array::from_raw_bytes(Element::Float, &[1 << 62, 4], &[]).is_err());
}

#[test]
fn the_layers_have_the_names_and_shapes_of_checkpoints() {
    let spec = NetworkSpec { actions: 6, lstm: true, ..spec(Arch::Nature) };
    let layers = spec.layers();
    let weights = Vec::from_iter(layers.iter().map(|it| (&*it.name, &*it.tensors[0].shape)));
    let expected: [(&str, &[usize]); 8] = [
        ("conv1", &[32, 4, 8, 8]),
        ("conv2", &[64, 32, 4, 4]),
        ("conv3", &[64, 64, 3, 3]),
        ("dense1", &[512, 3136]),
        ("policy", &[6, 256]),
        ("value", &[1, 256]),
        ("lstm_input", &[1024, 512]),
        ("lstm_state", &[1024, 256]),
    ];
    assert_eq!(weights, expected);
    // PyTorch counts this many parameters in the Nature CNN with six actions and a value.
    assert_eq!(NetworkSpec { lstm: false, ..spec }.weight_count(), 1_687_719);
}

#[test]
fn an_impala_stage_is_lowered_to_residual_sums_and_is_one_layer_to_a_user() {
    let torso = Arch::Impala.resized(Some(&[8]), Some(&[3]));
    let spec = NetworkSpec { torso, layer_norm: true, ..spec(Arch::Impala) };
    let in_words = |it: &Operation| {
        let op = serde_json::json!(it.primitive)["op"].take();
        let weight = it.tensor_names().into_iter().take(1).collect::<String>();
        format!("{} {:?} {:?} {weight}", op.as_str().unwrap(), it.inputs, it.output_shape)
    };
    let expected = [
        "conv [0] [8, 84, 84] conv1.weight",
        "max_pool [1] [8, 42, 42] ",
        "relu [2] [8, 42, 42] ",
        "conv [3] [8, 42, 42] conv1.block1.conv1.weight",
        "relu [4] [8, 42, 42] ",
        "conv [5] [8, 42, 42] conv1.block1.conv2.weight",
        "add [6, 2] [8, 42, 42] ",
        "relu [7] [8, 42, 42] ",
        "conv [8] [8, 42, 42] conv1.block2.conv1.weight",
        "relu [9] [8, 42, 42] ",
        "conv [10] [8, 42, 42] conv1.block2.conv2.weight",
        "add [11, 7] [8, 42, 42] ",
        "relu [12] [8, 42, 42] ",
        "flatten [13] [14112] ",
        "linear [14] [3] dense1.weight",
        "layer_norm [15] [3] ",
        "relu [16] [3] ",
    ];
    assert_eq!(Vec::from_iter(spec.lower().operations().iter().map(in_words)), expected);
    assert_eq!(spec.layer_names(), ["conv1", "dense1", "policy", "value"]);

    let mut network = network(spec, fastest(), 1);
    network.freeze(|name| name == "conv1");
    let frozen = network.learnable().iter().take_while(|&&it| it == 0.0).count();
    assert_eq!(frozen, 8 * (4 * 9 + 1) + 4 * 8 * (8 * 9 + 1));
}

#[test]
fn initial_weights_have_the_stated_scale() {
    let input = InputShape { width: 400, ..CART_POLE };
    let spec = NetworkSpec { torso: &[Layer::Dense { width: 64 }], input, ..spec(Arch::Mlp) };
    let tensors = &spec.layers()[0].tensors;
    let draw = |init: WeightInit| [0, 1].map(|at| init.draw(&tensors[at], &mut random()));
    let largest = |numbers: &[f32]| numbers.iter().fold(0f32, |most, x| most.max(x.abs()));

    let orthogonal = draw(WeightInit::Orthogonal);
    for (i, a) in orthogonal[0].chunks(400).enumerate() {
        for (j, b) in orthogonal[0].chunks(400).enumerate() {
            assert!((dot(a, b) - if i == j { 2.0 } else { 0.0 }).abs() < 1e-5);
        }
    }
    let kaiming = draw(WeightInit::Kaiming);
    assert!((dot(&kaiming[0], &kaiming[0]) / 64.0 - 2.0).abs() < 0.05);
    assert_eq!([largest(&orthogonal[1]), largest(&kaiming[1])], [0.0; 2]);
    assert!(draw(WeightInit::Uniform).iter().all(|it| (0.045..=0.05).contains(&largest(it))));
    let scale = TensorSpec::constant("scale", 2, 1.0);
    assert_eq!(WeightInit::Uniform.draw(&scale, &mut random()), [1.0; 2]);
}

#[test]
fn samples_in_two_batches_give_the_moments_of_them_all() {
    let mut moments = RunningMoments::new("input", &[2], false);
    moments.add(&Moments::of_rows(&[0.0, 7.0], 2));
    moments.add(&Moments::of_rows(&[4.0, 7.0, 4.0, 7.0, 8.0, 7.0], 2));
    assert_eq!(moments.mean, [4.0, 7.0]);
    let saved = moments.save();
    assert_close(saved.floats("model.input.variance", &[2]).unwrap(), &[8.0, 0.0], 1e-6, "it");
    let mut scores = [8.0, 6.0];
    moments.normalization().apply(&mut scores);
    assert_close(&scores, &[2f32.sqrt(), -5.0], 1e-5, "the scores");
}

#[test]
fn moments_summed_as_integers_equal_those_of_floats_up_to_the_most_environments() {
    let narrow = InputShape { stack: 2, height: 1, width: 3, element: Element::Byte };
    for (shape, count) in [(InputShape::SCREEN, 9), (narrow, 65_536), (narrow, 70_000)] {
        let [ours, expected] = [Element::Byte, Element::Float].map(|element| {
            let footage = Footage::of(InputShape { element, ..shape }, |_, x| x as u8 | 0xF0);
            Moments::of_observations(footage.sample(&footage.batch(count, 0)))
        });
        assert_close(&ours.mean, &expected.mean, 1e-6, "the mean");
        assert_close(&ours.variance, &expected.variance, 1e-4, "the variance");
    }
}

#[test]
fn observation_statistics_see_the_newest_frame_alone() {
    let shape = InputShape { stack: 2, height: 1, width: 1, element: Element::Byte };
    let footage = Footage { shape, frames: vec![9, 0, 255], stamps: vec![0, 1, 2] };
    let expected = Moments { count: 2, mean: vec![0.5], variance: vec![0.25] };
    assert_eq!(Moments::of_observations(footage.sample(&[0, 1, 1, 2])), expected);
}

#[test]
fn each_readout_gives_its_outputs() {
    let heads = Outputs { logits: vec![1.0, 5.0, 3.0], values: vec![10.0] };
    let read = |readout: Readout| {
        let outputs = readout.forward(heads.clone(), ValueScale { unit: 2.0, mean: 1.0 });
        [outputs.logits, outputs.values].concat()
    };
    assert_eq!(read(Readout::ActorCritic), [1.0, 5.0, 3.0, 21.0]);
    assert_eq!(read(Readout::Q), [3.0, 11.0, 7.0, 11.0]);
    assert_eq!(read(Readout::Dueling), [17.0, 25.0, 21.0, 25.0]);
}

#[test]
fn a_hidden_state_is_selected_reset_and_restored() {
    let shape = [3, 2 * LSTM_CELLS];
    let rows = |numbers: [f32; 3]| {
        Array::from_floats(&shape, numbers.map(|it| vec![it; shape[1]]).concat())
    };
    let mut hidden = HiddenState::from_array(&rows([1.0, 2.0, 3.0])).unwrap().select(&[2, 1, 0]);
    hidden.reset(1);
    assert_eq!(hidden.to_array(), Some(rows([3.0, 0.0, 1.0])));
    assert!(HiddenState::from_array(&Array::from_floats(&[1, 2], vec![0.0; 2])).is_err());
    assert!(HiddenState::from_array(&Array::from_bytes(&shape, vec![0; 1536])).is_err());
    assert_eq!(HiddenState::default().select(&[4]).to_array(), None);
}

#[test]
fn bf16_is_chosen_unasked_only_for_convolutions_where_it_is_fast() {
    assert!(Precision::Auto.is_bf16(Arch::Nips, true));
    assert!(!Precision::Auto.is_bf16(Arch::Nips, false));
    assert!(!Precision::Auto.is_bf16(Arch::Mlp, true));
    assert!(Precision::Bf16.is_bf16(Arch::Mlp, false));
    assert!(!Precision::F32.is_bf16(Arch::Nips, true));
}

#[test]
#[cfg(not(feature = "torch"))]
fn what_needs_libtorch_is_refused_with_its_remedy() {
    for (device, backend, precision, remedy) in [
        (DeviceChoice::Cuda(0), None, Precision::Auto, "use --device cpu"),
        (DeviceChoice::Auto, Some(Backend::Torch), Precision::Auto, "use --backend native"),
        (DeviceChoice::Auto, None, Precision::Bf16, "use --precision f32"),
    ] {
        let error = Compute::choose(device, backend, precision, Arch::Mlp).unwrap_err().to_string();
        assert!(error.contains(remedy) && error.contains("--features torch"), "{error}");
    }
    assert!(Libtorch::examine().is_none());
}
