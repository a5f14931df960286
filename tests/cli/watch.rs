//! `scripts/check page` tries the page itself in a browser.

use std::fs;
use std::io::{self, BufRead, BufReader};
use std::net::TcpListener;
use std::process::Stdio;

use base64::Engine;
use serde_json::{Value, json};

use crate::page::Page;
use crate::sandbox::{Sandbox, TASK, streams};

const CART_POLE: &str = "train --env CartPole-v1 -n 20 -w 1 --device cpu";

fn picture(url: &Value) -> image::RgbImage {
    let png =
        base64::prelude::BASE64_STANDARD.decode(url.as_str().unwrap().split_once(',').unwrap().1);
    image::load_from_memory(&png.unwrap()).unwrap().into_rgb8()
}

#[test]
fn the_page_is_told_each_step_of_the_games_that_eval_plays() {
    let sandbox = Sandbox::trained("-n 20 --frame-limit 80 --max-starting-point 0");
    let mut page = Page::open(&sandbox, "eval --render --episodes 2");
    page.ask("POST /play");
    let snapshots = page.until(|snapshot| snapshot["is_over"] == true && snapshot["episode"] == 2);
    assert!(page.server.wait().unwrap().success());

    let (debug, _) = sandbox.run("eval --episodes 2 --debug --device cpu");
    assert_eq!(snapshots.len(), 2 * 21);
    for snapshot in snapshots.iter().filter(|snapshot| snapshot["is_over"] == false) {
        let place = format!(
            "game {} step {}:",
            snapshot["episode"],
            snapshot["step"].as_u64().unwrap() + 1
        );
        let line = debug.lines().find(|line| line.starts_with(&place)).unwrap();
        let chances: Vec<f32> = serde_json::from_value(snapshot["probabilities"].clone()).unwrap();
        let action =
            snapshot["action_names"][snapshot["action"].as_u64().unwrap() as usize].as_str();
        let thoughts =
            format!("policy {chances:.3?} value {:.3} ", snapshot["value"].as_f64().unwrap());
        assert!(line.contains(&thoughts) && line.ends_with(action.unwrap()), "{line}: {thoughts}");
    }
    let [before, last] = [19, 20].map(|step| picture(&snapshots[step]["observation"]).into_raw());
    let frame = last.len() / 4;
    assert!(
        last != before && last[..3 * frame] == before[frame..],
        "the stack moves on at the end"
    );
    let screens = picture(&snapshots[1]["screens"]);
    assert_eq!(json!([snapshots[1]["seconds"], screens.height()]), json!([4.0 / 60.0, 4 * 210]));
    assert_eq!(screens.get_pixel(80, 59).0, [200, 72, 72], "the top row of bricks, as in ale-py");
    assert_eq!(picture(&snapshots[1]["observation"]).dimensions(), (84, 4 * 84));
}

#[test]
fn a_paused_game_moves_only_by_single_steps() {
    let sandbox = Sandbox::trained("-n 20");
    let mut page = Page::open(&sandbox, "watch");
    page.until(|snapshot| snapshot["step"] == 0);
    for step in 1..3 {
        page.ask("POST /step");
        assert_eq!(page.until(|snapshot| snapshot["step"] == step).len(), 1);
        assert!(page.news().is_empty());
    }
}

#[test]
fn a_checkpoint_is_followed_as_it_trains_and_when_another_takes_its_place() {
    let sandbox = Sandbox::trained("-n 20 --env Pong");
    let mut page = Page::open(&sandbox, "watch");
    sandbox.train("-n 40 --env Pong");
    page.ask("POST /play");
    let snapshots = page.until(|snapshot| snapshot["trained_steps"] == 40);
    assert_eq!(snapshots.last().unwrap()["step"], snapshots.len() - 1, "the game goes on");
    assert_eq!(page.warning, None);

    let mut goes_on_saying = |words: &str| {
        let is_said = |_| {
            page.news();
            page.warning.as_ref().is_some_and(|warning| warning.contains(words))
        };
        assert!((0..200).any(is_said), "{:?}", page.warning);
        page.until(|snapshot| snapshot["trained_steps"] == 40);
    };
    sandbox.write("paac.ot", "damaged");
    goes_on_saying("the agent stays as it was: cannot read paac.ot");
    fs::remove_file(sandbox.path("paac.ot")).unwrap();
    goes_on_saying("paac.ot is gone");
    sandbox.run("train --env CartPole-v1 -n 20 --fresh");
    let snapshots = page.until(|snapshot| snapshot["env"] == "CartPole-v1");
    assert_eq!(snapshots.last().unwrap()["observation"].as_array().unwrap().len(), 4);
    assert_eq!(page.warning, None);
}

