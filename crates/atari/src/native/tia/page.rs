//! The two screens that frames go to in turn, as in Stella. A frame that ends early leaves the
//! rest of its page as it was.

use super::memo::Memo;
use super::picture::Stroke;
use super::{LINES_A_BAND, WIDTH};

const ROWS_A_BAND: usize = LINES_A_BAND as usize;

#[derive(Clone)]
pub struct Page {
    pub rows: Vec<Vec<Stroke>>,
    /// For each row, a number that it shares only with the same strokes in that row. Zero is black.
    pub versions: Vec<u64>,
    /// How each band of those rows came about.
    pub(super) memos: Vec<Memo>,
}

impl Page {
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

    pub(super) fn restore(&mut self, rows: &[Vec<Stroke>], version: u64) {
        self.clear();
        self.rows.clone_from_slice(rows);
        self.versions.fill(version);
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

    /// Puts `strokes` at the start of a row. It takes `version` if neither page has it so already.
    #[inline(always)]
    pub(super) fn show(
        &mut self,
        other: &Self,
        row: usize,
        strokes: &mut Vec<Stroke>,
        version: u64,
    ) {
        let end = strokes.last().map_or(0, |stroke| stroke.end);
        if end < WIDTH.into() {
            strokes.extend(self.rows[row].iter().filter(|stroke| stroke.end > end));
        }
        if self.rows[row] != *strokes {
            copy(strokes, &mut self.rows[row]);
            let seen = other.rows[row] == *strokes;
            self.versions[row] = if seen { other.versions[row] } else { version };
        }
    }
}

/// Most rows have one stroke, and a growing `Vec` would make room for four.
#[inline(always)]
fn copy(strokes: &[Stroke], row: &mut Vec<Stroke>) {
    row.clear();
    row.reserve_exact(strokes.len());
    row.extend_from_slice(strokes);
}
