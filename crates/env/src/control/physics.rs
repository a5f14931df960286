//! One step of each control task, with Gymnasium's constants and methods of integration.

use std::f64::consts::{PI, TAU};

use super::State;
use crate::Outcome;

const GRAVITY: f64 = 9.8;

/// Follows Barto, Sutton and Anderson (1983), without friction, by Euler's method.
pub fn cart_pole(state: &mut State, action: usize) -> Outcome {
    const POLE_MASS: f64 = 0.1;
    const MASS: f64 = 1.0 + POLE_MASS;
    const HALF_POLE: f64 = 0.5;
    let [_, speed, angle, spin] = *state;
    let (force, (sin, cos)) = ([-10.0, 10.0][action], angle.sin_cos());
    let push = (force + POLE_MASS * HALF_POLE * spin * spin * sin) / MASS;
    let spin_rate =
        (GRAVITY * sin - cos * push) / (HALF_POLE * (4.0 / 3.0 - POLE_MASS * cos * cos / MASS));
    let speed_rate = push - POLE_MASS * HALF_POLE * spin_rate * cos / MASS;
    *state = moved(*state, [speed, speed_rate, spin, spin_rate], 0.02);
    let game_over = state[0].abs() > 2.4 || state[2].abs() > 12f64.to_radians();
    Outcome { reward: 1.0, game_over, ..Outcome::default() }
}

/// Follows Moore (1990).
pub fn mountain_car([position, speed, ..]: &mut State, action: usize) -> Outcome {
    const WALL: f64 = -1.2;
    let pull = [-0.001, 0.0, 0.001][action] - 0.0025 * (3.0 * *position).cos();
    *speed = (*speed + pull).clamp(-0.07, 0.07);
    *position = (*position + *speed).clamp(WALL, 0.6);
    if *position == WALL {
        *speed = speed.max(0.0);
    }
    Outcome { reward: -1.0, game_over: *position >= 0.5 && *speed >= 0.0, ..Outcome::default() }
}

/// Follows Sutton and Barto's book, by one step of the classic Runge-Kutta method.
pub fn acrobot(state: &mut State, action: usize) -> Outcome {
    const SECONDS: f64 = 0.2;
    let (mut rates, mut next) = ([0.0; 4], *state);
    for (ahead, weight) in [(0.0, 1.0), (0.5, 2.0), (0.5, 2.0), (1.0, 1.0)] {
        rates = acrobot_rates(moved(*state, rates, ahead * SECONDS), action as f64 - 1.0);
        next = moved(next, rates, weight / 6.0 * SECONDS);
    }
    let [upper, lower] = [next[0], next[1]].map(|angle| angle - TAU * (angle / TAU).round());
    *state = [upper, lower, next[2].clamp(-4.0 * PI, 4.0 * PI), next[3].clamp(-9.0 * PI, 9.0 * PI)];
    let is_up = -upper.cos() - (upper + lower).cos() > 1.0;
    Outcome { reward: if is_up { 0.0 } else { -1.0 }, game_over: is_up, ..Outcome::default() }
}

/// Solves `M acceleration = force` for two links of unit mass, length and moment of inertia.
fn acrobot_rates([upper, lower, upper_spin, lower_spin]: State, torque: f64) -> State {
    let (sin, cos) = lower.sin_cos();
    let (m11, m12, m22) = (3.5 + cos, 1.25 + 0.5 * cos, 1.25);
    let lower_weight = 0.5 * GRAVITY * (upper + lower).sin();
    let force1 = sin * lower_spin * (0.5 * lower_spin + upper_spin)
        - 1.5 * GRAVITY * upper.sin()
        - lower_weight;
    let force2 = torque - 0.5 * sin * upper_spin * upper_spin - lower_weight;
    let determinant = m11 * m22 - m12 * m12;
    [
        upper_spin,
        lower_spin,
        (m22 * force1 - m12 * force2) / determinant,
        (m11 * force2 - m12 * force1) / determinant,
    ]
}

fn moved(state: State, rates: State, seconds: f64) -> State {
    std::array::from_fn(|part| state[part] + seconds * rates[part])
}
