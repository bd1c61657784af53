from contextlib import closing

import pytest

from bisector_service.store import open_store
from tests.support.redis import Cluster, RedisServer, SentinelGroup


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def sentinel(tmp_path_factory):
    with SentinelGroup(tmp_path_factory.mktemp("sentinel")) as group:
        yield group


@pytest.fixture(scope="session")
def single(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("single")) as server:
        yield server


@pytest.fixture
def server(tmp_path):
    """A Redis of the test's own."""
    with RedisServer(tmp_path / "redis") as server:
        yield server


@pytest.fixture(params=["sqlite", "single", "sentinel", "cluster"])
def store(request, tmp_path):
    """Each kind of store, empty."""
    url = None if request.param == "sqlite" else request.getfixturevalue(request.param).url
    with closing(open_store(tmp_path / "store", url, timeout=30)) as store:
        for project in store.projects():
            store.delete(project)
        yield store
