"""A user at the page: what the checks do to it, and read from it."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from playwright.sync_api import Locator, Page, expect

from lib.checkout import paac
from lib.watching import decode

PATIENCE_SECONDS = 60
DESKTOP, PHONE = (1100, 680), (390, 844)
# Gives the texts that run off the page, out of their own box or into each other.
MISFITS = """() => {
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const boxes = [];
  while (walker.nextNode()) {
    const [node, range] = [walker.currentNode, document.createRange()];
    range.selectNode(node);
    if (node.data.trim()) for (const box of range.getClientRects()) boxes.push([node, box]);
  }
  const overlap = (a, b, low, high) => Math.min(a[high], b[high]) - Math.max(a[low], b[low]);
  const collides = (a, b) =>
    overlap(a, b, "left", "right") > 1 && overlap(a, b, "top", "bottom") > 4;
  const isMisfit = ([node, box]) =>
    box.left < 0 || box.right > innerWidth ||
    box.width > node.parentElement.getBoundingClientRect().width + 1 ||
    boxes.some(([other, its]) => other !== node && collides(box, its));
  return boxes.filter(isMisfit).map(([node]) => node.data);
}"""


def train(flags: str, checkpoint: str = "paac.ot", in_python: bool = False) -> Path:
    """Trains for one update, unless `flags` has `-n`."""
    steps = [] if "-n" in flags.split() else ["-n", "1"]
    words = ["train", "-e", "2", "-w", "1", "--device", "cpu", "-f", checkpoint, *steps]
    paac(*words, *flags.split(), in_python=in_python)
    return Path(checkpoint).resolve()


def assert_rounds_to(text: str, number: float, digits: int = 4, of: float | None = None) -> None:
    """Asserts that `text` shows `number`, to so many digits `of` a scale, or else of itself."""
    scale = abs(number if of is None else of)
    assert abs(float(text) - number) <= 0.501 * 10 ** (1 - digits) * scale, (text, number)


class Viewer:
    def __init__(self, page: Page, screenshots: Path | None) -> None:
        self.page, self.screenshots = page, screenshots
        self.faults: list[object] = []
        self.requests: list[str] = []
        page.set_default_timeout(1000 * PATIENCE_SECONDS)
        page.on("pageerror", lambda error: self.faults.append(error))
        page.on("dialog", lambda dialog: self.faults.append(dialog))
        page.on("request", lambda request: self.requests.append(request.url))
        self.resize(*DESKTOP)

    def resize(self, width: int, height: int) -> None:
        self.page.set_viewport_size({"width": width, "height": height})

    def open_paused(self, address: str) -> None:
        """Opens the page at the first step."""
        self.page.request.post(f"{address}pause")
        self.page.goto(address)
        self.sees("#status", "Paused")
        self.sees("#step-number", "0")

    def step_to(self, step: int) -> None:
        for _ in range(step - self.step_number()):
            self.page.keyboard.press("ArrowRight")
        self.sees("#step-number", str(step))

    def sees(self, selector: str, text: Any) -> None:
        expect(self.page.locator(selector)).to_have_text(text)

    def waits_until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            assert time.monotonic() < deadline, "it never came"
            self.page.wait_for_timeout(20)

    def awaits_news(self) -> None:
        """Returns once the page has taken in an answer that it asked for after this call."""
        for _ in range(2):
            self.page.wait_for_event("request", lambda request: "news" in request.url)

    def step_number(self) -> int:
        return int(self.page.inner_text("#step-number"))

    def texts(self, selector: str) -> list[str]:
        texts: list[str] = self.page.locator(selector).all_inner_texts()
        return texts

    def rows(self, selector: str) -> dict[str, str]:
        """Gives the last text of each item in a list, by the first."""
        names, figures = (self.texts(f"{selector} li > :{it}-child") for it in ("first", "last"))
        return dict(zip(names, figures, strict=True))

    def canvas(self, name: str) -> Any:
        return decode(self.page.evaluate(f"document.getElementById('{name}').toDataURL()"))[..., :3]

    def height(self) -> int:
        return int(self.page.evaluate("document.documentElement.scrollHeight"))

    def assert_fits(self, name: str, *sizes: tuple[int, int]) -> None:
        """Asserts that no text is cut off or covered, on a phone, at `sizes` or on a desktop."""
        for width, height in [PHONE, *sizes, DESKTOP]:
            self.resize(width, height)
            if self.screenshots:
                self.page.screenshot(path=self.screenshots / f"{name}-{width}.png", full_page=True)
            assert self.page.evaluate(MISFITS) == [], (width, self.page.evaluate(MISFITS))
            assert self.page.evaluate("document.documentElement.scrollWidth") == width


def edges(part: Locator, track: Locator) -> list[float]:
    """Gives where `part` starts and ends, as shares of the `track`."""
    inner, outer = part.bounding_box(), track.bounding_box()
    assert inner and outer
    return [(inner["x"] + it - outer["x"]) / outer["width"] for it in (0, inner["width"])]
