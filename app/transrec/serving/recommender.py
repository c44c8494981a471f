"""The service: lists, explanations and ratings, for the API and the command line."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import ExitStack
from os import urandom
from typing import Any, Self, cast

import orjson
from threadpoolctl import threadpool_limits

from transrec.core.batching import Batcher
from transrec.core.errors import Conflict, NotFound
from transrec.core.lockstep import Lockstep, alone
from transrec.core.monitoring import LISTS
from transrec.core.settings import Settings
from transrec.serving.cursors import Cursor
from transrec.serving.experiments import Assignment
from transrec.serving.explanations import Explanation, explain
from transrec.serving.live import Live
from transrec.serving.pipeline import Listing, first_place, list_key
from transrec.serving.profiles import profile_of
from transrec.serving.requests import ExplainOptions, ListOptions, Page, Subject
from transrec.serving.scorers.ratings import RatingScorer
from transrec.serving.tastes import Personal
from transrec.serving.users import User, Users
from transrec.serving.view import View
from transrec.store.cache import Cache
from transrec.store.store import Store

_LARGE_CATALOGUE = 50_000
_LONG_LIST = 100
_LONG_HISTORY = 5_000
_QUIET_SECONDS = 60
_FEW_EVENTS = 1_000


class Recommender:
    """Loads the live model when it is built. As an async context, it follows the store from then on."""

    def __init__(self, settings: Settings, store: Store) -> None:
        self._store = store
        self._cache = Cache(settings)
        self._users = Users(store)
        self._live = Live(settings, store)
        self._catching_up = Batcher(self._catch_up)
        self._lockstep = Lockstep()
        self._running = ExitStack()

    async def __aenter__(self) -> Self:
        self._running.enter_context(threadpool_limits(1))  # a request is too small to share among threads
        self._running.enter_context(self._live.following())
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._cache.close()
        await asyncio.to_thread(self._running.close)

    @property
    def model_id(self) -> int | None:
        return self._live.model_id

    @property
    def model_error(self) -> str | None:
        """Why the live model is not the one that serves."""
        return self._live.model_error

    def notice_change(self) -> None:
        """Items were written. This process's next list reflects that at once, and not only within a second.

        Not so in a large catalogue, where every list would stand still while the change is taken in.
        """
        if len(self._live.views[self._live.model_id].catalogue) <= _LARGE_CATALOGUE:
            self._live.notice_change()

    async def recommend(self, subject: Subject, options: ListOptions) -> Page:
        if len(subject.users) == 1:
            user = await self._users.get(subject.users[0])
            users = [user] if user else []
        else:
            found = await self._users.read(subject.users)
            users = [found[user_id] for user_id in subject.users if user_id in found]
        account = assignment = None
        if len(subject.users) == 1 and subject.kind != "assortment":
            account = users[0].stored.user_id if users else subject.users[0]
            assignment = self._live.splitter.assign(account)
        view = await self._view(assignment, users, subject.items[0] if subject.is_item else None)

        if options.cursor:
            place = Cursor.decode(options.cursor, list_key(subject, options))
            page = await asyncio.to_thread(
                lambda: alone(Listing(self._live.pinned(place), subject, users, options, place).page())
            )
        else:
            page = await self._first_page(view, subject, users, options)
        LISTS[page["source"]].inc()
        page = {"recommendation_id": urandom(16).hex(), **page}
        if account and assignment and assignment.model_id in (None, view.model_id):
            page["experiment"] = {"name": assignment.experiment, "arm": assignment.arm, "control": assignment.control}
            shown = [item["item_id"] for item in page["items"]]
            self._live.splitter.record(assignment, account, page["recommendation_id"], shown)
        return cast(Page, page)

    async def explain(self, asked: ExplainOptions) -> Explanation:
        user = await self._known_user(asked.user_id) if asked.user_id else None
        assignment = self._live.splitter.assign(user.stored.user_id) if user else None
        view = await self._view(assignment, [user] if user else [], asked.item_id)
        slow = len(view.catalogue) > _LARGE_CATALOGUE or (user is not None and len(user.history) > _LONG_HISTORY)
        return await asyncio.to_thread(explain, view, user, asked) if slow else explain(view, user, asked)

    async def rate(self, user_id: str, item_id: str) -> tuple[float, str | None]:
        """The rating that the user would give, and the model that says so."""
        user, view = await self._known_user(user_id), await self._view(None, [], item_id)
        scorer = view.model.scorer if isinstance(view.model.scorer, RatingScorer) else view.model.ratings
        if scorer is None:
            raise Conflict("No live model predicts ratings. Import events that have a rating, then train.")
        taste = Personal(view, scorer, profile_of(view, user, user.history, time.time(), {}))
        return float(taste.scores(view.catalogue.rows([item_id]))[0]), view.model_name

    async def _view(self, assignment: Assignment | None, users: Sequence[User], item_id: str | None) -> View:
        """The newest view, which is sure to know of the item."""
        live = self._live
        view = live.views[live.model_id]
        if not live.fresh or view.model_id is None or (item_id and view.catalogue.find(item_id) is None):
            await self._catching_up.get(None)
            view = live.views[live.model_id]
        if item_id and view.catalogue.find(item_id) is None:
            raise NotFound(f"item_id: there is no item {item_id!r}.")
        if assignment and assignment.model_id:
            view = live.views.get(assignment.model_id, view)
        for user in users:
            # Trends age by the newest event, so one that ends a quiet spell moves every score and cannot wait.
            uncounted = user.last_arrival - view.arrival
            if 0 < uncounted <= _FEW_EVENTS and user.history.times[-1] > view.trends.clock + _QUIET_SECONDS:
                await asyncio.to_thread(live.advance, view.model_id, user.last_arrival)
                view = live.views.get(view.model_id, view)
        return view

    async def _catch_up(self, _: list[None]) -> dict[None, None]:
        await asyncio.to_thread(self._live.catch_up)
        return {}

    async def _known_user(self, user_id: str) -> User:
        user = await self._users.get(user_id)
        if user is None:
            raise NotFound(f"user_id: there is no user {user_id!r}.")
        return user

    async def _first_page(
        self, view: View, subject: Subject, users: list[User], options: ListOptions
    ) -> dict[str, Any]:
        at = options.time()
        key = None
        if subject.is_item or not (subject.items or subject.candidates):
            # The clock matters only through these. What is seen only shrinks as time passes, so a count tells it.
            states = [(user.stored.version, user.history.away(at), len(user.seen(at))) for user in users]
            key, answer = await self._cache.get(view.digest + options.page_key + orjson.dumps((*subject, states)))
            if answer is not None:
                return orjson.loads(answer)
        place = first_place(view, users, at)
        if _is_slow(view, subject, options):
            page = await asyncio.to_thread(lambda: alone(Listing(view, subject, users, options, place).page()))
        else:
            page = await self._lockstep.run(Listing(view, subject, users, options, place).page())
        if key:
            self._cache.put(key, orjson.dumps(page))
        return page


def _is_slow(view: View, subject: Subject, options: ListOptions) -> bool:
    """Slow work goes to a thread, so that other requests keep flowing. For the rest, the hop would cost as much."""
    if options.n > _LONG_LIST or options.diversity or subject.kind == "assortment" or len(subject.users) > 1:
        return True
    scans = view.prefilter is None or options.filter or options.boost or subject.kind == "alike"
    return bool(scans) and len(view.catalogue) > _LARGE_CATALOGUE
