//! PyTorch's LSTM, with backpropagation through time.
//!
//! With `[i, f, g, o] = [sigmoid, sigmoid, tanh, sigmoid](x Wx + bx + h Wh + bh)`, a step is
//! `c' = f c + i g` and `h' = o tanh(c')`. All that does not depend on `h` is one product for the
//! whole batch, and only the product with `Wh` is taken once a time step.

use std::array;

use super::Cpu;
use super::activations::{sigmoid, tanh};
use super::linear::Linear;
use super::matrix::Matrix;
use super::simd::{Line, vectorised};
use crate::LSTM_CELLS as CELLS;
use crate::hidden::{STATE_WIDTH, Unrolling};

const STATE: Linear = Linear { inputs: CELLS, outputs: 4 * CELLS };

type Cells = [f32; CELLS];

/// An LSTM. Its packed weights are the input's linear map, and then the state's.
#[derive(Clone, Copy)]
pub struct Lstm {
    pub input: Linear,
}

/// What a forward pass gives for each row.
pub struct LstmOutputs {
    /// `h'`.
    pub output: Matrix,
    /// The whole state, `[h', c']`.
    pub states: Vec<f32>,
    pub pass: LstmPass,
}

/// The recorded rows' inputs, how the rows follow each other, and what their steps computed.
pub struct RecordedSteps<'a> {
    pub features: &'a Matrix,
    pub unrolling: &'a Unrolling,
    pub pass: &'a LstmPass,
}

/// What the derivatives need to know of each row's step.
#[derive(Default)]
pub struct LstmPass {
    /// `h` and `c`, before the step.
    outputs_before: Matrix,
    cells_before: Matrix,
    /// `[i, f, g, o]`, after their activations.
    gates: Matrix,
    /// `tanh(c')`.
    squashed: Matrix,
}

impl LstmPass {
    pub fn append(&mut self, more: Self) {
        self.outputs_before.append(more.outputs_before);
        self.cells_before.append(more.cells_before);
        self.gates.append(more.gates);
        self.squashed.append(more.squashed);
    }

    pub fn interleave<'a>(groups: impl Iterator<Item = &'a Self> + Clone, steps: usize) -> Self {
        let all = |part: fn(&Self) -> &Matrix| Matrix::interleave(groups.clone().map(part), steps);
        Self {
            outputs_before: all(|it| &it.outputs_before),
            cells_before: all(|it| &it.cells_before),
            gates: all(|it| &it.gates),
            squashed: all(|it| &it.squashed),
        }
    }

    /// `[i, f, g, o, c, tanh(c')]` of one row.
    #[inline(always)]
    fn step(&self, row: usize) -> [&Cells; 6] {
        let [i, f, g, o] = parts(self.gates.row(row));
        [
            i,
            f,
            g,
            o,
            parts::<1>(self.cells_before.row(row))[0],
            parts::<1>(self.squashed.row(row))[0],
        ]
    }
}

impl Lstm {
    /// The length of the packed weights.
    pub fn lines(&self) -> usize {
        self.input.lines() + STATE.lines()
    }

    pub fn forward(
        &self,
        cpu: Cpu,
        weights: &[Line],
        features: &Matrix,
        unrolling: &Unrolling,
    ) -> LstmOutputs {
        let (of_input, of_state) = weights.split_at(self.input.lines());
        let [outputs_before, cells_before, squashed] =
            array::from_fn(|_| Matrix::zeros(features.rows(), CELLS));
        let gates = self.input.forward(cpu, of_input, features);
        let mut pass = LstmPass { outputs_before, cells_before, gates, squashed };
        let mut states = unrolling.initial.clone();
        for rows in unrolling.time_steps() {
            for &row in &rows {
                let before = unrolling.previous[row].unwrap_or(row);
                let [h, c] = parts(&states[before * STATE_WIDTH..]);
                pass.outputs_before.row_mut(row).copy_from_slice(h);
                pass.cells_before.row_mut(row).copy_from_slice(c);
            }
            let recurrent = STATE.forward(cpu, of_state, &pass.outputs_before.select(&rows));
            vectorised!(cpu.level, |_| for (index, &row) in rows.iter().enumerate() {
                let [i, f, g, o] = parts_mut(pass.gates.row_mut(row));
                let [to_i, to_f, to_g, to_o] = parts(recurrent.row(index));
                let ([c], [squashed]) =
                    (parts(pass.cells_before.row(row)), parts_mut(pass.squashed.row_mut(row)));
                let [next_h, next_c] = parts_mut(&mut states[row * STATE_WIDTH..]);
                for (gate, more) in [(&mut *i, to_i), (&mut *f, to_f), (&mut *o, to_o)] {
                    for at in 0..CELLS {
                        gate[at] = sigmoid(gate[at] + more[at]);
                    }
                }
                for at in 0..CELLS {
                    g[at] = tanh(g[at] + to_g[at]);
                    next_c[at] = f[at] * c[at] + i[at] * g[at];
                }
                for at in 0..CELLS {
                    squashed[at] = tanh(next_c[at]);
                    next_h[at] = o[at] * squashed[at];
                }
            });
        }
        let outputs = states.chunks(STATE_WIDTH).map(|state| &state[..CELLS]);
        LstmOutputs { output: Matrix::from_rows(CELLS, outputs), states, pass }
    }

