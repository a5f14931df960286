//! The games and the mean that the benchmarks report by default.

/// The names of the games in Atari-5.
pub fn atari_5() -> Vec<String> {
    let sweep = include_str!("../../configs/sweeps/atari-5.json");
    let mut sweep: serde_json::Value = serde_json::from_str(sweep).unwrap();
    serde_json::from_value(sweep["games"].take()).unwrap()
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn geometric_mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let logarithms: Vec<_> = values.into_iter().map(f64::ln).collect();
    (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp()
}
