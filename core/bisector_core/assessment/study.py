"""A project's model at one moment, and the models that it would have had with fewer labels."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bisector_core.budget import Budget
from bisector_core.data import Labels, Prediction, Rows
from bisector_core.learner import Learner
from bisector_core.sampling import generator, sample

_PIECE = 4096


@dataclass(frozen=True, slots=True, eq=False)
class Study:
    """`learner` has `labels`, of which there is at least one, on a pool of `size` items; nobody else uses it."""

    learner: Learner
    labels: Labels
    size: int

    def using(self, chosen: Rows | slice) -> "Study":
        """The same pool with only some of the labels."""
        labels = Labels(self.labels.rows[chosen], self.labels.members[chosen], self.labels.classes)
        return Study(self.learner.fork(labels), labels, self.size)

    def sample(self, size: int, count: int, purpose: str) -> Rows:
        """At most `count` of `size` positions, the same on every replica."""
        return sample(size, count, generator(self.learner.settings, purpose))

    def unseen(
        self, chosen: Rows, folds: int, budget: Budget, most_labels: float = math.inf
    ) -> Iterator[tuple[Rows, Prediction]]:
        """Parts of the `chosen` labels, each with its prediction by a model fitted to at most so many of the others."""
        rng = generator(self.learner.settings, "folds")
        shuffled = rng.permutation(chosen)
        # Dealt out class by class, so that no fold takes all of a small class.
        dealt = shuffled[np.argsort(self.labels.members[shuffled].argmax(axis=1), kind="stable")]
        for fold in range(min(folds, len(chosen))):
            held = dealt[fold::folds]
            others = np.setdiff1d(np.arange(len(self.labels)), held)
            model = self.using(others[sample(len(others), int(min(most_labels, len(others))), rng)])
            for piece, prediction in model.predict(self.labels.rows[held], budget):
                yield held[piece], prediction

    def predict(self, rows: Rows, budget: Budget) -> Iterator[tuple[slice, Prediction]]:
        """In pieces, as a prediction takes several numbers for each item and class."""
        for start in range(0, len(rows), _PIECE):
            budget.check()
            yield (piece := slice(start, start + _PIECE)), self.learner.predict(rows[piece], budget)
