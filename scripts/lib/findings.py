"""The result of one step of a check."""

from typing import NamedTuple


class Finding(NamedTuple):
    passed: bool
    report: str

    def __str__(self) -> str:
        return f"{'ok' if self.passed else 'FAILED':<7}{self.report}"
