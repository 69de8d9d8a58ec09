"""Hashing of a user's function. The hash changes with the function's code, but not with comments or line numbers."""

import dis
import functools
import inspect
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

import numpy as np
import xxhash

_SCALAR_TYPES = str | bytes | int | float | complex | np.generic | None
_MUTATING_METHODS = frozenset(("append", "extend", "insert", "add", "update", "setdefault", "pop", "clear", "remove"))


def _iter_instructions(code: CodeType) -> Iterator[dis.Instruction]:
    for instruction in dis.get_instructions(code):
        if isinstance(instruction.argval, CodeType):
            yield from _iter_instructions(instruction.argval)
        elif instruction.opname not in ("NOP", "EXTENDED_ARG"):
            yield instruction


def _describe_function(function: FunctionType, package: str, visited_ids: set[int]) -> Iterator[str]:
    instructions = list(_iter_instructions(function.__code__))
    for instruction in instructions:
        yield instruction.opname
        yield from _describe_value(instruction.argval, package, visited_ids)
    # Variables that the function assigns or mutates, such as a cache, are state and not constants.
    assigned_names = {
        instruction.argval for instruction in instructions if instruction.opname in ("STORE_GLOBAL", "STORE_DEREF")
    }
    names = dict.fromkeys(instruction.argval for instruction in instructions if isinstance(instruction.argval, str))
    is_mutating = any(
        instruction.opname == "STORE_SUBSCR" for instruction in instructions
    ) or not _MUTATING_METHODS.isdisjoint(names)
    variables = function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
    values = [variables[name] for name in names if name in variables and name not in assigned_names]
    for value in *values, *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values():
        if not (is_mutating and isinstance(value, list | dict | set)):
            yield from _describe_value(value, package, visited_ids)


def _describe_value(value: Any, package: str, visited_ids: set[int]) -> Iterator[str]:
    """Yield the strings to hash. Only code in `package` is traversed, so a library upgrade does not change the hash."""
    if isinstance(value, _SCALAR_TYPES):
        yield repr(value)
    elif isinstance(value, np.ndarray):
        yield xxhash.xxh3_64_hexdigest(value.tobytes()) if not value.dtype.hasobject else ""
    elif isinstance(value, set | frozenset):
        yield from sorted(repr(item) for item in value if isinstance(item, _SCALAR_TYPES))
    elif isinstance(value, tuple):
        yield from (text for item in value for text in _describe_value(item, package, visited_ids))
    elif id(value) not in visited_ids:
        visited_ids.add(id(value))
        value = getattr(value, "__dict__", {}).get("__wrapped__", value)  # unwrap decorators
        if isinstance(value, list | dict):
            yield from _describe_value(tuple(value.items() if isinstance(value, dict) else value), package, visited_ids)
        elif isinstance(value, functools.partial):
            yield from _describe_value((value.func, value.args, value.keywords), package, visited_ids)
        elif inspect.ismethod(value):
            yield from _describe_value((value.__func__, value.__self__), package, visited_ids)
        elif _get_package(value) != package:
            yield str(getattr(value, "__name__", ""))
        elif isinstance(value, FunctionType):
            yield from _describe_function(value, package, visited_ids)
        else:
            members = vars(value if isinstance(value, type) else type(value)).items()
            yield from _describe_value(
                tuple(item for name, item in members if name[:2] != "__" or callable(item)), package, visited_ids
            )


def _get_package(value: Any) -> str:
    while isinstance(value, functools.partial):
        value = value.func
    return str(getattr(value, "__module__", "")).partition(".")[0]


def compute_code_hash(function: Any) -> str:
    text = "\n".join(_describe_value(function, _get_package(function), set()))
    return f"{sys.implementation.cache_tag}:{xxhash.xxh3_64_hexdigest(text.encode(errors='surrogatepass'))}"


def has_code_changed(old_hash: str | None, new_hash: str | None) -> bool:
    """Return whether the hashes differ. Return False if one is missing or they are from different Python versions."""
    return bool(old_hash and new_hash and old_hash != new_hash and old_hash.split(":")[0] == new_hash.split(":")[0])
