"""Between the network in training and the scorer that serves it."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from transrec.core.arrays import Floats, Rows
from transrec.core.history import GAP_STEPS
from transrec.core.ids import UNKNOWN
from transrec.core.interactions import Interactions
from transrec.core.interest import Interest
from transrec.serving.scorers.history_encoder import HistoryEncoder
from transrec.serving.scorers.sequence_translation import SequenceTranslationScorer
from transrec_trainer.neural.net import exported
from transrec_trainer.neural.transrec.examples import ROW_LENGTH
from transrec_trainer.neural.transrec.network import SHIFT_SCALE, Network, Shape
from transrec_trainer.neural.transrec.vocabulary import Vocabulary

UNORDERED_WINDOW = 2000
EVENT_SCALE = np.array([[1], [SHIFT_SCALE]], np.float32)


def to_scorer(
    network: Network, items: Tensor, counts: Floats, vocabulary: Vocabulary, learned_gaps: Rows
) -> SequenceTranslationScorer:
    shape = network.shape
    by_gap, by_interest, by_rating = np.split(
        exported(network.by_event) * EVENT_SCALE, np.cumsum([GAP_STEPS, len(Interest)])
    )
    decays = 1 - shape.ordered * exported(network.fading()).reshape(GAP_STEPS, shape.sums, shape.width)
    encoder = HistoryEncoder(
        window=ROW_LENGTH if shape.ordered else UNORDERED_WINDOW,
        decays=decays[learned_gaps],
        by_gap=by_gap[learned_gaps],
        by_interest=by_interest,
        by_rating=by_rating,
        rating_edges=vocabulary.rating_edges,
        by_away=exported(network.by_away)[learned_gaps],
        first_weights=exported(network.first.weight),
        first_biases=exported(network.first.bias),
        second_weights=exported(network.second.weight),
        context_terms=vocabulary.context_terms,
        context_vectors=exported(network.context),
    )
    vectors = exported(network.described(items))
    # An item without events is taken for one of the rarest that have some.
    vectors[counts == 0] = vectors[(counts > 0) & (counts <= np.quantile(counts[counts > 0], 0.1))].mean(axis=0)
    return SequenceTranslationScorer(vectors, exported(network.keys), exported(network.memory), encoder)


def shape_of(scorer: SequenceTranslationScorer) -> Shape:
    encoder = scorer.encoder
    _, sums, width = encoder.decays.shape
    hidden, ordered = encoder.second_weights.shape[1], bool((encoder.decays < 1).any())
    return Shape(width, sums, hidden, len(scorer.keys), len(encoder.context_terms), ordered)


def load(network: Network, scorer: SequenceTranslationScorer, vocabulary: Vocabulary) -> None:
    """Give the network a scorer's weights. Traits, and context terms that it lacks, start at zero."""
    encoder = scorer.encoder
    theta = np.log(-np.log(encoder.decays.astype(float).clip(1e-30, 1 - 1e-7))).reshape(GAP_STEPS, -1)
    row_of = {term: row for row, term in enumerate(encoder.context_terms, 1)}
    weights = {
        "theta": theta.mean(axis=0),
        "theta_by_gap": theta - theta.mean(axis=0),
        "by_event": np.concatenate([encoder.by_gap, encoder.by_interest, encoder.by_rating]) / EVENT_SCALE,
        "by_away": encoder.by_away,
        "first.weight": encoder.first_weights,
        "first.bias": encoder.first_biases,
        "second.weight": encoder.second_weights,
        "context": encoder.context_vectors[[0, *(row_of.get(term, 0) for term in vocabulary.context_terms)]],
        "keys": scorer.keys,
        "memory": scorer.memory,
    }
    network.load_state_dict(network.state_dict() | {name: torch.tensor(values) for name, values in weights.items()})


def inherited_items(vectors: Floats, rows: Rows, log: Interactions) -> Tensor:
    """Each item's vector from the parent's `rows`. A new item starts at the mean taste of the users who have it."""
    known, matrix = rows != UNKNOWN, log.matrix
    start = np.where(known[:, None], vectors[rows], np.float32(0))
    owners = matrix[:, ~known].T
    start[~known] = owners @ (matrix @ start) / np.maximum(1, owners @ (matrix @ known))[:, None]
    return torch.from_numpy(start)


def fresh_items(log: Interactions, width: int) -> Tensor:
    """Small noise. Without order there is less to learn from, so a factorisation of the log gives a head start."""
    noise = 0.03 * torch.randn(log.n_items, width)
    if log.timed:
        return noise
    matrix = log.matrix
    matrix = (
        matrix * np.maximum(1, matrix.sum(axis=1))[:, None] ** -0.5 * np.maximum(1, matrix.sum(axis=0)) ** -0.5
    ).tocsr()
    basis = noise
    for _ in range(4):
        basis = torch.linalg.qr(torch.from_numpy(matrix.T @ (matrix @ basis.numpy()))).Q
    return noise / 2 + functional.pad(functional.normalize(basis, dim=1), (0, width - basis.shape[1]))
