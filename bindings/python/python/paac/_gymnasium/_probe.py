"""The trial of an environment before a run: two copies play a few seeded steps.

That checks the environment's contract, and shows its identity, its speed and what it draws from.
"""

import random
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from gymnasium.spaces import Space
from gymnasium.wrappers import NormalizeObservation

from paac._gymnasium import _contract, _identity, _process, _spaces, _wrappers
from paac._gymnasium._contract import Env
from paac._gymnasium._identity import Facts
from paac._gymnasium._process import Generators
from paac._gymnasium._spaces import Description, Refusal

PROBED_STEPS = 8
TIMED_STEPS = 40
TIMING_SECONDS = 0.05


@dataclass
class Probe:
    """What two copies of an environment have shown of their kind."""

    spaces: Description
    gymnasium_spaces: tuple[Space[Any], Space[Any]]
    identity: Facts
    can_render: bool
    # The index of the layer whose rewards are the score, unless they are the outermost layer's.
    scored_depth: int | None
    # The modules whose global generators it may draw from.
    generators: set[str]
    # What one copy took to be made and played, and what a step takes.
    seconds: float
    step_seconds: float
    threads: int
    works_in_a_fork: bool | None = None


class Copy:
    """One copy of the environment, and what it shows as it is played."""

    def __init__(self, env: Env, number: int, reading: str | None) -> None:
        self.env, self.number, self.spaces = env, number, _spaces.describe(env, reading)
        self.layers = _wrappers.layers(env)
        for layer in self.layers:
            if isinstance(layer, NormalizeObservation) and layer.update_running_mean:
                raise _learns(layer)
        self.counter = _wrappers.RewardCounter(self.layers[_wrappers.scored_depth(env)])
        self.generators: set[str] = set()
        self.first_openings = self._openings()
        self.attributes: list[Facts] = []
        self.episode_ends = self._play()
        self.last_openings = self._openings()

    def _play(self) -> list[bool]:
        with Generators(self.number + 1, ()):
            before = _states()
            steps = self.steps()
            ends: list[bool] = []
            for _ in range(2):
                ends += islice(steps, PROBED_STEPS // 2)
                self.attributes.append(_identity.attributes(self.env))
            self.generators = {name for name, it in _states().items() if it != before.get(name)}
        return ends

    def steps(self) -> Iterator[bool]:
        """Plays at random, and yields whether each step ended an episode."""
        draws, observations = np.random.default_rng(self.number), self.spaces["observation"]
        seed: int | None = self.number + 1
        while True:
            _spaces.frame(_contract.reset(self.env, seed), observations)
            seed, is_over = None, False
            while not is_over:
                action = _spaces.random_action(self.spaces, draws)
                start = time.perf_counter()
                observation, _, terminated, truncated = _contract.step(self.env, action)
                frame = _spaces.frame(observation, observations)
                self.step_seconds, is_over = time.perf_counter() - start, terminated or truncated
                _spaces.check_frames(frame, observations)
                yield is_over

    def _openings(self) -> list[str]:
        """The first observation of one and the same episode, as each layer gives it."""
        wrappers, openings = _wrappers.active(self.layers[1:]), []
        for layer in [self.layers[0], *wrappers] if wrappers else []:
            with Generators(0, ()):
                openings.append(_identity.digest(layer.reset(seed=0)[0]))
        return openings


def play_copy(make: Callable[[], Env], number: int, reading: str | None) -> Copy:
    """The caller closes the copy's environment."""
    with Generators(number, ()):
        env = make()
    try:
        return Copy(env, number, reading)
    except BaseException:
        env.close()
        raise


def probe(make: Callable[[], Env], reading: str | None) -> Probe:
    first = play_copy(make, 0, reading)
    first.env.close()
    start = time.perf_counter()
    second = play_copy(make, 1, reading)
    seconds = time.perf_counter() - start
    with closing(second.env) as env:
        _refuse_learning_wrappers(first, second)
        outermost = len(second.layers) - 1
        has_numbers = first.counter.has_numbers and second.counter.has_numbers
        depth = _wrappers.scored_depth(env) if has_numbers else outermost
        identity = _identity.identity(env, first.attributes + second.attributes, depth)
        step_seconds, threads = _speed(second)
        return Probe(
            spaces=second.spaces,
            gymnasium_spaces=(env.observation_space, env.action_space),
            identity=identity,
            can_render="rgb_array" in env.metadata.get("render_modes", ()),
            scored_depth=depth if identity["unscored_wrappers"] else None,
            generators=first.generators | second.generators | _imported_generators(second.layers),
            seconds=seconds,
            step_seconds=step_seconds,
            threads=threads,
        )


def _speed(copy: Copy) -> tuple[float, int]:
    """The seconds of a step, and how many threads it keeps busy."""
    start, processor_start, times = time.perf_counter(), time.process_time(), []
    for _ in islice(copy.steps(), TIMED_STEPS):
        times.append(copy.step_seconds)
        if time.perf_counter() - start > TIMING_SECONDS:
            break
    load = (time.process_time() - processor_start) / (time.perf_counter() - start)
    return float(np.mean(times)), max(1, round(load))


def _states() -> dict[str, str]:
    generators = _process.global_generators().items()
    return {name: _identity.digest(it.get_state()) for name, it in generators}


def _imported_generators(layers: list[Env]) -> set[str]:
    """A draw that comes late in an episode is not seen, but its module's import is."""
    modules = {type(layer).__module__ for layer in layers}
    own = [sys.modules.get(it) for it in modules if not it.startswith("gymnasium.")]
    values = {id(value) for module in own for value in getattr(module, "__dict__", {}).values()}
    ways = {"random": [random, *(getattr(random, it) for it in random.__all__)]}
    ways["torch"] = [sys.modules["torch"]] if "torch" in _process.global_generators() else []
    return {name for name, its in ways.items() if values.intersection(map(id, its))}


def _refuse_learning_wrappers(first: Copy, second: Copy) -> None:
    """A wrapper learns if its two copies agree at first, and no longer after other episodes."""
    if first.first_openings != second.first_openings or first.episode_ends != second.episode_ends:
        return
    agreements = [ours == theirs for ours, theirs in zip(first.last_openings, second.last_openings)]
    if agreements and agreements[0] and not agreements[-1]:
        raise _learns(_wrappers.active(first.layers[1:])[agreements.index(False) - 1])


def _learns(wrapper: Env) -> Refusal:
    return Refusal(
        f"the wrapper {_wrappers.name(wrapper)} learns from the observations that it sees, and what"
        " it learns is no part of the agent, which would play badly without it; leave it out, since"
        " --normalize-inputs is on by default and keeps its statistics in the checkpoint"
    )
