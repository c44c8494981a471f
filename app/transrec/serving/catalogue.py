"""The items as of one revision of the store. An item's row is its key, here and in every model."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from hashlib import sha256
from zlib import crc32

import numpy as np

from transrec.core.arrays import Mask, Rows
from transrec.core.digests import digest_of
from transrec.core.errors import InvalidInput
from transrec.serving.attribute_table import AttributeTable
from transrec.serving.filters import Condition, Mismatch, matches
from transrec.serving.selection import Scope
from transrec.store.items import StoredItem

_SCOPES_KEPT = 64


@dataclass(frozen=True, eq=False)
class Catalogue:
    """`ids` and `row_of` only grow, and are shared with the catalogues that follow from this one."""

    house_filter: Condition | None = None
    revision: int = 0
    ids: list[str] = field(default_factory=list)
    row_of: dict[str, int] = field(default_factory=dict)
    ids_checksum: int = 0
    offered: Mask = field(default_factory=lambda: np.zeros(0, bool))  # neither hidden, retired nor deleted
    deleted: Mask = field(default_factory=lambda: np.zeros(0, bool))
    stamps: Rows = field(default_factory=lambda: np.zeros(0, np.uint32))  # a checksum of each item's attributes
    attributes: AttributeTable = field(default_factory=AttributeTable)

    def __len__(self) -> int:
        return len(self.offered)

    def updated(self, changes: Sequence[StoredItem], revision: int) -> "Catalogue":
        """With changes in order of key. Only the newest catalogue may be updated."""
        for item in changes:
            if item.key == len(self.ids):
                self.ids.append(item.item_id)
                self.row_of[item.item_id] = item.key
        checksum = crc32("\n".join(["", *self.ids[len(self) :]]).encode(), self.ids_checksum)
        rows, size = np.array([item.key for item in changes], np.int32), len(self.ids)
        offered, deleted, stamps = (np.pad(a, (0, size - len(self))) for a in (self.offered, self.deleted, self.stamps))
        offered[rows] = [item.eligible for item in changes]
        deleted[rows] = [item.deleted for item in changes]
        stamps[rows] = [0 if item.attributes_json == "{}" else crc32(item.attributes_json.encode()) for item in changes]
        attributes = self.attributes.updated(rows, (item.attributes for item in changes), size)
        return replace(
            self,
            revision=revision,
            ids_checksum=checksum,
            offered=offered,
            deleted=deleted,
            stamps=stamps,
            attributes=attributes,
        )

    def find(self, item_id: str) -> int | None:
        """None for an item that is unknown or deleted."""
        row = self.row_of.get(item_id, len(self))
        return row if row < len(self) and not self.deleted[row] else None

    def rows(self, item_ids: Iterable[str]) -> Rows:
        """Of those that are known."""
        size, row_of = len(self), self.row_of
        return np.array([row for item_id in item_ids if (row := row_of.get(item_id, size)) < size], np.int32)

    @cached_property
    def eligible(self) -> Scope:
        if self.house_filter is None:
            return Scope(self.offered)
        return Scope(self.offered & matches(self.house_filter, self.attributes, lenient=True))

    def meeting(self, condition: Condition, field: str) -> Scope:
        """The eligible items that meet a condition from that field of a request."""
        try:
            return self._scope_of(condition)
        except Mismatch as error:
            raise InvalidInput(f"{field}: {error}") from None

    @cached_property
    def _scope_of(self) -> Callable[[Condition], Scope]:
        mask, attributes = self.eligible.mask, self.attributes  # a cache that held `self` would keep it alive
        return lru_cache(_SCOPES_KEPT)(lambda condition: Scope(mask & matches(condition, attributes)))

    @cached_property
    def attributes_digest(self) -> bytes:
        return digest_of(self.stamps)

    @cached_property
    def digest(self) -> bytes:
        """Of the content and not the revision, whose numbers come round again in a restored database."""
        return sha256(self.ids_checksum.to_bytes(4) + self.attributes_digest + self.eligible.bits.tobytes()).digest()
