//! Emulation with preprocessing on both emulators, and on the native one without its compiler, in
//! steps a second on one thread. As in training, environments take turns and reset as their episodes
//! end. The emulators take turns too, so that a noisy machine slows them alike.
//!
//! `cargo bench --bench emulation` runs Atari-5. After `--` come other names, or `all`.

use std::time::{Duration, Instant};

use anyhow::Result;
use paac::internals::{Config, Purpose, stream};
use paac_atari::{ConsoleFactory, Emulator, Game, Rom};
use paac_env::{AtariEnv, Environment, Pcg64, Shape};
use rand::RngExt;
use serde_json::json;

mod summary;
use summary::{atari_5, geometric_mean, median};

const ENVIRONMENTS: usize = 32;
/// ALE takes long to power on, and the interpreter to warm up. Fewer only make them faster.
const SLOW_ENVIRONMENTS: usize = 2;
/// Many games stand still for their first seconds, which would flatter the native emulator.
const WARM_UP_STEPS: usize = 100;
const ROUNDS: usize = 15;
const ROUND: Duration = Duration::from_millis(30);

struct Slot {
    environment: AtariEnv,
    random: Pcg64,
    frame: Vec<u8>,
}

impl Slot {
    fn step(&mut self, game: &Game) {
        let action = self.random.random_range(0..game.actions);
        if self.environment.step(action, &mut self.random, &mut self.frame).ends_episode() {
            self.environment.reset(&mut self.random, &mut self.frame);
        }
    }
}

fn warmed_up(consoles: ConsoleFactory, rom: &Rom, count: usize) -> Result<Vec<Slot>> {
    let settings = json!({"env": rom.game().title()});
    let rules = Config::from_map(settings.as_object().unwrap())?.experiment.rules().unwrap();
    let mut slots = Vec::new();
    for index in 0..count {
        let mut environment = AtariEnv::new(consoles.power_on()?, rules.clone());
        let mut random = stream(1, Purpose::Evaluation, index);
        let mut frame = vec![0; Shape::SCREEN.frame_bytes()];
        environment.reset(&mut random, &mut frame);
        slots.push(Slot { environment, random, frame });
    }
    for slot in &mut slots {
        (0..WARM_UP_STEPS).for_each(|_| slot.step(rom.game()));
    }
    Ok(slots)
}

fn steps_a_second(slots: &mut [Slot], game: &Game) -> f64 {
    let (start, mut steps) = (Instant::now(), 0);
    while start.elapsed() < ROUND {
        slots.iter_mut().for_each(|slot| slot.step(game));
        steps += slots.len();
    }
    steps as f64 / start.elapsed().as_secs_f64()
}

fn chosen_games() -> Result<Vec<&'static Game>> {
    let names: Vec<_> = std::env::args().skip(1).filter(|name| !name.starts_with('-')).collect();
    match &names[..] {
        [] => atari_5().iter().map(|name| Game::named(name)).collect(),
        [name] if name == "all" => Ok(Game::all().iter().collect()),
        // Cargo hands every benchmark the filters that are meant for the others.
        _ => Ok(names.iter().filter_map(|name| Game::named(name).ok()).collect()),
    }
}

fn main() -> Result<()> {
    let mut peers = [("the interpreter", Vec::new()), ("ALE", Vec::new())];
    for game in chosen_games()? {
        let rom = Rom::find(game, None)?;
        let mut contenders = vec![
            warmed_up(Emulator::Native.load(&rom)?, &rom, ENVIRONMENTS)?,
            warmed_up(Emulator::Native.load(&rom)?.without_compiler(), &rom, SLOW_ENVIRONMENTS)?,
        ];
        if Emulator::choose(Some(Emulator::Ale), game).is_ok() {
            contenders.push(warmed_up(Emulator::Ale.load(&rom)?, &rom, SLOW_ENVIRONMENTS)?);
        }
        let round = |_| Vec::from_iter(contenders.iter_mut().map(|it| steps_a_second(it, game)));
        let rounds = Vec::from_iter((0..ROUNDS).map(round));
        let speed = |index: usize| median(rounds.iter().map(|round| round[index]));
        print!("{:<19} native {:>6.0} steps/s", game.name, speed(0));
        for (index, (peer, ratios)) in (1..contenders.len()).zip(&mut peers) {
            let ratio = median(rounds.iter().map(|round| round[0] / round[index]));
            print!("   {peer} {:>5.0} {ratio:>5.1}x", speed(index));
            ratios.push(ratio);
        }
        println!();
    }
    for (peer, ratios) in peers {
        if let Some(least) = ratios.iter().copied().reduce(f64::min) {
            let mean = geometric_mean(ratios);
            println!("against {peer}: geometric mean {mean:.1}x, least {least:.1}x");
        }
    }
    Ok(())
}
