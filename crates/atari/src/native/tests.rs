//! Compiled code against the interpreter, saved states, and cartridges that hold any bytes.

use bytemuck::Zeroable;
use paac_testing::{Pcg64, fuzz, random_stream, shared_fixture};
use rand::RngExt;

use super::board::{Motherboard, SystemBus};
use super::cartridge::{Cartridge, LARGEST_ROM, Scheme};
use super::cpu::Cpu;
use super::properties::GameProperties;
use super::riot::Timer;
use super::tia::Tia;
use super::*;
use crate::{Rom, SCREEN_WIDTH};

/// One game for each kind of cartridge.
const CARTRIDGES: [&str; 8] = [
    "breakout",
    "ms_pacman",
    "elevator_action",
    "solaris",
    "montezuma_revenge",
    "robotank",
    "klax",
    "pitfall2",
];

fn rom(name: &str) -> Vec<u8> {
    Rom::find(Game::named(name).unwrap(), None).unwrap().bytes().into()
}

fn load(name: &str) -> NativeConsole {
    NativeConsole::load(Game::named(name).unwrap(), &rom(name), Flavor::default()).unwrap()
}

/// Plays as `make_traces.py` does for its colour checksums, but through game ends.
fn play(console: &mut NativeConsole, frames: std::ops::Range<usize>) {
    let actions = console.full_actions();
    for frame in frames {
        console.step(actions[frame * frame / 31 % actions.len()], true);
        if console.game_over() {
            console.reset();
        }
    }
}

/// Plays the start of a game from power-on. `load` would add a reset, which damage can make slow.
fn assert_compiling_changes_nothing(name: &str, rom: &[u8], frames: u8) {
    let setup = Setup::new(name, rom, GameRules::of(name).unwrap().controller);
    let (compiled, mut quick) = (Compiled::new(&setup), Chipset::new(&setup));
    let mut plain = quick.clone();
    for frame in 0..frames {
        let input = if frame / 4 == 5 { Input::Reset } else { Input::Action(frame / 4 % 18) };
        for (chipset, compiled) in [(&mut quick, compiled.as_ref()), (&mut plain, None)] {
            chipset.board.controls.hold(input, setup.controller);
            chipset.run_frame(&setup, compiled);
        }
        assert_eq!(quick.board, plain.board, "{name}, frame {frame}");
        assert!(quick.tia.write_log == plain.tia.write_log, "{name}, frame {frame}");
    }
}

#[test]
fn compiled_code_equals_the_interpreter_on_every_game() {
    for game in Game::all() {
        assert_compiling_changes_nothing(&game.name, &rom(&game.name), 150);
    }
}

#[test]
fn a_cached_reset_equals_one_that_is_played_on_every_game() {
    let mut found_in_cache = 0;
    for game in Game::all() {
        let mut cached = load(&game.name);
        let mut plain = cached.clone();
        for episode in 1..=5 {
            cached.reset();
            plain.begin_reset();
            plain.finish_reset(&mut || 0);
            assert_eq!(cached.reset_counts, plain.reset_counts, "{}", game.name);
            assert!(cached.save() == plain.save(), "{}, reset {episode}", game.name);
            for console in [&mut cached, &mut plain] {
                (0..10 * episode).for_each(|frame| _ = console.step(Action(frame % 18), true));
            }
            assert!(cached.save() == plain.save(), "{}, episode {episode}", game.name);
        }
        found_in_cache += 5 - cached.shared.resets.len();
    }
    assert!(found_in_cache > 2 * Game::all().len(), "{found_in_cache}");
}

#[test]
fn fuzzed_cartridges_play_the_same_compiled_as_interpreted() {
    for name in CARTRIDGES {
        fuzz::damage(&[rom(name)], 6, |rom| assert_compiling_changes_nothing(name, rom, 30));
    }
}

#[test]
fn fuzzed_cartridges_of_any_size_load_and_reset() {
    fuzz::damage(&[vec![], vec![0xFF; 3], vec![2; 20_000], rom("pong")], 6, |rom| {
        let pong = Game::named("pong").unwrap();
        play(&mut NativeConsole::load(pong, rom, Flavor::default()).unwrap(), 0..2);
    });
}

/// Gives any state that a frame can be in, with the program counter in the cartridge.
fn random_board(setup: &Setup, random: &mut Pcg64) -> Motherboard {
    let mut board = Motherboard { in_frame: 1, ..Motherboard::zeroed() };
    random.fill(&mut board.ram);
    random.fill(&mut board.extra_ram);
    random.fill(&mut board.controls.ports);
    board.cycle = random.random_range(0..setup.properties.overtime());
    board.controls.high_after =
        board.controls.high_after.map(|_| board.cycle + random.random_range(0..20));
    board.timer =
        Timer::new(random.random(), random.random(), random.random_range(0..=board.cycle));
    let [carry, overflow, no_interrupts] = random.random::<[bool; 3]>().map(u8::from);
    let (decimal, pc) = (random.random_ratio(1, 8).into(), random.random::<u16>() | 0x1000);
    let any = bytemuck::pod_read_unaligned(&random.random::<[u8; size_of::<Cpu>()]>());
    board.cpu = Cpu { pc, carry, overflow, decimal, no_interrupts, ..any };
    board.windows = setup.cartridge.windows_at_reset();
    for _ in 0..8 {
        setup.cartridge.touch(random.random_range(0xFE0..0xFFA), &mut board.windows);
    }
    board
}

