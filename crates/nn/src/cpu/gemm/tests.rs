//! Each product, at every level and in both kinds of number, against plain loops.

use super::*;
use crate::cpu::simd::floats_mut;
use crate::testing::{assert_close, signed_noise};

fn lines_of(numbers: &[f32]) -> Vec<Line> {
    let mut lines = vec![Line::ZERO; numbers.len() / LANES];
    floats_mut(&mut lines).copy_from_slice(numbers);
    lines
}

/// `x W`, `g W'` and `x' g`, for `W` of `inputs` by `outputs`.
fn by_kernels(gemm: Gemm, [x, w, g]: [&[f32]; 3], [inputs, outputs]: [usize; 2]) -> [Vec<f32>; 3] {
    let ([x, w, g], widths) = ([x, w, g].map(lines_of), [inputs / LANES, outputs / LANES]);
    let [input_width, width] = widths;
    let mut activations = Activations::new(gemm.is_int16, input_width);
    vectorised!(gemm.level, |simd| activations.extend(simd, &x));
    let places = Vec::from_iter(0..activations.len() as u32);
    let [mut quantized, mut transposed] = <[PackedBlocks; 2]>::default();
    let mut block = Operand { lines: &w, scale: 1.0 };
    if gemm.is_int16 {
        gemm.quantize(&w, width, quantized.places(gemm, 1, widths).next().unwrap());
        block = quantized.blocks().get(0);
    }
    gemm.transpose(block, widths, transposed.places(gemm, 1, [width, input_width]).next().unwrap());

    let [mut y, mut dx, mut dw] = [&g, &x, &w].map(|like| vec![Line::ZERO; like.len()]);
    let [mut scaled_room, mut input_room, mut gradient_room] = <[Vec<Line>; 3]>::default();
    let Gradients { as_rows, as_block } = gemm.gradients(&g, width, &mut gradient_room);
    gemm.add_products(as_rows, transposed.blocks().get(0), input_width, &mut dx, &places);
    let rows = activations.with_one_scale(gemm.level, places.len(), &mut scaled_room);
    let inputs = gemm.outer_inputs(rows, &places, input_width, &mut input_room);
    for write in [Write::Add, Write::Set, Write::Add] {
        gemm.products(activations.rows(), &places, block, &mut y, write);
        gemm.outer_products(inputs, as_block, width, &mut dw, write);
    }
    floats_mut(&mut y).iter_mut().chain(floats_mut(&mut dw)).for_each(|twice| *twice /= 2.0);
    [y, dx, dw].map(|lines| floats(&lines).to_vec())
}

fn by_loops([x, w, g]: [&[f32]; 3], [inputs, outputs]: [usize; 2]) -> [Vec<f32>; 3] {
    let [mut y, mut dx, mut dw] = [g, x, w].map(|like| vec![0.0; like.len()]);
    for row in 0..x.len() / inputs {
        for (input, output) in (0..inputs * outputs).map(|at| (at / outputs, at % outputs)) {
            let [i, o, k] =
                [row * inputs + input, row * outputs + output, input * outputs + output];
            y[o] += x[i] * w[k];
            dx[i] += g[o] * w[k];
            dw[k] += x[i] * g[o];
        }
    }
    [y, dx, dw]
}

fn every_gemm() -> impl Iterator<Item = Gemm> {
    let both = |level| [false, true].map(|is_int16| Gemm { level, is_int16 });
    Level::available().into_iter().flat_map(both)
}

fn check(factors: [&[f32]; 3], shape: [usize; 2]) {
    let expected = by_loops(factors, shape);
    for gemm in every_gemm() {
        let what = format!("{shape:?} on {:?}, int16 {}", gemm.level, gemm.is_int16);
        for (ours, expected) in by_kernels(gemm, factors, shape).iter().zip(&expected) {
            assert_close(ours, expected, if gemm.is_int16 { 1e-3 } else { 1e-5 }, &what);
        }
    }
}

#[test]
fn all_three_products_equal_plain_loops_in_every_shape_of_tile() {
    let shapes = [[16, 32], [64, 16], [32, 64], [64, 64], [48, 96], [128, 48], [16, 16]];
    for (rows, [inputs, outputs]) in (1..=14).chain([63, 64]).zip(shapes.into_iter().cycle()) {
        let mut x = signed_noise(1, rows * inputs);
        x[..inputs].iter_mut().for_each(|x| *x *= 3.0);
        let (w, g) = (signed_noise(2, inputs * outputs), signed_noise(3, rows * outputs));
        check([&x, &w, &g], [inputs, outputs]);
    }
}

#[test]
fn the_largest_sums_do_not_overflow_and_zeros_stay_zeros() {
    for [inputs, outputs] in [[16, 64], [64, 64], [256, 16], [32, 256]] {
        for [x, w, g] in [[5.0, -1e3, 1e-8], [-1.0, -1.0, -1.0], [0.0; 3]] {
            let (x, g) = (vec![x; MOST_OUTER_ROWS * inputs], vec![g; MOST_OUTER_ROWS * outputs]);
            check([&x, &vec![w; inputs * outputs], &g], [inputs, outputs]);
        }
    }
}

#[test]
fn a_number_that_is_not_finite_spoils_each_product_that_it_enters() {
    for (gemm, bad) in every_gemm().flat_map(|it| [f32::NAN, f32::INFINITY].map(|bad| (it, bad))) {
        for (factor, spoiled) in [[0, 2], [0, 1], [1, 2]].into_iter().enumerate() {
            let mut factors = [3 * 32, 32 * 32, 3 * 32].map(|count| signed_noise(1, count));
            factors[factor][70] = bad;
            let products = by_kernels(gemm, factors.each_ref().map(|it| &it[..]), [32, 32]);
            assert!(spoiled.iter().all(|&at| products[at].iter().any(|x| !x.is_finite())));
        }
    }
}
