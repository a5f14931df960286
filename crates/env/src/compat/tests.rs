//! Saved states. The comparisons with ale-py and EnvPool are in bindings/python/tests.

use paac_testing::fuzz;
use serde_json::json;

use super::*;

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

#[test]
fn fuzzed_states_play_on_or_are_refused_and_change_nothing() {
    for peer in ["ale_py", "envpool"] {
        let mut envs = breakout(peer);
        (0..5).for_each(|_| _ = step(&mut envs));
        let (state, mut outcomes) = (envs.save_env(0).unwrap(), [0, 0]);
        fuzz::damage(&[&state], 150, |damaged| {
            let before = envs.save().unwrap();
            let is_taken = envs.restore_envs(&[(0, &state), (1, damaged)]).is_ok();
            assert!(is_taken || envs.save().unwrap() == before);
            assert_eq!(step(&mut envs).observations.len(), 2 * 2 * 8 * 8);
            outcomes[usize::from(is_taken)] += 1;
        });
        assert!(outcomes.iter().all(|&count| count > 0), "{outcomes:?}");
    }
}
