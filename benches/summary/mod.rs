//! The games and the mean that the benchmarks report by default.

/// The five games that best predict a score on all 57 (Aitchison et al., 2023).
pub const ATARI_5: [&str; 5] = ["BattleZone", "DoubleDunk", "NameThisGame", "Phoenix", "Qbert"];

pub fn geometric_mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let logarithms: Vec<_> = values.into_iter().map(f64::ln).collect();
    (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp()
}
