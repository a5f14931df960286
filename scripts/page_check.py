"""Checks the page of `paac watch` in Chromium, which must be on the PATH.

scripts/clients scripts/page_check.py [FOLDER FOR SCREENSHOTS]
"""

import json
import math
import re
import shutil
import signal
import sys
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
from playwright.sync_api import Page, expect, sync_playwright
from watching import decode, first_snapshots, paac, watch

NAME = "<img src=x onerror=alert(1)> & 'é'.ot"
TRAIN = "train -e 2 -t 5 --device cpu".split()


def canvas(page: Page, name: str) -> Any:
    return decode(page.evaluate(f"document.getElementById('{name}').toDataURL()"))[..., :3]


def step_number(page: Page) -> int:
    return int(page.inner_text("#step-number"))


def screenshot(page: Page, name: str) -> None:
    for folder in sys.argv[1:]:
        page.screenshot(path=Path(folder, f"{name}.png"))


def open_paused(page: Page, address: str) -> None:
    """At the first step."""
    page.request.post(f"{address}pause")
    page.goto(address)
    expect(page.locator("#status")).to_have_text("Paused")
    expect(page.locator("#step-number")).to_have_text("0")


def step_to(page: Page, step: int) -> None:
    for _ in range(step - step_number(page)):
        page.keyboard.press("ArrowRight")
    expect(page.locator("#step-number")).to_have_text(str(step))


def table(page: Page) -> list[list[str]]:
    return [row.split("\t") for row in page.inner_text("#numbers").strip().split("\n")]


def check_layout(page: Page, name: str) -> None:
    for width, height in [(960, 1000), (1024, 768), (720, 900), (1366, 700), (1100, 680)]:
        page.set_viewport_size({"width": width, "height": height})
        for part in ["#screen", "main"]:
            expect(page.locator(part)).to_be_in_viewport(ratio=0.999, timeout=2000)
        assert page.evaluate("document.documentElement.scrollWidth") == width
        screenshot(page, f"{name}-{width}x{height}")


def check_atari(page: Page, folder: Path) -> None:
    paac(*TRAIN, "--env", "Pong", "--arch", "nips", "-n", "20", "-f", NAME, folder=folder)
    with watch(folder / NAME) as (address, _):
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

        snapshot = first_snapshots(folder / NAME, paused_at + 3)[-1]
        assert np.array_equal(canvas(page, "screen"), decode(snapshot["screens"])[-210:])
        for age, frame in enumerate(snapshot["observation"]):
            assert np.array_equal(canvas(page, "frames")[:, 88 * age : 88 * age + 84, 0], frame)
        rows = zip(snapshot["action_names"], snapshot["probabilities"])
        assert page.inner_text("#actions").split() == [
            word for name, probability in rows for word in [name, f"{100 * probability:.1f}%"]
        ]
        expect(page.locator("#value")).to_have_text(f"{snapshot['value']:.2f}")
        assert page.inner_text("figcaption").split("\n")[::3] == ["3 steps ago", "now"]
        check_layout(page, "atari")

        paac("train", "-f", NAME, "-n", "1200", folder=folder)
        page.click("#pause")
        expect(page.locator("#trained")).to_have_text(", trained for 1,200 steps")
        first = step_number(page)
        page.wait_for_timeout(4000)
        print(f"{(step_number(page) - first) / 4:.1f} steps a second, where true speed is 15")
    expect(page.locator("#status")).to_contain_text("paac has stopped")


def check_ram(page: Page, folder: Path) -> None:
    paac(*TRAIN, "--env", "Alien-ram", "-n", "20", "-f", "ram.ot", folder=folder)
    ram = first_snapshots(folder / "ram.ot", 1)[0]["observation"]
    with watch(folder / "ram.ot") as (address, _):
        open_paused(page, address)
        (_, *offsets), *rows = table(page)
        shown = {
            int(start, 16) + int(offset, 16): int(byte, 16)
            for start, *row in rows
            for offset, byte in zip(offsets, row)
        }
        assert shown == dict(enumerate(ram, 0x80))
        check_layout(page, "ram")


