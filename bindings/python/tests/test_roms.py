"""Where the package finds its ROMs. Each case is a process with an ale-py that has none."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import ale_py.roms
import pytest

ROMS = Path(ale_py.roms.__file__).parent
MAKE_EACH_KIND = """import paac
paac.AtariEnv("pong"), paac.AtariVectorEnv("pong", 1), paac.envpool.make_gym("Pong-v5")"""


@pytest.fixture
def python(tmp_path):
    """Runs Python, and gives the last line of its error, if it fails."""
    (tmp_path / "site/ale_py/roms").mkdir(parents=True)
    (tmp_path / "site/ale_py/__init__.py").touch()

    def run(*words, **variables):
        path = os.pathsep.join([str(tmp_path / "site"), *filter(None, sys.path)])
        variables = os.environ | {"PYTHONPATH": path, "PAAC_HOME": "home"} | variables
        words = [sys.executable, *words]
        done = subprocess.run(words, cwd=tmp_path, env=variables, capture_output=True, text=True)
        return done.stderr.splitlines()[-1] if done.returncode else None

    return run


def test_installed_roms_serve_where_ale_py_has_none_or_another_dump(python, tmp_path):
    (tmp_path / "site/ale_py/roms/pong.bin").write_text("another dump")
    assert python("-c", MAKE_EACH_KIND).endswith("or home/roms; run `paac roms install`")
    assert python("-m", "paac", "roms", "install", ROMS / "pong.bin") is None
    assert python("-c", MAKE_EACH_KIND) is None
    assert python("-m", "paac", "train", "--env", "Pong", "--steps", "1", "-e", "1") is None


def test_ale_roms_dir_is_heeded_even_if_it_is_set_after_the_import(python, tmp_path):
    (tmp_path / "mine").mkdir()
    shutil.copy(ROMS / "pong.bin", tmp_path / "mine")
    assert python("-c", MAKE_EACH_KIND, ALE_ROMS_DIR="mine") is None
    late = "import os, paac; os.environ['ALE_ROMS_DIR'] = 'mine'; paac.AtariEnv('pong')"
    assert python("-c", late) is None
    assert "not in mistyped or " in python("-c", MAKE_EACH_KIND, ALE_ROMS_DIR="mistyped")
