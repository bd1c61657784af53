"""What the service needs of a store: a log and some blobs a project. The store knows no rule of the product.

A failing store raises `Unavailable`, a full one `ResourceExhausted`, and a missing project `NotFound`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from bisector_service.errors import NotFound, quoted

# How long a blob that no append has kept, or the memory of a deletion, stays.
EXPIRY_SECONDS = 3600


class Head(NamedTuple):
    """A place in a log. Numbers count from 1 and can come round again after a fail-over; the nonce can't."""

    number: int
    nonce: bytes


class Entry(NamedTuple):
    head: Head
    data: bytes


@dataclass(frozen=True, slots=True)
class Tail:
    """A page of a log, and the store's time in seconds since the epoch."""

    entries: Sequence[Entry]
    now: float
    # The head asked for is not in the log, so the entries begin at the log's oldest.
    restarted: bool = False
    # Further entries follow this page.
    more: bool = False


@dataclass(frozen=True, slots=True)
class Change:
    """An event, and what happens atomically with its append."""

    data: bytes
    # Blobs that become permanent. If one is gone, nothing is appended and `BlobMissing` is raised.
    keep: Sequence[str] = ()
    # Blobs to delete.
    drop: Sequence[str] = ()
    # Entries with a lower number are deleted.
    trim_before: int = 0


class BlobMissing(Exception):
    """A blob expired, or a later event dropped it."""


def no_such_project(project: str) -> NotFound:
    return NotFound("PROJECT_NOT_FOUND", f"there is no project {quoted(project)}", "project")


class Store(Protocol):
    def create(self, project: str, data: bytes) -> bool:
        """Start a log with this entry. False if the project exists."""

    def delete(self, project: str, request_key: bytes = b"") -> None:
        """Delete a log and its blobs. A repeat of a non-empty `request_key` succeeds and deletes nothing."""

    def projects(self) -> list[str]:
        """The projects' names, sorted."""

    def append(self, project: str, after: Head, change: Change) -> Head | Tail:
        """Append durably if `after` is the head and return the new head; otherwise return `read(project, after)`."""

    def read(self, project: str, after: Head | None) -> Tail:
        """The entries that follow `after`. None asks for a restart."""

    def confirm(self, project: str) -> None:
        """Return once all that `read` has shown of the project is as durable as an acknowledged append."""

    def now(self) -> float:
        """The store's time."""

    def put_blob(self, project: str, name: str, data: bytes) -> None:
        """Store a blob that expires unless an append keeps it. Refused early enough to leave room for labels."""

    def get_blob(self, project: str, name: str) -> bytes:
        """A blob's bytes, or `BlobMissing`."""

    def ping(self) -> None:
        """Raise `Unavailable` unless the store can serve."""

    def close(self) -> None: ...
