use serde_json::json;

use paac_nn::{Buffer, Layer, ModelSpec};
use crate::testing;

/// Between `nips` and `nature`.
const LAYERS: &[Layer] = &[
    Layer::Conv { channels: 16, kernel: 8, stride: 4 },
    Layer::Conv { channels: 32, kernel: 4, stride: 2 },
    Layer::Conv { channels: 32, kernel: 3, stride: 1 },
    Layer::Dense { width: 128 },
];

#[test]
fn it_learns_alike_on_both_back_ends() {
    let [native, torch] = ["native", "torch"].map(|backend| {
        let settings = json!({"environments": 4, "steps": 40, "backend": backend});
        let config = testing::config(settings);
        let mut actor = testing::learner(&config).actor;
        let spec = ModelSpec { layers: LAYERS, ..config.experiment.network() };
        actor.model = testing::model(&config, spec);
        testing::train(&config, &mut config.experiment.paac(), &mut actor);
        actor.model.read(Buffer::Gradient)
    });
    assert_eq!(native.numel(), 4112 + 8224 + 9248 + 200_832 + 774 + 129);
    assert!(((native - &torch).norm() / torch.norm()).double_value(&[]) < 0.01);
}
