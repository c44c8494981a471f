"""RecTools' SASRec: quality against training time, one JSON line for each check.

The peer is favoured: it is checked on the test part as it trains, and the checks are not timed.
"""

import argparse
import json
import logging
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from pytorch_lightning import Callback, Trainer, seed_everything
from rectools.dataset import Dataset
from rectools.models import SASRecModel

from benchmarks.splits import LIST_LENGTH, Split

CHECKS = 12


class Curve(Callback):
    def __init__(self, split, dataset, seconds):
        self.split, self.dataset, self.limit = split, dataset, seconds
        self.model, self.trained, self.checked = None, 0.0, 0.0

    def __deepcopy__(self, memo):
        return self  # RecTools copies its trainer, and a copy would check an untrained model

    def on_train_epoch_start(self, trainer, module):
        self.started = time.perf_counter()

    def on_train_epoch_end(self, trainer, module):
        self.trained += time.perf_counter() - self.started
        trainer.should_stop = self.trained >= self.limit
        if trainer.should_stop or self.trained - self.checked >= self.limit / CHECKS:
            self.checked, self.model.is_fitted = self.trained, True
            found = self.model.recommend(list(self.split.wanted), self.dataset, LIST_LENGTH, filter_viewed=True)
            figures = self.split.score(found.groupby("user_id")["item_id"].agg(list).to_dict())
            run = {"peer": "RecTools SASRec", "epoch": trainer.current_epoch + 1, "seconds": round(self.trained, 1)}
            print(json.dumps(run | figures), flush=True)
            module.train()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", type=Path)
    parser.add_argument("--minutes", type=float, default=20)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)
    seed_everything(0)

    split = Split(arguments.split)
    events = split.train.to_pandas().sort_values("timestamp", kind="stable")
    # Row numbers stand in for times, so that tied events keep their order.
    events = events[["user_id", "item_id"]].assign(
        weight=1.0, datetime=pd.to_datetime(np.arange(len(events)), unit="s")
    )
    dataset = Dataset.construct(events)
    curve = Curve(split, dataset, 60 * arguments.minutes)
    window = int(min(200, events.groupby("user_id").size().quantile(0.9)))
    curve.model = SASRecModel(n_factors=64, n_heads=1, session_max_len=window)
    curve.model._trainer = Trainer(
        max_epochs=-1,
        callbacks=[curve],
        accelerator="cpu",
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    curve.model.fit(dataset)


if __name__ == "__main__":
    main()
