//! A batch times a matrix of blocks, cut into tasks.

use super::Cpu;
use super::kernels::{MAX_BLOCK_SIDE, Term};
use super::matrix::Matrix;
use super::simd::{LANES, Line, Simd, add, vectorised};

/// The lines along a full block's side.
pub const SIDE: usize = MAX_BLOCK_SIDE / LANES;
/// The sums of this many rows fit the first-level cache beside a block.
const ROWS_PER_TASK: usize = 64;

/// What becomes of a product's sums, while they are still in the cache of the thread that made them.
#[derive(Clone, Copy)]
pub enum Finish<'a> {
    Nothing,
    Add(&'a Matrix),
    AddBias(&'a [Line]),
    /// This ReLU lets NaN through.
    AddBiasThenRelu(&'a [Line]),
}

/// The columns of a row that go with the block at `index`.
#[inline(always)]
pub fn part(matrix: &Matrix, row: usize, index: usize) -> &[Line] {
    &matrix.lines(row)[index * SIDE..matrix.width().min((index + 1) * SIDE)]
}

/// `input` times a matrix of some `columns`, of which `add_block(down, across, terms, sums)` applies
/// one block. A row's result does not depend on the other rows, nor on how tasks are cut.
pub fn multiply(
    cpu: Cpu,
    input: &Matrix,
    columns: usize,
    finish: Finish,
    add_block: impl Fn(usize, usize, &[Term], &mut [Line]) + Sync,
) -> Matrix {
    let mut output = Matrix::zeros(input.rows(), columns);
    let (level, mut targets) = (cpu.level, output.bands_mut(SIDE));
    let mut tasks = Vec::new();
    for (across, targets) in targets.iter_mut().enumerate() {
        let groups = (0..).step_by(ROWS_PER_TASK).zip(targets.chunks_mut(ROWS_PER_TASK));
        tasks.extend(groups.map(|(first, rows)| (first, across, rows)));
    }
    // A thread takes neighbouring tasks. So a large batch is split by rows, and a small one by bands,
    // for which each thread reads the same weights as last time.
    tasks.sort_by_key(|task| task.0);

    cpu.for_each(
        input.all_lines().len() * LANES * columns,
        tasks.into_iter(),
        |(first, across, rows)| {
            let (width, mut sums) = (rows[0].len(), [Line::ZERO; ROWS_PER_TASK * SIDE]);
            let mut terms = Vec::with_capacity(rows.len());
            for down in 0..input.width().div_ceil(SIDE) {
                terms.clear();
                terms.extend((0..rows.len()).map(|row| (part(input, first + row, down), row)));
                add_block(down, across, &terms, &mut sums);
            }
            vectorised!(level, |simd| for (index, (row, sums)) in
                rows.iter_mut().zip(sums.chunks_mut(width)).enumerate()
            {
                match finish {
                    Finish::Nothing => {}
                    Finish::Add(more) => add(simd, sums, part(more, first + index, across)),
                    Finish::AddBias(bias) | Finish::AddBiasThenRelu(bias) => {
                        add(simd, sums, &bias[across * SIDE..])
                    }
                }
                for (line, sum) in row.iter_mut().zip(sums) {
                    let sum = simd.load(sum);
                    let is_rectified = matches!(finish, Finish::AddBiasThenRelu(_));
                    *line =
                        simd.store(if is_rectified { simd.where_positive(sum, sum) } else { sum });
                }
            });
        },
    );
    output
}
