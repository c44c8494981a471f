"""Learning what users with given attributes like, for those who have no events yet."""

from collections import Counter
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from transrec.core.features import band_edges, terms
from transrec.core.interactions import Interactions
from transrec.core.trends import SPANS, Trends
from transrec.serving.scorers.audience import AudienceScorer
from transrec.serving.scorers.popularity import PopularityScorer

SMALLEST_SEGMENT = 10
"""A term that fewer users have teaches nothing, and could put someone's name or address in the model."""
MOST_SEGMENTS = 300
MOST_ITEMS = 5_000
MOST_USERS = 100_000
RIDGE = 50
"""In users: a segment of this size gets half of the effect that it shows."""
PRIOR_LIKES = 5
QUIET_SHARE = 0.01
"""With this share of the events in the last month, trends and all-time counts have an equal say."""


def fit_audiences(log: Interactions, popular: PopularityScorer, trends: Trends) -> AudienceScorer | None:
    """A ridge regression from a user's segments to the items that they like. None where users have no attributes."""
    users = [user for user in np.flatnonzero(np.diff(log.starts)).tolist() if log.user_attributes[user]][-MOST_USERS:]
    described = [log.user_attributes[user] for user in users]
    edges = band_edges(pair for attributes in described for pair in attributes.items())
    found = [[term for pair in attributes.items() for term in terms(*pair, edges)] for attributes in described]
    sizes = Counter(term for some in found for term in some)
    segments = [term for term, size in sizes.most_common(MOST_SEGMENTS) if SMALLEST_SEGMENT <= size < len(users)]
    if not segments:
        return None
    places = {term: place for place, term in enumerate(segments)}
    entries = np.array([(user, places[term]) for user, some in enumerate(found) for term in some if term in places])
    members = csr_array((np.ones(len(entries)), tuple(entries.T)), (len(users), len(segments)))
    liked = log.matrix[users]
    likes = liked.sum(axis=0)
    rows = np.argsort(-likes, kind="stable")[:MOST_ITEMS].astype(np.int32)

    shares = members.mean(axis=0)
    covariance = (members.T @ members).toarray() - len(users) * np.outer(shares, shares)
    with_likes = (members.T @ liked[:, rows]).toarray() - np.outer(shares, likes[rows])
    effects = np.linalg.solve(covariance + RIDGE * np.eye(len(segments)), with_likes)
    effects *= len(users) / (likes[rows] + PRIOR_LIKES)
    # A band's edge is some user's own number, so only those of attributes in use are kept.
    edges = {name: cuts for name, cuts in edges.items() if any(term.startswith(f"{name}#") for term in segments)}
    base = 1 - shares @ effects
    steady = _steadied(popular, trends)
    return AudienceScorer(steady, edges, segments, rows, base.astype(np.float32), effects.astype(np.float32))


def _steadied(popular: PopularityScorer, trends: Trends) -> PopularityScorer:
    """Newcomers follow the trends. Those of a log that has gone quiet rest on few events, and give way to all time."""
    ever, last_month = trends.counts[:, :2].sum(axis=0)
    trust = last_month / (last_month + QUIET_SHARE * ever)
    return replace(popular, weights=(trust * popular.weights + (1 - trust) * np.isinf(SPANS)).astype(np.float32))
