"""The start of the file that scripts/gpu-pack makes. It unpacks that, and runs its gpu-check."""

import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

PROGRAMS = ["paac", "stand-in/mixed_devices"]


def main() -> int:
    with tempfile.TemporaryDirectory(prefix="gpu-check-") as name:
        folder = Path(name)
        with zipfile.ZipFile(sys.argv[0]) as pack:
            pack.extractall(folder)
        for program in PROGRAMS:
            (folder / program).chmod(0o755)
        modules = os.pathsep.join(filter(None, [f"{folder}/python", os.environ.get("PYTHONPATH")]))
        variables = os.environ | {"PAAC": f"{name}/paac", "PAAC_HOME": name, "PYTHONPATH": modules}
        words = [sys.executable, f"{folder}/scripts/gpu-check", *sys.argv[1:]]
        return subprocess.run(words, env=variables).returncode


if __name__ == "__main__":
    sys.exit(main())
