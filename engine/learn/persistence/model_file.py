"""The model file: a zip archive that contains data and no code."""

import json
import zipfile
from pathlib import Path

from ...base import outputs
from ...base.errors import InputError, to_printable
from ...base.log import logger
from ...base.outputs import open_output
from ...base.settings import Settings
from ...features.catalog import Catalog
from ..data.tasks import TASK_CLASS_BY_TYPE
from ..estimators import classifiers, trees
from ..model import TrainedModel
from . import format1
from .archive import deserialize_value, serialize_value

FORMAT_VERSION = 3  # format 2 lacks some fields, which have defaults
_MANIFEST_NAME = "mmengine.json"
_MAX_UNCOMPRESSED_BYTES = 2**34


def _is_model_file(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return _MANIFEST_NAME in archive.namelist()


def check_model_replaceable(path: Path, *, force: bool) -> None:
    """Check that `path` may be overwritten. Any model file may be, even one written on another machine."""
    outputs.check_replaceable(path, force=force or (path.is_file() and _is_model_file(path)))


def save_model(model: TrainedModel, path: Path, *, force: bool) -> None:
    check_model_replaceable(path, force=force)
    with open_output(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        manifest = {"format_version": FORMAT_VERSION, "model": serialize_value(model, archive)}
        archive.writestr(_MANIFEST_NAME, json.dumps(manifest))


def _validate_model(model: object) -> TrainedModel:
    if not isinstance(model, TrainedModel):
        raise ValueError(f"expected a model, got {type(model).__name__}")
    Settings(**model.settings)
    scorer = getattr(model.predictor, "scorer", None)
    for member_scorer in scorer.scorers if isinstance(scorer, classifiers.OneVsRest) else [scorer]:
        if isinstance(member_scorer, trees.Forest):
            member_scorer.validate_indices(model.predictor.feature_count)
    if model.task not in TASK_CLASS_BY_TYPE:
        raise ValueError(f"unknown task {model.task!r}")
    return model


def load_model_file(path: Path) -> TrainedModel:
    printable_path = to_printable(str(path))
    if not path.is_file() or not _is_model_file(path):
        problem = "is not a model" if path.exists() else "does not exist"
        raise InputError(f"{printable_path} {problem}; the first argument must be a file created by `mmengine train`")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_UNCOMPRESSED_BYTES:
                raise ValueError("uncompressed size exceeds 16 GB")
            manifest = json.loads(archive.read(_MANIFEST_NAME))
            version = int(manifest["format_version"])
            if version <= FORMAT_VERSION:
                model = _validate_model(
                    format1.read_model(archive) if version == 1 else deserialize_value(manifest["model"], archive)
                )
                has_known_sets = Catalog.from_json(model.sets) is not None
    except Exception as error:  # zipfile, zlib, NumPy and SciPy raise different exception types
        raise InputError(f"invalid model file {printable_path}: {str(error).partition(chr(10))[0][:200]}") from error
    if version > FORMAT_VERSION or not has_known_sets:
        raise InputError(
            f"{printable_path} was written by a newer mmengine-music (model format {version}); upgrade to load it"
        )
    if classifiers.ClassifierSpec(model.classifier).is_unavailable:
        raise InputError(f"{printable_path} {classifiers.NO_XGBOOST_MESSAGE}")
    if outdated_sets := [
        declaration["name"]
        for declaration in model.sets
        if declaration["revision"] < model.catalog[declaration["name"]].revision
    ]:
        logger.warning(
            "%s was trained on an older revision of %s; retrain the model.", printable_path, "+".join(outdated_sets)
        )
    return model
