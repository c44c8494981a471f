import pytest

from transrec.store.files.importer import import_files
from transrec.store.files.options import Options


@pytest.fixture
def load(store, tmp_path):
    """Writes one file and imports it, and returns its report."""

    def load(content, name="log.csv", kind="events", **options):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return import_files(store, **{kind: path}, options=Options(**options))[0]

    return load
