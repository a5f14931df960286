"""How scripts/gpu-check meets failures, with a made-up paac on a machine of 64 cores."""

import json
import subprocess
import sys

import pytest
from helpers import ROOT

ON_64_CORES = f"""
import os, runpy, sys
os.sched_getaffinity = lambda _: range(64)
sys.path.insert(0, {str(ROOT / "scripts")!r})
runpy.run_path({str(ROOT / "scripts/gpu-check")!r}, run_name="__main__")
"""
# It notes how many copies of itself are running. Only Pong trains, and Alien prints no JSON.
PAAC = """#!/bin/sh
here=$(dirname "$0")
[ "$1" = doctor ] && exec cat "$here/doctor.json"
touch "$here/running/$$"
sleep 0.05
ls "$here/running" | wc -l >>"$here/counts"
rm "$here/running/$$"
case "$*" in
  *Pong*) echo '{"score_mean": '"$(cat "$here/score")"', "seconds": 7, "steps": 9}' ;;
  *Alien*) echo nonsense ;;
  *) echo "error: no ROM" >&2; exit 1 ;;
esac
"""


@pytest.fixture
def gpu_check(tmp_path):
    (tmp_path / "running").mkdir()
    (tmp_path / "paac").write_text(PAAC)
    (tmp_path / "paac").chmod(0o755)

    def run(*flags, cuda="ok", score=18.5):
        finding = {"detail": "the detail", "remedy": "the remedy"}
        statuses = {"libtorch": "ok", "CUDA": cuda}
        findings = [finding | {"name": name, "status": it} for name, it in statuses.items()]
        (tmp_path / "doctor.json").write_text(json.dumps({"checks": findings}))
        (tmp_path / "score").write_text(str(score))
        # -I and -S hide every installed package.
        words = [sys.executable, "-I", "-S", "-c", ON_64_CORES, tmp_path / "paac", *flags]
        done = subprocess.run(words, capture_output=True, text=True)
        assert "Summary" in done.stdout, done.stderr
        summary = done.stdout.partition("\nSummary\n")[2].splitlines()
        return done.returncode, dict(line.split(maxsplit=1) for line in summary)

    return run


def test_every_part_runs_after_a_failure_and_few_runs_share_the_gpu(gpu_check, tmp_path):
    status, summary = gpu_check()
    assert status == 1
    assert {name: line.partition(" passed")[0] for name, line in summary.items()} == {
        "checks": "FAILED, 0 of 21",
        "speeds": "FAILED, 0 of 5",
        "pong": "ok, 1 of 1",
        "python": "skipped, since this Python lacks numpy, gymnasium, paac",
        "peers": "skipped, since this Python lacks envpool, torch",
    }
    assert max(map(int, (tmp_path / "counts").read_text().split())) <= 4


def test_the_status_is_that_of_the_chosen_parts(gpu_check):
    status, summary = gpu_check("--only", "pong", "--only", "peers")
    assert (status, list(summary)) == (0, ["pong", "peers"])
    assert gpu_check("--only", "pong", score=-20.5)[0] == 1
    assert gpu_check("--only", "pong", cuda="note") == (
        1,
        {"pong": "FAILED, for want of a GPU: the detail; the remedy"},
    )
