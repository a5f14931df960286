"""Runs the manual from its own text: each page in a scratch folder, block by block.

scripts/check manual [PAGE...]

docs/extending.md says how a page marks what cannot run.
"""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

from checks.manual.pages import Fault, Step, steps
from lib.checkout import ROOT, binary

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "checkpoints/README.md"]
# The manual's reader has these, as in a checkout.
GIVEN = ["checkpoints", "configs", "docs", "examples", "scripts"]
PAGE_SECONDS = 600
ADDRESS = re.compile(r"http://127\.0\.0\.1:\d+/\S*")
PLACEHOLDER = re.compile(r"[A-Z][A-Z_]*(\.\.\.)?|\.\.\.")
# Any command that fails ends the block, but for one that ends by our Ctrl-C.
STRICT_SHELL = (
    "set -uo pipefail -E; stopped=; trap stopped=1 INT; "
    'trap \'[ $? = 130 -a -n "$stopped" ] || { echo $LINENO >"$failed"; exit 1; }\' ERR; '
)


def run_shell(step: Step) -> None:
    with tempfile.NamedTemporaryFile("r") as failed:
        script = f"failed={shlex.quote(failed.name)}; {STRICT_SHELL}{step.at_its_line()}\ntrue"
        status = subprocess.run(["bash", "-c", script]).returncode
        line = failed.read()
    if status or line:
        raise Fault(int(line or step.line), "the command failed")


def run_python(step: Step, page: Path, names: dict[str, Any]) -> None:
    try:
        exec(compile(step.at_its_line(), page, "exec"), names)
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        frames = traceback.extract_tb(error.__traceback__)
        line = next((it.lineno for it in frames if it.filename == str(page)), None)
        raise Fault(line or step.line, "the Python failed") from None


def check_flags(step: Step) -> None:
    """Has the real parser read a command that is not run. `--help` stops it there."""
    words = shlex.split(step.text, comments=True)
    words += ["VALUE"] if words[-1].startswith("-") else []
    while (done := subprocess.run([*words, "--help"], capture_output=True, text=True)).returncode:
        named = set(re.findall(r"[\w.]+", done.stderr))
        at = next(
            (at for at, it in enumerate(words) if it in named and PLACEHOLDER.fullmatch(it)), 0
        )
        if not at:
            raise Fault(step.line, f"`{step.text}`: {done.stderr.strip()}")
        # The parser knew any flag before the placeholder, or it would have stopped at that.
        del words[at - words[at - 1].startswith("-") : at + 1]


def run_steps(page: Path) -> None:
    """Runs the page in this process and in the working folder."""
    signal.signal(signal.SIGINT, lambda *_: None)
    names: dict[str, Any] = {"__name__": "__main__"}
    for step in steps(page.read_text()):
        match step.kind:
            case "sh":
                run_shell(step)
            case "python":
                run_python(step, page, names)
            case "file":
                Path(step.file).write_text(step.text)
            case "flags":
                check_flags(step)


def make_environment(page: Path, scratch: Path) -> dict[str, str]:
    """`paac` is the package's command on a page that installs that, and else the binary."""
    is_package = "pip install ." in page.read_text()
    command = [sys.executable, "-P", "-m", "paac"] if is_package else [str(binary())]
    (scratch / "paac").write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    (scratch / "paac").chmod(0o755)
    return os.environ | {
        "PAAC_SMOKE_TEST": "1",
        "PATH": os.pathsep.join(
            [str(scratch), os.path.dirname(sys.executable), os.environ["PATH"]]
        ),
        "HOME": str(scratch),
        # The ROMs stay where they are.
        "XDG_DATA_HOME": os.environ.get("XDG_DATA_HOME") or str(Path.home() / ".local/share"),
        # CI runs as root, and its two cores may be two threads of one.
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        # With only shared memory, no page depends on a network.
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_btl": "self,vader",
    }


def follow(process: subprocess.Popen[str], output: list[str]) -> None:
    """Reads to the end. A command that prints a local address must serve it, and gets Ctrl-C."""
    for line in process.stdout or []:
        output.append(line)
        if address := ADDRESS.search(line):
            build_opener(ProxyHandler({})).open(address[0], timeout=60).close()
            os.killpg(process.pid, signal.SIGINT)


def check_page(page: Path) -> bool:
    start, output = time.monotonic(), list[str]()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "work")
        for name in GIVEN:
            shutil.copytree(ROOT / name, folder / name)
        process = subprocess.Popen(
            [sys.executable, "-u", "-m", "checks.manual", "--here", page],
            cwd=folder,
            env=make_environment(page, Path(scratch)),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            start_new_session=True,
        )

        def end(why: str) -> None:
            output.append(f"{page}: {why}\n")
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

        timer = threading.Timer(PAGE_SECONDS, end, [f"it took over {PAGE_SECONDS} s"])
        timer.start()
        try:
            follow(process, output)
        except OSError as error:
            end(f"the address above is not served: {error}")
        passed = process.wait() == 0
        timer.cancel()
    verdict = "ok" if passed else "FAILED, after this:\n" + "".join(output[-40:])
    print(f"{os.path.relpath(page)} ({time.monotonic() - start:.0f} s): {verdict}", flush=True)
    return passed


def main(arguments: list[str]) -> None:
    if arguments[:1] == ["--here"]:
        try:
            return run_steps(Path(arguments[1]))
        except Fault as fault:
            sys.exit(f"{arguments[1]}:{fault.line}: {fault.cause}")
    pages = [Path(name).resolve() for name in arguments] or PAGES
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = list(pool.map(check_page, pages)).count(False)
    sys.exit(f"{failures} of {len(pages)} pages failed" if failures else None)


if __name__ == "__main__":
    main(sys.argv[1:])
