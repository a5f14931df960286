"""What the vector environments add to the peers', and how they meet misuse."""

import copy
import multiprocessing
import pickle
import signal
import sys
import threading
import zlib
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from helpers import assert_same, held_actions, play
from make_states import played

import paac

STICKY = {"repeat_action_probability": 0.25, "episodic_life": True}


def started(game="breakout", count=4, **settings):
    envs = paac.AtariVectorEnv(game, count, **STICKY | settings)
    envs.reset(seed=1)
    return envs


def test_results_do_not_depend_on_the_threads_or_on_send_and_recv():
    expected = play(started(num_threads=1), 80)
    assert_same(play(started(num_threads=2), 80), expected)
    envs = started()
    for actions, result in zip(held_actions(4, 4, 80), expected):
        envs.send(actions)
        assert_same(envs.recv(), result)


def test_smaller_batches_come_in_turn_and_play_as_whole_ones():
    whole, halves = started(), started(batch_size=2)
    assert halves.step([1, 1])[4]["env_id"].tolist() == [2, 3]
    for _ in range(60):
        first, second = halves.step([1, 1]), halves.step([1, 1])
        assert_same(np.concatenate([first[0], second[0]]), whole.step([1] * 4)[0])


def test_an_array_is_never_written_again():
    envs = started(extra_info=["ram", "executed_actions"])
    first = envs.step([1] * 4)
    kept = copy.deepcopy(first)
    play(envs, 20)
    assert_same(first, kept)


@pytest.mark.parametrize("settings", [{}, {"grayscale": False, "maxpool": False}])
def test_a_state_leads_to_the_same_results_in_any_environment(settings):
    envs = started(**settings)
    observations = play(envs, 30)[-1][0]
    states, expected = envs.clone_state(), play(envs, 70, seed=1)
    for target in [envs, paac.AtariVectorEnv("breakout", 4, **STICKY | settings)]:
        target.reset()
        assert_same(target.restore_state(states)[0], observations)
        assert_same(play(target, 70, seed=1), expected)
    envs.restore_state([states[0]] * 2, env_ids=[3, 1])
    later = envs.step([2] * 4)[0]
    assert_same(later[3], later[1])


def test_a_state_that_does_not_fit_changes_nothing():
    envs = started(["breakout", "pong"], 2)
    (first, second), small = envs.clone_state(), started(count=1, stack_num=2).clone_state()[0]
    play(envs, 3)
    before = envs.clone_state()
    for states, cause in [
        ([first, first], "environment 1: .* another game"),
        ([small, second], "other observations"),
        ([first, second[:99]], "damaged"),
        ([first], "one state for each"),
    ]:
        with pytest.raises(ValueError, match=cause):
            envs.restore_state(states)
    assert envs.clone_state() == before


@pytest.mark.parametrize("batch_size", [0, 2])
def test_a_pickle_goes_on_in_mid_episode_with_its_pending_steps(batch_size):
    envs = started(batch_size=batch_size)
    play(envs, 25)
    envs.send([1] * envs.batch_size)
    twin = pickle.loads(pickle.dumps(envs))
    assert_same([twin.recv(), *play(twin, 50)], [envs.recv(), *play(envs, 50)])


def test_a_single_environment_and_a_pool_can_be_copied():
    env, pool = gym.make("paac/Breakout-v0"), paac.envpool.make_gym("Breakout-v5", num_envs=2)
    env.reset(seed=1)
    for original, actions in [(env, [1, 2, 2, 3] * 9), (pool, [[1, 2]] * 36)]:
        list(map(original.step, actions))
        twin = copy.deepcopy(original)
        assert_same(list(map(twin.step, actions)), list(map(original.step, actions)))


def test_stored_states_and_pickles_of_the_first_format_play_on():
    """Never replace the file. It holds a state of each kind, and the environments themselves."""
    stored = pickle.loads(zlib.decompress((Path(__file__).parent / "states-1.zlib").read_bytes()))
    envs, env = started(count=2), gym.make("paac/Breakout-v5").unwrapped
    env.reset(seed=1)
    play(envs, 20)
    list(map(env.step, [1] * 20))
    expected = play(envs, 40), list(map(env.step, [2] * 40))
    envs.restore_state(stored["states"])
    env.restore_state(stored["state"])
    for envs_now, env_now in [(envs, env), (stored["envs"], stored["env"])]:
        assert_same((play(envs_now, 40), list(map(env_now.step, [2] * 40))), expected)


def test_stored_states_and_pickles_of_the_last_release_without_checksums_play_on():
    """Never replace the file, which make_states.py wrote under c055277."""
    stored, states = pickle.loads(
        zlib.decompress((Path(__file__).parent / "states-2.zlib").read_bytes())
    )
    assert [states[0][:4], states[1][0][:4]] == [b"ALE1", b"ENV1"]

    def go_on(env, envs, pool):
        return [(env.step(2), envs.step([2, 3]), pool.step([3, 2])) for _ in range(40)]

    (made, own_states), (restored, _) = played(), played()
    assert_same(stored[2].recv(), made[2].recv())
    assert_same(go_on(*stored), go_on(*made))
    assert (stored[2].config, stored[2].spec.action_space) == (made[2].config, made[2].action_space)

    restored[2].recv()
    go_on(*restored)
    for targets, sources in [(restored, states), (made, own_states)]:
        for target, state in zip(targets, sources):
            target.restore_state(state)
    assert_same(go_on(*restored), go_on(*made))


