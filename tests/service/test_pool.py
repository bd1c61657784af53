"""Adding, listing and removing items."""

import numpy as np
import pytest

from bisector import AlreadyExists, Client, NotFound
from bisector.v1 import item_pb2, label_pb2, project_pb2, query_pb2
from tests.support.service import Replica


def test_adding_the_same_item_again_changes_nothing(make, blobs):
    ids, vectors, _ = blobs
    project = make()
    assert project.add([*ids[50:], "new", "new"], vectors=np.vstack([vectors[50:], np.ones((2, 5))])) == 1
    assert project.ids() == [*ids, "new"]


def test_an_upload_of_many_parts_is_all_or_nothing(client, name):
    vectors = np.random.default_rng(0).normal(size=(3_000, 1_000)).astype(np.float32)
    project = client.create_project(name)
    project.add([2_999], vectors=vectors[:1])
    with pytest.raises(AlreadyExists, match="2999"):
        project.add(range(3_000), vectors=vectors)
    assert project.ids() == ["2999"]
    project.remove([2_999])
    assert project.add(range(3_000), vectors=vectors) == 3_000
    assert np.array_equal(project.items().vectors, vectors)


def test_a_removed_id_comes_back_without_its_labels(make, blobs):
    project = make()
    project.label({"item-0": "a"})
    project.remove(["item-0"])
    project.add(["item-0"], vectors=blobs[1][1:2] + 1)
    assert project.records("history") == []


def test_pages_cover_everything_once(make, blobs, stub):
    ids, _, truth = blobs
    project = make()
    project.remove(ids[:2])
    for annotator in ("one", "two", "three"):
        project.label({item: truth[item] for item in ids[2:12]}, annotator=annotator)

    def pages(method, request, cursor=lambda request: request):
        while True:
            yield (reply := method(request))
            cursor(request).page_token = reply.next_page_token
            if not reply.next_page_token:
                return

    listed = pages(stub.ListItems, item_pb2.ListItemsRequest(project=project.name, page_size=7))
    assert [item for page in listed for item in page.ids] == ids[2:]
    request = query_pb2.PredictRequest(project=project.name, pool={"page_size": 7, "unlabelled_only": True})
    assert [item for page in pages(stub.Predict, request, lambda r: r.pool) for item in page.ids] == ids[12:]
    for view, each in (("SETTLED", 1), ("CURRENT", 3), ("HISTORY", 3)):
        request = label_pb2.ListLabelsRequest(project=project.name, view=f"LABEL_VIEW_{view}", page_size=4)
        labels = [record.label for page in pages(stub.ListLabels, request) for record in page.records]
        assert len(labels) == len({(label.item_id, label.annotator) for label in labels}) == 10 * each


def test_a_retried_create_or_delete_is_safe(stub, client, name):
    create = project_pb2.CreateProjectRequest(project=name, request_id="create")
    delete = project_pb2.DeleteProjectRequest(project=name, request_id="delete")
    assert stub.CreateProject(create) == stub.CreateProject(create)
    stub.DeleteProject(delete)
    with pytest.raises(NotFound):
        client.project(name).info()
    client.create_project(name, seed=5)
    stub.DeleteProject(delete)
    assert client.project(name).info().settings.seed == 5


def test_removed_content_leaves_the_disk(tmp_path):
    def on_disk():
        return [word for word in (b"zanzibar", b"private-id") for f in tmp_path.iterdir() if word in f.read_bytes()]

    with Replica("--data", tmp_path) as replica, Client(replica.address) as client:
        project = client.create_project("notes")
        project.add(["private-id", "b", "c"], texts=["zanzibar zanzibar", "tea and cake", "cake and coffee"])
        project.label({"private-id": "x", "b": "y"})
        project.suggest()
        assert on_disk()
        project.remove(["private-id"])
        assert not on_disk()
        assert project.items().texts == ["tea and cake", "cake and coffee"]
