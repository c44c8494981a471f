"""From what is known of a user to the taste that serves them."""

import numpy as np

from transrec.core.attributes import Context
from transrec.core.history import History
from transrec.core.ids import UNKNOWN
from transrec.core.profile import Profile
from transrec.serving.scorers.audience import AudienceScorer
from transrec.serving.tastes import Personal, Popular, Taste
from transrec.serving.users import User
from transrec.serving.view import View


def profile_of(view: View, user: User | None, history: History, at: float, context: Context) -> Profile:
    """The history is given apart from the user, as it may be cut short by a cursor or lengthened by a cart."""
    row = UNKNOWN
    if user and user.stored.since <= view.model.watermark:
        row = view.model.user_ids.row_of.get(user.stored.user_id, UNKNOWN)
    return Profile(view.cold.readable(history), view.trends, history.away(at), context, row)


def taste_of(view: View, user: User | None, history: History, at: float, context: Context) -> Taste:
    """By their events if the model can read any, else by their attributes, else what is popular."""
    profile, audiences = profile_of(view, user, history, at, context), view.model.audiences
    if len(profile.history):
        return Personal(view, view.model.scorer, profile) if view.learned else Popular(view, personal=True)
    if user and isinstance(audiences, AudienceScorer) and audiences.segments_of(attributes := user.stored.attributes):
        profile.attributes = attributes
        return Personal(view, audiences, profile)
    return Popular(view)


def joined(first: History, second: History) -> History:
    columns = (np.concatenate((getattr(first, name), getattr(second, name))) for name in History.__slots__)
    return History(*columns)
