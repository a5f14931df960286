"""Starts `paac watch`, and reads its snapshots."""

import base64
import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

import cv2
import numpy as np

from lib.checkout import program


@contextmanager
def watch(
    checkpoint: Path, *flags: str, in_python: bool = False
) -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    """Starts `paac watch`, and gives the page's address and the process."""
    command = [
        *program(in_python),
        "watch",
        "--port",
        "0",
        "--device",
        "cpu",
        "-f",
        str(checkpoint),
        *flags,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().decode().split()[-1], server
        finally:
            server.kill()


def first_snapshots(checkpoint: Path, count: int) -> list[dict[str, Any]]:
    """Gives up to `count` steps of the first episode, each with its observation as an array."""
    snapshots: list[dict[str, Any]] = []
    fetch = build_opener(ProxyHandler({})).open
    # The programs that these are compared with compute in f32.
    with watch(checkpoint, "--precision", "f32") as (address, _):
        fetch(f"{address}pause", b"")
        while len(snapshots) < count:
            for snapshot in json.load(fetch(f"{address}news?seen={len(snapshots)}"))["snapshots"]:
                if snapshot["is_over"]:
                    return snapshots
                snapshots.append(snapshot | {"observation": as_array(snapshot)})
                fetch(f"{address}step", b"")
    return snapshots


def as_array(snapshot: dict[str, Any]) -> Any:
    observation = snapshot["observation"]
    if isinstance(observation, list):
        return np.array(observation, np.uint8 if snapshot["screens"] else np.float32)
    return decode(observation).reshape(4, 84, 84)


def decode(url: str) -> Any:
    png = np.frombuffer(base64.b64decode(url.split(",")[1]), np.uint8)
    return cv2.imdecode(png, cv2.IMREAD_UNCHANGED)


def largest_gap(ours: Any, theirs: Any) -> float:
    return float(np.abs(np.array(ours, np.float64) - np.array(theirs, np.float64)).max())
