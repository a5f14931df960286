//! The behaviour that callers rely on, on every emulator in the build.

use super::*;
use paac_testing::shared_fixture;

#[test]
fn the_full_action_set_leads_to_ale_pys_screen_in_colour() {
    let mut table = csv::Reader::from_path(shared_fixture("traces.csv")).unwrap();
    for row in table.records().map(Result::unwrap) {
        let rom = Rom::find(Game::named(&row[0]).unwrap(), None).unwrap();
        // ALE is slow, so it plays only games that cover both palettes and the one smaller set.
        let on_ale = ["air_raid", "ms_pacman", "skiing"].contains(&&row[0]);
        for emulator in Emulator::AVAILABLE.iter().filter(|&&it| it == Emulator::Native || on_ale) {
            let mut console = emulator.load(&rom).unwrap().power_on().unwrap();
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
fn a_refreshed_screen_equals_a_whole_one_in_every_format() {
    for name in ["air_raid", "ms_pacman"] {
        let rom = Rom::find(Game::named(name).unwrap(), None).unwrap();
        let mut console = Emulator::Native.load(&rom).unwrap().power_on().unwrap();
        let (height, standard) = (console.screen_height(), console.tv_standard().unwrap());
        let formats = [PixelFormat::Grey, PixelFormat::ColourNumber, PixelFormat::Rgb];
        let mut screens = formats.map(|format| Screen::black(format, height));
        let [mut grey, mut numbers] = [(); 2].map(|()| vec![0; height * SCREEN_WIDTH]);
        console.reset();
        for frame in 0..400 {
            console.step(Action::FIRE, true);
            screens.iter_mut().for_each(|screen| _ = console.refresh(screen));
            console.read_screen(&mut grey);
            console.read_colour_numbers(&mut numbers).unwrap();
            let rgb = Vec::from_iter(numbers.iter().map(|&number| standard.colour(number)));
            let expected = [&grey, &numbers, rgb.as_flattened()];
            assert!(screens.each_ref().map(Screen::bytes) == expected, "{name} at frame {frame}");
        }
    }
}

#[test]
fn skiing_takes_actions_that_fire_for_noop() {
    let rom = Rom::find(Game::named("skiing").unwrap(), None).unwrap();
    let ram_after = |code| {
        let mut console = Emulator::Native.load(&rom).unwrap().power_on().unwrap();
        console.reset();
        (0..50).for_each(|_| _ = console.step(Action(code), false));
        console.ram()
    };
    let [noop, right, right_fire] = [0, 3, 11].map(ram_after);
    assert!(right_fire == noop && right != noop);
}

#[test]
fn consoles_from_one_factory_start_alike_and_play_apart() {
    let rom = Rom::find(Game::named("breakout").unwrap(), None).unwrap();
    for &emulator in Emulator::AVAILABLE {
        let factory = emulator.load(&rom).unwrap();
        let mut first = factory.power_on().unwrap();
        let at_power_on = first.ram();
        first.reset();
        (0..50).for_each(|_| _ = first.step(Action::FIRE, false));
        assert_ne!(first.ram(), at_power_on);
        assert_eq!(
            (factory.power_on().unwrap().ram(), factory.emulator()),
            (at_power_on, emulator)
        );
    }
}

#[cfg(not(feature = "ale"))]
#[test]
fn without_ale_its_name_parses_but_is_refused_with_the_remedy() {
    let ale = <Emulator as clap::ValueEnum>::from_str("ale", false).unwrap();
    let rom = Rom::find(Game::named("pong").unwrap(), None).unwrap();
    for error in [Emulator::choose(Some(ale), rom.game()).err(), ale.load(&rom).err()] {
        assert!(error.unwrap().to_string().contains("use --emulator native, or build it with"));
    }
}
