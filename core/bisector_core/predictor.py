"""A fitted model, whole: the service and an exported file predict through this same code."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from bisector_core.arrays import nest, section
from bisector_core.budget import Budget
from bisector_core.data import Arrays, Floats, Inputs, Prediction
from bisector_core.features.encoded import BLOCK, blocks
from bisector_core.features.points import Points
from bisector_core.features.space import Space, family_of, weighted
from bisector_core.models import calibration
from bisector_core.models.decision import Decision, Problems, quickest
from bisector_core.settings import Settings


@dataclass(frozen=True, slots=True, eq=False)
class Predictor:
    space: Space
    problems: Problems
    # One function a problem, to which `base`, with one a class, is added.
    decision: Decision
    base: Decision | None
    calibration: Arrays

    def predict(self, inputs: Inputs, budget: Budget) -> Prediction:
        return self.predict_runs(self.runs(inputs), budget)

    def runs(self, inputs: Inputs, size: int = BLOCK) -> Iterator[Points]:
        return (self.space.adapt(self.space.encode(inputs.take(block))) for block in blocks(inputs, size))

    def predict_runs(self, runs: Iterable[Points], budget: Budget) -> Prediction:
        values: list[Floats] = []
        for points in runs:
            if values:
                budget.check()
            run = quickest(self.space, points)
            values.append(self.decision.values(self.space, run))
            if self.base is not None:
                values[-1] += self.base.values(self.space, run)[:, self.problems.positives]
        return self.conclude(np.concatenate(values) if values else np.empty((0, len(self.problems))))

    def conclude(self, values: Floats) -> Prediction:
        """From decision values (n, p)."""
        # Inputs far outside the pool must not overflow the float32 in which scores travel.
        scores, probabilities = calibration.apply(self.calibration, self.problems.scores(values.clip(-1e30, 1e30)))
        if self.problems.multi_label:
            members = probabilities >= 0.5
            confidences = np.where(members, probabilities, 1 - probabilities).prod(axis=1)
        else:
            members = probabilities.argmax(axis=1)[:, None] == np.arange(scores.shape[1])
            confidences = probabilities[members]
        return Prediction(scores, probabilities, members, confidences, self.decision.notes)

    def arrays(self, index: Arrays, weights: Arrays) -> Arrays:
        """All that `restore` needs, given what the space was loaded from."""
        return {
            "positives": self.problems.positives,
            "seen": self.problems.seen,
            **nest("index", index),
            **nest("weights", weights),
            **nest("decision", self.decision.arrays()),
            **nest("base", {} if self.base is None else self.base.arrays()),
            **nest("calibration", self.calibration),
        }


def restore(settings: Settings, arrays: Arrays) -> Predictor:
    space = family_of(settings).load(section("index", arrays), settings)
    base = section("base", arrays)
    return Predictor(
        weighted(space, section("weights", arrays), settings),
        Problems(arrays["positives"], arrays["seen"], settings.multi_label),
        Decision.load(section("decision", arrays)),
        Decision.load(base) if base else None,
        section("calibration", arrays),
    )
