//! The recurrent core, and what it remembers of each game.

use anyhow::Result;
use tch::{Device, Kind, Tensor};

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

    pub fn forget(&mut self, game_ended: &[bool]) {
        if let Some(rows) = self.0.as_mut().filter(|_| game_ended.contains(&true)) {
            let ended = Tensor::from_slice(game_ended).to(rows.device()).unsqueeze(1);
            *rows = rows.masked_fill(&ended, 0.0);
        }
    }

    pub fn save(&self, name: &str) -> Tensors {
        self.0.iter().map(|rows| (name.into(), rows.to(Device::Cpu))).collect()
    }

    pub fn restore(&mut self, name: &str, tensors: &Tensors) -> Result<()> {
        if let Some(rows) = &mut self.0 {
            *rows = tensors.shaped(name, Kind::Float, &rows.size())?.to(rows.device());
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
