"""Small projects that between them use every kind of item and event."""

import numpy as np
import scipy.sparse as sp

from bisector import wire

IDS = [f"item-{row}" for row in range(8)]
_TEXTS = ["ripe apple", "fast car", "apple pie", "old red car", "苹果很甜", "", "apple pie", "Ein Auto\nfährt"]
_VECTORS = np.array([[1, 0, 0.5], [0, 2, 0], [1, 0, 1], [0, 3, -1], [2, 0, 0], [0, 0, 0], [1, 0, 1], [0, 1, -0.25]])
# Each project's settings, texts and vectors.
EXAMPLES = {
    "texts": ({}, _TEXTS, None),
    "dense": ({"strategy": "STRATEGY_SIMPLE_MARGIN", "classes": ["fruit", "car"], "seed": 7}, None, _VECTORS),
    "sparse": (
        {"strategy": "STRATEGY_RANDOM", "model": {"kernel": "KERNEL_RBF", "c": 2}},
        None,
        sp.csr_array(_VECTORS),
    ),
    "embedded": ({"multi_label": True, "labels_per_item": 2}, _TEXTS, _VECTORS),
}


def items(project, rows):
    """The `ids` and `inputs` of a slice of a project's items."""
    _, texts, vectors = EXAMPLES[project]
    return {
        "ids": IDS[rows],
        "inputs": wire.pack_inputs(texts and texts[rows], None if vectors is None else vectors[rows]),
    }


def label(row, *classes, **rest):
    return {"item_id": IDS[row], "classes": classes, **rest}


def first_labels(project):
    return {"project": project, "labels": [label(0, "car"), label(1, "car")], "request_id": "first labels"}


def populate(call):
    for project, (settings, _, _) in EXAMPLES.items():
        call("CreateProject", project=project, settings=settings, request_id="create")
        call("AddItems", project=project, **items(project, slice(5)), request_id="add")
        call("AddItems", project=project, **items(project, slice(5, None)))
        call("SubmitLabel", **first_labels(project))
        call("SuggestQuery", project=project, count=2, annotator="bo")
        for labels, rest in [
            ([label(0, "fruit"), label(2, "fruit"), label(3, "car"), label(5, "car")], {}),
            ([label(2, "car"), label(3, "fruit"), label(4, action="ACTION_SKIP")], {"annotator": "ana"}),
            ([label(3, "car")], {"annotator": "chief", "review": True}),
            ([label(7, "car"), label(7, action="ACTION_RETRACT")], {"annotator": "bo", "release_all": True}),
        ]:
            call("SubmitLabel", project=project, labels=labels, **rest)
        renames = [{"old_name": "car", "new_name": "vehicle"}]
        call("UpdateProject", project=project, renames=renames, settings={"max_skips": 2})
        # This also withdraws the index, so that nothing stored depends on how one is built.
        call("RemoveItems", project=project, ids=[IDS[5]], request_id="remove")
