"""Training a classifier, and labelling music with it."""

import pathlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from numpy.typing import ArrayLike

from .engine.base.errors import ParameterError
from .engine.base.paths import Path, validate_path
from .engine.base.settings import Settings
from .engine.base.sources import Source
from .engine.base.validation import map_in_threads, resolve_thread_count, to_song_list
from .engine.features.catalog import FeatureSelection
from .engine.inputs.discovery import validate_input_options
from .engine.learn import model, prediction
from .engine.learn.evaluation.outcome import Score
from .engine.learn.parallel import FoldExecutor
from .engine.learn.persistence import model_file
from .engine.learn.prediction import Prediction
from .engine.learn.source_predictor import SourcePredictor
from .engine.run.summary import Progress
from .inputs import partition_inputs
from .stores import Store, get_reader
from .training_arguments import validate_classifiers, validate_target


class Model:
    """A classifier from `train` or `load_model`.

    Attributes
    ----------
    task : {"class", "tags", "number"}
    classes, features : list of str
        The names of the classes or tags, and of the feature sets.
    classifier : str
    settings : Settings
        The extraction settings of the training features, which `predict` also uses.
    training : dict
        The number of training songs, the counts of excluded songs by reason, and the classes that lacked a modality.

    Examples
    --------
    >>> mm.train(songs, features="ssd")
    <Model auto on ssd: dance, folk, metal>
    """

    def __init__(self, trained_model: model.TrainedModel) -> None:
        self._trained_model = trained_model
        self._predictors = {explain: SourcePredictor(trained_model, explain=explain) for explain in (False, True)}
        self.classes = trained_model.classes
        self.features = trained_model.features
        self.classifier = trained_model.classifier
        self.task = trained_model.task
        self.settings, self.training = Settings(**trained_model.settings), trained_model.training

    def __repr__(self) -> str:
        return f"<Model {self.classifier} on {'+'.join(self.features)}: {', '.join(self.classes)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self._trained_model,)

    def save(self, path: Path, *, force: bool = False) -> None:
        """Write the model to a file.

        Parameters
        ----------
        path : path
        force : bool
            Replace a file that is not a model.

        Examples
        --------
        >>> mm.train(songs).save("saved.model")
        """
        model_file.save_model(self._trained_model, pathlib.Path(validate_path(path)), force=force)

    def predict(
        self,
        inputs: Source | Store | Iterable[Source | Store],
        *,
        threads: int | None = None,
        lyrics_dir: Path | None = None,
        encoding: str | None = None,
        columns: dict[str, str] | None = None,
        separator: str | None = None,
        progress: Callable[[Progress], None] | None = None,
        explain: bool = False,
        where: str | None = None,
    ) -> list[Prediction]:
        """Label songs.

        Parameters
        ----------
        inputs : source or list of sources
            Audio and lyrics files, directories, tables and stores; or audio files as bytes or open binary files.
        threads, lyrics_dir, encoding, columns, separator, progress
            As for `extract`.
        explain : bool
            Add an "explanation" to each prediction.
        where : str, optional
            Use only the songs that match this filter, as for `open_store`.

        Returns
        -------
        list of Prediction
            Sorted by id, followed by the in-memory songs, whose id is their index in `inputs`. A song that cannot be
            labelled has the label None and an "error". A song that was labelled although one of its files failed also
            has an "error".

        Examples
        --------
        >>> [song.label for song in mm.train(songs).predict("examples/folk")]
        ['folk', 'folk', 'folk', 'folk']
        """
        stores, paths, memory_sources = partition_inputs(inputs, where)
        options = validate_input_options(lyrics_dir, None, encoding, columns, separator)
        worker_count = resolve_thread_count(threads)
        predictions = [
            song for store in stores for song in prediction.predict_store(self._trained_model, store, explain=explain)
        ]
        predictor = self._predictors[bool(explain)]
        predictions += predictor.predict_paths(paths, options, worker_count, progress) if paths else []
        predictions.sort(key=lambda song: song["id"])
        return predictions + map_in_threads(
            lambda id_and_source: predictor.predict_source(id_and_source[0], id_and_source[1], options.encoding),
            memory_sources,
            worker_count,
        )

    def predict_song(
        self,
        audio: Source | ArrayLike | None = None,
        lyrics: Source | None = None,
        *,
        sample_rate: float | None = None,
        features: Mapping[str, ArrayLike] | None = None,
        explain: bool = False,
    ) -> Prediction:
        """Label one song, without writing to disk or starting threads. Silence raises `InputError`.

        Parameters
        ----------
        audio : path, bytes, binary file or array, optional
        lyrics : str, bytes, binary file or pathlib.Path, optional
            A str is the lyrics text, not a path. If omitted, the lyrics in the audio file's tags are used.
        sample_rate : int
            Required for an array of samples.
        features : dict
            Instead of `audio`: the values of the model's audio sets, from `AudioStream` or `audio_features`.
        explain : bool
            Add an "explanation".

        Returns
        -------
        Prediction
            It also has the song's "features".

        Examples
        --------
        >>> content = pathlib.Path("examples/metal/iron-tide.mp3").read_bytes()
        >>> mm.train(songs).predict_song(content, "Iron and ashes, thunder and flame").label
        'metal'
        """
        if audio is not None and features is not None:
            raise ParameterError("pass either `audio` or `features`, but not both")
        if audio is None and lyrics is None and features is None:
            raise ParameterError("pass the song's audio, its lyrics or both")
        return self._predictors[bool(explain)].predict_song(audio, sample_rate, lyrics, features)

    def predict_lyrics(self, texts: Iterable[str]) -> list[Prediction]:
        """Label a batch of lyrics texts.

        Parameters
        ----------
        texts : list of str

        Returns
        -------
        list of Prediction
            In the format of `predict`. Each id is the text's index in `texts`.

        Examples
        --------
        >>> mm.train(songs).predict_lyrics(["thunder and ashes, steel and darkness"])[0].label
        'metal'
        """
        return self._predictors[False].predict_texts(to_song_list(texts))

    def score(self, predictions: Iterable[Prediction]) -> Score:
        """Score the predictions for songs that have a known label.

        Parameters
        ----------
        predictions : list of Prediction
            The result of `predict`. Only predictions with a known label, under the key "given", are scored.

        Returns
        -------
        Score
            "songs", the number of scored predictions, and the metrics that `evaluate` reports for the model's task.

        Examples
        --------
        >>> model = mm.train(songs)
        >>> model.score(model.predict("examples")).accuracy
        1.0
        """
        return Score(prediction.score_predictions(self._trained_model, list(predictions)))


