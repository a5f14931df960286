//! Environments stepped side by side on the workers, each starting a new game as one ends.

use std::iter::repeat_n;
use std::ops::Range;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tch::{Device, Kind, Tensor};

use super::{Environment, FrameStore, Outcome, Sight};
use crate::random::Stream;
use crate::team::Team;
use crate::tensors::Tensors;
use crate::workers::Workers;

/// The plane for the last frame of a game cut by the limit. The rest are a ring, one a step.
const LAST_FRAMES: usize = 0;
/// The inbox has that plane, and this one.
const NEWEST_FRAMES: usize = 1;
const SAVED_SEATS: &str = "environments.state";
const SAVED_STACKS: &str = "environments.frames";

pub struct Batch {
    seats: Vec<Seat>,
    frames: FrameStore,
    /// Where the workers write while `frames` is being read, or if it is on a GPU.
    inbox: FrameStore,
    /// Each environment's observation as indices into `frames`, oldest first.
    stacks: Vec<i64>,
    newest_plane: usize,
    ring_planes: usize,
    /// A frame after the ring that is never written, where new stacks are padded with it.
    black: Option<i64>,
    workers: Rc<Workers>,
}

struct Seat {
    environment: Box<dyn Environment>,
    random: Stream,
    /// The one in progress, as it would be if it ended now.
    game: FinishedGame,
    latest: Transition,
}

#[derive(Serialize, Deserialize)]
struct SavedSeat {
    environment: Vec<u8>,
    random: Stream,
    game: FinishedGame,
}

/// What the latest step gave one environment.
#[derive(Clone, Debug, Default)]
pub struct Transition {
    pub outcome: Outcome,
    pub finished: Option<FinishedGame>,
    /// If the game was cut short, its last observation. It is valid until the next step.
    pub last_stack: Option<Vec<i64>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FinishedGame {
    /// Unclipped, over all lives.
    pub score: f64,
    /// The sum of the rewards that were learned from.
    pub clipped_score: f64,
    pub steps: u64,
    pub cut_short: bool,
}

impl Batch {
    /// Starts a game in each environment. An observation stays valid for `history` further steps.
    pub fn new(
        environments: Vec<(Box<dyn Environment>, Stream)>,
        history: usize,
        device: Device,
        workers: Rc<Workers>,
    ) -> Self {
        let shape = environments[0].0.shape();
        let mut seats: Vec<_> = environments
            .into_iter()
            .map(|(environment, random)| Seat {
                environment,
                random,
                game: FinishedGame::default(),
                latest: Transition::default(),
            })
            .collect();
        let (ring_planes, newest_plane) = (history + shape.stack, 1);
        let pads = seats[0].environment.pads_with_black();
        let mut frames =
            FrameStore::new(shape, seats.len(), 1 + ring_planes + usize::from(pads), device);
        let black = pads.then(|| frames.index(1 + ring_planes, 0));
        let mut inbox = frames.inbox(2);
        let [plane] = inbox.planes_mut([NEWEST_FRAMES]);
        let tasks = seats.iter_mut().zip(plane.chunks_mut(shape.frame_bytes()));
        workers.for_each(tasks, |(seat, frame)| seat.start(frame));
        frames.receive(newest_plane, 0..seats.len(), (&inbox, NEWEST_FRAMES));
        let stacks = (0..seats.len()).map(|index| frames.index(newest_plane, index));
        let stacks = stacks
            .flat_map(|first| repeat_n(black.unwrap_or(first), shape.stack - 1).chain([first]))
            .collect();
        Self { seats, frames, inbox, stacks, newest_plane, ring_planes, black, workers }
    }

    pub fn size(&self) -> usize {
        self.seats.len()
    }

    pub fn action_names(&self) -> Vec<String> {
        self.seats[0].environment.action_names()
    }

    pub fn frames(&self) -> &FrameStore {
        &self.frames
    }

    #[cfg(test)]
    pub fn into_frames(self) -> FrameStore {
        self.frames
    }

    /// Every environment's observation.
    pub fn stacks(&self) -> &[i64] {
        &self.stacks
    }

    pub fn sight(&self) -> Sight<'_> {
        self.frames.sight(&self.stacks)
    }

    pub fn stack(&self, environment: usize) -> &[i64] {
        let depth = self.frames.shape().stack;
        &self.stacks[environment * depth..][..depth]
    }

    /// The environment's own stream, which its actions are drawn from too.
    pub fn random(&mut self, environment: usize) -> &mut Stream {
        &mut self.seats[environment].random
    }

    /// The game in progress, as it would be if it ended now.
    pub fn game_so_far(&self, environment: usize) -> FinishedGame {
        self.seats[environment].game
    }

    pub fn transitions(&self) -> impl Iterator<Item = &Transition> {
        self.seats.iter().map(|seat| &seat.latest)
    }

    /// Steps every environment. One that is given `None` is retired: its observation is lost.
    pub fn step(&mut self, actions: impl Iterator<Item = Option<usize>>) {
        let all = 0..self.size();
        if self.frames.device() != Device::Cpu {
            return self.step_while(all, actions, |_| ());
        }
        self.turn_ring();
        let planes = self.frames.planes_mut([self.newest_plane, LAST_FRAMES]);
        self.workers.for_each(moves(&mut self.seats, all.clone(), actions, planes), make_move);
        self.update_stacks(all);
    }

