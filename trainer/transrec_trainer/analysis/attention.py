"""The paper's heat maps: mean attention by rating and by time."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import numpy as np

from transrec.core.analysis import AttentionGroup, AttentionMap
from transrec.core.arrays import Floats
from transrec_trainer.analysis.sample import Sample

BINS = 10


def by_rating(sample: Sample) -> AttentionMap:
    return _grouped("rating", sample.log.ratings, sample.attention, lambda rating: f"{rating:g}")


def by_time(sample: Sample) -> AttentionMap:
    return _grouped("time", sample.log.times, sample.attention, _iso_time)


def _grouped(by: str, values: Floats, attention: Floats, label: Callable[[float], str]) -> AttentionMap:
    """A group for each value or, where there are too many, for each of ten equally full bins."""
    known = ~np.isnan(values)
    starts = np.unique(values[known])
    if len(starts) > BINS:
        starts = np.unique(np.quantile(values[known], np.arange(BINS) / BINS, method="higher"))
    places = starts.searchsorted(values, "right") - 1
    groups = []
    for place, start in enumerate(starts.tolist()):
        members = attention[known & (places == place)]
        groups.append(AttentionGroup(label=label(start), events=len(members), attention=members.mean(0).tolist()))
    return AttentionMap(by=by, overall=attention.mean(0).tolist(), groups=groups)


def _iso_time(seconds: float) -> str:
    return (datetime.fromtimestamp(0, UTC) + timedelta(seconds=seconds)).isoformat(timespec="seconds")
