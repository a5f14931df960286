use crate::sandbox::Sandbox;

/// A row of `traces.csv`, which `make_traces.py` explains.
#[derive(serde::Deserialize)]
struct Trace {
    game: String,
    actions: usize,
    steps: usize,
    crc32: u32,
    ale_steps: usize,
    ale_crc32: u32,
}

fn traces() -> Vec<Trace> {
    let mut table = csv::Reader::from_reader(&include_bytes!("../fixtures/traces.csv")[..]);
    table.deserialize().collect::<Result<_, _>>().unwrap()
}

fn assert_replays(trace: &Trace, emulator: &str, steps: usize, crc: u32) {
    let (sandbox, Trace { game, actions, .. }) = (Sandbox::new(), trace);
    let lines = (0..steps).map(|step| format!("{}\n", step * step / 31 % actions));
    sandbox.write("actions", lines.collect::<String>());
    let (output, _) =
        sandbox.run(&format!("replay --env {game} --emulator {emulator} --actions actions"));
    assert_eq!(
        crc32fast::hash(output.as_bytes()),
        crc,
        "{game} differs; scripts/replay_check.py shows where"
    );
}

#[test]
fn the_native_emulator_equals_ale_py_on_all_64_games() {
    assert_eq!(traces().len(), 64);
    for trace in traces() {
        assert_replays(&trace, "native", trace.steps, trace.crc32);
    }
}

#[test]
fn ale_equals_ale_py_on_the_55_games_marked_same() {
    let same: Vec<_> = traces().into_iter().filter(|trace| trace.ale_steps > 0).collect();
    assert_eq!(same.len(), 55);
    for trace in same {
        assert_replays(&trace, "ale", trace.ale_steps, trace.ale_crc32);
    }
}

#[test]
fn ale_refuses_surround_and_names_the_emulator_that_plays_it() {
    let sandbox = Sandbox::new();
    sandbox.write("actions", "0");
    sandbox.assert_refuses(
        "replay --env Surround --emulator ale --actions actions",
        "use --emulator native",
    );
}

#[test]
fn raw_frames_are_the_bytes_behind_the_checksums() {
    let sandbox = Sandbox::new();
    sandbox.write("actions", "1\n17\n");
    let command = "replay --env Breakout --actions actions --full-action-space";
    let raw = sandbox.command(&format!("{command} --raw")).output().unwrap().stdout;
    let frames: Vec<_> = raw.chunks(128 + 210 * 160).collect();
    assert_eq!(frames.len(), 8);
    let [ram, screen] = [&frames[7][..128], &frames[7][128..]].map(crc32fast::hash);
    assert!(sandbox.run(command).0.ends_with(&format!("2,17,0,5,0,{ram:08x},{screen:08x}\n")));
    sandbox.assert_refuses("replay --env Breakout --actions actions", "0 to 3");
}

fn breakout_trace(sandbox: &Sandbox, actions: &str) -> String {
    sandbox.write("actions", actions);
    sandbox.run("replay --env Breakout --emulator ale --actions actions").0
}

#[test]
fn the_step_after_game_over_starts_a_new_game() {
    let trace = breakout_trace(&Sandbox::new(), &"1\n".repeat(200));
    let mut from_game_over =
        trace.lines().map(|row| row.split(',').collect::<Vec<_>>()).skip_while(|row| row[4] != "1");
    assert_eq!(from_game_over.next().unwrap()[3], "0");
    assert_eq!(from_game_over.next().unwrap()[3..5], ["5", "0"]);
}

#[test]
fn an_action_file_reads_the_same_however_an_editor_saved_it() {
    let sandbox = Sandbox::new();
    let clean = breakout_trace(&sandbox, "1\n2\n3\n");
    assert_eq!(clean.lines().count(), 4);
    for saved in ["\u{feff}1\r\n2\r\n3", "\n1 \n\n\t2\n3\n\n", "1\r2\r3\r"] {
        assert_eq!(breakout_trace(&sandbox, saved), clean);
    }
}

#[test]
fn an_ale_cfg_in_the_folder_changes_nothing() {
    let (sandbox, actions) = (Sandbox::new(), "1\n2\n2\n3\n".repeat(10));
    let clean = breakout_trace(&sandbox, &actions);
    sandbox.write("ale.cfg", "frame_skip=5\nrepeat_action_probability=0.9\ncolor_averaging=true\nmax_num_frames_per_episode=9\ndisplay_screen=true\n");
    assert_eq!(breakout_trace(&sandbox, &actions), clean);
}
