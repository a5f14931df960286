"""`paac sweep` as the package's command."""

import json
import subprocess
import sys
import time

ENVIRONMENT = """
import sys, time
from pathlib import Path
from gymnasium.envs.classic_control import CartPoleEnv

class Slow(CartPoleEnv):
    steps = 0

    def step(self, action):
        self.steps += 1
        if self.steps == 200:
            assert sys.stdin.read() == ""
            Path("training").touch()
        time.sleep(0.001)
        return super().step(action)
"""


def await_that(is_so):
    deadline = time.monotonic() + 60
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_the_child_of_a_killed_sweep_saves_and_ends(tmp_path):
    (tmp_path / "slow.py").write_text(ENVIRONMENT)
    common = {"environments": 2, "workers": 1, "save_step": "1M", "steps": "50k"}
    (tmp_path / "grid.json").write_text(json.dumps({"games": "slow:Slow", "common": common}))
    command = [sys.executable, "-P", "-m", "paac", "sweep", "grid.json"]
    with subprocess.Popen(command, cwd=tmp_path) as sweep:
        await_that(lambda: (tmp_path / "training").exists() or sweep.poll() is not None)
        sweep.kill()
    await_that(lambda: any(tmp_path.glob("runs/*/paac.ot")))
    (checkpoint,) = tmp_path.glob("runs/*/paac.ot")
    info = [*command[:4], "info", checkpoint, "--json"]
    assert 0 < json.loads(subprocess.check_output(info))["progress"]["steps"] < 50_000
