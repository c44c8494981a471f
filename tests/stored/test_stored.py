"""What any release has stored, this one opens, and answers the same."""

import json
import shutil
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.stored.make import records, scores

ARCHIVES = sorted(Path(__file__).parent.glob("*.zip"))


def trimmed(value, like):
    """Without the fields that later releases have added."""
    if isinstance(like, dict):
        return {name: trimmed(value[name], like[name]) for name in like}
    if isinstance(like, list):
        return [trimmed(*pair) for pair in zip(value, like, strict=True)]
    return value


def test_this_release_has_an_archive():
    assert f"{version('transrec')}.zip" in [archive.name for archive in ARCHIVES], "python -m tests.stored.make"


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda archive: archive.stem)
def test_a_stored_home_gives_the_answers_that_it_gave(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path)
    answers = json.loads((tmp_path / "answers.json").read_text())
    assert trimmed(records(tmp_path), answers["records"]) == answers["records"]
    for model_id, lists in answers["models"].items():
        assert scores(tmp_path, int(model_id)) == [pytest.approx(scored, abs=1e-3) for scored in lists], model_id
