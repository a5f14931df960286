//! Area resampling to any size and number of channels: first down the columns, then along the rows.

use paac_atari::with_avx2;

pub struct AnyResizer {
    rows: Vec<Overlap>,
    /// The rows of the frame take these in turn.
    row_samplers: Vec<RowSampler>,
    source_row_bytes: usize,
    /// Whether a frame is its source, byte for byte.
    only_copies: bool,
}

/// The source pixels under one target pixel, and the share of it that each covers.
struct Overlap {
    first: usize,
    shares: Vec<f32>,
}

/// Makes each byte of a frame's row as a weighted sum over a row of the source's width. Every sum
/// has `terms` terms, the last of which may have no share, so that no branch depends on the column.
struct RowSampler {
    terms: usize,
    taps: Vec<Tap>,
}

#[derive(Clone, Copy, Default)]
struct Tap {
    source: u32,
    share: f32,
}

fn overlaps(sources: usize, targets: usize) -> Vec<Overlap> {
    let overlap = |target: usize| {
        let (start, end) = (target * sources, (target + 1) * sources);
        let covered = |source: usize| end.min((source + 1) * targets) - start.max(source * targets);
        let under = start / targets..end.div_ceil(targets);
        let first = under.start;
        Overlap { first, shares: under.map(|it| covered(it) as f32 / sources as f32).collect() }
    };
    (0..targets).map(overlap).collect()
}

impl AnyResizer {
    /// The channels of a pixel lie side by side, in the source and in the frame.
    pub fn new(source: [usize; 2], [height, width, channels]: [usize; 3]) -> Self {
        let sampler = RowSampler::new(&overlaps(source[1], width), channels, |_| 0..channels);
        Self {
            rows: overlaps(source[0], height),
            row_samplers: vec![sampler],
            source_row_bytes: source[1] * channels,
            only_copies: source == [height, width],
        }
    }

    /// Makes frames that keep one of the source's channels at each pixel. The `pattern` says which,
    /// for every 2x2 square.
    pub fn mosaic(
        [source_height, source_width, channels]: [usize; 3],
        [height, width]: [usize; 2],
        pattern: [[usize; 2]; 2],
    ) -> Self {
        let columns = overlaps(source_width, width);
        let sampler = |kept: [usize; 2]| RowSampler::new(&columns, channels, |x| [kept[x % 2]]);
        Self {
            rows: overlaps(source_height, height),
            row_samplers: pattern.map(sampler).into(),
            source_row_bytes: source_width * channels,
            only_copies: [source_height, source_width, channels] == [height, width, 1],
        }
    }

    pub fn resize(&self, screen: &[u8], frame: &mut [u8]) {
        if self.only_copies {
            return frame.copy_from_slice(screen);
        }
        let length = self.source_row_bytes;
        let mut means = vec![0.0; length];
        let targets = frame.chunks_mut(frame.len() / self.rows.len());
        let samplers = self.row_samplers.iter().cycle();
        for ((rows, target), sampler) in self.rows.iter().zip(targets).zip(samplers) {
            with_avx2!(|| weigh_rows(&screen[rows.first * length..], &rows.shares, &mut means));
            sampler.sample(&means, target);
        }
    }
}

/// Sets `means` to the weighted sum of the first rows of `screen`, one for each of the `shares`.
#[inline(always)]
fn weigh_rows(screen: &[u8], shares: &[f32], means: &mut [f32]) {
    means.fill(0.0);
    for (row, &share) in screen.chunks(means.len()).zip(shares) {
        for (mean, &level) in means.iter_mut().zip(row) {
            *mean += share * f32::from(level);
        }
    }
}

impl RowSampler {
    /// `kept` gives the channels that the frame has at a column.
    fn new<Channels: IntoIterator<Item = usize>>(
        columns: &[Overlap],
        channels: usize,
        kept: impl Fn(usize) -> Channels,
    ) -> Self {
        let terms = columns.iter().map(|column| column.shares.len()).max().unwrap_or(1);
        let mut taps = Vec::with_capacity(columns.len() * channels * terms);
        for (x, Overlap { first, shares }) in columns.iter().enumerate() {
            for channel in kept(x) {
                let tap = |(at, &share)| Tap { source: (at * channels + channel) as u32, share };
                taps.extend((*first..).zip(shares).map(tap));
                taps.resize(taps.len().next_multiple_of(terms), Tap::default());
            }
        }
        Self { terms, taps }
    }

    fn sample(&self, means: &[f32], target: &mut [u8]) {
        // The usual numbers of terms each get an unrolled loop.
        match self.terms {
            1 => self.sample_with(1, means, target),
            2 => self.sample_with(2, means, target),
            3 => self.sample_with(3, means, target),
            terms => self.sample_with(terms, means, target),
        }
    }

    #[inline(always)]
    fn sample_with(&self, terms: usize, means: &[f32], target: &mut [u8]) {
        for (level, taps) in target.iter_mut().zip(self.taps.chunks_exact(terms)) {
            let mean: f32 = taps.iter().map(|tap| means[tap.source as usize] * tap.share).sum();
            *level = (mean + 0.5) as u8;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use paac_testing::random_stream;
    use rand::RngExt;

    /// Computes each byte by itself, with the sums in the same order.
    fn resize_plainly(screen: &[u8], source: [usize; 3], [height, width]: [usize; 2]) -> Vec<u8> {
        let [source_height, source_width, channels] = source;
        let weigh = |overlap: &Overlap, level: &dyn Fn(usize) -> f32| -> f32 {
            (overlap.first..).zip(&overlap.shares).map(|(at, share)| share * level(at)).sum()
        };
        let (mut frame, all_columns) = (Vec::new(), overlaps(source_width, width));
        for rows in overlaps(source_height, height) {
            for columns in &all_columns {
                frame.extend((0..channels).map(|channel| {
                    let level =
                        |y, x| f32::from(screen[(y * source_width + x) * channels + channel]);
                    (weigh(columns, &|x| weigh(&rows, &|y| level(y, x))) + 0.5) as u8
                }));
            }
        }
        frame
    }

    #[test]
    fn frames_and_mosaics_of_any_size_equal_the_plain_sums() {
        let mut random = random_stream(1);
        for case in 0..200 {
            let [source_height, source_width] = [(); 2].map(|()| random.random_range(1..100));
            let size @ [height, width] = match case % 10 {
                0 => [source_height, source_width],
                _ => [(); 2].map(|()| random.random_range(1..60)),
            };
            let channels = if random.random() { 1 } else { 3 };
            let source = [source_height, source_width, channels];
            let screen = Vec::from_iter((0..source.iter().product()).map(|_| random.random()));
            let expected = resize_plainly(&screen, source, size);

            let mut frame = vec![0; expected.len()];
            AnyResizer::new([source_height, source_width], [height, width, channels])
                .resize(&screen, &mut frame);
            assert!(frame == expected, "{source:?} to {size:?}");

            let pattern = [(); 2].map(|()| [(); 2].map(|()| random.random_range(0..channels)));
            let kept =
                |at: usize| expected[at * channels + pattern[at / width % 2][at % width % 2]];
            frame.truncate(height * width);
            AnyResizer::mosaic(source, size, pattern).resize(&screen, &mut frame);
            let expected = (0..height * width).map(kept);
            assert!(frame.into_iter().eq(expected), "a mosaic of {source:?} at {size:?}");
        }
    }
}
