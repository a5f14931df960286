use std::fs::{self, File};
use std::io::Write;

use paac_atari::{Game, Rom};

use crate::sandbox::{Sandbox, TRAIN, streams};

fn row<'a>(listing: &'a str, game: &str) -> Vec<&'a str> {
    listing.lines().find(|line| line.starts_with(game)).unwrap().split_whitespace().collect()
}

fn standard(game: &str) -> Vec<u8> {
    Rom::find(Game::named(game).unwrap(), None).unwrap().bytes().into()
}

/// A ROM of the standard one's size, with another checksum.
fn other_dump(game: &str) -> Vec<u8> {
    let mut bytes = standard(game);
    bytes[0] ^= 1;
    bytes
}

#[cfg(not(feature = "ale"))]
#[test]
fn with_nothing_installed_every_game_is_missing_and_says_how_to_get_it() {
    let sandbox = Sandbox::new();
    let run = |arguments: &str| {
        streams(sandbox.command(arguments).env("PAAC_HOME", sandbox.path("home")).output().unwrap())
    };
    assert_eq!(run("games").0.matches(" missing ").count(), 104);
    assert!(run(&format!("{TRAIN} -n 20")).1.contains("run `paac roms install`"));
}

#[cfg(feature = "ale")]
#[test]
fn with_nothing_installed_the_built_in_games_play_and_the_rest_say_how_to_get_them() {
    let sandbox = Sandbox::new();
    let run = |arguments: &str| {
        streams(sandbox.command(arguments).env("PAAC_HOME", sandbox.path("home")).output().unwrap())
    };
    let (listing, _) = run("games");
    assert_eq!(
        row(&listing, "Breakout"),
        ["Breakout", "breakout", "4", "built", "in", "native", "same"]
    );
    assert_eq!(
        row(&listing, "MsPacman"),
        ["MsPacman", "ms_pacman", "9", "missing", "native", "same"]
    );
    assert_eq!(listing.matches("built in").count(), 31);
    assert!(run(&format!("{TRAIN} -n 20")).0.contains("holds 20 steps"));
    assert!(run("train --env MsPacman -f new.ot").1.contains("run `paac roms install`"));
}

#[test]
fn install_takes_only_standard_dumps_from_a_folder_or_a_wheel_whatever_their_names() {
    let sandbox = Sandbox::new();
    let mut wheel = zip::ZipWriter::new(File::create(sandbox.path("roms.whl")).unwrap());
    for (name, rom) in [
        ("deep/Video Olympics.A26", standard("pong")),
        ("space_invaders.bin", other_dump("space_invaders")),
    ] {
        sandbox.write(&format!("mine/{name}"), &rom);
        wheel.start_file(name, Default::default()).unwrap();
        wheel.write_all(&rom).unwrap();
    }
    wheel.finish().unwrap();

    for (source, into) in [("mine", "a"), ("roms.whl", "b")] {
        assert!(
            sandbox
                .run(&format!("roms install {source} --rom-dir {into}"))
                .0
                .contains("installed 1 of the 104")
        );
        assert_eq!(fs::read(sandbox.path(into).join("pong.bin")).unwrap(), standard("pong"));
        assert_eq!(row(&sandbox.run(&format!("games --rom-dir {into}")).0, "Pong")[3], "installed");
    }
    sandbox.assert_refuses(
        "roms install mine/space_invaders.bin --rom-dir c",
        "holds no standard ROM",
    );
    sandbox.assert_refuses("roms install nowhere --rom-dir c", "does not exist");
}

#[test]
fn another_dump_is_never_played_and_never_lost_in_this_build() {
    let sandbox = Sandbox::new();
    sandbox.write("roms/space_invaders.bin", other_dump("space_invaders"));
    sandbox.write("roms/pong.bin", standard("breakout"));
    for game in ["SpaceInvaders", "Pong"] {
        sandbox.assert_refuses(
            &format!("train --env {game} --rom-dir roms"),
            &format!("is not the standard {game} ROM"),
        );
    }
    sandbox.write("good.bin", standard("pong"));
    sandbox.run("roms install good.bin --rom-dir roms");
    assert_eq!(fs::read(sandbox.path("roms/pong.bin.other-1")).unwrap(), standard("breakout"));
}

#[test]
fn ale_pys_variable_adds_a_folder_and_each_remedy_that_is_given_works() {
    let sandbox = Sandbox::new();
    sandbox.write("theirs/any name", standard("ms_pacman"));
    sandbox.write("theirs/amidar.bin", other_dump("amidar"));
    sandbox.write("spare/a", standard("amidar"));
    sandbox.write("spare/b", standard("krull"));
    let run = |arguments: &str| {
        let mut command = sandbox.command(arguments);
        command.env("PAAC_HOME", "home").env("ALE_ROMS_DIR", "theirs");
        let (stdout, stderr) = streams(command.output().unwrap());
        stdout + &stderr
    };
    let train = |game: &str| run(&format!("{TRAIN} -n 20 --env {game} -f {game}.ot"));
    assert!(train("MsPacman").contains("holds 20 steps"));
    let listing = run("games");
    let states = ["MsPacman", "Amidar", "Krull"].map(|game| row(&listing, game)[3]);
    assert_eq!(states, ["installed", "other", "missing"]);
    assert!(run("doctor").contains("amidar.bin in theirs is not the standard dump"));

    assert!(train("Krull").contains("not in theirs or home/roms; run `paac roms install`"));
    assert!(train("Amidar").contains("`paac roms install --rom-dir theirs` sets it aside"));
    run("roms install spare/b");
    run("roms install spare/a --rom-dir theirs");
    for game in ["Krull", "Amidar"] {
        assert!(train(game).contains("holds 20 steps"));
    }
}

#[test]
fn the_games_that_differ_from_ale_py_still_train() {
    let sandbox = Sandbox::new();
    let (listing, _) = sandbox.run("games");
    let games: Vec<_> = listing
        .lines()
        .filter(|line| line.ends_with("differs"))
        .map(|line| row(line, ""))
        .collect();
    assert_eq!(games.len(), 8);
    for game in games {
        sandbox.train(&format!("--env {0} -f {0}.ot -n 100", game[0]));
        assert_eq!(
            sandbox.arrays(&format!("{}.ot", game[0]), "model")["model.policy.bias"]
                .numbers
                .len()
                .to_string(),
            game[2]
        );
    }
}
