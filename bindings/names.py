"""The names of feature values."""

from .engine.features.catalog import FeatureSelection
from .engine.features.plugins import resolve_supported_extractors


def feature_names(features: FeatureSelection) -> list[str]:
    """Return the name of each value of the sets in `features`.

    Parameters
    ----------
    features : str, Extractor or list

    Returns
    -------
    list of str
        In the order of the values. `Store.feature_names` also covers a store's attached sets.

    Examples
    --------
    >>> mm.feature_names("ssd+rhyme")[:2]
    ['ssd.mean.band01', 'ssd.mean.band02']
    """
    return [
        name
        for extractor in resolve_supported_extractors(features, "audio", "lyrics")
        for name in extractor.feature_set.columns
    ]
