use crate::sandbox::Sandbox;

#[test]
fn replay_prints_ale_pys_trace_on_the_emulator_that_is_asked_for_in_this_build() {
    // ALE differs from ale-py on Seaquest.
    let traces = include_str!("../fixtures/traces.csv");
    let row = traces.lines().find(|row| row.starts_with("seaquest,18,1500,")).unwrap();
    let sandbox = Sandbox::new();
    let actions = (0..1500).map(|step| format!("{}\n", step * step / 31 % 18));
    sandbox.write("actions", actions.collect::<String>());
    let on_ale = cfg!(feature = "ale").then_some(("--emulator ale", false));
    for (flag, equal) in [("", true)].into_iter().chain(on_ale) {
        let (trace, _) = sandbox.run(&format!("replay --env Seaquest --actions actions {flag}"));
        let checksum = crc32fast::hash(trace.as_bytes()).to_string();
        assert_eq!(row.split(',').nth(3).unwrap() == checksum, equal);
    }
}

#[cfg(feature = "ale")]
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
    let emulator = if cfg!(feature = "ale") { "ale" } else { "native" };
    sandbox.run(&format!("replay --env Breakout --emulator {emulator} --actions actions")).0
}

#[test]
fn the_step_after_game_over_starts_a_new_episode_in_this_build() {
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

#[cfg(feature = "ale")]
#[test]
fn an_ale_cfg_in_the_folder_changes_nothing() {
    let (sandbox, actions) = (Sandbox::new(), "1\n2\n2\n3\n".repeat(10));
    let clean = breakout_trace(&sandbox, &actions);
    sandbox.write("ale.cfg", "frame_skip=5\nrepeat_action_probability=0.9\ncolor_averaging=true\nmax_num_frames_per_episode=9\ndisplay_screen=true\n");
    assert_eq!(breakout_trace(&sandbox, &actions), clean);
}
