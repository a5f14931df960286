//! What both emulators owe to their callers.

use super::*;
use crate::testing;

#[test]
fn the_full_action_set_leads_to_ale_pys_screen_in_colour() {
    let mut table = csv::Reader::from_path(testing::fixture("traces.csv")).unwrap();
    for row in table.records().map(Result::unwrap) {
        let rom = Rom::find(Game::named(&row[0]).unwrap(), None).unwrap();
        // ALE is slow. These have both palettes and the one smaller set.
        let ale = ["air_raid", "ms_pacman", "skiing"].contains(&&row[0]).then_some(Emulator::Ale);
        for emulator in [Emulator::Native].into_iter().chain(ale) {
            let mut console = emulator.power_on(&rom).unwrap();
            let actions = console.full_actions();
            console.reset();
            for frame in 0..300 {
                console.step(actions[frame * frame / 31 % actions.len()], true);
            }
            let mut rgb = vec![[0; 3]; console.screen_height() * SCREEN_WIDTH];
            console.read_colours(&mut rgb);
            let checksum = crc32fast::hash(rgb.as_flattened());
            assert_eq!(checksum.to_string(), &row[6], "{} on {emulator}", &row[0]);
        }
    }
}

#[test]
fn skiing_takes_actions_that_fire_for_noop() {
    let rom = Rom::find(Game::named("skiing").unwrap(), None).unwrap();
    let ram_after = |code| {
        let mut console = Emulator::Native.power_on(&rom).unwrap();
        console.reset();
        (0..50).for_each(|_| _ = console.step(Action(code), false));
        console.ram()
    };
    let [noop, right, right_fire] = [0, 3, 11].map(ram_after);
    assert!(right_fire == noop && right != noop);
}
