"""The 1-norm SVM, a linear program whose hyperplane uses few features (Chinaei 2007, section 4.1)."""

import numpy as np

from bisector_core.budget import Budget
from bisector_core.classifiers.one_norm_columns import columns_of, hyperplane, seconds_for_one
from bisector_core.data import Floats
from bisector_core.models.classifier import Hyperplane, Training
from bisector_core.solvers.one_norm import solve_lp

MAX_LABELS = 1000
MAX_UNLABELLED = 0


def fit(training: Training, signs: Floats, budget: Budget) -> Hyperplane:
    columns = columns_of(training)
    solution = solve_lp(columns.matrix, signs, np.full(len(signs), columns.cost), seconds_for_one(training), budget)
    notes = [f"the linear program stopped at its time limit with a gap of {solution.gap:.1%}"] if solution.gap else []
    return hyperplane(training, solution, notes)
