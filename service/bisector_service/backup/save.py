"""Copying projects out of a store that may be in use."""

from collections.abc import Sequence
from pathlib import Path

from bisector_service.backup.archive import ArchiveWriter, SavedProject, writing
from bisector_service.errors import NotFound, Unavailable, quoted
from bisector_service.store.port import BlobMissing, Manifest, Store

# An attempt fails only if a blob or the log's start goes while it runs, and the next copies only what is new.
_ATTEMPTS = 20


def save(store: Store, path: Path, projects: Sequence[str] = ()) -> list[str]:
    """Write these projects, or all, to a new file, each as it was at one moment. Return their names."""
    with writing(path) as archive:
        for project in dict.fromkeys(projects or store.projects()):
            try:
                archive.projects[project] = _copy(store, project, archive)
            except NotFound:
                # One that was listed has been deleted since.
                if projects:
                    raise
        return list(archive.projects)


def _copy(store: Store, project: str, archive: ArchiveWriter) -> SavedProject:
    members: dict[str, str] = {}
    for _ in range(_ATTEMPTS):
        manifest = store.manifest(project)
        events = _log(store, project, manifest)
        if events is None:
            continue
        try:
            for blob in manifest.blobs:
                if blob not in members:
                    members[blob] = archive.add(store.get_blob(project, blob))
        except BlobMissing:
            continue
        blobs = {blob: members[blob] for blob in manifest.blobs}
        return SavedProject(first=manifest.first, log=archive.add_log(events), blobs=blobs)
    raise Unavailable("BACKUP_FAILED", f"project {quoted(project)} changes too fast to be copied, or has lost a blob")


def _log(store: Store, project: str, manifest: Manifest) -> list[bytes] | None:
    """The events that the manifest describes, or None if they are no longer all there."""
    events: list[bytes] = []
    after = None
    while True:
        tail = store.read(project, after)
        for after, data in tail.entries:
            if after.number != manifest.first + len(events):
                return None
            events.append(data)
            if after.number == manifest.head.number:
                return events if after == manifest.head else None
        if not tail.more:
            return None
