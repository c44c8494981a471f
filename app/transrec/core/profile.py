"""All that a scorer may know of one request."""

from dataclasses import dataclass, field

from transrec.core.attributes import Attributes, Context
from transrec.core.history import History
from transrec.core.ids import UNKNOWN
from transrec.core.trends import Trends


@dataclass(slots=True)
class Profile:
    """The same profile always gives the same scores, which is what makes lists safe to cache and to page."""

    history: History  # only of items that the model has a row for
    trends: Trends  # as of the request; may hold rows beyond the model's, for newer items
    away: int = 0  # the step of the pause since the last event
    context: Context = field(default_factory=dict)
    row: int = UNKNOWN  # the user's row, for a model that is keyed by user
    attributes: Attributes = field(default_factory=dict)  # the user's own