#[test]
fn a_save_that_does_not_continue_the_watched_agent_starts_anew() {
    let sandbox = Sandbox::new();
    let train = |flags: &str| sandbox.run(&format!("{TASK} {flags}"));
    train("-n 64");
    sandbox.copy("paac.ot", "older.ot");
    sandbox.run("export -o first.ot");
    train("-n 128");
    sandbox.run("export -o second.ot");
    let mut page = Page::open(&sandbox, "watch");
    page.ask("POST /play");
    page.until(|snapshot| snapshot["mean_score"].is_number());
    page.ask("POST /pause");

    let mut agents = 1..;
    let mut starts_anew = |trained_steps: Value| {
        let agent = agents.next();
        let first = page.until(|snapshot| snapshot["agent"] == json!(agent)).pop().unwrap();
        let shown = ["trained_steps", "episode", "step", "mean_score"].map(|key| &first[key]);
        assert_eq!(json!(shown), json!([trained_steps, 1, 0, null]));
    };
    sandbox.rename("older.ot", "paac.ot");
    starts_anew(json!(64));
    train("-n 128 --fresh");
    starts_anew(json!(128));
    // An exported agent belongs to no run, and is known by its weights.
    for exported in ["first.ot", "second.ot"] {
        sandbox.rename(exported, "paac.ot");
        starts_anew(Value::Null);
    }
}

#[test]
fn a_checkpoint_whose_run_has_yet_to_start_is_waited_for() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("watch -f x.ot --port 0 --device cpu");
    let mut server = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let note = BufReader::new(server.stderr.as_mut().unwrap()).lines().next();
    assert_eq!(note.unwrap().unwrap(), "waiting for a run to save x.ot");
    sandbox.run(&format!("{CART_POLE} -f x.ot"));
    assert_eq!(Page::of(server).until(|_| true)[0]["env"], "CartPole-v1");
}

#[test]
fn an_episode_ends_on_the_fallen_pole_and_on_a_mean_that_includes_it() {
    let sandbox = Sandbox::new();
    sandbox.run(CART_POLE);
    let scores = sandbox.json("eval --episodes 2 --use-max")["scores"].take();
    let [first, second]: [f64; 2] = serde_json::from_value(scores).unwrap();
    assert_ne!(first, second);

    let mut page = Page::open(&sandbox, "watch --episodes 2 --use-max");
    page.ask("POST /play");
    let snapshots = page.until(|snapshot| snapshot["is_over"] == true && snapshot["episode"] == 2);
    let ends = Vec::from_iter(snapshots.iter().filter(|snapshot| snapshot["is_over"] == true));
    assert_eq!(
        json!([ends[0]["mean_score"], ends[1]["mean_score"], ends[1]["episodes"]]),
        json!([first, first.midpoint(second), 2])
    );
    for snapshot in &snapshots {
        // Gymnasium ends CartPole once the pole leans by more than 12 degrees.
        let degrees = snapshot["observation"][2].as_f64().unwrap().to_degrees();
        assert_eq!(snapshot["is_over"], degrees.abs() > 12.0, "{snapshot}");
        assert_eq!(
            snapshot["is_over"],
            snapshot["action"].is_null() && snapshot["value"].is_null()
        );
    }
}

