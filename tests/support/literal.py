"""The papers' methods as they are written, on general-purpose solvers: slow, and plain enough to trust."""

import itertools

import highspy
import numpy as np
from scipy import sparse
from scipy.optimize import linprog, nnls


def squared_slack_alphas(gram, signs):
    """argmin ½αᵀQα − 1ᵀα over α ≥ 0, as least squares on Q's Cholesky factor."""
    factor = np.linalg.cholesky(gram * np.outer(signs, signs))
    return nnls(factor.T, np.linalg.solve(factor, np.ones(len(signs))), maxiter=100 * len(signs))[0]


def margins_after(gram, signs, cross, diagonal):
    """Tong and Koller's m⁻ and m⁺ of each candidate (u, 2), by two fits from nothing."""
    return np.array(
        [
            [
                squared_slack_alphas(np.block([[gram, row[:, None]], [row, own]]), np.r_[signs, sign]).sum() ** -0.5
                for sign in (-1, 1)
            ]
            for row, own in zip(cross, diagonal, strict=True)
        ]
    )


def margin_merit(margins, criterion):
    return margins.min(axis=1) if criterion == "maxmin" else margins.min(axis=1) / margins.max(axis=1)


def is_separable(features, signs):
    """One LP: is there a hyperplane with yᵢ(w·xᵢ + b) ≥ 1 for all i?"""
    rows = np.column_stack([features, np.ones(len(features))]) * np.asarray(signs)[:, None]
    return linprog(np.zeros(rows.shape[1]), -rows, -np.ones(len(rows)), bounds=(None, None)).status == 0


def forced_sign(features, signs, item):
    negative, positive = (is_separable(np.vstack([features, item]), np.r_[signs, sign]) for sign in (-1, 1))
    return int(positive) - int(negative)


def pruning_counts(features, signs, items):
    """Algorithm 2, lines 4 to 11: the undetermined items, and gᵢ for each."""
    undetermined = [i for i, item in enumerate(items) if not forced_sign(features, signs, item)]

    def pruned(i, sign):
        more = np.vstack([features, items[i]]), np.r_[signs, sign]
        return sum(forced_sign(*more, items[j]) != 0 for j in undetermined if j != i)

    return np.array(undetermined, int), np.array([min(pruned(i, -1), pruned(i, 1)) for i in undetermined], int)


def hinge_qp(features, signs, costs, pull=None, balance=None):
    """(w, b) that minimise ½‖w‖² + Σ costᵢ·H₁(yᵢf(xᵢ)) + pull·(w, b), in primal form on HiGHS's QP solver.

    `balance` is a point, and the value that f must take there.
    """
    count, width = features.shape
    rows = np.hstack([features * signs[:, None], signs[:, None], np.eye(count)])
    low, high = np.ones(count), np.full(count, np.inf)
    if balance is not None:
        rows = np.vstack([rows, np.r_[balance[0], 1, np.zeros(count)]])
        low, high = np.r_[low, balance[1]], np.r_[high, balance[1]]
    model, columns = highspy.HighsModel(), sparse.csc_array(rows)
    program, hessian = model.lp_, model.hessian_
    program.num_row_, program.num_col_ = rows.shape
    program.col_cost_ = np.r_[np.zeros(width + 1) if pull is None else pull, costs]
    program.col_lower_ = np.r_[np.full(width + 1, -np.inf), np.zeros(count)]
    program.col_upper_, program.row_lower_, program.row_upper_ = np.full(rows.shape[1], np.inf), low, high
    entries = program.a_matrix_
    entries.start_, entries.index_, entries.value_ = columns.indptr, columns.indices, columns.data
    hessian.dim_, hessian.start_ = rows.shape[1], np.minimum(np.arange(rows.shape[1] + 1), width)
    hessian.index_, hessian.value_ = np.arange(width), np.ones(width)
    solver = highspy.Highs()
    solver.setOptionValue("output_flag", False)
    solver.setOptionValue("qp_regularization_value", 1e-11)
    solver.setOptionValue("qp_iteration_limit", 100_000)
    solver.passModel(model)
    solver.run()
    assert solver.getModelStatus() == highspy.HighsModelStatus.kOptimal
    values = np.array(solver.getSolution().col_value)
    return values[:width], values[width]


def transductive_svm(features, signs, others, cost, other_cost, flat, centre):
    """Problem 4.6 by Collobert's CCCP, from the supervised SVM, whose score at `centre` it keeps."""
    weights, bias = hinge_qp(features, signs, np.full(len(signs), cost))
    balance = centre, centre @ weights + bias
    copies, guesses = np.vstack([others, others]), np.repeat([-1.0, 1.0], len(others))
    costs = np.r_[np.full(len(signs), cost), np.full(len(copies), other_cost)]
    before = None
    while not np.array_equal(outliers := guesses * (copies @ weights + bias) < flat, before):
        pull = other_cost * (guesses * outliers) @ np.column_stack([copies, np.ones(len(copies))])
        weights, bias = hinge_qp(np.vstack([features, copies]), np.r_[signs, guesses], costs, pull, balance)
        before = outliers
    return weights, bias


def minmax_regions(features, signs, items, k, cost, other_cost, flat):
    """Algorithm 1, lines 5 to 14: (combination, w, b) for each feasible labelling of each k undetermined items."""
    undetermined = [i for i, item in enumerate(items) if not forced_sign(features, signs, item)]
    regions = []
    for combination in map(list, itertools.combinations(undetermined, k)):
        for labelling in itertools.product((-1, 1), repeat=k):
            more = np.vstack([features, items[combination]]), np.r_[signs, labelling]
            if is_separable(*more):
                others = np.delete(items, combination, axis=0)
                plane = transductive_svm(*more, others, cost, other_cost, flat, items.mean(axis=0))
                regions.append((combination, *plane))
    return undetermined, regions


def minmax_picks(undetermined, regions, items, regret):
    """Lines 15 to 17: every item that the algorithm may query first, given ties."""
    weights = np.array([w for _, w, _ in regions])
    scores = np.array([items @ w + b for _, w, b in regions])
    distance = np.linalg.norm(weights[:, None] - weights, axis=2).max(axis=1)
    if regret == "inconsistency":
        inconsistency = ((scores[:, None] > 0) != (scores > 0)).sum(axis=2).max(axis=1)
        distance[inconsistency > inconsistency.min()] = np.inf
    picks = set()
    for best in np.flatnonzero(distance <= distance.min() * (1 + 1e-5)):
        support = [i for i in regions[best][0] if abs(scores[best, i]) <= 1 + 1e-5]
        nearness = np.abs(scores[best, undetermined])
        picks.update(support or np.array(undetermined)[nearness <= nearness.min() + 1e-5].tolist())
    return picks


def one_norm_objective(features, signs, costs):
    """The optimum of the thesis's robust linear program, with its variables w, b, ε and s."""
    count, width = features.shape
    unit, blank = np.eye(width), np.zeros((width, count + 1))
    rows = np.block(
        [
            [-features * signs[:, None], signs[:, None], -np.eye(count), np.zeros((count, width))],
            [unit, blank, -unit],
            [-unit, blank, -unit],
        ]
    )
    prices = np.r_[np.zeros(width + 1), costs, np.ones(width)]
    bounds = [(None, None)] * (width + 1) + [(0, None)] * (count + width)
    return linprog(prices, rows, np.r_[-np.ones(count), np.zeros(2 * width)], bounds=bounds).fun
