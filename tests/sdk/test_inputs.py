"""What programs pass as ids, classes, texts and vectors."""

import enum
import uuid
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from bisector import Client, Csr, InvalidArgument, parts
from bisector.parts import Table

MATRIX = np.array([[1, 0, 2], [0, 0, 0], [0, 3, 0]], np.float32)


class Mood(enum.Enum):
    GOOD = "good"


def dense(vectors):
    if isinstance(vectors, Csr):
        return sparse.csr_array((vectors.data, vectors.indices, vectors.indptr), vectors.shape).toarray()
    return vectors


@pytest.mark.parametrize(
    "ids",
    [
        ["7", "8", "9"],
        (7, np.int8(8), np.float32(9)),
        range(7, 10),
        np.arange(7, 10),
        np.array([7.0, 8.0, 9.0]),
        np.array(["7", "8", "9"]),
        pd.Series([7, 8, 9], index=[2, 0, 1]),
        pd.Series([7, 8, 9], dtype="Int64"),
        pd.Series([7, 8, 9], dtype="Float64"),
        pd.Series(["7", "8", "9"], dtype="category"),
        pd.Index([7, 8, 9]),
        pa.chunked_array([[7], [8, 9]]),
        {7: 0, 8: 0, 9: 0}.keys(),
    ],
    ids=lambda ids: type(ids).__name__,
)
def test_numbers_name_the_same_items_in_any_container(ids):
    assert Table.of(ids).ids == ["7", "8", "9"]


def test_other_kinds_of_name():
    names = [uuid.UUID(int=1), PurePosixPath("a/b.txt"), Mood.GOOD, True, np.False_, 0.5, np.float32(0.1), 2**70]
    expected = [str(uuid.UUID(int=1)), "a/b.txt", "good", "True", "False", "0.5", "0.1", str(2**70)]
    assert Table.of(names).ids == expected
    assert Table.of("007").ids == ["007"]


@pytest.mark.parametrize(
    "vectors",
    [
        MATRIX,
        MATRIX.astype(int).tolist(),
        np.asfortranarray(MATRIX, np.float64),
        list(MATRIX),
        pd.DataFrame(MATRIX),
        pd.DataFrame(MATRIX).convert_dtypes(),
        pd.Series(list(MATRIX), index=[2, 0, 1]),
        pd.DataFrame(MATRIX).astype(pd.SparseDtype("float32", 0)),
        pa.array(MATRIX.tolist()),
        sparse.csr_matrix(MATRIX),
        sparse.csc_array(MATRIX),
        sparse.coo_array(MATRIX),
        sparse.csr_matrix(MATRIX).todense(),
    ],
    ids=lambda vectors: type(vectors).__name__,
)
def test_vectors_arrive_the_same_from_any_container(client, name, vectors):
    project = client.create_project(name)
    assert project.add(range(3), vectors=vectors) == 3
    assert np.array_equal(dense(project.items().vectors), MATRIX)


