"""Checks exported agents with onnxruntime, safetensors and Gymnasium.

scripts/check export              small agents of each kind, step by step
scripts/check export paac.ot ...  these, and their scores over 30 episodes
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from lib.checkout import ROOT, paac, summary_in
from lib.watching import first_snapshots, largest_gap

sys.path.append(str(ROOT / "examples"))
import play  # noqa: E402

TOLERANCE = 1e-4
# With no randomness in the rules, Gymnasium must show the same frames under the same actions.
FIXED_START = "--min-starting-point 3 --max-starting-point 3"
AGENTS = [
    f"--env Breakout --auto-fire --frame-skip 16 {FIXED_START}",
    f"--env Breakout --preprocessing sb3 --auto-fire --frame-skip 16 --arch nips {FIXED_START}",
    f"--env SpaceInvadersDeterministic-v4 --lstm --full-action-space --arch nips {FIXED_START}",
    f"--env Freeway --frame-skip 1 --arch nips {FIXED_START}",
    f"--env Asteroids --frame-skip 1 --preprocessing pool-across-steps --arch nips {FIXED_START}",
    f"--env Qbert-ram --normalize-inputs {FIXED_START}",
    "--env ALE/Pong-v5 --normalize-inputs --normalize-values --arch nips",
    "--env CartPole-v1 --lstm",
    "--env CartPole-v1 --algo q",
    "--env Breakout --algo sarsa --dueling --arch nips",
    "--env Breakout --algo pqn --minibatches 2 --arch nips --channels 16,16,32 --hidden 64,20",
    "--env Qbert --arch impala --channels 16,16 --hidden 32 --layer-norm --optimizer muon -n 20",
    "--env Breakout --auto-fire --config fast-pqn -e 4",
    "--env CartPole-v1 --algo q --hl-gauss --dueling false --normalize-values",
    "--env CartPole-v1 --algo q --hl-gauss --hl-gauss-bins symlog",
    "--env CartPole-v1 --algo pqn --dueling --normalize-values",
    "--env CartPole-v1 --algo es",
    "--env CartPole-v1 --algo trpo --normalize-inputs --normalize-values",
    "--env Breakout --algo trpo --arch nips",
]


def check_steps(checkpoint: Path, exports: list[Path]) -> None:
    snapshots = first_snapshots(checkpoint, 24)
    onnx.checker.check_model(exports[0], full_check=True)
    session = onnxruntime.InferenceSession(exports[0])
    inputs = [(port.name, port.type, port.shape) for port in session.get_inputs()]
    shape, has_state = list(snapshots[0]["observation"].shape), len(inputs) > 1
    assert inputs[0][2] == ["N", *shape], inputs
    assert [port.name for port in session.get_outputs()][:2] == ["logits", "value"]

    gaps, feed = {}, {"observations": np.array([snapshot["observation"] for snapshot in snapshots])}
    for path in exports:
        (network, metadata), states = play.load(str(path)), [play.FIRST_STATE]
        logits, values = [], []
        for snapshot in snapshots:
            row, value, state = network(snapshot["observation"], states[-1])
            logits.append(row)
            values.append(value)
            states.append(state)
        gaps[f"{path.suffix} logits"] = largest_gap(
            [snapshot["logits"] for snapshot in snapshots], logits
        )
        gaps[f"{path.suffix} value"] = value_gap(snapshots, values)
        assert json.loads(metadata["action_names"]) == snapshots[0]["action_names"]
    # All steps as one batch, each with the state that the steps before it left.
    batch = session.run(["value"], feed | ({"state": np.array(states[:-1])} if has_state else {}))
    gaps["batched value"] = value_gap(snapshots, batch[0])
    print("  ", ", ".join(f"{name} within {gap:.1e}" for name, gap in gaps.items()))
    assert all(gap < TOLERANCE for gap in gaps.values())
    check_frames(metadata, snapshots)


def value_gap(snapshots: list[dict[str, Any]], values: Any) -> float:
    """An agent with no value must give NaN."""
    if snapshots[0]["value"] is None:
        return 0.0 if np.isnan(values).all() else np.inf
    assert np.ptp(values) > 0
    return largest_gap([snapshot["value"] for snapshot in snapshots], values)


def check_frames(metadata: dict[str, str], snapshots: list[dict[str, Any]]) -> None:
    game, gap = play.Game(metadata, seed=1), 0.0
    if not game.rules or game.rules["noops"][0] != game.rules["noops"][1]:
        return
    assert game.env.get_wrapper_attr("get_action_meanings")() == snapshots[0]["action_names"]
    for snapshot in snapshots:
        gap = max(gap, largest_gap(snapshot["observation"], game.observation))
        assert game.score == snapshot["score"]
        game.step(snapshot["action"])
    print(f"   {len(snapshots)} observations within {gap:.0f} of Gymnasium's")
    assert gap <= (1 if game.rules["screen_size"] else 0)


def check_scores(checkpoint: Path, export: Path) -> None:
    ours = summary_in(paac("eval", "-f", checkpoint, "--json"))["scores"]
    agent = play.load(str(export))
    theirs = [play.play(*agent, seed) for seed in range(len(ours))]
    error = np.sqrt((np.var(ours) + np.var(theirs)) / len(ours))
    print(
        f"   paac {np.mean(ours):.1f}, Gymnasium {np.mean(theirs):.1f}, standard error {error:.1f}"
    )
    assert abs(np.mean(ours) - np.mean(theirs)) <= 3 * error


with tempfile.TemporaryDirectory() as folder:
    for agent in sys.argv[1:] or AGENTS:
        print(agent, flush=True)
        checkpoint = Path(agent) if sys.argv[1:] else Path(folder, "paac.ot")
        if not sys.argv[1:]:
            # A high rate, so that the logits soon differ.
            paac("train", *f"--fresh -e 2 -n 200 --lr 0.002 {agent}".split(), folder=folder)
        exports = [Path(folder, f"agent.{kind}") for kind in ["onnx", "safetensors"]]
        for export in exports:
            paac("export", "--checkpoint", checkpoint, "-o", export)
        check_steps(checkpoint, exports)
        if sys.argv[1:]:
            check_scores(checkpoint, exports[0])
