"""The backup file: an uncompressed ZIP archive, so that no member is larger than the file.

Each member is named by its SHA-256. The archive's comment names the table of contents, which gives the format's
version and, for each project, the members that hold its log and its blobs. A log is a `Snapshot` message.
"""

import hashlib
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from google.protobuf.message import DecodeError
from pydantic import BaseModel, ConfigDict, Field

from bisector_service.errors import FailedPrecondition, InvalidArgument
from bisector_service.log.v1 import log_pb2

FORMAT = 1


class SavedProject(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True)

    # The number of the log's oldest entry. Lua counts exactly up to 2^53.
    first: Annotated[int, Field(ge=1, lt=1 << 50)]
    log: str
    # The member of each blob, by the blob's name.
    blobs: dict[str, str]


class _Version(BaseModel):
    bisector_backup: Annotated[int, Field(strict=True, ge=1)]


class _Contents(_Version):
    projects: dict[str, SavedProject]


class ArchiveWriter:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._members: set[str] = set()
        self.projects: dict[str, SavedProject] = {}

    def add(self, data: bytes) -> str:
        """Write a member and return its name."""
        member = _digest(data)
        if member not in self._members:
            self._members.add(member)
            self._archive.writestr(member, data)
        return member

    def add_log(self, events: Sequence[bytes]) -> str:
        return self.add(log_pb2.Snapshot(events=events).SerializeToString())


class ArchiveReader:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        contents = self.member(archive.comment.decode("latin-1"))
        with _damage("its table of contents is malformed"):
            version = _Version.model_validate_json(contents).bisector_backup
            if version > FORMAT:
                raise FailedPrecondition(
                    "BACKUP_TOO_NEW", f"the backup has format {version} and this release reads {FORMAT}; upgrade it"
                )
            self.projects = _Contents.model_validate_json(contents).projects

    def member(self, name: str) -> bytes:
        with _damage("a part is missing or fails its checksum"):
            entry = self._archive.getinfo(name)
            if entry.compress_type != zipfile.ZIP_STORED:
                raise damaged("it was packed again with compression")
            data = self._archive.read(entry)
            if _digest(data) != name:
                raise ValueError
            return data

    def log(self, project: SavedProject) -> Sequence[bytes]:
        with _damage("a log is malformed"):
            return log_pb2.Snapshot.FromString(self.member(project.log)).events


@contextmanager
def writing(path: Path) -> Iterator[ArchiveWriter]:
    path.touch(mode=0o600)
    with zipfile.ZipFile(path, "w") as archive:
        writer = ArchiveWriter(archive)
        yield writer
        contents = _Contents(bisector_backup=FORMAT, projects=writer.projects)
        archive.comment = writer.add(contents.model_dump_json().encode()).encode()


@contextmanager
def reading(path: Path) -> Iterator[ArchiveReader]:
    with path.open("rb") as file:
        with _damage("it is cut short, or another kind of file"):
            archive = zipfile.ZipFile(file)
        with archive:
            yield ArchiveReader(archive)


def damaged(cause: str) -> InvalidArgument:
    return InvalidArgument("BAD_BACKUP", f"this is not an intact Bisector backup: {cause}")


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@contextmanager
def _damage(cause: str) -> Iterator[None]:
    try:
        yield
    # zipfile reports a wrong offset as OSError or OverflowError, and a wrong flag as RuntimeError.
    except (zipfile.BadZipFile, DecodeError, EOFError, KeyError, OSError, OverflowError, RuntimeError, ValueError):
        raise damaged(cause) from None
