"""Short vector operations for compiled loops, where a BLAS call or a temporary array would cost more than they do."""

from bisector_core.data import Floats
from bisector_core.solvers.compiled import compiled


@compiled
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@compiled
def add_multiple(vector: Floats, factor: float, other: Floats) -> None:
    for i in range(len(vector)):
        vector[i] += factor * other[i]
