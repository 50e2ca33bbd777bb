"""Train, track and score some variants of a config, and print them beside the paper's. Run it again to resume.

    python -m experiments.ablations --config occlusions --test scenes --rows memot,long-3 --seeds 3

Options of the form --config.NAME=VALUE go to every run.
"""

import argparse
import itertools
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from experiments.ablations import survival
from experiments.ablations.rows import COLUMNS, ROWS, Row
from memot_jax.evaluation import evaluate
from memot_jax.evaluation.files import find_pairs, read_pair
from memot_jax.training.experiment import read_config


def train_and_track(arguments: argparse.Namespace, options: Sequence[str], row: Row, seed: int, folder: Path) -> None:
    """A finished run trains no further. Its tracks are made anew, so that they are never of other weights or frames."""
    settings = [f"--config.model.{setting}" for setting in row.settings.split()] + [f"--config.train.seed={seed}"]
    detections = ["--detections", arguments.detections] if arguments.detections else []
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "log.txt").open("a") as log:
        for words in (
            ["train", f"--config={arguments.config}", f"--workdir={folder}", *options, *settings],
            ["track", arguments.test, *detections, "--model", folder, "--out", folder / "tracks"],
        ):
            if subprocess.run([sys.executable, "-m", "memot_jax", *words], stderr=log, check=False).returncode:
                sys.exit(f"{folder}: {(folder / 'log.txt').read_text().splitlines()[-1]}")
    print(f"{folder} is done", file=sys.stderr)


def cell(ours: Sequence[float], paper: float | None) -> str:
    """The mean over seeds, its standard deviation, and the paper's figure."""
    spread = f" ± {np.std(ours, ddof=1):.1f}" if len(ours) > 1 else ""
    return f"{np.mean(ours):.1f}{spread}" + ("" if paper is None else f" ({paper:g})")


def main() -> None:
    """Print a Markdown table, and write survival.png."""
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--config", required=True, help="such as occlusions, mot17_ablation or mmtt")
    parser.add_argument("--test", type=Path, required=True, help="labelled sequences that no run trains on")
    parser.add_argument("--detections", help="for MMTT: a file within each of them")
    parser.add_argument("--rows", help="names from rows.py, with commas between (default: all)")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time")
    parser.add_argument("--out", type=Path, help="default: runs/ablations/<the config's name>")
    arguments, options = parser.parse_known_args()
    known = ROWS.get(read_config(arguments.config).architecture, {})
    names = arguments.rows.split(",") if arguments.rows else list(known)
    if not names or not known.keys() >= set(names):
        parser.error(f"the rows of this config's model are: {', '.join(known) or 'none'}")
    if not arguments.test.is_dir() or min(arguments.seeds, arguments.jobs) < 1:
        parser.error("--test must be a folder, and --seeds and --jobs at least 1")
    out = arguments.out or Path("runs/ablations", Path(arguments.config).stem)

    runs = {(name, seed): out / f"{name}-seed{seed}" for seed in range(arguments.seeds) for name in names}
    with ThreadPoolExecutor(arguments.jobs) as pool:
        list(pool.map(lambda run: train_and_track(arguments, options, known[run[0]], run[1], runs[run]), runs))

    print(f"| Ours (the paper's) | From | {' | '.join(COLUMNS)} |\n|---|---|" + "---|" * len(COLUMNS))
    outcomes = {}
    for name in names:
        files = (find_pairs(arguments.test, runs[name, seed] / "tracks") for seed in range(arguments.seeds))
        seeds = [list(itertools.starmap(read_pair, pairs)) for pairs in files]
        scores, papers = [evaluate(pairs).combined for pairs in seeds], zip(COLUMNS, known[name].paper, strict=True)
        cells = (cell([each[column] for each in scores], paper) for column, paper in papers)
        print(f"| {name} | {known[name].source} | {' | '.join(cells)} |")
        outcomes[name] = [gap for _, *tables in itertools.chain(*seeds) for gap in survival.gaps(*tables)]
    survival.plot(outcomes, out / "survival.png")


if __name__ == "__main__":
    main()
