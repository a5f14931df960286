"""What the page shows of a user's own environment, against what that environment was given."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from playwright.sync_api import Locator, expect

from checks.page import logged_env
from checks.page.logged_env import HIGH, LOG_VARIABLE, LOW
from checks.page.viewer import PHONE, Viewer, assert_rounds_to, edges, train
from lib.checkout import paac
from lib.watching import watch

ENV = ["--env", "logged_env:Logged"]
LOG = Path("actions.jsonl")
# The shares of a Gaussian that lie below each of the page's figures.
QUANTILES = {".below": 0.1587, ".mean": 0.5, ".above": 0.8413}


def train_on(flags: str = "", **arguments: object) -> None:
    shutil.copy(logged_env.__file__, ".")
    kwargs = json.dumps(arguments, separators=(",", ":"))
    train(f"{' '.join(ENV)} --env-kwargs {kwargs} --hidden 16 {flags}", in_python=True)


@contextmanager
def watching(viewer: Viewer, *flags: str) -> Iterator[None]:
    with (
        patch.dict(os.environ, {LOG_VARIABLE: str(LOG)}),
        watch(Path("paac.ot"), *ENV, *flags, in_python=True) as (address, _),
    ):
        viewer.open_paused(address)
        yield


def received() -> Any:
    return np.array([json.loads(line) for line in LOG.read_text().splitlines()])


def take_step(viewer: Viewer) -> Any:
    """Plays the action on the page, and gives what the environment received."""
    viewer.step_to(viewer.step_number() + 1)
    return received()[-1]


def place(row: Locator, selector: str) -> float:
    return float(np.mean(edges(row.locator(selector), row.locator(".track"))))


def ends(viewer: Viewer) -> Any:
    return np.array([viewer.texts(f"#actions .{it}") for it in ("low", "high")], float)


def check_continuous_actions_are_those_that_the_environment_received(viewer: Viewer) -> None:
    train_on("--algo paac -t 16 -n 4000 --lr 0.01 -g 0")
    with patch.dict(os.environ, {LOG_VARIABLE: str(LOG)}):
        paac("eval", *ENV, "--episodes", "40", "-w", "1", in_python=True)
    # The observation never changes, so these are all drawn from the policy that the page shows.
    drawn, bounds = received()[-2000:], np.array([LOW, HIGH])
    with watching(viewer):
        rows = viewer.page.locator("#actions li").all()
        assert viewer.texts("#actions .name") == [f"[{at}]" for at in range(6)]
        for _ in range(6):
            texts, (low, high) = viewer.texts("#actions .taken"), ends(viewer)
            np.testing.assert_array_equal(np.where(np.isinf(bounds), bounds, [low, high]), bounds)
            places = [place(row, ".taken-mark") for row in rows]
            action = take_step(viewer)
            for text, number, width in zip(texts, action, high - low, strict=True):
                assert_rounds_to(text, number, of=max(width, abs(number) / 1000))
            assert (low - 1e-9 <= action).all() and (action <= high + 1e-9).all()
            np.testing.assert_allclose(places, (action - low) / (high - low), atol=0.015)

        (low, high), shown = ends(viewer), {}
        for selector, share in QUANTILES.items():
            shown[selector] = np.array(viewer.texts(f"#actions {selector}"), float)
            least, most = np.quantile(drawn, [share - 0.04, share + 0.04], axis=0)
            rounding = (high - low) / 1000
            is_within = (least - rounding <= shown[selector]) & (shown[selector] <= most + rounding)
            assert is_within.all(), (selector, shown[selector], least, most)
        assert (bounds[0] < shown[".below"]).all() and (shown[".above"] < bounds[1]).all(), shown
        below, mean, above = ((shown[it] - low) / (high - low) for it in QUANTILES)
        bands = [edges(row.locator(".band"), row.locator(".track")) for row in rows]
        np.testing.assert_allclose(bands, np.transpose([below, above]), atol=0.015)
        np.testing.assert_allclose([place(row, ".mean-mark") for row in rows], mean, atol=0.015)
        viewer.assert_fits("reals")


def check_an_agent_that_takes_its_mean_has_no_spread(viewer: Viewer) -> None:
    train_on("--algo es", actions="torque", reward=0.01, steps=4)
    with watching(viewer, "--episodes", "1"):
        assert "std" not in viewer.page.inner_text("#actions")
        expect(viewer.page.locator("#actions li .band")).to_be_hidden()
        (mean,) = viewer.texts("#actions .mean")
        assert_rounds_to(mean, take_step(viewer)[0], of=4)
        viewer.assert_fits("certain")


def check_each_factor_marks_the_choice_that_was_received(viewer: Viewer) -> None:
    train_on(actions="factors", reward=1)
    with watching(viewer):
        factors = [viewer.rows(f"#actions ul:nth-child({at + 1})") for at in range(3)]
        assert list(factors[0]) == ["[0] = -1", "[0] = 0", "[0] = 1"]
        for factor, size in zip(factors, [3, 2, 6]):
            shares = [float(text.removesuffix("%")) for text in factor.values()]
            assert len(shares) == size and abs(sum(shares) - 100) < 0.31
        for _ in range(5):
            chosen = viewer.texts(".chosen > :first-child")
            assert chosen == [f"[{at}] = {it}" for at, it in enumerate(take_step(viewer))]
        viewer.assert_fits("factors")


def check_348_observations_without_a_rendering_and_a_small_score(viewer: Viewer) -> None:
    train_on(actions="joints", size=348, reward=0.01, steps=4)
    with watching(viewer):
        expect(viewer.page.locator("#screen")).to_be_hidden()
        expect(viewer.page.get_by_text("There is no picture to show")).to_be_visible()
        shown = viewer.rows("#numbers")
        assert list(shown) == [str(at) for at in range(348)]
        for text, number in zip(shown.values(), logged_env.observation(348)):
            assert_rounds_to(text, float(number))
        viewer.assert_fits("many", (720, 900))
        assert viewer.height() < 1500
        viewer.step_to(4)
        assert viewer.texts("#score, #mean-score") == ["0.04", "0.04"]


def check_a_very_long_observation_is_cut_and_says_so(viewer: Viewer) -> None:
    train_on(actions="torque", size=5000, reward=1, renders=True)
    with watching(viewer):
        viewer.sees("#observation h2", "What the network sees: the first 1,024 of 5,000 numbers")
        assert viewer.page.locator("#numbers li").count() == 1024
        viewer.assert_fits("cut")


def check_a_rendering_and_long_figures_fit_a_phone(viewer: Viewer) -> None:
    train_on(actions="torque", reward=-4115226.3, steps=3, renders=True)
    with watching(viewer, "--episodes", "1000"):
        viewer.step_to(3)
        assert viewer.texts("#score, #mean-score") == ["-12345678.9"] * 2
        viewer.assert_fits("ended", (320, 600), (700, 900))
        viewer.page.keyboard.press("ArrowRight")
        viewer.sees("#episode", "2 of 1000")
        viewer.step_to(2)
        expect(viewer.page.locator("#no-screen")).to_be_hidden()
        viewer.waits_until(lambda: viewer.canvas("screen")[250, 305].tolist() == [80, 80, 200])
        viewer.assert_fits("torque", (320, 600), (700, 900))
        viewer.resize(*PHONE)
        expect(viewer.page.locator("#actions")).to_be_in_viewport(ratio=1)
