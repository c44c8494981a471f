"""Some events, each with the attention and the relation vector that a model gives it."""

from dataclasses import dataclass

import numpy as np

from transrec.core.arrays import Floats, Rows
from transrec.core.interactions import Interactions
from transrec.core.profile import Profile
from transrec.core.trends import Trends
from transrec.serving.scorers.base import Scorer


@dataclass(frozen=True)
class Sample:
    log: Interactions  # of the sampled events alone
    attention: Floats  # (events, slots), float64
    relations: Floats  # (events, width), float64


def observe(scorer: Scorer, log: Interactions, trends: Trends, events: Rows) -> Sample | None:
    """Score each event's item from the user's history before it. None for a scorer without attention."""
    events, translations = np.sort(events), []
    for event in events.tolist():
        user = int(log.users[event])
        history = log.history(user, event)
        profile = Profile(history, trends, history.away(log.times[event]), log.context_sets[log.contexts[event]], user)
        translation = scorer.translation(scorer.encode(profile), int(log.items[event]))
        if translation is None:
            return None
        translations.append(translation)
    if not translations:
        return None
    attention = np.array([translation.attention for translation in translations], np.float64)
    return Sample(log[events], attention, np.array([translation.r for translation in translations], np.float64))
