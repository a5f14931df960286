"""Typeset a two-column paper with the figures and the table of 57 games' made-up runs."""

import argparse
import json
import math
import random
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from lib.checkout import ROOT, output_of, paac
from lib.findings import Finding

STEPS, EPISODES, SEEDS = 10_000_000, 200, 3
# Each setting has a discount that tells it apart, and a skill. The names try LaTeX's special signs.
SETTINGS = {"Ours (λ=0.9)": (0.99, 1.3), "base_line & 50%": (0.9, 0.8)}
FONT_SIZE = 7
PAGES = 3
COMPARE = "--compare ppo_cleanrl --label ppo_cleanrl=PPO"
PLOTS = [
    f"--kind efficiency {COMPARE} --width 3.25in -o efficiency.pdf",
    f"--kind profile {COMPARE} --width 3.25in -o profile.png",
    f"--kind aggregate {COMPARE} --width 3.25in -o aggregate.pdf",
    "--kind improvement --width 3.25in -o improvement.pdf",
    f"--band standard-error {COMPARE} --width 6.75in -o curves.pdf",
]
# No figure is scaled, so one that has not its printed size overfills its box.
PAPER = r"""\documentclass[twocolumn,letterpaper]{article}
\usepackage[textwidth=6.75in,textheight=9in,columnsep=0.25in]{geometry}
\usepackage{booktabs,graphicx}
\newcommand\onecolumnfigure[2]{\begin{figure}[h!]\includegraphics{#1}\caption{#2}\end{figure}}
\begin{document}
\section{Results}
These scores are made up. This paragraph shows the size of the paper's own text beside that of the
figures, each of which is included as paac wrote it, without any scaling.
\onecolumnfigure{efficiency.pdf}{The interquartile mean over 57 games, with its 95\% interval.}
\onecolumnfigure{profile.png}{The performance profile, as a PNG.}
\newpage
\onecolumnfigure{aggregate.pdf}{The aggregates of the final scores.}
\onecolumnfigure{improvement.pdf}{The probability of improvement.}
\begin{figure*}[p]\includegraphics{curves.pdf}
\caption{The learning curves of all 57 games. A line is the mean of three seeds, in a band of one
standard error each way, and a dashed line is a published score.}\end{figure*}
\begin{table*}[p]\centering\scriptsize\input{scores.tex}
\caption{The final scores, with the best of each row in bold.}\end{table*}
\end{document}
"""


def make_runs(runs: Path) -> list[str]:
    """Writes runs that rise to about a published score, and gives their games."""
    games: list[str] = json.loads((ROOT / "configs/sweeps/atari-57.json").read_text())["games"]
    agents = json.loads(paac("report", "--published", "--json"))["published"]
    scores = {game["game"]: game["score"] for agent in agents for game in agent["games"]}
    luck = random.Random(1)
    for game in games:
        reach = max(abs(scores[game]), 1)
        for number, (label, (gamma, skill)) in enumerate(SETTINGS.items()):
            gain, pace = skill * luck.lognormvariate(0, 0.3), luck.uniform(1.5, 6)
            for seed in range(1, SEEDS + 1):
                rise = 0.75 * reach * gain * luck.lognormvariate(0, 0.15)
                rows = []
                for steps in range(STEPS // EPISODES, STEPS + 1, STEPS // EPISODES):
                    learned = (1 - math.exp(-pace * steps / STEPS)) * luck.gauss(1, 0.3)
                    rows.append((steps, scores[game] - 0.75 * reach + rise * learned))
                config = {"env": game, "seed": seed, "gamma": gamma, "steps": STEPS, "label": label}
                write_run(runs / f"{number}-{game}-{seed}", config, rows)
    return games


def write_run(folder: Path, config: dict[str, object], episodes: list[tuple[int, float]]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    rows = "".join(f"{steps},{steps / 1e4},{score:.2f},900,0\n" for steps, score in episodes)
    (folder / "games.csv").write_text("steps,seconds,score,length,cut_short\n" + rows)
    mean = sum(score for _, score in episodes[-100:]) / 100
    (folder / "metrics.csv").write_text(f"steps,seconds,score_mean\n{STEPS},1000,{mean}\n")


def examine(folder: Path, games: list[str]) -> list[Finding]:
    log = (folder / "paper.log").read_text(errors="replace")
    complaints = re.findall(r"^(?:Overfull|Missing character|.*[Ww]arning).*", log, re.MULTILINE)
    pages = output_of(["pdftotext", "paper.pdf", "-"], folder).split("\f")[:-1]
    whole = [page for page in pages if set(games) <= set(page.split())]
    # Zoomed three times, which is the most, a font's size is given in thirds of a point.
    words = "pdftohtml -xml -stdout -i -zoom 3 -noroundcoord -f 2 -l 2 paper.pdf"
    fonts = re.findall(r'size="([\d.]+)" family="[^"]*DejaVu', output_of(words.split(), folder))
    sizes = sorted({float(size) / 3 for size in fonts})
    return [
        Finding(not complaints, f"LaTeX's complaints: {complaints or 'none'}"),
        Finding(len(pages) == PAGES, f"the paper has {len(pages)} pages"),
        Finding(len(whole) == 2, f"{len(whole)} pages name all {len(games)} games"),
        Finding(sizes == [FONT_SIZE], f"the curves' text is printed at {sizes} points"),
    ]


def check(folder: Path) -> bool:
    games = make_runs(folder / "runs")
    for flags in PLOTS:
        paac("plot", *flags.split(), folder=folder)
    table = paac("report", "--format", "tabular", *COMPARE.split(), folder=folder)
    (folder / "scores.tex").write_text(table)
    (folder / "paper.tex").write_text(PAPER)
    latex = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    typeset = subprocess.run(latex, cwd=folder, capture_output=True, errors="replace")
    if typeset.returncode != 0:
        sys.exit(typeset.stdout)
    output_of(["pdftoppm", "-r", "120", "-png", "paper.pdf", "page"], folder)
    findings = examine(folder, games)
    print(*findings, sep="\n")
    return all(finding.passed for finding in findings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder for the paper and its pages' pictures")
    keep = parser.parse_args().keep
    if not all(map(shutil.which, ["pdflatex", "pdftotext", "pdftohtml", "pdftoppm"])):
        sys.exit("error: install LaTeX and Poppler: texlive-latex-recommended and poppler-utils")
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not check(keep or Path(scratch)))


if __name__ == "__main__":
    main()
