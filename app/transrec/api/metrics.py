"""Prometheus metrics: what the workers have counted, and what the store holds now."""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass

from fastapi import Response
from fastapi.responses import PlainTextResponse
from prometheus_client import REGISTRY, generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from prometheus_client.metrics_core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector

from transrec.api.access import Role
from transrec.api.dependencies import RecommenderDep, StoreDep
from transrec.api.routing import Router
from transrec.core.errors import Unavailable
from transrec.store.store import Store

router = Router(Role.API, tags=["Operations"])


@dataclass(frozen=True)
class _Scrape:
    store: Store
    model_broken: bool

    def collect(self) -> Iterator[Metric]:
        several_workers = "PROMETHEUS_MULTIPROC_DIR" in os.environ
        yield from (MultiProcessCollector(None) if several_workers else REGISTRY).collect()
        yield GaugeMetricFamily("transrec_model_broken", "Whether the live model failed to load.", self.model_broken)
        try:
            stored = list(self._stored())
        except Unavailable:
            stored = []
        yield GaugeMetricFamily("transrec_database_up", "Whether the database answers.", bool(stored))
        yield from stored

    def _stored(self) -> Iterator[Metric]:
        arrived = self.store.events.last_arrival()
        jobs = GaugeMetricFamily("transrec_jobs", "Training jobs, by state.", labels=["state"])
        for state, count in self.store.jobs.counts().items():
            jobs.add_metric([state], count)
        yield jobs
        if live := self.store.models.live():
            yield GaugeMetricFamily("transrec_model_id", "The live model.", live.id)
            age = time.time() - live.created_at.timestamp()
            yield GaugeMetricFamily("transrec_model_age_seconds", "The live model's age.", age)
            arrived -= live.watermark
        yield GaugeMetricFamily("transrec_events_untrained", "Events that the live model has not seen.", arrived)


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(store: StoreDep, recommender: RecommenderDep) -> Response:
    """Prometheus text, summed over this replica's workers."""
    scrape = _Scrape(store, recommender.model_error is not None)
    return Response(generate_latest(scrape), media_type=CONTENT_TYPE_PLAIN_0_0_4)
