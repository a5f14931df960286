//! The sum of an operation's inputs. With one input it is a copy.

use super::{LayerPass, NativeLayer};
use crate::cpu::Cpu;
use crate::cpu::matrix::Matrix;
use crate::cpu::simd::Line;

pub struct Sum;

fn sum<'a>(mut terms: impl Iterator<Item = &'a Matrix>) -> Matrix {
    let mut total = terms.next().expect("a term").clone();
    terms.for_each(|term| total.add(term));
    total
}

impl NativeLayer for Sum {
    fn derivatives_read_inputs(&self) -> bool {
        false
    }

    fn forward(&self, _: Cpu, _: &[Line], inputs: &[&Matrix]) -> Matrix {
        sum(inputs.iter().copied())
    }

    fn backward(&self, _: Cpu, pass: LayerPass, of_output: Matrix, _: &mut [Line]) -> Vec<Matrix> {
        vec![of_output; pass.inputs.len()]
    }

    fn tangent(&self, _: Cpu, _: LayerPass, _: &[Line], of_inputs: &[Option<&Matrix>]) -> Matrix {
        sum(of_inputs.iter().copied().flatten())
    }
}
