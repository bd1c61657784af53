"""Counting a message's values on the wire agrees with counting them once it is parsed."""

import random

import pytest
from google.protobuf.message import Message

from bisector.v1.item_pb2 import AddItemsRequest
from bisector.v1.label_pb2 import SubmitLabelRequest
from bisector.v1.project_pb2 import UpdateProjectRequest
from bisector_service import limits
from bisector_service.errors import InvalidArgument, ResourceExhausted
from bisector_service.rpc.parsing import parse

REQUESTS = [
    SubmitLabelRequest(labels=[{"item_id": "é" * 200, "classes": ["a", ""], "action": 1}, {}] * 3, review=True),
    AddItemsRequest(ids=["", "a"], inputs={"texts": ["\x12\x00" * 99], "dense": {"rows": 300, "values": bytes(999)}}),
    UpdateProjectRequest(project="p" * 99, settings={"seed": 2**64 - 1, "model": {"c": 0.1}, "classes": ["a", "b"]}),
]


def count_values(message):
    values = [one for _, value in message.ListFields() for one in (value if hasattr(value, "extend") else [value])]
    return len(values) + sum(count_values(one) for one in values if isinstance(one, Message))


@pytest.mark.parametrize("request_", REQUESTS, ids=lambda request: type(request).__name__)
def test_the_limit_falls_exactly_at_the_number_of_values(request_, monkeypatch):
    monkeypatch.setattr(limits, "VALUES_PER_MESSAGE", count_values(request_))
    assert parse(type(request_), request_.SerializeToString()) == request_
    monkeypatch.setattr(limits, "VALUES_PER_MESSAGE", count_values(request_) - 1)
    with pytest.raises(ResourceExhausted):
        parse(type(request_), request_.SerializeToString())


@pytest.mark.parametrize("request_", REQUESTS, ids=lambda request: type(request).__name__)
def test_damaged_bytes_are_parsed_as_protobuf_does_or_refused(request_, monkeypatch):
    def outcome(data, most):
        monkeypatch.setattr(limits, "VALUES_PER_MESSAGE", most)
        try:
            return parse(type(request_), bytes(data)).SerializeToString()
        except (InvalidArgument, ResourceExhausted) as error:
            return error.reason

    rng, outcomes = random.Random(0), set()
    for _ in range(2000):
        data = bytearray(request_.SerializeToString())
        for _ in range(2):
            data[rng.randrange(len(data))] = rng.randrange(256)
        counted, uncounted = outcome(data, 40), outcome(data, len(data))
        assert counted in (uncounted, "LIMIT_EXCEEDED")
        outcomes.add(type(counted))
    assert outcomes == {bytes, str}
