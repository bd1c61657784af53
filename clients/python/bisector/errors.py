"""Why a call failed. Each class stands for one gRPC status code."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class BisectorError(Exception):
    """The base of every error that the SDK raises.

    `reason` is a stable UPPER_SNAKE name for programs and `field` is the part of the request at fault; either may be
    empty. `code` is the name of the gRPC status code.
    """

    code = "UNKNOWN"

    def __init__(self, message: str, reason: str = "", field: str = "") -> None:
        super().__init__(message)
        self.reason = reason
        self.field = field


class InvalidArgument(BisectorError, ValueError):
    """The input is wrong, and nothing was changed."""

    code = "INVALID_ARGUMENT"


class NotFound(BisectorError, LookupError):
    """There is no such project or item."""

    code = "NOT_FOUND"


class AlreadyExists(BisectorError):
    """The project's name is taken, or an item's id is taken by other content."""

    code = "ALREADY_EXISTS"


class FailedPrecondition(BisectorError):
    """The project is not in a state to answer, as when it is asked to predict without labels."""

    code = "FAILED_PRECONDITION"


class ResourceExhausted(BisectorError):
    """The call is past a limit, or the service stayed overloaded through every retry."""

    code = "RESOURCE_EXHAUSTED"


class Unavailable(BisectorError):
    """No replica answered through every retry. A write may or may not have happened."""

    code = "UNAVAILABLE"


class DeadlineExceeded(BisectorError):
    """The call's time ran out. A write may or may not have happened."""

    code = "DEADLINE_EXCEEDED"


class Unauthenticated(BisectorError):
    """The token is missing or wrong."""

    code = "UNAUTHENTICATED"


class PermissionDenied(BisectorError):
    """The token does not allow this call."""

    code = "PERMISSION_DENIED"


class DataLoss(BisectorError):
    """The service found its stored data damaged."""

    code = "DATA_LOSS"


_BY_CODE = {kind.code: kind for kind in BisectorError.__subclasses__()}


def from_status(status: Any, server: str) -> BisectorError:
    """The typed form of a failed gRPC call."""
    code, message = status.code().name, status.details() or "no details"
    trailers = dict(tuple(status.trailing_metadata() or ()))
    reason = trailers.get("bisector-reason", "")
    if not reason:
        # The fault is gRPC's own, and its message does not say what was being called.
        message = f"the call to Bisector at {server} failed with {code}: {message}"
    error = _BY_CODE.get(code, BisectorError)(message, reason, trailers.get("bisector-field", ""))
    error.code = code
    return error


def invalid(field: str, cause: str) -> InvalidArgument:
    """A refusal made before anything is sent."""
    return InvalidArgument(f"{field}: {cause}", "INVALID_INPUT", field)


@contextmanager
def blamed_on(field: str) -> Iterator[None]:
    """Report a value that protobuf or numpy won't take as a fault of `field`."""
    try:
        yield
    except BisectorError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise invalid(field, str(error)) from None
