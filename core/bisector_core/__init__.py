"""The numerics of Bisector: features, solvers and strategies over arrays."""
