"""`where`: a filter over a store's rows, in a subset of Python's syntax. The filter is parsed, never executed."""

import ast
import operator
import re
from collections.abc import Callable
from functools import cache, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from ..base.errors import ParameterError
from ..base.labels import fold_name, get_class_key
from ..store.layout import METADATA_SCHEMA
from ..store.reader import StoreReader
from .description import SET_BY_FIELD, build_description
from .keys import parse_key

_MAX_EXPRESSION_LENGTH = 100_000
_SYNTAX_HINT = "for example: \"bpm >= 120 and key in ('Am', '8B') and label == 'house'\""
_ORDERING_OPERATORS = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}
_REFLECTED_OPERATORS: dict[type, type] = {ast.Lt: ast.Gt, ast.LtE: ast.GtE, ast.Gt: ast.Lt, ast.GtE: ast.LtE}
_STRING_OR_QUOTED_NAME = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|`([^`]*)`""")
_CLASS_COLUMNS = ("label", "genre_tag")


class _Column:
    """A dictionary-encoded column, so that a predicate is evaluated once per distinct value."""

    def __init__(self, name: str, values: list[Any]) -> None:
        index_by_value: dict[Any, int] = {}
        cells = (tuple(value) if isinstance(value, list) else value if value == value else None for value in values)
        self._indices = np.array([index_by_value.setdefault(cell, len(index_by_value)) for cell in cells], int)
        self.name, self._values = name, list(index_by_value)
        items = (item for value in self._values for item in self._get_items(value))
        self._is_numeric = None if (item := next(items, None)) is None else isinstance(item, int | float)

    def _get_items(self, value: Any) -> list[Any]:
        if isinstance(value, str) and "; " in value and self.name in (*_CLASS_COLUMNS, "artist"):
            return [value, *value.split("; ")]
        return [item for item in (value if isinstance(value, tuple) else [value]) if item is not None]

    def _normalize_value(self, value: Any) -> Any:
        if self.name == "key":
            return parse_key(str(value))
        if self._is_numeric:
            if not isinstance(value, int | float):
                raise ParameterError(f"`where` compares the numeric column {self.name} with {value!r:.40}")
            return value
        if self.name in ("id", "path"):
            return str(value)
        return get_class_key(str(value)) if self.name in _CLASS_COLUMNS else fold_name(str(value))

    def _compute_mask(self, predicate: Callable[[Any], bool]) -> np.ndarray:
        """Return the mask of the rows that have an item for which `predicate` holds."""
        matches = [any(map(predicate, self._get_items(value))) for value in self._values]
        return np.array(matches, bool)[self._indices]

    def compute_truthy_mask(self) -> np.ndarray:
        return self._compute_mask(bool)

    def compute_membership_mask(self, constants: list[Any]) -> np.ndarray:
        normalized_constants = {self._normalize_value(constant) for constant in constants if constant is not None}
        mask = self._compute_mask(lambda item: self._normalize_value(item) in normalized_constants)
        return mask | ~self._compute_mask(lambda item: True) if None in constants else mask

    def compute_contains_mask(self, constant: Any) -> np.ndarray:
        if self._is_numeric or self.name == "key" or any(isinstance(value, tuple) for value in self._values):
            return self.compute_membership_mask([constant])
        return self._compute_mask(lambda item: fold_name(str(constant)) in fold_name(str(item)))

    def compute_comparison_mask(self, ordering: Callable[[Any, Any], bool], constant: Any) -> np.ndarray:
        if constant is None or self.name == "key" or (self._is_numeric is False and not isinstance(constant, str)):
            raise ParameterError(f"`where` cannot order {self.name} by {constant!r:.40}; use == or in")
        limit = self._normalize_value(constant)
        return self._compute_mask(lambda item: ordering(self._normalize_value(item), limit))


class RowFilter:
    """Evaluates `where` expressions on a store, and caches the columns that they read."""

    def __init__(self, store: StoreReader) -> None:
        self._store, self._get_column = store, cache(self._read_column)

    def _read_column(self, name: str) -> _Column:
        store, folded_name = self._store, name.lower()
        is_user_column = any(column.lower() == folded_name for column in store.manifest.columns)
        if folded_name in SET_BY_FIELD and not is_user_column:
            (set_name,) = store.require_sets(SET_BY_FIELD[folded_name])
            rows = store.read_column(set_name)
            return _Column(folded_name, [row and build_description({set_name: row}, ())[folded_name] for row in rows])
        if folded_name == "path" and not is_user_column:
            paths = store.find_source_paths(store.ids)
            return _Column("path", list(map(paths.get, store.ids)))
        names = [*METADATA_SCHEMA.names, *store.manifest.columns]
        if (
            column := next((candidate_name for candidate_name in names if candidate_name.lower() == folded_name), None)
        ) is None:
            choices = ", ".join([*SET_BY_FIELD, "path", *names[:40]])
            raise ParameterError(
                f"unknown column {name!r:.60} in `where`; quote string constants, or choose from {choices}"
            )
        return _Column(column, store.read_column(column))

    def compute_mask(self, where: object) -> np.ndarray:
        """Return the mask of the matching rows, in the order of the store's ids."""
        if not isinstance(where, str) or len(where) > _MAX_EXPRESSION_LENGTH:
            raise ParameterError(
                f"`where` must be a str of at most {_MAX_EXPRESSION_LENGTH:,} characters, not {where!r:.60}"
            )
        source = _STRING_OR_QUOTED_NAME.sub(lambda match: match[1] or f"column({match[2]!r})", where)
        try:
            return self._evaluate_node(ast.parse(f"({source}\n)", mode="eval").body)
        except (SyntaxError, RecursionError, MemoryError, UnicodeError) as error:
            raise ParameterError(f"`where` cannot be parsed: {where!r:.200}; {_SYNTAX_HINT}") from error

    def _find_column(self, node: ast.expr) -> _Column | None:
        match node:
            case ast.Name(name) | ast.Call(ast.Name("column"), [ast.Constant(str(name))], []):
                return self._get_column(name)
        return None

    def _evaluate_node(self, node: ast.expr) -> np.ndarray:
        match node:
            case ast.BoolOp(operation, operands):
                combine = operator.and_ if isinstance(operation, ast.And) else operator.or_
                return reduce(combine, map(self._evaluate_node, operands))
            case ast.UnaryOp(ast.Not(), operand):
                return ~self._evaluate_node(operand)
            case ast.Compare(left_operand, operations, comparators):
                pairs = zip(operations, pairwise([left_operand, *comparators]), strict=True)
                return reduce(
                    operator.and_, (self._evaluate_comparison(type(operation), *pair) for operation, pair in pairs)
                )
        if (column := self._find_column(node)) is None:
            raise _create_unsupported_error(node)
        return column.compute_truthy_mask()

    def _evaluate_comparison(self, operation: type, left: ast.expr, right: ast.expr) -> np.ndarray:
        if operation in (ast.NotEq, ast.IsNot, ast.NotIn):
            return ~self._evaluate_comparison(ast.In if operation is ast.NotIn else ast.Eq, left, right)
        left_column, right_column = self._find_column(left), self._find_column(right)
        if right_column and not left_column:
            if operation is ast.In:
                return right_column.compute_contains_mask(_parse_constant(left))
            return self._evaluate_comparison(_REFLECTED_OPERATORS.get(operation, operation), right, left)
        if left_column is None:
            raise _create_unsupported_error(left)
        if operation in _ORDERING_OPERATORS:
            return left_column.compute_comparison_mask(_ORDERING_OPERATORS[operation], _parse_constant(right))
        is_list = operation is ast.In and isinstance(right, ast.Tuple | ast.List | ast.Set)
        return left_column.compute_membership_mask(
            list(map(_parse_constant, getattr(right, "elts", []) if is_list else [right]))
        )


def _parse_constant(node: ast.expr) -> Any:
    match node:
        case ast.Constant(str() | int() | float() | None as value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as value)):
            return -value
    raise _create_unsupported_error(node)


def _create_unsupported_error(node: ast.expr) -> ParameterError:
    return ParameterError(
        f"unsupported expression {ast.unparse(node):.60} in `where`; compare columns with constants, {_SYNTAX_HINT}"
    )


def filter_store(store: StoreReader, where: object) -> StoreReader:
    return store if where is None else store.select_rows(RowFilter(store).compute_mask(where))
