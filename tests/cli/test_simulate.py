import csv
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, f1_score

from bisector import CLASSIFIERS, STRATEGIES
from bisector_cli.simulation.replay import quality


def curves(path="curves.csv"):
    with Path(path).open() as stream:
        return list(csv.DictReader(stream))


@pytest.fixture
def plane(bisector):
    points = np.random.default_rng(0).uniform(-1, 1, (60, 2))
    np.savez("plane.npz", X=points, y=np.where(points @ [1, 2] > 0.5, "above", "below"))
    return "plane.npz"


def test_digits_are_learned_the_same_each_time(bisector):
    options = ["--labels", 40, "--batch", 10, "--runs", 1, "--pool-size", 400]
    first = bisector("simulate", *options, "--plot", "curves.png", "--curves", "curves.csv")
    assert bisector("simulate", *options).out == first.out
    assert Path("curves.png").read_bytes().startswith(b"\x89PNG")
    last = {row["strategy"]: float(row["accuracy"]) for row in curves() if row["labels"] == "40"}
    assert last["auto"] > last["random"] > 0.5
    assert f"{100 * last['auto']:.1f}" in first.out


def test_every_strategy_runs(bisector, plane):
    chosen = [part for name in STRATEGIES for part in ("--strategy", name)]
    options = ["--labels", 10, "--runs", 1, "--start", 1, "--target", "above", "--curves", "curves.csv"]
    bisector("simulate", plane, *chosen, *options)
    last = {row["strategy"]: row for row in curves()}
    assert set(last) == set(STRATEGIES)
    assert all(float(row["accuracy"]) > 0.6 for row in last.values())
    assert float(last["find"]["found"]) > float(last["random"]["found"])


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_every_classifier_runs(bisector, plane, classifier):
    options = ["--labels", 12, "--batch", 6, "--runs", 1, "--pool-size", 20, "--start", 1, "--curves", "curves.csv"]
    bisector("simulate", plane, "--strategy", "simple_margin", "--classifier", classifier, *options)
    assert float(curves()[-1]["accuracy"]) > 0.7


def test_sets_of_classes_and_one_class_against_the_rest(bisector):
    lines = [f"{a} and {b} w{n},{a};{b}" for n in range(6) for a in ("red", "blue") for b in ("cat", "dog")]
    Path("sets.csv").write_text("\n".join(["text,labels", *lines, "unlabelled,"]))
    options = ["--multi-label", "--labels", 500, "--batch", 4, "--runs", 2, "--curves", "curves.csv", "--overwrite"]
    for more in ([], ["--one-class", "cat", "--test-share", 0]):
        result = bisector("simulate", "sets.csv", "--strategy", "random", *options, *more)
        assert "Left out 1 unlabelled item" in result.err
        assert (curves()[-1]["labels"], curves()[-1]["accuracy"]) == ("24" if more else "16", "1")


def test_bad_options_are_refused_before_any_run(bisector, plane):
    assert "--target" in bisector("simulate", plane, "--strategy", "find", status=1).err
    assert "'above', 'below'" in bisector("simulate", plane, "--target", "left", status=1).err
    result = bisector("simulate", plane, "--strategy", "auto", "--strategy", "best", "--plot", "a.png", status=1)
    assert "simple_margin" in result.err
    assert not result.out
    assert [path.name for path in Path().iterdir()] == [plane]


def test_the_measures_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    right, predicted = rng.integers(0, 4, 50), rng.integers(1, 5, 50)
    expected = {"accuracy": accuracy_score(right, predicted), "macro-F1": f1_score(right, predicted, average="macro")}
    assert quality(np.eye(6, dtype=bool)[right], np.eye(6, dtype=bool)[predicted]) == pytest.approx(expected)
