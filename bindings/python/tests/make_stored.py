"""Write stored-2.tar.xz with the paac of format version 2, which must be on PYTHONPATH.

It has runs whose reading of observations, actions or values later releases changed, each with what
that release's agent said and scored.
"""

import json
import os
import shutil
import tarfile
import tempfile
from pathlib import Path

import numpy as np
from helpers import json_of, succeed

import paac

HERE = Path(__file__).resolve().parent
COMMANDS = {
    "faint": "--env bandits:Faint --hidden 8 -t 4 --lr 0.01 -n 640",
    "histograms": "--env bandits:Gamble --config fast --arch mlp --hidden 8 -t 4 --lr 0.03 -n 640",
    "plain": "--env bandits:Gamble --algo dqn --hidden 8 --learn-after 64 -n 640",
    "table": "--env bandits:Table --channels 16,16,16,16,16,16 --hidden 64 -e 2 -t 2 -n 8",
}
OBSERVATIONS = {"faint": [[-1e-3], [1e-3]], "table": np.eye(2, 512).reshape(2, 4, 128) * 255}


def main() -> None:
    os.chdir(folder := Path(tempfile.mkdtemp()))
    shutil.copy(HERE / "bandits.py", folder)
    expected = {}
    for name, flags in COMMANDS.items():
        train = f"train {flags} -w 1 --precision f32 -f {name}.ot"
        score = f"eval {' '.join(flags.split()[:2])} --episodes 8 --precision f32 -f {name}.ot"
        succeed(train, folder)
        agent, observations = paac.load(f"{name}.ot"), OBSERVATIONS.get(name, [[-1], [1]])
        expected[name] = {
            "train": train,
            "eval": score,
            "scores": json_of(f"{score} --save", folder)["scores"],
            "observations": np.asarray(observations).tolist(),
            "outputs": [it.tolist() for it in agent(observations, True)],
            "actions": agent.act(observations, True, greedy=True).tolist(),
        }
    Path("expected.json").write_text(json.dumps(expected))
    with tarfile.open(HERE / "stored-2.tar.xz", "w:xz") as archive:
        for path in sorted(Path().rglob("*")):
            if path.suffix in (".json", ".csv", ".ot") and path.name != "best.ot":
                archive.add(path)


if __name__ == "__main__":
    main()
