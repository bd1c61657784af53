import re

import numpy as np
from matplotlib.image import imread

from bisector_core.estimator import load_model
from tests.cli.conftest import bisector  # noqa: F401
from tests.support.annotating import annotate, answer
from tests.support.learning import blobs, topic_texts
from tests.support.manual import code_blocks

# The commands' fixture is imported, and so looks redefined wherever it is used.
# ruff: noqa: F811


def test_status_prints_and_plots(bisector, make):
    data, truth = blobs(300, spread=0.5)
    project = make(data, audit_share=0.5)
    assert "too few labels" in bisector("status", project.name, "--plot", "curve.png", status=1).err
    annotate(project, truth, 60, batch=20)
    out = bisector("status", project.name, "--plot", "curve.png").out
    assert "60 of 300 items labelled" in out
    assert re.search(r"Accuracy: 100.0% \(\d\d.\d% to 100.0%\), a 90% interval", out)
    assert "Stop: The predictions have stabilised" in out
    assert imread("curve.png").std() > 0
    assert ".png" in bisector("status", project.name, "--plot", "curve.txt", status=1).err
    assert "Accuracy" not in bisector("status", project.name, "--counts-only").out
    assert re.search(rf"{project.name} +300 +60 +2 +auto", bisector("status").out)
    assert "needs a project" in bisector("status", "--plot", "curve.png", status=1).err


def test_review_lists_and_settles(bisector, make):
    texts, truth = topic_texts(80)
    texts[7] += " \x1b[2J[bold]"
    project = make(texts)
    answer(project, np.where(np.arange(80) == 7, 1 - truth, truth), range(60), annotator="a")
    answer(project, 1 - truth, [9], annotator="b")
    _, _, tied, flipped = bisector("review", project.name, "--count", 2).out.splitlines()
    assert re.match(rf"9 +\(none agreed\) +{truth[9]} +1.00 +a: {truth[9]}; b: {1 - truth[9]}", tied)
    assert flipped.startswith("7 ")
    assert r"\x1b[2J[bold]" in flipped
    assert "no agreed label" in bisector("review", project.name, "--settle", 9, status=1).err
    bisector("review", project.name, "--settle", 7, "--as", truth[7], "--annotator", "lead")
    bisector("review", project.name, "--settle", 3)
    reviews = {(record.id, record.classes[0], record.annotator) for record in project.records() if record.review}
    assert reviews == {("7", str(truth[7]), "lead"), ("3", str(truth[3]), "reviewer")}


def test_export_model_writes_a_file_only_when_it_can(bisector, make, tmp_path):
    texts, truth = topic_texts(60)
    project = make(texts)
    assert "no label" in bisector("export-model", project.name, "news.bisector", status=1).err
    assert not list(tmp_path.iterdir())
    answer(project, truth, range(30))
    bisector("export-model", project.name, "news.bisector")
    assert load_model("news.bisector").score(texts, truth.astype(str)) > 0.9
    assert "--overwrite" in bisector("export-model", project.name, "news.bisector", status=1).err
    for example in code_blocks("docs/model-export.md", "python"):
        exec(example, {"project": project})
