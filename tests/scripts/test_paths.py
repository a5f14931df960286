"""The arithmetic of scripts/check paths, against figures that were worked out by hand."""

import pytest

from lib import timing
from measure.paths.table import Row, table
from measure.paths.trial import LogRow, Speeds, speed_after_warm_up


def test_the_table_has_geometric_means_of_medians_and_the_worst_ratio_first():
    noisy = [Speeds(200, 100), Speeds(9000, 100), Speeds(100, 100)]
    results = {
        Row("quick", "A", "Theirs", 8): {"Pong": noisy, "Qbert": [Speeds(20_000, 400)]},
        Row("slow", "B", "Theirs", None): {"Pong": [Speeds(0.25, 0.5)]},
    }
    assert table(results).splitlines()[2:] == [
        "| `slow` | B |  | 0.25 | Theirs | 0.5 | 0.5 |  |",
        "| `quick` | A | 8 | 2,000 | Theirs | 200 | 10.0 | 2.0 (Pong) |",
    ]


def test_a_logged_speed_leaves_out_the_warm_up_and_waits_for_the_budget():
    rows = [LogRow(500, 0.5), LogRow(1000, 1), LogRow(1100, 5), LogRow(1300, 6)]
    assert speed_after_warm_up(rows, warm_up_steps=1000, budget=1) == 60
    assert speed_after_warm_up(rows, warm_up_steps=1000, budget=5.5) is None
    # A warm-up ends after five times the budget.
    assert speed_after_warm_up(rows, warm_up_steps=9000, budget=1) == 200
    assert speed_after_warm_up(rows, warm_up_steps=9000, budget=2) is None


@pytest.mark.parametrize(
    ("durations", "least", "speed"),
    [
        ([2, 1, 4], {"seconds": 2}, 4),
        ([2, 1, 1, 3], {"steps": 25}, 6),
        ([5], {"seconds": 2}, 2),
    ],
)
def test_only_a_short_first_call_is_a_warm_up(monkeypatch, durations, least, speed):
    done = []
    monkeypatch.setattr(timing.time, "perf_counter", lambda: sum(done))

    def advance():
        done.append(durations[len(done)])
        return 10

    assert (timing.steps_a_second(advance, **least), done) == (speed, durations)
