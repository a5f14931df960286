//! Emulation with preprocessing on both emulators, and on the native one without its compiler, in
//! steps a second on one thread. As in training, 32 environments take turns and reset as their
//! episodes end.
//!
//! `cargo bench --bench emulation` runs Atari-5. After `--` come other names, or `all`.

use std::time::{Duration, Instant};

use anyhow::Result;
use paac::internals::{Config, Purpose, stream};
use paac_atari::{ConsoleFactory, Emulator, Game, Rom};
use paac_env::{EnvFactory, Environment, Pcg64, Shape};
use rand::RngExt;
use serde_json::json;

mod summary;
use summary::{ATARI_5, geometric_mean};

const ENVIRONMENTS: usize = 32;
/// Many games stand still for their first seconds, which would flatter the native emulator.
/// ALE draws every frame regardless.
const WARM_UP_STEPS: usize = 100;
const DURATION: Duration = Duration::from_secs(1);

struct Slot {
    environment: Box<dyn Environment>,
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

fn steps_a_second(consoles: ConsoleFactory, rom: &Rom) -> Result<f64> {
    let emulator = consoles.emulator();
    let settings = json!({"env": rom.game().title()});
    let rules = Config::from_map(settings.as_object().unwrap())?.experiment.rules().unwrap();
    let factory = EnvFactory::Atari { consoles, rules };
    let mut slots = Vec::new();
    for index in 0..ENVIRONMENTS {
        let mut environment = factory.make()?;
        let mut random = stream(1, Purpose::Evaluation, index);
        let mut frame = vec![0; Shape::SCREEN.frame_bytes()];
        environment.reset(&mut random, &mut frame);
        slots.push(Slot { environment, random, frame });
    }
    let mut step_all = || slots.iter_mut().for_each(|slot| slot.step(rom.game()));
    if emulator == Emulator::Native {
        (0..WARM_UP_STEPS).for_each(|_| step_all());
    }
    let (start, mut steps) = (Instant::now(), 0);
    while start.elapsed() < DURATION {
        step_all();
        steps += ENVIRONMENTS;
    }
    Ok(steps as f64 / start.elapsed().as_secs_f64())
}

fn chosen_games() -> Result<Vec<&'static Game>> {
    let names: Vec<_> = std::env::args().skip(1).filter(|name| !name.starts_with('-')).collect();
    match &names[..] {
        [] => ATARI_5.into_iter().map(Game::named).collect(),
        [name] if name == "all" => Ok(Game::all().iter().collect()),
        // Cargo hands every benchmark the filters that are meant for the others.
        _ => Ok(names.iter().filter_map(|name| Game::named(name).ok()).collect()),
    }
}

fn main() -> Result<()> {
    let (mut to_interpreter, mut to_ale) = (Vec::new(), Vec::new());
    for game in chosen_games()? {
        let rom = Rom::find(game, None)?;
        let native = steps_a_second(Emulator::Native.load(&rom)?, &rom)?;
        let interpreted = steps_a_second(Emulator::Native.load(&rom)?.without_compiler(), &rom)?;
        print!("{:<19} native {native:>6.0} steps/s", game.name);
        print!("   interpreted {interpreted:>6.0} {:>5.1}x", native / interpreted);
        to_interpreter.push(native / interpreted);
        if Emulator::choose(Some(Emulator::Ale), game).is_ok() {
            let ale = steps_a_second(Emulator::Ale.load(&rom)?, &rom)?;
            print!("   ALE {ale:>5.0} {:>5.1}x", native / ale);
            to_ale.push(native / ale);
        }
        println!();
    }
    for (peer, ratios) in [("the interpreter", to_interpreter), ("ALE", to_ale)] {
        if let Some(least) = ratios.iter().copied().reduce(f64::min) {
            let mean = geometric_mean(ratios);
            println!("against {peer}: geometric mean {mean:.1}x, least {least:.1}x");
        }
    }
    Ok(())
}
