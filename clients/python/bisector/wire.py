"""Matrices and item content as they travel: packed little-endian bytes. The SDK and the service both use this."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from bisector.v1.item_pb2 import DenseMatrix, Inputs, SparseMatrix

_FLOAT = np.dtype("<f4")
_INDEX = np.dtype("<i4")


class WireError(ValueError):
    """A malformed matrix. `field` is the path of the part at fault, and `cause` says what is wrong with it."""

    def __init__(self, field: str, cause: str) -> None:
        super().__init__(f"{field}: {cause}")
        self.field = field
        self.cause = cause


class CsrLike(Protocol):
    """What `Csr` and scipy's CSR matrices have in common."""

    @property
    def data(self) -> NDArray[Any]: ...
    @property
    def indices(self) -> NDArray[Any]: ...
    @property
    def indptr(self) -> NDArray[Any]: ...
    @property
    def shape(self) -> tuple[int, int]: ...


@dataclass(frozen=True, eq=False)
class Csr:
    """Sparse rows, under scipy's names: `csr_array((m.data, m.indices, m.indptr), m.shape)` converts them."""

    data: NDArray[Any]
    indices: NDArray[Any]
    indptr: NDArray[Any]
    shape: tuple[int, int]


def sparse_rows(matrix: CsrLike, start: int, stop: int) -> Csr:
    """Rows `start` to `stop`, sharing the matrix's values."""
    offsets = matrix.indptr[start : stop + 1]
    span = slice(offsets[0], offsets[-1])
    return Csr(matrix.data[span], matrix.indices[span], offsets - offsets[0], (len(offsets) - 1, matrix.shape[1]))


def pack_dense(matrix: NDArray[Any]) -> DenseMatrix:
    rows, columns = matrix.shape
    return DenseMatrix(rows=rows, columns=columns, values=_packed(matrix, _FLOAT))


def pack_sparse(matrix: CsrLike) -> SparseMatrix:
    rows, columns = matrix.shape
    return SparseMatrix(
        rows=rows,
        columns=columns,
        offsets=_packed(matrix.indptr, _INDEX),
        indices=_packed(matrix.indices, _INDEX),
        values=_packed(matrix.data, _FLOAT),
    )


def pack_inputs(texts: Iterable[str] | None = None, vectors: NDArray[Any] | CsrLike | None = None) -> Inputs:
    if vectors is None:
        return Inputs(texts=texts)
    if isinstance(vectors, np.ndarray):
        return Inputs(texts=texts, dense=pack_dense(vectors))
    return Inputs(texts=texts, sparse=pack_sparse(vectors))


def unpack_dense(matrix: DenseMatrix, field: str = "dense") -> NDArray[np.float32]:
    """A read-only array of shape (rows, columns). Its values are not looked at."""
    values = _unpacked(matrix.values, _FLOAT, matrix.rows * matrix.columns, f"{field}.values")
    if matrix.rows and not matrix.columns:
        raise WireError(f"{field}.columns", "must be at least 1")
    return values.reshape(matrix.rows, matrix.columns)


def unpack_sparse(matrix: SparseMatrix, field: str = "sparse") -> Csr:
    """Read-only arrays that are safe to index with. A row's columns may repeat or be out of order."""
    offsets = _unpacked(matrix.offsets, _INDEX, matrix.rows + 1, f"{field}.offsets")
    if matrix.rows and not matrix.columns:
        raise WireError(f"{field}.columns", "must be at least 1")
    if offsets[0] != 0:
        raise WireError(f"{field}.offsets", f"must start at 0, not {offsets[0]}")
    falls = offsets[1:] < offsets[:-1]
    if falls.any():
        raise WireError(f"{field}.offsets", f"row {falls.argmax()} ends before it starts")
    indices = _unpacked(matrix.indices, _INDEX, int(offsets[-1]), f"{field}.indices")
    values = _unpacked(matrix.values, _FLOAT, int(offsets[-1]), f"{field}.values")
    if len(indices) and (indices.min() < 0 or int(indices.max()) >= matrix.columns):
        position = ((indices < 0) | (indices.astype(np.int64) >= matrix.columns)).argmax()
        row = np.searchsorted(offsets, position, side="right") - 1
        cause = f"row {row} has column {indices[position]}, outside 0 to {matrix.columns - 1}"
        raise WireError(f"{field}.indices", cause)
    return Csr(values, indices, offsets, (matrix.rows, matrix.columns))


def unpack_inputs(inputs: Inputs, field: str = "inputs") -> tuple[list[str] | None, NDArray[np.float32] | Csr | None]:
    """The texts and the vectors, each None if absent. Where there are both, they have the same number of rows."""
    texts = list(inputs.texts) or None
    form = inputs.WhichOneof("vectors")
    if form is None:
        return texts, None
    path = f"{field}.{form}"
    vectors = unpack_dense(inputs.dense, path) if form == "dense" else unpack_sparse(inputs.sparse, path)
    if texts is not None and len(texts) != vectors.shape[0]:
        raise WireError(f"{path}.rows", f"expected a row for each of {len(texts):,} texts, got {vectors.shape[0]:,}")
    return texts, vectors


def _packed(array: NDArray[Any], dtype: np.dtype[Any]) -> bytes:
    # A value too large for float32 turns into infinity, which the service refuses by name.
    with np.errstate(over="ignore"):
        return array.astype(dtype, copy=False).tobytes()


def _unpacked(data: bytes, dtype: np.dtype[Any], count: int, field: str) -> NDArray[Any]:
    if len(data) != count * dtype.itemsize:
        raise WireError(field, f"expected {count * dtype.itemsize:,} bytes for {count:,} numbers, got {len(data):,}")
    return np.frombuffer(data, dtype)
