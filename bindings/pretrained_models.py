"""Pretrained encoders as feature sets."""

from typing import Literal

from .engine.base.errors import ParameterError
from .engine.base.paths import Path, validate_path
from .engine.extractor.interface import Extractor
from .engine.features import embeddings


def pretrained(modality: Literal["audio", "lyrics"], model: Path | None = None) -> Extractor:
    """Create `audio_embedding` or `lyrics_embedding` from a pretrained model. Requires the `pretrained` extra.

    The call also registers the location of the weights in this process, so that a store or a model file that was
    created with the same weights at another path can load them.

    Parameters
    ----------
    modality : {"audio", "lyrics"}
    model : str or path, optional
        A name on the Hugging Face hub, which is downloaded once, or a directory. If None, the set's default model.

    Returns
    -------
    Extractor
        Accepted by any `features` argument.

    Examples
    --------
    >>> multilingual = mm.pretrained("lyrics", "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2")
    >>> mm.lyrics_features("La noche es larga", features=multilingual)["lyrics_embedding"].shape
    (384,)
    """
    if modality not in embeddings.DEFAULT_MODELS:
        raise ParameterError(f"modality must be 'audio' or 'lyrics', not {modality!r:.60}")
    return embeddings.create_extractor(f"{modality}_embedding", None if model is None else validate_path(model))
