"""A model's trends at any point of the log since it was trained. Every replica comes to the same figures."""

from threading import Lock

from cachetools import LRUCache

from transrec.core.trends import Trends
from transrec.serving.model import Model
from transrec.store.events import Events

_POINTS_KEPT = 16
_ROWS_KEPT = 2_000_000


class TrendLine:
    def __init__(self, model: Model, events: Events) -> None:
        self._start = (model.watermark, model.trends)
        self._events = events
        self._points: LRUCache[int, Trends] = LRUCache(_ROWS_KEPT, _rows_charged)
        self._lock = Lock()

    def at(self, arrival: int, room: int = 0) -> Trends:
        """The trends with the events up to that one counted. Blocks while it reads those that it lacks.

        Any that it makes have room for that many items.
        """
        with self._lock:
            earlier = max((point for point in self._points if point <= arrival), default=None)
            reached, trends = self._start if earlier is None else (earlier, self._points[earlier])
        while reached < arrival:
            events, until = self._events.after(reached, min(arrival - reached, 1_000_000))
            if until == reached:
                break
            reached, trends = until, trends.after(events.items, events.times, events.interest, room)
        with self._lock:
            self._points[reached] = trends
        return trends


def _rows_charged(trends: Trends) -> int:
    return min(max(len(trends.counts), _ROWS_KEPT // _POINTS_KEPT), _ROWS_KEPT // 2)