@pytest.mark.parametrize(
    ("arguments", "field", "cause"),
    [
        ({"ids": [1, None], "texts": ["a", "b"]}, "ids[1]", "missing"),
        ({"ids": pd.Series([1, None]), "texts": ["a", "b"]}, "ids[1]", "missing"),
        ({"ids": pd.Series([1, None], dtype="Int64"), "texts": ["a", "b"]}, "ids[1]", "missing"),
        ({"ids": [2.0**53, 1], "texts": ["a", "b"]}, "ids[0]", "too large to be exact"),
        ({"ids": np.float32([1, 2**24 + 1]), "texts": ["a", "b"]}, "ids[1]", "too large to be exact"),
        ({"ids": [b"a"], "texts": ["a"]}, "ids[0]", "got bytes"),
        ({"ids": {1, 2}, "texts": ["a", "b"]}, "ids", "no order"),
        ({"ids": None, "texts": ["a"]}, "ids", "an id for each"),
        ({"ids": [1, 2], "texts": pd.Series(["a", np.nan])}, "texts[1]", "missing"),
        ({"ids": [1, 2], "texts": pd.Series(["a", None], dtype="string")}, "texts[1]", "missing"),
        ({"ids": [1, 2], "texts": ["a", 5]}, "texts[1]", "got int"),
        ({"ids": [1, 2], "texts": ["é", "\ud83d"]}, "texts[1]", "surrogate"),
        ({"ids": [1, 2], "texts": "ab"}, "texts", "expected 2 rows, as in ids, got 1"),
        ({"ids": [1], "texts": pd.DataFrame({"text": ["a"]})}, "texts", "one column"),
        ({"ids": [1]}, "texts", "texts, vectors or both"),
        ({"ids": [1, 2], "vectors": np.ones(2)}, "vectors", "shape"),
        ({"ids": [1, 2], "vectors": [1.0, 2.0]}, "vectors[0]", "a row of numbers"),
        ({"ids": [1, 2], "vectors": [[1, 2], [1]]}, "vectors[1]", "expected 2 numbers"),
        ({"ids": [1, 2], "vectors": pd.Series([[1, 2], None])}, "vectors[1]", "missing"),
        ({"ids": [1], "vectors": pd.DataFrame({"a": [1], "b": ["x"]})}, "vectors[0]", "'x'"),
        ({"ids": [1], "vectors": np.ones((1, 2), complex)}, "vectors", "real numbers"),
    ],
)
def test_unusable_input_is_refused_by_row_and_changes_nothing(client, name, arguments, field, cause):
    project = client.create_project(name)
    with pytest.raises(InvalidArgument, match=cause) as refusal:
        project.add(**arguments)
    assert refusal.value.field == field
    assert project.info().item_count == 0


@pytest.mark.parametrize("vectors", [[[1, None]], [[1, 1e300]], np.ma.masked_equal([[1, 2]], 2)])
def test_gaps_in_vectors_are_refused(client, name, vectors):
    with pytest.raises(InvalidArgument):
        client.create_project(name).add([1], vectors=vectors)


def test_labels_come_as_a_dict_a_series_or_pairs(client, name):
    project = client.create_project(name, classes=np.array([0, 1]))
    project.add(range(4), vectors=np.eye(4))
    project.label({np.int64(0): np.int64(1)})
    project.label(pd.Series([0.0], index=[1]))
    project.label(zip([2, 3], np.array([1, 0]), strict=True))
    assert project.labels() == {"0": "1", "1": "0", "2": "1", "3": "0"}
    for labels in ({0: 0, 1: np.nan}, {0: None}, pd.Series([0, None]), ["01"], pd.DataFrame({"0": [0]})):
        with pytest.raises(InvalidArgument, match=r"missing|expected \{id: class\}"):
            project.label(labels)
    assert project.labels()["0"] == "1"


@pytest.mark.parametrize("seed", range(10))
def test_parts_cover_the_table_and_keep_to_their_size(monkeypatch, seed):
    monkeypatch.setattr(parts, "PART_BYTES", 400)
    rng = np.random.default_rng(seed)
    texts = ["ü" * length for length in rng.integers(0, 250, 60)]
    table = Table.of(range(60), texts, sparse.random_array((60, 20), density=0.2, rng=rng))
    cut = table.parts(most_rows=3)
    assert [row for part in cut for row in range(60)[part]] == list(range(60))
    for part in cut:
        rows = len(texts[part])
        assert 1 <= rows <= 3
        assert rows == 1 or table.inputs(part).ByteSize() <= 400 + 20


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda project: project.add(["b"], texts={"b": "a text"}), "texts: a dict would give its keys"),
        (lambda project: project.label({"a": {"cat": True, "dog": False}}), "a list of classes, got a dict"),
        (lambda project: project.update(rename=["cat", "dog"]), "rename: expected {old class: new class}"),
        (lambda project: project.suggest("ana"), "count: expected at least 1, as an integer, got 'ana'"),
        (lambda project: project.review(2.5), "count: expected at least 1, as an integer, got 2.5"),
        (lambda project: project.export_model("no/such/model"), "path: .* got 'no/such/model'"),
        (lambda project: project.export_model("."), "path: expected a file"),
        (lambda project: project.progress(timeout="5"), "timeout: .* got '5'"),
        (lambda project: Client(5), "address: expected HOST:PORT"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_named(client, name, mistake, message):
    project = client.create_project(name, multi_label=True)
    project.add(["a"], texts=["a text"])
    with pytest.raises(InvalidArgument, match=message):
        mistake(project)
    assert (project.ids(), project.labels()) == (["a"], {})
