//! Emulation with preprocessing on both emulators, in steps a second on one thread. As in
//! training, 32 environments take turns and reset as their episodes end.
//!
//! `cargo bench --bench emulation` runs nine games. After `--` come other names, or `all`.

use std::time::{Duration, Instant};

use anyhow::Result;
use paac::internals::{Config, Purpose, stream};
use paac_atari::{Emulator, Game, Rom};
use paac_env::{EnvFactory, Environment, Pcg64, Shape};
use rand::RngExt;
use serde_json::json;

const USUAL_GAMES: &str = "pong breakout qbert seaquest space_invaders beam_rider ms_pacman \
                           boxing montezuma_revenge";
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

fn steps_a_second(emulator: Emulator, rom: &Rom) -> Result<f64> {
    let settings = json!({"env": rom.game().title()});
    let rules = Config::from_map(settings.as_object().unwrap())?.experiment.rules().unwrap();
    let factory = EnvFactory::Atari { consoles: emulator.load(rom)?, rules };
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
        [] => USUAL_GAMES.split(' ').map(Game::named).collect(),
        [name] if name == "all" => Ok(Game::all().iter().collect()),
        // Cargo hands every benchmark the filters that are meant for the others.
        _ => Ok(names.iter().filter_map(|name| Game::named(name).ok()).collect()),
    }
}

fn main() -> Result<()> {
    let mut ratios = Vec::new();
    for game in chosen_games()? {
        let rom = Rom::find(game, None)?;
        let native = steps_a_second(Emulator::Native, &rom)?;
        print!("{:<19} native {native:>6.0} steps/s", game.name);
        if Emulator::choose(Some(Emulator::Ale), game).is_ok() {
            let ale = steps_a_second(Emulator::Ale, &rom)?;
            print!("   ALE {ale:>5.0} steps/s {:>6.1}x", native / ale);
            ratios.push(native / ale);
        }
        println!();
    }
    if let Some(least) = ratios.iter().copied().reduce(f64::min) {
        let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
        println!("geometric mean {mean:.1}x, least {least:.1}x");
    }
    Ok(())
}
