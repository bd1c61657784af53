"""Bennett and Demiriz's semi-supervised SVM: the best 1-norm SVM over all labellings of the unlabelled items."""

from bisector_core.budget import Budget
from bisector_core.classifiers import lp_svm
from bisector_core.classifiers.one_norm_columns import columns_of, hyperplane, seconds_for_one
from bisector_core.data import Floats
from bisector_core.models.classifier import Hyperplane, Training
from bisector_core.solvers.one_norm import solve_mip

MAX_LABELS = 500
# The search is exponential in this; it is the size of the working sets in Bennett and Demiriz's own experiments.
MAX_UNLABELLED = 50

# A limit on nodes rather than on time gives every replica the same hyperplane, so it should be met first.
_NODES_A_SECOND = 50


def fit(training: Training, signs: Floats, budget: Budget) -> Hyperplane:
    unlabelled, c_star = len(training.gram) - len(signs), training.model.c_star
    if not unlabelled:
        return lp_svm.fit(training, signs, budget)
    columns, seconds = columns_of(training), seconds_for_one(training)
    other_cost = columns.cost * min(len(signs) / unlabelled, 1) if c_star is None else c_star * columns.scale
    nodes = max(1, int(min(_NODES_A_SECOND * seconds, 1e9)))
    solution = solve_mip(columns.matrix, signs, columns.cost, other_cost, nodes, seconds, budget)
    outcome = "stopped at its time limit" if solution.timed_out else "ended"
    note = f"the mixed-integer program over {unlabelled} unlabelled items {outcome} with a gap of {solution.gap:.1%}"
    return hyperplane(training, solution, [note])