/// Gives random bytes in which the operands often name the TIA, the RIOT and the hotspots.
fn random_program(random: &mut Pcg64) -> Vec<u8> {
    let mut program = Vec::new();
    while program.len() < LARGEST_ROM {
        let [opcode, low, high, other] = random.random();
        match random.random_range(0..8) {
            0 => program.extend([opcode, low % 4]),
            1 => program.extend([opcode, low, high % 3]),
            2 => program.extend([opcode, low | 0xE0, high | 0x1F]),
            // A read of the timer, and a branch back to it.
            3 => {
                program.extend([opcode & 0xA3 | 0x2C, low & 1 | 0x84, 2, other & 0xE0 | 0x10, 0xFB])
            }
            _ => program.push(opcode),
        }
    }
    program
}

#[test]
fn fuzzed_programs_run_the_same_compiled_as_interpreted_from_any_state() {
    let mut random = random_stream(1);
    for scheme in [
        Scheme::Fixed,
        Scheme::F8,
        Scheme::F8Sc,
        Scheme::F6,
        Scheme::E0,
        Scheme::Fe,
        Scheme::F6Sc,
        Scheme::Dpc,
    ] {
        fuzz::damage(&[random_program(&mut random)], 3, |program| {
            let setup = Setup {
                cartridge: Cartridge::new(program, scheme),
                properties: GameProperties { scheme, ..GameProperties::of("pong", 0) },
                controller: games::Controller::LeftJoystick,
            };
            let Some(compiled) = Compiled::new(&setup) else { return };
            let (mut tia, mut write_log, mut total) = (Tia::new(&setup.properties), Vec::new(), 0);
            for _ in 0..20_000 {
                let before = random_board(&setup, &mut random);
                let (mut board, mut expected, mut cpu) = (before, before, before.cpu);
                let instructions = compiled.run(&mut board, &mut write_log);
                for _ in 0..instructions {
                    cpu.step(&mut SystemBus::new(&mut expected, &mut tia, &setup));
                }
                assert_eq!(board, Motherboard { cpu, ..expected }, "{scheme:?} from {before:?}");
                assert!(write_log == tia.write_log, "{scheme:?} from {before:?}");
                write_log.clear();
                tia.reset();
                total += instructions;
            }
            assert!(total > 0 || program.len() < 100, "nothing was compiled");
        });
    }
}

/// The comparisons above would pass if nothing were compiled. On ARM, these cartridges also have
/// the furthest branches.
#[test]
fn the_largest_cartridges_of_the_longest_code_compile() {
    // As instructions and as their own operands: STA (zp),Y, SBC (zp),Y, ISB (zp),Y, LDA abs,X,
    // STA abs,X, PHP and RTS.
    for byte in [0x91, 0xF1, 0xF3, 0xBD, 0x9D, 0x08, 0x60] {
        let setup = Setup::new("klax", &[byte], games::Controller::LeftJoystick);
        assert_eq!(Compiled::new(&setup).is_some(), cfg!(jit), "{byte:#X}");
    }
}

#[test]
fn a_state_saved_in_an_unfinished_frame_goes_on_exactly() {
    // Qbert does not end its frames while Reset is held.
    let (mut original, mut restored) = (load("qbert"), load("qbert"));
    play(&mut original, 0..100);
    (0..3).for_each(|_| original.run_frame(Input::Reset));
    assert_eq!(original.chipset.board.in_frame, 1);
    restored.restore(&original.save()).unwrap();
    for frame in 0..100 {
        play(&mut original, frame..frame + 1);
        play(&mut restored, frame..frame + 1);
        assert!(original.save() == restored.save(), "frame {frame}");
    }
}

/// The file is of Elevator Action, reset once and played for 150 frames. Never replace it.
#[test]
fn a_state_in_the_first_format_opens_and_leads_to_ale_pys_screen() {
    let mut console = load("elevator_action");
    console.restore(include_bytes!("../../tests/fixtures/elevator_action.vcs1")).unwrap();
    play(&mut console, 150..300);
    let mut rgb = vec![[0; 3]; console.screen_height() * SCREEN_WIDTH];
    console.read_colours(&mut rgb);
    let traces = std::fs::read_to_string(shared_fixture("traces.csv")).unwrap();
    let row = traces.lines().find(|row| row.starts_with("elevator_action,")).unwrap();
    assert!(row.ends_with(&format!(",{}", crc32fast::hash(rgb.as_flattened()))));
}

#[test]
fn a_state_is_refused_by_another_game_and_after_any_damage() {
    let (mut pong, mut saved) = (load("pong"), load("breakout").save());
    let before = pong.save();
    assert!(pong.restore(&saved).unwrap_err().to_string().contains("another game"));
    saved[100] ^= 1;
    assert!(pong.restore(&saved).unwrap_err().to_string().contains("damaged"));
    assert!(pong.save() == before);
}

#[test]
fn fuzzed_states_with_a_right_checksum_are_refused_or_play_on() {
    for name in ["breakout", "elevator_action", "qbert"] {
        let mut console = load(name);
        (0..3).for_each(|_| console.run_frame(Input::Reset));
        let (saved, mut accepted) = (console.save(), 0);
        let (mut screen, body) = (Screen::black(PixelFormat::Grey, 210), &saved[..saved.len() - 4]);
        fuzz::damage(&[body], 1000, |body| {
            if console.restore(&[body, &crc32fast::hash(body).to_le_bytes()].concat()).is_ok() {
                accepted += 1;
                for _ in 0..3 {
                    console.refresh(&mut screen);
                    console.step(Action::FIRE, true);
                }
            }
        });
        assert!(accepted > 0);
    }
}
