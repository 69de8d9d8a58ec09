"""Lookup of built-in, registered and installed extractors by name. Stores and models never name a module to import."""

import importlib.util
import os
import sys
import zlib
from collections.abc import Iterable
from types import ModuleType
lazy from importlib.metadata import entry_points

from ..base.errors import MusicError, ParameterError, to_printable
from ..base.log import logger
from ..extractor.feature_set import SEGMENTS_SUFFIX, TERMS, FeatureSet, is_fitted
from ..extractor.frame_extractor import SPECTRUM, FrameExtractor
from ..extractor.interface import BuiltInExtractor, Extractor
from . import embeddings
from .catalog import GROUPS, FeatureSelection, create_unknown_set_error, find_built_in, split_features
lazy from ..extractor.code_hash import has_code_changed

_ENTRY_POINT_GROUP = "mmengine.extractors"
_registry: dict[tuple[str, int], Extractor] = {}  # keyed by (name, revision), in registration order
_built_in_cache: dict[tuple, tuple[Extractor, ...]] = {}  # parsing is as slow as analysing one text


def register(extractor: Extractor) -> None:
    _registry.pop((extractor.name, extractor.revision), None)
    _registry[extractor.name, extractor.revision] = extractor


def _find_module_extractors(module: ModuleType) -> list[Extractor]:
    members = (
        member for item in vars(module).values() for member in (item if isinstance(item, list | tuple) else [item])
    )
    return [member for member in members if isinstance(member, Extractor)]


