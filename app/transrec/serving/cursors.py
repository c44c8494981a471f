"""A place in a list, as text that any replica can go on from.

A cursor pins the model, the trends, the history and the time, so later pages follow the same ranking. It also names
the items served, so no change to that ranking and no miss by the prefilter can repeat or skip one. Where those would
outgrow a URL, it names a bound instead: every item that ranks above it was served. An edit to attributes can
move an item across the bound, so a sketch of the items passed goes with it, from which the next page finds those.
"""

import struct
from base64 import urlsafe_b64decode, urlsafe_b64encode
from dataclasses import dataclass, field, replace
from math import inf, isfinite, isnan
from zlib import crc32

import numpy as np

from transrec.core.arrays import Floats, Mask, Rows
from transrec.core.errors import InvalidInput
from transrec.serving.selection import NO_ROWS
from transrec.serving.sketch import UNIT, differences, sketch_of

ROOM = 4_000
"""The bytes that the served items may take: four for each, or a bit for each item of the catalogue.

With a bound, the sketch takes what they leave.
"""

_PLAIN, _SKETCHED = 1, 2
_HEAD = struct.Struct("<BIdQQIfI")
_CHECK, _SKETCH_LENGTH = 4, 2


@dataclass(slots=True)
class Cursor:
    model_id: int | None
    at: float
    arrival: int  # the trends count events up to this one
    history_arrival: int  # and the histories, up to this one
    size: int  # of the catalogue
    bound: tuple[float, int] = (inf, 0)  # the score and row of the best item that is still to come
    served: Rows = field(default_factory=lambda: NO_ROWS)
    sketch: bytes = b""

    def has_room_for(self, count: int) -> bool:
        return self.bound[0] == inf and min(4 * (len(self.served) + count), _bitmap_bytes(self.size)) <= ROOM

    def after(self, rows: Rows) -> "Cursor":
        served = np.concatenate((self.served, rows)) if len(self.served) else rows
        return Cursor(self.model_id, self.at, self.arrival, self.history_arrival, self.size, self.bound, served)

    def up_to(self, score: float, row: int) -> "Cursor":
        return replace(self, bound=(score, row))

    def passed(self, scores: Floats) -> Mask:
        """The items that earlier pages served or left out, given every item's score now."""
        passed = self._above_bound(scores)
        passed[self.served] = True
        crossed = differences(self.sketch, np.flatnonzero(passed))
        passed[crossed[crossed < self.size]] ^= True
        return passed

    def beyond(self, scores: Floats, passed: Mask, waiting: Rows, first: int) -> "Cursor":
        """The next page's, with a bound. `waiting` are the items still to be served, and `first` is their best."""
        # One that has crossed the bound upwards must not take the bound with it.
        score, row = max(self.bound, (float(scores[first]), first), key=lambda bound: (-bound[0], bound[1]))
        place = self.up_to(score, row)
        above = place._above_bound(scores)
        passed = passed | above
        passed[waiting] = False
        served = np.flatnonzero(passed & ~above)[: ROOM // 4].astype(np.int32)
        return replace(place, served=served, sketch=sketch_of(np.flatnonzero(passed), ROOM - served.nbytes))

    def _above_bound(self, scores: Floats) -> Mask:
        high, first = self.bound
        above = scores > high
        above[:first] |= scores[:first] == high
        return above

    def encode(self, list_key: bytes) -> str:
        """The checksum takes in the key, so a cursor fits no other list."""
        served = self.served.astype("<i4", copy=False).tobytes()
        if len(served) >= _bitmap_bytes(self.size):
            mask = np.zeros(self.size, bool)
            mask[self.served] = True
            served = np.packbits(mask).tobytes()
        pins = (self.model_id or 0, self.at, self.arrival, self.history_arrival, self.size)
        sketch = self.sketch and len(self.sketch).to_bytes(_SKETCH_LENGTH) + self.sketch
        content = _HEAD.pack(_SKETCHED if sketch else _PLAIN, *pins, *self.bound) + sketch + served
        return urlsafe_b64encode(_checksum(content, list_key) + content).rstrip(b"=").decode()

    @classmethod
    def decode(cls, text: str, list_key: bytes) -> "Cursor":
        try:
            raw = urlsafe_b64decode(text + "==")
            check, content, served = raw[:_CHECK], raw[_CHECK:], raw[_CHECK + _HEAD.size :]
            form, model_id, at, arrival, history_arrival, size, score, row = _HEAD.unpack_from(content)
            sketch = b""
            if form == _SKETCHED:
                end = _SKETCH_LENGTH + int.from_bytes(served[:_SKETCH_LENGTH])
                sketch, served = served[_SKETCH_LENGTH:end], served[end:]
            if len(served) == _bitmap_bytes(size):
                rows = np.flatnonzero(np.unpackbits(np.frombuffer(served, np.uint8))).astype(np.int32)
            else:
                rows = np.frombuffer(served, "<i4").astype(np.int32)
            in_range = max(model_id, size, row) < 2**31 and max(arrival, history_arrival) < 2**63
            sound = in_range and isfinite(at) and not isnan(score) and ((rows >= 0) & (rows < size)).all()
            if (
                sound
                and form in (_PLAIN, _SKETCHED)
                and not len(sketch) % UNIT
                and check == _checksum(content, list_key)
            ):
                return cls(model_id or None, at, arrival, history_arrival, size, (score, row), rows, sketch)
        except (ValueError, struct.error):
            pass
        raise InvalidInput(
            "cursor: not one of this list. Send `next_cursor` unchanged, with the same subject, filter, boost, "
            "diversity, context and include_seen as for the first page."
        )


def _bitmap_bytes(size: int) -> int:
    return (size + 7) // 8


def _checksum(content: bytes, list_key: bytes) -> bytes:
    return crc32(content, crc32(list_key)).to_bytes(_CHECK, "little")
