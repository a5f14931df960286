//! Saved states. The comparisons with ale-py and EnvPool are in bindings/python/tests.

use paac_atari::{Emulator, Game, Rom};
use paac_testing::fuzz;
use serde_json::json;

use crate::*;

fn breakout(peer: &str) -> BatchedEnv {
    let settings = json!({
        "games": [{"name": "breakout"}], "seeds": [1, 2], "batch_size": 2, "threads": 1,
        "sticky_probability": 0.25, "full_action_space": false, "peer": peer,
        "shape": {"frames": 2, "height": 8, "width": 8, "channels": 1}, "frame_skip": 4,
        "max_pool": true, "noop_max": 30, "fire_reset": true, "episodic_life": true,
        "life_loss_info": false, "clip_rewards": true, "limit": 100, "same_step_reset": false,
    });
    BatchedEnv::new(&serde_json::from_value(settings).unwrap()).unwrap()
}

fn step(envs: &mut BatchedEnv) -> Batch {
    envs.enqueue(vec![(0, Request::Step(1)), (1, Request::Step(2))]).unwrap();
    envs.receive().unwrap()
}

/// Flips one bit in every `stride`, and every bit of the tag and of the checksum, each in turn.
fn each_flipped(state: &[u8], stride: usize, mut check: impl FnMut(&[u8], usize)) {
    let (mut flipped, bits) = (state.to_vec(), 8 * state.len());
    for bit in (0..64).chain((64..bits).step_by(stride)).chain(bits - 64..bits) {
        flipped[bit / 8] ^= 1 << (bit % 8);
        check(&flipped, bit);
        flipped[bit / 8] ^= 1 << (bit % 8);
    }
}

#[test]
fn a_state_with_any_bit_flipped_is_refused() {
    let mut envs = breakout("ale_py");
    (0..5).for_each(|_| _ = step(&mut envs));
    let whole = envs.save().unwrap();
    each_flipped(&whole, 67, |it, bit| assert!(envs.restore(it).is_err(), "{bit}"));
    each_flipped(&envs.save_env(0).unwrap(), 331, |it, bit| {
        assert!(envs.restore_envs(&[(0, it)]).is_err(), "{bit}")
    });
    assert!(envs.save().unwrap() == whole);

    let game = Game::named("breakout").unwrap();
    let consoles = Emulator::Native.load(&Rom::find(game, None).unwrap()).unwrap();
    let mut ale = AleInterface::new(game, &consoles, 0.25, None, 1).unwrap();
    let state = ale.save(true);
    each_flipped(&state, 1, |it, bit| assert!(ale.restore(it).is_err(), "{bit}"));
    // Even under the tag of a state that has no checksum, the checksum's bytes are left over.
    assert!(ale.restore(&[b"ALE1", &state[4..]].concat()).is_err());
    ale.restore(&[b"ALE1", &state[4..state.len() - 4]].concat()).unwrap();
}

#[test]
fn fuzzed_states_play_on_or_are_refused_and_change_nothing() {
    for peer in ["ale_py", "envpool"] {
        let mut envs = breakout(peer);
        (0..5).for_each(|_| _ = step(&mut envs));
        let (state, mut outcomes) = (envs.save_env(0).unwrap(), [0, 0]);
        // The damage gets a right checksum, so that it reaches what lies behind that check.
        fuzz::damage(&[&state[..state.len() - 4]], 150, |damaged| {
            let (before, damaged) = (envs.save().unwrap(), format::with_checksum(damaged.into()));
            let is_taken = envs.restore_envs(&[(0, &state), (1, &damaged)]).is_ok();
            assert!(is_taken || envs.save().unwrap() == before);
            assert_eq!(step(&mut envs).observations.len(), 2 * 2 * 8 * 8);
            outcomes[usize::from(is_taken)] += 1;
        });
        assert!(outcomes.iter().all(|&count| count > 0), "{outcomes:?}");
    }
}
