"""Bad requests get a canonical status that names the field and the cause, and change nothing."""

import grpc
import numpy as np
import pytest
from google.protobuf.message_factory import GetMessageClass
from google.rpc.error_details_pb2 import BadRequest, ErrorInfo
from grpc import StatusCode
from grpc_status import rpc_status

from bisector.v1 import active_learning_pb2

METHODS = active_learning_pb2.DESCRIPTOR.services_by_name["ActiveLearning"].methods_by_name
INVALID, MISSING = StatusCode.INVALID_ARGUMENT, StatusCode.NOT_FOUND


def dense(rows):
    matrix = np.array(rows, "<f4")
    return {"dense": {"rows": len(matrix), "columns": matrix.shape[1], "values": matrix.tobytes()}}


def sparse(offsets, indices, values):
    packed = {"offsets": np.array(offsets, "<i4"), "indices": np.array(indices, "<i4"), "values": np.float32(values)}
    return {"sparse": {"rows": 2, "columns": 5} | {name: array.tobytes() for name, array in packed.items()}}


def add(inputs, ids=("x", "y")):
    return "AddItems", {"ids": ids, "inputs": inputs}


def submit(label):
    return "SubmitLabel", {"labels": [{"item_id": "item-7", "classes": ["b"]}, label]}


def update(**settings):
    return "UpdateProject", {"settings": settings}


GOOD = [1, 2, 3, 4, 5]
CASES = [
    (*add(dense([GOOD, [0, 0, np.nan, 0, 0]])), INVALID, "inputs.dense.values", "row 1, column 2 is nan"),
    (*add(dense([GOOD, [np.inf, 0, 0, 0, 0]])), INVALID, "inputs.dense.values", "row 1, column 0 is inf"),
    (*add(sparse([0, 1, 2], [0, 3], [1, -np.inf])), INVALID, "inputs.sparse.values", "row 1, column 3 is -inf"),
    (*add(dense([[1, 2], [3, 4]])), INVALID, "inputs", "width 5, got vectors of width 2"),
    (*add({"texts": ["a", "b"]}), INVALID, "inputs", "got texts alone"),
    (*add({"dense": {"rows": 2, "columns": 5, "values": b"123"}}), INVALID, "inputs.dense.values", "40 bytes"),
    (*add(sparse([0, 2, 1], [0], [1])), INVALID, "inputs.sparse.offsets", "row 1"),
    (*add(sparse([0, 1, 2], [0, 5], [1, 1])), INVALID, "inputs.sparse.indices", "column 5"),
    (*add(dense([GOOD])), INVALID, "inputs", "2 ids, got 1"),
    (*add(dense([GOOD, GOOD]), ["x", ""]), INVALID, "ids[1]", "empty"),
    (*add(dense([GOOD, GOOD]), ["x", "item-3"]), StatusCode.ALREADY_EXISTS, "ids", "'item-3' is in the pool"),
    (*add(dense([GOOD, GOOD[::-1]]), ["x", "x"]), StatusCode.ALREADY_EXISTS, "ids", "'x' comes twice"),
    ("AddItems", {"staged_parts": ["../log"]}, INVALID, "staged_parts[0]", "not a value"),
    ("AddItems", {"staged_parts": ["chunk-" + "0" * 24]}, StatusCode.FAILED_PRECONDITION, "staged_parts[0]", "expired"),
    (*submit({"item_id": "nowhere", "classes": ["a"]}), MISSING, "labels[1].item_id", "no item 'nowhere'"),
    (*submit({"item_id": "item-8", "classes": ["z"]}), INVALID, "labels[1].classes", "'z' is not a declared"),
    (*submit({"item_id": "item-8", "classes": ["a", "b"]}), INVALID, "labels[1].classes", "one class, got 2"),
    (*submit({"item_id": "item-8", "classes": ["a"], "action": 2}), INVALID, "labels[1].classes", "only a label"),
    (*submit({"item_id": "item-8", "action": 99}), INVALID, "labels[1].action", "99"),
    ("RemoveItems", {"ids": ["item-1", "nowhere"]}, MISSING, "ids[1]", "no item"),
    ("Predict", {"items": {"ids": ["nowhere"]}}, MISSING, "items.ids[0]", "no item"),
    ("Predict", {"inputs": dense([[1, 2]])}, INVALID, "inputs", "width 5"),
    ("Predict", {}, INVALID, "source", "must be set"),
    ("SuggestQuery", {"project": "nowhere"}, MISSING, "project", "no project 'nowhere'"),
    ("SuggestQuery", {"project": "a}b\n"}, INVALID, "project", "'a}b\\n' is not a project name"),
    ("ListItems", {"page_token": "x"}, INVALID, "page_token", "not a token"),
    ("CreateProject", {}, StatusCode.ALREADY_EXISTS, "project", "already"),
    (*update(model={"c": float("nan")}), INVALID, "settings.model.c", "not nan"),
    (*update(strategy=99), INVALID, "settings.strategy", "99"),
    (*update(strategy="STRATEGY_FIND"), INVALID, "settings.target", "needs the class"),
    (*update(seed=3), INVALID, "settings.seed", "can't change"),
    ("UpdateProject", {"update_mask": {"paths": ["colour"]}}, INVALID, "update_mask.paths[0]", "no setting"),
]


@pytest.mark.parametrize(("method", "fields", "code", "field", "cause"), CASES)
def test_a_bad_request_is_named_and_changes_nothing(make, stub, method, fields, code, field, cause):
    project = make(classes=["a", "b", "c"])
    project.label({"item-0": "a", "item-1": "b"})
    before = project.info(), project.ids(), project.records("history")
    request = GetMessageClass(METHODS[method].input_type)(**{"project": project.name, **fields})
    with pytest.raises(grpc.RpcError) as caught:
        getattr(stub, method)(request)
    assert caught.value.code() == code
    assert caught.value.details().startswith(f"{field}: ")
    assert cause in caught.value.details()
    info, bad = ErrorInfo(), BadRequest()
    details = rpc_status.from_call(caught.value).details
    assert any(detail.Unpack(info) for detail in details)
    assert any(detail.Unpack(bad) for detail in details)
    assert info.reason
    assert bad.field_violations[0].field == field
    assert (project.info(), project.ids(), project.records("history")) == before
