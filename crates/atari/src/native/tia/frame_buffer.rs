//! The two frame buffers, which frames use in turn, as in Stella. A frame that ends early leaves
//! the rest of its buffer as it was.

use super::memo::Memo;
use super::span::Span;
use super::{LINES_A_BAND, WIDTH};
use crate::prefetch::prefetch;

const ROWS_A_BAND: usize = LINES_A_BAND as usize;

#[derive(Clone)]
pub struct FrameBuffer {
    pub rows: Vec<Vec<Span>>,
    /// Each row's version. Two rows at one height share a version only if their spans are equal.
    /// Version zero is a black row.
    pub versions: Vec<u64>,
    /// The memo of each band of those rows.
    pub(super) memos: Vec<Memo>,
}

impl FrameBuffer {
    pub(super) fn black(height: usize) -> Self {
        Self {
            rows: vec![Vec::new(); height],
            versions: vec![0; height],
            memos: vec![Memo::BLANK; height.div_ceil(ROWS_A_BAND)],
        }
    }

    pub(super) fn clear(&mut self) {
        self.rows.iter_mut().for_each(Vec::clear);
        self.versions.fill(0);
        self.memos.iter_mut().for_each(Memo::forget);
    }

    pub(super) fn restore(&mut self, rows: &[Vec<Span>], version: u64) {
        self.clear();
        self.rows.clone_from_slice(rows);
        self.versions.fill(version);
    }

    /// Prefetches what it takes to check a band, and to find its rows.
    #[inline(always)]
    pub(super) fn prefetch_band(&self, band: usize) {
        if let Some(memo) = self.memos.get(band) {
            memo.prefetch();
            prefetch(&self.rows[band * ROWS_A_BAND]);
            prefetch(&self.versions[band * ROWS_A_BAND]);
        }
    }

    #[inline(always)]
    pub(super) fn prefetch_spans(&self, band: usize) {
        let rows = self.rows[band * ROWS_A_BAND..].iter().take(ROWS_A_BAND);
        rows.filter_map(|row| row.first()).for_each(prefetch);
    }

    #[inline(never)]
    pub(super) fn copy_band(&mut self, other: &Self, band: usize) {
        self.memos[band].clone_from(&other.memos[band]);
        for row in (band * ROWS_A_BAND..self.rows.len()).take(ROWS_A_BAND) {
            if self.versions[row] != other.versions[row] {
                self.versions[row] = other.versions[row];
                copy(&other.rows[row], &mut self.rows[row]);
            }
        }
    }

    /// Puts `spans` at the start of a row. The row takes `version` unless either buffer has that
    /// content already.
    #[inline(always)]
    pub(super) fn show(&mut self, other: &Self, row: usize, spans: &mut Vec<Span>, version: u64) {
        let end = spans.last().map_or(0, |span| span.end);
        if end < WIDTH.into() {
            spans.extend(self.rows[row].iter().filter(|span| span.end > end));
        }
        if !same(&self.rows[row], spans) {
            copy(spans, &mut self.rows[row]);
            let seen = same(&other.rows[row], spans);
            self.versions[row] = if seen { other.versions[row] } else { version };
        }
    }
}

/// Compares spans as whole words, since `==` goes field by field and takes several times as long.
#[inline(always)]
fn same(a: &[Span], b: &[Span]) -> bool {
    let same_span = |(a, b): (&Span, &Span)| {
        let [a, b]: [[u64; 6]; 2] = bytemuck::cast([*a, *b]);
        (0..a.len()).fold(0, |bits, word| bits | a[word] ^ b[word]) == 0
    };
    a.len() == b.len() && a.iter().zip(b).all(same_span)
}

/// Copies spans into a row with no spare room. Most rows have one span, and a growing `Vec` would
/// make room for four.
#[inline(always)]
fn copy(spans: &[Span], row: &mut Vec<Span>) {
    row.clear();
    row.reserve_exact(spans.len());
    spans.iter().for_each(|&span| row.push(span));
}
