"""The feature sets that a run computes for each song, and their serialization for other processes."""

import pickle
import sys
import sysconfig
import threading
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, lru_cache

lazy import cloudpickle

from ..base.errors import ParameterError
from ..base.settings import Settings
from ..extractor.feature_set import EMBEDDING
from ..extractor.interface import BuiltInExtractor, Extractor
from ..features.catalog import Catalog, find_built_in
from ..store.layout import Manifest
from ..store.records import join_revisions, split_revisions

_pickle_lock = threading.Lock()  # cloudpickle's pickle-by-value registry is process-global


class ExtractionConfig:
    def __init__(self, manifest: Manifest, extractors: Iterable[Extractor]) -> None:
        """`extractors` may omit the built-in extractors, and any custom extractor that no song needs."""
        self.manifest, self.settings = replace(manifest, inputs={}), manifest.settings
        self._custom_extractors = {
            extractor.name: extractor for extractor in extractors if not isinstance(extractor, BuiltInExtractor)
        }
        feature_sets = [manifest.sets[name] for name in manifest.computed_sets]
        extractors_by_name = {
            feature_set.name: find_built_in(feature_set.name)
            if feature_set.is_built_in
            else self._custom_extractors.get(feature_set.name)
            for feature_set in feature_sets
        }
        self.extractors = [extractor for extractor in extractors_by_name.values() if extractor]
        # The value is None if the extractor is unavailable.
        self.custom_extractors = {
            feature_set.name: extractors_by_name[feature_set.name]
            for feature_set in feature_sets
            if not feature_set.is_built_in
        }
        self.revisions = join_revisions(feature_set.revision for feature_set in feature_sets)
        self.audio_sets = frozenset(feature_set.name for feature_set in feature_sets if feature_set.modality == "audio")
        self.lyrics_sets = frozenset(
            feature_set.name for feature_set in feature_sets if feature_set.modality == "lyrics"
        )
        self.text_sets = frozenset(
            feature_set.name for feature_set in feature_sets if feature_set.parameters["needs"] == "text"
        )
        self.has_slow_extractors = any(feature_set.family == EMBEDDING for feature_set in feature_sets)
        self._current_sets_cache: dict[str, frozenset[str]] = {}

    @classmethod
    def from_extractors(cls, extractors: Iterable[Extractor], settings: Settings) -> ExtractionConfig:
        extractors = list(extractors)
        return cls(Manifest(Catalog(extractor.feature_set for extractor in extractors), settings), extractors)

    def get_current_sets(self, revisions: str) -> frozenset[str]:
        """Return the names of the sets that are up to date in a row with `revisions`."""
        if revisions not in self._current_sets_cache:
            row_revisions = split_revisions(revisions, self.manifest.computed_sets)
            self._current_sets_cache[revisions] = frozenset(
                name for name in row_revisions if row_revisions[name] == self.manifest.sets[name].revision
            )
        return self._current_sets_cache[revisions]

    @cached_property
    def serialized(self) -> bytes:
        """The pickled config. A custom function's module is pickled by value, unless the module is installed."""
        install_paths = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
        functions = (
            getattr(extractor.compute, "func", extractor.compute) for extractor in self._custom_extractors.values()
        )
        modules = {sys.modules.get(getattr(function, "__module__", None) or "") for function in functions}
        with _pickle_lock:
            local_modules = [
                module
                for module in modules
                if module and not getattr(module, "__file__", install_paths[0]).startswith(install_paths)
            ]
            local_modules = [
                module
                for module in local_modules
                if module.__name__ not in cloudpickle.list_registry_pickle_by_value()
                and module.__name__.partition(".")[0] != "mmengine_music"
            ]
            try:
                for module in local_modules:
                    cloudpickle.register_pickle_by_value(module)
                return cloudpickle.dumps((self.manifest, list(self._custom_extractors.values())))
            except Exception as error:
                raise ParameterError(
                    f"{' or '.join(self._custom_extractors)} cannot be pickled for another process: {error}"
                ) from error
            finally:
                for module in local_modules:
                    cloudpickle.unregister_pickle_by_value(module)


@lru_cache(maxsize=2)
def deserialize_config(serialized_config: bytes) -> ExtractionConfig:
    return ExtractionConfig(*pickle.loads(serialized_config))
