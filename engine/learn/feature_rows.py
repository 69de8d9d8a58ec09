"""Resolve the feature sets of an experiment's row or of a model."""

from ..base.errors import ParameterError
from ..dataset.songs import get_modality_masks
from ..extractor.feature_set import TERMS
from ..features.catalog import LYRICS_SETS, FeatureSelection, split_feature_names
from ..store.reader import StoreReader
from .estimators import auto
from .estimators.classifiers import ClassifierSpec
from .estimators.pipeline import FeatureNames


def format_row_name(features: FeatureSelection) -> str:
    return "+".join(split_feature_names(features))


def resolve_features(store: StoreReader, features: FeatureSelection, classifier: ClassifierSpec) -> FeatureNames:
    set_names = store.sets.parse(features)
    if vector_sets := [name for name in store.require_sets(set_names) if name != TERMS]:
        store.require_fixed_size_sets(vector_sets)
    if classifier.is_auto:
        includes_terms = {"lyrics", "all"} & set(split_feature_names(features)) and TERMS in store.sets
        return tuple(dict.fromkeys((*set_names, TERMS))) if includes_terms else set_names
    if TERMS in set_names:
        raise ParameterError(
            f"only auto accepts the set terms; {classifier.name} needs a bag of words, such as bow1000"
        )
    return set_names


def get_default_row(store: StoreReader, *, for_auto: bool) -> str:
    """Return the stored sets of the populated modalities. Only `auto` accepts songs that lack a modality."""
    modality_masks = get_modality_masks(store, default_sets := auto.select_auto_features(store.sets))
    max_song_count = max(mask.sum() for mask in modality_masks.values())
    modalities = [
        modality
        for modality, mask in modality_masks.items()
        if mask.sum() >= (min(max_song_count, 1) if for_auto else max_song_count / 2)
    ]
    set_names = [name for name in default_sets if store.sets.get_modality(name) in modalities]
    if set(LYRICS_SETS) <= set(set_names):
        set_names = [
            name
            for name in set_names
            if (name == TERMS or store.sets.get_modality(name) != "lyrics") and (name != TERMS or not for_auto)
        ] + ["lyrics"]
    return "+".join(name if name != TERMS or for_auto else "bow1000" for name in set_names)
