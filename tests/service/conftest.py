import grpc
import numpy as np
import pytest

from bisector.v1.active_learning_pb2_grpc import ActiveLearningStub


@pytest.fixture
def stub(address):
    with grpc.insecure_channel(address) as channel:
        yield ActiveLearningStub(channel)


@pytest.fixture
def blobs():
    """Three well-parted clusters of 20 points: ids, vectors and the class of each id."""
    kinds = np.arange(60) % 3
    vectors = 8 * np.eye(3, 5)[kinds] + np.random.default_rng(0).normal(size=(60, 5))
    ids = [f"item-{row}" for row in range(60)]
    return ids, vectors.astype(np.float32), {item: "abc"[kind] for item, kind in zip(ids, kinds, strict=True)}


@pytest.fixture
def make(client, name, blobs):
    """Creates a project that holds the clusters."""

    def make(suffix="", **settings):
        project = client.create_project(name + suffix, **{"strategy": "simple_margin", **settings})
        project.add(blobs[0], vectors=blobs[1])
        return project

    return make
