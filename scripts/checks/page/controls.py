"""Steering the page, and what it does when its checkpoint or its server changes."""

import shutil
import signal
from collections.abc import Callable
from urllib.parse import urlsplit

from playwright.sync_api import Route, expect

from checks.page.viewer import Viewer, train
from lib.watching import watch

# Playwright keeps its pages visible. A hidden one says so, and gets no animation frames.
HIDING = """
  const [request, waiting] = [requestAnimationFrame, []];
  let hidden = false;
  Object.defineProperty(document, "hidden", { get: () => hidden });
  window.requestAnimationFrame = (draw) => (hidden ? waiting.push(draw) : request(draw));
  window.setHidden = (value) => {
    hidden = value;
    waiting.splice(0).forEach(requestAnimationFrame);
  };
"""
PRESS_PAUSE = """() => {
  document.getElementById("pause").click();
  return Number(document.getElementById("step-number").textContent);
}"""
# An untrained agent's episode of Pong has more than 700 steps.
LONG_EPISODE = "--env Pong-ram"


def step_of_paac(viewer: Viewer, address: str) -> int:
    return int(viewer.page.request.get(f"{address}news").json()["snapshots"][-1]["step"])


def check_the_keys(viewer: Viewer) -> None:
    page = viewer.page

    def controls_sent(focus: str, key: str, keydowns: int) -> list[str]:
        first = len(viewer.requests)
        page.click("h1")
        page.focus(focus)
        for _ in range(keydowns):
            page.keyboard.down(key)
        page.keyboard.up(key)
        viewer.awaits_news()
        names = [url.rsplit("/")[-1] for url in viewer.requests[first:]]
        return [name for name in names if name in ("play", "pause", "step")]

    with watch(train("--env Acrobot")) as (address, _):
        viewer.open_paused(address)
        assert controls_sent("#step", "Space", 1) == ["step"]
        viewer.sees("#step-number", "1")
        assert controls_sent("body", "Space", 6) == ["play"]
        assert controls_sent("#pause", "Space", 6) == ["pause"]
        assert controls_sent("#pause", "Enter", 6) == ["play"]


def check_pause_after_a_hidden_tab(viewer: Viewer) -> None:
    page = viewer.page
    page.add_init_script(HIDING)
    with watch(train(LONG_EPISODE)) as (address, _):
        viewer.open_paused(address)
        page.evaluate("setHidden(true)")
        page.evaluate(PRESS_PAUSE)
        viewer.waits_until(lambda: step_of_paac(viewer, address) >= 40)
        page.evaluate("setHidden(false)")
        viewer.waits_until(lambda: viewer.step_number() > 15)
        paused_at = page.evaluate(PRESS_PAUSE)
        assert paused_at >= 40, "the page skips to the present"
        viewer.awaits_news()
        assert viewer.step_number() == paused_at
        viewer.step_to(paused_at + 1)


def check_pause_over_a_slow_connection(viewer: Viewer) -> None:
    page = viewer.page
    delayed: list[Route] = []
    with watch(train(LONG_EPISODE)) as (address, _):
        viewer.open_paused(address)
        page.click("#pause")
        viewer.waits_until(lambda: viewer.step_number() > 0)
        page.route("**/pause", lambda route: delayed.append(route), times=1)
        paused_at = page.evaluate(PRESS_PAUSE)
        viewer.waits_until(lambda: delayed and step_of_paac(viewer, address) > paused_at + 5)
        delayed[0].continue_()
        viewer.awaits_news()
        assert (viewer.step_number(), page.inner_text("#status")) == (paused_at, "Paused")
        viewer.step_to(paused_at + 2)
        viewer.awaits_news()
        assert viewer.step_number() == paused_at + 2

        # Another viewer's step is shown here too.
        present = step_of_paac(viewer, address)
        page.request.post(f"{address}step")
        viewer.sees("#step-number", str(present + 1))


def check_a_fresh_run_starts_anew(viewer: Viewer) -> None:
    def plays_an_episode_and_starts_anew_on(change: Callable[[], object], steps: int) -> None:
        viewer.page.click("#pause")
        expect(viewer.page.locator("#mean-score")).not_to_have_text("–")
        viewer.page.click("#pause")
        change()
        viewer.sees("#trained", f", trained for {steps} steps")
        assert viewer.texts("#step-number, #episode, #mean-score") == ["0", "1", "–"]
        assert len((viewer.page.get_attribute("#values", "points") or "").split()) == 1
        expect(viewer.page.locator("#warning")).to_be_hidden()

    checkpoint = train("--env CartPole -t 5 -n 20")
    with watch(checkpoint) as (address, _):
        viewer.open_paused(address)
        plays_an_episode_and_starts_anew_on(lambda: train("--env CartPole -t 5 -n 40 --fresh"), 40)

        # An agent of another game has other panels, and nothing stays of the old ones.
        train("--env Pong-ram --algo q -t 5 -n 10", "other.ot")
        plays_an_episode_and_starts_anew_on(lambda: shutil.move("other.ot", checkpoint), 10)
        assert list(viewer.rows("#actions"))[:2] == ["NOOP", "FIRE"]
        assert "Pole" not in viewer.page.inner_text("body")


def check_a_damaged_checkpoint_and_a_server_that_stops(viewer: Viewer) -> None:
    checkpoint = train("--env CartPole", "<img src=x onerror=alert(1)>.ot")
    status, warning = viewer.page.locator("#status"), viewer.page.locator("#warning")
    whole = checkpoint.read_bytes()
    with watch(checkpoint) as (address, server):
        viewer.open_paused(address)
        server.send_signal(signal.SIGSTOP)
        expect(status).to_contain_text("paac is not answering")
        viewer.assert_fits("suspended")
        server.send_signal(signal.SIGCONT)
        expect(status).to_have_text("Paused")

        checkpoint.write_bytes(whole[:1000])
        expect(warning).to_contain_text(f"cannot read {checkpoint}")
        assert viewer.page.locator("img").count() == 0
        viewer.assert_fits("damaged")
        checkpoint.write_bytes(whole)
        expect(warning).to_be_hidden()
    expect(status).to_have_text("paac has stopped")
    with watch(checkpoint, "--port", str(urlsplit(address).port)):
        expect(status).to_contain_text("open the new address")