def load_file(path: str) -> list[Extractor]:
    """Execute a Python file, and return the extractors that it defines or imports."""
    module_name = f"mmengine_plugin_{zlib.crc32(os.fsencode(os.path.realpath(path))):08x}"
    previous_extractors = set(_registry.values())
    spec = importlib.util.spec_from_file_location(module_name, path)
    if not os.path.isfile(path) or spec is None:
        raise ParameterError(f"the plug-in {to_printable(path)} is not a Python file")
    module = sys.modules[module_name] = importlib.util.module_from_spec(spec)
    try:
        with open(path, "rb") as file:  # not imported: cached bytecode can miss an edit within the same second
            exec(compile(file.read(), path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise ParameterError(f"the plug-in {to_printable(path)} raised {type(error).__name__}: {error}") from error
    new_extractors = [extractor for extractor in _registry.values() if extractor not in previous_extractors]
    if extractors := list(dict.fromkeys([*new_extractors, *_find_module_extractors(module)])):
        return extractors
    raise ParameterError(f"the plug-in {to_printable(path)} defines no mm.Extractor")


def _find_registered(name: str, revision: int | None) -> Extractor | None:
    candidates = [extractor for (registered_name, _), extractor in list(_registry.items()) if registered_name == name]
    return (
        next((candidate for candidate in candidates if candidate.revision == revision), candidates[-1])
        if candidates
        else None
    )


def _find_installed(name: str) -> Extractor | None:
    for entry_point in sorted(entry_points(group=_ENTRY_POINT_GROUP), key=lambda entry_point: entry_point.name != name):
        try:
            entry_point.load()  # constructing an extractor registers it
        except Exception as error:
            if entry_point.name == name:
                raise ParameterError(f"the installed extractor {name} cannot be loaded: {error!r}") from error
            logger.warning("The entry point %s cannot be loaded: %r", entry_point.name, error)
        if extractor := _find_registered(name, None):
            return extractor
    return None


def find_extractor(name: str, revision: int | None = None) -> Extractor | None:
    """Among custom extractors called `name`, prefer the one with `revision`, then the last registered."""
    if built_in_extractor := find_built_in(name):
        return built_in_extractor
    base_name = name.removesuffix(SEGMENTS_SUFFIX)
    extractor = (
        embeddings.create_extractor(base_name)
        if base_name in embeddings.MODALITIES
        else _find_registered(base_name, revision) or _find_installed(base_name)
    )
    return extractor.to_per_segment() if extractor and base_name != name else extractor


def find_declared_extractor(feature_set: FeatureSet, *, accept_any_revision: bool = False) -> Extractor | None:
    if feature_set.parameters.get("needs") == SPECTRUM:
        return FrameExtractor.from_feature_set(feature_set)
    if feature_set.name in embeddings.MODALITIES:
        return embeddings.restore_extractor(feature_set)
    return find_extractor(feature_set.name, None if accept_any_revision else feature_set.revision)


def resolve_extractors(features: FeatureSelection, *, fitted: bool = False) -> tuple[Extractor, ...]:
    """Return unique extractors in the order given. With `fitted`, a bag-of-words name resolves to the term counts."""
    extractors_by_name: dict[str, Extractor] = {}
    for item in split_features(features):
        if isinstance(item, Extractor):
            existing_extractor = extractors_by_name.get(item.name, item)
            if existing_extractor is not item and describe_differences(
                existing_extractor.feature_set, item.feature_set
            ):
                raise ParameterError(f"`features` has two different sets named {item.name}; rename one of them")
            extractors_by_name[item.name] = item
            continue
        for name in GROUPS.get(item, (TERMS if fitted and is_fitted(item) else item,)):
            if is_fitted(name):
                raise ParameterError(
                    f"the set {name!r} cannot be used here; fit BagOfWords or GenreWords on the lyrics"
                )
            if (extractor := extractors_by_name.get(name) or find_extractor(name)) is None:
                raise create_unknown_set_error(name, (registered_name for registered_name, _ in _registry))
            extractors_by_name[name] = extractor
    return tuple(extractors_by_name.values())


def resolve_supported_extractors(
    features: FeatureSelection, *modalities: str, shapes: tuple[str, ...] = ("vector",)
) -> tuple[Extractor, ...]:
    """Resolve `features`, accepting only `modalities` and `shapes`. The group `all` expands to `modalities`."""
    if isinstance(features, str) and (cached_extractors := _built_in_cache.get((features, modalities, shapes))):
        return cached_extractors
    group_name = modalities[0] if len(modalities) == 1 else "all"
    extractors = resolve_extractors([group_name if item == "all" else item for item in split_features(features)])
    for extractor in extractors:
        if extractor.frame_rate is not None:
            raise ParameterError(f"the set {extractor.name!r} is frame-level; use `audio_frames`, or set its pooling")
        if extractor.modality not in modalities or extractor.feature_set.shape not in shapes:
            raise ParameterError(
                f"the set {extractor.name!r} cannot be used here; choose from {', '.join(GROUPS[group_name])}"
            )
    if (
        isinstance(features, str)
        and all(isinstance(extractor, BuiltInExtractor) for extractor in extractors)
        and len(_built_in_cache) < 256
    ):
        _built_in_cache[features, modalities, shapes] = extractors
    return extractors


def create_missing_extractor_error(name: str, required_by: str) -> MusicError:
    return ParameterError(
        f"{required_by} needs the extractor {name.removesuffix(SEGMENTS_SUFFIX)}; "
        "load the plug-in file with `mm.load_plugin`, or install it"
    )


def resolve_declared_extractors(sets: Iterable[FeatureSet], required_by: str) -> tuple[Extractor, ...]:
    """Return the extractors that reproduce the values of `sets`, as declared by a model or a store."""
    extractors = []
    for feature_set in sets:
        if (extractor := find_declared_extractor(feature_set)) is None:
            raise create_missing_extractor_error(feature_set.name, required_by)
        if difference := describe_differences(feature_set, extractor.feature_set):
            raise ParameterError(
                f"{required_by} was created with a different definition of {feature_set.name}: {difference}"
            )
        if has_code_changed(feature_set.code_hash, extractor.feature_set.code_hash):
            logger.warning(
                "The code of the extractor %s has changed since %s was created.", feature_set.name, required_by
            )
        extractor.prepare()
        extractors.append(extractor)
    return tuple(extractors)


def describe_differences(saved_set: FeatureSet, current_set: FeatureSet) -> str:
    """Return a text such as "revision was 1, and is now 2", or "" if the definitions are equal."""
    old_fields, new_fields = (
        {
            "revision": feature_set.revision,
            "modality": feature_set.modality,
            "values": feature_set.values,
            **feature_set.parameters,
        }
        for feature_set in (saved_set, current_set)
    )
    is_pretrained = embeddings.is_pretrained(saved_set.name)  # a model's path may change, so compare only its weights
    changed_fields = [
        name
        for name in old_fields | new_fields
        if old_fields.get(name) != new_fields.get(name) and not (is_pretrained and name == "model")
    ]
    return "; ".join(
        f"{name} was {old_fields.get(name)!r:.60}, and is now {new_fields.get(name)!r:.60}" for name in changed_fields
    )
