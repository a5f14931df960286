//! A trace of the bare console under given actions, to compare emulators byte for byte.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, anyhow};

use crate::emulator::{Action, Console, Game, SCREEN_WIDTH};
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
        if game_over {
            console.reset();
        }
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
        for _ in 0..FRAMES_PER_STEP {
            console.step(set[usize::from(index)], true);
            console.read_screen(&mut screen);
            out.write_all(&console.ram())?;
            out.write_all(&screen)?;
        }
        if console.game_over() {
            console.reset();
        }
    }
    Ok(out.flush()?)
}
