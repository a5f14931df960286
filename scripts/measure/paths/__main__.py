"""Time every way to use paac beside what a user would pick instead, and print a Markdown table.

scripts/check paths                              all of them, over Atari-5
scripts/check paths 'a2c-*' eval --envs 32 --games Pong Seaquest --seconds 5 --rounds 3

paac and its peer take turns, on the CPU. The worst ratio comes first.
"""

import argparse
import fnmatch
import json
import os
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import torch

from lib.checkout import ROOT, games, rom_name, title
from measure.paths import environments, own_loops, playing, training
from measure.paths.table import Row, Timings, figure, table
from measure.paths.training import beside, tuned_a2c, tuned_pqn
from measure.paths.trial import Speeds, Trial
from measure.peers import sb3, tuned

ATARI_5 = json.loads((ROOT / "configs/sweeps/atari-5.json").read_text())["games"]


@dataclass(frozen=True)
class Use:
    name: str
    path: str
    peer: str
    measure: Callable[[Trial], Speeds]
    # These replace --envs. None is a recipe's own number, or the single environment.
    envs: tuple[int | None, ...] = ()
    # Otherwise it is timed with the first game only.
    depends_on_game: bool = True


OWN = (None,)
TUNED, SB3 = "PyTorch on EnvPool", "Stable-Baselines3"
VECTOR_PEERS = "The faster of EnvPool and ale-py"
UNPORTED = "The same on EnvPool, without `paac.nn`"
TRAINERS = {"A2C": tuned_a2c, "PQN": tuned_pqn}


def on_envpool(name: str, flags: str, algorithm: str, envs: tuple[None, ...] = ()) -> Use:
    path = f"`paac train {flags}`" if flags else "`paac train`"
    return Use(name, path, f"{algorithm} in {TUNED}", beside(TRAINERS[algorithm], flags), envs)


def recipe(name: str, algorithm: str, measure: Callable[[Trial], Speeds]) -> Use:
    return Use(name, f"`paac train --config {name}`", f"{SB3}'s {algorithm}", measure, OWN)


USES = [
    on_envpool("a2c-nature", "--config a2c", "A2C"),
    on_envpool("a2c-nips", "--config a2c --arch nips", "A2C"),
    on_envpool("a2c-impala", "--config a2c --arch impala", "A2C"),
    on_envpool("a2c-lstm", "--config a2c --lstm", "A2C"),
    on_envpool("a2c-sb3-frames", "--config a2c --preprocessing sb3", "A2C"),
    on_envpool("defaults", "", "A2C"),
    on_envpool("pqn", "--config pqn", "PQN", OWN),
    on_envpool("fast-pqn", "--config fast-pqn", "PQN", OWN),
    recipe("cleanrl-ppo", "PPO", beside(sb3.ppo, "--config cleanrl-ppo")),
    recipe("sb3-ppo", "PPO", beside(sb3.ppo, "--config sb3-ppo")),
    recipe("sb3-a2c", "A2C", beside(sb3.a2c, "--config sb3-a2c")),
    recipe("sb3-dqn", "DQN", beside(sb3.dqn, "--config sb3-dqn --learn-after 0", log_step=16)),
    Use("nn-ppo", "`ppo_pong.py` with `paac.nn`", UNPORTED, own_loops.tuned_ppo, OWN),
    Use("nn-ppo-floats", "`ppo_pong.py` on floats", UNPORTED, own_loops.ppo_on_floats, OWN),
    Use("nn-sb3", f"{SB3}'s PPO with `paac.nn`", "The same on ale-py", own_loops.sb3_ppo, OWN),
    Use("gymnasium-pictures", "A2C on Gymnasium's pictures", f"{SB3}'s A2C", training.on_pictures),
    Use("gymnasium-vectors", "PPO on LunarLander", f"{SB3}'s PPO", training.on_vectors, OWN, False),
    Use("eval", "`paac eval`", TUNED, playing.evaluation),
    Use("record-gif", "Recording a GIF", "PyTorch, ale-py and Pillow", playing.video, OWN),
    Use("record-dataset", "Recording a dataset", f"{TUNED}, and Minari", playing.dataset, (8,)),
    Use("act-one", "`agent.act`", "The faster of PyTorch and onnxruntime", playing.acting, (1,)),
    Use("act", "`agent.act`", "The faster of PyTorch and onnxruntime", playing.acting),
    Use("env-single", "`gymnasium.make`", "ale-py", environments.single, OWN),
    Use("env-wrapped", "`AtariPreprocessing`", "ale-py", environments.single_preprocessed, OWN),
    Use("env-vector", "`AtariVectorEnv`", VECTOR_PEERS, environments.vector),
    Use(
        "start-train",
        "A process that makes one update, in starts/s",
        f"A2C in {TUNED}",
        training.start_up,
        envs=(8,),
        depends_on_game=False,
    ),
    Use(
        "start-env",
        "A process that resets a vector environment, in starts/s",
        VECTOR_PEERS,
        environments.start_up,
        envs=(8,),
        depends_on_game=False,
    ),
]


def positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < kind(text) < float("inf"):
            raise argparse.ArgumentTypeError(f"{text} is not a number above 0")
        return kind(text)

    return number


def parse_flags() -> argparse.Namespace:
    names = "\n".join(f"  {use.name:<20}{use.path.replace('`', '')}" for use in USES)
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"names:\n{names}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add, count = parser.add_argument, positive(int)
    add("names", nargs="*", default=["*"], help="of paths; * stands for any letters")
    add("--games", nargs="+", type=title, default=ATARI_5, help="default: Atari-5")
    add("--envs", nargs="+", type=count, default=[8, 256], help="default: 8 256")
    add("--seconds", type=positive(float), default=1, help="the least of each turn; default: 1")
    add("--rounds", type=count, default=1, help="default: 1")
    add("--threads", type=count, default=len(os.sched_getaffinity(0)), help="default: the cores")
    flags = parser.parse_args()
    for name in flags.names:
        if not fnmatch.filter([use.name for use in USES], name):
            parser.error(f"no path is named `{name}`; --help lists them")
    for game in flags.games:
        if rom_name(game) not in games():
            parser.error(f"no game is named `{game}`; `paac games` lists them")
    return flags


def turns(game: str, flags: argparse.Namespace) -> Iterator[tuple[Use, int | None]]:
    for use in USES:
        is_named = any(fnmatch.fnmatch(use.name, name) for name in flags.names)
        if is_named and (use.depends_on_game or game == flags.games[0]):
            yield from ((use, envs) for envs in use.envs or flags.envs)


def time_game(game: str, flags: argparse.Namespace, results: dict[Row, Timings]) -> list[str]:
    """Adds to the `results`, and gives the turns that failed."""
    failed = []
    for use, envs in list(turns(game, flags)) * flags.rounds:
        turn = f"{use.name} on {game}" + (f", {envs} at once" if envs else "")
        start = time.monotonic()
        torch.set_num_threads(flags.threads)
        try:
            with tempfile.TemporaryDirectory() as folder:
                speeds = use.measure(Trial(game, envs, flags.threads, flags.seconds, Path(folder)))
        except Exception:
            traceback.print_exc()
            failed.append(turn)
            continue
        row = Row(use.name, use.path, use.peer, envs)
        results.setdefault(row, {}).setdefault(game, []).append(speeds)
        figures = " against ".join(map(figure, speeds))
        print(f"{turn}: {figures} ({time.monotonic() - start:.0f} s)", file=sys.stderr)
    tuned.shared_pool.cache_clear()
    return failed


def main() -> None:
    flags = parse_flags()
    # Adam's moments can decay into denormals, which would slow the peers.
    torch.set_flush_denormal(True)
    results: dict[Row, Timings] = {}
    try:
        failed = [turn for game in flags.games for turn in time_game(game, flags, results)]
    finally:
        print(table(results))
    if failed:
        sys.exit(f"error: the table lacks these, whose errors are above: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
