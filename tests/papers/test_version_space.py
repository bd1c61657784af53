import numpy as np
import pytest
from scipy.optimize import nnls

from bisector_core.budget import UNLIMITED, Budget
from bisector_core.solvers.billiard import Committee
from bisector_core.solvers.cone import project
from bisector_core.solvers.pruning_counts import best_pruners
from bisector_core.solvers.version_space import forced_signs, lift, separable
from tests.support import literal


def problem(seed, labels, items, width):
    """Every other one lies on a grid, where items coincide and fall on the cone's faces, and is badly scaled."""
    rng = np.random.default_rng(seed)
    points = rng.uniform(-3, 3, (labels + items, width))
    points = points.round() if seed % 2 else points
    signs = np.where(points @ rng.normal(size=width) + rng.normal() > 0, 1.0, -1.0)[:labels]
    lifted = lift(points * 2.0 ** rng.integers(-20, 20, width) if seed % 2 else points + 1000, labels)
    return points[:labels], signs, points[labels:], lifted[:labels] * signs[:, None], lifted[labels:]


@pytest.mark.parametrize("seed", range(30))
def test_projection_agrees_with_nnls_and_proves_its_answer(seed):
    rng = np.random.default_rng(seed)
    width = rng.integers(2, 12)
    vectors = rng.normal(size=(rng.integers(2, 40), width)) + 1
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    frame, duals, normal = np.empty((width, width)), np.empty((width, width)), np.empty(width)
    size, _ = project(vectors[1:], vectors[0], frame, duals, normal)
    distance = nnls(vectors[1:].T, vectors[0])[1]
    assert (size >= 0) == (distance < 1e-9)
    if size < 0:
        assert (vectors[1:] @ normal).min() > -1e-9
        assert vectors[0] @ normal == pytest.approx(-distance)
    else:
        assert (duals[:size] @ vectors[0]).min() > -1e-9


def test_separability_agrees_with_an_lp():
    answers = []
    for seed in range(60):
        features, signs, _, constraints, _ = problem(seed, 4 + seed % 13, 0, 1 + seed % 5)
        signs[0], constraints[0] = -signs[0], -constraints[0]
        answers.append(separable(constraints))
        assert answers[-1] == literal.is_separable(features, signs), seed
    assert 10 < sum(answers) < 50


@pytest.mark.parametrize("seed", range(12))
def test_forced_labels_agree_with_two_lps_an_item(seed):
    width = 1 + seed // 3
    features, signs, items, constraints, points = problem(seed, 4 * width, 30, width)
    expected = [literal.forced_sign(features, signs, item) for item in items]
    assert forced_signs(constraints, points, np.inf, UNLIMITED).tolist() == expected


@pytest.mark.parametrize("seed", range(8))
def test_pruning_counts_agree_with_algorithm_2(seed):
    width = 2 + seed // 6
    features, signs, items, constraints, points = problem(seed, 2 * width - 1, 12, width)
    undetermined, counts = literal.pruning_counts(features, signs, items)
    everything = np.arange(len(undetermined))
    for wanted in (1, 3, len(counts)):
        found = best_pruners(constraints, points[undetermined], everything, wanted, np.inf, UNLIMITED)
        least = max(np.sort(counts)[::-1][:wanted][-1], 1)
        assert found.exact
        assert sorted(found.best) == np.flatnonzero(counts >= least).tolist()
        assert found.counts.tolist() == sorted(counts[found.best], reverse=True) == counts[found.best].tolist()


@pytest.mark.parametrize(("width", "labels"), [(2, 3), (5, 12), (8, 25)])
def test_shared_certificates_change_no_count(width, labels):
    *_, constraints, points = problem(0, labels, 200, width)
    points = points[forced_signs(constraints, points, np.inf, UNLIMITED) == 0]

    def pruned(point):
        return np.count_nonzero(forced_signs(np.vstack([constraints, point]), points, np.inf, UNLIMITED)) - 1

    counts = np.array([min(pruned(point), pruned(-point)) for point in points])
    eligible = np.arange(0, len(points), 2)
    found = best_pruners(constraints, points, eligible, 1, np.inf, UNLIMITED)
    assert sorted(found.best) == eligible[counts[eligible] == counts[eligible].max()].tolist()
    assert not best_pruners(constraints, points, eligible, 1, 1e3, UNLIMITED).exact
    assert not best_pruners(constraints, points, eligible, 1, np.inf, Budget(lambda: 0)).exact


@pytest.mark.parametrize("seed", range(3))
def test_the_billiard_walk_votes_as_rejection_sampling_does(seed):
    rng = np.random.default_rng(seed)
    points = np.column_stack([rng.normal(size=(26, 8)), np.ones(26)])
    signs, noise = np.sign(points[:6, 0]), 0.01
    draws = rng.normal(size=(400_000, 9))
    fitting = draws[(signs * (draws @ points[:6].T + noise**0.5 * rng.normal(size=(400_000, 6))) > 0).all(axis=1)]
    gram = points[:6] @ points[:6].T + noise * np.eye(6)
    alphas = literal.squared_slack_alphas(gram, signs)
    committee = Committee(gram, np.linalg.cholesky(gram), signs, alphas, 3000, 1e10, rng, UNLIMITED)
    votes = committee.votes(points[6:] @ points[:6].T, (points[6:] ** 2).sum(axis=1))
    assert committee.mixed
    np.testing.assert_allclose(votes.mean(axis=1), (fitting @ points[6:].T > 0).mean(axis=0), atol=0.04)
