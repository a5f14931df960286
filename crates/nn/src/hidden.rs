//! The LSTM's hidden state, and the order in which a batch's rows hand it on.

use anyhow::{Result, ensure};

use crate::interleaving::Interleaving;
use crate::{Array, interleave};

pub const LSTM_CELLS: usize = 256;
/// A hidden state holds the LSTM's output and then its cells.
pub(crate) const STATE_WIDTH: usize = 2 * LSTM_CELLS;

/// The hidden state of each of some environments, in host memory.
///
/// For a network without an LSTM it is empty, as the default is, and its methods do nothing.
#[derive(Clone, Debug, Default)]
pub struct HiddenState {
    /// `[environments, STATE_WIDTH]`.
    pub(crate) states: Vec<f32>,
    /// Whether a state is as the last pass left it. If not, no gradient flows back through it.
    pub(crate) continues: Vec<bool>,
}

impl HiddenState {
    pub(crate) fn zeros(environments: usize) -> Self {
        Self { states: vec![0.0; environments * STATE_WIDTH], continues: vec![false; environments] }
    }

    pub fn is_empty(&self) -> bool {
        self.states.is_empty()
    }

    /// A copy of the states of some environments, in that order.
    pub fn select(&self, environments: &[usize]) -> Self {
        let environments = if self.is_empty() { &[] } else { environments };
        let states = environments.iter().flat_map(|&environment| self.state(environment));
        Self { states: states.copied().collect(), continues: vec![false; environments.len()] }
    }

    /// Adds the environments of `more` after these.
    pub fn append(&mut self, more: &Self) {
        self.states.extend(&more.states);
        self.continues.resize(self.states.len() / STATE_WIDTH, false);
    }

    /// Zeroes the state of an environment whose episode has ended.
    pub fn reset(&mut self, environment: usize) {
        if !self.is_empty() {
            self.states[environment * STATE_WIDTH..][..STATE_WIDTH].fill(0.0);
            self.continues[environment] = false;
        }
    }

    /// The states as f32 `[environments, 2 * LSTM_CELLS]`, if there are any: in each row the LSTM's
    /// output and then its cells.
    pub fn to_array(&self) -> Option<Array> {
        let shape = [self.continues.len(), STATE_WIDTH];
        (!self.is_empty()).then(|| Array::from_floats(&shape, self.states.clone()))
    }

    /// Undoes [`Self::to_array`]. [`Self::select`] then gives a rank its own environments.
    pub fn from_array(array: &Array) -> Result<Self> {
        let (states, shape) = (array.floats().unwrap_or_default(), array.shape());
        let fits = matches!(*shape, [rows, STATE_WIDTH] if rows * STATE_WIDTH == states.len());
        ensure!(fits, "its hidden state is {:?} {shape:?}", array.element());
        Ok(Self { states: states.into(), continues: vec![false; shape[0]] })
    }

    pub(crate) fn state(&self, environment: usize) -> &[f32] {
        &self.states[environment * STATE_WIDTH..][..STATE_WIDTH]
    }
}

/// Where each row of a batch gets its hidden state from. It is empty without an LSTM.
#[derive(Default)]
pub(crate) struct Unrolling {
    /// The earlier row whose state a row takes over, if there is one. No two rows name the same.
    pub previous: Vec<Option<usize>>,
    /// `[rows, STATE_WIDTH]`: the state of each row that has no previous one.
    pub initial: Vec<f32>,
}

impl Unrolling {
    pub fn interleave(groups: &[&Self], Interleaving { steps, places }: &Interleaving) -> Self {
        let previous = Vec::from_iter(groups.iter().zip(places).map(|(group, places)| {
            Vec::from_iter(group.previous.iter().map(|row| row.map(|row| places[row])))
        }));
        Self {
            previous: interleave(previous.iter().map(Vec::as_slice), *steps),
            initial: interleave(groups.iter().map(|it| &it.initial[..]), *steps),
        }
    }

    /// The rows in groups that can be computed together. The first group has no previous rows, and
    /// those of each other group are in the group before it.
    pub fn time_steps(&self) -> Vec<Vec<usize>> {
        let (mut depths, mut steps) = (Vec::<usize>::new(), Vec::new());
        for (row, previous) in self.previous.iter().enumerate() {
            depths.push(previous.map_or(0, |previous| depths[previous] + 1));
            steps.resize(steps.len().max(depths[row] + 1), Vec::new());
            steps[depths[row]].push(row);
        }
        steps
    }
}