    /// Steps a `part` while the caller looks at the observations as they were. The parts of a step
    /// come in order.
    pub fn step_while<R>(
        &mut self,
        part: Range<usize>,
        actions: impl Iterator<Item = Option<usize>>,
        meanwhile: impl FnOnce(Sight) -> R,
    ) -> R {
        if part.start == 0 {
            self.turn_ring();
        }
        let planes = self.inbox.planes_mut([NEWEST_FRAMES, LAST_FRAMES]);
        let moves = moves(&mut self.seats, part.clone(), actions, planes);
        let look = || meanwhile(self.frames.sight(&self.stacks));
        let result = self.workers.for_each_while(moves, make_move, look);
        self.frames.receive(self.newest_plane, part.clone(), (&self.inbox, NEWEST_FRAMES));
        if self.seats[part.clone()].iter().any(|seat| seat.latest.outcome.cut_short()) {
            self.frames.receive(LAST_FRAMES, part.clone(), (&self.inbox, LAST_FRAMES));
        }
        self.update_stacks(part);
        result
    }

    fn turn_ring(&mut self) {
        self.newest_plane = self.newest_plane % self.ring_planes + 1;
    }

    fn update_stacks(&mut self, part: Range<usize>) {
        let depth = self.frames.shape().stack;
        for index in part {
            let latest = &mut self.seats[index].latest;
            let (stack, outcome) = (&mut self.stacks[index * depth..][..depth], latest.outcome);
            if outcome.cut_short() {
                latest.last_stack =
                    Some([&stack[1..], &[self.frames.index(LAST_FRAMES, index)]].concat());
            }
            let newest = self.frames.index(self.newest_plane, index);
            if outcome.ends_game() || outcome.life_lost && self.black.is_some() {
                stack.fill(self.black.unwrap_or(newest));
            }
            stack[0] = newest;
            stack.rotate_left(1);
        }
    }

    /// The whole team's games in progress, with their observations and random streams.
    pub fn save(&mut self, team: Team) -> Tensors {
        let seats = self.workers.map(self.seats.iter_mut(), |seat| SavedSeat {
            environment: seat.environment.save(),
            random: seat.random.clone(),
            game: seat.game,
        });
        let seats = postcard::to_stdvec(&team.concat(seats)).expect("plain data");
        Tensors::from_iter([
            (SAVED_SEATS.into(), Tensor::from_slice(&seats)),
            (SAVED_STACKS.into(), team.concat_rows(&self.frames.gather(&self.stacks))),
        ])
    }

    /// Takes this rank's share of what a team of any size saved.
    pub fn restore(&mut self, tensors: &Tensors, team: Team) -> Result<()> {
        let mut saved: Vec<SavedSeat> = postcard::from_bytes(&tensors.bytes(SAVED_SEATS)?)
            .with_context(|| format!("its {SAVED_SEATS} is invalid"))?;
        let (shape, share) = (self.frames.shape(), team.share(saved.len()));
        ensure!(share.len() == self.size(), "it has {} environments", saved.len());
        let size = [saved.len(), shape.stack, shape.height, shape.row_bytes()];
        let stacks = tensors.shaped(SAVED_STACKS, Kind::Uint8, &size.map(|size| size as i64))?;
        let stacks = stacks.narrow(0, share.start as i64, share.len() as i64);
        let saved = saved.drain(share);
        let restored = self.workers.map(self.seats.iter_mut().zip(saved), |(seat, saved)| {
            let FinishedGame { score, clipped_score, .. } = saved.game;
            ensure!((score + clipped_score).is_finite(), "its score is not finite");
            (seat.random, seat.game) = (saved.random, saved.game);
            seat.environment.restore(&saved.environment)
        });
        restored.into_iter().collect::<Result<()>>().context("a saved game is invalid")?;

        for (age, plane) in (0..shape.stack).zip(1..) {
            self.frames.write(plane, &stacks.select(1, age as i64));
            for (index, stack) in self.stacks.chunks_mut(shape.stack).enumerate() {
                stack[age] = self.frames.index(plane, index);
            }
            self.newest_plane = plane;
        }
        Ok(())
    }
}

/// A seat, its action, and where its newest frame goes, and the last of a game that ends.
type Move<'a> = ((&'a mut Seat, Option<usize>), (&'a mut [u8], &'a mut [u8]));

fn moves<'a>(
    seats: &'a mut [Seat],
    part: Range<usize>,
    actions: impl Iterator<Item = Option<usize>>,
    [newest, last]: [&'a mut [u8]; 2],
) -> impl Iterator<Item = Move<'a>> {
    let bytes = newest.len() / seats.len();
    let frames = newest.chunks_mut(bytes).zip(last.chunks_mut(bytes)).skip(part.start);
    seats[part].iter_mut().zip(actions).zip(frames)
}

fn make_move(((seat, action), (frame, last)): Move) {
    seat.latest = action.map(|action| seat.step(action, frame, last)).unwrap_or_default();
}

impl Seat {
    fn start(&mut self, frame: &mut [u8]) {
        let score = self.environment.start(&mut self.random, frame);
        self.game = FinishedGame { score, ..FinishedGame::default() };
    }

    fn step(&mut self, action: usize, frame: &mut [u8], last_frame: &mut [u8]) -> Transition {
        let outcome = self.environment.step(action, &mut self.random, frame);
        self.game.score += outcome.reward;
        self.game.clipped_score += f64::from(outcome.clipped_reward());
        self.game.steps += 1;
        let finished = outcome.ends_game().then(|| {
            let game = FinishedGame { cut_short: outcome.cut_short(), ..self.game };
            last_frame.copy_from_slice(frame);
            self.start(frame);
            game
        });
        Transition { outcome, finished, last_stack: None }
    }
}
