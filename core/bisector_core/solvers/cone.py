"""Whether a vector lies in the cone of others, by non-negative least squares, with a certificate either way."""

import numpy as np

from bisector_core.data import Floats, Rows
from bisector_core.solvers.compiled import compiled
from bisector_core.solvers.vectors import add_multiple, dot

# Vectors have unit length, so this is an angle: far above rounding, and below what float32 inputs can tell apart.
TOLERANCE = 1e-9


@compiled
def project(generators: Floats, target: Floats, frame: Floats, duals: Floats, normal: Floats) -> tuple[int, float]:
    """Lawson and Hanson's method on unit `generators` (m, d) and a unit `target` (d,). Returns a size and the work.

    Inside the cone, the size is that of a basis of generators whose cone holds the target: the first rows of `frame`
    (d, d) are an orthonormal frame of its span, and those of `duals` (d, d) give a vector's coefficients in it.
    Outside, the size is -1 and `normal` (d,) is a unit vector with normal·g ≥ 0 for all g and normal·target < 0.
    """
    count, width = generators.shape
    basis: Rows = np.empty(width, np.intp)
    weights, solution = np.empty(width), np.empty(width)
    triangle = np.empty((width, width))
    size, framed, used = 0, 0, 0.0
    for _ in range(30 * width + 30):
        # Orthogonalising twice keeps a small residual accurate, and it is small where the answer is closest.
        for i in range(width):
            normal[i] = -target[i]
        for _ in range(2):
            for k in range(size):
                add_multiple(normal, -dot(normal, frame[k]), frame[k])
        distance = np.sqrt(dot(normal, normal))
        if distance <= TOLERANCE or size == width:
            for k in range(size - 1, -1, -1):
                for i in range(width):
                    duals[k, i] = frame[k, i] / triangle[k, k]
                for later in range(k + 1, size):
                    add_multiple(duals[k], -triangle[later, k] / triangle[k, k], duals[later])
            return size, used + size * size * width
        for i in range(width):
            normal[i] /= distance
        entering, lowest = -1, -0.1 * TOLERANCE
        for j in range(count):
            value = dot(generators[j], normal)
            if value < lowest:
                entering, lowest = j, value
        used += (count + 10.0 * size + 30) * width
        if entering < 0:
            break
        basis[size], weights[size] = entering, 0.0
        size += 1
        while True:
            for k in range(framed, size):
                for i in range(width):
                    frame[k, i], triangle[k, i] = generators[basis[k], i], 0.0
                for _ in range(2):
                    for earlier in range(k):
                        overlap = dot(frame[k], frame[earlier])
                        triangle[k, earlier] += overlap
                        add_multiple(frame[k], -overlap, frame[earlier])
                triangle[k, k] = np.sqrt(dot(frame[k], frame[k]))
                for i in range(width):
                    frame[k, i] /= triangle[k, k]
                used += 4.0 * k * width
            step, leaving = 1.0, -1
            for k in range(size - 1, -1, -1):
                value = dot(frame[k], target)
                for later in range(k + 1, size):
                    value -= triangle[later, k] * solution[later]
                solution[k] = value / triangle[k, k]
                if solution[k] < 0 and weights[k] < step * (weights[k] - solution[k]):
                    step, leaving = weights[k] / (weights[k] - solution[k]), k
            for k in range(size):
                weights[k] = max(weights[k] + step * (solution[k] - weights[k]), 0.0)
            framed = size
            if leaving < 0:
                break
            size, framed = size - 1, leaving
            for k in range(leaving, size):
                basis[k], weights[k] = basis[k + 1], weights[k + 1]
    return -1, used


@compiled
def in_basis(point: Floats, sign: float, size: int, frame: Floats, duals: Floats) -> bool:
    """Whether sign·point lies in the cone of the basis that `project` last found."""
    for k in range(size):
        if sign * dot(duals[k], point) < 0:
            return False
    if size == len(point):
        return True
    rest = point.copy()
    for k in range(size):
        add_multiple(rest, -dot(rest, frame[k]), frame[k])
    return dot(rest, rest) <= TOLERANCE**2
