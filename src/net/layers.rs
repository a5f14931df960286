//! The networks, declared once for every back end.

use clap::ValueEnum;
use serde::Serialize;

use crate::env::Shape;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Arch {
    Nature,
    Nips,
    Mlp,
}

/// Each layer is followed by a ReLU. The first one sees bytes divided by 255.
#[derive(Clone, Copy, Debug)]
pub enum Layer {
    Conv { channels: i64, kernel: i64, stride: i64 },
    Dense { width: i64 },
}

/// The tensors of some layers, in the order of their flat buffer: each weight, then its bias.
#[derive(Clone, Debug, Default)]
pub struct Layout(pub Vec<(String, Vec<i64>)>);

impl Arch {
    pub fn layers(self) -> &'static [Layer] {
        match self {
            Self::Nature => const { &[conv(32, 8, 4), conv(64, 4, 2), conv(64, 3, 1), dense(512)] },
            Self::Nips => const { &[conv(16, 8, 4), conv(32, 4, 2), dense(256)] },
            Self::Mlp => const { &[dense(256), dense(256)] },
        }
    }
}

const fn conv(channels: i64, kernel: i64, stride: i64) -> Layer {
    Layer::Conv { channels, kernel, stride }
}

const fn dense(width: i64) -> Layer {
    Layer::Dense { width }
}

impl Layout {
    pub fn of_torso(layers: &[Layer], input: Shape) -> Self {
        let mut size = [input.stack, input.height, input.width].map(|length| length as i64);
        let (mut layout, mut convs, mut denses) = (Self::default(), 0, 0);
        for layer in layers {
            let [inputs, height, width] = size;
            match *layer {
                Layer::Conv { channels, kernel, stride } => {
                    convs += 1;
                    layout.add(&format!("conv{convs}"), &[channels, inputs, kernel, kernel]);
                    size =
                        [channels, (height - kernel) / stride + 1, (width - kernel) / stride + 1];
                }
                Layer::Dense { width: outputs } => {
                    denses += 1;
                    layout.add(&format!("dense{denses}"), &[outputs, inputs * height * width]);
                    size = [outputs, 1, 1];
                }
            }
        }
        layout
    }

    pub fn add(&mut self, layer: &str, weight: &[i64]) {
        self.0.push((format!("{layer}.weight"), weight.to_vec()));
        self.0.push((format!("{layer}.bias"), vec![weight[0]]));
    }

    pub fn layer_names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|(name, _)| name.strip_suffix(".weight"))
    }

    pub fn sizes(&self) -> Vec<i64> {
        self.0.iter().map(|(_, shape)| shape.iter().product()).collect()
    }

    /// How many outputs the last layer has.
    pub fn output_width(&self) -> i64 {
        self.0.last().map_or(0, |(_, bias)| bias[0])
    }

    /// Shaped views of a flat buffer.
    pub fn split(&self, flat: &tch::Tensor) -> Vec<tch::Tensor> {
        let pieces = flat.split_with_sizes(self.sizes(), 0);
        pieces.iter().zip(&self.0).map(|(piece, (_, shape))| piece.view(&shape[..])).collect()
    }
}
