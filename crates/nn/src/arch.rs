//! The named torsos, and the same in other widths and depths.

use std::sync::Mutex;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::Layer;

// The variants have no doc comments, since clap would print them in the help.
/// The named torsos.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Arch {
    Nature,
    Nips,
    Small,
    Impala,
    Mlp,
    #[cfg(feature = "examples")]
    MlpNorm,
}

const fn conv(channels: usize, kernel: usize, stride: usize) -> Layer {
    Layer::Conv { channels, kernel, stride }
}

const fn stage(channels: usize, ends_in_relu: bool) -> Layer {
    Layer::ImpalaStage { channels, ends_in_relu }
}

const fn dense(width: usize) -> Layer {
    Layer::Dense { width }
}

impl Arch {
    pub fn layers(self) -> &'static [Layer] {
        match self {
            Self::Nature => const { &[conv(32, 8, 4), conv(64, 4, 2), conv(64, 3, 1), dense(512)] },
            Self::Nips => const { &[conv(16, 8, 4), conv(32, 4, 2), dense(256)] },
            Self::Small => const { &[conv(16, 8, 4), conv(32, 4, 2), dense(128)] },
            Self::Impala => {
                const { &[stage(16, false), stage(32, false), stage(32, true), dense(256)] }
            }
            Self::Mlp => const { &[dense(256), dense(256)] },
            #[cfg(feature = "examples")]
            Self::MlpNorm => {
                const { &[dense(64), Layer::Single("norm", crate::Primitive::RmsNorm), dense(64)] }
            }
        }
    }

    /// Whether it takes screens, and not vectors.
    pub fn is_convolutional(self) -> bool {
        self.layers()[0].is_convolutional()
    }

    /// This torso with a convolution or IMPALA stage for each of `channels`, and a dense layer for
    /// each of `hidden`. Convolutions after the second are 3x3.
    pub fn resized(self, channels: Option<&[usize]>, hidden: Option<&[usize]>) -> &'static [Layer] {
        let own = self.layers();
        let (convs, rest) = own.split_at(own.partition_point(|it| it.is_convolutional()));
        let nth = |index: usize, count: usize, channels: usize| match convs.get(index) {
            _ if self == Self::Impala => stage(channels, index + 1 == count),
            Some(&Layer::Conv { kernel, stride, .. }) => conv(channels, kernel, stride),
            _ => conv(channels, 3, 1),
        };
        let mut layers = channels.map_or(convs.into(), |list| {
            Vec::from_iter(list.iter().enumerate().map(|(at, &it)| nth(at, list.len(), it)))
        });
        layers
            .extend(hidden.map_or(rest.into(), |it| Vec::from_iter(it.iter().copied().map(dense))));
        interned(layers)
    }
}

/// Each distinct torso is kept for good, so that a [`crate::NetworkSpec`] can be a plain value.
fn interned(layers: Vec<Layer>) -> &'static [Layer] {
    static KNOWN: Mutex<Vec<&'static [Layer]>> = Mutex::new(Vec::new());
    let mut known = KNOWN.lock().unwrap();
    known.iter().copied().find(|&it| it == layers).unwrap_or_else(|| {
        let kept = &*layers.leak();
        known.push(kept);
        kept
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resized_torso_keeps_its_kernels_and_adds_small_ones() {
        assert_eq!(Arch::Nips.resized(Some(&[32, 64, 64]), Some(&[512])), Arch::Nature.layers());
        assert_eq!(Arch::Nature.resized(Some(&[16, 32]), Some(&[256])), Arch::Nips.layers());
        assert_eq!(
            Arch::Impala.resized(Some(&[8, 4]), None),
            [stage(8, false), stage(4, true), dense(256)]
        );
        assert_eq!(Arch::Mlp.resized(None, Some(&[3])), [dense(3)]);
        assert!(Arch::value_variants().iter().all(|it| it.resized(None, None) == it.layers()));
    }
}
