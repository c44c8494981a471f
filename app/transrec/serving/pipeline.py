"""The one path of every list: history, candidates, exact scores, rules, page."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import orjson

from transrec.core.arrays import Floats, Rows
from transrec.core.history import History
from transrec.core.interest import Interest
from transrec.core.lockstep import Steps, alone
from transrec.serving.alike import Alike
from transrec.serving.arranging import assort, best_of_each_kind, diversify
from transrec.serving.cursors import Cursor
from transrec.serving.filters import parse_boost, parse_filter
from transrec.serving.profiles import joined, taste_of
from transrec.serving.requests import ListedItem, ListOptions, Subject
from transrec.serving.selection import NO_ROWS, best
from transrec.serving.tastes import Boosted, Group, Popular, Taste
from transrec.serving.users import User
from transrec.serving.view import View

_POOL_FOR_EACH_PICK = 10
_SMALLEST_POOL, _LARGEST_POOL = 100, 3_000


def first_place(view: View, users: Sequence[User], at: float) -> Cursor:
    newest = max([user.last_arrival for user in users], default=0)
    return Cursor(view.model_id, at, view.arrival, newest, len(view.catalogue))


def list_key(subject: Subject, options: ListOptions) -> bytes:
    return orjson.dumps(tuple(subject)) + options.ranking_key


class Choice(NamedTuple):
    rows: Rows
    scores: Floats
    source: str
    following: Cursor | None


class Listing:
    """The making of one page, in steps. `users` are those of the subject's whom the store knows."""

    def __init__(
        self, view: View, subject: Subject, users: Sequence[User], options: ListOptions, place: Cursor
    ) -> None:
        self._view, self._subject, self._users, self._options, self._place = view, subject, users, options, place
        catalogue = view.catalogue
        self._named = catalogue.rows(subject.items) if subject.items else NO_ROWS
        self._condition = parse_filter(options.filter) if options.filter else None
        self._scope = catalogue.meeting(self._condition, "filter") if self._condition else catalogue.eligible
        self._banned = self._find_banned()
        # Where the cursor has no room to name the items served, a page must be exactly the next of the ranking.
        self._bounded = not place.has_room_for(options.n)
        self._beyond: Cursor | None = None
        self._members: list[Taste] = []

    def page(self) -> Steps[dict[str, Any]]:
        """A Page, but for what differs with each showing."""
        rows, scores, source, following = yield from self.choose()
        yield
        return {
            "model": self._view.model_name,
            "source": source,
            "items": self._listed(rows, scores),
            "next_cursor": following and following.encode(list_key(self._subject, self._options)),
        }

    def choose(self) -> Steps[Choice]:
        n, place, members = self._options.n, self._place, self.members()
        self._members = []  # a taste can be large, and an export keeps many listings
        yield
        taste = members[0] if len(members) == 1 else Group(members, self._subject.kind == "least_misery")
        taste = self._boosted(taste)
        arranged = self._options.diversity or self._subject.kind == "assortment"
        count = n
        if arranged and not self._bounded:
            count = min(max(_POOL_FOR_EACH_PICK * n, _SMALLEST_POOL), _LARGEST_POOL)
        ranked, scores = yield from self._rank(taste, count)
        rows, listed_scores = ranked[:count], scores[:count]
        if arranged:
            rows, listed_scores = self._arrange(taste, members, rows, listed_scores)
        following = place.after(rows) if len(ranked) > n and not self._bounded else self._beyond
        return Choice(
            rows, listed_scores, "personal" if taste.personal and self._view.model_id else "popular", following
        )

    def members(self) -> list[Taste]:
        """A taste for each user or item that the list should suit."""
        self._members = self._members or self._find_members()
        return self._members

    def _find_members(self) -> list[Taste]:
        view, subject, named = self._view, self._subject, self._named
        at, context, pin = self._place.at, self._options.context, self._place.history_arrival
        if subject.kind == "alike":
            return [Alike(view, named[0])]
        if subject.kind == "together" or (subject.kind == "assortment" and subject.items):
            tastes = [taste_of(view, None, History.of([row], at), at, context) for row in named.tolist()]
        elif subject.items:
            user, session = next(iter(self._users), None), History.of(named, at)
            tastes = [taste_of(view, user, joined(user.history_until(pin), session) if user else session, at, context)]
        else:
            tastes = [taste_of(view, user, user.history_until(pin), at, context) for user in self._users]
        return [taste for taste in tastes if taste.personal] or [Popular(view)]

    def _boosted(self, taste: Taste) -> Taste:
        if not self._options.boost:
            return taste
        return Boosted(taste, list(map(parse_boost, self._options.boost)), self._view, self._condition)

    def _find_banned(self) -> Rows:
        options, place, catalogue = self._options, self._place, self._view.catalogue
        if options.include_seen:
            banned = [user.history.items[user.history.interest == Interest.NONE] for user in self._users]
        else:
            banned = [user.seen(place.at) for user in self._users]
        is_session = self._subject.kind in ("average", "least_misery")
        if len(self._named) and not (options.include_seen and is_session):
            banned.append(self._named)
        if options.exclude:
            banned.append(catalogue.rows(options.exclude))
        if len(place.served):
            banned.append(place.served)
        if place.size < len(catalogue):
            banned.append(np.arange(place.size, len(catalogue), dtype=np.int32))
        return banned[0] if len(banned) == 1 else np.concatenate([NO_ROWS, *banned])

    def _rank(self, taste: Taste, count: int) -> Steps[tuple[Rows, Floats]]:
        """The best items in order: one more than `count` where there is one, which shows that a page follows."""
        scope, banned = self._scope, self._banned
        if self._subject.candidates is not None:
            return self._rank_exactly(taste, self._view.catalogue.rows(self._subject.candidates), count)
        passed = len(self._place.served) + len(self._options.exclude)  # often the best, so the list lies deeper
        found = None if self._bounded else taste.candidates(scope, banned, count + passed)
        yield
        if found is None or len(found := scope.admit(found, banned)) <= count:
            return self._rank_exactly(taste, scope.rows, count)
        scores = taste.scores(found)
        yield
        rows, scores = best(found, scores, count + 1)
        if len(related := taste.related(rows)) and len(more := scope.admit(related, np.concatenate((banned, found)))):
            return best(np.concatenate((rows, more)), np.concatenate((scores, taste.scores(more))), count + 1)
        return rows, scores

    def _rank_exactly(self, taste: Taste, rows: Rows, count: int) -> tuple[Rows, Floats]:
        rows = self._scope.admit(rows, self._banned)
        if not self._bounded:
            return best(rows, taste.scores(rows), count + 1)
        # A score's last bit can depend on the rows scored with it, and the bound needs the same on every page.
        scores = taste.scores(np.arange(self._place.size, dtype=np.int32))
        passed = self._place.passed(scores)
        rows = rows[~passed[rows]]
        ranked, high = best(rows, scores[rows], count + 1)
        if len(ranked) > count:
            waiting = self._scope.admit(rows, ranked[:count])
            self._beyond = self._place.beyond(scores, passed, waiting, int(ranked[count]))
        return ranked, high

    def _arrange(self, taste: Taste, members: list[Taste], pool: Rows, scores: Floats) -> tuple[Rows, Floats]:
        view, n, diversity, one_per = self._view, self._options.n, self._options.diversity, self._subject.one_per
        if self._subject.kind != "assortment":
            return diversify(view, pool, scores, n, diversity)
        members = [self._boosted(member) for member in members]
        if not self._bounded:
            each = max(2, 2 * n // len(members))
            pools = [pool, *(alone(self._rank(member, each))[0] for member in members)]
            if one_per:
                rows = self._scope.admit(self._scope.rows, self._banned)
                pools.append(best_of_each_kind(view, one_per, rows, taste.scores(rows), n + len(self._named)))
            pool = self._scope.admit(np.concatenate(pools), self._banned)
        return assort(view, pool, [member.scores(pool) for member in members], n, diversity, one_per, self._named)

    def _listed(self, rows: Rows, scores: Floats) -> list[ListedItem]:
        catalogue, ids = self._view.catalogue, self._view.catalogue.ids
        pairs = zip(rows.tolist(), scores.tolist(), strict=True)
        if self._options.include_attributes:
            return [{"item_id": ids[row], "score": s, "attributes": catalogue.attributes.of(row)} for row, s in pairs]
        return [{"item_id": ids[row], "score": score} for row, score in pairs]


def warm_up(view: View) -> None:
    """Make a list of each kind, so that a model that cannot fails now, and no request waits for Numba."""
    view.model.user_ids.row_of.get("")
    item_ids = tuple(view.catalogue.ids[row] for row in view.bestsellers[:1])
    for subject in (Subject(), Subject(items=item_ids), *([Subject("alike", items=item_ids)] if item_ids else [])):
        alone(Listing(view, subject, [], ListOptions(), first_place(view, [], 0)).page())
    nothing = np.empty(0, np.float32)
    view.cold.loan(NO_ROWS, view.cold.among(NO_ROWS)).settle(nothing, nothing, view.trends.levels)
