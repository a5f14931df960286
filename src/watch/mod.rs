//! An agent playing at true speed in a local web page.

mod moment;
mod server;
mod stage;

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;

use moment::Moment;
use stage::Stage;

use crate::checkpoint::Checkpoint;
use crate::config::{self, Machine};
use crate::eval::{Options, Solo};
use crate::net::Compute;
use crate::report;

/// How long a game's last frame stays.
const INTERVAL: Duration = Duration::from_secs(1);
const BETWEEN_LOOKS_AT_FILE: Duration = Duration::from_secs(1);

pub struct Show<'a> {
    /// Reads the checkpoint as it is now.
    pub load: &'a dyn Fn() -> Result<Checkpoint>,
    pub path: &'a Path,
    pub machine: &'a Machine,
    pub options: &'a Options,
    pub port: Option<u16>,
}

/// The agent, as of its file's latest version.
struct Follower<'a> {
    show: &'a Show<'a>,
    compute: Compute,
    checkpoint: Checkpoint,
    solo: Solo,
    version: Option<(SystemTime, u64)>,
    last_look: Instant,
}

impl Show<'_> {
    pub fn run(&self) -> Result<()> {
        let (version, checkpoint) = (self.version(), (self.load)()?);
        let compute = self.machine.compute(checkpoint.config.experiment.arch())?;
        let solo = Solo::new(&checkpoint, self.machine, compute, self.options)?;
        let mut agent =
            Follower { show: self, compute, checkpoint, solo, version, last_look: Instant::now() };

        let stage = Arc::new(Stage::default());
        let address = server::serve(stage.clone(), self.port)?;
        report::print(format_args!("watch at http://{address}/"));
        report::note(format_args!(
            "The game plays while that page is open, and Ctrl-C ends it. From another machine: ssh -L {port}:{address} HOST",
            port = address.port()
        ));
        let mut scores = Vec::new();
        while scores.len() < self.options.episodes {
            match agent.play(&stage, &scores)? {
                Some(score) => {
                    scores.push(score);
                    report::print(format_args!("game {}: {score}", scores.len()));
                    thread::sleep(INTERVAL);
                    while scores.len() < self.options.episodes && !stage.await_turn() {}
                }
                None => scores.clear(),
            }
        }
        Ok(())
    }

    fn version(&self) -> Option<(SystemTime, u64)> {
        let file = fs::metadata(self.path).ok()?;
        Some((file.modified().ok()?, file.len()))
    }
}

impl Follower<'_> {
    /// Plays the game after those of `scores`. Gives its score, unless another agent took over.
    fn play(&mut self, stage: &Stage, scores: &[f64]) -> Result<Option<f64>> {
        let mut game = self.solo.start(scores.len())?;
        let (mut decision, mut due) = (self.solo.decide(&mut game)?, Instant::now());
        loop {
            let moment = Moment::of(&self.checkpoint, scores, &game, &decision)?;
            stage.publish(moment.json);
            if game.is_over() {
                return Ok(Some(game.so_far().score));
            }
            // Time lost to a pause is not made up.
            due = (due + Duration::from_secs_f64(moment.seconds)).max(Instant::now());
            thread::sleep(due.saturating_duration_since(Instant::now()));
            loop {
                match self.follow() {
                    Ok(true) => return Ok(None),
                    Ok(false) => {}
                    Err(error) => {
                        report::note(format_args!("note: the agent stays as it was: {error:#}"))
                    }
                }
                if stage.await_turn() {
                    break;
                }
            }
            game.act(decision.action);
            if !game.is_over() {
                decision = self.solo.decide(&mut game)?;
            }
        }
    }

    /// Takes up a new version of the file, and says whether that is of another experiment.
    fn follow(&mut self) -> Result<bool> {
        if self.last_look.elapsed() < BETWEEN_LOOKS_AT_FILE {
            return Ok(false);
        }
        self.last_look = Instant::now();
        let Some(version) = self.show.version().filter(|version| Some(*version) != self.version)
        else {
            return Ok(false);
        };
        self.version = Some(version);
        let (Show { load, machine, options, .. }, before) = (self.show, &self.checkpoint.config);
        let checkpoint = load()?;
        let is_another =
            !config::differences(&before.experiment, &checkpoint.config.experiment).is_empty();
        if is_another {
            self.solo = Solo::new(&checkpoint, machine, self.compute, options)?;
        } else {
            self.solo.take_weights(&checkpoint)?;
        }
        self.checkpoint = checkpoint;
        Ok(is_another)
    }
}
