import json
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from transrec.core import model_format
from transrec.core.errors import BrokenModel
from transrec.core.ids import IdMap
from transrec.core.trends import Trends

KINDS = {"trends": "transrec.core.trends:Trends"}

plain_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text() | st.integers(), inner),
    max_leaves=10,
)


def save(value, folder):
    model_format.write(value, KINDS, lambda name, content: (folder / name).write_bytes(content))


def round_trip(value, folder):
    save(value, folder)
    return model_format.read(folder, KINDS)


@given(plain_values)
def test_plain_values_come_back_the_same(tmp_path_factory, value):
    assert round_trip(value, tmp_path_factory.getbasetemp()) == value


@pytest.mark.parametrize("ids", [[], ["007", "7", "a/b", " é ", "line\u2028separator"]])
def test_ids_are_kept_exactly(tmp_path, ids):
    assert round_trip(IdMap(ids), tmp_path).ids == ids


def test_arrays_are_shared_read_only_maps(tmp_path):
    dense = np.arange(12, dtype=np.float32).reshape(3, 4)
    trends, again, sparse, empty = round_trip([Trends(dense, -np.inf), dense, csr_array(dense), dense[:0]], tmp_path)
    assert np.array_equal(trends.counts, dense) and trends.clock == -np.inf
    assert np.array_equal(sparse.toarray(), dense) and empty.shape == (0, 4)
    assert again is trends.counts and type(again) is np.ndarray and isinstance(again.base, np.memmap)
    assert not any(array.flags.writeable for array in (again, sparse.data, sparse.indices, sparse.indptr))


def test_a_key_cannot_steer_a_file_out_of_the_folder(tmp_path):
    (folder := tmp_path / "model").mkdir()
    assert round_trip({"/../../up": np.ones(1)}, folder)["/../../up"] == 1
    assert list(tmp_path.iterdir()) == [folder]


def test_only_listed_kinds_and_no_objects_are_saved(tmp_path):
    @dataclass
    class Unlisted:
        size: int

    with pytest.raises(TypeError, match="Unlisted"):
        save(Unlisted(1), tmp_path)
    with pytest.raises(ValueError, match="pickle"):
        save(np.array([object()]), tmp_path)
    assert not (tmp_path / model_format.MANIFEST).exists()


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("model.counts.npy", lambda content: content[:-1] + b"\x01", "model.counts.npy does not match its checksum"),
        ("model.counts.npy", lambda content: content[:-8], "does not match its checksum"),
        ("model.counts.npy", None, "model.counts.npy is missing"),
        ("manifest.json", None, "manifest.json is missing"),
        ("manifest.json", lambda content: content[:50], "corrupt"),
        ("manifest.json", lambda content: b"[]", "corrupt"),
        ("manifest.json", lambda content: content.replace(b"5.5", b"6.5"), "corrupt"),
        ("manifest.json", lambda content: json.dumps({"format": 99}).encode(), "format 99.*newer release"),
    ],
)
def test_damage_is_named(tmp_path, name, damage, message):
    save(Trends(np.zeros((2, 4)), 5.5), tmp_path)
    path = tmp_path / name
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    with pytest.raises(BrokenModel, match=message):
        model_format.read(tmp_path, KINDS)


def test_a_kind_that_this_release_lacks_is_refused(tmp_path):
    save(Trends.empty(1), tmp_path)
    with pytest.raises(BrokenModel, match=r"'trends'.*newer release"):
        model_format.read(tmp_path, {})
