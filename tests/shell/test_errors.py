"""How a failure reaches the caller and the log."""

import json

import grpc
import pytest
from google.rpc import error_details_pb2, status_pb2
from grpc import StatusCode

from bisector.v1.project_pb2 import GetProjectRequest
from bisector_core.errors import Interrupted, Unsolvable
from bisector_service.config import Config
from bisector_service.errors import InvalidArgument, ServiceError
from bisector_service.logs import JsonFormatter
from bisector_service.rpc.handlers import ActiveLearning
from bisector_service.server import serving
from tests.support.probes import SERVICE


@pytest.fixture(scope="module")
def channel(tmp_path_factory):
    with (
        serving(Config(data=tmp_path_factory.mktemp("data"), port=0, metrics_port=None)) as server,
        grpc.insecure_channel(server.address) as channel,
    ):
        yield channel


def failure(channel, rpc, data=b""):
    with pytest.raises(grpc.RpcError) as caught:
        list(channel.unary_stream(f"/{SERVICE}/{rpc}")(data))
    return caught.value


@pytest.fixture(params=["GetProject", "ExportModel"])
def raising(request, channel, monkeypatch):
    """What the caller gets when a unary handler, or a streaming one after its first piece, raises."""

    def call(error):
        def unary(*_):
            raise error

        def streaming(*_):
            yield GetProjectRequest()
            unary()

        monkeypatch.setattr(ActiveLearning, request.param, streaming if request.param == "ExportModel" else unary)
        return failure(channel, request.param)

    return call


def test_a_refusal_carries_its_reason_and_field_as_details_and_as_trailers(channel):
    error = failure(channel, "GetProject", GetProjectRequest(project="absent").SerializeToString())
    trailers = dict(error.trailing_metadata())
    status = status_pb2.Status.FromString(trailers["grpc-status-details-bin"])
    info, bad = error_details_pb2.ErrorInfo(), error_details_pb2.BadRequest()
    assert status.details[0].Unpack(info)
    assert status.details[1].Unpack(bad)
    assert (error.code(), status.code, status.message) == (StatusCode.NOT_FOUND, 5, error.details())
    assert info.reason == trailers["bisector-reason"] == "PROJECT_NOT_FOUND"
    assert bad.field_violations[0].field == trailers["bisector-field"] == "project"


def test_every_kind_of_refusal_is_a_canonical_code():
    assert {kind.code for kind in ServiceError.__subclasses__()} <= set(StatusCode.__members__)


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (Unsolvable("not separable"), StatusCode.FAILED_PRECONDITION),
        (Interrupted(), StatusCode.DEADLINE_EXCEEDED),
        (MemoryError(), StatusCode.RESOURCE_EXHAUSTED),
        (InvalidArgument("LONG", "字\ud800" * 50_000, "labels[3]"), StatusCode.INVALID_ARGUMENT),
    ],
)
def test_an_exception_becomes_its_code(raising, error, code):
    assert raising(error).code() == code


def test_an_unexpected_exception_leaves_a_trace_and_leaks_no_message(raising, caplog):
    bug = ValueError("a patient's note")
    bug.__cause__ = KeyError("a patient's name")
    error = raising(bug)
    [line] = [JsonFormatter().format(record) for record in caplog.records if record.msg == "call_failed"]
    assert error.code() == StatusCode.INTERNAL
    assert "patient" not in f"{error.details()}{error.trailing_metadata()}{line}"
    logged = json.loads(line)
    assert logged["incident"] in error.details()
    assert [link["type"] for link in logged["exceptions"]] == ["builtins.ValueError", "builtins.KeyError"]
    assert logged["exceptions"][0]["stack"][-1].startswith(__file__)


@pytest.mark.parametrize("rpc", ["GetProject", "ExportModel"])
@pytest.mark.parametrize("data", [b"\xff", b"\x0a\x05ab", b"\x0a\x01\xff"], ids=["tag", "length", "utf-8"])
def test_bytes_that_are_no_request_are_an_invalid_argument(channel, rpc, data):
    assert failure(channel, rpc, data).code() == StatusCode.INVALID_ARGUMENT


def test_an_unknown_rpc_is_unimplemented(channel):
    assert failure(channel, "Absent").code() == StatusCode.UNIMPLEMENTED
