"""Keeps what an environment's code does to the process away from the run and its caller.

The working folder, the signals' handlers, the global random generators and thread pools belong to
the whole process, and an environment may change any of them.
"""

import multiprocessing
import os
import random
import signal
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.random import mtrand

from paac import _native

Result = TypeVar("Result")

STOP_SIGNALS = [
    getattr(signal, name)
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1")
    if hasattr(signal, name)
]


@dataclass
class GlobalGenerator:
    """The generator behind a module's functions, such as `random.random`."""

    seed: Callable[[int], Any]
    get_state: Callable[[], Any]
    set_state: Callable[[Any], Any]


def global_generators() -> dict[str, GlobalGenerator]:
    """By module. NumPy's is not among them, since it can be replaced and need not be copied."""
    generators = {"random": GlobalGenerator(random.seed, random.getstate, random.setstate)}
    if torch := getattr(sys.modules.get("torch"), "default_generator", None):
        generators["torch"] = GlobalGenerator(torch.manual_seed, torch.get_state, torch.set_state)
    return generators


class Generators:
    """One environment's own state of the global generators, which is in place within `with`.

    So what it draws depends on its seed, and not on which environments share its process. Copying a
    state takes as long as a small environment's step, so only the `used` generators are kept apart.
    The others are only seeded.
    """

    def __init__(self, seed: int, used: Collection[str]) -> None:
        self.numpy = np.random.MT19937(seed)
        generators = global_generators()
        for generator in generators.values():
            generator.seed(seed)
        self.used = [generators[name] for name in used]
        self.states = [generator.get_state() for generator in self.used]

    def __enter__(self) -> None:
        mtrand.set_bit_generator(self.numpy)
        if self.used:
            for generator, state in zip(self.used, self.states):
                generator.set_state(state)

    def __exit__(self, *_: object) -> None:
        if self.used:
            self.states = [generator.get_state() for generator in self.used]


class Isolation:
    """Environments run within `with`, which then restores the working folder and the signals.

    If they moved to another folder, they are in it again the next time.
    """

    def __init__(self) -> None:
        self.their_folder: str | None = None
        self.handlers: list[Any] = []
        self.restore_callers: Callable[[], None] | None = None

    def __enter__(self) -> None:
        if not self.handlers:
            self.handlers = [signal.getsignal(number) for number in STOP_SIGNALS]
            self.restore_callers = _saved_generators()
        self.our_folder, self.actions = _working_folder(), _native.SignalActions()
        _move_to(self.their_folder)

    def __exit__(self, *_: object) -> None:
        # Under a run in another thread, a new handler is the main thread's and must stay.
        if threading.current_thread() is threading.main_thread():
            for number, handler in zip(STOP_SIGNALS, self.handlers):
                if handler is not None and signal.getsignal(number) != handler:
                    signal.signal(number, handler)
            self.actions.restore()
        folder = _working_folder()
        self.their_folder = None if folder == self.our_folder else folder
        if folder != self.our_folder:
            _move_to(self.our_folder)

    @contextmanager
    def as_caller(self) -> Iterator[None]:
        """Within `with`, the global generators are the caller's again, as a callback expects."""
        if not self.restore_callers:
            yield
            return
        restore_environments = _saved_generators()
        self.restore_callers()
        try:
            yield
        finally:
            self.restore_callers = _saved_generators()
            restore_environments()

    def close(self) -> None:
        """Leaves the caller's global generators as if no environment had run."""
        if self.restore_callers:
            self.restore_callers()


def _saved_generators() -> Callable[[], None]:
    """Gives the function that puts the global generators back as they are now."""
    numpy, numpy_state = mtrand.get_bit_generator(), np.random.get_state(legacy=False)
    states = [(generator, generator.get_state()) for generator in global_generators().values()]

    def restore() -> None:
        mtrand.set_bit_generator(numpy)
        np.random.set_state(numpy_state)
        for generator, state in states:
            generator.set_state(state)

    return restore


def _working_folder() -> str | None:
    try:
        return os.getcwd()
    except FileNotFoundError:
        return None


def _move_to(folder: str | None) -> None:
    if folder:
        with suppress(FileNotFoundError):
            os.chdir(folder)


def in_new_thread(fork: Callable[[], Result]) -> Result:
    """Calls a function that forks.

    OpenMP keeps a pool for each thread that has used it. A fork of such a thread has the pool and
    none of its threads, and would wait for them for ever.
    """
    results: list[Result] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            results.append(fork())
        except BaseException as error:
            errors.append(error)

    thread = threading.Thread(target=run)
    thread.start()
    thread.join()
    if errors:
        raise errors[0]
    return results[0]


def works_in_a_fork(work: Callable[[], object], seconds: float) -> bool:
    """Whether `work` ends in time and without an exception, in a process forked as a worker."""

    def run() -> None:
        try:
            work()
        except BaseException:
            os._exit(1)
        os._exit(0)

    process = multiprocessing.get_context("fork").Process(target=run, daemon=True)
    in_new_thread(process.start)
    try:
        process.join(seconds)
        return process.exitcode == 0
    finally:
        process.kill()
        process.join()
