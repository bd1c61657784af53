import uuid

import grpc
import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict

from bisector import KERNELS
from bisector.v1.active_learning_pb2_grpc import ActiveLearningStub
from bisector.v1.progress_pb2 import ReviewLabelsRequest
from bisector_core.assessment import leave_one_out
from bisector_core.budget import UNLIMITED
from tests.support.annotating import answer
from tests.support.learning import blobs, topic_texts

FLIPPED = {"3", "17", "40"}


def with_flips(truth, classes):
    given = truth.copy()
    rows = [int(row) for row in FLIPPED]
    given[rows] = (given[rows] + 1) % classes
    return given


@pytest.mark.parametrize(
    ("source", "labelled", "settings"),
    [
        (topic_texts(200, classes=3), 120, {}),
        (blobs(200, classes=3, spread=0.5), 120, {}),
        (blobs(200, classes=3, spread=0.5), 120, {"strategy": "simple_margin"}),
        (blobs(200, classes=3, spread=0.5), 120, {"strategy": "random", "model": "sigmoid"}),
        (blobs(4300, classes=3, spread=0.5), 4200, {"strategy": "random"}),
    ],
    ids=["texts", "vectors", "linear", "indefinite", "many labels"],
)
def test_flipped_labels_come_first_with_the_right_class(make, source, labelled, settings):
    data, truth = source
    project = make(data, **settings)
    answer(project, with_flips(truth, 3), range(labelled))
    items = project.review(None)
    assert {item.id for item in items[:3]} == FLIPPED
    assert all(item.predicted == [str(truth[int(item.id)])] != item.classes and item.doubt > 0.5 for item in items[:3])
    assert len(items) == labelled
    assert (np.diff([item.doubt for item in items]) <= 1e-6).all()


def test_a_missing_class_is_found_in_a_multi_label_project(make):
    data, cluster = blobs(200, classes=3, spread=0.2)
    truth = [[["a"], ["a", "b"], []][number] for number in cluster]
    wrong = int(np.argmax(cluster == 1))
    truth[wrong] = ["a"]
    project = make(data, multi_label=True)
    answer(project, truth, range(100))
    first = project.review(1)[0]
    assert (first.id, first.classes, first.predicted) == (str(wrong), ["a"], ["a", "b"])


def test_disputes_lead_and_a_reviewer_settles_them(make):
    data, truth = blobs(100, spread=0.5)
    project = make(data)
    answer(project, with_flips(truth, 2), range(60), annotator="a")
    answer(project, 1 - truth, [5, 6], annotator="b")
    answer(project, truth, [6, 7], annotator="c")
    tied, outvoted, *rest = project.review(5)
    assert (tied.id, tied.classes, tied.predicted, tied.disputed) == ("5", [], [str(truth[5])], True)
    assert (outvoted.id, outvoted.classes, outvoted.disputed) == ("6", [str(truth[6])], True)
    assert [record.annotator for record in outvoted.records] == ["a", "b", "c"]
    assert {(item.id, item.disputed) for item in rest} == {(item, False) for item in FLIPPED}
    answer(project, truth, [5, 6, *FLIPPED], annotator="lead", review=True)
    assert not {item.id for item in project.review(None)} & {"5", "6", *FLIPPED}
    assert project.review(1)[0].doubt < 0.5


def test_the_smallest_projects(make):
    project = make(None)
    assert project.review() == []
    project.add(range(3), texts=["x", "y", "z"])
    assert project.review() == []
    project.label({0: "a"}, annotator="a")
    assert [(item.id, item.doubt, item.predicted) for item in project.review()] == [("0", 0, [])]
    project.label({0: "b"}, annotator="b")
    assert [(item.id, item.doubt, item.disputed) for item in project.review()] == [("0", 1, True)]
    project.label({1: "a", 2: "b"})
    project.remove([0])
    assert {item.id for item in project.review()} == {"1", "2"}


def test_pages_miss_nothing_while_items_are_confirmed(make, address):
    data, truth = blobs(100, spread=2)
    project = make(data)
    answer(project, truth, range(50))
    expected, paged = [item.id for item in project.review(None)], []
    request = ReviewLabelsRequest(project=project.name, page_size=7)
    with grpc.insecure_channel(address) as channel:
        while not paged or request.page_token:
            reply = ActiveLearningStub(channel).ReviewLabels(request)
            paged += [item.item_id for item in reply.items]
            answer(project, truth, paged[-3:], review=True)
            request.page_token = reply.next_page_token
    assert paged == expected


def test_a_later_review_equals_a_first_one(make, client):
    texts, truth = topic_texts(100)
    projects = make(texts), client.create_project(f"first-{uuid.uuid4().hex}")
    projects[1].add(range(100), texts=texts)
    for count in (20, 21, 60):
        answer(projects[0], truth, range(count))
        projects[0].review()
    answer(projects[1], truth, range(60))
    later, first = ({item.id: item.doubt for item in project.review()} for project in projects)
    assert later == pytest.approx(first, abs=1e-4)


@pytest.mark.parametrize("offset", [0, 1e4])
def test_the_closed_forms_equal_refitting_without_each_label(offset):
    rng = np.random.default_rng(0)
    vectors, targets = rng.normal(size=(30, 5)) + offset, rng.choice([-1.0, 1.0], (30, 3))
    gram, centred = vectors @ vectors.T, vectors - vectors.mean(axis=0)
    features = np.column_stack([centred / np.sqrt((centred**2).sum(axis=1).mean()), np.ones(30)])
    slow = cross_val_predict(Ridge(leave_one_out.PENALTY, fit_intercept=False), features, targets, cv=30)
    np.testing.assert_allclose(leave_one_out.exact(gram, targets), slow, atol=1e-5)
    ((_, scores),) = leave_one_out.low_rank(gram, True, 30, lambda rows: (gram[rows], targets[rows]), UNLIMITED)
    np.testing.assert_allclose(scores, slow, atol=1e-3)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("value", [0, 1e15])
def test_equal_items_are_reviewed_by_their_majority(make, kernel, value):
    project = make(np.full((30, 4), value), model=kernel)
    answer(project, ["rare"] * 2 + ["common"] * 28, range(30))
    assert [(item.classes, item.predicted) for item in project.review(2)] == [(["rare"], ["common"])] * 2
