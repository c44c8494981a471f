"""The slides' HOSLIM table: HR@10 of slim and hoslim at their defaults, with one random item a user held out.

A split without times is taken as it is. One with times is joined and split again at random, three times over.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.contenders import print_header, print_row, run_ours
from benchmarks.logs import read_log
from benchmarks.splits import Split
from transrec.core.interactions import Interactions
from transrec_trainer.algorithm import Training
from transrec_trainer.evaluation.holdout import held_last
from transrec_trainer.evaluation.replay import rank
from transrec_trainer.registry import create

SEEDS = range(3)


def hit_rate(algorithm: str, settings: dict[str, float], folder: Path) -> float:
    log = read_log(folder)
    if not log.timed:
        return run_ours(algorithm, settings, log, Split(folder))["hr10"]
    whole = read_log(folder, whole=True)
    untimed = replace(whole, times=np.full(len(whole), np.nan))
    return 100 * float(np.mean([hit_rate_at_random(algorithm, settings, untimed, seed) for seed in SEEDS]))


def hit_rate_at_random(algorithm: str, settings: dict[str, float], log: Interactions, seed: int) -> float:
    held = np.zeros(len(log), bool)
    held[np.random.default_rng(seed).integers(log.starts[:-1], log.starts[1:])] = True
    holdout = held_last(log, held)
    return rank(create(algorithm, settings).fit(holdout.train, Training()), holdout, holdout.requests).mean("hr")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="each with train.parquet and test.parquet")
    parser.add_argument("--as-published", action="store_true", help="weigh every user alike, as the slides do")
    arguments = parser.parse_args()
    settings = {"damping": 0.0} if arguments.as_published else {}
    print_header("Data", "`slim`", "`hoslim`")
    for folder in arguments.folders:
        print_row([folder.name, *(hit_rate(algorithm, settings, folder) for algorithm in ("slim", "hoslim"))])


if __name__ == "__main__":
    main()
