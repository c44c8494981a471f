"""Where models' files are kept: a folder, or any storage that fsspec reaches.

Each model is written once, to a folder of its own. Nothing reads that folder until the registry names it, so a
half-written model is never served.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import fsspec
from fsspec.implementations.local import LocalFileSystem

from transrec.core import model_format
from transrec.core.errors import BrokenModel, InvalidInput, TransrecError, Unavailable
from transrec.core.settings import Settings
from transrec.serving.model import Model

# The names on the left are in users' files, and must never change.
KINDS = {
    "model": "transrec.serving.model:Model",
    "index": "transrec.serving.index:Index",
    "trends": "transrec.core.trends:Trends",
    "popularity": "transrec.serving.scorers.popularity:PopularityScorer",
    "sequence-translation": "transrec.serving.scorers.sequence_translation:SequenceTranslationScorer",
    "history-encoder": "transrec.serving.scorers.history_encoder:HistoryEncoder",
    "links": "transrec.serving.scorers.links:Links",
    "blend": "transrec.serving.scorers.blend:BlendScorer",
    "dot": "transrec.serving.scorers.dot:DotScorer",
    "metric": "transrec.serving.scorers.metric:MetricScorer",
    "keyed-translation": "transrec.serving.scorers.keyed_translation:KeyedTranslationScorer",
    "network": "transrec.serving.scorers.network:NetworkScorer",
    "item-factors": "transrec.serving.scorers.item_factors:ItemFactorScorer",
    "item-to-item": "transrec.serving.scorers.item_to_item:ItemToItemScorer",
    "dense-weights": "transrec.serving.scorers.dense_weights:DenseScorer",
    "item-pairs": "transrec.serving.scorers.item_pairs:PairScorer",
    "cluster-models": "transrec.serving.scorers.local_models:ClusterScorer",
    "context-models": "transrec.serving.scorers.local_models:ContextScorer",
    "audiences": "transrec.serving.scorers.audience:AudienceScorer",
    "ratings": "transrec.serving.scorers.ratings:RatingScorer",
}

LOCAL_COPIES = 8
"""How many models from remote storage a machine keeps. A process that has mapped one outlives its removal."""


class ModelFiles:
    def __init__(self, settings: Settings) -> None:
        self._url = settings.models_url or str(settings.home / "models")
        try:
            self._root = fsspec.url_to_fs(self._url, use_listings_cache=False)[1]
        except (ImportError, ValueError) as error:
            raise InvalidInput(f"TRANSREC_MODELS_URL: {error}") from None
        self._is_local = isinstance(self._storage, LocalFileSystem)
        self._copies = settings.home / "model-copies"

    @property
    def _storage(self) -> fsspec.AbstractFileSystem:
        """fsspec keeps one for each process. An S3 client would not work after a fork."""
        return fsspec.url_to_fs(self._url, use_listings_cache=False)[0]

    def save(self, model: Model, folder: str) -> None:
        place = f"{self._root}/{folder}"

        def put(name: str, content: memoryview) -> None:
            with self._storage.open(f"{place}/{name}", "wb") as file:
                file.write(content)

        with _reaching_storage("write the model"):
            self._storage.makedirs(place, exist_ok=True)
            model_format.write(model, KINDS, put)
            if self._is_local:
                for path in (*Path(place).iterdir(), Path(place), Path(self._root)):
                    _flush_to_disk(path)

    def load(self, folder: str) -> Model:
        try:
            with _reaching_storage("read the model"):
                if self._is_local:
                    return model_format.read(Path(self._root, folder), KINDS)
                return self._load_copy(folder)
        except BrokenModel as error:
            raise BrokenModel(
                f"The model in folder {folder} cannot be used: {error}. Restore its files, or promote or train another."
            ) from None

    def folders(self) -> list[str]:
        with _reaching_storage("list the models"), suppress(FileNotFoundError):
            return [PurePosixPath(path).name for path in self._storage.ls(self._root, detail=False)]
        return []

    def delete(self, folder: str) -> None:
        with _reaching_storage("delete a model"), suppress(FileNotFoundError):
            self._storage.rm(f"{self._root}/{folder}", recursive=True)

    def _load_copy(self, folder: str) -> Model:
        """Only a local file can be mapped. The workers of a machine share one copy."""
        copy = self._copies / folder
        if not copy.exists():
            self._download(folder)
        try:
            return model_format.read(copy, KINDS)
        except BrokenModel:
            shutil.rmtree(copy, ignore_errors=True)  # so that the next try fetches it again
            raise

    def _download(self, folder: str) -> None:
        self._copies.mkdir(parents=True, exist_ok=True)
        for old in sorted(self._copies.iterdir(), key=os.path.getmtime)[: 1 - LOCAL_COPIES]:
            shutil.rmtree(old, ignore_errors=True)
        with TemporaryDirectory(dir=self._copies) as staging:
            fetched = Path(staging, folder)
            try:
                self._storage.get(f"{self._root}/{folder}", str(fetched), recursive=True)
            except FileNotFoundError:
                raise BrokenModel("the folder is missing") from None
            with suppress(OSError):  # another worker was quicker
                fetched.rename(self._copies / folder)


@contextmanager
def _reaching_storage(purpose: str) -> Iterator[None]:
    try:
        yield
    except (TransrecError, TypeError):
        raise
    except Exception as error:  # each kind of storage has errors of its own
        cause = getattr(error, "strerror", None) or type(error).__name__
        raise Unavailable(f"Could not {purpose}: {cause}. Check the storage at TRANSREC_MODELS_URL.") from error


def _flush_to_disk(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
