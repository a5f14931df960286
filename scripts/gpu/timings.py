"""The parts that time something. On the stand-in they only show that they run."""

import os
import statistics
import sys
from collections.abc import Callable, Iterator
from functools import partial

from gpu.runs import CORES, Check, Paac
from lib.checkout import SCRIPTS, summary_in
from lib.findings import Finding

ATARI_5 = ["BattleZone", "DoubleDunk", "NameThisGame", "Phoenix", "Qbert"]
# These map flags to the steps that are timed on each game.
SPEEDS = {
    "--device cuda": 130_000,
    "--device cuda -e 256": 260_000,
    "--device cuda --config gpu": 260_000,
    "--device cpu": 50_000,
    "--device cpu -e 256": 80_000,
}
PEERS = {"envpool": 24_000, "tuned --adam": 12_000}
PONG_TARGET, PONG_SECONDS = 18, 480
ON_STAND_IN = "--arch nips -e 4 -t 8 --steps 64 --frame-limit 40"


def shortened(paac: Paac, command: str) -> str:
    return f"{command} {ON_STAND_IN}" if paac.stand_in else command


def run_script(paac: Paac, name: str, *words: str) -> str:
    # Python has a libtorch of its own, and must not be given the stand-in.
    done = paac.start(
        [sys.executable, "-m", f"measure.{name}", *words],
        PYTHONPATH=os.pathsep.join(filter(None, [str(SCRIPTS), os.environ.get("PYTHONPATH")])),
        LD_LIBRARY_PATH=os.environ.get("LD_LIBRARY_PATH", ""),
    )
    if done.returncode:
        raise RuntimeError(f"`{name} {' '.join(words)}` failed:\n{done.stderr}")
    return done.stdout


def paacs_speed(flags: str, paac: Paac, game: str) -> float:
    """The speed leaves out the first quarter of the run, in which cuDNN times its algorithms."""
    train = f"train -f speed.ot --fresh -l 1 --steps {SPEEDS[flags]} {flags}"
    paac.run(shortened(paac, train), f"{game}Deterministic-v4")
    rows = paac.metrics("speed")
    first, last = rows[len(rows) // 4], rows[-1]
    done, seconds = (float(last[key]) - float(first[key]) for key in ["steps", "seconds"])
    # The log has hundredths of a second, and a run on the stand-in may take less.
    return done / max(seconds, 0.01)


def peers_speed(peer: str, paac: Paac, game: str) -> float:
    steps = 160 if paac.stand_in else PEERS[peer]
    output = run_script(paac, "peers", *peer.split(), f"--game={game}", f"--steps={steps}")
    return float(summary_in(output)["steps_per_s"])


def time_atari_5(
    name: str, speed_on: Callable[[Paac, str], float], paac: Paac
) -> Iterator[Finding]:
    speeds = {game: speed_on(paac, game) for game in ATARI_5}
    mean, each = (
        statistics.geometric_mean(speeds.values()),
        (f"{it} {speeds[it]:.0f}" for it in speeds),
    )
    yield Finding(True, f"{name}: {mean:.0f} steps/s, the geometric mean of {', '.join(each)}")


def paacs_speeds(_: Paac) -> list[Check]:
    return [partial(time_atari_5, f"paac train {it}", partial(paacs_speed, it)) for it in SPEEDS]


def peers_speeds(_: Paac) -> list[Check]:
    return [partial(time_atari_5, f"peer {it}", partial(peers_speed, it)) for it in PEERS]


def time_environments(envs: int, paac: Paac) -> Iterator[Finding]:
    flags = [f"--envs={envs}", f"--threads={CORES}", f"--seconds={0.01 if paac.stand_in else 0.15}"]
    table = run_script(paac, "env_speed", *ATARI_5, *flags)
    yield Finding(True, f"{envs} environments on {CORES} threads\n{table.rstrip()}")


def environments_speeds(paac: Paac) -> list[Check]:
    return [partial(time_environments, envs) for envs in ([2] if paac.stand_in else [32, 256])]


def time_to_win(paac: Paac) -> Iterator[Finding]:
    train = f"train -f pong.ot --config gpu --device cuda --target-score {PONG_TARGET}"
    run = paac.run(shortened(paac, train), "PongDeterministic-v4", PONG_SECONDS)
    score = run["score_mean"]
    yield Finding(
        score is not None and (score >= PONG_TARGET or paac.stand_in is not None),
        f"Pong averages {score} after {run['seconds']:.0f} s, {run['steps']} steps",
    )