def test_a_state_with_one_bit_flipped_is_refused_and_changes_nothing():
    (env, envs, _), (of_env, [of_envs, _], _) = played()
    for state, restore in [
        (of_env, env.restore_state),
        (of_envs, lambda it: envs.restore_state([it], 0)),
    ]:
        bits = 8 * len(state)
        for bit in [*range(32), *np.random.default_rng(0).integers(bits, size=1499), bits - 1]:
            flipped = bytearray(state)
            flipped[bit // 8] ^= 1 << bit % 8
            with pytest.raises(ValueError, match="damaged"):
                restore(bytes(flipped))
    assert (env.clone_state(include_rng=True), envs.clone_state()[0]) == (of_env, of_envs)


def test_several_games_play_as_they_do_alone_with_all_the_actions():
    mixed = started(["breakout", "air_raid"], mode=[4, 2])
    alone = started("air_raid", mode=2, full_action_space=True)
    for ours, theirs in zip(play(mixed, 30), play(alone, 30)):
        assert_same(ours[0][1::2], theirs[0][1::2])
    assert started(["pong", "air_raid"]).single_action_space.n == 6


def test_the_executed_actions_replay_the_episode_without_stickiness():
    settings = {"noop_max": 0, "use_fire_reset": False, "episodic_life": False}
    envs = started("seaquest", 1, extra_info=["ram", "executed_actions"], **settings)
    env = gym.make("ale_py:SeaquestNoFrameskip-v4", obs_type="ram")
    env.reset(seed=1)
    stuck = 0
    for action in range(18):
        info = envs.step([action])[4]
        rams = [env.step(executed)[0] for executed in info["executed_actions"][0]]
        assert_same(info["ram"][0], rams[3])
        stuck += np.sum(info["executed_actions"] != action)
    assert stuck > 0


@pytest.mark.parametrize(
    "actions, error, cause",
    [
        ([0, 0, 0], ValueError, "3 actions for 4"),
        ([[0]] * 4, ValueError, "shape"),
        (0, ValueError, "shape"),
        ([0.0] * 4, TypeError, "integers"),
        (None, TypeError, "integers"),
        ([0, 0, 0, 4], ValueError, "environment 3 is not one of 0 to 3"),
        ([0, -1, 0, 0], ValueError, "environment 1"),
        (np.uint64([2**63] * 4), ValueError, "environment 0"),
    ],
)
def test_bad_actions_are_refused_and_step_nothing(actions, error, cause):
    envs = started()
    before = envs.clone_state()
    for call in [envs.step, envs.send]:
        with pytest.raises(error, match=cause):
            call(actions)
    assert envs.clone_state() == before


def test_calls_out_of_order_are_refused():
    envs = paac.AtariVectorEnv("pong", 2)
    for call, cause in [(lambda: envs.step([0, 0]), "call reset"), (envs.recv, "send or reset")]:
        with pytest.raises(ValueError, match=cause):
            call()
    envs.reset()
    envs.send([0, 0])
    for call in [lambda: envs.send([0, 0]), envs.clone_state]:
        with pytest.raises(ValueError, match="receive its result"):
            call()
    envs.close()
    with pytest.raises(gym.error.ClosedEnvironmentError):
        envs.recv()


@pytest.mark.parametrize(
    "name, value",
    [
        *[("continuous", True), ("thread_affinity_offset", 0), ("autoreset_mode", "Disabled")],
        *[("frameskip", 0), ("frameskip", (2, 5)), ("batch_size", 3), ("img_height", 10**6)],
        *[("repeat_action_probability", float("nan")), ("maxpool", "no"), ("extra_info", "ram")],
        *[("mode", 7), ("difficulty", 4), ("num_envs", 10**9), ("sound", True)],
    ],
)
def test_a_bad_argument_is_refused_by_name(name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        paac.AtariVectorEnv(**{"game": "pong", "num_envs": 2, name: value})


def test_the_other_interfaces_refuse_by_name_too():
    for name, value in [("env_type", "dm"), ("use_inter_area_resize", False), ("from_pixels", 1)]:
        with pytest.raises((TypeError, ValueError), match=name):
            paac.envpool.make("Pong-v5", **{"env_type": "gym", name: value})
    with pytest.raises(ValueError, match="sound_obs"):
        paac.AtariEnv("pong", sound_obs=True)
    with pytest.raises(ValueError, match="did you mean Breakout"):
        paac.AtariEnv("brekout")
    for action in [6, -1, 1.0, [1, 2]]:
        with pytest.raises((TypeError, ValueError), match="action"):
            paac.AtariEnv("pong").step(action)


def test_other_threads_run_during_a_step_and_are_refused_the_same_environment():
    envs, refusals = started(count=8, frameskip=1000, episodic_life=False, num_threads=1), []
    stepping = threading.Thread(target=lambda: [retry() for _ in range(3)])

    def retry():
        while not attempt(lambda: envs.step([0] * 8)):
            pass

    def attempt(call):
        try:
            return call()
        except RuntimeError as error:
            refusals.append(str(error))

    stepping.start()
    while stepping.is_alive() and not refusals:
        attempt(envs.get_action_meanings)
    stepping.join()
    assert "another thread" in refusals[0]


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such timer")
def test_ctrl_c_leaves_an_environment_that_plays_on():
    envs, usual = started(), signal.signal(signal.SIGALRM, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        while True:
            envs.step([1] * 4)
    signal.signal(signal.SIGALRM, usual)
    assert len(play(envs, 5)) == 5


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_plays_on_unless_a_step_was_running():
    idle, running, expected = started(), started(), play(started(), 20)
    running.send([0] * 4)

    def in_child():
        assert_same(play(idle, 20), expected)
        with pytest.raises(ValueError, match="fork between send and recv"):
            running.recv()
        for envs in [idle, running]:
            envs.close()

    child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
    assert_same(play(idle, 20), expected)
    assert running.recv()[4]["env_id"].tolist() == [0, 1, 2, 3]
