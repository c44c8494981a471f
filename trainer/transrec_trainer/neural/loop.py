"""One training loop for every model that learns from owned items and sampled unowned ones."""

from abc import abstractmethod
from collections.abc import Iterator
from copy import deepcopy
from typing import Annotated, ClassVar

import numpy as np
import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from scipy.sparse import diags_array

from transrec.core.allocator import keep_freed_memory
from transrec.core.errors import TrainingFailed
from transrec.core.interactions import Interactions
from transrec.serving.scorers.base import Scorer
from transrec_trainer.algorithm import Algorithm, Range, Rehearsal, Training
from transrec_trainer.evaluation.holdout import Holdout
from transrec_trainer.neural.development import Development
from transrec_trainer.neural.net import Adam, Net
from transrec_trainer.neural.pairs import Pairs

Width = Annotated[int, Field(ge=4, le=1024, description="The length of each vector."), Range(16, 200, log=True)]
Rate = Annotated[float, Field(gt=0, le=1, description="Adam's learning rate."), Range(0.001, 0.03, log=True)]
Batches = Annotated[int, Field(ge=1, description="Steps in an epoch: a count, not a size."), Range(5, 100, log=True)]
Negatives = Annotated[
    int, Field(ge=1, le=64, description="Unowned items drawn for each owned one."), Range(1, 10, log=True)
]
Averaging = Annotated[
    float,
    Field(ge=0, lt=1, description="The model averages epochs' weights; each counts this share of the next."),
]
Penalty = Annotated[
    float, Field(ge=0, description="The weight of the L2 penalty on a batch's vectors."), Range(1e-5, 0.1, log=True)
]


class SampledAlgorithm(Algorithm):
    """Adam on each owned item against unowned ones that are drawn uniformly, anew in every epoch.

    Training stops when nDCG@10 on a development set no longer rises, and the best weights are kept (Tay et al.,
    section 4.4). A run then trains on every pair for that many epochs. The paper has no `averaging`.
    """

    by_user: ClassVar[bool] = False
    """Whether a batch holds each user's pairs side by side."""

    dim: Width = 64
    learning_rate: Rate = 0.01
    batches: Batches = 10
    negatives: Negatives = 1
    averaging: Averaging = 0.7
    epochs: PositiveInt = 100
    """The most epochs."""
    patience: NonNegativeInt = 8
    """Epochs without a gain on the development set after which training stops. 0 runs all the epochs."""
    check_every: PositiveInt = 2
    """Epochs between two looks at the development set."""
    development_users: PositiveInt = 2000
    """The most users who give an item to the development set."""

    @abstractmethod
    def net(self, pairs: Pairs) -> Net: ...

    def fit(self, log: Interactions, training: Training) -> Scorer:
        return self._stop_early(log, training)[0]

    def rehearse(self, holdout: Holdout, training: Training) -> Rehearsal:
        scorer, epochs = self._stop_early(holdout.train, training)
        return Rehearsal(scorer, lambda: self._train(self._pairs(holdout.log, training), epochs, training))

    def _stop_early(self, log: Interactions, training: Training) -> tuple[Scorer, int]:
        """The best scorer, and the number of epochs behind it."""
        pairs = self._pairs(log, training)
        development = Development(pairs, self.development_users, self.seed)
        if not (self.patience and len(development)):
            return self._train(pairs, self.epochs, training), self.epochs
        pairs = Pairs(development.rest, training.device, self.seed)
        best, best_epoch, best_weights = -1.0, 0, {}
        for epoch, loss, net in self._epochs(pairs, self.epochs, training):
            figures = {"loss": loss}
            if epoch % self.check_every == 0 or epoch == self.epochs:
                figures["ndcg"] = ndcg = development.ndcg(net)
                if ndcg >= best:
                    best, best_epoch, best_weights = ndcg, epoch, deepcopy(net.state_dict())
            stalled = "ndcg" in figures and epoch - best_epoch >= self.patience
            training.progress.report(self.name, 1.0 if stalled else epoch / self.epochs, **figures)
            if stalled:
                break
        net.load_state_dict(best_weights)
        return net.scorer(pairs), best_epoch

    def _train(self, pairs: Pairs, epochs: int, training: Training) -> Scorer:
        for epoch, loss, net in self._epochs(pairs, epochs, training):  # noqa: B007
            training.progress.report(self.name, epoch / epochs, loss=loss)
        return net.scorer(pairs)

    def _epochs(self, pairs: Pairs, count: int, training: Training) -> Iterator[tuple[int, float, Net]]:
        """Yield each epoch's number, its mean loss and the averaged net. Only reading the loss waits for the device."""
        keep_freed_memory(2**29, in_blocks_of=2**25)  # every step makes its gradients anew
        net, averaged = self._new_net(pairs, training), self._new_net(pairs, training).eval().requires_grad_(False)
        optimiser = Adam(net, self.learning_rate)
        for epoch in range(1, count + 1):
            losses = []
            for users, items in pairs.batches(self.batches, self.negatives, self.by_user):
                loss = net.loss(users, items)
                optimiser.descend(loss)
                net.constrain()
                losses.append(loss.detach())
            mean = float(torch.stack(losses).mean())
            if not np.isfinite(mean):
                raise TrainingFailed(f"{self.name} diverged in epoch {epoch}. Lower its learning_rate.")
            for average, weights in zip(averaged.parameters(), net.parameters(), strict=True):
                average.lerp_(weights.detach(), (1 - self.averaging) / (1 - self.averaging**epoch))
            yield epoch, mean, averaged

    def _new_net(self, pairs: Pairs, training: Training) -> Net:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.seed)
            return self.net(pairs).to(training.device)

    def _pairs(self, log: Interactions, training: Training) -> Pairs:
        lacks_an_item = np.diff(log.matrix.indptr) < log.n_items
        matrix = diags_array(lacks_an_item, dtype=np.float32, format="csr") @ log.matrix
        if not matrix.nnz:
            raise TrainingFailed(f"{self.name} needs users who showed interest in some items but not in all of them.")
        return Pairs(matrix, training.device, self.seed)
