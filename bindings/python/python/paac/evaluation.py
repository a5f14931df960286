"""`paac eval` as a function, for an agent or for any function from observations to actions."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from paac import _checks, _keywords, _native
from paac._gymnasium import _environments
from paac._gymnasium._environments import Maker
from paac._host import Host
from paac.agent import Agent, input_shape

MOST_EPISODES = 1_000_000


def evaluate(
    policy: Agent | Callable[..., ArrayLike],
    env: str | Maker | None = None,
    *,
    episodes: int = 30,
    verbose: int = 1,
    **settings: Any,
) -> dict[str, Any]:
    """Plays whole episodes under paac's protocol, and returns what `paac eval --json` prints.

    Args:
        policy: An agent, or a function from a batch of observations to their actions. The batch
            keeps its rows until all its episodes have ended. A function with a parameter
            `episode_starts` gets a boolean for each row there.
        env: As for `paac.train`. An agent's default is the one that it was trained on.
        episodes: How many to play. With the same seed, every policy gets the same starts.
        verbose: With 0, nothing goes to `sys.stderr`.
        settings: For an agent, the flags of `paac eval`, such as `seed=2, use_max=True`. For a
            function, `seed`, `workers` and the flags of `paac train` that set the environment,
            such as `protocol="machado"` or `frame_limit=18_000`.
    """
    episodes = _checks.whole("episodes", episodes, 1, MOST_EPISODES)
    if isinstance(policy, Agent):
        return policy._evaluate(env, {"episodes": episodes, **settings}, verbose)
    if not callable(policy):
        raise TypeError(
            f"policy must be a function or an agent from paac.load, not a {type(policy).__name__}"
        )
    if env is None:
        raise TypeError("a function has no environment of its own; give env, such as env='Pong'")
    flags, host = _keywords.flags(settings), Host("train", settings, verbose)
    with _environments.session(host.note) as session:
        flags.append(f"--env={session.identify(env, settings.get('env_kwargs'))}")
        prepare = partial(_Player, policy, session)
        result: dict[str, Any] = json.loads(
            _native.evaluate_function(flags, episodes, prepare, host)
        )
    return result


class _Player:
    """Calls a policy with arrays, for the native module, which has bytes and lists."""

    def __init__(
        self, policy: Callable[..., ArrayLike], session: _environments.Session, description: str
    ) -> None:
        frames = json.loads(description)
        self.policy, self.isolation, self.takes_starts = policy, session.isolation, False
        self.dtype = np.uint8 if frames["has_bytes"] else np.float32
        self.shape = input_shape(frames["shape"])
        if frames["spaces"] and frames["spaces"]["observation"]["type"] == "Vector":
            self.shape = tuple(frames["spaces"]["observation"]["shape"])
        # Some native functions have no signature.
        with suppress(ValueError):
            self.takes_starts = "episode_starts" in inspect.signature(policy).parameters

    def __call__(self, frames: bytearray, rows: int, is_start: bool) -> list[float]:
        observations = np.frombuffer(frames, self.dtype).reshape(rows, *self.shape)
        more = {"episode_starts": np.full(rows, is_start)} if self.takes_starts else {}
        with self.isolation.as_caller():
            actions = self.policy(observations, **more)
        # A tensor gives its list even from a GPU, or with a gradient.
        array = np.asarray(actions.tolist() if hasattr(actions, "tolist") else actions)
        if array.dtype.kind not in "biuf":
            raise TypeError(f"the function must return an array of actions, not {actions!r:.80}")
        numbers: list[float] = array.astype(float).ravel().tolist()
        return numbers
