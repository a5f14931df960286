//! A trace of the bare console under given actions, to compare emulators byte for byte.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use paac_atari::{Action, Console, Game, SCREEN_WIDTH};

use crate::text;

const FRAMES_PER_STEP: usize = 4;
const LIMIT_MB: u64 = 256;

/// Reads one index into `set` a line.
pub fn read_actions(path: &Path, game: &Game, set: &[Action]) -> Result<Vec<u8>> {
    let rule =
        format!("write one of {}'s actions, 0 to {}, on each line", game.title(), set.len() - 1);
    let text = text::read(path, LIMIT_MB).map_err(|error| {
        anyhow!("cannot read {}: {error}; in that file, {rule}", path.display())
    })?;
    let lines = (1..)
        .zip(text.lines())
        .flat_map(|(number, line)| line.split('\r').map(move |line| (number, line.trim())));
    let parse = |(number, line): (usize, &str)| {
        let action = line.parse::<u8>().ok().filter(|&action| usize::from(action) < set.len());
        action.with_context(|| {
            let start: String = line.chars().take(40).collect();
            format!("{} line {number}: {start:?} is not an action; {rule}", path.display())
        })
    };
    lines.filter(|(_, line)| !line.is_empty()).map(parse).collect()
}

/// A line of checksums for each step.
pub fn trace(
    console: &mut dyn Console,
    set: &[Action],
    actions: &[u8],
    out: &mut impl Write,
) -> Result<()> {
    let mut screen = vec![0; console.screen_height() * SCREEN_WIDTH];
    console.reset();
    writeln!(out, "step,action,reward,lives,game_over,ram_crc32,screen_crc32")?;
    for (step, &index) in (1u64..).zip(actions) {
        if console.game_over() {
            console.reset();
        }
        let action = set[usize::from(index)];
        let reward: i32 =
            (1..=FRAMES_PER_STEP).map(|frame| console.step(action, frame == FRAMES_PER_STEP)).sum();
        console.read_screen(&mut screen);
        let (lives, game_over) = (console.lives(), console.game_over());
        let (ram, screen) = (crc32fast::hash(&console.ram()), crc32fast::hash(&screen));
        writeln!(
            out,
            "{step},{index},{reward},{lives},{},{ram:08x},{screen:08x}",
            u8::from(game_over)
        )?;
    }
    Ok(out.flush()?)
}

/// The bytes of the RAM and of the grey screen after each frame.
pub fn dump(
    console: &mut dyn Console,
    set: &[Action],
    actions: &[u8],
    out: &mut impl Write,
) -> Result<()> {
    let mut screen = vec![0; console.screen_height() * SCREEN_WIDTH];
    console.reset();
    for &index in actions {
        if console.game_over() {
            console.reset();
        }
        for _ in 0..FRAMES_PER_STEP {
            console.step(set[usize::from(index)], true);
            console.read_screen(&mut screen);
            out.write_all(&console.ram())?;
            out.write_all(&screen)?;
        }
    }
    Ok(out.flush()?)
}

#[cfg(test)]
mod tests {
    use paac_atari::{Emulator, Flavor, Rom};

    use super::*;
    use crate::testing;

    /// A row of `traces.csv`, which `make_traces.py` explains.
    #[derive(serde::Deserialize)]
    struct Expected {
        game: String,
        steps: usize,
        crc32: u32,
        #[cfg(feature = "ale")]
        ale_steps: usize,
        #[cfg(feature = "ale")]
        ale_crc32: u32,
    }

    fn expected() -> Vec<Expected> {
        let mut table = csv::Reader::from_path(testing::fixture("traces.csv")).unwrap();
        table.deserialize().collect::<Result<_, _>>().unwrap()
    }

    fn assert_trace(emulator: Emulator, (game, flavor): (&str, Flavor), steps: usize, crc32: u32) {
        let rom = Rom::find(Game::named(game).unwrap(), None).unwrap();
        let (mut console, mut text) =
            (emulator.load_flavor(&rom, flavor).unwrap().power_on().unwrap(), Vec::new());
        let set = console.actions().to_vec();
        let actions: Vec<_> = (0..steps).map(|step| (step * step / 31 % set.len()) as u8).collect();
        trace(&mut *console, &set, &actions, &mut text).unwrap();
        assert_eq!(
            crc32fast::hash(&text),
            crc32,
            "{game} differs in {flavor:?}; `scripts/check replay` shows where"
        );
    }

    #[test]
    fn fuzzed_action_files_give_the_games_actions_or_one_line_of_error() {
        let (game, mut file) =
            (Game::named("pong").unwrap(), tempfile::NamedTempFile::new().unwrap());
        let (set, text) = (game.action_set(false), "\u{feff}0\r\n5\r\n\r\n 3\r\n");
        let wide = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        paac_testing::fuzz::damage(
            &[Vec::from(text), wide, Vec::from("1\n2\n4\n")],
            2000,
            |bytes| {
                paac_testing::overwrite(&mut file, bytes);
                match read_actions(file.path(), game, &set) {
                    Ok(actions) => assert!(actions.iter().all(|&action| action < 6)),
                    Err(error) => assert!(!error.to_string().contains(['\n', '\r']), "{error}"),
                }
            },
        );
    }

    #[test]
    fn the_native_emulator_equals_ale_py_on_all_104_games() {
        assert_eq!(expected().len(), 104);
        for row in expected() {
            assert_trace(Emulator::Native, (&row.game, Flavor::default()), row.steps, row.crc32);
        }
    }

    #[test]
    fn the_native_emulator_equals_ale_py_in_other_modes_and_difficulties() {
        let mut table = csv::Reader::from_path(testing::fixture("flavors.csv")).unwrap();
        let rows: Vec<(String, _, _, _, _)> = table.deserialize().map(Result::unwrap).collect();
        assert!(rows.len() > 100);
        for (game, mode, difficulty, steps, crc32) in rows {
            assert_trace(Emulator::Native, (&game, Flavor { mode, difficulty }), steps, crc32);
        }
    }

    #[cfg(feature = "ale")]
    #[test]
    fn ale_equals_ale_py_on_the_55_games_marked_same() {
        let same: Vec<_> = expected().into_iter().filter(|row| row.ale_steps > 0).collect();
        assert_eq!(same.len(), 55);
        for row in same {
            assert_trace(
                Emulator::Ale,
                (&row.game, Flavor::default()),
                row.ale_steps,
                row.ale_crc32,
            );
        }
    }
}
