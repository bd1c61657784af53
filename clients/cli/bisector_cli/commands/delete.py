"""`bisector delete`."""

import sys
from typing import Annotated

import typer

from bisector_cli import terminal
from bisector_cli.connection import Connection, ProjectName
from bisector_cli.errors import CommandError
from bisector_cli.terminal import counted


def delete(
    project: ProjectName,
    connection: Connection,
    item: Annotated[list[str] | None, typer.Option(metavar="ID", help="Delete only this item. Repeat.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Don't ask first.")] = False,
) -> None:
    """Delete a project, or some of its items, with their labels."""
    with connection.client() as client:
        handle = client.project(project)
        if item:
            what = f"{counted(len(set(item)), 'item')} of project {project}"
        elif yes:
            # A project too damaged or too large to load can still be deleted.
            what = f"project {project}"
        else:
            info = handle.info()
            what = f"project {project} ({counted(info.item_count, 'item')}, {info.labelled_count:,} labelled)"
        if not yes:
            if not sys.stdin.isatty():
                raise CommandError(f"this would delete {what}; pass --yes")
            typer.confirm(f"Delete {terminal.safe(what)}?", abort=True)
        if item:
            handle.remove(list(dict.fromkeys(item)))
        else:
            handle.delete()
    terminal.say(f"Deleted {what}.")
