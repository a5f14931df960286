//! The network's share of a training step on each CPU back end, in real rollouts of 32 x 5 steps.
//!
//! The back ends take turns, so that a noisy machine slows them alike. The games are Atari-5, unless
//! words after `--` pick the rows, as in `cargo bench --bench network -- impala Pong noise`.

use std::rc::Rc;

use paac::internals::{
    Communicator, Config, Learner, Phase, Purpose, Resources, Stopwatch, stream, to_map,
};
use paac_env::{Environment, Outcome, Pcg64, Shape, VectorEnv};
use paac_pool::Workers;
use rand::Rng;
use serde_json::json;

mod summary;
use summary::{atari_5, geometric_mean, median};

const ROUNDS: usize = 5;
const UPDATES_PER_ROUND: u64 = 8;
/// This is enough for the episodes to drift apart.
const WARM_UP_UPDATES: u64 = 20;
const PHASES: [Phase; 4] = [Phase::Emulate, Phase::Forward, Phase::Backward, Phase::Optimize];

struct Noise;

impl Environment for Noise {
    fn shape(&self) -> Shape {
        Shape::SCREEN
    }

    fn action_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn reset(&mut self, random: &mut Pcg64, frame: &mut [u8]) -> f64 {
        random.fill_bytes(frame);
        0.0
    }

    fn step(&mut self, action: usize, random: &mut Pcg64, frame: &mut [u8]) -> Outcome {
        self.reset(random, frame);
        Outcome { reward: f64::from(action == 0), ..Outcome::default() }
    }

    fn save(&self) -> Vec<u8> {
        unreachable!("it is never saved")
    }

    fn restore(&mut self, _: &[u8]) -> anyhow::Result<()> {
        unreachable!("it is never saved")
    }
}

struct Contender {
    name: String,
    config: Config,
    learner: Learner,
    updates: u64,
    /// Each round's microseconds a step in each of [`PHASES`].
    rounds: Vec<[f64; 4]>,
}

impl Contender {
    fn new(game: &str, arch: &str, backend: &str, precision: &str) -> Self {
        let env = if game == "noise" { "Breakout" } else { game };
        let settings = to_map(&json!({
            "env": env, "arch": arch, "learning_rate": 0,
            "device": "cpu", "backend": backend, "precision": precision,
        }));
        let config = Config::from_recipe("a2c", settings).unwrap();
        let experiment = &config.experiment;
        let resources = Resources::find(&config, Communicator::SOLO).unwrap();
        let (mut learner, compute) =
            (Learner::initialized(&config, &resources).unwrap(), resources.compute);
        if game == "noise" {
            let slot = |index| (Box::new(Noise) as _, stream(1, Purpose::Evaluation, index));
            let (environments, streams) = (0..experiment.environments).map(slot).unzip();
            let one_thread = Rc::new(Workers::new(1).unwrap());
            learner.actor.envs =
                VectorEnv::new(environments, streams, experiment.t_max(), one_thread).unwrap();
        }
        let name = format!("{backend} {}", compute.precision_name());
        Self { name, config, learner, updates: 0, rounds: Vec::new() }
    }

    /// The rate is 0, so that every back end meets the same episodes and the same share of active units.
    fn train(&mut self, updates: u64) -> [f64; 4] {
        let (mut stopwatch, mut steps) = (Stopwatch::start(), 0);
        for _ in 0..updates {
            let Learner { algorithm, actor } = &mut self.learner;
            let pace = self.config.pace(self.updates, 0);
            steps += algorithm.advance(actor, pace, &mut stopwatch).unwrap().experience.steps;
            self.updates += 1;
        }
        PHASES.map(|phase| stopwatch.seconds_by_phase()[phase as usize] * 1e6 / steps as f64)
    }

    fn network_time(&self, round: usize) -> f64 {
        self.rounds[round][1..].iter().sum()
    }
}

/// One line of the table.
struct Row {
    backend: String,
    /// Microseconds a step in each of [`PHASES`] and in the network, then the ratio to the first back end.
    figures: [f64; 6],
}

impl Row {
    fn print(&self, arch: &str, game: &str) {
        let [times @ .., ratio] = self.figures;
        print!("{arch:<8}{game:<15}{:<17}", self.backend);
        times.iter().for_each(|time| print!("{time:>10.1}"));
        println!("{ratio:>14.2}");
    }
}

fn compare(game: &str, arch: &str) -> Vec<Row> {
    let choices =
        [("native", "auto"), ("native", "f32"), ("torch", "f32"), ("torch", "auto")].into_iter();
    let mut contenders: Vec<_> = choices
        .filter(|&(backend, _)| backend == "native" || cfg!(feature = "torch"))
        .map(|(backend, precision)| Contender::new(game, arch, backend, precision))
        .collect();
    contenders.dedup_by(|a, b| a.name == b.name);
    for contender in &mut contenders {
        contender.train(WARM_UP_UPDATES);
    }
    for _ in 0..ROUNDS {
        for contender in &mut contenders {
            let times = contender.train(UPDATES_PER_ROUND);
            contender.rounds.push(times);
        }
    }
    let row = |contender: &Contender| {
        let figure = |column: usize, round: usize| match column {
            0..4 => contender.rounds[round][column],
            4 => contender.network_time(round),
            _ => contender.network_time(round) / contenders[0].network_time(round),
        };
        let figures =
            std::array::from_fn(|column| median((0..ROUNDS).map(|round| figure(column, round))));
        Row { backend: contender.name.clone(), figures }
    };
    contenders.iter().map(row).inspect(|row| row.print(arch, game)).collect()
}

fn main() {
    let words = std::env::args().skip(1).filter(|word| !word.starts_with('-'));
    let (mut archs, mut games): (Vec<_>, Vec<_>) =
        words.partition(|word| ["nature", "nips", "impala"].contains(&word.as_str()));
    if archs.is_empty() {
        archs = ["nature", "nips"].map(Into::into).into();
    }
    if games.is_empty() {
        games = atari_5();
    }
    println!(
        "{:<43}emulate   forward  backward  optimise   network  to the first",
        "microseconds a step, on all cores"
    );
    for arch in &archs {
        let tables: Vec<_> = games.iter().map(|game| compare(game, arch)).collect();
        for (index, row) in tables[0].iter().enumerate() {
            let mean = |column| geometric_mean(tables.iter().map(|it| it[index].figures[column]));
            let figures = std::array::from_fn(mean);
            Row { backend: row.backend.clone(), figures }.print(arch, "geometric mean");
        }
    }
}
