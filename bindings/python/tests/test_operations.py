"""The interpreters of a torso's operations that no compiler checks, and the manual's example."""

import json
import os
import re
import subprocess

import numpy as np
import pytest
from helpers import ROOT, load_example
from safetensors.numpy import load_file

play = load_example("play")


def primitives():
    """The names that exports give to the variants of Rust's `Primitive`."""
    source = (ROOT / "crates/nn/src/operations.rs").read_text()
    variants = re.search(r"^pub enum Primitive \{$(.*?)^\}", source, re.DOTALL | re.MULTILINE)[1]
    names = re.findall(r"^    ([A-Z]\w*)", variants, re.MULTILINE)
    return {re.sub(r"(?<=.)(?=[A-Z])", "_", name).lower() for name in names}


def test_the_example_player_has_every_operation():
    assert set(play.OPERATIONS) == primitives()


def test_to_torch_has_every_operation():
    assert set(pytest.importorskip("paac.torch_network").MODULES) == primitives()


def test_the_example_operation_runs_in_onnx_numpy_and_pytorch_as_in_paac(tmp_path):
    if not (binary := os.environ.get("PAAC_WITH_EXAMPLES")):
        pytest.skip("PAAC_WITH_EXAMPLES must be the path of a build with the feature `examples`")
    torch, _ = pytest.importorskip("torch"), pytest.importorskip("onnxruntime")
    from paac.torch_network import TorchNetwork

    def paac(words):
        command = [os.path.abspath(binary), *words.split()]
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    paac("train --env Corridor-v0 --arch mlp-norm -n 2k --target-score none --lr 0.01 -w 1")
    files = [str(tmp_path / name) for name in ["a.onnx", "a.safetensors"]]
    for file in files:
        paac(f"export -o {file}")
    weights, loaded = load_file(files[1]), [play.load(file) for file in files]
    assert np.ptp(weights["norm1.weight"]) > 0.01, "the gain has moved"
    metadata = {key: json.loads(value) for key, value in loaded[1][1].items()}
    assert metadata["layers"] is None

    # An observation is one of the corridor's seven cells. An episode starts in the middle one.
    cells = 255 * np.eye(7, dtype=np.uint8)
    with torch.no_grad():
        outputs = TorchNetwork(weights, metadata)(torch.from_numpy(cells))
    logits, values = (it.numpy() for it in outputs)
    first_line = paac("eval --episodes 1 --debug --device cpu").splitlines()[0]
    assert abs(values[3]) > 0.1
    assert float(re.search(r"value (\S+)", first_line)[1]) == pytest.approx(values[3], abs=1e-3)
    for network, _ in loaded:
        for cell, expected in zip(cells, np.c_[logits, values]):
            found_logits, value, _ = network(cell, play.FIRST_STATE)
            np.testing.assert_allclose([*found_logits, value], expected, atol=1e-4)