#[test]
fn only_the_pages_own_requests_on_loopback_are_answered() {
    let sandbox = Sandbox::trained("-n 20");
    let page = Page::open(&sandbox, "watch");
    assert!(page.address.starts_with("127.0.0.1:"));
    for (request, headers, status) in [
        ("GET /TOKEN/", "Host: localhost:9999", "200"),
        ("GET /TOKEN", "Host: localhost:9999", "302"),
        ("POST /TOKEN/pause", "Host: localhost:9999\r\nOrigin: http://localhost:9999", "200"),
        ("POST /TOKEN/pause", "Host: localhost:9999\r\nOrigin: http://other.example", "403"),
        ("GET /TOKEN/news", "Host: other.example", "403"),
        ("GET /TOKEN/paac.ot", "Host: localhost", "404"),
        ("GET /TOKEN/play", "Host: localhost", "404"),
    ] {
        let request = request.replace("TOKEN", &page.token);
        assert!(
            page.ask_as(&request, headers).starts_with(&format!("HTTP/1.1 {status}")),
            "{request} {headers}"
        );
    }
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    sandbox.assert_refuses(
        &format!("watch --port {}", taken.local_addr().unwrap().port()),
        "choose another --port",
    );
    sandbox.write("notes.ot", "no checkpoint");
    sandbox.assert_refuses("watch -f notes.ot", "cannot read notes.ot");
}

#[test]
fn without_its_own_token_nothing_is_shown_or_steered() {
    let sandbox = Sandbox::new();
    sandbox.run(CART_POLE);
    let [mut page, other] = ["watch", "watch"].map(|command| Page::open(&sandbox, command));
    assert!(page.token.len() == 32 && page.token != other.token);
    for token in ["", "/", &format!("/{}", other.token), &format!("/{}", &page.token[..31])] {
        for request in ["GET /", "GET /news", "POST /pause", "POST /step", "POST /play"] {
            let request = request.replacen('/', &format!("{token}/"), 1);
            let answer = page.ask_as(&request, "Host: localhost");
            assert!(answer.starts_with("HTTP/1.1 403"), "{request}: {answer}");
            assert!(answer.contains("open the whole address") && !answer.contains(&page.token));
        }
    }
    page.until(|snapshot| snapshot["step"] == 0);
    assert!(page.news().is_empty(), "it is still paused");
}

/// Plays `game.gif` to its end. Gives the pixels that are then shown, and the time in hundredths of a second.
fn last_picture(sandbox: &Sandbox, [width, height]: [u16; 2]) -> (Vec<[u8; 4]>, u16) {
    let mut options = gif::DecodeOptions::new();
    options.set_color_output(gif::ColorOutput::RGBA);
    let decoder =
        options.read_info(std::fs::File::open(sandbox.path("game.gif")).unwrap()).unwrap();
    assert_eq!((decoder.width(), decoder.height()), (width, height));
    let (mut shown, mut hundredths) = (vec![[0; 4]; usize::from(width) * usize::from(height)], 0);
    for frame in decoder.into_iter().map(Result::unwrap) {
        let places = shown[usize::from(frame.top) * usize::from(width)..]
            .iter_mut()
            .zip(frame.buffer.as_chunks().0);
        places.filter(|(_, pixel)| pixel[3] > 0).for_each(|(place, pixel)| *place = *pixel);
        hundredths += frame.delay;
    }
    (shown, hundredths)
}

#[test]
fn a_gif_shows_the_first_game_in_colour_at_true_speed() {
    let sandbox =
        Sandbox::trained("-n 20 --frame-limit 599 --max-starting-point 0 --env SpaceInvaders");
    let summary = sandbox.json("eval --episodes 2 --record game.gif");
    let (_, notes) = sandbox.run("eval --episodes 1 --record game.gif");
    assert!(
        notes.contains(&format!("scores {}", summary["scores"][0].as_f64().unwrap())),
        "{notes}"
    );

    let (shown, hundredths) = last_picture(&sandbox, [320, 420]);
    assert_eq!(hundredths, 1000, "600 frames");

    // The patches add up to the blend of the game's last two frames.
    let mut page = Page::open(&sandbox, "watch");
    (0..150).for_each(|_| drop(page.ask("POST /step")));
    let screens =
        picture(&page.until(|snapshot| snapshot["is_over"] == true).pop().unwrap()["screens"]);
    for (at, pixel) in (0..).zip(shown) {
        let [a, b] = [1, 2].map(|frame| screens.get_pixel(at % 320 / 2, 210 * frame + at / 640).0);
        assert_eq!(pixel[..3], [0, 1, 2].map(|channel| a[channel].midpoint(b[channel])));
    }
}

