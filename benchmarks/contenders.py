"""Running one of our algorithms, or the peers, on a split. Each run gives a dict of figures and times."""

import argparse
import json
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.splits import LIST_LENGTH, Split
from transrec.core.interactions import Interactions
from transrec.core.profile import Profile
from transrec.core.trends import Trends
from transrec.serving.scorers.base import Scorer
from transrec_trainer.algorithm import Training
from transrec_trainer.registry import create

Run = dict[str, Any]
ROOT = Path(__file__).parents[1]


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folders", nargs="+", type=Path, help="each with train.parquet and test.parquet")
    parser.add_argument(
        "--peers-python",
        type=Path,
        default=ROOT / ".venv-peers/bin/python",
        help="an interpreter with benchmarks/peers/requirements.txt installed",
    )
    return parser


def run_ours(algorithm: str, settings: Mapping[str, object], log: Interactions, split: Split) -> Run:
    """The time is that of the whole fit, with any search for settings."""
    fit = create(algorithm, settings).fit
    started, cpu_started = time.perf_counter(), time.process_time()
    scorer = fit(log, Training())
    times = {"seconds": time.perf_counter() - started, "cpu_seconds": time.process_time() - cpu_started}
    return times | split.score(lists_of(scorer, log, split))


def lists_of(scorer: Scorer, log: Interactions, split: Split) -> dict[str, list[str]]:
    """The exact list of each test user, asked for at the time of their first test event."""
    trends = Trends.empty(log.n_items).after(log.items, log.times, log.interest)
    catalogue, asked_at, lists = np.arange(log.n_items, dtype=np.int32), _first_test_times(split), {}
    for user_id in split.wanted:
        user = log.user_ids.row_of[user_id]
        history, at = log.history(user), asked_at.get(user_id, np.nan)
        losses = -scorer.score(scorer.encode(Profile(history, trends, history.away(at), row=user)), catalogue)
        losses[history.seen(at)] = np.inf
        best = losses.argpartition(LIST_LENGTH)[:LIST_LENGTH]
        lists[user_id] = [log.item_ids.ids[row] for row in best[losses[best].argsort()]]
    return lists


def run_peer(python: Path, script: str, folder: Path, *arguments: str) -> dict[str, list[Run]]:
    """The runs that a script of benchmarks/peers prints, by peer."""
    if not python.exists():
        raise SystemExit(f"There is no {python}. Make it as benchmarks/peers/requirements.txt says, or name another.")
    command = [
        str(python.absolute()),
        "-Wignore",
        "-m",
        f"benchmarks.peers.{script}",
        str(folder.absolute()),
        *arguments,
    ]
    runs = defaultdict(list)
    for line in subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout.splitlines():
        run = json.loads(line)
        runs[run["peer"]].append(run)
    return runs


def best_of(runs: Iterable[Run]) -> Run:
    """Chosen on the test part, which favours the peer."""
    return max(runs, key=lambda run: run["ndcg10"])


def described(settings: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items())


def print_header(*titles: str) -> None:
    print_row(titles)
    print_row(["---"] * len(titles))


def print_row(cells: Sequence[object]) -> None:
    print("|", " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def _first_test_times(split: Split) -> dict[str, float]:
    if "timestamp" not in split.test.column_names:
        return {}
    first = split.test.group_by("user_id").aggregate([("timestamp", "min")])
    seconds = first["timestamp_min"].to_numpy().astype("datetime64[s]").astype(float)
    return dict(zip(first["user_id"].to_pylist(), seconds.tolist(), strict=True))
