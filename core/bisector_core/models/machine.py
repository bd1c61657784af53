"""The incremental squared-slack SVM over all classes, one against the rest.

Up to `EXACT_LABELS` it is exact. Past that, a job fits the same objective in primal form to all labels, and the labels
that came since are added by a Gaussian-process correction that is held to zero on a sample of the older ones.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cho_solve, lapack

from bisector_core.budget import Budget
from bisector_core.data import Floats, Labels, Rows
from bisector_core.features.points import Points
from bisector_core.features.space import Space
from bisector_core.models.basis import Basis
from bisector_core.models.decision import Decision, Problems
from bisector_core.models.primal import Base
from bisector_core.solvers.cholesky import solve_lower, solve_upper
from bisector_core.solvers.svm import Svm

EXACT_LABELS = 1024
# Each problem keeps a factor of up to l² numbers. Past this many in all, the problems share one, as ridge regressions.
_FACTOR_ENTRIES = 1 << 25
# Fitting this few new labels is too quick to be worth interrupting.
_UNCHECKED_LABELS = 256


class Machine:
    """It only ever gains labels; whatever else changes calls for a new one."""

    def __init__(
        self, space: Space, multi_label: bool, base: Base | None = None, like: "Machine | None" = None
    ) -> None:
        """The support vectors of the machine `like` are a first guess at this one's."""
        self._guesses = (
            {} if like is None else {name: like.labels.rows[svm.support] for name, svm in like._svms.items()}
        )
        self.space, self.base, self._multi_label = space, base, multi_label
        self.basis = Basis(space) if base is None else Basis(space, len(base.anchors), base.anchor_weight)
        self.labels: Labels = Labels(np.empty(0, np.intp), np.empty((0, 0), bool), ())
        self.problems = Problems.posed_by(self.labels.members, multi_label)
        # Which labels the basis holds (b,): all of them, unless there is a base.
        self.chosen: Rows = np.empty(0, np.intp)
        # ±1 (b, p)
        self.signs: Floats = np.empty((0, 0))
        # (b, p): f = base + Σ coefficientsᵢ (k(xᵢ, x) + 1)
        self.coefficients: Floats = np.empty((0, 0))
        self._svms: dict[str, Svm] = {}
        self._held_out: tuple[Rows, Floats] | None = None
        self._base_values: Floats = np.empty((0, 0 if base is None else len(base.decision.bias)))

    def continues_to(self, labels: Labels) -> bool:
        """Whether `fit` can take these labels: the rows in the basis must stay, though their classes may change."""
        if self.base is not None and not self.base.suits(labels):
            return False
        return np.array_equal(labels.rows[self._choose(labels)[: len(self.chosen)]], self.labels.rows[self.chosen])

    def fit(self, labels: Labels, points_of: Callable[[Rows], Points], budget: Budget) -> None:
        """Move on to `labels`. If this raises, the machine is of no more use."""
        chosen = self._choose(labels)
        if len(chosen) > len(self.basis):
            self._extend(points_of(labels.rows[chosen[len(self.basis) :]]))
        problems = Problems.posed_by(labels.members, self._multi_label)
        signs = problems.signs(labels.members[chosen])
        if self.base is None and len(problems) * len(labels) ** 2 <= _FACTOR_ENTRIES:
            names = [labels.classes[positive] for positive in problems.positives]
            self._svms = {name: self._svms.get(name) or Svm() for name in names}
            coefficients: Floats = np.empty(signs.shape, order="F")
            for problem, (name, svm) in enumerate(self._svms.items()):
                if len(labels) > len(svm.signs) + _UNCHECKED_LABELS:
                    budget.check()
                rows = self._guesses.pop(name, None)
                guess = None if rows is None else np.flatnonzero(np.isin(labels.rows, rows))
                coefficients[:, problem] = svm.fit(self.basis.buffer, signs[:, problem], guess).coefficients
        else:
            self._svms = {}
            coefficients = self._solve(self._residuals(signs, problems))
        self.labels, self.problems, self.chosen = labels, problems, chosen
        self.signs, self.coefficients, self._held_out = signs, coefficients, None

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
        return self.problems.values(self.space, points, self.correction, self.base.decision if self.base else None)

    @property
    def correction(self) -> Decision:
        """The expansion over the basis, which is the whole model unless there is a base."""
        return Decision(self.coefficients.sum(axis=0), self.basis.points, self.coefficients)

    def held_out(self) -> tuple[Rows, Floats]:
        """Which labels have values from a model that did not see them (all, without a base), and those values."""
        if self._held_out is None:
            self._held_out = self._leave_out()
        return self._held_out

    def _leave_out(self) -> tuple[Rows, Floats]:
        if self.base is not None:
            tested, values = self.base.held_out(self.labels)
            return tested, values[:, self.problems.positives]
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

    def _choose(self, labels: Labels) -> Rows:
        return np.arange(len(labels)) if self.base is None else self.base.basis_of(labels)

    def _extend(self, points: Points) -> None:
        noise = self.noise
        self.basis.extend(points)
        if self.noise != noise:
            self._svms = {}
        if self.base is not None:
            values = self.base.decision.values(self.space, points)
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
