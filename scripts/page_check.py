"""Checks the page of `paac watch` in Chromium, which must be on the PATH.

scripts/clients scripts/page_check.py [FOLDER FOR SCREENSHOTS]
"""

import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from playwright.sync_api import Page, expect, sync_playwright
from watching import decode, first_moments, paac, watch

NAME = "<img src=x onerror=alert(1)> & 'é'.ot"
TRAIN = "train -e 2 --device cpu".split()


def canvas(page: Page, name: str) -> Any:
    return decode(page.evaluate(f"document.getElementById('{name}').toDataURL()"))[..., :3]


def step_number(page: Page) -> int:
    return int(page.inner_text("#step-number"))


def screenshot(page: Page, name: str) -> None:
    for folder in sys.argv[1:]:
        page.screenshot(path=Path(folder, f"{name}.png"))


def check_atari(page: Page, folder: Path) -> None:
    paac(*TRAIN, "--env", "Pong", "--arch", "nips", "-n", "20", "-f", NAME, folder=folder)
    with watch(folder / NAME) as address:
        page.goto(address)
        expect(page.locator("#checkpoint")).to_have_text(str(folder / NAME))
        assert page.locator("img").count() == 0
        expect(page.locator("#step-number")).to_have_text(re.compile(r"\d\d"))

        page.click("#pause")
        expect(page.locator("#status")).to_have_text("Paused")
        page.wait_for_timeout(1500)
        paused_at = step_number(page)
        page.click("#step")
        page.keyboard.press("ArrowRight")
        expect(page.locator("#step-number")).to_have_text(str(paused_at + 2))
        page.wait_for_timeout(500)
        assert step_number(page) == paused_at + 2

        moment = first_moments(folder / NAME, paused_at + 3)[-1]
        assert np.array_equal(canvas(page, "screen"), decode(moment["screens"])[-210:])
        for age, frame in enumerate(moment["observation"]):
            assert np.array_equal(canvas(page, "frames")[:, 88 * age : 88 * age + 84, 0], frame)
        rows = zip(moment["action_names"], moment["probabilities"])
        assert page.inner_text("#actions").split() == [
            word for name, chance in rows for word in [name, f"{100 * chance:.1f}%"]
        ]
        expect(page.locator("#value")).to_have_text(f"{moment['value']:.2f}")
        screenshot(page, "atari")

        paac("train", "-f", NAME, "-n", "1200", folder=folder)
        page.keyboard.press("Space")
        expect(page.locator("#trained")).to_have_text(", trained for 1,200 steps")
        first = step_number(page)
        page.wait_for_timeout(4000)
        print(f"{(step_number(page) - first) / 4:.1f} steps a second, where true speed is 15")
    expect(page.locator("#status")).to_contain_text("paac has stopped")


def check_other_observations(page: Page, folder: Path) -> None:
    for env, count in [("Alien-ram", 128), ("CartPole", 4), ("MountainCar", 2), ("Acrobot", 6)]:
        paac(*TRAIN, "--env", env, "-n", "20", "-f", f"{env}.ot", folder=folder)
        with watch(folder / f"{env}.ot") as address:
            page.goto(address)
            expect(page.locator("#env")).to_contain_text(env)
            assert len(page.inner_text("#numbers").split()) == count
            assert canvas(page, "screen").any()
            screenshot(page, env)


with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
    page = browser.new_page(viewport={"width": 1100, "height": 680})
    expect.set_options(timeout=20_000)
    faults: list[object] = []
    requests: list[str] = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog))
    page.on("request", lambda request: requests.append(request.url))
    check_atari(page, Path(name))
    check_other_observations(page, Path(name))
    assert not faults, faults
    assert all(url.startswith(("http://127.0.0.1:", "data:")) for url in requests)
    print("the page shows what paac computed, and asks nothing of any other host")
