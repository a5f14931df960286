"""Train on every game for 2,000 steps and evaluate it, on each emulator that plays it.

The evaluation's actions are then replayed on the bare console, whose rewards must add up to the
score and whose game must end with the last action.
"""

import argparse
import csv
import re
import sys
import tempfile
from pathlib import Path

from lib.checkout import games, paac, summary_in

# Every action and no no-ops, so that an action's name gives its line in the replay.
TRAIN = "train --arch nips -e 4 -n 2000 -w 1 --full-action-space --max-starting-point 0"
DIRECTIONS = ["UP", "RIGHT", "LEFT", "DOWN", "UPRIGHT", "UPLEFT", "DOWNRIGHT", "DOWNLEFT"]
ACTIONS = ["NOOP", "FIRE", *DIRECTIONS, *(f"{direction}FIRE" for direction in DIRECTIONS)]
# The full action set of these games has no FIRE, in ale-py too.
WITHOUT_FIRE = ("lost_luggage", "skiing")
STEP_LIMIT = 108_000 // 4


def check(game: str, emulator: str, folder: Path) -> str:
    def run(arguments: str) -> str:
        return paac(*arguments.split(), "--emulator", emulator, folder=folder)

    trained = summary_in(run(f"{TRAIN} --env {game} --json"))
    played = run("eval --episodes 1 -w 1 --debug --json")
    summary, names = summary_in(played), re.findall(r"action (\w+)", played)
    offered = [name for name in ACTIONS if game not in WITHOUT_FIRE or "FIRE" not in name]
    (folder / "actions").write_text("".join(f"{offered.index(name)}\n" for name in names))
    trace = run(f"replay --env {game} --full-action-space --actions actions")
    rows = list(csv.DictReader(trace.splitlines()))
    ends = [int(row["step"]) for row in rows if row["game_over"] == "1"]
    is_cut = summary["games_cut_short"] == 1
    is_whole = (ends, len(rows)) == ([], STEP_LIMIT) if is_cut else ends == [len(rows)]
    score = sum(int(row["reward"]) for row in rows)
    is_right = trained["steps"] == 2000 and is_whole and summary["scores"] == [score]
    return f"{'ok' if is_right else 'WRONG'}: {summary['score_mean']} in {len(rows)} steps"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="*", help="ROM names, such as space_invaders; default: all")
    wanted, results = parser.parse_args().games, []
    if unknown := set(wanted) - set(games()):
        parser.error(f"unknown games {sorted(unknown)}; `paac games` lists the names")
    for game in [row for name, row in games().items() if not wanted or name in wanted]:
        for emulator in ["native"] if game["ale_match"] == "unsupported" else ["native", "ale"]:
            with tempfile.TemporaryDirectory() as folder:
                try:
                    results.append(check(game["name"], emulator, Path(folder)))
                except RuntimeError as error:
                    results.append(f"FAILED: {error}")
            print(f"{game['name']:<20}{emulator:<8}{results[-1]}", flush=True)
    passed = sum(result.startswith("ok") for result in results)
    print(f"{passed} of {len(results)} passed")
    sys.exit(0 if results and passed == len(results) else 1)


if __name__ == "__main__":
    main()
