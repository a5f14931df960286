//! Each gets one line with its remedy, and changes no file.

use crate::sandbox::{Sandbox, TRAIN};

#[test]
fn bad_flags_are_refused_with_the_remedy_in_this_build() {
    let sandbox = Sandbox::new();
    sandbox.write("file", "");
    sandbox.write("typo.json", r#"{"gama": 0.9}"#);
    sandbox.write("huge.json", vec![b' '; 2 << 20]);
    for (flags, remedy) in [
        ("--env Brekout", "did you mean Breakout?"),
        ("--env Pong-v7", "ALE/Pong-v5"),
        ("--gamma 1.5", "from 0.0 to 1.0"),
        ("--lr -1", "from 0.0 to 100.0"),
        ("--lr nan", "from 0.0 to 100.0"),
        ("--beta1 1", "below 1"),
        ("--clip 0", "above 0"),
        ("-e 0", "from 1 to"),
        ("-w 0", "from 1 to"),
        ("-t 2.5", "whole number"),
        ("-e 65536 -t 65536", "lower --environments"),
        ("--steps many", "whole number"),
        ("--arch resnet", "nature, nips"),
        ("--device cuda:99", "--device"),
        ("--device gpu", "cuda:N"),
        ("--time 1:30", "such as 45s, 10m or 1.5h"),
        ("--channels 16,20", "multiples of 16"),
        ("--channels 16,16,16,16,16,16,16", "list 1 to 6"),
        ("--hidden 100", "try 128"),
        ("--env CartPole-v1 --arch mlp --channels 16", "does not use --channels"),
        ("--no-cuda --device cuda", "keep one"),
        ("--backend native --device cuda", "only on a CPU"),
        ("--fresh --resume", "cannot be used with"),
        ("--keep-step 0", "from 1 to"),
        ("--use-adam --optimizer rmsprop", "keep one"),
        ("--min-starting-point 5 --max-starting-point 2", "swap them"),
        ("--experiment-name ../escape", "plain name"),
        ("--config papr", "paac-pytorch, paper"),
        ("--config typo.json", "did you mean gamma?"),
        ("--config huge.json", "limit of 1 MB"),
        ("--rom-dir nowhere", "not a folder"),
        ("-f folder/", "name a file"),
        ("-f ...ot", "name a file"),
        ("-f file/paac.ot", "choose another --checkpoint"),
        ("--gama 0.9", "'--gamma'"),
    ] {
        sandbox.assert_refuses(&format!("train -n 1 {flags}"), remedy);
    }
    sandbox.assert_refuses("eval", "paac train");
    sandbox.assert_refuses("eval --episodes 0", "from 1 to");
    sandbox.assert_refuses("replay --env Pong", "--actions");
}

#[cfg(feature = "torch")]
#[test]
fn a_missing_gpu_is_refused() {
    let output = Sandbox::new()
        .command("train --device cuda")
        .env("CUDA_VISIBLE_DEVICES", "")
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(
        String::from_utf8_lossy(&output.stderr)
            .contains("no CUDA GPU is available; use --device cpu")
    );
}

#[test]
fn a_checkpoint_cannot_play_another_game_or_other_observations() {
    let sandbox = Sandbox::trained("-n 20");
    sandbox.assert_refuses("eval --env Pong", "trained on BreakoutNoFrameskip-v4");
    sandbox.assert_refuses("eval --env ALE/Breakout-ram-v5", "leave out --env");
}

#[test]
fn a_file_that_is_no_whole_checkpoint_is_neither_read_nor_overwritten() {
    let sandbox = Sandbox::trained("-n 20");
    let mut bytes = std::fs::read(sandbox.path("paac.ot")).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    for (contents, cause) in [
        (&[][..], "empty"),
        (b"my thesis", "not a checkpoint"),
        (&bytes[..middle], "cut short"),
        (&bytes, "damaged"),
    ] {
        sandbox.write("paac.ot", contents);
        sandbox.assert_refuses("eval", cause);
        sandbox.assert_refuses(&format!("{TRAIN} -n 40"), cause);
    }
}

#[test]
fn a_bad_action_is_refused_by_its_line() {
    let sandbox = Sandbox::new();
    for bad in ["4", "-1", "FIRE", "1,2"] {
        sandbox.write("actions", format!("0\n\n{bad}\n"));
        sandbox.assert_refuses("replay --env Breakout --actions actions", "line 3");
    }
}
