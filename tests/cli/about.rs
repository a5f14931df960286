//! The commands that describe a checkpoint, the machine and paac itself.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, last_line_as_json, streams};

#[test]
fn info_describes_a_checkpoint_and_gives_the_command_that_resumes_it() {
    let sandbox = Sandbox::trained("-n 40 --env ALE/Pong-v5 -f 'my agent.ot'");
    let info = sandbox.json("info 'my agent.ot'");
    // 4*8*8*16 + 16*4*4*32 + 32*9*9*256 + 256*7 weights, and 16 + 32 + 256 + 7 biases.
    assert_eq!(
        json!([info["parameters"], info["actions"], info["progress"]["steps"]]),
        json!([677_943, 6, 40])
    );
    assert_eq!(info["protocol"]["sticky_probability"], 0.25);

    let (text, _) = sandbox.run("info 'my agent.ot'");
    assert!(text.contains("nips, 677,943 parameters") && text.contains("40 of 40 steps"), "{text}");
    let command = text.lines().last().unwrap().split_once("paac ").unwrap().1;
    assert!(sandbox.run(command).1.contains("my agent.ot has had its 40 steps"));
    sandbox.assert_refuses("info 'runs/my agent/games.csv'", "it is not a checkpoint");
}

fn doctor(sandbox: &Sandbox, check: &str, simd: &str) -> (Option<i32>, Value) {
    let output =
        sandbox.command("doctor --json --rom-dir roms").env("PAAC_SIMD", simd).output().unwrap();
    let (status, report) = (output.status.code(), last_line_as_json(&streams(output).0));
    (
        status,
        report["checks"]
            .as_array()
            .unwrap()
            .iter()
            .find(|found| found["name"] == check)
            .unwrap()
            .clone(),
    )
}

#[test]
fn doctor_gives_a_remedy_for_what_is_missing_and_fails_for_what_is_wrong_in_this_build() {
    let sandbox = Sandbox::new();
    sandbox.write("roms/notes.txt", "");
    let (status, libtorch) = doctor(&sandbox, "libtorch", "");
    if cfg!(feature = "torch") {
        assert_eq!((status, &libtorch["status"]), (Some(0), &json!("ok")));
        let folder = libtorch["detail"].as_str().unwrap().strip_prefix("2.11 in ").unwrap();
        assert!(std::path::Path::new(folder).join("libtorch_cpu.so").exists());
    } else {
        assert_eq!((status, &libtorch["status"]), (Some(0), &json!("note")));
        assert!(libtorch["remedy"].as_str().unwrap().contains("--features torch"));
    }

    let (_, roms) = doctor(&sandbox, "ROMs", "");
    let built_in = if cfg!(feature = "ale") { 31 } else { 0 };
    assert_eq!(roms["detail"], format!("{built_in} of 104 games, built in or in roms"));
    assert_eq!(roms["remedy"], "run `paac roms install --rom-dir roms`");
    assert_eq!(doctor(&sandbox, "vector level", "portable").1["status"], "note");
    let (status, level) = doctor(&sandbox, "vector level", "sse9");
    assert_eq!((status, &level["status"]), (Some(1), &json!("problem")));

    sandbox.write("roms/pong.bin", "not Pong");
    let (status, roms) = doctor(&sandbox, "ROMs", "");
    assert_eq!(
        (status, &roms["detail"]),
        (Some(1), &json!("pong.bin in roms is not the standard dump"))
    );
}

#[test]
fn bash_completes_commands_flags_and_values() {
    let sandbox = Sandbox::new();
    sandbox.write("paac.bash", sandbox.run("completions bash").0);
    for (typed, completed) in [
        ("paac sw", "sweep"),
        ("paac train --t-m", "--t-max"),
        ("paac report --format ma", "markdown"),
    ] {
        let script = format!(
            r#"source paac.bash; COMP_WORDS=({typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _paac paac "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[@]}}""#
        );
        let mut bash = std::process::Command::new("bash");
        let output = bash.args(["-c", &script]).current_dir(sandbox.path("")).output().unwrap();
        assert_eq!(streams(output).0.trim(), completed);
    }
}

#[test]
fn the_help_says_what_each_algorithm_and_recipe_is_for() {
    let sandbox = Sandbox::new();
    let (help, _) = sandbox.run("train --help");
    let listed = |flag: &str, before: &str| {
        let error = sandbox.refusal(&format!("train {flag} unknown"));
        let names = error.split_once(before).unwrap().1.split([']', '\n']).next().unwrap();
        Vec::from_iter(names.split(", ").map(String::from))
    };
    for (flag, before) in [("--algo", "possible values: "), ("--config", "one of ")] {
        let list =
            help.split_once(&format!("for {flag}:\n")).unwrap().1.split("\n\n").next().unwrap();
        let lines = list.lines().filter(|line| !line.starts_with("   "));
        let lines = Vec::from_iter(lines.map(|line| line.trim().split_once("  ").unwrap()));
        assert_eq!(Vec::from_iter(lines.iter().map(|it| it.0)), listed(flag, before));
        assert!(lines.iter().all(|(_, purpose)| purpose.trim().len() > 10), "{list}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_terminal_gets_the_words_that_a_pipe_gets_in_lines_of_its_width() {
    let sandbox = Sandbox::new();
    sandbox.make_run("a", json!({"env": "Pong"}), &[1.0]);
    for words in ["train --config unknown", "plot -o a.svg", "report"] {
        let (stdout, stderr) = streams(sandbox.command(words).output().unwrap());
        // util-linux's `script` runs a command on a terminal of its own.
        let line = format!("stty rows 24 cols 50; '{}' {words}", env!("CARGO_BIN_EXE_paac"));
        let mut script = std::process::Command::new("script");
        let script = script.args(["-qc", &line, "/dev/null"]).current_dir(sandbox.path(""));
        let (piped, shown) = (stderr + &stdout, streams(script.output().unwrap()).0);
        let widest = |text: &str| text.lines().map(|line| line.chars().count()).max().unwrap();
        assert!(widest(&piped) > 50 && widest(&shown) <= 50, "{shown}");
        assert!(piped.split_whitespace().eq(shown.split_whitespace()), "{shown}");
    }
}
