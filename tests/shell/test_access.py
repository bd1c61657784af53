"""Every RPC against every role, a wrong project, a wrong token and none."""

import uuid

import grpc
import numpy as np
import pytest
from google.protobuf.message_factory import GetMessageClass
from grpc import StatusCode
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

import bisector
from bisector import Client
from bisector.wire import pack_inputs
from bisector_service.config import Config, ConfigError
from bisector_service.rpc import access
from bisector_service.rpc.interceptor import SERVICE
from bisector_service.server import serving
from tests.support.probes import bearer, held_calls, is_serving
from tests.support.redis import eventually

ROLES = ["read-only", "annotator", "admin"]
# Written out again here, so that a change to the service's table has to be made twice.
READS = {
    "GetProject",
    "ListProjects",
    "ListItems",
    "ListLabels",
    "GetProgress",
    "ReviewLabels",
    "Predict",
    "ExportModel",
}
ALLOWED = {
    "read-only": READS,
    "annotator": READS | {"SuggestQuery", "SubmitLabel"},
    "admin": set(SERVICE.methods_by_name),
}
FIELDS = {
    "SubmitLabel": {"labels": [{"item_id": "5", "classes": ["a"]}]},
    "Predict": {"items": {"ids": ["5"]}},
    "UpdateProject": {"settings": {"max_skips": 7}},
    "AddItems": {"ids": ["new"], "inputs": pack_inputs(None, np.ones((1, 2), np.float32))},
    "RemoveItems": {"ids": ["5"]},
}


def token(role, scope="all"):
    return f"{role}-for-{scope}-projects"


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    lines = [
        f"{role} {token(role, scope)} {projects}"
        for role in ROLES
        for scope, projects in {"all": "", "our": "plain ours-*", "other": "ours theirs-*"}.items()
    ]
    config = Config(data=tmp_path_factory.mktemp("data"), port=0, metrics_port=None, tokens=";".join(lines))
    with serving(config) as server:
        yield server.address


@pytest.fixture(scope="module")
def admin(guarded):
    with Client(guarded, token=token("admin")) as client:
        yield client


@pytest.fixture(scope="module")
def channel(guarded):
    with grpc.insecure_channel(guarded) as channel:
        yield channel


def new_name():
    return f"ours-{uuid.uuid4().hex}"


def labelled_project(admin):
    project = admin.create_project(name := new_name(), strategy="simple_margin")
    project.add([str(row) for row in range(8)], vectors=np.random.default_rng(0).normal(size=(8, 2)))
    project.label({"0": "a", "1": "a", "2": "b", "3": "b"})
    return name


def state(admin, name):
    if name not in admin.projects():
        return None
    project = admin.project(name)
    return project.info(), list(project.records("history")), project.progress(counts_only=True)


def status(channel, rpc, project, metadata, **fields):
    request = GetMessageClass(SERVICE.methods_by_name[rpc].input_type)(**FIELDS.get(rpc, {}), **fields)
    if rpc != "ListProjects":
        request.project = project
    try:
        list(channel.unary_stream(f"/{SERVICE.full_name}/{rpc}")(request.SerializeToString(), metadata=metadata))
    except grpc.RpcError as error:
        return error.code()
    return StatusCode.OK


@pytest.mark.parametrize("rpc", SERVICE.methods_by_name)
@pytest.mark.parametrize("role", ROLES)
@pytest.mark.parametrize("scope", ["all", "our", "other"])
def test_a_token_does_what_its_role_and_projects_allow(admin, channel, rpc, role, scope):
    name = new_name() if rpc == "CreateProject" else labelled_project(admin)
    before = state(admin, name)
    code = status(channel, rpc, name, bearer(token(role, scope)))
    if rpc in ALLOWED[role] and (scope != "other" or rpc == "ListProjects"):
        assert code == StatusCode.OK
    else:
        assert code == StatusCode.PERMISSION_DENIED
        assert state(admin, name) == before


@pytest.mark.parametrize("rpc", SERVICE.methods_by_name)
def test_a_wrong_token_or_none_does_nothing(admin, channel, rpc):
    name = new_name() if rpc == "CreateProject" else labelled_project(admin)
    before, good = state(admin, name), token("admin")
    headers = ["", "Bearer", "Bearer ", good, f"Basic {good}", f"Bearer {good[:-1]}", f"Bearer {good.upper()}"]
    for metadata in [[], *([("authorization", header)] for header in headers)]:
        assert status(channel, rpc, name, metadata) == StatusCode.UNAUTHENTICATED, metadata
    assert state(admin, name) == before


