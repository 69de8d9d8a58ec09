"""The type names that the manifest uses for user-defined columns, and conversion of values to those types."""

import datetime
import json
from collections.abc import Iterable
from functools import reduce
from typing import Any

import pyarrow as pa

_LIST_SUFFIX = " list"
_ARROW_TYPES = {
    "text": pa.string(),
    "integer": pa.int64(),
    "number": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
}
_PYTHON_TYPE_NAMES = {bool: "boolean", float: "number", datetime.date: "date", datetime.datetime: "timestamp"}


def to_arrow(type_name: str) -> pa.DataType:
    element_type = _ARROW_TYPES[type_name.removesuffix(_LIST_SUFFIX)]
    return pa.list_(pa.field("element", element_type)) if type_name.endswith(_LIST_SUFFIX) else element_type


def from_arrow(arrow_type: pa.DataType) -> str | None:
    """Return None for unsupported types: binary, and structs such as embedded audio files."""
    types = pa.types
    if types.is_dictionary(arrow_type):
        return from_arrow(arrow_type.value_type)
    if types.is_list(arrow_type) or types.is_large_list(arrow_type) or types.is_fixed_size_list(arrow_type):
        element_type = from_arrow(arrow_type.value_type)
        return element_type and (element_type.endswith(_LIST_SUFFIX) * "text" or element_type + _LIST_SUFFIX)
    predicates = {
        "integer": lambda arrow_type: types.is_integer(arrow_type) and arrow_type != pa.uint64(),
        "number": lambda arrow_type: (
            types.is_floating(arrow_type) or types.is_decimal(arrow_type) or types.is_duration(arrow_type)
        ),
        "boolean": types.is_boolean,
        "date": types.is_date,
        "timestamp": types.is_timestamp,
        "text": lambda arrow_type: not types.is_nested(arrow_type) and "binary" not in str(arrow_type),
    }
    return next((type_name for type_name, predicate in predicates.items() if predicate(arrow_type)), None)


def infer_type(value: Any) -> str | None:
    """Return None for a missing value, which is compatible with any type."""
    if value is None or value != value or value == "" or value == []:
        return None
    if isinstance(value, list):
        element_type = promote_all_types(map(infer_type, value)) or "text"
        return "text" if element_type.endswith(_LIST_SUFFIX) else element_type + _LIST_SUFFIX
    return "integer" if type(value) is int and abs(value) < 2**63 else _PYTHON_TYPE_NAMES.get(type(value), "text")


def promote_types(first_type: str | None, second_type: str | None) -> str | None:
    """Return the narrowest type that can represent both `first_type` and `second_type`."""
    if first_type == second_type or not first_type or not second_type:
        return first_type or second_type
    if first_type.endswith(_LIST_SUFFIX) or second_type.endswith(_LIST_SUFFIX):
        element_type = promote_types(first_type.removesuffix(_LIST_SUFFIX), second_type.removesuffix(_LIST_SUFFIX))
        return f"{element_type}{_LIST_SUFFIX}"
    return "number" if {first_type, second_type} == {"integer", "number"} else "text"


def promote_all_types(type_names: Iterable[str | None]) -> str | None:
    return reduce(promote_types, type_names, None)


def sanitize_text(text: str) -> str:
    """Escape lone surrogates, which Parquet rejects, and remove NULs, which some readers treat as terminators."""
    text = text.replace("\0", "") if "\0" in text else text
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def convert_value(value: Any, type_name: str) -> Any:
    if value is None or value != value or value == "":
        return None
    if type_name.endswith(_LIST_SUFFIX):
        return [
            convert_value(item, type_name.removesuffix(_LIST_SUFFIX))
            for item in (value if isinstance(value, list) else [value])
        ]
    if type_name == "text":
        is_nested = isinstance(value, list | dict)
        return sanitize_text(json.dumps(value, ensure_ascii=False, default=str) if is_nested else str(value))
    if value == []:
        return None
    if type_name == "number":
        return value.total_seconds() if isinstance(value, datetime.timedelta) else float(value)
    return value


def build_array(values: Iterable[Any], type_name: str) -> pa.Array:
    return pa.array([convert_value(value, type_name) for value in values], to_arrow(type_name))
