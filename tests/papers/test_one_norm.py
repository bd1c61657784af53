import contextlib
import itertools

import numpy as np
import pytest
from scipy import sparse

from bisector_core.budget import UNLIMITED, Budget
from bisector_core.errors import Interrupted
from bisector_core.solvers.one_norm import solve_lp, solve_mip
from tests.support.literal import one_norm_objective


def sample(seed, count, width):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(count, width))
    signs = np.where(points[:, 0] + 0.5 * rng.normal(size=count) > 0, 1.0, -1.0)
    signs[:2] = -1, 1
    return points * rng.choice([0.05, 1, 20]) + rng.choice([0, 30]), signs, rng.choice([0.1, 1, 50])


@pytest.mark.parametrize("seed", range(12))
def test_the_lp_agrees_with_the_thesis_program(seed):
    points, signs, cost = sample(seed, 30, 1 + 3 * seed)
    found = solve_lp(sparse.csr_array(points) if seed % 2 else points, signs, np.full(30, cost), 60, UNLIMITED)
    assert found.objective == pytest.approx(one_norm_objective(points, signs, np.full(30, cost)), rel=1e-6)
    assert found.gap == 0


@pytest.mark.parametrize("seed", range(10))
def test_the_mip_finds_the_best_of_all_labellings(seed):
    points, signs, cost = sample(seed, 9, 1 + seed % 3)
    costs = np.repeat([cost, cost / 2], [3, 6])
    labellings = itertools.product((-1, 1), repeat=6)
    best = min(one_norm_objective(points, np.r_[signs[:3], labelling], costs) for labelling in labellings)
    found = solve_mip(points, signs[:3], costs[:3], cost / 2, 10_000, 60, UNLIMITED)
    assert found.objective == pytest.approx(best, rel=1e-5)
    assert found.gap < 1e-4


@pytest.mark.parametrize(("nodes", "seconds"), [(1, 60), (10**9, 0.05)])
def test_a_mip_cut_short_gives_a_hyperplane_and_its_gap(nodes, seconds):
    points, signs, _ = sample(1, 64, 20)
    found = solve_mip(points, signs[:4], np.full(4, 10.0), 10, nodes, seconds, UNLIMITED)
    assert 0.01 < found.gap <= 1
    assert found.timed_out == (nodes > 1)
    assert (np.sign(points[:4] @ found.weights + found.bias) == signs[:4]).all()


def test_an_lp_cut_short_gives_a_true_gap():
    points, signs, _ = sample(1, 400, 200)
    found, best = (solve_lp(points, signs, np.ones(400), seconds, UNLIMITED) for seconds in (1e-3, 60))
    assert found.timed_out
    assert found.objective * (1 - found.gap) <= best.objective < found.objective


def test_cancelling_stops_highs_in_mid_search():
    points, signs, _ = sample(1, 64, 20)

    def search(nodes, patience):
        looks = itertools.count()
        with contextlib.nullcontext() if patience == np.inf else pytest.raises(Interrupted):
            solve_mip(points, signs[:4], np.full(4, 10.0), 10, nodes, 10_000, Budget(lambda: patience - next(looks)))
        return next(looks)

    first_nodes = search(5, np.inf)
    assert first_nodes < search(10**9, first_nodes) < first_nodes + 20
