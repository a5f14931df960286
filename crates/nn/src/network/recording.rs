//! What a forward pass does around the back end's: the hidden state, the readout and the recording.

use anyhow::{Result, ensure};

use crate::engine::PassOutputs;
use crate::hidden::{STATE_WIDTH, Unrolling};
use crate::interleaving::Interleaving;
use crate::{HiddenState, NetworkSpec, Outputs, Pass, Rows, ValueScale};

/// The training passes since the last backward pass, row after row.
#[derive(Default)]
pub(super) struct Recording {
    /// The outputs of the policy and value layers, before the readout.
    pub heads: Outputs,
    pub unrolling: Unrolling,
    /// For each environment, its last row, if its last step was recorded.
    last_rows: Vec<Option<usize>>,
    pub passes: usize,
    /// Whether a backward pass has used these rows, so that the next training pass replaces them.
    pub is_retained: bool,
}

/// One forward pass. `engine` is the back end's part of it.
pub(super) struct Forward<'a, E> {
    pub spec: &'a NetworkSpec,
    pub value_scale: ValueScale,
    pub pass: Pass,
    pub engine: E,
}

impl Recording {
    pub fn rows(&self) -> usize {
        self.heads.values.len()
    }

    pub fn interleave(groups: &[Self], order: &Interleaving) -> Self {
        let unrollings = Vec::from_iter(groups.iter().map(|it| &it.unrolling));
        Self {
            heads: Outputs::interleave(groups.iter().map(|it| &it.heads), order.steps),
            unrolling: Unrolling::interleave(&unrollings, order),
            passes: order.steps,
            ..Self::default()
        }
    }

    /// Runs one step for each of `count` rows: see [`super::Network::forward`].
    pub fn step(
        &mut self,
        forward: Forward<impl FnOnce(&Unrolling) -> PassOutputs>,
        (rows, count): (Rows, usize),
        hidden: &mut HiddenState,
    ) -> Result<Outputs> {
        if !forward.spec.lstm {
            return Ok(self.run(forward, Unrolling::default())?.outputs);
        }
        let first = if let Rows::Step { first, .. } = rows { first } else { 0 };
        let (end, first_row) = (first + count, self.rows());
        assert!(end <= hidden.continues.len(), "an LSTM needs a hidden state for each row");
        let is_recorded_step = forward.pass == Pass::Training && rows != Rows::Sample;
        let states = &mut hidden.states[first * STATE_WIDTH..end * STATE_WIDTH];
        let unrolling = Unrolling { previous: vec![None; count], initial: states.into() };
        let PassOutputs { outputs, states: next_states } = self.run(forward, unrolling)?;
        states.copy_from_slice(&next_states);

        if is_recorded_step {
            self.last_rows.resize(self.last_rows.len().max(end), None);
            for (environment, row) in (first..end).zip(first_row..) {
                let last = self.last_rows[environment].replace(row);
                self.unrolling.previous[row] = last.filter(|_| hidden.continues[environment]);
            }
        }
        hidden.continues[first..end].fill(is_recorded_step);
        Ok(outputs)
    }

    pub fn run(
        &mut self,
        forward: Forward<impl FnOnce(&Unrolling) -> PassOutputs>,
        unrolling: Unrolling,
    ) -> Result<PassOutputs> {
        let Forward { spec, value_scale, pass, engine } = forward;
        let PassOutputs { outputs: heads, states } = engine(&unrolling);
        if pass == Pass::Training {
            let first_row = self.rows();
            let previous = unrolling.previous.iter().map(|row| row.map(|row| first_row + row));
            self.unrolling.previous.extend(previous);
            self.unrolling.initial.extend(unrolling.initial);
            self.heads.append(&heads);
            self.passes += 1;
        }
        let outputs = spec.readout.for_playing(heads, spec.actions, value_scale);
        let is_finite = outputs.logits.iter().chain(&outputs.values).all(|x| x.is_finite());
        ensure!(is_finite, "the network's output is not finite");
        Ok(PassOutputs { outputs, states })
    }
}
