"""The incremental squared-slack SVM over all classes, one against the rest.

Up to `EXACT_LABELS` it is exact. Past that, a job fits the same objective in primal form to all labels, and the labels
that came since are added by a Gaussian-process correction that is held to zero on a sample of the older ones.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve, lapack

from bisector_core.budget import Budget
from bisector_core.data import Floats, Labels, Rows
from bisector_core.features.points import Points
from bisector_core.features.space import Space
from bisector_core.models.basis import Basis
from bisector_core.models.decision import Decision, Problems
from bisector_core.solvers.cholesky import solve_lower, solve_upper
from bisector_core.solvers.svm import Svm

EXACT_LABELS = 1024
# Each problem keeps a factor of up to l² numbers. Past this many in all, the problems share one, as ridge regressions.
_FACTOR_ENTRIES = 1 << 25


@dataclass(frozen=True, slots=True, eq=False)
class Base:
    """The primal fit to the older labels, with one function a class."""

    decision: Decision
    # The labels that it was fitted to, some of them as anchors, and the held-out values (r, classes) of others.
    fitted: int
    anchors: Rows
    tested: Rows
    tested_values: Floats


class Machine:
    """It only ever gains labels; whatever else changes calls for a new one."""

    def __init__(self, space: Space, multi_label: bool, base: Base | None = None) -> None:
        self.space, self.base, self._multi_label = space, base, multi_label
        anchors = 0 if base is None else len(base.anchors)
        self.basis = Basis(space, anchors, 1.0 if base is None else base.fitted / anchors)
        self.labels = Labels(np.empty(0, np.intp), np.empty((0, 0), bool), ())
        self.problems = Problems.posed_by(self.labels.members, multi_label)
        # Which labels the basis holds (b,): all of them, unless there is a base.
        self.chosen: Rows = np.empty(0, np.intp)
        # ±1 (b, p)
        self.signs: Floats = np.empty((0, 0))
        # (b, p): f = base + Σ coefficientsᵢ (k(xᵢ, x) + 1)
        self.coefficients: Floats = np.empty((0, 0))
        self._svms: dict[str, Svm] = {}
        self._base_values: Floats = np.empty((0, 0 if base is None else len(base.decision.bias)))

    def fit(self, labels: Labels, points_of: Callable[[Rows], Points], budget: Budget) -> None:
        """Move on to `labels`, whose rows start with the last call's. Their classes may have changed."""
        covered = 0 if self.base is None else self.base.fitted
        chosen = np.arange(covered, len(labels))
        if self.base is not None:
            chosen = np.concatenate([self.base.anchors, chosen])
        if len(chosen) > len(self.basis):
            self._extend(points_of(labels.rows[chosen[len(self.basis) :]]))
        problems = Problems.posed_by(labels.members, self._multi_label)
        signs = problems.signs(labels.members[chosen])
        if self.base is None and len(problems) * len(labels) ** 2 <= _FACTOR_ENTRIES:
            names = [labels.classes[positive] for positive in problems.positives]
            self._svms = {name: self._svms.get(name) or Svm() for name in names}
            coefficients = np.empty(signs.shape, order="F")
            for problem, svm in enumerate(self._svms.values()):
                if len(labels) > len(svm.signs) + 64:
                    budget.check()
                coefficients[:, problem] = svm.fit(self.basis.buffer, signs[:, problem]).coefficients
        else:
            self._svms = {}
            coefficients = self._solve(self._residuals(signs, problems))
        self.labels, self.problems, self.chosen = labels, problems, chosen
        self.signs, self.coefficients = signs, coefficients

    @property
    def noise(self) -> float:
        return self.basis.noise

    @property
    def exact(self) -> bool:
        """Whether the basis holds every label and the coefficients are the SVM's optimum."""
        return self.base is None and len(self._svms) == len(self.problems)

    def svm(self, problem: int) -> Svm:
        """The exact SVM of one problem on the basis. Copy it before changing it."""
        name = self.labels.classes[self.problems.positives[problem]]
        return self._svms.get(name) or Svm().fit(self.basis.buffer, self.signs[:, problem])

    def values(self, points: Points) -> Floats:
        """(n, p)"""
        if not len(self.problems):
            return np.empty((len(points), 0))
        values = self.correction.values(self.space, points)
        if self.base is not None:
            values += self.base.decision.values(self.space, points)[:, self.problems.positives]
        return values

    @property
    def correction(self) -> Decision:
        """The expansion over the basis, which is the whole model unless there is a base."""
        return Decision(self.coefficients.sum(axis=0), self.basis.points, self.coefficients)

    def held_out(self) -> tuple[Rows, Floats]:
        """Which labels have values from a model that did not see them (all, without a base), and those values."""
        if self.base is not None:
            return self.base.tested, self.base.tested_values[:, self.problems.positives]
        if self.exact:
            values = np.empty(self.signs.shape, order="F")
            for problem, svm in enumerate(self._svms.values()):
                values[:, problem] = svm.held_out(self.basis.buffer)
            return self.chosen, values
        inverse = lapack.dtrtri(self.basis.factor, lower=True)[0]
        return self.chosen, self.signs - self.coefficients / np.einsum("ij,ij->j", inverse, inverse)[:, None]

    @property
    def nbytes(self) -> int:
        return self.basis.nbytes + 3 * self.signs.nbytes + sum(svm.nbytes for svm in self._svms.values())

    def _extend(self, points: Points) -> None:
        noise = self.noise
        self.basis.extend(points)
        if self.noise != noise:
            self._svms = {}
        if self.base is not None:
            values = self.base.decision.values(self.space, points.precise())
            self._base_values = np.concatenate([self._base_values, values])

    def _residuals(self, signs: Floats, problems: Problems) -> Floats:
        if self.base is None:
            return signs
        residuals = signs * np.maximum(1 - signs * self._base_values[:, problems.positives], 0)
        residuals[: self.basis.anchors] = 0
        return residuals

    def _solve(self, targets: Floats) -> Floats:
        if targets.shape[1] > 4:
            return np.asarray(cho_solve((self.basis.factor, True), targets, check_finite=False))
        # LAPACK would first copy the factor out of its buffer, which takes longer than a few solves.
        solution, factor = targets.T.copy(), self.basis.factor_buffer
        for column in solution:
            solve_lower(factor, column, len(column))
            solve_upper(factor, column, len(column))
        return solution.T
