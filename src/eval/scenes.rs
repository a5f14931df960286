//! Pictures of the control tasks, which have no screen and so are drawn from their observations. The
//! page and a recording draw the same lines.

use paac_env::{EnvId, Screens};
use resvg::tiny_skia::{self, LineCap, LineJoin, Paint, PathBuilder, Pixmap, Transform};
use serde::Serialize;

/// The side of a recording, in pixels.
const SIDE: u32 = 400;
const GREY: [u8; 3] = [0x5B, 0x66, 0x75];
const BLUE: [u8; 3] = [0x56, 0xB4, 0xE9];
const ORANGE: [u8; 3] = [0xE6, 0x9F, 0x00];

/// A line on a black square from -1 to 1, with y upwards.
#[derive(Serialize)]
pub struct Line {
    points: Vec<[f32; 2]>,
    width: f32,
    colour: [u8; 3],
}

#[derive(Clone, Copy)]
pub struct Scene {
    draw: fn(&[f32]) -> Vec<Line>,
    /// The rate at which Gymnasium renders the task.
    frames_per_second: u32,
}

impl Scene {
    pub fn of(env: EnvId) -> Option<Self> {
        let EnvId::Task(task) = env else { return None };
        match task.id {
            "CartPole-v1" => Some(Self { draw: cart_pole, frames_per_second: 50 }),
            "MountainCar-v0" => Some(Self { draw: mountain_car, frames_per_second: 30 }),
            "Acrobot-v1" => Some(Self { draw: acrobot, frames_per_second: 15 }),
            _ => None,
        }
    }

    /// `observation` has the bytes of its floats.
    pub fn lines(self, observation: &[u8]) -> Vec<Line> {
        (self.draw)(&bytemuck::pod_collect_to_vec(observation))
    }

    pub fn screens(self, observation: &[u8]) -> Screens {
        let mut picture = Pixmap::new(SIDE, SIDE).expect("a side above zero");
        picture.fill(tiny_skia::Color::BLACK);
        let half = SIDE as f32 / 2.0;
        let to_pixels = Transform::from_row(half, 0.0, 0.0, -half, half, half);
        for Line { points, width, colour: [red, green, blue] } in self.lines(observation) {
            let (mut path, mut paint) = (PathBuilder::new(), Paint::default());
            path.move_to(points[0][0], points[0][1]);
            points[1..].iter().for_each(|&[x, y]| path.line_to(x, y));
            paint.set_color_rgba8(red, green, blue, u8::MAX);
            let (line_cap, line_join) = (LineCap::Round, LineJoin::Round);
            let pen = tiny_skia::Stroke { width, line_cap, line_join, ..Default::default() };
            if let Some(path) = path.finish() {
                picture.stroke_path(&path, &paint, &pen, to_pixels, None);
            }
        }
        let pixels = picture.data().as_chunks().0.iter();
        let frames = vec![pixels.map(|&[red, green, blue, _]| [red, green, blue]).collect()];
        Screens { frames, width: SIDE as usize, frames_per_second: self.frames_per_second }
    }
}

fn line(colour: [u8; 3], width: f32, points: impl IntoIterator<Item = [f32; 2]>) -> Line {
    Line { points: points.into_iter().collect(), width, colour }
}

fn cart_pole(observation: &[f32]) -> Vec<Line> {
    let ([x, y], angle) = ([observation[0] / 2.8, -0.25], observation[2]);
    vec![
        line(GREY, 0.01, [[-1.0, y - 0.055], [1.0, y - 0.055]]),
        line(BLUE, 0.1, [[x - 0.08, y], [x + 0.08, y]]),
        line(ORANGE, 0.04, [[x, y], [x + 0.6 * angle.sin(), y + 0.6 * angle.cos()]]),
    ]
}

fn mountain_car(observation: &[f32]) -> Vec<Line> {
    let over_hill = |x: f32, rise: f32| [(x + 0.3) / 0.95, 0.4 * (3.0 * x).sin() + rise];
    let (position, goal) = (observation[0], 0.5);
    vec![
        line(GREY, 0.01, (0..=60).map(|at| over_hill(-1.2 + 0.03 * at as f32, 0.0))),
        line(ORANGE, 0.015, [over_hill(goal, 0.0), over_hill(goal, 0.2)]),
        line(BLUE, 0.07, [over_hill(position - 0.03, 0.05), over_hill(position + 0.03, 0.05)]),
    ]
}

fn acrobot(observation: &[f32]) -> Vec<Line> {
    let [upper, bend] = [0, 2].map(|at| observation[at + 1].atan2(observation[at]));
    let swing = |[x, y]: [f32; 2], angle: f32| [x + 0.45 * angle.sin(), y - 0.45 * angle.cos()];
    let joint = swing([0.0, 0.0], upper);
    vec![
        line(GREY, 0.01, [[-1.0, 0.45], [1.0, 0.45]]),
        line(BLUE, 0.05, [[0.0, 0.0], joint]),
        line(ORANGE, 0.05, [joint, swing(joint, upper + bend)]),
    ]
}
