"""The ways to put the catalogue in order. Each scores any item, and can say where its best are to be found."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import log
from typing import Any

import numpy as np

from transrec.core.arrays import Floats, Rows
from transrec.core.profile import Profile
from transrec.serving.filters import Boost, Condition, combine
from transrec.serving.scorers.base import Scorer
from transrec.serving.selection import NO_ROWS, Scope
from transrec.serving.view import View

_GROUP_SCORES_AT_MOST = 1_000_000
_SCANNED_FOR_NEWCOMERS, _SUGGESTED_FOR_EACH = 10_000, 20


class Taste(ABC):
    log_odds = True
    personal = True

    @abstractmethod
    def scores(self, rows: Rows) -> Floats: ...

    def candidates(self, scope: Scope, banned: Rows, count: int) -> Rows | None:
        """Rows that hold the best `count` of the scope, among any others. None where every item should be scored."""
        return None

    def related(self, best: Rows) -> Rows:
        """More candidates, given the best so far."""
        return NO_ROWS


class Popular(Taste):
    def __init__(self, view: View, personal: bool = False) -> None:
        self._view = view
        self.personal = personal

    def scores(self, rows: Rows) -> Floats:
        return self._view.model.popular.score(self._view.trends, rows)

    def candidates(self, scope: Scope, banned: Rows, count: int) -> Rows | None:
        rows = scope.admit(self._view.bestsellers, banned)
        return rows[: count + 1] if len(rows) > count else None


class Personal(Taste):
    def __init__(self, view: View, scorer: Scorer[Any], profile: Profile) -> None:
        self._view = view
        self.scorer = scorer
        self.profile = profile
        self.query = scorer.encode(profile)
        self.log_odds = scorer.log_odds

    def scores(self, rows: Rows) -> Floats:
        cold = self._view.cold.among(rows)
        if not len(cold):
            return self._trained_scores(rows)
        loan = self._view.cold.loan(rows, cold)
        scores = self._trained_scores(loan.trained)
        return loan.settle(scores, self._popularity(loan.rows), self._view.trends.levels)

    def candidates(self, scope: Scope, banned: Rows, count: int) -> Rows | None:
        prefilter, scorer = self._view.prefilter, self.scorer
        if scorer is self._view.model.audiences and scope.count > _SCANNED_FOR_NEWCOMERS:
            suggested = scope.admit(np.concatenate((scorer.suggest(self.query, count), self._view.rising)), banned)
            return suggested if len(suggested) > _SUGGESTED_FOR_EACH * count else None
        if prefilter is None or scorer is not self._view.model.scorer:
            return None
        depth = prefilter.depth(count)
        if not prefilter.pays(scope, depth):
            return None
        nearest = prefilter.nearest(scorer.probe(self.query), scope, banned, depth, True)
        if nearest is None:
            return None
        suggested = scorer.suggest(self.query, depth * len(scope.mask) // scope.count + len(banned))
        return np.concatenate((nearest, suggested, self._view.rising), dtype=np.int32)

    def related(self, best: Rows) -> Rows:
        return self._view.cold.followers(best)

    def affinities(self, rows: Rows) -> Floats:
        """The scores of trained items, less what they owe to popularity."""
        return self._trained_scores(rows) - self._popularity(rows)

    def _trained_scores(self, rows: Rows) -> Floats:
        return self.scorer.score(self.query, rows)

    def _popularity(self, rows: Rows) -> Floats:
        return self.scorer.popularity(self.query, rows)


class Group(Taste):
    def __init__(self, members: Sequence[Taste], least_misery: bool = False) -> None:
        self.members = members
        self.log_odds = members[0].log_odds
        self._least_misery = least_misery

    def scores(self, rows: Rows) -> Floats:
        first, *others = self.members
        scores = first.scores(rows)
        for member in others:
            (np.minimum if self._least_misery else np.add)(scores, member.scores(rows), out=scores)
        return scores if self._least_misery else scores / len(self.members)

    def candidates(self, scope: Scope, banned: Rows, count: int) -> Rows | None:
        if len(self.members) * scope.count <= _GROUP_SCORES_AT_MOST:
            return None
        # What suits everyone is often nobody's favourite.
        found = [member.candidates(scope, banned, 10 * count) for member in self.members]
        some = [rows for rows in found if rows is not None]
        return np.concatenate(some) if len(some) == len(found) else None


class Boosted(Taste):
    def __init__(self, taste: Taste, boosts: Sequence[Boost], view: View, condition: Condition | None) -> None:
        self._taste = taste
        self.personal = taste.personal
        self._factors = [(boost.factor, view.catalogue.meeting(boost.condition, "boost").mask) for boost in boosts]
        self._favoured: Scope | None = None
        if len(boosts) == 1:  # Under several, the best items may lead under none alone, so every item is scored.
            factor, boosted = boosts[0]
            lifted = boosted if factor > 1 else combine("not", boosted)
            self._favoured = view.catalogue.meeting(combine("and", condition, lifted) if condition else lifted, "boost")

    def scores(self, rows: Rows) -> Floats:
        scores = self._taste.scores(rows)
        for factor, mask in self._factors:
            boosted = mask.take(rows)
            if self._taste.log_odds:
                scores[boosted] += log(factor)
            else:
                scores[boosted] *= np.float32(factor) ** np.sign(scores[boosted])
        return scores

    def candidates(self, scope: Scope, banned: Rows, count: int) -> Rows | None:
        if self._favoured is None or (plain := self._taste.candidates(scope, banned, count)) is None:
            return None
        favoured = self._taste.candidates(self._favoured, banned, count)
        return np.concatenate((plain, self._favoured.rows if favoured is None else favoured))

    def related(self, best: Rows) -> Rows:
        return self._taste.related(best)
