"""The PyTorch scripts of examples/ run, on the kernels. `scripts/check examples` has them learn."""

import importlib
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import paac

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.usefixtures("in_a_new_folder", "seeded_torch")
ROOT = Path(__file__).parents[3]


@pytest.fixture
def run(monkeypatch):
    """Runs a script with small rollouts, and then checks that the kernels ran its networks."""
    modules, accelerate = [], paac.nn.accelerate
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.setattr(paac.nn, "accelerate", lambda it: modules.append(it) or accelerate(it))

    def run(name, *words):
        script = importlib.import_module(name)
        monkeypatch.setattr(script, "HORIZON", 4, raising=False)
        monkeypatch.setattr(sys, "argv", [name, *words])
        script.main()

    yield run
    (module,) = modules
    assert [it for it in paac.nn.describe(module).splitlines() if "linear" not in it] == []
    trained = [it for it in module.parameters() if it.requires_grad]
    assert all(0 < it.grad.norm() < torch.inf for it in trained)


@pytest.mark.parametrize("name", ["ppo_pong", "rnd_montezuma"])
def test_an_online_script_makes_an_update(run, name):
    with pytest.raises(SystemExit, match="did not reach"):
        run(name, "--steps", "1")


@pytest.mark.skipif(not find_spec("minari"), reason="it needs Minari")
def test_the_offline_script_clones_a_recording(run, capsys):
    words = ["--checkpoint", ROOT / "checkpoints/pong.ot", "--episodes", "1", "--record", "pong-v0"]
    subprocess.run([sys.executable, "-m", "paac", "eval", *words], check=True)
    run("offline_cloning", "pong-v0", "ALE/Pong-v5", "--updates", "2", "--episodes", "1")
    assert "and its clone -2" in capsys.readouterr().out
