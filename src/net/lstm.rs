//! The recurrent core, and what it remembers of each game.

use std::ops::Range;

use anyhow::Result;
use tch::{Kind, Tensor};

use crate::team::Team;
use crate::tensors::Tensors;

pub const CELLS: i64 = 256;

/// For each game, the LSTM's output and then its cells. A network without one has `None`.
#[derive(Default)]
pub struct Memory(pub Option<Tensor>);

/// One step of PyTorch's LSTM, whose input has been through its own weights to give `gates`.
pub fn step(gates: &Tensor, memory: &mut Tensor, weight: &Tensor, bias: &Tensor) -> Tensor {
    let [output, cells] = split(memory);
    let [input, forget, candidate, show] = split(&(gates + output.linear(weight, Some(bias))));
    let cells = forget.sigmoid() * cells + input.sigmoid() * candidate.tanh();
    let output = show.sigmoid() * cells.tanh();
    *memory = Tensor::cat(&[&output, &cells], 1);
    output
}

fn split<const PARTS: usize>(columns: &Tensor) -> [Tensor; PARTS] {
    columns.split(CELLS, 1).try_into().expect("a whole number of parts")
}

impl Memory {
    pub fn select(&self, games: &[usize]) -> Self {
        let games = || Tensor::from_slice(&Vec::from_iter(games.iter().map(|&game| game as i64)));
        Self(self.0.as_ref().map(|rows| rows.index_select(0, &games().to(rows.device()))))
    }

    /// Lets `step` replace the memory of some `games`.
    pub fn with_part<R>(&mut self, games: Range<usize>, step: impl FnOnce(&mut Self) -> R) -> R {
        let (start, end) = (games.start as i64, games.end as i64);
        let mut part = Self(self.0.as_ref().map(|rows| rows.slice(0, start, end, 1)));
        let result = step(&mut part);
        if let Some((rows, part)) = self.0.as_mut().zip(part.0) {
            *rows = rows.slice_scatter(&part, 0, start, end, 1);
        }
        result
    }

    pub fn forget(&mut self, game_ended: &[bool]) {
        if let Some(rows) = self.0.as_mut().filter(|_| game_ended.contains(&true)) {
            let ended = Tensor::from_slice(game_ended).to(rows.device()).unsqueeze(1);
            *rows = rows.masked_fill(&ended, 0.0);
        }
    }

    pub fn save(&self, name: &str, team: Team) -> Tensors {
        self.0.iter().map(|rows| (name.into(), team.concat_rows(rows))).collect()
    }

    pub fn restore(&mut self, name: &str, tensors: &Tensors, team: Team) -> Result<()> {
        if let Some(rows) = &mut self.0 {
            let sizes = team.gather(rows.size()[0]);
            let all = tensors.shaped(name, Kind::Float, &[sizes.iter().sum(), 2 * CELLS])?;
            *rows = all.split_with_sizes(sizes, 0).swap_remove(team.rank).to(rows.device());
        }
        Ok(())
    }
}

/// The tensor is shared, since it is only ever replaced.
impl Clone for Memory {
    fn clone(&self) -> Self {
        Self(self.0.as_ref().map(Tensor::shallow_clone))
    }
}
