"""Choosing a reader by a file's extension."""

from pathlib import Path

from transrec.core.errors import InvalidInput
from transrec.store.files.columns import Wanted
from transrec.store.files.delimited import Delimited
from transrec.store.files.json_lines import JsonLines
from transrec.store.files.options import Options
from transrec.store.files.parquet import Parquet
from transrec.store.files.source import Source
from transrec.store.files.workbook import Workbook

JSON_LINES = (".jsonl", ".ndjson", ".json")
PARQUET = (".parquet", ".pq")


def extension(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def open_source(path: Path, wanted: Wanted, options: Options, scratch: Path) -> Source:
    if path.is_dir() or not path.exists():
        raise InvalidInput(f"{path}: {'a folder, not a file' if path.is_dir() else 'no such file'}. Check the path.")
    source: Source
    match extension(path):
        case suffix if suffix in PARQUET:
            source = Parquet(path)
        case suffix if suffix in JSON_LINES:
            source = JsonLines(path, options)
        case ".xlsx" | ".xlsm":
            source = Workbook(path, wanted, options)
        case ".xls" | ".ods" | ".numbers":
            raise InvalidInput(f"{path}: this kind of workbook is not read. Save it as xlsx or CSV.")
        case ".zip" | ".tar" | ".tgz" | ".bz2" | ".xz" | ".zst" | ".7z" | ".rar":
            raise InvalidInput(f"{path}: of archives, only gzip is read. Unpack it first.")
        case _:
            source = Delimited(path, wanted, options, scratch)
    if not source.header:
        raise InvalidInput(f"{path}: the file is empty. Export it again.")
    return source
