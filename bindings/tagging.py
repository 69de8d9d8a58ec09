"""Writing results into audio files' tags."""

from collections.abc import Callable, Sequence
from numbers import Real

from .engine.base.errors import ParameterError, StoreError
from .engine.base.paths import Path
from .engine.dataset.keys import validate_key_notation
from .engine.features.catalog import split_feature_names
from .engine.tagging.editing import TagEditor, Tagging
from .engine.tagging.formats.base import FIELDS
from .engine.tagging.proposals import build_proposals
from .stores import Store, get_reader, open_store
lazy from .engine.learn.prediction import Prediction
lazy from .models import Model, load_model


def _predict_genres(store: Path | Store, model: Path | Model) -> list[Prediction]:
    genre_model = model if isinstance(model, Model) else load_model(model)
    if genre_model.task == "number":
        raise ParameterError("the model predicts a number, which cannot be a genre")
    return genre_model.predict(store)


def tag(
    store: Path | Store,
    model: Path | Model | None = None,
    *,
    write: bool = False,
    fields: str | Sequence[str] | None = None,
    overwrite: bool = False,
    min_probability: float | None = None,
    key_notation: str = "standard",
    undo: bool = False,
    progress: Callable[[int, int], None] | None = None,
    where: str | None = None,
) -> Tagging:
    """Fill in the BPM, key and genre tags of a store's audio files. Nothing changes unless `write` is true.

    Parameters
    ----------
    store : path or Store
    model : path or Model, optional
        The model that predicts the genre.
    write : bool
        Change the files, and record their old values in the store.
    fields : str or list
        Any of "bpm", "key" and "genre". By default "bpm" and "key", and also "genre" if `model` is passed.
    overwrite : bool
        Also replace values that the files already have.
    min_probability : float, optional
        Write only values with at least this probability. By default 0.7 for a BPM or a key, and 0.6 for a genre.
    key_notation : {"standard", "camelot"}
        With "camelot", A minor is "8A".
    undo : bool
        Restore all old values that the store has recorded, instead of writing new values.
    progress : callable
        Called with the number of completed files and their total.
    where : str, optional
        Use only the songs that match this filter, as for `open_store`.

    Returns
    -------
    Tagging

    Examples
    --------
    >>> sorted({change.field for change in mm.tag(songs).changes})
    ['bpm', 'key']
    """
    filtered_store, key_notation = open_store(store, where=where), validate_key_notation(key_notation)
    reader = get_reader(filtered_store)
    field_names = list(FIELDS[: 2 if model is None else 3] if fields is None else split_feature_names(fields))
    if undo and (model is not None or fields is not None or overwrite):
        raise ParameterError(
            "`undo=True` restores all old values, and cannot be combined with `model`, `fields` or `overwrite=True`"
        )
    if not field_names or not set(field_names) <= set(FIELDS):
        raise ParameterError(f"fields must be a non-empty subset of {', '.join(FIELDS)}, not {fields!r}")
    if ("genre" in field_names) == (model is None):
        raise ParameterError("the field genre and `model` require each other; pass both or neither")
    if min_probability is not None and (not isinstance(min_probability, Real) or not 0 <= min_probability <= 1):
        raise ParameterError(f"min_probability must be from 0 to 1, not {min_probability!r}")
    if not reader.count_present("audio") and not filtered_store._is_filtered:
        raise StoreError("the store has no audio files to tag")
    editor = TagEditor(reader, progress or (lambda done_count, total_count: None), write=write)
    if undo:
        return editor.undo_edits(skips_unlisted_songs=filtered_store._is_filtered)
    predictions = [] if model is None else _predict_genres(filtered_store, model)
    return editor.fill_fields(
        build_proposals(reader, field_names, predictions, min_probability, key_notation), overwrite=overwrite
    )
