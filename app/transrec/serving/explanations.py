"""Why an item has the score that a list gives it."""

from dataclasses import replace
from typing import Annotated, NotRequired

import numpy as np
from pydantic import Field
from typing_extensions import TypedDict

from transrec.core.arrays import Rows
from transrec.core.history import History
from transrec.core.profile import Profile
from transrec.serving.filters import parse_boost
from transrec.serving.profiles import joined, taste_of
from transrec.serving.requests import ExplainOptions
from transrec.serving.selection import best
from transrec.serving.tastes import Boosted, Personal
from transrec.serving.users import User
from transrec.serving.view import View

_MOST_RELATED, _NEWEST = 3, 2
_EVENTS_CONSIDERED = 500


class Cause(TypedDict):
    item_id: str
    effect: Annotated[float, Field(description="How much lower the score would be without this item's events.")]


class Explanation(TypedDict):
    user_id: str | None
    item_id: str
    model: str | None
    score: float
    parts: Annotated[dict[str, float], Field(description="They add up to the score.")]
    distance: Annotated[float | None, Field(description="‖p + r − q‖². Null for a model without attention.")]
    attention: Annotated[list[float] | None, Field(description="The weight on each memory slot. They sum to 1.")]
    because: list[Cause]
    p: NotRequired[list[float] | None]
    r: NotRequired[list[float] | None]
    q: NotRequired[list[float] | None]


def explain(view: View, user: User | None, asked: ExplainOptions) -> Explanation:
    row, at = view.catalogue.row_of[asked.item_id], asked.time()
    item, session = np.array([row], np.int32), History.of(view.catalogue.rows(asked.history), at)
    history = joined(user.history, session) if user else session
    taste = taste_of(view, user, history, at, asked.context)
    score = float(taste.scores(item)[0])
    parts, translation, because = {"popularity": score}, None, []
    if isinstance(taste, Personal):
        if len(view.cold.among(item)):
            popularity = float(taste.scorer.popularity(taste.query, item)[0])
            parts = {"similar_items": score - popularity, "popularity": popularity}
        else:
            parts, translation = taste.scorer.parts(taste.query, row), taste.scorer.translation(taste.query, row)
        because = _causes(view, taste, history, item, score)
    if asked.boost:
        boosted = float(Boosted(taste, list(map(parse_boost, asked.boost)), view, None).scores(item)[0])
        score, parts = boosted, parts | {"boost": boosted - score}
    explanation: Explanation = {
        "user_id": asked.user_id,
        "item_id": asked.item_id,
        "model": view.model_name,
        "score": score,
        "parts": parts,
        "distance": translation.distance if translation else None,
        "attention": translation.attention.tolist() if translation else None,
        "because": because,
    }
    if asked.vectors:
        for name in ("p", "r", "q"):
            explanation[name] = getattr(translation, name).tolist() if translation else None  # type: ignore[literal-required]
    return explanation


def _causes(view: View, taste: Personal, history: History, item: Rows, score: float) -> list[Cause]:
    """The true change in the score without each of a few history items. The time away stays as it is."""
    readable = history.items[view.cold.stand_ins(history.items) >= 0]
    causes: list[Cause] = []
    for row in _shortlist(view, taste, readable[-_EVENTS_CONSIDERED:], item):
        without = replace(taste.profile, history=taste.profile.history[readable != row])
        effect = score - float(Personal(view, taste.scorer, without).scores(item)[0])
        if effect > 0 and row < len(view.catalogue):
            causes.append({"item_id": view.catalogue.ids[row], "effect": effect})
    return sorted(causes, key=lambda cause: -cause["effect"])


def _shortlist(view: View, taste: Personal, past: Rows, item: Rows) -> list[int]:
    """The newest items of the history, and those that the explained item would itself lead to."""
    newest_first = list(dict.fromkeys(past[::-1].tolist()))
    stand_in = view.cold.stand_ins(item)
    if len(newest_first) <= _NEWEST + _MOST_RELATED or stand_in[0] < 0:
        return newest_first[: _NEWEST + _MOST_RELATED]
    older = np.array(newest_first[_NEWEST:], np.int32)
    in_reverse = Personal(view, taste.scorer, Profile(History.of(stand_in), view.trends))
    related, _ = best(older, in_reverse.affinities(view.cold.stand_ins(older)), _MOST_RELATED)
    return newest_first[:_NEWEST] + related.tolist()
