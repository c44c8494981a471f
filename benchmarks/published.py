"""The TransRec paper's Table 2 and Table 4 under its own protocol and settings, and what its recipe does.

    python -m benchmarks.published FOLDER... [--device cuda] [--algorithm NAME ...] [--processes 12]

Each folder holds train.parquet and test.parquet, which are joined into one log, and may hold users.parquet and
items.parquet. Every fit runs in a process of its own.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch

from benchmarks.contenders import print_header, print_row
from benchmarks.logs import read_log
from transrec.core.analysis import AttributeMatch
from transrec.core.metrics import gains, rank_of
from transrec.serving.scorers.base import Scorer
from transrec_trainer.algorithm import Training
from transrec_trainer.analysis.relations import relations
from transrec_trainer.analysis.sample import observe
from transrec_trainer.evaluation.protocols import Trial, make_trial
from transrec_trainer.registry import create

PAPER = "transrec-paper"
TABLE_2 = ["bpr", "mlp", "gmf", "neumf", "cml", PAPER]
RECIPE = {
    "dim": 100,
    "learning_rate": 0.001,
    "batches": 10,
    "negatives": 1,
    "averaging": 0,
    "epochs": 500,
    "patience": 50,
    "check_every": 10,
    "development_users": 10**9,
}
OWN_SETTINGS = {
    "bpr": {"l2": 0.005},  # the paper gives no weight
    "gmf": {"l2": 0},
    "mlp": {"l2": 0, "dropout": 0, "prior_items": 0},
    "neumf": {"l2": 0, "dropout": 0, "prior_items": 0},
    "cml": {"margin": 0.2},
    PAPER: {"margin": 0.2, "slots": 20},
}
VARIANTS = {"no early stop": {"patience": 0}, "own r for the negative": {"own_relation": True}}
OUR_DEFAULTS = "our defaults"


@dataclass(frozen=True)
class Fit:
    folder: Path
    algorithm: str
    variant: str = ""

    @property
    def label(self) -> str:
        return f"`{self.algorithm}`" + (f", {self.variant}" if self.variant else "")

    @property
    def settings(self) -> dict[str, object]:
        if self.variant == OUR_DEFAULTS:
            return {}
        return RECIPE | OWN_SETTINGS.get(self.algorithm, {}) | VARIANTS.get(self.variant, {})


@dataclass(frozen=True)
class Figures:
    sampled: str
    whole: str
    leaked: str = ""
    largest_attention: str = ""
    matches: list[tuple[AttributeMatch, AttributeMatch]] = field(default_factory=list)


def measure(fit: Fit, device: str, overrides: dict[str, object]) -> Figures:
    torch.set_num_threads(1)
    trial = make_trial(read_log(fit.folder, whole=True), "paper")
    settings = fit.settings and fit.settings | overrides
    scorer = create(fit.algorithm, settings).fit(trial.holdout.train, Training(device))
    figures = Figures(percent(trial.rank(scorer).ranks), percent(replace(trial, rivals=None).rank(scorer).ranks))
    if sample := observe(scorer, trial.holdout.log, trial.holdout.trends, trial.requests):
        matches = zip(relations(sample, same_item=True).matches, relations(sample).matches, strict=True)
        figures = replace(
            figures,
            leaked=percent(leaked_ranks(scorer, trial)) if fit.algorithm == PAPER else "",
            largest_attention=f"{sample.attention.max(1).mean():.3f}",
            matches=list(matches),
        )
    print(fit.folder.name, fit.label, replace(figures, matches=[]), file=sys.stderr, flush=True)
    return figures


def leaked_ranks(scorer: Scorer, trial: Trial) -> np.ndarray:
    """Ranks where every candidate borrows the held-out item's r, as in training. No real list can do that."""
    ranks, items = [], scorer.item_vectors()
    for request, candidates in trial.sampled():
        answer = scorer.translation(scorer.encode(request.profile), request.target)
        ranks.append(rank_of(-np.square(answer.p + answer.r - items[candidates]).sum(1), 0))
    return np.array(ranks)


def percent(ranks: np.ndarray) -> str:
    return " / ".join(f"{100 * gains(ranks, 10)[metric].mean():.2f}" for metric in ("hr", "ndcg"))


def print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    if rows:
        print(f"\n### {title}\n")
        print_header(*header)
        for row in rows:
            print_row(row)


def report(results: dict[Fit, Figures], folders: list[Path]) -> None:
    models = [fit for fit in results if fit.folder == folders[0]]
    header = ["Model", *(folder.name for folder in folders)]
    for title, column in (("Table 2, against 100 sampled items", "sampled"), ("The whole catalogue", "whole")):
        rows = [
            [fit.label, *(getattr(results[replace(fit, folder=folder)], column) for folder in folders)]
            for fit in models
        ]
        print_table(f"{title}: HR@10 / nDCG@10", header, rows)
    print_table(
        "The same weights, scored in two ways against 100 sampled items",
        ["Data", "Model", "Each candidate's own r", "The held-out item's r", "Mean largest attention weight"],
        [
            [fit.folder.name, fit.label, figures.sampled, figures.leaked, figures.largest_attention]
            for fit, figures in results.items()
            if figures.leaked
        ],
    )
    for fit, figures in results.items():
        print_table(
            f"Table 4: {fit.label} on {fit.folder.name}",
            ["Attribute", "Match", "Chance", "Match, another item", "Chance, another item"],
            [
                [pair[0].label, *(f"{100 * share:.2f}" for one in pair for share in (one.match, one.chance))]
                for pair in figures.matches
            ],
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--algorithm", nargs="+", default=TABLE_2, help="any other runs at its defaults")
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--epochs", type=int, default=RECIPE["epochs"], help="fewer, for a quick check")
    parser.add_argument("--defaults", action="store_true", help="also fit the paper's models at our defaults")
    arguments = parser.parse_args()
    fits = []
    for folder in arguments.folders:
        for name in arguments.algorithm:
            as_published = ["", *(VARIANTS if name == PAPER else ())] if name in TABLE_2 else []
            ours = [OUR_DEFAULTS] if arguments.defaults or not as_published else []
            fits += [Fit(folder, name, variant) for variant in as_published + ours]
    with ProcessPoolExecutor(arguments.processes, get_context("spawn")) as pool:
        futures = {fit: pool.submit(measure, fit, arguments.device, {"epochs": arguments.epochs}) for fit in fits}
    report({fit: future.result() for fit, future in futures.items()}, arguments.folders)


if __name__ == "__main__":
    main()
