"""SIGKILL of a replica in the middle of a labelling loop."""

import threading

import numpy as np
from sklearn.datasets import load_digits

from bisector import Client, Unavailable
from tests.support.redis import eventually
from tests.support.service import Replica

VECTORS, DIGITS = load_digits(return_X_y=True)
IDS = [str(row) for row in range(600)]


def history(project):
    return [(record.id, *record.classes) for record in project.records("history")]


def loop(projects, sent, acknowledged):
    """Take each call to the next replica, until one fails."""
    try:
        while True:
            (item,) = projects[len(sent) % len(projects)].suggest()
            sent.append((item.id, str(DIGITS[int(item.id)])))
            projects[len(sent) % len(projects)].label(sent[-1:], request_id=item.id)
            acknowledged.append(sent[-1])
    except Unavailable:
        pass


def label_until_killed(replica, projects):
    """Returns every label that was sent, once the last has been sent again to the restarted replica."""
    sent, acknowledged = [], []
    annotator = threading.Thread(target=loop, args=(projects, sent, acknowledged))
    annotator.start()
    eventually(lambda: len(acknowledged) >= 40 or not annotator.is_alive(), seconds=200)
    replica.kill()
    annotator.join()
    replica.start()
    assert len(acknowledged) >= 40
    assert eventually(lambda: history(projects[0]), ignoring=Unavailable) in (acknowledged, sent)
    projects[0].label(sent[-1:], request_id=sent[-1][0])
    return sent


def test_two_replicas_on_one_redis_lose_nothing_and_predict_alike(server):
    with (
        Replica("--redis", server.url) as victim,
        Replica("--redis", server.url) as survivor,
        Client(victim.address, retry_seconds=0) as first,
        Client(survivor.address, retry_seconds=0) as second,
    ):
        cold, warm = first.create_project("digits"), second.project("digits")
        warm.add(IDS, vectors=VECTORS[:600])
        sent = label_until_killed(victim, [cold, warm])
        assert history(cold) == history(warm) == sent
        from_cold, from_warm = (project.predict(vectors=VECTORS[600:]) for project in (cold, warm))
    np.testing.assert_allclose(from_cold.probabilities, from_warm.probabilities, atol=1e-3)
    assert np.mean(np.array(from_cold.labels) == DIGITS[600:].astype(str)) > 0.6


def test_the_embedded_store_loses_nothing(tmp_path):
    with Replica("--data", tmp_path) as replica, Client(replica.address, retry_seconds=0) as client:
        project = client.create_project("digits")
        project.add(IDS, vectors=VECTORS[:600])
        sent = label_until_killed(replica, [project])
        assert history(project) == sent
