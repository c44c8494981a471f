from dataclasses import is_dataclass
from pkgutil import resolve_name

import fsspec
import pytest

from tests.lifecycle import small_model
from transrec.core.errors import BrokenModel, InvalidInput, Unavailable
from transrec.serving.model_files import KINDS, LOCAL_COPIES, ModelFiles


@pytest.fixture
def remote(configure, tmp_path):
    return configure(models_url=f"memory://{tmp_path.name}")


@pytest.mark.parametrize("where", ["settings", "remote"])
def test_save_load_list_and_delete(request, where):
    files = ModelFiles(request.getfixturevalue(where))
    assert files.folders() == []
    files.save(small_model(watermark=7), "first")
    model = files.load("first")
    assert (model.watermark, model.item_ids.ids, model.scorer.n_items) == (7, ["i0", "i1", "i2"], 3)
    assert not model.scorer.weights.flags.writeable
    assert files.folders() == ["first"]
    files.delete("first")
    files.delete("first")
    assert files.folders() == []
    with pytest.raises(BrokenModel, match=r"second.*missing"):
        files.load("second")


def test_a_bad_copy_is_fetched_again_and_copies_are_bounded(remote):
    files, copies = ModelFiles(remote), remote.home / "model-copies"
    files.save(small_model(), "0")
    with fsspec.open(f"{remote.models_url}/0/manifest.json", "wb") as file:
        file.write(b"{")
    with pytest.raises(BrokenModel, match="corrupt"):
        files.load("0")
    for number in range(LOCAL_COPIES + 3):
        files.save(small_model(watermark=number), str(number))
        assert files.load(str(number)).watermark == number
    assert len(list(copies.iterdir())) == LOCAL_COPIES


def test_unusable_storage_is_named(configure, tmp_path):
    with pytest.raises(InvalidInput, match="TRANSREC_MODELS_URL"):
        ModelFiles(configure(models_url="nonsense://models"))
    (tmp_path / "file").touch()
    with pytest.raises(Unavailable, match="Could not write the model: Not a directory"):
        ModelFiles(configure(models_url=str(tmp_path / "file"))).save(small_model(), "first")


def test_every_kind_names_a_dataclass():
    assert all(is_dataclass(resolve_name(place)) for place in KINDS.values())
