"""The main job on public data, through the SDK, from no labels."""

import numpy as np
from sklearn.metrics import f1_score

from tests.support.data import needs_data, records

pytestmark = needs_data


def score_after(client, name, strategy, kind, pool, truth, test, test_truth):
    project = client.create_project(f"{name}-{strategy}", strategy=strategy, seed=0, reproducible=True)
    project.add(range(len(truth)), **{kind: pool})
    for _ in range(100):
        project.label({item.id: truth[int(item.id)] for item in project.suggest(2)})
    score = f1_score(test_truth, project.predict(**{kind: test}).labels, average="macro")
    project.delete()
    return score


def test_simple_margin_learns_a_reuters_topic_in_200_labels(client, name):
    splits = []
    for split in ("train", "test"):
        stories = [story for story in records("reuters") if story["split"] == split]
        splits += [[story["text"] for story in stories], ["acq" if "acq" in s["labels"] else "other" for s in stories]]
    assert len(splits[0]) == 9603
    margin, random = (score_after(client, name, strategy, "texts", *splits) for strategy in ("simple_margin", "random"))
    print(f"Reuters acq: simple_margin {margin:.3f}, random {random:.3f}")
    assert margin >= 0.92
    assert margin > random + 0.03


def test_simple_margin_learns_digits_in_200_labels(client, name):
    digits = records("optdigits")
    vectors, truth = np.array([digit["features"] for digit in digits]), [str(digit["label"]) for digit in digits]
    splits = vectors[:3800], truth[:3800], vectors[3800:], truth[3800:]
    margin, random = (
        score_after(client, name, strategy, "vectors", *splits) for strategy in ("simple_margin", "random")
    )
    print(f"optdigits: simple_margin {margin:.3f}, random {random:.3f}")
    assert margin >= 0.92
    assert margin > random + 0.02
