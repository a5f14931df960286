//! Area resampling to any size and number of channels, in plain loops.

pub struct AnyResizer {
    rows: Vec<Overlap>,
    columns: Vec<Overlap>,
    channels: usize,
    source_width: usize,
}

/// The source pixels under one target pixel, and the share of it that each covers.
struct Overlap {
    first: usize,
    shares: Vec<f32>,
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
    pub fn new(
        [source_height, source_width]: [usize; 2],
        [height, width, channels]: [usize; 3],
    ) -> Self {
        Self {
            rows: overlaps(source_height, height),
            columns: overlaps(source_width, width),
            channels,
            source_width,
        }
    }

    pub fn resize(&self, screen: &[u8], frame: &mut [u8]) {
        let (channels, length) = (self.channels, self.source_width * self.channels);
        if (self.rows.len() * length, self.columns.len()) == (screen.len(), self.source_width) {
            return frame.copy_from_slice(screen);
        }
        let mut means = vec![0.0; length];
        for (rows, target) in self.rows.iter().zip(frame.chunks_mut(self.columns.len() * channels))
        {
            means.fill(0.0);
            for (row, share) in screen[rows.first * length..].chunks(length).zip(&rows.shares) {
                means.iter_mut().zip(row).for_each(|(mean, &it)| *mean += share * f32::from(it));
            }
            for (columns, pixel) in self.columns.iter().zip(target.chunks_mut(channels)) {
                for (channel, level) in pixel.iter_mut().enumerate() {
                    let under =
                        means[columns.first * channels + channel..].iter().step_by(channels);
                    let mean: f32 = under.zip(&columns.shares).map(|(it, share)| it * share).sum();
                    *level = (mean + 0.5) as u8;
                }
            }
        }
    }
}