def check_control_tasks(page: Page, folder: Path) -> None:
    for env, place, name in [
        ("CartPole", 2, "Pole angle"),
        ("MountainCar", 1, "Velocity"),
        ("Acrobot", 3, "sin θ₂"),
    ]:
        paac(*TRAIN, "--env", env, "-n", "20", "-f", f"{env}.ot", folder=folder)
        snapshots = first_snapshots(folder / f"{env}.ot", 6)
        with watch(folder / f"{env}.ot") as (address, _):
            open_paused(page, address)
            step_to(page, 5)
            names, numbers = zip(*table(page))
            assert list(numbers) == [f"{number:.3f}" for number in snapshots[5]["observation"]]
            assert names[place] == name
            values = [0, *(snapshot["value"] for snapshot in snapshots)]
            assert page.inner_text("#chart .plot").split("\n") == [
                *(f"{value:.2f}" for value in [max(values), min(values)]),
                *["step 0", "step 199"],
            ]
            assert canvas(page, "screen").any()
            screenshot(page, env)


def check_kinds_of_value(page: Page, folder: Path) -> None:
    for algo in ["q", "es"]:
        checkpoint = folder / f"{algo}.ot"
        paac(
            *TRAIN, "--env", "CartPole", "--algo", algo, "-n", "20", "-f", checkpoint, folder=folder
        )
        logits = first_snapshots(checkpoint, 1)[0]["logits"]
        with watch(checkpoint) as (address, _):
            open_paused(page, address)
            if algo == "q":
                expect(page.locator("#actions-title")).to_have_text("Action values")
                assert page.inner_text("#actions").split()[1::2] == [f"{q:.3f}" for q in logits]
                expect(page.locator("#value")).to_have_text(f"{max(logits):.2f}")
            else:
                assert "value" not in page.inner_text("main").lower()
            screenshot(page, algo)


def check_keys(page: Page, checkpoint: Path) -> None:
    def controls_sent(focus: str, key: str, keydowns: int) -> list[str]:
        first = len(requests)
        page.click("h1")
        page.focus(focus)
        for _ in range(keydowns):
            page.keyboard.down(key)
            page.wait_for_timeout(50)
        page.keyboard.up(key)
        page.wait_for_timeout(300)
        return [url.rsplit("/")[-1] for url in requests[first:] if "news" not in url]

    with watch(checkpoint) as (address, _):
        open_paused(page, address)
        assert controls_sent("#step", "Space", 1) == ["step"]
        assert step_number(page) == 1
        assert controls_sent("body", "Space", 6) == ["play"]
        assert controls_sent("#pause", "Space", 6) == ["pause"]
        assert controls_sent("#pause", "Enter", 6) == ["play"]


def check_last_episode(page: Page, checkpoint: Path) -> None:
    summary = paac("eval", "-f", checkpoint, "--episodes", "3", "--json").splitlines()[-1]
    with watch(checkpoint, "--episodes", "3") as (address, server):
        page.goto(address)
        expect(page.locator("#episode")).to_have_text("3 of 3")
        assert server.wait(60) == 0
        page.wait_for_timeout(1500)
        expect(page.locator("#status")).to_have_text("All 3 episodes are done")
        expect(page.locator("#mean-score")).to_have_text(f"{json.loads(summary)['score_mean']:.1f}")
        assert abs(float(dict(table(page))["Pole angle"])) >= round(math.radians(12), 3)
        screenshot(page, "done")


def check_troubles(page: Page, checkpoint: Path) -> None:
    status, warning, whole = (
        page.locator("#status"),
        page.locator("#warning"),
        checkpoint.read_bytes(),
    )
    with watch(checkpoint) as (address, server):
        open_paused(page, address)
        server.send_signal(signal.SIGSTOP)
        expect(status).to_contain_text("paac is not answering")
        screenshot(page, "suspended")
        server.send_signal(signal.SIGCONT)
        expect(status).to_have_text("Paused")

        checkpoint.write_bytes(whole[:1000])
        expect(warning).to_contain_text(f"cannot read {checkpoint}")
        assert page.locator("img").count() == 0
        screenshot(page, "damaged")
        checkpoint.write_bytes(whole)
        expect(warning).to_be_hidden()
    expect(status).to_have_text("paac has stopped")
    with watch(checkpoint, "--port", str(urlsplit(address).port)):
        expect(status).to_contain_text("open the new address")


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
    check_ram(page, Path(name))
    check_control_tasks(page, Path(name))
    check_kinds_of_value(page, Path(name))
    check_keys(page, Path(name, "Acrobot.ot"))
    check_last_episode(page, Path(name, "CartPole.ot"))
    check_troubles(page, Path(name, NAME))
    assert not faults, faults
    assert all(url.startswith(("http://127.0.0.1:", "data:")) for url in requests)
    print("the page shows what paac computed, and asks nothing of any other host")
