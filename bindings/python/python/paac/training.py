"""`paac train` as a function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from paac import _keywords, _native, _signals
from paac._gymnasium import _environments
from paac._gymnasium._environments import Maker
from paac._host import Host
from paac.agent import Agent, load


def train(
    env: str | Maker,
    *,
    callback: Callable[[dict[str, float]], object] | None = None,
    verbose: int = 1,
    **settings: Any,
) -> Agent:
    """Trains as `paac train` does, in this process, and returns the agent.

    Args:
        env: An id, or a function that makes a new Gymnasium environment in each call.
        callback: Gets each row of the run's metrics as a dict; `log_every` sets the steps between
            rows. If it returns False or raises, the run saves and stops.
        verbose: With 0, nothing goes to `sys.stderr`.
        settings: The command's flags, with underscores: `algo="ppo", steps="2M", hidden=[64, 64]`.
            `env_kwargs` is a dict, for `gymnasium.make` or for the function.

    If `checkpoint` exists, its run goes on, unless `fresh=True`. Ctrl-C saves, and then raises
    `KeyboardInterrupt`; SIGTERM saves, and then raises `SystemExit`. Bad settings raise
    `ValueError`, as does another environment than the checkpoint's. An exception of the environment
    or the callback is raised as it was.
    """
    if callback is not None and not callable(callback):
        raise TypeError(f"callback must be a function, not a {type(callback).__name__}")
    flags, host = _keywords.flags(settings), Host("train", settings, verbose)

    def call_back(row: dict[str, float]) -> None:
        assert callback is not None
        with session.isolation.as_caller():
            answer = callback(row)
        if isinstance(answer, bool | np.bool_) and not answer:
            host.is_stopped = True

    host.on_row = None if callback is None else call_back
    with _signals.held_back(host), _environments.session(host.note) as session:
        id = session.identify(env, settings.get("env_kwargs"))
        checkpoint = _native.train([f"--env={id}", *flags], host)
    agent = load(checkpoint)
    agent._makers = session.makers
    return agent
