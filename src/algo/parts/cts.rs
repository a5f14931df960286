//! An exploration bonus from pseudo-counts (Bellemare and others, arXiv 1606.01868).
//!
//! Each pixel of a coarse frame has a context-tree-switching model over four earlier neighbours.
//! With the frame's probability `p` before it is learned and `p'` after,
//! `N = (1 - p') / (p' / p - 1)`, and the bonus is `scale / sqrt(N + 0.01)`.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use paac_env::{Element, Shape};
use paac_nn::Arrays;
use paac_pool::Workers;

const SAVED: &str = "bonus.cts";
const LEVELS: usize = 8;
const DEPTH: usize = 4;
/// Each level's count before any is seen.
const PRIOR: f64 = 1.0 / LEVELS as f64;
/// Few enough that the product of their probabilities stays far from underflow.
const PIXELS_PER_TASK: usize = 14;

#[derive(Serialize, Deserialize)]
pub struct Cts {
    #[serde(skip)]
    scale: f64,
    frames_seen: u64,
    /// For each pixel, the root and then the nodes of the contexts that have occurred.
    trees: Vec<Vec<Node>>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Node {
    counts: [u32; LEVELS],
    total: u32,
    /// By the next neighbour's level; 0 for none.
    children: [u16; LEVELS],
    /// The weight of its own counts, against what its child says.
    weight: f32,
}

const UNSEEN: Node = Node { counts: [0; LEVELS], total: 0, children: [0; LEVELS], weight: 0.5 };

/// The size of a coarse frame.
#[derive(Clone, Copy)]
pub(in crate::algo) struct Size {
    pub height: usize,
    pub width: usize,
}

impl Cts {
    pub fn new(shape: Shape, scale: f64) -> Self {
        let Size { height, width } = coarse_size(shape);
        Self { scale, frames_seen: 0, trees: vec![vec![UNSEEN]; height * width] }
    }

    /// Learns some `frames` of this `shape` one after another, and gives their bonuses.
    pub fn bonuses(&mut self, shape: Shape, frames: &[u8], workers: &Workers) -> Vec<f32> {
        self.learn(&coarsen(shape, frames), coarse_size(shape), workers)
    }

    /// As [`Self::bonuses`], for `frames` that are already coarse.
    pub(in crate::algo) fn learn(
        &mut self,
        frames: &[u8],
        size: Size,
        workers: &Workers,
    ) -> Vec<f32> {
        let (frames, seen) = (frames.chunks(self.trees.len()), self.frames_seen);
        let switches: Vec<_> = (seen..).take(frames.len()).map(|n| 1.0 / (n + 2) as f64).collect();
        let tasks = self.trees.chunks_mut(PIXELS_PER_TASK).enumerate();
        let parts = workers.map(tasks, |(task, trees)| {
            let mut probabilities = vec![[1.0; 2]; frames.len()];
            for (pixel, tree) in (task * PIXELS_PER_TASK..).zip(trees) {
                let neighbours = neighbours(pixel, size);
                for ((frame, product), &switch) in
                    frames.clone().zip(&mut probabilities).zip(&switches)
                {
                    let context = neighbours.map(|at| at.map_or(0, |at| frame[at]));
                    let [before, after] = learn_pixel(tree, context, frame[pixel].into(), switch);
                    *product = [product[0] * before, product[1] * after];
                }
            }
            Vec::from_iter(probabilities.into_iter().map(|both| both.map(f64::ln)))
        });
        self.frames_seen = seen.saturating_add(frames.len() as u64);
        let bonus = |frame: usize| {
            let [before, after] =
                [0, 1].map(|at| parts.iter().map(|it| it[frame][at]).sum::<f64>());
            let count = -after.exp_m1() / (after - before).exp_m1();
            if after > before { (self.scale / (count + 0.01).sqrt()) as f32 } else { 0.0 }
        };
        (0..frames.len()).map(bonus).collect()
    }

    pub fn save(&self) -> Arrays {
        let mut arrays = Arrays::default();
        arrays.add_bytes(SAVED, postcard::to_stdvec(self).expect("plain data"));
        arrays
    }

