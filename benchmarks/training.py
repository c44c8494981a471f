"""What the trainer's options cost and give, on a split: few epochs, a time budget, attributes and a warm start.

For the warm start, the parent has seen all but the last 5% of the events to arrive. Times are of whole fits.
With --steps, it times a step on synthetic catalogues of several sizes.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.contenders import lists_of
from benchmarks.logs import read_log
from benchmarks.splits import Split
from transrec.core.ids import IdMap
from transrec.core.trends import Trends
from transrec.serving.model import Model
from transrec.synthetic import generate_shop
from transrec_trainer.algorithm import Training
from transrec_trainer.evaluation.holdout import hold_out
from transrec_trainer.neural.transrec.fitting import Fitting
from transrec_trainer.neural.transrec.plan import Plan
from transrec_trainer.neural.transrec.step import Acceleration
from transrec_trainer.registry import create

STEPS = 50


def compare_fits(folder, arguments):
    log, split = read_log(folder), Split(folder)

    def measure(name, algorithm, newer_than=0, parent=None):
        started = time.perf_counter()
        scorer = algorithm.rehearse(hold_out(log, newer_than=newer_than), Training(parent=parent)).finish()
        seconds, quality = time.perf_counter() - started, split.score(lists_of(scorer, log, split))["ndcg10"]
        print(f"| {folder.name} | {name} | {seconds:.1f} | {quality} |", flush=True)

    for epochs in arguments.epochs:
        measure(f"`transrec`, {epochs:g} epochs", create("transrec", {"epochs": epochs}))
    for minutes in arguments.minutes:
        measure(f"`hybrid`, {minutes:g} minutes", create("hybrid", {"minutes": minutes}))
    if arguments.attributes:
        for described in (True, False):
            log = read_log(folder, described=described)
            for name in ("transrec", "hybrid"):
                measure(f"`{name}` {'with' if described else 'without'} attributes", create(name))
    if arguments.warm:
        hybrid, watermark = create("hybrid"), int(0.95 * len(log))
        if log.timed:
            log = replace(log, arrivals=1 + np.argsort(np.lexsort((log.arrivals, log.times))))
        earlier = hold_out(log[log.arrivals <= watermark])
        scorer, popular = hybrid.rehearse(earlier, Training()).finish(), create("popular").fit(earlier.log, Training())
        trends = Trends.empty(log.n_items).after(earlier.log.items, earlier.log.times, earlier.log.interest)
        parent = Model("hybrid", scorer, popular, log.item_ids, IdMap([]), trends, watermark)
        measure("`hybrid` from scratch", hybrid)
        measure("`hybrid` from its parent", hybrid, watermark, parent)


def time_steps():
    print("| Synthetic items | Step of 2,048 examples, ms |\n| --- | --- |")
    for items in (10_000, 100_000, 1_000_000):
        log = generate_shop(users=20_000, items=items, events=1_000_000).interactions()
        step = Fitting(log, Plan.of(log, "cpu", rows=8, width=64), "cpu", 0).step(Acceleration())
        step(0.001, with_memory=False)
        started = time.perf_counter()
        for _ in range(STEPS):
            step(0.001, with_memory=False)
        print(f"| {items:,} | {1000 * (time.perf_counter() - started) / STEPS:.1f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--epochs", nargs="+", type=float, default=[])
    parser.add_argument("--minutes", nargs="+", type=float, default=[])
    parser.add_argument("--attributes", action="store_true")
    parser.add_argument("--warm", action="store_true")
    parser.add_argument("--steps", action="store_true")
    arguments = parser.parse_args()
    create("hybrid", {"epochs": 1}).fit(generate_shop().interactions(), Training())  # loads the kernels
    if arguments.steps:
        time_steps()
    if arguments.folders:
        print("| Data | Fit | Seconds | nDCG@10 |\n| --- | --- | --- | --- |")
    for folder in arguments.folders:
        compare_fits(folder, arguments)


if __name__ == "__main__":
    main()
