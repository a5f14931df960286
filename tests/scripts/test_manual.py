"""The manual's runner must fail on a broken page, and name the line."""

import os
import random
import subprocess
import sys
from contextlib import suppress

import pytest

from checks.manual import pages

GOOD = """# A page with `paac train --env GAME --seed N` and `paac plot RUN... --kind`

<!-- file: a.json -->
```json
{"a": 7}
```

<!-- run: cp a.json b.json -->
<!-- not run `false`: it fails -->
```sh
false
python -c 'import http.server as h; s = h.HTTPServer(("127.0.0.1", 0), h.SimpleHTTPRequestHandler); print(f"http://127.0.0.1:{s.server_port}/"); s.serve_forever()'
mv b.json c.json
```

```python
import json
```

```python
assert json.load(open("c.json")) == {"a": 7}
```
"""  # noqa: E501


def check(folder, text):
    (folder / "page.md").write_text(text)
    command = [sys.executable, "-m", "checks.manual", folder / "page.md"]
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    return subprocess.run(command, env=variables, capture_output=True, text=True)


def test_a_good_page_passes_and_its_server_is_stopped(tmp_path):
    done = check(tmp_path, GOOD.replace("python -c", "python -u -c"))
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ("```sh\ntrue\npaac info none.ot\ntrue\n```", "3: the command failed"),
        ("```sh\nfalse | cat\n```", "2: the command failed"),
        ("```sh\n(exit 130)\n```", "2: the command failed"),
        ("\n<!-- run: false -->", "2: the command failed"),
        ("```python\na = 1\nprint(b)\n```", "3: the Python failed"),
        ("\n```bash\ntrue\n```", "2: the block is not sh"),
        ("A\n\n    paac train", "3: the block is not sh"),
        ("<!-- not run: -->\n```sh\ntrue\n```", "1: the comment is no mark"),
        ("<!-- not run: why -->\nA\n\n```sh\nfalse\n```", "2: no block follows"),
        ("<!-- not run `pip`: why -->\n```sh\ntrue\n```", "2: no line of the block starts"),
        ("<!-- file: a.json -->\n```json\n{}\n```", "3: no later command uses a.json"),
        ("| A |\n|---|\n| `paac eval --seed N --episode 3` |", "3: `paac eval --seed N --episode"),
        ("<!-- not run: why -->\n```sh\npaac trian\n```", "3: `paac trian`"),
    ],
)
def test_a_broken_page_fails_at_its_line(tmp_path, text, saying):
    done = check(tmp_path, text)
    assert done.returncode == 1 and f"page.md:{saying}" in done.stdout, done.stdout


def test_a_damaged_page_gives_steps_within_it_or_a_fault():
    draws = random.Random(1)
    for _ in range(500):
        start, end = sorted(draws.sample(range(len(GOOD)), 2))
        page = GOOD[:start] + draws.choice(["", "\n", "```", "<!-- "]) + GOOD[end:]
        with suppress(pages.Fault):
            assert all(0 < it.line <= page.count("\n") + 2 for it in pages.steps(page))
