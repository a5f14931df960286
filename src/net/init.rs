//! Initial weights.

use clap::ValueEnum;
use rand::RngExt;
use rand_distr::StandardNormal;
use serde::Serialize;
use tch::Tensor;

use super::layers::Layout;
use crate::random::Stream;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum WeightInit {
    Orthogonal,
    Kaiming,
    Uniform,
}

impl WeightInit {
    /// Flat weights for `layout`. They come from `random` on the CPU, so every device starts alike.
    pub fn draw(self, layout: &Layout, random: &mut Stream) -> Tensor {
        let mut flat = Vec::new();
        for (name, shape) in layout.0.iter().step_by(2) {
            let (outputs, fan_in) = (shape[0], shape[1..].iter().product::<i64>());
            let no_bias = || Tensor::from_slice(&vec![0f32; outputs as usize]);
            flat.extend(match self {
                Self::Orthogonal => [orthogonal(outputs, fan_in, random) * gain(name), no_bias()],
                Self::Kaiming => {
                    [normal(outputs * fan_in, random) * (2.0 / fan_in as f64).sqrt(), no_bias()]
                }
                Self::Uniform => [outputs * fan_in, outputs]
                    .map(|count| uniform(count, random) / (fan_in as f64).sqrt()),
            });
        }
        Tensor::cat(&flat, 0)
    }
}

/// The small policy gain starts every action about as likely as the next.
fn gain(tensor: &str) -> f64 {
    match tensor {
        "policy.weight" => 0.01,
        "value.weight" | "lstm_input.weight" | "lstm_state.weight" => 1.0,
        _ => std::f64::consts::SQRT_2,
    }
}

fn normal(count: i64, random: &mut Stream) -> Tensor {
    Tensor::from_slice(&(0..count).map(|_| random.sample(StandardNormal)).collect::<Vec<f32>>())
}

fn uniform(count: i64, random: &mut Stream) -> Tensor {
    Tensor::from_slice(&(0..count).map(|_| random.random_range(-1.0..1.0)).collect::<Vec<f32>>())
}

fn orthogonal(rows: i64, columns: i64, random: &mut Stream) -> Tensor {
    let tall = normal(rows * columns, random).view([rows.max(columns), -1]);
    let (q, r) = Tensor::linalg_qr(&tall, "reduced");
    // QR's sign convention would bias the draw.
    let q = q * r.diag(0).sign();
    if rows < columns { q.tr() } else { q }.reshape(-1)
}
