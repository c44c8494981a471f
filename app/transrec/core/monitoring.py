"""The Prometheus series that the service counts as it goes. Every label has a fixed set of values."""

from prometheus_client import Counter, Histogram

REQUEST_SECONDS = Histogram(
    "transrec_request_seconds",
    "Time taken to answer, by route and status.",
    ["route", "status"],
    buckets=(0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5),
)

_lists = Counter("transrec_lists", "Lists served, by source. The share of `popular` is the fallback share.", ["source"])
LISTS = {source: _lists.labels(source) for source in ("personal", "popular")}

_cache = Counter("transrec_cache_lookups", "Cache look-ups, by result.", ["result"])
CACHE_HITS, CACHE_MISSES, CACHE_ERRORS = map(_cache.labels, ("hit", "miss", "error"))

_events = Counter("transrec_events", "Events posted, by outcome.", ["outcome"])
EVENTS_ADDED, EVENTS_DUPLICATE = map(_events.labels, ("added", "duplicate"))
