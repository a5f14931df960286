"""scripts/check must list every check, and report each failure."""

import json
import os
import subprocess

import pytest

from lib.catalog import BY_NAME
from lib.checkout import SCRIPTS


@pytest.fixture
def check(tmp_path):
    """Runs scripts/check on a made-up paac, which only prints a summary with the given score."""

    def run(*words, score=500):
        summary = json.dumps({"steps": 1000, "score_mean": score})
        (tmp_path / "paac").write_text(f"#!/bin/sh\necho '{summary}'\n")
        (tmp_path / "paac").chmod(0o755)
        variables = os.environ | {"PAAC": "paac"}
        command = [SCRIPTS / "check", *words]
        return subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)

    return run


def verdicts(done):
    return [line.split()[:2] for line in done.stderr.partition("\nSummary\n")[2].splitlines()]


def test_every_file_is_listed(check):
    files = [*SCRIPTS.glob("checks/[!_.]*"), *SCRIPTS.glob("measure/[!_.]*")]
    assert sorted(files) == sorted(SCRIPTS / script.path for script in BY_NAME.values())
    listed = [line.split()[0] for line in check().stdout.splitlines() if " min  " in line]
    assert listed == list(BY_NAME)


def test_a_failure_stops_nothing_and_sets_the_status(check):
    done = check("kill,control")
    assert (done.returncode, verdicts(done)) == (1, [["kill", "FAILED"], ["control", "ok"]])


def test_one_check_gets_its_arguments(check):
    done = check("control", "ppo", "--seeds", "1")
    assert (done.returncode, done.stdout.partition(" (")[0]) == (0, "ppo: 500"), done.stderr
    assert len(done.stdout.splitlines()) == 1
    assert verdicts(check("control", "ppo", score=20)) == [["control", "FAILED"]]


@pytest.mark.parametrize(
    ("words", "saying"),
    [(["control,kil"], "no check is named `kil`"), (["all", "--steps"], "name it alone")],
)
def test_a_mistake_runs_nothing(check, words, saying):
    done = check(*words)
    assert (done.returncode, done.stdout) == (1, "") and saying in done.stderr
