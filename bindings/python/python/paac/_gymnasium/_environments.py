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
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias

import gymnasium
from gymnasium.envs.registration import find_highest_version, parse_env_id

from paac import _native
from paac._gymnasium import _probe, _process
from paac._gymnasium._contract import Env
from paac._gymnasium._group import Recipe
from paac._gymnasium._probe import Probe
from paac._gymnasium._process import Isolation
from paac._gymnasium._spaces import Refusal
from paac._gymnasium._vector import Vector

Maker: TypeAlias = Callable[..., Env]

# An id starts with this if its environment came from a function that no module holds.
ANONYMOUS = "<function>"
# paac has its own form of these packages' environments.
BUILT_IN_PACKAGES = ("gymnasium.", "ale_py.")
# A worker's group must have this much work in a step to pay for the messages to it.
LEAST_GROUP_SECONDS = 200e-6
# A forked copy counts as hung after this long, and ten times what a copy took here.
FORK_TRIAL_SECONDS = 5
# Populations and evaluations ask for the same few vectors again and again.
MOST_SPARE_VECTORS = 3


@dataclass
class Session:
    note: Callable[[str], None]
    makers: dict[str, Maker] = field(default_factory=dict)
    # By id, keyword arguments and the reading of observations.
    probes: dict[tuple[str, str, str | None], Probe] = field(default_factory=dict)
    # Each open vector, with the arguments that opened it.
    vectors: dict[Vector, tuple[Any, ...]] = field(default_factory=dict)
    spare: list[Vector] = field(default_factory=list)
    # All of the user's code runs within this.
    isolation: Isolation = field(default_factory=Isolation)

    def close_vector(self, vector: Vector) -> None:
        with self.isolation:
            vector.close()

    def identify(self, env: str | Maker, kwargs: Any) -> str:
        """The id that a run stores for what a user named. The session can then make it."""
        id, maker = self._id_and_maker(env, kwargs)
        if maker:
            self.makers[id] = maker
        return id

    def _id_and_maker(self, env: str | Maker, kwargs: Any) -> tuple[str, Maker | None]:
        if isinstance(env, str):
            spec = gymnasium.registry.get(env)
            is_own = spec and not str(spec.entry_point).startswith(BUILT_IN_PACKAGES)
            # A user's Tetris-v0 must not become the Atari game.
            if is_own and _native.is_built_in(env):
                return f"{ANONYMOUS}:{env}", partial(gymnasium.make, env)
            return env, None
        if not callable(env):
            raise TypeError(
                f"env must be an id or a function that makes one, not a {type(env).__name__}"
            )
        module, name = getattr(env, "__module__", ""), getattr(env, "__name__", "")
        if module != "__main__" and getattr(sys.modules.get(module), name, None) is env:
            return f"{module}:{name}", env
        arguments = kwargs if isinstance(kwargs, str) else json.dumps(kwargs or {})
        with self.isolation, closing(make(env, arguments)) as made:
            spec = made.unwrapped.spec
            return f"{ANONYMOUS}:{spec.id if spec else type(made.unwrapped).__name__}", env


_thread = threading.local()


def _current() -> Session:
    current: Session = _thread.session
    return current


def _to_stderr(line: str) -> None:
    print(line, file=sys.stderr)


@contextmanager
def session(note: Callable[[str], None] = _to_stderr) -> Iterator[Session]:
    """Lasts for one command, and then closes its environments."""
    outer, _thread.session = getattr(_thread, "session", None), Session(note)
    with ExitStack() as cleanup:
        # A crash in an environment's native code then prints its Python traceback.
        if sys.__stderr__ and not faulthandler.is_enabled():
            faulthandler.enable(sys.__stderr__)
            cleanup.callback(faulthandler.disable)
        cleanup.callback(_current().isolation.close)
        try:
            yield _current()
        finally:
            for vector in _current().vectors:
                cleanup.callback(_current().close_vector, vector)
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
        with _current().isolation:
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


def make(maker: Maker, kwargs: str, **more: Any) -> Env:
    """Each environment gets its own copy of the arguments, which it may change."""
    try:
        env = maker(**json.loads(kwargs) | more)
    except gymnasium.error.DependencyNotInstalled as error:
        raise Refusal(str(error)) from None
    if not isinstance(env, gymnasium.Env):
        raise Refusal(f"the function must return one gymnasium.Env, not a {type(env).__name__}")
    return env


def _probed(id: str, kwargs: str, reading: str | None) -> Probe:
    current, maker = _current(), _maker(id)
    if (id, kwargs, reading) not in current.probes:
        with current.isolation:
            probe = _probe.probe(partial(make, maker, kwargs), reading)
        for it in (reading, probe.spaces["observation"]["type"]):
            current.probes[id, kwargs, it] = probe
    return current.probes[id, kwargs, reading]


def describe(id: str, kwargs: str, reading: str | None) -> str:
    """The record that a run keeps of the environment."""
    probe = _probed(id, kwargs, reading)
    return json.dumps({"spaces": probe.spaces, "identity": probe.identity})


def _useful_processes(recipe: Recipe, most: int) -> int:
    probe, size = recipe.probe, len(recipe.seeds)
    processes = min(
        size, most // probe.threads, int(size * probe.step_seconds / LEAST_GROUP_SECONDS)
    )
    # A fork is safe only on Linux, and a daemon may have no children.
    if processes <= 1 or sys.platform != "linux" or multiprocessing.current_process().daemon:
        return 1
    if probe.works_in_a_fork is None:
        reading = probe.spaces["observation"]["type"]
        probe.works_in_a_fork = _process.works_in_a_fork(
            lambda: _probe.play_copy(recipe.make, 0, reading).env.close(),
            FORK_TRIAL_SECONDS + 10 * probe.seconds,
        )
        if not probe.works_in_a_fork:
            note = "note: the environment fails or hangs in a forked process, so this one steps it"
            _current().note(note)
    return processes if probe.works_in_a_fork else 1


def _takes_render_mode(maker: Maker) -> bool:
    parameters = inspect.signature(maker).parameters
    return "render_mode" in parameters or any(
        it.kind == it.VAR_KEYWORD for it in parameters.values()
    )


def open_vector(
    id: str, kwargs: str, reading: str, seeds: list[int], most_processes: int, renders: bool
) -> Vector:
    current, request = _current(), (id, kwargs, reading, len(seeds), most_processes, renders)
    for vector in current.spare:
        if current.vectors[vector] == request:
            current.spare.remove(vector)
            return vector
    probe, maker = _probed(id, kwargs, reading), _maker(id)
    can_render = renders and probe.can_render and _takes_render_mode(maker)
    mode = {"render_mode": "rgb_array"} if can_render else {}
    recipe = Recipe(partial(make, maker, kwargs, **mode), probe, seeds, renders)
    with current.isolation:
        vector = Vector(recipe, _useful_processes(recipe, most_processes), current.isolation)
    current.vectors[vector] = request
    return vector


def release_vector(vector: Vector) -> None:
    current = _current()
    current.spare.append(vector)
    if len(current.spare) > MOST_SPARE_VECTORS:
        oldest = current.spare.pop(0)
        del current.vectors[oldest]
        current.close_vector(oldest)
