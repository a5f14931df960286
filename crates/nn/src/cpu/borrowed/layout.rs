//! Packs one linear map and unpacks its gradient, as its [`Strip`]s would, in squares of 16 by 16.

use std::ops::Range;

use crate::cpu::Cpu;
use crate::cpu::packing::Strip;
use crate::cpu::simd::{LANES, Line, Simd, floats, floats_mut, vectorised};

/// Where a matrix `[outputs, inputs]` and its bias lie in a packed buffer.
pub struct Layout {
    /// The line at which the bias starts.
    bias: usize,
    inputs: usize,
    /// The outputs in each band but the last.
    band_length: usize,
    /// For each band and each input, the lines that have those weights.
    rows: Vec<Range<usize>>,
    /// The numbers of the `rows`, in the order of a packed buffer.
    order: Vec<usize>,
}

impl Layout {
    /// The map has some `lines` of the buffer, and `strips` lists their contents.
    pub fn new(
        lines: Range<usize>,
        [weights, outputs]: [usize; 2],
        strips: impl FnOnce(&mut dyn FnMut(Strip)),
    ) -> Self {
        let mut all = Vec::new();
        strips(&mut |strip| all.push(strip));
        all.sort_by_key(|strip| strip.flat);
        let lines_of = |strip: &Strip| {
            let start = lines.start + strip.packed / LANES;
            start..start + strip.length.div_ceil(LANES)
        };
        let bias = lines_of(&all.pop().expect("the bias")).start;
        let rows = Vec::from_iter(all.iter().map(lines_of));
        let mut order = Vec::from_iter(0..rows.len());
        order.sort_by_key(|&row| rows[row].start);
        Self { bias, inputs: weights / outputs, band_length: all[0].length, rows, order }
    }

    pub fn pack(&self, cpu: Cpu, matrix: &[f32], bias: &[f32], packed: &mut [Line]) {
        floats_mut(&mut packed[self.bias..])[..bias.len()].copy_from_slice(bias);
        let mut rows = Vec::from_iter(self.rows.iter().map(|_| <&mut [Line]>::default()));
        let (mut rest, mut end) = (packed, 0);
        for &row in &self.order {
            let lines = &self.rows[row];
            (rows[row], rest) = rest[lines.start - end..].split_at_mut(lines.len());
            end = lines.end;
        }
        let (level, inputs) = (cpu.level, self.inputs);
        let bands = matrix.chunks(self.band_length * inputs).zip(rows.chunks_mut(inputs));
        cpu.for_each(matrix.len(), bands, |(band, rows)| {
            vectorised!(
                level,
                |simd| for (line, outputs) in band.chunks(LANES * inputs).enumerate() {
                    for (rows, first) in rows.chunks_mut(LANES).zip((0..).step_by(LANES)) {
                        let mut square = [Line::ZERO; LANES];
                        for (own, output) in square.iter_mut().zip(outputs.chunks_exact(inputs)) {
                            copy_line(&output[first..], &mut own.0);
                        }
                        for (row, own) in rows.iter_mut().zip(&simd.transpose(square.each_ref())) {
                            row[line] = *own;
                        }
                    }
                }
            )
        });
    }

    /// Writes the `packed` numbers times `scale`.
    pub fn unpack(
        &self,
        cpu: Cpu,
        packed: &[Line],
        scale: f32,
        matrix: &mut [f32],
        bias: &mut [f32],
    ) {
        bias.iter_mut().zip(floats(&packed[self.bias..])).for_each(|(it, own)| *it = own * scale);
        let (level, inputs, size) = (cpu.level, self.inputs, matrix.len());
        let bands = matrix.chunks_mut(self.band_length * inputs).zip(self.rows.chunks(inputs));
        cpu.for_each(size, bands, |(band, rows)| {
            vectorised!(level, |simd| for (line, outputs) in
                band.chunks_mut(LANES * inputs).enumerate()
            {
                for (rows, first) in rows.chunks(LANES).zip((0..).step_by(LANES)) {
                    let mut square = [&Line::ZERO; LANES];
                    for (own, row) in square.iter_mut().zip(rows) {
                        *own = &packed[row.start + line];
                    }
                    for (output, own) in outputs.chunks_mut(inputs).zip(&simd.transpose(square)) {
                        let scaled = simd.store(simd.mul(simd.load(own), simd.splat(scale)));
                        copy_line(&scaled.0, &mut output[first..]);
                    }
                }
            })
        });
    }
}

/// Copies a line's numbers, or as many as both sides have.
#[inline(always)]
fn copy_line(from: &[f32], to: &mut [f32]) {
    match from.len().min(to.len()) {
        LANES.. => to[..LANES].copy_from_slice(&from[..LANES]),
        length => to[..length].copy_from_slice(&from[..length]),
    }
}
