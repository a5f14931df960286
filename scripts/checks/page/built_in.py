"""What the page shows of Atari games and the built-in control tasks."""

import json
import math

import numpy as np
from playwright.sync_api import expect

from checks.page.viewer import Viewer, assert_rounds_to, edges, train
from lib.checkout import paac
from lib.watching import decode, first_snapshots, watch

NAME = "<img src=x onerror=alert(1)> & 'é'.ot"


def assert_needs_no_scrolling(viewer: Viewer, name: str) -> None:
    sizes = [(960, 1000), (1024, 768), (720, 900), (1366, 700), (1100, 680)]
    viewer.assert_fits(name, *sizes)
    for width, height in sizes:
        viewer.resize(width, height)
        assert viewer.height() == height, (width, height, viewer.height())


def assert_chart_fits(viewer: Viewer, values: list[float]) -> None:
    highest, lowest, *steps = viewer.page.inner_text("#chart .plot").split("\n")
    assert steps == ["step 0", "step 199"]
    for text, value in [(highest, max(values)), (lowest, min(values))]:
        assert_rounds_to(text, value, of=max(map(abs, values)))
        assert_rounds_to(text, value, digits=2, of=np.ptp(values))
    points = viewer.page.get_attribute("#values", "points") or ""
    depths = [float(point.split(",")[1]) for point in points.split()]
    np.testing.assert_allclose(depths, (max(values) - np.array(values)) / np.ptp(values), atol=0.01)


def check_an_atari_game(viewer: Viewer) -> None:
    page, checkpoint = viewer.page, train("--env Pong --arch nips -t 20", NAME)
    snapshot = first_snapshots(checkpoint, 9)[-1]
    with watch(checkpoint, "--precision", "f32") as (address, _):
        viewer.open_paused(address)
        viewer.sees("#checkpoint", str(checkpoint))
        assert page.locator("img").count() == 0
        viewer.step_to(8)
        last_frame = decode(snapshot["screens"])[-210:]
        viewer.waits_until(lambda: np.array_equal(viewer.canvas("screen"), last_frame))
        for age, frame in enumerate(snapshot["observation"]):
            assert np.array_equal(viewer.canvas("frames")[:, 88 * age : 88 * age + 84, 0], frame)
        rows = zip(snapshot["action_names"], snapshot["probabilities"])
        assert viewer.rows("#actions") == {name: f"{100 * share:.1f}%" for name, share in rows}
        assert (
            list(viewer.rows("#actions")).index(viewer.texts(".chosen > *")[0])
            == snapshot["action"]
        )
        assert_rounds_to(page.inner_text("#value"), snapshot["value"], digits=3)
        assert page.inner_text("figcaption").split("\n")[::3] == ["3 steps ago", "now"]
        assert_needs_no_scrolling(viewer, "atari")

        paac("train", "-f", NAME, "-n", "1000")
        page.click("#pause")
        viewer.sees("#trained", ", trained for 1,000 steps")
        assert viewer.step_number() > 8
    viewer.sees("#status", "paac has stopped")


def check_the_ram_of_a_game_of_18_actions(viewer: Viewer) -> None:
    checkpoint = train("--env Alien-ram")
    ram = first_snapshots(checkpoint, 1)[0]["observation"]
    with watch(checkpoint) as (address, _):
        viewer.open_paused(address)
        (_, *offsets), *rows = [row.split() for row in viewer.texts("#ram tr")]
        shown = {
            int(start, 16) + int(offset, 16): int(byte, 16)
            for start, *row in rows
            for offset, byte in zip(offsets, row)
        }
        assert shown == dict(enumerate(ram, 0x80))
        assert_needs_no_scrolling(viewer, "ram")


def check_a_stalled_episode_is_marked(viewer: Viewer) -> None:
    """Nobody scores within Pong's first 40 frames, and random play is published as -20.7."""
    checkpoint = train("--env Pong --arch nips --max-starting-point 0")
    with watch(checkpoint, "--frame-limit", "40", "--episodes", "1") as (address, _):
        viewer.open_paused(address)
        assert "stalled" not in viewer.page.inner_text("main")
        viewer.page.click("#pause")
        viewer.sees("#stalls", "1 of 1 episodes stalled; strictly -20.7")
        assert viewer.texts("dl > div")[0].split() == ["Score", "0", "stalled"]
        viewer.assert_fits("stalled")


def check_the_control_tasks(viewer: Viewer) -> None:
    for env, place, name in [
        ("CartPole", 2, "Pole angle"),
        ("MountainCar", 1, "Velocity"),
        ("Acrobot", 3, "sin θ₂"),
    ]:
        checkpoint = train(f"--env {env}", f"{env}.ot")
        snapshots = first_snapshots(checkpoint, 6)
        with watch(checkpoint) as (address, _):
            viewer.open_paused(address)
            viewer.step_to(5)
            rows = viewer.rows("#numbers")
            assert list(rows)[place] == name
            for text, number in zip(rows.values(), snapshots[5]["observation"], strict=True):
                assert_rounds_to(text, number)
            assert_chart_fits(viewer, [snapshot["value"] for snapshot in snapshots])
            assert viewer.canvas("screen").any()
            expect(viewer.page.locator("#no-screen")).to_be_hidden()
            viewer.assert_fits(env)


def check_negative_action_values_and_a_chart_far_from_zero(viewer: Viewer) -> None:
    """MountainCar pays -1 for every step."""
    checkpoint = train("--env MountainCar --algo q -n 6000")
    snapshots = first_snapshots(checkpoint, 11)
    values, action_values = [it["value"] for it in snapshots], snapshots[-1]["logits"]
    assert max(values) < -10 * np.ptp(values) < 0, values
    with watch(checkpoint) as (address, _):
        viewer.open_paused(address)
        viewer.step_to(10)
        viewer.sees("#actions-title", "Action values")
        assert_rounds_to(viewer.page.inner_text("#value"), max(action_values))
        texts = list(viewer.rows("#actions").values())
        assert len(set(texts)) == 3
        tracks = viewer.page.locator("#actions .track").all()
        for text, value, track in zip(texts, action_values, tracks, strict=True):
            assert_rounds_to(text, value)
            bar = edges(track.locator(".bar"), track)
            np.testing.assert_allclose(bar, [1 - value / min(action_values), 1], atol=0.01)
        zero = tracks[0].evaluate(
            """(track) => {
              const style = (part) => getComputedStyle(track, part);
              const [label, line] = [style("::before"), style("::after")];
              return [label.content, Math.round(parseFloat(line.left) - track.offsetWidth)];
            }"""
        )
        assert zero == ['"0"', 0]
        assert_chart_fits(viewer, values)
        viewer.assert_fits("negative")


def check_an_agent_without_a_value(viewer: Viewer) -> None:
    with watch(train("--env CartPole --algo es")) as (address, _):
        viewer.open_paused(address)
        assert "value" not in viewer.page.inner_text("main").lower()


def check_the_last_episode(viewer: Viewer) -> None:
    checkpoint = train("--env CartPole")
    summary = json.loads(paac("eval", "--episodes", "2", "--json").splitlines()[-1])
    with watch(checkpoint, "--episodes", "2") as (address, server):
        viewer.page.goto(address)
        viewer.sees("#status", "All 2 episodes are done")
        assert server.wait(60) == 0
    viewer.sees("#episode", "2 of 2")
    viewer.sees("#mean-score", f"{summary['score_mean']:g}")
    viewer.sees("#status", "All 2 episodes are done")
    assert abs(float(viewer.rows("#numbers")["Pole angle"])) >= round(math.radians(12), 4)
    viewer.assert_fits("done")
