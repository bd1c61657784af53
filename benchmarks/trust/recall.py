"""How often `find`'s stop at 95% recall comes too early, under its own ranking and in random order."""

import numpy as np

from benchmarks.labels.measures import print_table
from benchmarks.labels.tasks import task_named
from benchmarks.trust.runs import Runs
from bisector_core.assessment.stopping import by_recall
from bisector_core.data import Labels
from bisector_core.settings import Settings

RECALL, RUNS, SHUFFLES = 0.95, 5, 400
TASKS = ("review_ace_inhibitors", "review_nudging", "reuters:grain", "reuters:ship", "letter:Q")


def stops(relevant, read, given=0):
    """Whether the rule stops after these rows, of which the first were `given` and not suggested."""
    labels = Labels(read, relevant[read, None], ("target",))
    return by_recall(labels, "target", read[given:], len(relevant), RECALL).reason is not None


def screen(runs, relevant, seed):
    """The recall and the share of the pool read at the first stop, asking after each label."""
    rng, loop = np.random.default_rng(seed), runs.loop
    runs.start(seed, [rng.choice(np.flatnonzero(among)) for among in (relevant, ~relevant)])
    read = loop.labels.rows
    for count in range(2, len(relevant) + 1):
        if count > len(read) and relevant[read].sum() < relevant.sum():
            runs.label_up_to(min(count + 9 + count // 4, len(relevant)), batch=len(relevant))
            read = loop.labels.rows
        elif count > len(read):
            # With nothing left to find, every order is the same.
            read = np.concatenate([read, np.flatnonzero(loop.available)])
        if stops(relevant, read[:count], 2):
            break
    return relevant[read[:count]].sum() / relevant.sum(), count / len(relevant)


def early_in_random_order(relevant, seed):
    """The evidence peaks just before each relevant item."""
    read = np.random.default_rng(seed).permutation(len(relevant))
    places = np.flatnonzero(relevant[read])
    return any(
        stops(relevant, read[:place]) for found, place in enumerate(places) if 0.7 < found / len(places) < RECALL
    )


def rows():
    for task in map(task_named, TASKS):
        truth = task.truth[: task.pool]
        classes, counts = np.unique(truth, return_counts=True)
        runs, relevant = Runs(task, Settings("find", target=f"c{counts.argmin()}")), truth == classes[counts.argmin()]
        recalls, shares = np.array([screen(runs, relevant, seed) for seed in range(RUNS)]).T
        early = np.mean([early_in_random_order(relevant, seed) for seed in range(SHUFFLES)])
        yield [
            task.name,
            f"{relevant.sum()} of {task.pool:,}",
            f"{np.sum(recalls < RECALL)} of {RUNS}",
            f"{recalls.min():.1%}",
            f"{shares.mean():.0%}",
            f"{early:.1%}",
        ]


if __name__ == "__main__":
    print_table(["Task", "Relevant", "Early stops", "Lowest recall", "Pool read", "Early in random order"], rows())
