"""A vector of environments for the trainer, in one group for each process.

The workers are those of an `AsyncVectorEnv`. Each holds a whole group, since a message for each
environment would cost more than most environments' steps. This process steps the first group
meanwhile.
"""

import os
import pickle
import signal
import sys
import traceback
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete
from gymnasium.vector import AsyncVectorEnv
from numpy.typing import NDArray

from paac._group import Env, Group, Screens, Steps
from paac._spaces import Description

CLOSING_SECONDS = 1


class Worker(gymnasium.Env[Any, Any]):
    """A group in a process of its own. To Gymnasium it is an environment that is only called."""

    def __init__(self, make_group: Callable[[], Group]) -> None:
        self.observation_space = self.action_space = Discrete(1)
        self.make_group = make_group
        self.group: Group | None = None

    def run(self, method: str, *arguments: Any) -> Any:
        """Returns an exception too, so that the workers stay in step and can be closed."""
        try:
            if self.group is None:
                _prepare_worker_process()
                self.group = self.make_group()
            return getattr(self.group, method)(*arguments)
        except BaseException as exception:
            return _sendable(exception)

    def close(self) -> None:
        is_orphaned = isinstance(sys.exception(), ConnectionError)
        if self.group:
            self.group.close()
        if is_orphaned:
            os._exit(1)


def _prepare_worker_process() -> None:
    # A terminal or a scheduler signals every process, and the trainer must first end its update.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1):
        signal.signal(number, lambda *_: None)
    # A fork copies NumPy's global generator, from which all workers would draw the same.
    np.random.seed()


def _sendable(exception: BaseException) -> BaseException:
    text = "".join(traceback.format_exception(exception))
    try:
        copy: BaseException = pickle.loads(pickle.dumps(exception))
    except Exception:
        copy = RuntimeError(f"{type(exception).__name__}: {exception}")
    copy.add_note(f"It was raised in a worker process:\n{text}")
    return copy


class Vector:
    def __init__(
        self, make: Callable[[], Env], observations: Description, size: int, processes: int
    ) -> None:
        ends = [size * at // processes for at in range(processes + 1)]
        own, *others = (partial(Group, make, observations, range(*it)) for it in pairwise(ends))
        self.size, self.is_waiting = size, False
        # A fork needs no guard in the user's script, and takes any function.
        makers: list[Callable[[], Env]] = [partial(Worker, it) for it in others]
        self.workers = (
            AsyncVectorEnv(makers, shared_memory=False, context="fork") if others else None
        )
        try:
            self.group = own()
        except BaseException:
            self._close_workers()
            raise

    def reset(self, seeds: list[int]) -> bytes:
        return b"".join(self._run("start", seeds))

    def step(self, numbers: NDArray[np.float64], idle: list[int]) -> Steps:
        """`numbers` holds the actions of all environments but the `idle` ones."""
        if idle:
            rows = numbers.reshape(self.size - len(idle), -1)
            numbers = np.insert(rows, np.subtract(idle, range(len(idle))), 0, axis=0)
        frames, outcomes, finals = zip(*self._run("advance", numbers.tobytes(), idle))
        return b"".join(frames), sum(outcomes, []), sum(finals, [])

    def take_screens(self) -> tuple[list[bytes], int, int]:
        recorder = self.group.wrapped[0].env
        assert isinstance(recorder, Screens)
        return recorder.take()

    def _run(self, method: str, *arguments: Any) -> list[Any]:
        if self.workers is None:
            return [getattr(self.group, method)(*arguments)]
        self.is_waiting = True
        self._with_workers(self.workers.call_async, "run", method, *arguments)
        results = [
            getattr(self.group, method)(*arguments),
            *self._with_workers(self.workers.call_wait),
        ]
        self.is_waiting = False
        for result in results:
            if isinstance(result, BaseException):
                raise result
        return results

    def _with_workers(self, call: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return call(*arguments)
        except (EOFError, ConnectionError):
            statuses = self._close_workers()
            raise ChildProcessError(
                f"a worker process crashed, and any traceback is above (exit codes: {statuses})"
            ) from None

    def close(self) -> None:
        self._close_workers()
        self.group.close()

    def _close_workers(self) -> list[int | None]:
        workers, self.workers = self.workers, None
        if workers is None:
            return []
        if self.is_waiting or not all(process.is_alive() for process in workers.processes):
            # Gymnasium's own closing would wait for an answer that may never come.
            workers.closed = True
            for pipe in workers.parent_pipes:
                pipe.close()
            for process in workers.processes:
                process.join(CLOSING_SECONDS)
                process.kill()
                process.join()
        workers.close()
        return [process.exitcode for process in workers.processes]
