"""Trains, tracks and scores variants of a config, and prints their scores next to the paper's.

    python -m experiments.ablations --config exchanges --test scenes --rows memot,long-3 --seeds 3

Options of the form --config.NAME=VALUE are passed to every run. Run the command again to resume it.
"""

import argparse
import itertools
import subprocess
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from experiments.ablations import survival
from experiments.ablations.position import track_by_position
from experiments.ablations.rows import EXTRA_LOSSES, METRICS, ROWS, Row
from memot_jax.evaluation import evaluate
from memot_jax.evaluation.files import find_pairs, read_pair
from memot_jax.io.tables import Table
from memot_jax.training.experiment import read_config


def run_folder(out: Path, name: str, seed: int) -> Path:
    """Returns the workdir of one variant and seed."""
    return out / f"{name}-seed{seed}"


def train_and_track(arguments: argparse.Namespace, overrides: Sequence[str], name: str, row: Row, seed: int) -> None:
    """Trains one variant with one seed, unless that is done, and tracks the test sequences.

    The tracks are always made again, so that they cannot come from other weights or other sequences.
    """
    folder = run_folder(arguments.out, name, seed)
    settings = [f"--config.model.{setting}" for setting in row.settings.split()]
    train = ["train", f"--config={arguments.config}", f"--workdir={folder}", *overrides, *settings]
    train.append(f"--config.train.seed={seed}")
    track = ["track", arguments.test, "--model", folder, "--out", folder / "tracks"]
    if arguments.detections:
        track += ["--detections", arguments.detections]

    folder.mkdir(parents=True, exist_ok=True)
    log_file = folder / "log.txt"
    with log_file.open("a") as log:
        for command in train, track:
            process = subprocess.run([sys.executable, "-m", "memot_jax", *command], stderr=log, check=False)
            if process.returncode:
                sys.exit(f"{folder}: {log_file.read_text().splitlines()[-1]}")
    print(f"{folder} is done", file=sys.stderr)


def report(arguments: argparse.Namespace, rows: Mapping[str, Row]) -> None:
    """Prints the scores of finished runs as a Markdown table, and plots survival.png."""
    kept_heading = f"Ids kept over {survival.LONG_GAPS[0]} to {survival.LONG_GAPS[-1]} frames, %"
    print(f"| Ours (the paper's) | From | Seeds | {kept_heading} | {' | '.join(METRICS)} |")
    print("|---|---|---|---|" + "---|" * len(METRICS))
    gaps: dict[str, list[survival.Gap]] = {}

    def print_row(name: str, row: Row, runs: Sequence[Sequence[tuple[str, Table, Table]]]) -> None:
        """Each run has the name, the labels and the results of every test sequence."""
        scores = [evaluate(run).combined for run in runs]
        run_gaps = [[gap for _, labels, results in run for gap in survival.find_gaps(labels, results)] for run in runs]
        gaps[name] = list(itertools.chain(*run_gaps))
        cells = [format_cell([survival.percent_kept(gaps_of_run) for gaps_of_run in run_gaps], None)]
        for metric, published in zip(METRICS, row.published, strict=True):
            cells.append(format_cell([run_scores[metric] for run_scores in scores], published))
        print(f"| {name} | {row.source} | {len(runs)} | {' | '.join(cells)} |")

    for name, row in rows.items():
        folders = [run_folder(arguments.out, name, seed) / "tracks" for seed in range(arguments.seeds)]
        runs = [[read_pair(*pair) for pair in find_pairs(arguments.test, folder)] for folder in folders]
        print_row(name, row, runs)
    by_position = [(sequence, labels, track_by_position(labels)) for sequence, labels, _ in runs[0]]
    print_row("position alone", Row("the labelled boxes", ""), [by_position])
    survival.plot(gaps, arguments.out / "survival.png")


def format_cell(values: Sequence[float], published: float | None) -> str:
    """Returns the mean over seeds and its standard deviation, with the paper's figure in brackets."""
    cell = f"{np.mean(values):.1f}"
    if len(values) > 1:
        cell += f" ± {np.std(values, ddof=1):.1f}"
    if published is not None:
        cell += f" ({published:g})"
    return cell


def main() -> None:
    """Runs the variants that the command line selects, and reports on them."""
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--config", required=True, help="such as exchanges, mot17_ablation or mmtt")
    parser.add_argument("--test", type=Path, required=True, help="labelled sequences that no run trains on")
    parser.add_argument("--detections", help="for MMTT: the detections file within each test sequence")
    parser.add_argument("--rows", help="comma-separated names from rows.py (default: all)")
    parser.add_argument("--seeds", type=int, default=1, help="the number of runs of each variant")
    parser.add_argument("--jobs", type=int, default=1, help="the number of runs at a time")
    parser.add_argument("--out", type=Path, help="default: runs/ablations/<the config's name>")
    arguments, overrides = parser.parse_known_args()
    config = read_config(arguments.config)
    known_rows = ROWS.get(config.architecture, {})
    if config.architecture == "memot" and config.model.loss.reid_weight:
        known_rows = known_rows | EXTRA_LOSSES
    names = arguments.rows.split(",") if arguments.rows else list(known_rows)
    if not names or not known_rows.keys() >= set(names):
        parser.error(f"the rows of this config's model are: {', '.join(known_rows) or 'none'}")
    if not arguments.test.is_dir() or min(arguments.seeds, arguments.jobs) < 1:
        parser.error("--test must be a folder, and --seeds and --jobs at least 1")
    arguments.out = arguments.out or Path("runs/ablations", Path(arguments.config).stem)
    rows = {name: known_rows[name] for name in names}

    def run(name_and_seed: tuple[str, int]) -> None:
        name, seed = name_and_seed
        train_and_track(arguments, overrides, name, rows[name], seed)

    runs = [(name, seed) for seed in range(arguments.seeds) for name in rows]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        list(pool.map(run, runs))
    report(arguments, rows)


if __name__ == "__main__":
    main()
