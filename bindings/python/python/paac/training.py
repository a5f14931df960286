"""`paac train` as a function."""

import json
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import gymnasium
import numpy as np

from paac import _native
from paac._gymnasium import _environments
from paac._gymnasium._environments import ANONYMOUS, Maker, Session
from paac.agent import Agent, load

# These flags take no value.
SWITCHES = {"fresh", "resume", "json", "no_cuda", "use_adam"}
# paac has its own form of these packages' environments.
BUILT_IN_PACKAGES = ("gymnasium.", "ale_py.")


def train(env: str | Maker, **settings: Any) -> Agent:
    """Trains as `paac train` does, in this process, and returns the agent.

    Args:
        env: An id, or a function that makes a new Gymnasium environment in each call.
        settings: The command's flags, with underscores: `algo="ppo", steps="2M", hidden=[64, 64]`.
            `env_kwargs` is a dict, for `gymnasium.make` or for the function.

    If `checkpoint` exists, its run goes on, unless `fresh=True`. Ctrl-C saves, and then raises
    `KeyboardInterrupt`. Bad settings raise `ValueError`, as does another environment than the
    checkpoint's. An environment's exception is raised as it was.
    """
    flags = [_flag(key, value) for key, value in settings.items() if _is_given(key, value)]
    with _interrupts() as is_interrupted, _environments.session() as session:
        id, maker = _identify(env, settings.get("env_kwargs"), session)
        if maker:
            session.makers[id] = maker
        sys.stdout.flush()
        checkpoint = _native.train([f"--env={id}", *flags], is_interrupted)
    return load(checkpoint)


def _is_given(key: str, value: Any) -> bool:
    return value is not None and not (key in SWITCHES and value is False)


def _flag(key: str, value: Any) -> str:
    flag = "--" + key.replace("_", "-")
    if key in SWITCHES and value is True:
        return flag
    if isinstance(value, dict):
        _check_storable(value, key)
        text = json.dumps(value)
    elif isinstance(value, list | tuple):
        text = ",".join(map(str, value))
    else:
        text = str(value).lower() if isinstance(value, bool) else _text(value)
    return f"{flag}={text}"


def _check_storable(value: Any, path: str) -> None:
    """Refuses what JSON would change, such as a tuple, or a key that is a number."""
    if type(value) is dict and all(type(key) is str for key in value):
        for key, member in value.items():
            _check_storable(member, f"{path}[{key!r}]")
    elif type(value) is list:
        for index, member in enumerate(value):
            _check_storable(member, f"{path}[{index}]")
    elif not (
        type(value) in (type(None), bool, str, np.str_)
        or (type(value) is int and -(2**63) <= value < 2**64)
        or (type(value) in (float, np.float64) and np.isfinite(value))
    ):
        raise ValueError(
            f"a run stores env_kwargs as JSON, which would change {path} = {value!r:.80}; use"
            " lists, dicts with keys that are strings, and finite numbers of Python's, or give a"
            " function that makes the environment"
        )


def _text(value: Any) -> str:
    return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)


def _identify(env: str | Maker, kwargs: Any, session: Session) -> tuple[str, Maker | None]:
    """The id that the run stores, and what makes the environment if the id alone does not."""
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
    with session.isolation, closing(_environments.make(env, arguments)) as made:
        spec = made.unwrapped.spec
        return f"{ANONYMOUS}:{spec.id if spec else type(made.unwrapped).__name__}", env


@contextmanager
def _interrupts() -> Iterator[Callable[[], bool]]:
    """Holds a first Ctrl-C back until the run has saved. A second one acts at once."""
    pressed = threading.Event()

    def hold(*_: Any) -> None:
        if pressed.is_set():
            raise KeyboardInterrupt
        pressed.set()

    is_main = threading.current_thread() is threading.main_thread()
    takes_over = is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if takes_over:
        signal.signal(signal.SIGINT, hold)
    try:
        # Python runs a signal's handler only as it runs Python code, which `is_set` is.
        yield pressed.is_set
    finally:
        if takes_over:
            signal.signal(signal.SIGINT, signal.default_int_handler)
    if pressed.is_set():
        raise KeyboardInterrupt
