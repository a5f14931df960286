"""Compare TensorBoard's reading of a run with the logs, through a kill and a resume."""

import csv
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from lib.checkout import binary

TRAIN = "train --env Qbert --arch nips -e 8 -t 5 -n 20k -l 10 -s 200"
TRAIN += " --eval-step 250 --eval-episodes 2"
COLUMNS = {
    "loss_p": "policy_loss",
    "loss_v": "value_loss",
    "score_avg": "score_mean",
    "norm_score_avg": "clipped_score_mean",
    "norm_score_min": "clipped_score_min",
    "norm_score_max": "clipped_score_max",
}
SAME_NAMES = """entropy score_min score_max steps_per_s learning_rate gradient_norm
    explained_variance game_length eval_score_mean"""


def last_step(reader: EventAccumulator) -> int:
    reader.Reload()
    return int(reader.Scalars("loss_p")[-1].step) if "loss_p" in reader.Tags()["scalars"] else 0


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        run, command = Path(folder, "runs/paac"), [str(binary()), *TRAIN.split()]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as training:
            while not Path(folder, "paac.ot").exists() and training.poll() is None:
                time.sleep(0.05)
            live = EventAccumulator(str(run))
            while (seen := last_step(live)) < 11_000 and training.poll() is None:
                time.sleep(0.05)
            training.kill()
        print(f"killed after the live reader had seen step {seen}")
        subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)

        rows: list[dict[str, str]] = []
        for log in ["metrics.csv", "evaluations.csv"]:
            with open(run / log, newline="") as file:
                rows += csv.DictReader(file)
        tags = COLUMNS | {name: name for name in SAME_NAMES.split()}
        for name, reader in {"live": live, "new": EventAccumulator(str(run))}.items():
            reader.Reload()
            for tag, column in tags.items():
                logged = [(int(r["steps"]), np.float32(r[column])) for r in rows if r.get(column)]
                if not logged or logged != [(at.step, at.value) for at in reader.Scalars(tag)]:
                    sys.exit(f"the {name} reader's {tag} differs from the logs")
            print(f"the {name} reader's {len(tags)} tags equal the logs' {len(rows)} rows")


if __name__ == "__main__":
    main()
