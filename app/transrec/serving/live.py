"""Follows the store in the background, so that a request finds a finished View and never waits for one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from math import inf
from threading import Event, Lock, Thread
from time import monotonic
from typing import Any

import structlog

from transrec.core.allocator import keep_freed_memory
from transrec.core.errors import BrokenModel, Gone, NotFound, TransrecError
from transrec.core.ids import IdMap
from transrec.core.settings import Settings
from transrec.serving.catalogue import Catalogue
from transrec.serving.cold_start import ColdItems
from transrec.serving.cursors import Cursor
from transrec.serving.experiments import Splitter
from transrec.serving.filters import parse_filter
from transrec.serving.model_files import ModelFiles
from transrec.serving.pipeline import warm_up
from transrec.serving.prefilter import Prefilter
from transrec.serving.renewal import Renewal
from transrec.serving.trend_line import TrendLine
from transrec.serving.view import NO_MODEL, ItemSpace, View
from transrec.store.store import Store

POLL_SECONDS = 0.25
FRESH_SECONDS = 0.9
"""A list may rest on a reading of the catalogue that began this long ago, and no longer."""
RETRY_SECONDS = 3
SPARE_SECONDS = 60
"""How long a model that is out of use stays loaded for the cursors that name it."""
_SPARE_MODELS = 2
_QUICKLY_COMPARED = 20_000
"""With up to this many attribute values in the catalogue, a request can wait for all items to be compared."""
_ITEMS_A_SECOND, _LONGEST_TREND_PAUSE = 50_000, 30
"""New trends take a pass over all items, which at this pace fills under a hundredth of the time."""
_LONGEST_STEP_SECONDS = 10

log = structlog.get_logger()


class Live:
    def __init__(self, settings: Settings, store: Store) -> None:
        """Blocks until it can serve: with the live model, or else the newest before it that loads."""
        keep_freed_memory(2**24, in_blocks_of=2**23)  # the scratch arrays of the lists that are made together
        self._store, self._files = store, ModelFiles(settings)
        self._setup = f"{version('transrec')} {settings.filter} {sorted(settings.event_types.items())}"
        self.splitter = Splitter(store)
        self.model_id: int | None = None
        self.model_error: str | None = None
        self.views: dict[int | None, View] = {}  # replaced, never changed in place
        self._used_at: dict[int | None, float] = {}
        self._failures: dict[int, tuple[float, str]] = {}
        self._swapping, self._reading_items, self._amending, self._loading = Lock(), Lock(), Lock(), Lock()
        self._items_read_at = self._items_changed_at = self._trends_due = -inf
        self._overwhelmed, self._last_arrival, self._counted, self._counted_at = False, -1, 0, -inf

        self._catalogue = Catalogue(parse_filter(settings.filter, "TRANSREC_FILTER") if settings.filter else None)
        self.follow_items()
        if self._catalogue.offered.any() and not self._catalogue.eligible.count:
            log.warning("No item meets TRANSREC_FILTER, so every list is empty. Check its attributes' names and types.")
        self._renewal = Renewal(settings, self._catalogue)
        self.follow_models()
        if self.model_error:
            self.model_id = next((model.id for model in store.models.lineage() if self._try(model.id)), None)
        if self.model_id is None:
            self._load(None)

    @property
    def fresh(self) -> bool:
        return self._items_read_at > max(self._items_changed_at, monotonic() - FRESH_SECONDS)

    def notice_change(self) -> None:
        self._items_changed_at = monotonic()

    def catch_up(self) -> None:
        """Take in every item committed so far and, while no model is live, every event."""
        self.follow_items()
        if self._catalogue.attributes.holders.nnz <= _QUICKLY_COMPARED:
            self._renewal.at_once(self._catalogue)
            self._renew_cold_items()
        if self.model_id is None:
            self.advance(None, self._store.events.last_arrival())

    def advance(self, model_id: int | None, arrival: int) -> None:
        """Count the events up to that one in the model's trends. It blocks."""
        view = self.views.get(model_id)
        if view and arrival > view.arrival:
            self._change(model_id, trends=view.trend_line.at(arrival, len(view.trends.counts)), arrival=arrival)

    def pinned(self, cursor: Cursor) -> View:
        """The view to go on with. It blocks."""
        model_id, arrival = cursor.model_id, cursor.arrival
        if cursor.size > len(self._catalogue):  # it comes from a replica that is a moment ahead
            self.catch_up()
        if cursor.size > len(self._catalogue):
            raise Gone("cursor: it comes from another database. Start again from the first page.")
        try:
            if model_id is not None and model_id != self.model_id:
                self._store.models.get(model_id)
            view = self.views.get(model_id) or self._load(model_id)
        except (NotFound, BrokenModel):
            raise Gone(f"cursor: its model, {model_id}, is gone. Start again from the first page.") from None
        self._used_at[model_id] = monotonic()
        return view if arrival == view.arrival else view.but(trends=view.trend_line.at(arrival), arrival=arrival)

    @contextmanager
    def following(self) -> Iterator[None]:
        """Each job has a thread, so that loading a large model delays no change to an item."""
        self.follow_items()  # a worker may be forked long after this was built
        self.follow_models()
        stop = Event()
        jobs = self.follow_items, partial(self._renew_at_leisure, stop), self._follow_trends, self.follow_models
        pauses = dict.fromkeys(jobs, POLL_SECONDS)
        pauses[self._amend_cold_items] = POLL_SECONDS / 5  # it asks nothing of the database
        threads = [Thread(target=_repeat, args=(job, pause, stop), daemon=True) for job, pause in pauses.items()]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join()
            self.splitter.close()

    def follow_items(self) -> None:
        with self._reading_items:
            began = monotonic()
            changes, revision = self._store.items.changed(self._catalogue.revision)
            if changes:
                catalogue = self._catalogue.updated(changes, revision)
                with self._swapping:
                    self._catalogue = catalogue
                    self.views = {key: view.but(catalogue=catalogue).prepared() for key, view in self.views.items()}
            self._items_read_at = began

    def follow_models(self) -> None:
        live_id = self._store.models.live_id()
        if live_id is not None:
            if self._try(live_id):
                self.model_id, self.model_error = live_id, None
            else:
                self.model_error = f"Model {live_id} is live but could not be loaded. {self._failures[live_id][1]}"
        self.splitter.refresh(self._try)
        self._release_spares()

    def _in_use(self) -> set[int | None]:
        return {self.model_id, *self.splitter.model_ids}

    def _release_spares(self) -> None:
        with self._swapping:
            now, in_use = monotonic(), self._in_use()
            self._used_at = used_at = {key: now if key in in_use else self._used_at.get(key, now) for key in self.views}
            spares = sorted(self.views.keys() - in_use, key=used_at.__getitem__)[-_SPARE_MODELS:]
            wanted = in_use | {key for key in spares if now - used_at[key] < SPARE_SECONDS}
            self.views = {key: view for key, view in self.views.items() if key in wanted}

    def _try(self, model_id: int) -> bool:
        """Whether the model is loaded by now. One that failed is tried again after a while."""
        if model_id in self.views:
            return True
        retry_at, earlier = self._failures.get(model_id, (-inf, None))
        if monotonic() < retry_at:
            return False
        try:
            self._load(model_id)
        except Exception as error:  # whatever is wrong with a model, the one before it goes on serving
            cause = str(error) if isinstance(error, TransrecError) else f"It fails with {error!r}. Train again."
            self._failures[model_id] = (monotonic() + RETRY_SECONDS, cause)
            if cause != earlier:
                log.error("A model could not be loaded", model=model_id, error=cause)
            return False
        self._failures.pop(model_id, None)
        return True

    def _load(self, model_id: int | None) -> View:
        with self._loading:
            if view := self.views.get(model_id):
                return view
            folder = "" if model_id is None else self._store.models.get(model_id).folder
            model = self._files.load(folder) if folder else NO_MODEL
            self.follow_items()
            ids, known = self._catalogue.ids, model.item_ids.ids
            if list(known) != ids[: len(known)]:
                raise BrokenModel("It was trained on another database's items. Train again.")
            model = replace(model, item_ids=IdMap(ids))  # one copy of the ids is enough
            cold = self._renewal.cold_items(model, folder, self._catalogue)
            catalogue = self._catalogue
            vectors, line = model.scorer.item_vectors(), TrendLine(model, self._store.events)
            view = View(
                model_id=model_id,
                model=model,
                folder=folder,
                setup=self._setup,
                prefilter=Prefilter(model.index) if model.index else None,
                space=None if vectors is None else ItemSpace(vectors),
                trend_line=line,
                catalogue=catalogue,
                cold=self._up_to_date(cold, catalogue),
                arrival=(arrival := self._store.events.last_arrival()),
                trends=line.at(arrival),
            ).but()
            warm_up(view)
            with self._swapping:
                view = view.but(catalogue=self._catalogue).prepared()
                self.views = self.views | {model_id: view}
            return view

    def _change(self, model_id: int | None, **changes: Any) -> None:
        with self._swapping:
            view = self.views.get(model_id)
            if view and changes.get("arrival", inf) > view.arrival:
                self.views = self.views | {model_id: view.but(**changes).prepared()}

    def _amend_cold_items(self) -> None:
        with self._amending:
            catalogue = self._catalogue
            for model_id, view in self.views.items():
                if (cold := view.cold.amended(catalogue)) is not view.cold:
                    self._change(model_id, cold=cold)
                self._overwhelmed = cold.rough or cold.likeness.attributes_digest != catalogue.attributes_digest

    def _up_to_date(self, fresh: ColdItems, catalogue: Catalogue) -> ColdItems:
        """What was taken in a little at a time must not be dropped for being too much at once."""
        return fresh.amended(catalogue, max((len(view.likeness.amendments) for view in self.views.values()), default=0))

    def _renew_cold_items(self) -> None:
        """Bring each view to the newest descriptions. Edits are taken in meanwhile."""
        catalogue, whole = self._catalogue, self._renewal.descriptions
        for model_id, view in self.views.items():
            undone = whole.digest == catalogue.attributes_digest != view.likeness.digest
            if undone or view.likeness.whole.digest != whole.digest:
                cold = self._renewal.cold_items(view.model, view.folder, catalogue)
                with self._amending:
                    self._change(model_id, cold=self._up_to_date(cold, self._catalogue))

    def _renew_at_leisure(self, stop: Event) -> None:
        if self._renewal.descriptions.digest != self._catalogue.attributes_digest:
            folders = [view.folder for view in self.views.values() if view.folder]
            self._renewal.at_leisure(self._newest_catalogue, folders, lambda: self._overwhelmed, stop)
        self._renew_cold_items()

    def _newest_catalogue(self) -> Catalogue:
        self.follow_items()
        return self._catalogue

    def _follow_trends(self) -> None:
        if monotonic() < self._trends_due:
            return
        self._trends_due = monotonic() + min(len(self._catalogue) / _ITEMS_A_SECOND, _LONGEST_TREND_PAUSE)
        arrival = self._store.events.last_arrival()
        # While events pour in, replicas count them in the same steps, so that they can share cached lists.
        pouring = arrival != self._last_arrival and monotonic() < self._counted_at + _LONGEST_STEP_SECONDS
        step = 2 ** (arrival // 10_000).bit_length() if pouring else 1
        self._last_arrival = arrival
        if (stepped := arrival - arrival % step) > self._counted:
            self._counted, self._counted_at = stepped, monotonic()
        for model_id in self._in_use():
            self.advance(model_id, stepped)


def _repeat(job: Callable[[], None], pause: float, stop: Event) -> None:
    failing = False
    while not stop.wait(pause):
        try:
            job()
            failing = False
        except Exception as error:
            if not failing:
                log.warning(
                    "Could not follow the store", error=str(error), exc_info=not isinstance(error, TransrecError)
                )
            failing = True
