"""numba's decorator with the options that the exact solvers share, and with the function's type kept."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Sums may be reordered, so that they vectorise. Infinities stay valid, which full `fastmath` would not allow."""
    options = {"cache": True, "nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc"}}
    return cast(Function, numba.njit(**options)(function))
