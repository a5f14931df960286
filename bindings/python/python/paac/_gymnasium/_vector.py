"""A vector of environments for the trainer, in one group for each process.

The workers are those of an `AsyncVectorEnv`. Each holds a whole group, since a message for each
environment would cost more than most environments' steps. This process steps the first group
meanwhile.
"""

import os
import pickle
import signal
import sys
import threading
import time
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

from paac._gymnasium import _process
from paac._gymnasium._contract import Env
from paac._gymnasium._group import Group, Recipe, Steps
from paac._gymnasium._process import Isolation

CLOSING_SECONDS = 1


class Worker(gymnasium.Env[Any, Any]):
    """A group in a process of its own. To Gymnasium it is an environment that is only called."""

    def __init__(self, make_group: Callable[[], Group]) -> None:
        self.observation_space = self.action_space = Discrete(1)
        self.make_group = make_group
        self.group: Group | None = None
        self.isolation = Isolation()

    def run(self, method: str, *arguments: Any) -> Any:
        """Returns an exception too, so that the workers stay in step and can be closed."""
        try:
            if self.group is None:
                _prepare_worker_process()
            with self.isolation:
                self.group = self.group or self.make_group()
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
    for number in _process.STOP_SIGNALS:
        signal.signal(number, lambda *_: None)
    threading.Thread(target=_end_with_parent, args=(os.getppid(),), daemon=True).start()


def _end_with_parent(parent: int) -> None:
    """A worker that is blocked in a step would not notice that its pipe has closed."""
    while os.getppid() == parent:
        time.sleep(CLOSING_SECONDS)
    time.sleep(CLOSING_SECONDS)
    os._exit(1)


def _sendable(exception: BaseException) -> BaseException:
    text = "".join(traceback.format_exception(exception))
    try:
        copy: BaseException = pickle.loads(pickle.dumps(exception))
    except Exception:
        copy = RuntimeError(f"{type(exception).__name__}: {exception}")
    copy.add_note(f"It was raised in a worker process:\n{text}")
    return copy


class Vector:
    """A vector is made and closed within `isolation`, and steps there by itself."""

    def __init__(self, recipe: Recipe, processes: int, isolation: Isolation) -> None:
        size = len(recipe.seeds)
        ends = [size * at // processes for at in range(processes + 1)]
        own, *others = (partial(Group, recipe, range(*it)) for it in pairwise(ends))
        self.size, self.isolation, self.is_waiting = size, isolation, False
        # A fork needs no guard in the user's script, and takes any function.
        makers: list[Callable[[], Env]] = [partial(Worker, it) for it in others]
        fork = partial(AsyncVectorEnv, makers, shared_memory=False, context="fork")
        self.workers = _process.in_new_thread(fork) if others else None
        try:
            self.group = own()
        except BaseException:
            self._close_workers()
            raise

    def reset(self, seeds: list[int]) -> bytes:
        with self.isolation:
            return b"".join(self._run("start", seeds))

    def step(self, numbers: NDArray[np.float64], idle: list[int]) -> Steps:
        """`numbers` holds the actions of all environments but the `idle` ones."""
        if idle:
            rows = numbers.reshape(self.size - len(idle), -1)
            numbers = np.insert(rows, np.subtract(idle, range(len(idle))), 0, axis=0)
        with self.isolation:
            frames, outcomes, finals = zip(*self._run("advance", numbers.tobytes(), idle))
        return b"".join(frames), sum(outcomes, []), sum(finals, [])

    def take_screens(self) -> tuple[list[bytes], int, int]:
        screens = self.group.slots[0].screens
        assert screens, "the vector was not opened to render"
        return screens.take()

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
