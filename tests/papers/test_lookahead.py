import numpy as np
import pytest

from bisector_core.budget import UNLIMITED, Budget
from bisector_core.solvers.lookahead import Lookahead
from tests.support.literal import margin_merit, margins_after, squared_slack_alphas


def problem(seed, candidates=40):
    """Separable or noisy, with few or many dimensions, and with duplicates on a grid every fourth time."""
    rng = np.random.default_rng(seed)
    labels, width, noise = rng.choice([2, 7, 30]), rng.choice([1, 2, 5, 40]), rng.choice([1e-4, 1e-2, 1])
    points = rng.normal(size=(labels + candidates, width))
    if seed % 4 == 0:
        points = points.round()
    signs = np.where(points[:labels, 0] + rng.choice([0, 1]) * rng.normal(size=labels) > 0, 1.0, -1.0)
    gram = points @ points.T / width + 1 + noise * np.eye(len(points))
    return gram[:labels, :labels], signs, gram[labels:, :labels], gram.diagonal()[labels:]


def rank(gram, signs, cross, diagonal, criterion, count, work=np.inf, budget=UNLIMITED):
    solved = Lookahead(gram, signs, squared_slack_alphas(gram, signs))
    return solved.rank(cross, diagonal, criterion, count, work, budget)


@pytest.mark.parametrize("seed", range(40))
def test_paths_end_at_the_refitted_margins_and_bounds_drop_no_winner(seed):
    given = problem(seed)
    refitted = margins_after(*given)
    for criterion in ("maxmin", "ratio"):
        merit = margin_merit(refitted, criterion)
        for count in (1, 3, len(merit)):
            found = rank(*given, criterion, count)
            assert found.settled == len(merit)
            np.testing.assert_allclose(found.margins, refitted[found.best], rtol=1e-6)
            np.testing.assert_allclose(merit[found.best], np.sort(merit)[::-1][:count], rtol=1e-6)


@pytest.mark.parametrize("limit", [{"work": 0}, {"budget": Budget(lambda: 0)}])
def test_a_search_cut_short_says_how_far_it_got(limit):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(1300, 40))
    gram = points @ points.T / 40 + 1 + 0.01 * np.eye(1300)
    given = gram[:300, :300], np.sign(points[:300, 0]), gram[300:, :300], gram.diagonal()[300:]
    found = rank(*given, "ratio", 1000, **limit)
    assert 0 < len(found.best) == found.settled < 1000
