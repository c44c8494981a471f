"""SSLIM: SLIM whose weights must also rebuild the items' attributes (Ning and Karypis, 2012)."""

from typing import Annotated, ClassVar

from pydantic import Field
from scipy.sparse import csr_array, vstack

from transrec.core.features import feature_matrix
from transrec.core.interactions import Interactions
from transrec_trainer.algorithm import Range
from transrec_trainer.linear.search import Choice, chosen
from transrec_trainer.linear.slim import ItemRegression


class SSLIM(ItemRegression):
    """The collective form. Each attribute term acts as a user who owns the items that have it."""

    name: ClassVar[str] = "sslim"

    attribute_weight: Annotated[float | None, Field(ge=0, le=1e6), Range(0.1, 100, log=True)] = None
    """Two items with the same attributes count as having this many more users in common."""

    def choices(self, log: Interactions) -> dict[str, Choice]:
        weight = Choice.around(3, factor=4) if any(log.item_attributes) else Choice(0)
        # A larger l1 could leave an item without events no weights, which held-out events would hardly show.
        return {"attribute_weight": weight} | super().choices(log) | {"l1": Choice(0.1)}

    def rows(self, log: Interactions) -> csr_array:
        terms = chosen(self.attribute_weight) ** 0.5 * feature_matrix(log.item_attributes).T
        return vstack([super().rows(log), terms], "csr")
