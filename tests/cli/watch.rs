//! scripts/page_check.py tries the page itself in a browser.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use base64::Engine;
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, streams};

/// A running `paac watch`, which is killed when dropped.
struct Page {
    server: Child,
    address: String,
    seen: u64,
}

impl Page {
    /// Paused before the first step.
    fn open(sandbox: &Sandbox, command: &str) -> Self {
        let mut command = sandbox.command(&format!("{command} --port 0 --device cpu"));
        let mut server = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let line = BufReader::with_capacity(1, server.stdout.as_mut().unwrap()).lines().next();
        let address = line.unwrap().unwrap().split('/').nth(2).unwrap().to_owned();
        let page = Self { server, address, seen: 0 };
        page.ask("POST /pause");
        page
    }

    fn ask_as(&self, request: &str, headers: &str) -> String {
        let (mut stream, mut answer) = (TcpStream::connect(&self.address).unwrap(), String::new());
        write!(stream, "{request} HTTP/1.1\r\n{headers}\r\nConnection: close\r\n\r\n").unwrap();
        stream.read_to_string(&mut answer).unwrap();
        answer
    }

    fn ask(&self, request: &str) -> String {
        let answer = self.ask_as(request, &format!("Host: {}", self.address));
        answer.split_once("\r\n\r\n").unwrap().1.into()
    }

    fn news(&mut self) -> Vec<Value> {
        let news: Value =
            serde_json::from_str(&self.ask(&format!("GET /news?seen={}", self.seen))).unwrap();
        self.seen = news["seen"].as_u64().unwrap();
        news["moments"].as_array().unwrap().clone()
    }

    /// The moments up to the first that `is_last`, within a few minutes of play.
    fn until(&mut self, is_last: impl Fn(&Value) -> bool) -> Vec<Value> {
        let mut moments = Vec::new();
        for _ in 0..1000 {
            moments.extend(self.news());
            if let Some(last) = moments.iter().position(&is_last) {
                return moments[..=last].into();
            }
        }
        panic!("it never came");
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        self.server.kill().and(self.server.wait()).ok();
    }
}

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
    let moments = page.until(|moment| moment["is_over"] == true && moment["game"] == 2);
    assert!(page.server.wait().unwrap().success());

    let (debug, _) = sandbox.run("eval --episodes 2 --debug --device cpu");
    assert_eq!(moments.len(), 2 * 21);
    for moment in moments.iter().filter(|moment| moment["is_over"] == false) {
        let place =
            format!("game {} step {}:", moment["game"], moment["step"].as_u64().unwrap() + 1);
        let line = debug.lines().find(|line| line.starts_with(&place)).unwrap();
        let chances: Vec<f32> = serde_json::from_value(moment["probabilities"].clone()).unwrap();
        let action = moment["action_names"][moment["action"].as_u64().unwrap() as usize].as_str();
        let thoughts =
            format!("policy {chances:.3?} value {:.3} ", moment["value"].as_f64().unwrap());
        assert!(line.contains(&thoughts) && line.ends_with(action.unwrap()), "{line}: {thoughts}");
    }
    let screens = picture(&moments[1]["screens"]);
    assert_eq!(json!([moments[1]["seconds"], screens.height()]), json!([4.0 / 60.0, 4 * 210]));
    assert_eq!(screens.get_pixel(80, 59).0, [200, 72, 72], "the top row of bricks, as in ale-py");
    assert_eq!(picture(&moments[1]["observation"]).dimensions(), (84, 4 * 84));
}

#[test]
fn a_paused_game_moves_only_by_single_steps() {
    let sandbox = Sandbox::trained("-n 20");
    let mut page = Page::open(&sandbox, "watch");
    page.until(|moment| moment["step"] == 0);
    for step in 1..3 {
        page.ask("POST /step");
        assert_eq!(page.until(|moment| moment["step"] == step).len(), 1);
        assert!(page.news().is_empty());
    }
}

#[test]
fn a_checkpoint_is_followed_as_it_trains_and_when_another_takes_its_place() {
    let sandbox = Sandbox::trained("-n 20 --env Pong");
    let mut page = Page::open(&sandbox, "watch");
    sandbox.train("-n 40 --env Pong");
    page.ask("POST /play");
    let moments = page.until(|moment| moment["trained_steps"] == 40);
    assert_eq!(moments.last().unwrap()["step"], moments.len() - 1, "the game goes on");

    sandbox.write("paac.ot", "damaged");
    let step = moments.len() as u64 + 20;
    page.until(|moment| moment["step"].as_u64() > Some(step));
    sandbox.run("train --env CartPole-v1 -n 20 --fresh");
    let moments = page.until(|moment| moment["env"] == "CartPole-v1");
    assert_eq!(moments.last().unwrap()["observation"].as_array().unwrap().len(), 4);
}

#[test]
fn only_the_pages_own_requests_on_loopback_are_answered() {
    let sandbox = Sandbox::trained("-n 20");
    let page = Page::open(&sandbox, "watch");
    assert!(page.address.starts_with("127.0.0.1:"));
    for (request, headers, status) in [
        ("GET /", "Host: localhost:9999", "200"),
        ("POST /pause", "Host: localhost:9999\r\nOrigin: http://localhost:9999", "200"),
        ("POST /pause", "Host: localhost:9999\r\nOrigin: http://other.example", "403"),
        ("GET /news", "Host: other.example", "403"),
        ("GET /paac.ot", "Host: localhost", "404"),
        ("GET /play", "Host: localhost", "404"),
    ] {
        assert!(
            page.ask_as(request, headers).starts_with(&format!("HTTP/1.1 {status}")),
            "{request} {headers}"
        );
    }
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    sandbox.assert_refuses(
        &format!("watch --port {}", taken.local_addr().unwrap().port()),
        "choose another --port",
    );
    sandbox.assert_refuses("watch -f lost.ot", "cannot read lost.ot");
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

    let mut options = gif::DecodeOptions::new();
    options.set_color_output(gif::ColorOutput::RGBA);
    let decoder =
        options.read_info(std::fs::File::open(sandbox.path("game.gif")).unwrap()).unwrap();
    assert_eq!((decoder.width(), decoder.height()), (320, 420));
    let (mut shown, mut hundredths) = (vec![[0; 4]; 320 * 420], 0);
    for frame in decoder.into_iter().map(Result::unwrap) {
        let places =
            shown[usize::from(frame.top) * 320..].iter_mut().zip(frame.buffer.as_chunks().0);
        places.filter(|(_, pixel)| pixel[3] > 0).for_each(|(place, pixel)| *place = *pixel);
        hundredths += frame.delay;
    }
    assert_eq!(hundredths, 1000, "600 frames");

    // The patches add up to the blend of the game's last two frames.
    let mut page = Page::open(&sandbox, "watch");
    (0..150).for_each(|_| drop(page.ask("POST /step")));
    let screens =
        picture(&page.until(|moment| moment["is_over"] == true).pop().unwrap()["screens"]);
    for (at, pixel) in (0..).zip(shown) {
        let [a, b] = [1, 2].map(|frame| screens.get_pixel(at % 320 / 2, 210 * frame + at / 640).0);
        assert_eq!(pixel[..3], [0, 1, 2].map(|channel| a[channel].midpoint(b[channel])));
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
    sandbox.assert_refuses("eval -f pole.ot --record game.gif", "has no screen");
}
