"""Times some work that is repeated."""

import time
from collections.abc import Callable

# Does a piece of work, such as one update, and gives the steps that it made.
Advance = Callable[[], int]
# Beside a call this long, what only a first call does is too little to be worth a second call.
LONG_CALL_SECONDS = 3


def steps_a_second(advance: Advance, *, seconds: float = 0, steps: int = 0) -> float:
    """Times whole calls, until both the `seconds` and the `steps` are reached.

    A short first call is only a warm-up.
    """
    start = time.perf_counter()
    made = advance()
    if time.perf_counter() - start < LONG_CALL_SECONDS:
        start = time.perf_counter()
        made = advance()
    while (elapsed := time.perf_counter() - start) < seconds or made < steps:
        made += advance()
    return made / elapsed
