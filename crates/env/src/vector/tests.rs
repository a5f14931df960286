//! The vector environment's stacks, stamps, ids and saved form, on an environment that counts.

use std::collections::HashSet;

use anyhow::Result;
use paac_testing::random_stream;

use super::*;
use crate::{Outcome, Shape};

/// Each frame is a byte that counts up, and the slot's number. The time limit is a few steps.
struct Counter {
    slot: u8,
    count: u8,
}

impl Environment for Counter {
    fn shape(&self) -> Shape {
        Shape { stack: 3, width: 2, ..Shape::RAM }
    }

    fn action_names(&self) -> Vec<String> {
        vec!["NOOP".into()]
    }

    fn reset(&mut self, random: &mut Pcg64, frame: &mut [u8]) -> f64 {
        self.step(0, random, frame);
        0.0
    }

    fn step(&mut self, _: usize, _: &mut Pcg64, frame: &mut [u8]) -> Outcome {
        self.count += 1;
        frame.copy_from_slice(&[self.count, self.slot]);
        let limit_reached = self.count.is_multiple_of(4 + self.slot);
        Outcome { reward: 2.0, limit_reached, ..Outcome::default() }
    }

    fn save(&self) -> Vec<u8> {
        vec![self.count]
    }

    fn restore(&mut self, saved: &[u8]) -> Result<()> {
        self.count = saved[0];
        Ok(())
    }
}

fn counters(slots: u8, workers: usize) -> VectorEnv {
    let environments = (0..slots).map(|slot| Box::new(Counter { slot, count: 0 }) as _).collect();
    let streams = vec![random_stream(1); slots.into()];
    VectorEnv::new(environments, streams, 2, Workers::new(workers).unwrap().into()).unwrap()
}

fn step(envs: &mut VectorEnv) {
    envs.step(std::iter::repeat(Some(0))).unwrap();
}

fn step_in_parts(envs: &mut VectorEnv) {
    for part in [0..2, 2..envs.size()] {
        let before = envs.frames().gather(envs.stacks());
        let read = |seen: ObservationBatch| seen.frames.gather(seen.stacks);
        assert_eq!(envs.step_while(part, std::iter::repeat(Some(0)), read).unwrap(), before);
    }
}

/// Steps each group twice before the next has begun, and gives the frames that they then see.
fn step_twice_in_groups(envs: &mut VectorEnv) -> Vec<u8> {
    let (workers, actions) = (Workers::new(2).unwrap(), [0.into(), 0.into()]);
    let play = |mut group: EnvGroup| {
        (0..2).for_each(|_| group.step(&actions[..group.size()], &workers));
        group.frames(group.stacks()).concat()
    };
    envs.groups(2, 2).into_iter().flat_map(play).collect()
}

/// Gives the observations, and the last ones of the episodes that were just cut short.
fn seen(envs: &VectorEnv) -> Vec<Vec<u8>> {
    let last_stacks = envs.transitions().filter_map(|transition| transition.last_stack.as_deref());
    [envs.stacks()].into_iter().chain(last_stacks).map(|it| envs.frames().gather(it)).collect()
}

#[test]
fn stepping_in_parts_on_two_workers_equals_stepping_whole_on_one() {
    let (mut whole, mut in_parts, mut cut_short) = (counters(5, 1), counters(5, 2), 0);
    for _ in 0..20 {
        step(&mut whole);
        step_in_parts(&mut in_parts);
        assert_eq!(seen(&whole), seen(&in_parts));
        cut_short += seen(&whole).len() - 1;
    }
    assert!(cut_short > 10);
}

#[test]
fn stepping_group_after_group_equals_stepping_whole() {
    let (mut whole, mut in_groups) = (counters(5, 1), counters(5, 1));
    for _ in 0..20 {
        (0..2).for_each(|_| step(&mut whole));
        assert_eq!(step_twice_in_groups(&mut in_groups), seen(&whole)[0]);
        assert_eq!((seen(&whole), whole.stacks()), (seen(&in_groups), in_groups.stacks()));
    }
}

