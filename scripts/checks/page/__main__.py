"""Runs the checks of `paac watch` in Chromium."""

import argparse
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import Browser, expect, sync_playwright

from checks.page import built_in, controls, own_envs
from checks.page.viewer import PATIENCE_SECONDS, Viewer

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


def run(check: Callable[[Viewer], None], browser: Browser, screenshots: Path | None) -> None:
    """Gives `check` a new page in an empty folder. The page may ask nothing of another host."""
    with tempfile.TemporaryDirectory() as folder, browser.new_context() as context:
        os.chdir(folder)
        viewer = Viewer(context.new_page(), screenshots)
        check(viewer)
        assert not viewer.faults, viewer.faults
        assert all(url.startswith(("http://127.0.0.1:", "data:")) for url in viewer.requests)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "words", nargs="*", help="run only the checks with one of these in its name"
    )
    parser.add_argument("--screenshots", metavar="FOLDER", type=lambda it: Path(it).resolve())
    arguments = parser.parse_args()
    checks = [
        check
        for module in (built_in, controls, own_envs)
        for name, check in vars(module).items()
        if name.startswith("check_") and any(word in name for word in arguments.words or [""])
    ]
    if not checks:
        sys.exit("error: no check has such a name; see scripts/checks/page/")
    chromium = shutil.which("chromium") or sys.exit(
        "error: chromium is not on the PATH; install it"
    )
    expect.set_options(timeout=1000 * PATIENCE_SECONDS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        for check in checks:
            start = time.monotonic()
            run(check, browser, arguments.screenshots)
            print(f"{check.__name__} passed in {time.monotonic() - start:.1f} s", flush=True)


if __name__ == "__main__":
    main()
