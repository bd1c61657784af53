"""Short vector operations for compiled loops, where a BLAS call or a temporary array would cost more than they do."""

from numba import njit

from bisector_core.data import Floats


@njit(cache=True, nogil=True, fastmath={"contract", "reassoc"})
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@njit(cache=True, nogil=True, fastmath={"contract"})
def add_multiple(vector: Floats, factor: float, other: Floats) -> None:
    for i in range(len(vector)):
        vector[i] += factor * other[i]
