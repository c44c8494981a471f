"""The paper's development set, on which training stops early."""

import numpy as np
import torch
from scipy.sparse import csr_array

from transrec.core.metrics import gains
from transrec_trainer.neural.net import Net
from transrec_trainer.neural.pairs import Pairs

RIVALS = 100
CUT_OFF = 10
USERS_AT_ONCE = 128


class Development:
    """One random item of each of some users, to be ranked against sampled items that the user lacks."""

    def __init__(self, pairs: Pairs, most_users: int, seed: int) -> None:
        matrix, random = pairs.matrix, np.random.default_rng(seed)
        counts = np.diff(matrix.indptr)
        users = np.sort(random.permutation(np.flatnonzero(counts > 1))[:most_users])
        items = matrix.indices[matrix.indptr[users] + random.integers(counts[users])]
        self.rest = matrix - csr_array((np.ones(len(users), matrix.dtype), (users, items)), matrix.shape)
        self.users = torch.as_tensor(users, device=pairs.users.device)
        held = torch.as_tensor(items, device=self.users.device)
        self.items = torch.cat([held[None], pairs.unowned(self.users, RIVALS)])

    def __len__(self) -> int:
        return len(self.users)

    @torch.no_grad()
    def ndcg(self, net: Net) -> float:
        chunks = zip(self.users.split(USERS_AT_ONCE), self.items.split(USERS_AT_ONCE, 1), strict=True)
        scores = torch.cat([net(users, items) for users, items in chunks], 1)
        ranks = len(scores) - (scores < scores[0]).sum(0)
        return float(gains(ranks.numpy(force=True), CUT_OFF)["ndcg"].mean())
