"""A project's model at one moment, and the models that it would have had with fewer labels."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from bisector_core.budget import Budget
from bisector_core.data import Arrays, Labels, Pool, Prediction, Rows
from bisector_core.learner import Learner
from bisector_core.models.machine import EXACT_LABELS
from bisector_core.published import INDEX, VIEW_WEIGHTS
from bisector_core.sampling import generator, sample

_PIECE = 4096


@dataclass(frozen=True, slots=True, eq=False)
class Study:
    """`learner` is up to date with the rest and is nobody else's. There is at least one label."""

    learner: Learner
    pool: Pool
    labels: Labels
    published: Mapping[str, Arrays]

    def using(self, chosen: Rows, budget: Budget, blind: Rows | None = None) -> "Study":
        """The model of the `chosen` labels alone. The `blind` ones among them train the classifier, not the kernel.

        The adaptive kernel is fitted again: it learns from labels which terms matter, and so remembers them.
        """
        budget.check()
        taught = self._labels(chosen if blind is None else np.setdiff1d(chosen, blind))
        fork, published = self.learner.fork(taught), {INDEX: self.published[INDEX]}
        fork.update(self.pool, taught, published)
        published |= {job.kind: job.run(budget) for job in fork.next_job(False) if job.kind == VIEW_WEIGHTS}
        fork.update(self.pool, labels := self._labels(chosen), published)
        return Study(fork, self.pool, labels, published)

    def leaves_one_out(self, count: int) -> bool:
        """Whether a model of so many labels has a closed form for its prediction without each of them."""
        return self.learner.settings.model.classifier == "svm" and count <= EXACT_LABELS

    def sample(self, size: int, count: int, purpose: str) -> Rows:
        """At most `count` of `size` positions, the same on every replica."""
        return sample(size, count, generator(self.learner.settings, purpose))

    def folds(self, chosen: Rows, count: int) -> list[Rows]:
        """The `chosen` labels dealt out class by class, so that no fold takes all of a small class."""
        shuffled = generator(self.learner.settings, "folds").permutation(chosen)
        dealt = shuffled[np.argsort(self.labels.members[shuffled].argmax(axis=1), kind="stable")]
        return [dealt[fold::count] for fold in range(min(count, len(chosen)))]

    def predict(self, rows: Rows, budget: Budget) -> Iterator[tuple[slice, Prediction]]:
        """In pieces, as a prediction takes several numbers for each item and class."""
        for start in range(0, len(rows), _PIECE):
            budget.check()
            yield (piece := slice(start, start + _PIECE)), self.learner.predict(rows[piece], budget)

    def _labels(self, chosen: Rows) -> Labels:
        return Labels(self.labels.rows[chosen], self.labels.members[chosen], self.labels.classes)
