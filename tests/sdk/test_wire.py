import numpy as np
import pytest
from scipy import sparse

from bisector.v1.item_pb2 import DenseMatrix, Inputs
from bisector.wire import WireError, pack_dense, pack_inputs, pack_sparse, sparse_rows, unpack_dense, unpack_inputs


def dense(rows):
    return sparse.csr_array((rows.data, rows.indices, rows.indptr), rows.shape).toarray()


def int32(*values):
    return np.array(values, "<i4").tobytes()


@pytest.mark.parametrize("dtype", ["<f4", ">f4", "f8", "f2", "i8", "bool"])
@pytest.mark.parametrize("order", "CF")
def test_any_layout_travels_as_little_endian_rows(dtype, order):
    matrix = np.array([[1, 0, 1], [0, 0, 1]], dtype, order=order)
    message = pack_dense(matrix)
    assert message.values == np.array([1, 0, 1, 0, 0, 1], "<f4").tobytes()
    assert np.array_equal(unpack_dense(message), matrix)


@pytest.mark.parametrize("seed", range(20))
def test_any_run_of_sparse_rows_arrives_as_it_was(seed):
    rng = np.random.default_rng(seed)
    matrix = sparse.random_array((12, 9), density=0.2, format="csr", dtype=np.float32, rng=rng)
    start, stop = sorted(rng.integers(0, 13, 2))
    texts, rows = unpack_inputs(pack_inputs(None, sparse_rows(matrix, start, stop)))
    assert texts is None
    assert np.array_equal(dense(rows), matrix.toarray()[start:stop])


@pytest.mark.parametrize(
    ("part", "value", "cause"),
    [
        ("offsets", int32(0, 1), "expected 12 bytes"),
        ("offsets", int32(1, 1, 2), "start at 0"),
        ("offsets", int32(0, 3, 2), "row 1 ends before"),
        ("offsets", int32(0, 2**31 - 1, -2), "row 1 ends before"),
        ("indices", int32(0), "expected 8 bytes"),
        ("indices", int32(0, 2), "row 1 has column 2"),
        ("indices", int32(-1, 1), "row 0 has column -1"),
        ("values", b"abc", "got 3"),
        ("columns", 0, "at least 1"),
    ],
)
def test_a_malformed_sparse_matrix_is_refused_by_its_part(part, value, cause):
    message = pack_sparse(sparse.eye_array(2, format="csr"))
    setattr(message, part, value)
    with pytest.raises(WireError, match=cause) as refusal:
        unpack_inputs(Inputs(sparse=message))
    assert refusal.value.field == f"inputs.sparse.{part}"


@pytest.mark.parametrize(
    ("inputs", "part"),
    [
        (Inputs(dense=DenseMatrix(rows=2**32 - 1, columns=2**32 - 1, values=b"1234")), "values"),
        (Inputs(dense=DenseMatrix(rows=2**32 - 1, columns=0)), "columns"),
        (Inputs(texts=["a"], dense=pack_dense(np.eye(2))), "rows"),
    ],
)
def test_a_malformed_dense_matrix_is_refused_by_its_part(inputs, part):
    with pytest.raises(WireError) as refusal:
        unpack_inputs(inputs)
    assert refusal.value.field == f"inputs.dense.{part}"
