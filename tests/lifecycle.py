"""Models for tests of the registry, made without training."""

from datetime import UTC, datetime

import numpy as np

from transrec.core.ids import IdMap
from transrec.core.jobs import JobRequest
from transrec.core.metrics import Interval, Quality
from transrec.core.recipe import Recipe
from transrec.core.reports import QualityReport, RunReport, Verdict
from transrec.core.trends import SPANS, Trends
from transrec.serving.model import Model
from transrec.serving.model_files import ModelFiles
from transrec.serving.scorers.popularity import PopularityScorer

LIVE = Verdict(status="live", reason="Made for a test.")


def small_model(item_ids=("i0", "i1", "i2"), watermark=0):
    scorer = PopularityScorer(np.ones(len(SPANS), np.float32), len(item_ids))
    return Model("popular", scorer, scorer, IdMap(item_ids), IdMap([]), Trends.empty(len(item_ids)), watermark)


def run_report(**changes):
    figures = {"hr": 0.2, "ndcg": 0.1, "arhr": 0.05, "recall": 0.2, "coverage": 0.5, "requests": 100}
    quality = QualityReport(
        **figures,
        k=10,
        protocol="time",
        ndcg_interval=Interval(mean=0.1, low=0.05, high=0.15),
        baseline=Quality(**figures),
        parts={},
    )
    facts = {"algorithm": "popular", "recipe": Recipe(), "settings": {}, "quality": quality, "device": "cpu"}
    facts |= {"events": 100, "users": 10, "items": 3, "watermark": 0, "held_after": 0, "scratch_events": 100}
    return RunReport(**facts | {"started_at": datetime.now(UTC), "seconds": 1} | changes)


def add_model(store, status="live", **changes):
    """Register a model with real files, as a finished job would. Returns its id."""
    watermark = store.events.last_arrival()
    job = store.jobs.start(JobRequest(standby=status == "standby"), watermark)
    item_ids = [item.item_id for item in store.items.changed(0)[0]]
    ModelFiles(store.settings).save(small_model(item_ids, watermark), job.lease)
    report = run_report(watermark=watermark, **changes)
    return store.jobs.succeed(job, report, None, LIVE.model_copy(update={"status": status}))
