"""Base classes of results."""

import dataclasses
import datetime
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any


def to_json_value(value: Any) -> Any:
    """Convert arrays to lists, named tuples and dataclasses to dicts, and NaN to None."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    elif dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    match value:
        case Mapping():
            return {str(key): to_json_value(item) for key, item in value.items()}
        case list() | tuple():
            return list(map(to_json_value, value))
        case float() if not math.isfinite(value):
            return None
        case datetime.date():
            return value.isoformat()
    return value


class Serializable:
    def to_dict(self) -> dict[str, Any]:
        """Return a copy that `json.dumps` accepts: arrays are lists, and NaN is None."""
        return to_json_value(self)


class Result(Serializable, dict[str, Any]):
    """A dict whose keys are also typed attributes."""

    if not TYPE_CHECKING:  # so that a misspelt attribute is a type error

        def __getattr__(self, name: str) -> Any:
            if name in self:
                return self[name]
            if name in type(self).__annotations__:
                return None
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")

        def __setattr__(self, name: str, value: Any) -> None:
            if name.startswith("_"):
                super().__setattr__(name, value)
            else:
                self[name] = value
