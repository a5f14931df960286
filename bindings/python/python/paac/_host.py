"""What stands in for the terminal while one of paac's commands runs inside Python."""

import math
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import TextIO

from paac import _checks, _keywords

# The columns of the metrics that hold whole numbers and are never empty.
COUNTS = ("steps", "updates", "games")


def logged_number(column: str, cell: str) -> float:
    """An empty cell is NaN, as the mean score is until an episode has ended."""
    number = float(cell) if cell.strip() else math.nan
    return int(number) if column in COUNTS and number.is_integer() else number


class Host:
    """The native module calls these methods. If one raises, the command stops, saves any run, and
    then raises that exception."""

    def __init__(self, command: str, keywords: Collection[str], verbose: int) -> None:
        self.command, self.keywords = command, keywords
        self.verbose = _checks.index("verbose", verbose, 0, _checks.LARGEST_INT)
        self.on_row: Callable[[dict[str, float]], None] | None = None
        self.is_stopped = False

    def reword(self, message: str) -> str:
        return _keywords.reword(message, self.command, self.keywords)

    def note(self, line: str) -> None:
        if self.verbose:
            _write(self.reword(line), sys.stderr)

    def print(self, line: str) -> None:
        _write(line, sys.stdout)

    def allows_bar(self) -> bool:
        """The bar bypasses Python's streams, and would garble what a callback prints."""
        is_direct = sys.stdout is sys.__stdout__ and sys.stderr is sys.__stderr__
        return self.verbose > 0 and is_direct and not self.on_row

    def take_row(self, columns: list[str], cells: list[str]) -> None:
        if self.on_row:
            self.on_row({name: logged_number(name, cell) for name, cell in zip(columns, cells)})

    def wants_stop(self) -> bool:
        # Python runs a signal's handler only as it runs Python code, which this is.
        return self.is_stopped


def _write(line: str, stream: TextIO | None) -> None:
    # A closed stream is no reason to stop a run.
    with suppress(OSError, ValueError):
        if stream:
            stream.write(line + "\n")
            stream.flush()