def test_a_reviewers_label_needs_admin(admin, channel):
    name = labelled_project(admin)
    codes = [status(channel, "SubmitLabel", name, bearer(token(role)), review=True) for role in ROLES]
    assert codes == [StatusCode.PERMISSION_DENIED, StatusCode.PERMISSION_DENIED, StatusCode.OK]


def test_an_rpc_without_a_role_is_denied_even_to_admin(admin, channel, monkeypatch):
    name = labelled_project(admin)
    monkeypatch.delitem(access.LEAST_ROLE, "GetProject")
    assert status(channel, "GetProject", name, bearer(token("admin"))) == StatusCode.PERMISSION_DENIED


def test_a_limited_token_learns_nothing_of_other_projects(guarded, admin):
    for name in ["theirs-1", "Theirs-2", "not-theirs-3", "ours", "ours2"]:
        admin.create_project(name)
    with Client(guarded, token=token("read-only", "other")) as limited:
        assert list(limited.projects()) == ["ours", "theirs-1"]
        for name in ["ours2", "absent"]:
            with pytest.raises(bisector.PermissionDenied):
                limited.project(name).info()
    assert "ours2" in admin.projects()


def test_a_caller_without_a_token_is_refused_before_its_request_is_read(channel):
    with held_calls(channel, 1) as [call]:
        assert call.exception(30).code() == StatusCode.UNAUTHENTICATED


def test_health_needs_no_token_and_reflection_does(guarded, channel):
    def services(metadata):
        request = reflection_pb2.ServerReflectionRequest(list_services="")
        [reply] = reflection_pb2_grpc.ServerReflectionStub(channel).ServerReflectionInfo(
            iter([request]), metadata=metadata
        )
        return {service.name for service in reply.list_services_response.service}

    assert is_serving(guarded)
    assert {SERVICE.full_name, "grpc.health.v1.Health"} <= services(bearer(token("read-only", "our")))
    with pytest.raises(grpc.RpcError) as refusal:
        services([])
    assert refusal.value.code() == StatusCode.UNAUTHENTICATED


def test_tokens_follow_their_file(tmp_path):
    file, old, new = tmp_path / "tokens", "o" * 16, "n" * 16
    file.write_text(f"\ufeff# The platform\r\n\r\nAdmin\t{old}  # since May\r\n")
    with (
        serving(Config(data=tmp_path, port=0, metrics_port=None, tokens_file=file)) as server,
        grpc.insecure_channel(server.address) as channel,
    ):

        def accepted():
            return [one for one in (old, new) if status(channel, "ListProjects", "", bearer(one)) == StatusCode.OK]

        assert accepted() == [old]
        for text, expected in [(f"admin {new}", [new]), (f"admin {new}\ntypo", []), (f"admin {old}", [old]), ("", [])]:
            file.write_text(text)
            eventually(lambda expected=expected: accepted() == expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "none are given"),
        ("hunter2hunter2hunter2", "line 1: expected ROLE TOKEN"),
        ("hunter2hunter2hunter2 admin", "line 1: expected ROLE TOKEN"),
        ("admin hunter2", "at least 16"),
        ("admin hunter2hunter2hunter2 news/sport", "a project is named"),
        ("admin hunter2hunter2hunter2 #news", "a project is named"),
        ("admin hunter2hunter2hunter2;read-only hunter2hunter2hunter2", "line 2: an earlier line"),
    ],
)
def test_bad_tokens_are_refused_without_being_quoted(text, cause):
    with pytest.raises(ConfigError, match=cause) as refusal:
        access.Tokens(text)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "example.org"])
def test_any_address_but_loopback_needs_tokens(host):
    with pytest.raises(ConfigError, match="needs tokens"):
        Config(host=host)
    assert Config(host=host, allow_anonymous=True).host == Config(host=host, tokens="admin " + "a" * 16).host == host


def test_the_default_is_loopback():
    assert Config().host == "127.0.0.1"
    assert not any(Config(host=host).has_tokens for host in ["localhost", "::1", "127.0.0.2"])
