"""Try recorded datasets with Minari's functions and commands, and replay their actions in ale-py.

scripts/check dataset            small agents under several protocols
scripts/check dataset --memory   the peak memory of a short and a long recording
"""

import os
import re
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import minari
import numpy as np
from ale_py import ALEInterface, LoggerMode, roms
from minari import cli, namespace
from typer.testing import CliRunner

from lib.checkout import binary, summary_in

PROTOCOLS = {
    "qbert": "--env QbertDeterministic-v4",
    "space_invaders": "--env SpaceInvaders --protocol machado",
    "breakout": "--env Breakout-v0 --preprocessing sb3 --auto-fire",
    "alien": "--env Alien-ram --arch mlp",
}


class Finished(NamedTuple):
    summary: dict[str, Any]
    peak_memory_kb: int


def paac(command: str) -> Finished:
    words = [str(binary()), *command.split(), "--json", "--device", "cpu"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        output, usage = process.stdout.read(), os.wait4(process.pid, 0)[2]
    return Finished(summary_in(output), usage.ru_maxrss)


def replay_frames(game: str, dataset: Any, episode: Any) -> list[int]:
    """Gives each step's reward, from the actions that the console executed."""
    ale = ALEInterface()
    ale.setFloat("repeat_action_probability", 0)
    ale.loadROM(str(roms.get_rom_path(game)))
    ale.reset_game()
    (metadata,) = dataset.storage.get_episode_metadata([episode.id])
    for action in metadata["start_actions"]:
        ale.act(action)
    steps = episode.infos["executed_actions"][1:].tolist()
    rewards = [sum(ale.act(action) for action in frames if action >= 0) for frames in steps]
    assert ale.game_over() == episode.terminations[-1]
    return rewards


def check_in_gymnasium(dataset: Any, episode: Any) -> None:
    """Without sticky actions, the agent's own actions replay once the no-ops are alike."""
    (metadata,) = dataset.storage.get_episode_metadata([episode.id])
    env = dataset.recover_environment()
    env.set_wrapper_attr("noop_max", 0)
    env.reset()
    for _ in metadata["start_actions"]:
        env.unwrapped.step(0)
    observations, rewards, *_ = zip(*map(env.step, episode.actions))
    np.testing.assert_array_equal(rewards, episode.rewards)
    # The first three stacks hold frames from before the no-ops, and the last step is cut short.
    assert np.abs(np.array(observations[3:-1], int) - episode.observations[4:-1]).max() <= 1


def check_replays() -> None:
    for game, flags in PROTOCOLS.items():
        paac(f"train --arch nips -e 2 -n 1 --fresh {flags}")
        summary, _ = paac(f"eval --episodes 2 --frame-limit 2000 --record minari/paac/{game}-v0")
        dataset = minari.load_dataset(f"paac/{game}-v0")
        assert (dataset.total_episodes, dataset.total_steps) == (2, summary["steps"])
        assert [episode.rewards.sum() for episode in dataset] == summary["scores"]
        assert sum(summary["scores"]) > 0
        for episode in dataset:
            assert all(it in dataset.observation_space for it in episode.observations[[0, -1]])
            ends = episode.terminations | episode.truncations
            assert ends.nonzero()[0].tolist() == [len(episode) - 1]
            assert replay_frames(game, dataset, episode) == episode.rewards.tolist()
            if game == "qbert":
                check_in_gymnasium(dataset, episode)
        print(f"{flags}: {dataset.total_steps} steps load, and replay to the same rewards")
    assert sorted(minari.list_local_datasets()) == sorted(f"paac/{it}-v0" for it in PROTOCOLS)

    paac("train --env CartPole-v1 -n 1 --fresh")
    paac("eval --episodes 1 --record pole-v0")
    (episode,) = minari.MinariDataset("pole-v0/data")
    pole: Any = gymnasium.make("CartPole-v1").unwrapped
    pole.reset()
    pole.state = episode.observations[0]
    observations, *_ = zip(*map(pole.step, episode.actions))
    np.testing.assert_allclose(observations, episode.observations[1:], atol=1e-3)
    print("CartPole-v1 replays to the same observations")


def minari_command(words: str, answer: str = "") -> str:
    done = CliRunner().invoke(cli.app, words.split(), input=answer, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return str(done.output)


def check_minaris_own_tools() -> None:
    """The datasets are those of `check_replays`, and one more in a deeper namespace."""
    paac(f"train --arch nips -e 2 -n 1 --fresh {PROTOCOLS['qbert']}")
    names = ["paac/qbert-v0", "paac/more/qbert-v1"]
    paac(f"eval --episodes 3 --frame-limit 2000 --seed 5 --record minari/{names[1]}")
    assert namespace.list_local_namespaces() == ["paac", "paac/more"]
    assert namespace.get_namespace_metadata("paac/more") == {}
    listed = minari_command("list local")
    for name in minari.list_local_datasets():
        dataset = minari.load_dataset(name)
        size = dataset.storage.get_size()
        assert size > 0 and dataset.storage.metadata["dataset_size"] == size, (name, size)
        assert re.search(rf"{name}\W+{len(dataset)}\W.* {size} MB", listed), listed
        assert re.search(rf"Total Steps\W+{dataset.total_steps}\s", minari_command(f"show {name}"))
    assert "QbertDeterministic-v4" in minari_command(f"show {names[0]}")

    parts = [minari.load_dataset(name) for name in names]
    lengths = [len(episode) for episode in parts[1]]
    assert sorted(map(len, parts[1].sample_episodes(3))) == sorted(lengths)
    assert parts[1].filter_episodes(lambda it: it.id > 0).total_steps == sum(lengths[1:])
    assert sum(it.total_steps for it in minari.split_dataset(parts[1], [1, 2])) == sum(lengths)
    minari_command(f"combine {' '.join(names)} --dataset-id paac/both-v0")
    for joined, own in zip(
        minari.load_dataset("paac/both-v0"), [*parts[0], *parts[1]], strict=True
    ):
        for field in ["observations", "actions", "rewards", "terminations", "truncations"]:
            np.testing.assert_array_equal(getattr(joined, field), getattr(own, field))
        np.testing.assert_equal(joined.infos, own.infos)

    minari_command(f"delete {names[1]}", answer="y")
    namespace.delete_namespace("paac/more")
    assert not Path("minari/paac/more").exists()
    print("Minari lists, shows, samples, filters, splits, combines and deletes them")


def check_a_killed_recording() -> None:
    """The recording is killed in its first episodes, which take half a million frames."""
    paac("train --env Freeway-ram -e 2 -n 1 --fresh")
    words = "eval --episodes 64 -w 1 --record minari/killed-v0".split()
    with subprocess.Popen([binary(), *words], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not any(Path("minari/killed-v0").rglob("*.arrow")):
            time.sleep(0.002)
        process.kill()
    assert "killed-v0" in minari_command("list local")
    killed = minari.load_dataset("killed-v0")
    assert len(killed) == 0
    paac("eval --episodes 1 --frame-limit 200 --record whole-v0")
    whole = minari.MinariDataset("whole-v0/data")
    killed.storage.update_from_storage(whole.storage)
    (added,) = minari.load_dataset("killed-v0")
    np.testing.assert_array_equal(added.observations, whole[0].observations)
    print("a killed recording is listed, and takes more episodes")


def check_memory() -> None:
    """An agent that never serves plays Breakout up to any frame limit."""
    paac("train --env Breakout --arch nips --hidden 64 -e 2 -n 1 --lr 0 --seed 2")
    for steps in [100, 100_000]:
        flags = f"--episodes 10 --use-max --frame-limit {4 * steps}"
        summary, peak = paac(f"eval {flags} --record idle-v{steps}")
        assert summary["games_cut_short"] == 10, "the agent serves; give it another --seed"
        size = sum(it.stat().st_size for it in Path(f"idle-v{steps}").rglob("*.arrow"))
        print(
            f"{summary['steps']:,} steps: {peak / 1e3:.1f} MB in memory, {size / 1e6:.1f} on disk"
        )


if __name__ == "__main__":
    ALEInterface.setLoggerMode(LoggerMode.Error)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["MINARI_DATASETS_PATH"] = f"{folder}/minari"
        if sys.argv[1:] == ["--memory"]:
            check_memory()
        else:
            # Minari only warns of a dataset that it cannot list.
            warnings.filterwarnings("error", "Misconfigured|Failed to make")
            check_replays()
            check_minaris_own_tools()
            check_a_killed_recording()
