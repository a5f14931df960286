"""Holds back the signals that would end Python, until a run has saved."""

import math
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from paac._host import Host

# Each signal's handler as Python starts. A program that has set another one keeps it.
USUAL_HANDLERS: dict[int, Any] = {signal.SIGINT: signal.default_int_handler}
if os.name == "posix":
    USUAL_HANDLERS |= {signal.SIGTERM: signal.SIG_DFL, signal.SIGHUP: signal.SIG_DFL}
# Nobody sends SIGTERM twice to a blocked environment, so it is repeated after this long.
GRACE_SECONDS = 2.0


def _exception(number: int) -> BaseException:
    return KeyboardInterrupt() if number == signal.SIGINT else SystemExit(128 + number)


@contextmanager
def held_back(host: Host) -> Iterator[None]:
    """A signal stops the run of `host`, and is raised afterwards. A second Ctrl-C acts at once."""
    first: int | None = None
    deadline, process = 0.0, os.getpid()
    timers: list[threading.Timer] = []

    def hold(number: int, _: Any) -> None:
        nonlocal first, deadline
        if os.getpid() != process:
            # A forked child has no run to save.
            signal.signal(number, USUAL_HANDLERS[number])
            signal.raise_signal(number)
        elif first is None:
            first, deadline, host.is_stopped = number, time.monotonic() + GRACE_SECONDS / 2, True
            if number != signal.SIGINT:
                repeat = (threading.get_ident(), number)
                timers.append(threading.Timer(GRACE_SECONDS, signal.pthread_kill, repeat))
                timers[0].start()
        # `timeout` and job schedulers deliver one request twice: to the process and to its group.
        elif number == signal.SIGINT or time.monotonic() > deadline:
            raise _exception(number)

    is_main = threading.current_thread() is threading.main_thread()
    taken = [
        it for it, usual in USUAL_HANDLERS.items() if is_main and signal.getsignal(it) is usual
    ]
    for number in taken:
        signal.signal(number, hold)
    try:
        yield
    finally:
        deadline = math.inf
        for timer in timers:
            timer.cancel()
            timer.join()
        for number in taken:
            signal.signal(number, USUAL_HANDLERS[number])
    if first is not None:
        raise _exception(first)