    /// Adds to the packed `gradient` from the outputs' gradient, and gives the features' gradient.
    pub fn backward(
        &self,
        cpu: Cpu,
        weights: &[Line],
        RecordedSteps { features, unrolling, pass }: RecordedSteps,
        mut of_outputs: Matrix,
        gradient: &mut [Line],
    ) -> Matrix {
        let (of_input, of_state) = weights.split_at(self.input.lines());
        let transposed = STATE.transposed(cpu, of_state);
        let mut of_cells = Matrix::zeros(features.rows(), CELLS);
        let mut of_gates = Matrix::zeros(features.rows(), 4 * CELLS);
        for (time, rows) in unrolling.time_steps().into_iter().enumerate().rev() {
            vectorised!(cpu.level, |_| for &row in &rows {
                let ([i, f, g, o, c, squashed], [dh]) =
                    (pass.step(row), parts(of_outputs.row(row)));
                let [di, df, dg, d_o] = parts_mut(of_gates.row_mut(row));
                let mut dc = *parts::<1>(of_cells.row(row))[0];
                for at in 0..CELLS {
                    dc[at] += dh[at] * o[at] * (1.0 - squashed[at] * squashed[at]);
                    d_o[at] = dh[at] * squashed[at] * o[at] * (1.0 - o[at]);
                }
                for at in 0..CELLS {
                    di[at] = dc[at] * g[at] * i[at] * (1.0 - i[at]);
                    df[at] = dc[at] * c[at] * f[at] * (1.0 - f[at]);
                    dg[at] = dc[at] * i[at] * (1.0 - g[at] * g[at]);
                    dc[at] *= f[at];
                }
                if let Some(previous) = unrolling.previous[row] {
                    of_cells.row_mut(previous).copy_from_slice(&dc);
                }
            });
            if time > 0 {
                let recurrent = transposed.input_gradient(cpu, &of_gates.select(&rows));
                for (index, previous) in
                    rows.iter().flat_map(|&row| unrolling.previous[row]).enumerate()
                {
                    let pairs = of_outputs.row_mut(previous).iter_mut().zip(recurrent.row(index));
                    pairs.for_each(|(total, more)| *total += more);
                }
            }
        }
        let (input_gradient, state_gradient) = gradient.split_at_mut(self.input.lines());
        STATE.add_weight_gradient(cpu, &pass.outputs_before, &of_gates, state_gradient);
        self.input.add_weight_gradient(cpu, features, &of_gates, input_gradient);
        self.input.input_gradient(cpu, of_input, &of_gates)
    }

    /// The derivative of the outputs as the weights move in a packed `direction`.
    pub fn tangent(
        &self,
        cpu: Cpu,
        weights: &[Line],
        RecordedSteps { features, unrolling, pass }: RecordedSteps,
        direction: &[Line],
        feature_tangent: Option<&Matrix>,
    ) -> Matrix {
        let (of_input, of_state) = weights.split_at(self.input.lines());
        let (input_direction, state_direction) = direction.split_at(self.input.lines());
        let from_input =
            self.input.tangent(cpu, of_input, input_direction, features, feature_tangent);
        let [mut outputs, mut cells] = array::from_fn(|_| Matrix::zeros(features.rows(), CELLS));
        for (time, rows) in unrolling.time_steps().into_iter().enumerate() {
            let previous = Vec::from_iter(rows.iter().flat_map(|&row| unrolling.previous[row]));
            let (h, dh) =
                (pass.outputs_before.select(&rows), (time > 0).then(|| outputs.select(&previous)));
            let from_state = STATE.tangent(cpu, of_state, state_direction, &h, dh.as_ref());
            for (index, &row) in rows.iter().enumerate() {
                let [i, f, g, o, c, squashed] = pass.step(row);
                let (a, b) = (parts::<4>(from_input.row(row)), parts::<4>(from_state.row(index)));
                for at in 0..CELLS {
                    let [di, df, dg, d_o] = array::from_fn(|gate| a[gate][at] + b[gate][at]);
                    let before = previous.get(index).map_or(0.0, |&row| cells.row(row)[at]);
                    let dc = f[at] * before
                        + df * c[at] * f[at] * (1.0 - f[at])
                        + di * g[at] * i[at] * (1.0 - i[at])
                        + dg * i[at] * (1.0 - g[at] * g[at]);
                    cells.row_mut(row)[at] = dc;
                    outputs.row_mut(row)[at] = d_o * squashed[at] * o[at] * (1.0 - o[at])
                        + dc * o[at] * (1.0 - squashed[at] * squashed[at]);
                }
            }
        }
        outputs
    }
}

/// The first `N` runs of one number a cell.
#[inline(always)]
fn parts<const N: usize>(numbers: &[f32]) -> [&Cells; N] {
    numbers.as_chunks().0.first_chunk().expect("whole parts").each_ref()
}

#[inline(always)]
fn parts_mut<const N: usize>(numbers: &mut [f32]) -> [&mut Cells; N] {
    numbers.as_chunks_mut().0.first_chunk_mut().expect("whole parts").each_mut()
}
