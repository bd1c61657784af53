"""Why a call is refused. Each class stands for one canonical status code."""

from typing import ClassVar


class ServiceError(Exception):
    """A refusal that the caller may read: it names the cause and holds no item text or secret.

    `reason` is a stable UPPER_SNAKE name for programs, and `field` the path of the request field at fault.
    """

    code: ClassVar[str]

    def __init__(self, reason: str, message: str, field: str = "") -> None:
        super().__init__(f"{field}: {message}" if field else message)
        self.reason = reason
        self.field = field


class InvalidArgument(ServiceError):
    code = "INVALID_ARGUMENT"


class NotFound(ServiceError):
    code = "NOT_FOUND"


class AlreadyExists(ServiceError):
    code = "ALREADY_EXISTS"


class FailedPrecondition(ServiceError):
    code = "FAILED_PRECONDITION"


class ResourceExhausted(ServiceError):
    """Past a limit. Only the reason `OVERLOADED` is worth a retry."""

    code = "RESOURCE_EXHAUSTED"


class Unavailable(ServiceError):
    """A passing fault. A write may or may not have happened, and a retry with the same request id is safe."""

    code = "UNAVAILABLE"


class DeadlineExceeded(ServiceError):
    code = "DEADLINE_EXCEEDED"


class Unauthenticated(ServiceError):
    code = "UNAUTHENTICATED"


class PermissionDenied(ServiceError):
    code = "PERMISSION_DENIED"


class DataLoss(ServiceError):
    code = "DATA_LOSS"


def quoted(value: str) -> str:
    """A caller's name or id, cut short and escaped so that it is safe in a status, a log or a terminal."""
    return repr(value[:80]) + ("..." if len(value) > 80 else "")
