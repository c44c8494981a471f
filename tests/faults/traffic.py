"""Shoppers who keep a service busy, and check its promises while something breaks."""

import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import httpx
import sqlalchemy as sa

from tests.servers import wait_for
from transrec.store.tables import named_events

SHOPPERS = 3
VISIT = 12
REFUSED = "connection failed"


class Traffic:
    """Each shopper asks for a list and buys its first item, so a stale answer shows in the very next list.

    With several services, each request goes to the next.
    """

    def __init__(self, *services):
        self.services = services
        self.sent, self.acknowledged = {}, set()
        self.lists, self.writes, self.models = Counter(), Counter(), Counter()
        self.slowest_refusal = 0.0
        self._stop = Event()

    def __enter__(self):
        self._pool = ThreadPoolExecutor(SHOPPERS)
        self._shoppers = [self._pool.submit(self._shop) for _ in range(SHOPPERS)]
        try:
            self.flows()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self._stop.set()
        self._pool.shutdown()
        for shopper in self._shoppers:
            shopper.result()

    def sees(self, tally, outcome, more):
        """Wait for that many more of an outcome."""
        goal = tally[outcome] + more
        wait_for(lambda: tally[outcome] >= goal or any(shopper.done() for shopper in self._shoppers))

    def flows(self, more=30):
        self.sees(self.writes, 200, more)
        self.sees(self.lists, 200, 1)

    def check_stored_once(self, store, resend=True):
        """Each acknowledged event is there once. Sending them all again, as a careful client would, doubles none."""

        def stored():
            with store.database.snapshot() as connection:
                return Counter(connection.scalars(sa.select(named_events.c.event_id)))

        assert set(map(stored().get, self.acknowledged)) == {1}
        if resend:
            for start in range(0, len(self.sent), 5000):
                batch = list(self.sent.values())[start : start + 5000]
                self.services[-1].http.post("/events", json=batch).raise_for_status()
            assert set(map(stored().get, self.sent)) == {1}

    def _shop(self):
        while not self._stop.is_set():
            user, bought = uuid.uuid4().hex, set()
            for step in range(VISIT):
                if self._stop.is_set():
                    return
                self._list(step, user, bought)  # the second may come from a cache
                item = self._list(step + 1, user, bought) or f"i{step}"
                event = {"event_id": f"{user}-{step}", "user_id": user, "item_id": item, "type": "purchase"}
                self.sent[event["event_id"]] = event
                if self._call(step + 1, self.writes, "POST", "/events", json=event):
                    self.acknowledged.add(event["event_id"])
                    bought.add(item)

    def _list(self, turn, user, bought):
        if answer := self._call(turn, self.lists, "GET", f"/users/{user}/recommendations?n=5"):
            items = [row["item_id"] for row in answer["items"]]
            assert len(set(items) - bought) == 5, f"{items} after buying {bought}"
            self.models[answer["model"]] += 1
            return items[0]
        return None

    def _call(self, turn, tally, method, path, **body):
        try:
            reply = self.services[turn % len(self.services)].http.request(method, path, **body)
        except httpx.TransportError:
            tally[REFUSED] += 1
            self._stop.wait(0.05)
            return None
        tally[reply.status_code] += 1
        self._stop.wait(0.002)
        if reply.status_code == 200:
            return reply.json()
        assert reply.status_code == 503, reply.text
        assert "Retry-After" in reply.headers
        self.slowest_refusal = max(self.slowest_refusal, reply.elapsed.total_seconds())
        return None
