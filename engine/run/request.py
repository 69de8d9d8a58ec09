"""A run's parameters, and the manifest and extractors derived from them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..base.errors import ParameterError
from ..base.settings import Settings
from ..extractor.feature_set import FINGERPRINTS, SEGMENTS_SUFFIX, TERMS
from ..extractor.frame_extractor import check_not_normalized
from ..extractor.interface import BuiltInExtractor, Extractor
from ..features import embeddings, plugins
from ..features.catalog import DEFAULT_SETS, Catalog
from ..identity.planner import RunPolicy
from ..inputs.song import Input, InputOptions
from ..store import manifest_changes
from ..store.layout import Manifest


@dataclass(frozen=True)
class ExtractionRequest:
    paths: list[str]
    store: Path
    features: Sequence[Extractor] | None
    settings: Mapping[str, Any]  # only the settings that the caller passed
    options: InputOptions = field(default_factory=InputOptions)
    policy: RunPolicy = field(default_factory=RunPolicy)
    segment_extractors: Sequence[Extractor] = ()
    plugin_extractors: Sequence[Sequence[Extractor]] = ()  # one sequence per plug-in file
    force: bool = False
    models: Mapping[str, str | None] = field(default_factory=dict)  # by requested embedding set
    per_segment_model_sets: Sequence[str] = ()

    def resolve_extractors(self, stored_manifest: Manifest | None) -> list[Extractor]:
        """Return the requested extractors, then the available custom extractors of the store's other sets."""
        stored_names = stored_manifest.computed_sets if stored_manifest else ()
        default_extractors = (
            () if stored_manifest or self.features is not None else plugins.resolve_extractors(DEFAULT_SETS)
        )
        requested_extractors = [*(self.features or default_extractors), *self.segment_extractors]
        for name, model in self.models.items():
            stored_set = stored_manifest.sets.get(name) if stored_manifest and not model else None
            requested_extractors.append(
                embeddings.restore_extractor(stored_set) if stored_set else embeddings.create_extractor(name, model)
            )
            requested_extractors += (
                [requested_extractors[-1].to_per_segment()] if name in self.per_segment_model_sets else []
            )
        base_names = {
            name.removesuffix(SEGMENTS_SUFFIX)
            for name in (*stored_names, *(extractor.name for extractor in requested_extractors))
        }
        # All of a plug-in file's extractors are used, unless the request or the store selects a subset.
        requested_extractors += [
            extractor
            for file_extractors in self.plugin_extractors
            if base_names.isdisjoint(member.name for member in file_extractors)
            for extractor in file_extractors
        ]
        if any(extractor.modality == "lyrics" for extractor in requested_extractors):
            requested_extractors += plugins.resolve_extractors(TERMS)  # word counts, for bag-of-words sets
        modalities = {
            extractor_or_set.modality
            for extractor_or_set in (*requested_extractors, *(stored_manifest.sets.values() if stored_manifest else ()))
        }
        requested_extractors += plugins.resolve_extractors(FINGERPRINTS) if "audio" in modalities else ()
        extractors_by_name = {extractor.name: extractor for extractor in requested_extractors}
        for feature_set in (
            stored_manifest.sets[name] for name in stored_names if stored_manifest and name not in extractors_by_name
        ):
            base_extractor = extractors_by_name.get(feature_set.name.removesuffix(SEGMENTS_SUFFIX))
            if not feature_set.is_built_in and (
                extractor := base_extractor.to_per_segment()
                if base_extractor
                else plugins.find_declared_extractor(feature_set, accept_any_revision=True)
            ):
                extractors_by_name[feature_set.name] = extractor
        return list(extractors_by_name.values())

    def build_manifest(
        self, stored_manifest: Manifest | None, inputs: Sequence[Input], options_by_origin: Mapping[str, InputOptions]
    ) -> tuple[Manifest, Collection[str]]:
        manifest = stored_manifest or Manifest(Catalog(()), Settings(**self.settings))
        if difference := manifest.settings.describe_differences(replace(manifest.settings, **self.settings)):
            raise ParameterError(f"in this store {difference}; omit the option, or extract into a new store")
        extractors = self.resolve_extractors(stored_manifest)
        check_not_normalized(extractors, manifest.settings)
        # A stored custom set takes precedence over a built-in set of the same name from a later version.
        feature_sets = [
            extractor.feature_set
            for extractor in extractors
            if not (isinstance(extractor, BuiltInExtractor) and extractor.name in manifest.sets)
        ]
        manifest, cleared_sets = manifest_changes.add_sets(manifest, feature_sets, force=self.force)
        for source in inputs:
            manifest = manifest_changes.add_columns(manifest, source.columns)
        non_default_options = {
            origin: input_options
            for origin, input_options in options_by_origin.items()
            if input_options != InputOptions()
        }
        return replace(manifest, inputs={**manifest.inputs, **non_default_options}), cleared_sets
