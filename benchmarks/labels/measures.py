"""How learning curves are taken and compared."""

import itertools

import numpy as np
from sklearn.metrics import f1_score

BATCH = 5
SEEDS = (0, 1, 2)
CHECKPOINTS = (10, 15, 20, 25, 30, 40, 50, 60, 75, 100, 125, 150, 200, 250, 300, 400)
BUDGETS = (50, 100, 200, 400)


def macro_f1(truth, predicted):
    return float(f1_score(truth, predicted, average="macro", zero_division=0))


def geometric_mean(values):
    return float(np.exp(np.log(list(values)).mean()))


def labels_needed(curve, level, checkpoints=CHECKPOINTS):
    """Where the curve first reaches `level`, between checkpoints by a straight line; None if it never does."""
    record = np.maximum.accumulate(curve)
    if record[-1] < level:
        return None
    after = int(np.argmax(record >= level))
    if not after:
        return checkpoints[0]
    return float(np.interp(level, record[after - 1 : after + 1], checkpoints[after - 1 : after + 1]))


def best_of(curves):
    """The best that any of the curves has reached by each checkpoint."""
    return np.maximum.accumulate(np.max(list(curves), axis=0))


def saving(curve, peers):
    """How many times fewer labels the curve needs to match the best peer, as a geometric mean over the budgets.

    Where it never does, the ratio is the share of the labels in which the best peer matches the curve.
    """
    best, ratios = best_of(peers), []
    for budget in BUDGETS:
        needed = labels_needed(curve, best[CHECKPOINTS.index(budget)])
        ratios.append(budget / needed if needed else labels_needed(best, max(curve)) / CHECKPOINTS[-1])
    return geometric_mean(ratios)


def calibration_error(confidences, correct, bins=15):
    """The expected gap between confidence and accuracy, over bins of equal width."""
    places = np.minimum((confidences * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(places, confidences - correct)).sum() / len(correct))


def print_table(header, rows):
    """In Markdown, each row as soon as it is there."""
    for cells in itertools.chain([header, ["---"] * len(header)], rows):
        print("|", " | ".join(map(str, cells)), "|", flush=True)