    pub fn restore(&mut self, arrays: &Arrays) -> Result<()> {
        let invalid = || format!("its {SAVED} is invalid");
        let saved: Self = postcard::from_bytes(arrays.bytes(SAVED)?).with_context(invalid)?;
        let is_valid = |tree: &Vec<Node>| {
            let fits = |node: &Node| node.children.iter().all(|&at| usize::from(at) < tree.len());
            (1..1 << 15).contains(&tree.len())
                && tree.iter().all(|node| fits(node) && (0.0..=1.0).contains(&node.weight))
        };
        let is_possible = saved.trees.len() == self.trees.len() && saved.frames_seen < 1 << 60;
        ensure!(is_possible && saved.trees.iter().all(is_valid), invalid());
        *self = Self { scale: self.scale, ..saved };
        Ok(())
    }
}

/// The probability of `level` before and after learning it. A node mixes its own estimate with its
/// child's; its weight then becomes the posterior, of which the share `switch` changes sides.
#[inline]
fn learn_pixel(tree: &mut Vec<Node>, context: [u8; DEPTH], level: usize, switch: f64) -> [f64; 2] {
    let mut path = [0; DEPTH + 1];
    for (depth, neighbour) in context.map(usize::from).into_iter().enumerate() {
        if tree[path[depth]].children[neighbour] == 0 {
            tree[path[depth]].children[neighbour] = tree.len() as u16;
            tree.push(UNSEEN);
        }
        path[depth + 1] = tree[path[depth]].children[neighbour].into();
    }
    let mut probabilities = tree[path[DEPTH]].count(level);
    for &at in path[..DEPTH].iter().rev() {
        let (own, weight) = (tree[at].count(level), f64::from(tree[at].weight));
        let before = probabilities[0] + weight * (own[0] - probabilities[0]);
        let posterior = weight * own[0] / before;
        let weight = posterior + switch * (1.0 - 2.0 * posterior);
        tree[at].weight = weight as f32;
        probabilities = [before, probabilities[1] + weight * (own[1] - probabilities[1])];
    }
    probabilities
}

impl Node {
    /// Its own estimate of `level`'s probability, before and after counting it.
    #[inline]
    fn count(&mut self, level: usize) -> [f64; 2] {
        let (count, total) = (f64::from(self.counts[level]) + PRIOR, f64::from(self.total) + 1.0);
        if self.total < u32::MAX {
            self.counts[level] = self.counts[level].saturating_add(1);
            self.total += 1;
        }
        [count / total, (count + 1.0) / (total + 1.0)]
    }
}

fn coarse_size(shape: Shape) -> Size {
    match shape == Shape::SCREEN {
        true => Size { height: shape.height / 2, width: shape.width / 2 },
        false => Size { height: 1, width: shape.width },
    }
}

/// A screen is halved, and a control task's numbers are squashed by `tanh`.
fn coarsen(shape: Shape, frames: &[u8]) -> Vec<u8> {
    let level = |from_0_to_1: f32| ((from_0_to_1 * LEVELS as f32) as u8).min(LEVELS as u8 - 1);
    match shape.element {
        Element::Float => {
            let numbers = frames.as_chunks().0.iter().map(|&bytes| f32::from_ne_bytes(bytes));
            numbers.map(|number| level((number.tanh() + 1.0) / 2.0)).collect()
        }
        Element::Byte if shape == Shape::SCREEN => {
            let blocks = frames.chunks(2 * shape.width).flat_map(|rows| {
                let (upper, lower) = rows.split_at(shape.width);
                upper.chunks(2).zip(lower.chunks(2))
            });
            let sum = |pair: &[u8]| f32::from(pair[0]) + f32::from(pair[1]);
            blocks.map(|(upper, lower)| level((sum(upper) + sum(lower)) / (4.0 * 255.0))).collect()
        }
        Element::Byte => frames.iter().map(|&byte| level(f32::from(byte) / 255.0)).collect(),
    }
}

/// Left, above, above left and above right; in a single row, the four before.
fn neighbours(pixel: usize, Size { height, width }: Size) -> [Option<usize>; DEPTH] {
    let offsets = match height {
        1 => [(0, -1), (0, -2), (0, -3), (0, -4)],
        _ => [(0, -1), (-1, 0), (-1, -1), (-1, 1)],
    };
    offsets.map(|(down, right)| {
        let column = (pixel % width).checked_add_signed(right).filter(|&column| column < width)?;
        Some((pixel / width).checked_add_signed(down)? * width + column)
    })
}
