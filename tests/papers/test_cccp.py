from dataclasses import replace

import numpy as np
import pytest
from sklearn.svm import SVC

from bisector_core.budget import UNLIMITED, Budget
from bisector_core.errors import Interrupted
from bisector_core.solvers.cccp import cccp_rounds, solve_convex, supervised, transductive, without_unlabelled
from tests.support import literal


def sample(seed, count, noise=0.5):
    rng = np.random.default_rng(seed)
    width = rng.choice([1, 2, 5, 60])
    points = rng.normal(size=(count, width))
    points = (points.round() if seed % 4 == 0 else points) / width**0.5
    signs = np.where(points[:, 0] * width**0.5 + noise * rng.normal(size=count) > 0.3, 1.0, -1.0)
    signs[:2] = -1, 1
    return points, signs, rng.choice([0.01, 1, 100])


@pytest.mark.parametrize("seed", range(40))
def test_the_hinge_svm_agrees_with_libsvm_and_has_no_duality_gap(seed):
    points, signs, cost = sample(seed, 10 + 3 * seed)
    gram = points @ points.T
    if seed % 3 == 0:
        gram = np.exp(2 * gram - gram.diagonal() - gram.diagonal()[:, None])
    problem = supervised(gram, signs, cost)
    fit = solve_convex(problem, 1e9, UNLIMITED)
    other = SVC(C=cost, kernel="precomputed", tol=1e-4).fit(gram, signs)
    weights = np.zeros(len(signs))
    weights[other.support_] = other.dual_coef_[0]

    def dual(weights):
        return weights @ signs - weights @ gram @ weights / 2

    assert fit.converged
    assert problem.objective(fit) == pytest.approx(dual(weights), rel=1e-4)
    assert problem.objective(fit) == pytest.approx(dual(fit.weights), rel=1e-6)
    np.testing.assert_allclose(fit.scores, gram @ fit.weights + fit.bias, atol=1e-8)


@pytest.mark.parametrize("seed", range(10))
def test_the_hard_margin_agrees_with_a_primal_qp(seed):
    points, signs, _ = sample(seed + 1, 30, noise=0)
    points, signs = points[2:], signs[2:]
    fit = solve_convex(supervised(points @ points.T, signs, 1e8), 1e9, UNLIMITED)
    weights, bias = literal.hinge_qp(points, signs, np.full(len(signs), 1e8))
    np.testing.assert_allclose(fit.scores, points @ weights + bias, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("seed", range(30))
def test_no_round_raises_the_objective(seed):
    points, signs, cost = sample(seed, 120, noise=1)
    gram, flat = points @ points.T, [0.0, -0.3, -1.0][seed % 3]
    ramp = supervised(gram, signs, cost, flat)
    semi = transductive(gram, signs[:12], cost, cost / 5, flat)
    first = solve_convex(without_unlabelled(semi), 1e9, UNLIMITED)
    for problem, start in (ramp, solve_convex(ramp, 1e9, UNLIMITED)), (replace(semi, balance=first.scores[-1]), first):
        fits = [start, *cccp_rounds(problem, start, 1e9, UNLIMITED)]
        objectives = np.array([problem.objective(fit) for fit in fits])
        assert fits[-1].converged
        assert (np.diff(objectives) <= 1e-6 * objectives[1:]).all()
    assert fits[-1].scores[12:-1].mean() == pytest.approx(first.scores[-1], abs=1e-6)


@pytest.mark.parametrize("seed", [1, 2, 3, 5, 6, 7, 9, 10])
def test_the_transductive_svm_agrees_with_cccp_on_a_primal_qp(seed):
    points, signs, _ = sample(seed, 30)
    problem = transductive(points @ points.T, signs[:6], 100.0, 2.0, -0.3)
    start = solve_convex(without_unlabelled(problem), 1e9, UNLIMITED)
    *_, fit = cccp_rounds(replace(problem, balance=start.scores[-1]), start, 1e9, UNLIMITED)
    weights, bias = literal.transductive_svm(points[:6], signs[:6], points[6:], 100.0, 2.0, -0.3, points[6:].mean(0))
    np.testing.assert_allclose(fit.scores[:-1], points @ weights + bias, atol=1e-4)


def test_a_long_solve_stops_at_the_work_limit_or_when_cancelled():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(1500, 1500)) / 40
    problem = supervised(points @ points.T, rng.choice([-1.0, 1.0], 1500), 100.0)
    assert not solve_convex(problem, 1e6, UNLIMITED).converged
    with pytest.raises(Interrupted):
        solve_convex(problem, 1e12, Budget(lambda: 0))
