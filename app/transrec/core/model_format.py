"""A model on disk: a folder of .npy arrays, and a JSON manifest that says how they fit together.

Nothing is pickled, and the manifest can name no class but those in the table of kinds that the reader is given.
"""

import hashlib
import io
import json
import math
from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from transrec.core.errors import BrokenModel
from transrec.core.ids import IdMap

FORMAT = 1
MANIFEST = "manifest.json"

Kinds = Mapping[str, str]
"""The name under which a dataclass is saved, and where it lives: "module:Class"."""


class Flattened:
    """A value as a JSON tree and the arrays that the tree names. Each object in the tree has one key, its type."""

    def __init__(self, value: object, kinds: Kinds) -> None:
        self.arrays: dict[str, NDArray[Any]] = {}
        self._kind_of = {place: kind for kind, place in kinds.items()}
        self.tree = self._node(value, "model")

    def _node(self, value: Any, path: str) -> object:
        match value:
            case np.generic():
                return self._node(value.item(), path)
            case float() if not math.isfinite(value):
                return {"float": str(value)}
            case None | bool() | int() | float() | str():
                return value
            case np.ndarray():
                return {"array": self._file_of(value, path)}
            case csr_array():
                parts = {name: getattr(value, name) for name in ("data", "indices", "indptr", "shape")}
                return {"csr": self._members(parts, path)}
            case IdMap():
                # No id holds a control character.
                return {"ids": self._file_of(np.frombuffer("\n".join(value.ids).encode(), np.uint8), path)}
            case list() | tuple():
                members = [self._node(member, f"{path}.{place}") for place, member in enumerate(value)]
                return members if isinstance(value, list) else {"tuple": members}
            case Mapping():  # its keys may be users' text, so they stay out of file names
                pairs = enumerate(value.items())
                return {"dict": [[self._node(key, path), self._node(item, f"{path}.{n}")] for n, (key, item) in pairs]}
        place = f"{type(value).__module__}:{type(value).__qualname__}"
        if place not in self._kind_of:
            raise TypeError(f"{path} is a {place}, which is not in the table of kinds")
        given = {field.name: getattr(value, field.name) for field in fields(value) if field.init}
        return {self._kind_of[place]: self._members(given, path)}

    def _members(self, members: Mapping[str, object], path: str) -> dict[str, object]:
        return {name: self._node(member, f"{path}.{name}") for name, member in members.items()}

    def _file_of(self, array: NDArray[Any], path: str) -> str:
        name = next((name for name, other in self.arrays.items() if other is array), f"{path}.npy")
        self.arrays[name] = array
        return name


def write(value: object, kinds: Kinds, put: Callable[[str, memoryview], None]) -> None:
    """Hand each file to `put`. The manifest comes last, so a folder that has one is complete."""
    flat, checksums = Flattened(value, kinds), {}
    for name, array in flat.arrays.items():
        np.save(content := io.BytesIO(), array, allow_pickle=False)
        checksums[name] = hashlib.sha256(content.getbuffer()).hexdigest()
        put(name, content.getbuffer())
    manifest = {"format": FORMAT, "model": flat.tree, "files": checksums}
    put(MANIFEST, memoryview(json.dumps(manifest | {"checksum": _checksum(manifest)}, indent=1).encode()))


def read(folder: Path, kinds: Kinds) -> Any:
    """Check every file, then rebuild the value on read-only memory maps, which processes share."""
    try:
        manifest = _read_manifest(folder)
        arrays = {name: _map(folder / name, checksum) for name, checksum in manifest["files"].items()}
    except FileNotFoundError as error:
        raise BrokenModel(f"{Path(error.filename).name} is missing") from None
    return _rebuild(manifest["model"], arrays, kinds)


def _checksum(manifest: Mapping[str, object]) -> str:
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()


def _read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest: dict[str, Any] = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] > FORMAT:
            raise BrokenModel(f"it has format {manifest['format']}, which needs a newer release of transrec")
        if manifest.pop("checksum") == _checksum(manifest):
            return manifest
    except (ValueError, KeyError, TypeError):
        pass
    raise BrokenModel(f"{MANIFEST} is corrupt")


def _map(path: Path, checksum: str) -> NDArray[Any]:
    with path.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != checksum:
            raise BrokenModel(f"{path.name} does not match its checksum")
    # A plain view, as indexing NumPy's memmap subclass is several times slower.
    return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))


def _rebuild(node: Any, arrays: Mapping[str, NDArray[Any]], kinds: Kinds) -> Any:
    if isinstance(node, list):
        return [_rebuild(member, arrays, kinds) for member in node]
    if not isinstance(node, dict):
        return node
    ((kind, content),) = node.items()
    match kind:
        case "float":
            return float(content)
        case "array":
            return arrays[content]
        case "ids":
            text = arrays[content].tobytes().decode()
            return IdMap(text.split("\n") if text else [])
        case "tuple":
            return tuple(_rebuild(content, arrays, kinds))
        case "dict":
            return dict(_rebuild(content, arrays, kinds))
    members = {name: _rebuild(member, arrays, kinds) for name, member in content.items()}
    if kind == "csr":
        return csr_array((members["data"], members["indices"], members["indptr"]), members["shape"])
    if kind not in kinds:
        raise BrokenModel(f"it holds a {kind!r}, which needs a newer release of transrec")
    return resolve_name(kinds[kind])(**members)
