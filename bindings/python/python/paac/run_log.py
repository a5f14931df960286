"""A run folder for a training loop of one's own."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self, SupportsFloat

from paac import _checks, _keywords, _native
from paac._gymnasium import _environments
from paac._gymnasium._environments import Maker
from paac._host import Host

MOST_STEPS = 10**15


class RunLog:
    """Writes `runs/NAME`, which `paac plot`, `paac report` and TensorBoard read as any run's.

    Args:
        name: The folder's name.
        env: As for `paac.train`.
        algo: What reports call the method. Runs with the same `algo` and `hyperparameters` are
            seeds of one setting.
        steps: The steps that the loop will make. A run that logs fewer counts as unfinished.
        hyperparameters: Anything that JSON holds, but for the seed and the environment.
        verbose: With 0, nothing goes to `sys.stderr`.
        settings: `seed`, `label`, `fresh`, and the flags of `paac train` that state the loop's
            protocol, such as `sticky_probability=0.25`. paac takes them on trust.

    Attributes:
        folder: Where it writes.
    """

    def __init__(
        self,
        name: str,
        env: str | Maker,
        *,
        algo: str,
        steps: int | str,
        hyperparameters: Mapping[str, Any] | None = None,
        verbose: int = 1,
        **settings: Any,
    ) -> None:
        own = dict(hyperparameters or {})
        if misplaced := {"seed", "env", "algo"} & own.keys():
            raise ValueError(f"{min(misplaced)} is no hyperparameter; give it as a keyword")
        if not name:
            raise ValueError("name is empty; give the name of the run's folder")
        flags = _keywords.flags({**settings, "experiment_name": name, "steps": steps})
        host, stored = Host("train", settings, verbose), json.dumps(own, allow_nan=False)
        with _environments.session(host.note) as session:
            flags.append(f"--env={session.identify(env, settings.get('env_kwargs'))}")
            self._log = _native.RunLog(flags, algo, stored, host)
        self.folder = Path(self._log.folder())

    def episode(
        self, steps: int, score: SupportsFloat, length: int, *, truncated: bool = False
    ) -> None:
        """Logs a whole episode, which ended when all environments together had made `steps`.

        `score` is the sum of its unclipped rewards, over all its lives. An Atari episode that is
        `truncated` counts as stalled in strict scores.
        """
        steps, length = _steps("steps", steps), _steps("length", length)
        self._log.add_episode(steps, float(score), length, _checks.flag("truncated", truncated))

    def metrics(self, steps: int, /, **values: SupportsFloat) -> None:
        """Logs a row with these values, the speed, and the mean score of the last 100 episodes."""
        numbers = [(name, float(value)) for name, value in values.items()]
        self._log.add_metrics(_steps("steps", steps), numbers)

    def close(self) -> None:
        """Logs a last row if an episode has ended since the one before, and frees the folder."""
        self._log.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _steps(name: str, value: int) -> int:
    return _checks.whole(name, value, 0, MOST_STEPS)
