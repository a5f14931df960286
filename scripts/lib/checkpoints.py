"""Reads a checkpoint as docs/checkpoints.md describes it, with the standard library alone."""

import json
import zipfile
from pathlib import Path
from typing import NamedTuple


class Tensor(NamedTuple):
    dtype: str
    data: bytes


def read_tensors(checkpoint: str | Path) -> dict[str, Tensor]:
    with zipfile.ZipFile(checkpoint) as archive:
        listed = enumerate(json.loads(archive.read("archive/data/1")), start=2)
        return {
            it["name"]: Tensor(it["dtype"], archive.read(f"archive/data/{index}"))
            for index, it in listed
        }
