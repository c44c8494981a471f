"""TransRec's score, with r read from the attentive memory (LRAM).

With a = softmax((p ⊙ q) Kᵀ) and r = a M,

    ½‖p‖² − ½‖p + r − q‖² = p·q − ½‖q‖² + a·(Mq − Mp) − ½ aᵀ(MMᵀ)a,

so no r is formed, and every candidate has its own. The first term is the same for all items.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from transrec.core.arrays import Floats, Rows
from transrec.serving.scorers.base import Scorer, Translation
from transrec.serving.scorers.simd import dot, exp, kernel, seal

BLOCK = 128
"""Candidates scored together: few enough to stay in cache, and for BLAS to use one thread."""
_LINE = 16


@dataclass(frozen=True, eq=False)
class TranslationScorer(Scorer[Floats]):
    """The query is p, float32. A subclass says where it comes from."""

    items: Floats  # q: (items, width), float32
    keys: Floats  # K: (slots, width)
    memory: Floats  # M: (slots, width)

    def __post_init__(self) -> None:
        seal(*vars(self).values())

    @property
    def n_items(self) -> int:
        return len(self.items)

    def score(self, query: Floats, rows: Rows) -> Floats:
        return translation_scores(query, self.items, self.keys, self.memory, rows)

    def parts(self, query: Floats, row: int) -> dict[str, float]:
        return {"translation": float(self.score(query, np.array([row], np.int32))[0])}

    def translation(self, query: Floats, row: int) -> Translation:
        q = self.items[row]
        attention = self.keys @ (query * q)
        attention = np.exp(attention - attention.max())
        attention /= attention.sum()
        return Translation(query, attention @ self.memory, q, attention)

    def item_vectors(self) -> Floats:
        return self.items

    def probe(self, query: Floats) -> Floats:
        return query + self._mean_relation

    @cached_property
    def _mean_relation(self) -> Floats:
        return self.memory.mean(axis=0)


@kernel
def translation_scores(p: Floats, items: Floats, keys: Floats, memory: Floats, rows: Rows) -> Floats:
    slots, width = keys.shape
    readers = np.empty((2 * slots + 1, width), np.float32)
    recalled, overlaps = np.empty(slots, np.float32), np.empty((slots, slots), np.float32)
    for slot in range(slots):
        for channel in range(width):
            readers[slot, channel] = keys[slot, channel] * p[channel]
            readers[slots + slot, channel] = memory[slot, channel]
            readers[-1, channel] = p[channel]
        recalled[slot] = dot(memory[slot], p)
        for other in range(slots):
            overlaps[slot, other] = dot(memory[slot], memory[other])

    scores = np.empty(len(rows), np.float32)
    block, pulls = np.empty((BLOCK, width), np.float32), np.empty((slots, BLOCK), np.float32)
    for first in range(0, len(rows), BLOCK):
        part = scores[first : first + BLOCK]
        for place in range(len(part)):  # A load from each cache line first, so that the misses overlap.
            for channel in range(0, width, _LINE):
                block[place, channel] = items[rows[first + place], channel]
        for place in range(len(part)):
            q = items[rows[first + place]]
            for channel in range(width):
                block[place, channel] = q[channel]
            part[place] = np.float32(-0.5) * dot(q, q)
        products = readers @ block[: len(part)].T
        part += products[-1]
        add_relations(part, products[:slots], products[slots:-1], recalled, overlaps, pulls)
    return scores


@kernel
def add_relations(scores: Floats, attention: Floats, mq: Floats, mp: Floats, overlaps: Floats, pulls: Floats) -> None:
    """Add a·(Mq − Mp) − ½ aᵀ(MMᵀ)a to the score of each candidate, which is a column.

    `attention` comes in as logits and leaves as a. `pulls` leaves as the sum's derivative by a.
    """
    slots, count = attention.shape
    peak, total = attention[0].copy(), np.zeros(count, np.float32)
    for slot in range(1, slots):
        for j in range(count):
            peak[j] = max(peak[j], attention[slot, j])
    for slot in range(slots):
        for j in range(count):
            attention[slot, j] = exp(attention[slot, j] - peak[j])
            total[j] += attention[slot, j]
    for slot in range(slots):
        for j in range(count):
            attention[slot, j] /= total[j]
    for slot in range(slots):
        own = mp[slot]
        for j in range(count):
            pulls[slot, j] = mq[slot, j] - own
        for other in range(slots):
            overlap = overlaps[slot, other]
            for j in range(count):
                pulls[slot, j] -= overlap * attention[other, j]
        for j in range(count):
            scores[j] += np.float32(0.5) * attention[slot, j] * (mq[slot, j] - own + pulls[slot, j])
