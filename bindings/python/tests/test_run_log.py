"""`paac.RunLog`, as `paac report` and `paac plot` read it."""

import csv
from pathlib import Path

import pytest
from helpers import SMALL, json_of, succeed
from own_envs import Answer

import paac

pytestmark = pytest.mark.usefixtures("in_a_new_folder")


def open_log(name="mine", env="CartPole-v1", **settings):
    return paac.RunLog(name, env, **{"algo": "own", "steps": 200} | settings)


def test_a_report_pools_seeds_and_keeps_other_settings_and_paacs_own_runs_apart(tmp_path):
    for name, seed, weight, scores in [("a-1", 1, 1, [1, 3]), ("a-2", 2, 1, [6]), ("b", 1, 2, [9])]:
        with open_log(name, seed=seed, hyperparameters={"weight": weight}) as log:
            for score in scores:
                log.episode(200, score, 50)
    paac.train("CartPole-v1", algo="paac", seed=1, steps=200, **SMALL | {"environments": 1})
    report = json_of("report runs", tmp_path)
    found = {
        it["name"]: (it["values"]["algo"], it["values"]["weight"]) for it in report["settings"]
    }
    assert found == {"a": ("own", 1), "b": ("own", 2), "paac": ("paac", None)}
    assert [it["games"][0]["score_mean"] for it in report["settings"][:2]] == [4, 9]
    assert "unfinished" not in str(report)


def test_a_loop_on_another_game_is_not_taken_for_paacs_algorithm(tmp_path):
    with open_log(env="Pong") as log:
        log.episode(200, -21, 200)
    paac.train("CartPole-v1", algo="paac", steps=200, **SMALL)
    assert "differ in a setting" not in succeed("report runs", tmp_path).stderr


@pytest.mark.parametrize("env", ["Pong", Answer])
def test_metrics_may_begin_late_or_be_missing_and_are_plotted(env, tmp_path):
    with open_log(env=env) as log:
        log.metrics(50, loss=0.5, learning_rate=0.25)
        log.episode(80, -21, 80, truncated=True)
        log.metrics(100, loss=float("nan"), aux=2)
        log.metrics(200, aux=3, loss=0.125)
    with open(log.folder / "metrics.csv") as file:
        keys = ["steps", "score_mean", "learning_rate", "loss", "aux"]
        rows = [",".join(row[key] for key in keys) for row in csv.DictReader(file)]
    assert rows == ["50,,0.25,0.5,", "100,-21,,,2", "200,-21,,0.125,3"]
    for metric in ["score", "aux"]:
        notes = succeed(f"plot runs/mine --metric {metric} -o a.svg", tmp_path).stderr
        assert "warning" not in notes
    assert "Aux" in Path("a.svg").read_text()


def test_a_folder_is_never_overwritten():
    with open_log() as log:
        log.episode(1, 7, 1)
        with pytest.raises(ValueError, match="another run is writing"):
            open_log(fresh=True)
    with pytest.raises(ValueError, match="holds a run; add fresh=True"):
        open_log()
    open_log(fresh=True).close()
    assert ",7,1," in Path("runs/mine-old-1/games.csv").read_text()


def test_what_would_spoil_a_log_is_refused():
    with pytest.raises(ValueError, match="`gamma` is for paac's own training"):
        open_log(gamma=0.5)
    with open_log() as log:
        log.metrics(10)
        for mistake, saying in [
            (lambda: log.metrics(9), "step 9 comes after step 10"),
            (lambda: log.metrics(10, **{"a,b": 1}), "rename"),
            (lambda: log.metrics(10, seconds=1), "logs seconds itself"),
            (lambda: log.episode(10, float("nan"), 1), "this one is NaN"),
        ]:
            with pytest.raises(ValueError, match=saying):
                mistake()
    with pytest.raises(ValueError, match="closed"):
        log.metrics(20)
