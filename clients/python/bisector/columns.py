"""Ids, classes, texts and vectors as programs hold them: lists, numpy, scipy and data frames."""

import enum
import math
import os
import uuid
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisector.errors import blamed_on, invalid
from bisector.wire import Csr

Name = str | int | float | np.generic | uuid.UUID | os.PathLike[str] | enum.Enum
"""An id, a class or an annotator. The service knows it as a string: 7 and 7.0 are both "7"."""

Names = Iterable[Name] | Name
Vectors = NDArray[Any] | Csr


def as_name(value: object, field: str) -> str:
    if isinstance(value, enum.Enum):
        value = value.value
    if isinstance(value, str):
        return value
    if isinstance(value, int | np.integer | np.bool_ | uuid.UUID | os.PathLike):
        return str(value)
    if isinstance(value, float | np.floating) and math.isfinite(value):
        # A column of whole numbers turns into floats as soon as it has held one gap.
        if abs(value) >= 2 ** (np.finfo(type(value)).nmant + 1):
            raise invalid(field, f"{value} is a float too large to be exact; pass it as a string or an integer")
        return str(int(value)) if value == int(value) else str(value)
    raise _unusable(value, field, "a string or a number")


def as_names(values: Names, field: str) -> list[str]:
    """A lone value counts as a column of one."""
    column = _as_list(values, field)
    kinds = set(map(type, column))
    if kinds <= {str}:
        return column
    if kinds == {int}:
        return list(map(str, column))
    return [as_name(value, f"{field}[{row}]") for row, value in enumerate(column)]


def as_texts(values: Iterable[str]) -> list[str]:
    column = _as_list(values, "texts")
    if not set(map(type, column)) <= {str}:
        for row, value in enumerate(column):
            if not isinstance(value, str):
                raise _unusable(value, f"texts[{row}]", "a string")
    return column


def as_vectors(values: Any) -> Vectors:
    """Arrays and CSR matrices are used as they are, whatever their precision: only a part at a time is converted."""
    if isinstance(values, Csr):
        return values
    if hasattr(values, "columns") and hasattr(getattr(values, "sparse", None), "to_coo"):
        values = values.sparse.to_coo()
    if hasattr(values, "tocsr"):
        _check_matrix(values)
        rows = values.tocsr()
        return Csr(rows.data, rows.indices, rows.indptr, rows.shape)
    with blamed_on("vectors"):
        if isinstance(values, np.ma.MaskedArray) and values.mask.any():
            raise invalid("vectors", "some values are masked; drop or fill such rows first")
        if hasattr(values, "__array__"):
            matrix = np.asarray(values)
            if matrix.dtype == object:
                matrix = _stacked(matrix)
        else:
            matrix = _stacked(list(values))
    _check_matrix(matrix)
    return matrix


def _stacked(rows: Any) -> NDArray[np.float32]:
    """A matrix from a sequence of rows, such as a data frame's column of embeddings."""
    width = np.size(rows[0]) if len(rows) else 0
    matrix = np.empty((len(rows), width), np.float32)
    for number, row in enumerate(rows):
        field = f"vectors[{number}]"
        if isinstance(row, str) or not hasattr(row, "__len__"):
            raise _unusable(row, field, "a row of numbers")
        if len(row) != width:
            raise invalid(field, f"expected {width} numbers, as in the first row, got {len(row)}")
        with blamed_on(field), np.errstate(over="ignore"):
            matrix[number] = row
    return matrix


def _check_matrix(matrix: Any) -> None:
    if matrix.ndim != 2:
        raise invalid("vectors", f"expected shape (items, width), got {matrix.shape}")
    if matrix.dtype.kind not in "biuf":
        raise invalid("vectors", f"expected real numbers, got dtype {matrix.dtype}")


def _as_list(values: Any, field: str) -> list[Any]:
    dimensions = len(getattr(values, "shape", (0,)))
    if dimensions > 1:
        # Iterating over a data frame would give its column names.
        raise invalid(field, f"expected one column, got shape {values.shape}")
    if isinstance(values, str | bytes | enum.Enum) or not isinstance(values, Iterable):
        return [values]
    if dimensions == 0:
        return [np.asarray(values).item()]
    if getattr(getattr(values, "dtype", None), "kind", "") in ("f", "M", "m") and hasattr(values, "__array__"):
        # `tolist` would hide how few digits a float32 holds, and turn times into integers.
        return list(np.asarray(values))
    for method in ("tolist", "to_pylist"):
        if hasattr(values, method):
            return list(getattr(values, method)())
    return list(values)


def _unusable(value: object, field: str, expected: str) -> Exception:
    nan = isinstance(value, float | np.floating) and math.isnan(value)
    if value is None or nan or type(value).__name__ in ("NAType", "NaTType"):
        return invalid(field, f"the value is missing ({value}); drop or fill such rows first")
    return invalid(field, f"expected {expected}, got {type(value).__name__}")
