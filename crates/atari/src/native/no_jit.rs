//! Systems for which `jit` has no back end interpret every instruction.

use super::board::{Motherboard, Setup};
use super::tia::Write;

pub enum Compiled {}

impl Compiled {
    pub fn new(_: &Setup) -> Option<Self> {
        None
    }

    pub fn run(&self, _: &mut Motherboard, _: &mut Vec<Write>) -> u32 {
        match *self {}
    }
}