#[test]
fn a_stalled_episode_is_marked_wherever_it_is_shown_or_recorded() {
    // Nobody scores within 40 frames. Random play is published as -20.7 in Pong, and 0 in Freeway.
    for (game, words) in [("Pong", "0 (stalled; strictly -20.7)"), ("Freeway", "0 (stalled)")] {
        let sandbox = Sandbox::trained(&format!("-n 20 --env {game} --max-starting-point 0"));
        let flags = "--episodes 1 --frame-limit 40";
        let (_, notes) = sandbox.run(&format!("eval {flags} --record game.gif"));
        assert!(notes.contains(&format!("an episode that scores {words}\n")), "{notes}");
        sandbox.run(&format!("eval {flags} --record game-v0"));
        assert!(sandbox.read("game-v0/data/0/metadata.json").contains(r#""stalled":true"#));

        let mut page = Page::open(&sandbox, &format!("watch {flags}"));
        page.ask("POST /play");
        let snapshots = page.until(|snapshot| snapshot["is_over"] == true);
        assert!(snapshots.iter().all(|snapshot| snapshot["is_stalled"] == snapshot["is_over"]));
        let printed = io::read_to_string(page.server.stdout.take().unwrap()).unwrap();
        assert_eq!(printed, format!("game 1: {words}\n"));
    }
}

#[test]
fn a_recording_that_cannot_be_made_is_refused() {
    let sandbox = Sandbox::trained("-n 20 --frame-limit 100");
    let output = sandbox.command("eval --record game.mp4").env("PATH", "").output().unwrap();
    assert!(streams(output).1.contains("MP4 needs ffmpeg") && !sandbox.path("game.mp4").exists());
    sandbox.assert_refuses("eval --record game.avi", "ends in .gif or .mp4");
    sandbox.assert_refuses("eval --record paac.ot/game.gif", "cannot write paac.ot/game.gif");
    sandbox.run("train --env CartPole-v1 -n 20 -f pole.ot");
    sandbox.assert_refuses("watch -f pole.ot --sticky-probability 0.5", "has no sticky actions");
    if cfg!(feature = "examples") {
        sandbox.run("train --env Corridor-v0 -n 20 -f corridor.ot");
        sandbox.assert_refuses("eval -f corridor.ot --record game.gif", "has no screen");
    }
}

#[test]
fn a_control_task_is_recorded_as_the_page_draws_it_at_gymnasiums_rate() {
    for (task, frames_per_second) in [("CartPole", 50), ("MountainCar", 30), ("Acrobot", 15)] {
        let sandbox = Sandbox::new();
        sandbox.run(&format!("train --env {task} -n 20 -w 1 --device cpu"));
        let steps = sandbox.json("eval --episodes 1 --record game.gif")["steps"].as_u64().unwrap();
        let (shown, hundredths) = last_picture(&sandbox, [400, 400]);

        let mut page = Page::open(&sandbox, "watch");
        (0..steps).for_each(|_| drop(page.ask("POST /step")));
        let last = page.until(|snapshot| snapshot["is_over"] == true).pop().unwrap();
        assert_eq!(u64::from(hundredths), 100 * (steps + 1) / frames_per_second, "{task}");

        // The last line is what moves: the pole, the car, or the lower link.
        let line = last["scene"].as_array().unwrap().last().unwrap();
        let [from, to]: [[f64; 2]; 2] = serde_json::from_value(line["points"].clone()).unwrap();
        let pixel = |across: f64| (200.0 * (1.0 + across)) as usize;
        let (x, y) = (from[0].midpoint(to[0]), from[1].midpoint(to[1]));
        assert_eq!(json!(shown[400 * pixel(-y) + pixel(x)][..3]), line["colour"], "{task}");
        let seen = |at: usize| last["observation"][at].as_f64().unwrap();
        let (drawn, observed) = match task {
            "CartPole" => ((to[0] - from[0]).atan2(to[1] - from[1]), seen(2)),
            // The picture shows 0.95 either side of the position -0.3.
            "MountainCar" => (0.95 * x - 0.3, seen(0)),
            // The sine of the sum of the two joints' angles.
            _ => ((to[0] - from[0]) / 0.45, seen(1) * seen(2) + seen(0) * seen(3)),
        };
        assert!((drawn - observed).abs() < 1e-5, "{task}: {drawn}, not {observed}");
    }
}
