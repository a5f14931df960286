"""What the trainer calls to make Gymnasium's environments, within a session.

An id comes with keyword arguments as JSON. `module:name` can be made only once `import_named` has
been called for it, which the trainer does only for an id that the user gave.
"""

import faulthandler
import importlib
import inspect
import json
import multiprocessing
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias

import gymnasium
from gymnasium.envs.registration import find_highest_version, parse_env_id
from gymnasium.wrappers import TimeLimit

from paac import _spaces
from paac._group import Env, Screens
from paac._spaces import Description, Refusal
from paac._vector import Vector

Maker: TypeAlias = Callable[..., Env]

# An id starts with this if its environment came from a function that no module holds.
ANONYMOUS = "<function>"
# An environment with no limit of its own gets this one, so that an evaluation ends.
MOST_EPISODE_STEPS = 108_000
# A worker's group must have this much work in a step to pay for the messages to it.
LEAST_GROUP_SECONDS = 200e-6
TIMED_STEPS = 50
TIMING_SECONDS = 0.05
# Populations and evaluations ask for the same few vectors again and again.
MOST_SPARE_VECTORS = 3


@dataclass
class Probe:
    """What one environment has shown of its kind."""

    spaces: Description
    can_render: bool
    step_seconds: float | None = None


@dataclass
class Session:
    makers: dict[str, Maker] = field(default_factory=dict)
    probes: dict[tuple[str, str], Probe] = field(default_factory=dict)
    # Each open vector, with the arguments that opened it.
    vectors: dict[Vector, tuple[Any, ...]] = field(default_factory=dict)
    spare: list[Vector] = field(default_factory=list)


_thread = threading.local()


def _current() -> Session:
    current: Session = _thread.session
    return current


@contextmanager
def session() -> Iterator[Session]:
    """Lasts for one command, and then closes its environments."""
    outer, _thread.session = getattr(_thread, "session", None), Session()
    with ExitStack() as cleanup:
        # A crash in an environment's native code then prints its Python traceback.
        if sys.__stderr__ and not faulthandler.is_enabled():
            faulthandler.enable(sys.__stderr__)
            cleanup.callback(faulthandler.disable)
        try:
            yield _current()
        finally:
            for vector in _current().vectors:
                cleanup.callback(vector.close)
            _thread.session = outer


def is_registered(name: str) -> bool:
    try:
        namespace, bare, version = parse_env_id(name)
    except gymnasium.error.Error:
        return False
    has_versions = version is None and find_highest_version(namespace, bare) is not None
    return ":" not in name and (name in gymnasium.registry or has_versions)


def check_registered(name: str) -> None:
    if is_registered(name):
        return
    try:
        gymnasium.spec(name)
    except gymnasium.error.Error as error:
        raise Refusal(f"Gymnasium says: {error} For a package's own ids, write module:id") from None


def import_named(id: str) -> None:
    makers = _current().makers
    if id in makers or ":" not in id:
        return
    module_name, _, name = id.partition(":")
    if not all(part.isidentifier() for part in module_name.split(".")):
        raise Refusal(f"{module_name!r} is no module's name; write an id such as my_module:Maze-v0")
    # Coming last, the working folder stands in for no installed module.
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise
        raise Refusal(
            f"there is no module {module_name}; install it, or run this in its folder"
        ) from None
    if is_registered(name):
        makers[id] = partial(gymnasium.make, name)
    elif callable(getattr(module, name, None)):
        makers[id] = getattr(module, name)
    else:
        raise Refusal(
            f"{module_name} registers no id {name!r}, and has no such function; check the name"
        )


def _maker(id: str) -> Maker:
    if id in _current().makers:
        return _current().makers[id]
    if is_registered(id):
        return partial(gymnasium.make, id)
    again = "with --resume if it trains on"
    if id.startswith(ANONYMOUS) or ":" not in id:
        raise Refusal(
            f"the agent was trained on {id}, which is not known here; add --env with an id or a"
            f" module:function that makes that environment, {again}"
        )
    raise Refusal(
        f"the agent was trained on {id}, and a checkpoint imports no module by itself;"
        f" if you trust that module, name it in --env, {again}"
    )


def make(maker: Maker, kwargs: dict[str, Any]) -> Env:
    try:
        env = maker(**kwargs)
    except gymnasium.error.DependencyNotInstalled as error:
        raise Refusal(str(error)) from None
    if not isinstance(env, gymnasium.Env):
        raise Refusal(f"the function must return one gymnasium.Env, not a {type(env).__name__}")
    has_limit = env.spec is not None and env.spec.max_episode_steps is not None
    return env if has_limit else TimeLimit(env, MOST_EPISODE_STEPS)


def _probe(id: str, kwargs: str) -> Probe:
    probes, maker = _current().probes, _maker(id)
    if (id, kwargs) not in probes:
        with closing(make(maker, json.loads(kwargs))) as env:
            can_render = "rgb_array" in env.metadata.get("render_modes", ())
            probes[id, kwargs] = Probe(_spaces.describe(env), can_render)
    return probes[id, kwargs]


def spaces(id: str, kwargs: str) -> str:
    return json.dumps(_probe(id, kwargs).spaces)


def _step_seconds(env: Env, observations: Description) -> float:
    env.action_space.seed(0)
    steps, seconds, is_over = 0, 0.0, True
    while steps < TIMED_STEPS and seconds < TIMING_SECONDS:
        if is_over:
            env.reset(seed=steps)
        action, start = env.action_space.sample(), time.perf_counter()
        observation, _, terminated, truncated, _ = env.step(action)
        _spaces.frame(observation, observations)
        steps, seconds = steps + 1, seconds + time.perf_counter() - start
        is_over = terminated or truncated
    return seconds / steps


def _useful_processes(probe: Probe, make_env: Callable[[], Env], size: int, most: int) -> int:
    # A fork is safe only on Linux, and a daemon may have no children.
    if min(size, most) == 1 or sys.platform != "linux" or multiprocessing.current_process().daemon:
        return 1
    if probe.step_seconds is None:
        with closing(make_env()) as env:
            probe.step_seconds = _step_seconds(env, probe.spaces["observation"])
    return max(1, min(size, most, int(size * probe.step_seconds / LEAST_GROUP_SECONDS)))


def _takes_render_mode(maker: Maker) -> bool:
    parameters = inspect.signature(maker).parameters
    return "render_mode" in parameters or any(
        it.kind == it.VAR_KEYWORD for it in parameters.values()
    )


def open_vector(id: str, kwargs: str, size: int, most_processes: int, renders: bool) -> Vector:
    current, request = _current(), (id, kwargs, size, most_processes, renders)
    for vector in current.spare:
        if current.vectors[vector] == request:
            current.spare.remove(vector)
            return vector
    probe, maker, arguments = _probe(id, kwargs), _maker(id), json.loads(kwargs)
    observations = probe.spaces["observation"]
    if renders and probe.can_render and _takes_render_mode(maker):
        arguments["render_mode"] = "rgb_array"

    def make_env() -> Env:
        env = make(maker, arguments)
        return Screens(env, observations) if renders else env

    processes = _useful_processes(probe, make_env, size, most_processes)
    vector = Vector(make_env, observations, size, processes)
    current.vectors[vector] = request
    return vector


def release_vector(vector: Vector) -> None:
    current = _current()
    current.spare.append(vector)
    if len(current.spare) > MOST_SPARE_VECTORS:
        oldest = current.spare.pop(0)
        del current.vectors[oldest]
        oldest.close()