def train(
    store: Path | Store,
    out: Path | None = None,
    *,
    features: FeatureSelection | None = None,
    classifier: str = "auto",
    label: str = "label",
    task: str | None = None,
    split: str = "artist",
    group: str | None = None,
    seed: int = 0,
    force: bool = False,
    threads: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    where: str | None = None,
) -> Model:
    """Fit a classifier on a store's labelled songs.

    Parameters
    ----------
    store : path or Store
    out : path, optional
        The output path of the model file.
    force : bool
        Replace a file that is not a model.
    features : str or list
        The sets to train on. The entries of a list are combined: ``["rhyme", "pos"]`` equals ``"rhyme+pos"``.
        By default, the sets that `evaluate` uses.
    classifier : str
    label, task, split, group, seed, threads, progress
        As for `evaluate`. If `split` is a column of train, validation and test, only the training songs are used.
    where : str, optional
        Use only the songs that match this filter, as for `open_store`.

    Returns
    -------
    Model

    Examples
    --------
    >>> mm.train(songs, "genres.model").classes
    ['dance', 'folk', 'metal']
    """
    classifier_specs, target_spec = validate_classifiers(classifier), validate_target(label, task, split, group, seed)
    if len(classifier_specs) != 1:
        raise ParameterError("`train` takes exactly one classifier; compare several with `evaluate`")
    if classifier_specs[0].estimator is not None:
        raise ParameterError(
            "a model file cannot store a custom estimator; fit it on `store.matrix` and save it separately"
        )
    if out is not None:
        model_file.check_model_replaceable(pathlib.Path(validate_path(out)), force=force)
    executor = FoldExecutor(resolve_thread_count(threads), progress or (lambda done_count, total_count: None))
    trained_model = Model(
        model.train_model(get_reader(store, where), features, classifier_specs[0], target_spec, executor)
    )
    if out is not None:
        trained_model.save(out, force=force)
    return trained_model


def load_model(path: Path) -> Model:
    """Load a model. Nothing in the file is run as code, and nothing that it names is imported.

    Parameters
    ----------
    path : path

    Returns
    -------
    Model

    Examples
    --------
    >>> mm.train(songs, "copy.model").classes == mm.load_model("copy.model").classes
    True
    """
    return Model(model_file.load_model_file(pathlib.Path(validate_path(path))))