#[test]
fn a_frame_that_changes_gets_a_stamp_never_seen_and_a_frame_still_in_use_keeps_its_own() {
    let saved = counters(5, 1).save().unwrap();
    let mut envs = counters(5, 1);
    let mut used: HashSet<_> = envs.frames().stamps().iter().copied().collect();
    for turn in 0..30 {
        let (bytes, stamps) = (envs.frames().bytes().to_vec(), envs.frames().stamps().to_vec());
        let in_use = if turn == 15 { Vec::new() } else { envs.stacks().to_vec() };
        match turn {
            15 => envs.restore(&saved.slots, &saved.stacks).unwrap(),
            _ if turn % 3 == 0 => _ = step_twice_in_groups(&mut envs),
            _ if turn % 2 == 0 => step(&mut envs),
            _ => step_in_parts(&mut envs),
        }
        for (index, (&stamp, old_bytes)) in stamps.iter().zip(bytes.chunks(2)).enumerate() {
            match envs.frames().stamps()[index] {
                now if now == stamp => assert_eq!(envs.frames().frame(index), old_bytes),
                now => assert!(used.insert(now) && !in_use.contains(&index)),
            }
        }
    }
}

#[test]
fn the_rollout_id_is_new_at_construction_at_a_restore_and_on_request_but_not_at_a_step() {
    let (mut envs, mut other) = (counters(1, 1), counters(1, 1));
    let mut ids = HashSet::from([other.rollout_id()]);
    assert!(ids.insert(envs.rollout_id()));
    step(&mut envs);
    assert!(!ids.insert(envs.rollout_id()));
    envs.begin_rollout();
    assert!(ids.insert(envs.rollout_id()));
    let saved = other.save().unwrap();
    envs.restore(&saved.slots, &saved.stacks).unwrap();
    assert!(ids.insert(envs.rollout_id()));
}

#[test]
fn a_share_of_the_saved_slots_goes_on_as_it_does_among_them_all() {
    let (mut all, mut share) = (counters(3, 1), counters(2, 1));
    (0..7).for_each(|_| step(&mut all));
    let saved = all.save().unwrap();
    share.restore(&saved.slots[..2], &saved.stacks[..12]).unwrap();
    for _ in 0..7 {
        assert_eq!(seen(&share)[0], seen(&all)[0][..12]);
        assert_eq!(share.episode_so_far(1), all.episode_so_far(1));
        [&mut all, &mut share].into_iter().for_each(step);
    }
}

#[test]
fn a_wrong_number_of_slots_or_of_bytes_is_refused() {
    let (saved, mut envs) = (counters(3, 1).save().unwrap(), counters(2, 1));
    let mut error = |slots| envs.restore(slots, &saved.stacks).unwrap_err().to_string();
    assert_eq!(error(&saved.slots), "it has 3 environments, not 2");
    assert_eq!(error(&saved.slots[..2]), "its observations take 18 bytes, not 12");
}

#[test]
fn saved_slots_have_the_encoding_that_checkpoints_hold() {
    let mut envs = counters(1, 1);
    step(&mut envs);
    let (slots, environment, steps_and_cut_short) = ([1], [1, 2], [1, 0]);
    let random = postcard::to_stdvec(envs.random(0)).unwrap();
    let scores = [2f64, 1.0].map(f64::to_le_bytes).concat();
    let expected = [&slots[..], &environment, &random, &scores, &steps_and_cut_short].concat();
    assert_eq!(postcard::to_stdvec(&envs.save().unwrap().slots).unwrap(), expected);
}

/// A back end that has only the methods that every back end must have.
struct Minimal(BuiltInBackend);

impl Backend for Minimal {
    fn capabilities(&self) -> Capabilities {
        GymnasiumBackend::CAPABILITIES
    }

    fn shape(&self) -> Shape {
        self.0.shape()
    }

    fn action_space(&self) -> ActionSpace {
        self.0.action_space()
    }

    fn reset(&mut self, slots: &mut [EnvSlot], frames: &mut [u8], workers: &Workers) -> Result<()> {
        self.0.reset(slots, frames, workers)
    }

    fn step(&mut self, step: Step, workers: &Workers) -> Result<()> {
        self.0.step(step, workers)
    }
}

#[test]
fn a_back_end_that_only_steps_plays_alike_and_refuses_the_rest() {
    let backend = Minimal(BuiltInBackend::new(vec![Box::new(Counter { slot: 0, count: 0 })]));
    let (mut full, workers) = (counters(1, 1), Workers::new(1).unwrap().into());
    let mut envs = VectorEnv::start(Box::new(backend), vec![random_stream(1)], 2, workers).unwrap();
    for _ in 0..6 {
        [&mut envs, &mut full].into_iter().for_each(step);
        assert_eq!(seen(&envs), seen(&full));
    }
    let saved = full.save().unwrap();
    for error in [envs.save().err(), envs.restore(&saved.slots, &saved.stacks).err()] {
        assert!(format!("{:#}", error.unwrap()).contains("cannot save"));
    }
    let in_parts = envs.step_while(0..1, std::iter::repeat(Some(0)), |_| ());
    assert!(in_parts.unwrap_err().to_string().contains("all at once"));
}
