use crate::sandbox::Sandbox;

#[test]
fn replay_equals_ale_py_on_the_55_games_marked_same() {
    let mut traces = csv::Reader::from_reader(&include_bytes!("../fixtures/traces.csv")[..]);
    let traces: Vec<(String, usize, usize, u32)> =
        traces.deserialize().collect::<Result<_, _>>().unwrap();
    assert_eq!(traces.len(), 55);
    let sandbox = Sandbox::new();
    for (game, actions, steps, crc) in traces {
        sandbox.write(
            "actions",
            (0..steps).map(|step| format!("{}\n", step * step / 31 % actions)).collect::<String>(),
        );
        let (trace, _) = sandbox.run(&format!("replay --env {game} --actions actions"));
        assert_eq!(
            crc32fast::hash(trace.as_bytes()),
            crc,
            "{game} differs; scripts/replay_check.py shows where"
        );
    }
}

fn breakout_trace(sandbox: &Sandbox, actions: &str) -> String {
    sandbox.write("actions", actions);
    sandbox.run("replay --env Breakout --actions actions").0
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
