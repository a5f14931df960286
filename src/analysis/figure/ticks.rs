//! The range of an axis, and its ticks: round numbers whose labels do not touch.

use std::ops::Range;

use crate::analysis::short_number;

/// An axis has at most this many gaps between ticks, however long it is.
const MOST_GAPS: f64 = 7.0;

#[derive(Clone, PartialEq)]
pub struct Scale {
    pub range: Range<f64>,
    pub ticks: Vec<(f64, String)>,
}

impl Scale {
    /// Makes an axis of this `length`. Its labels are values divided by `unit`, and `room` gives the
    /// length that one needs.
    pub fn new(range: Range<f64>, unit: f64, length: f64, room: impl Fn(&str) -> f64) -> Self {
        let (low, high) = (range.start / unit, range.end / unit);
        let finest = (high - low) / MOST_GAPS;
        let decades = (0..3).map(|more| 10_f64.powf(finest.log10().floor() + f64::from(more)));
        let steps = decades.flat_map(|it| [it, 2.0 * it, 5.0 * it]).filter(|&step| step >= finest);
        let scales = Vec::from_iter(steps.map(|step| {
            let (mut first, mut last) = ((low / step - 1e-9).ceil(), (high / step + 1e-9).floor());
            // One tick gives no scale, so the range grows to the nearer of the next two.
            while last <= first {
                match low / step - (first - 1.0) < (last + 1.0) - high / step {
                    true => first -= 1.0,
                    false => last += 1.0,
                }
            }
            let tick = |at: i64| (at as f64 * step * unit, label(at as f64 * step, step));
            let range = range.start.min(first * step * unit)..range.end.max(last * step * unit);
            Self { range, ticks: (first as i64..=last as i64).map(tick).collect() }
        }));
        let fits = |scale: &&Self| {
            let gap = length * (scale.share(scale.ticks[1].0) - scale.share(scale.ticks[0].0));
            scale.ticks.iter().all(|(_, label)| room(label) <= gap)
        };
        let sparsest = || scales.iter().find(|it| it.ticks.len() == 2).unwrap_or(&scales[0]);
        scales.iter().find(fits).unwrap_or_else(sparsest).clone()
    }

    /// Gives the place of `value`, from 0 at the axis's start to 1 at its end.
    pub fn share(&self, value: f64) -> f64 {
        (value - self.range.start) / (self.range.end - self.range.start)
    }
}

/// Gives the range of `values` with a margin. The range is not empty even if all are equal.
pub fn range_of(values: impl Iterator<Item = f64>) -> Range<f64> {
    let (lowest, highest) = values
        .fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), it| (low.min(it), high.max(it)));
    let margin = (0.05 * (highest - lowest)).max(0.01 * highest.abs());
    let margin = if margin > 1e-30 { margin } else { 0.1 };
    lowest - margin..highest + margin
}

fn label(value: f64, step: f64) -> String {
    let rounded: f64 = format!("{value:.6e}").parse().unwrap_or(value);
    let label = match step {
        // An axis reads better as 500 and 1000 than as 500 and 1k.
        1.0..1e3 if value.abs() < 1e4 => (rounded + 0.0).to_string(),
        _ if value == 0.0 || (1e-6..1e12).contains(&step) => short_number(value),
        _ => format!("{rounded:e}"),
    };
    label.replace('-', "−")
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::random::{Purpose, stream};

    fn labels(range: Range<f64>, length: f64) -> Vec<String> {
        Scale::new(range, 1.0, length, |_| 10.0).ticks.into_iter().map(|it| it.1).collect()
    }

    #[test]
    fn a_short_axis_has_fewer_ticks_but_never_only_one() {
        assert_eq!(labels(-21.0..21.0, 100.0), ["−20", "−10", "0", "10", "20"]);
        assert_eq!(labels(-21.0..21.0, 30.0), ["−20", "0", "20"]);
        assert_eq!(labels(1100.0..2900.0, 20.0), ["2k", "3k"]);
        assert_eq!(labels(0.0..4e-12, 20.0), ["0", "2e−12", "4e−12"]);
    }

    #[test]
    fn ticks_of_any_size_are_distinct_and_lie_on_an_axis_that_holds_the_values() {
        let random = &mut stream(1, Purpose::Evaluation, 0);
        for _ in 0..2000 {
            let size = 10_f64.powf(random.random_range(-28.0..18.0));
            let value = size * random.random_range(-1.0..1.0);
            let other = value + size * 10_f64.powf(random.random_range(-6.0..0.0));
            let range = range_of([value, other].into_iter());
            let scale = Scale::new(range, 1.0, random.random_range(20.0..400.0), |_| 10.0);
            let mut places = scale.ticks.iter().map(|it| it.0).chain([value, other]);
            assert!(places.all(|it| (-1e-6..=1.0 + 1e-6).contains(&scale.share(it))), "{value}");
            let labels = Vec::from_iter(scale.ticks.iter().map(|it| &it.1));
            assert!(labels.len() > 1 && labels.windows(2).all(|it| it[0] != it[1]), "{labels:?}");
        }
    }
}
