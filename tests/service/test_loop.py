"""The situations that trip up active-learning loops."""

import numpy as np
import pytest
import scipy.sparse as sp

from bisector import FailedPrecondition

pytestmark = pytest.mark.parametrize("strategy", ["auto", "simple_margin", "random"])


def run(project, truth, rounds, size=2):
    asked = []
    for _ in range(rounds):
        ids = project.suggest(size).ids
        project.label({item: truth[item] for item in ids})
        asked += ids
    return asked


def test_no_labels_yet(make, strategy):
    project = make(strategy=strategy)
    batch = project.suggest(4)
    assert len(set(batch.ids)) == 4
    assert all(item.reason and not item.predicted for item in batch)
    with pytest.raises(FailedPrecondition, match="no label"):
        project.predict()


def test_one_class_so_far(make, strategy):
    project = make(strategy=strategy)
    project.label({"item-0": "a", "item-3": "a"})
    assert len(project.suggest(3)) == 3
    assert set(project.predict().labels) == {"a"}


def test_a_class_that_first_appears_mid_run(make, blobs, strategy):
    ids, _, truth = blobs
    project = make(strategy=strategy)
    project.label({item: truth[item] for item in ids[:12] if truth[item] != "a"})
    assert list(project.predict().classes) == ["b", "c"]
    project.label({item: "a" for item in ids[:12] if truth[item] == "a"})
    assert list(project.predict(ids=ids).labels) == [truth[item] for item in ids]


def test_duplicates_wait_until_nothing_else_is_left(client, name, blobs, strategy):
    project = client.create_project(name, strategy=strategy)
    project.add(range(30), vectors=np.tile(blobs[1][:10], (3, 1)))
    truth = {str(row): "abc"[row % 10 % 3] for row in range(30)}
    assert sorted(int(item) % 10 for item in run(project, truth, 2, size=5)) == list(range(10))
    assert len(set(project.suggest(25).ids)) == 20


def test_empty_texts(client, name, strategy):
    project = client.create_project(name, strategy=strategy)
    project.add(range(6), texts=["", "", " ", "good film", "bad film", "?"])
    project.label({0: "none", 3: "good", 4: "bad"})
    assert sorted(project.suggest(9).ids) == ["1", "2", "5"]
    assert np.isfinite(project.predict(texts=["", "good"]).probabilities).all()


def test_a_batch_larger_than_the_pool_then_an_exhausted_pool(make, blobs, strategy):
    project = make(strategy=strategy)
    assert sorted(run(project, blobs[2], 1, size=500)) == sorted(blobs[0])
    batch = project.suggest()
    assert not batch
    assert batch.exhausted


def test_an_empty_pool(client, name, strategy):
    assert client.create_project(name, strategy=strategy).suggest().exhausted


def test_csr_input(client, name, blobs, strategy):
    ids, vectors, truth = blobs
    project = client.create_project(name, strategy=strategy)
    project.add(ids[:30], vectors=sp.csr_array(vectors[:30]))
    project.add(ids[30:], vectors=vectors[30:])
    run(project, truth, 10)
    expected = [truth[item] for item in ids]
    assert list(project.predict(vectors=sp.csr_array(vectors)).labels) == expected
    assert list(project.predict(vectors=vectors).labels) == expected


def test_ids_are_not_positions_after_a_removal(make, blobs, strategy):
    ids, vectors, truth = blobs
    project = make(strategy=strategy)
    project.label({item: truth[item] for item in ids[:20]})
    project.suggest(3)
    gone = [ids[0], ids[4], ids[31], ids[59]]
    project.remove(gone)
    project.add(["late"], vectors=vectors[:1] + 0.1)
    truth = {item: kind for item, kind in truth.items() if item not in gone} | {"late": "a"}
    prediction = project.predict()
    assert dict(zip(prediction.ids, prediction.labels, strict=True)) == truth
    assert project.labels() == {item: truth[item] for item in ids[:20] if item in truth}
    batch = project.suggest(100)
    assert set(batch.ids) == truth.keys() - set(ids[:20])
    assert all(np.array_equal(item.vector, vectors[ids.index(item.id)]) for item in batch if item.id != "late")


def test_the_same_seed_gives_the_same_run(make, blobs, strategy):
    first, again, other = (make(f"-{n}", strategy=strategy, seed=seed) for n, seed in enumerate([7, 7, 8]))
    asked = run(first, blobs[2], 12)
    assert run(again, blobs[2], 12) == asked
    if strategy == "random":
        assert run(other, blobs[2], 12) != asked
