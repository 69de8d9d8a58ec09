"""Validation of the arguments that `evaluate`, `folds` and `train` share."""

from collections.abc import Iterable, Mapping
from typing import Any

from .engine.base.errors import ParameterError
from .engine.base.validation import validate_integer
from .engine.learn.data.corpus import TargetSpec
from .engine.learn.estimators.classifiers import ClassifierSpec, parse_classifiers
from .engine.learn.estimators.external import get_last_step


def validate_target(label: Any, task: Any, split: Any, group: Any, seed: Any) -> TargetSpec:
    for name, value in {"label": label, "task": task or "", "split": split, "group": group or ""}.items():
        if not isinstance(value, str):
            raise ParameterError(f"{name} must be a str, not {value!r:.60}; to use your own values, attach them first")
    return TargetSpec(label, task, split, group, validate_integer("seed", seed, 0))


def validate_classifiers(classifier: Any) -> list[ClassifierSpec]:
    """Parse `classifier`: a name or a scikit-learn estimator, a list of them, or a dict of estimators by name."""
    is_single_classifier = (
        isinstance(classifier, str) or hasattr(classifier, "fit") or not isinstance(classifier, Iterable)
    )
    named_classifiers = (
        classifier.items()
        if isinstance(classifier, Mapping)
        else [("", entry) for entry in ([classifier] if is_single_classifier else classifier)]
    )
    spec_by_name: dict[str, ClassifierSpec] = {}
    for name, entry in named_classifiers:
        if isinstance(entry, str):
            spec_by_name |= {parsed_name: ClassifierSpec(parsed_name) for parsed_name in parse_classifiers(entry)}
            continue
        if isinstance(entry, type) or not all(
            hasattr(entry, method_name) for method_name in ("fit", "predict", "__sklearn_tags__")
        ):
            raise ParameterError(
                f"classifier must be a name or a scikit-learn estimator such as SVC(), not {entry!r:.60}"
            )
        name = base_name = str(name) or type(get_last_step(entry)).__name__
        while name in spec_by_name:
            name = f"{base_name} {1 + sum(existing_name.startswith(base_name) for existing_name in spec_by_name)}"
        spec_by_name[name] = ClassifierSpec(name, estimator=entry)
    return list(spec_by_name.values())
