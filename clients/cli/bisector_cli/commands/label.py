"""`bisector label`."""

import sys
from contextlib import suppress
from typing import Annotated

from typer import Option

from bisector_cli import keyboard, terminal
from bisector_cli.connection import Annotator, Connection, ProjectName


def label(
    project: ProjectName,
    connection: Connection,
    annotator: Annotator = "default",
    blind: Annotated[bool, Option("--blind", help="Hide the model's guesses, so that they can't sway you.")] = False,
) -> None:
    """Label a project's most useful items with the keyboard."""
    from bisector import BisectorError, Unavailable
    from bisector_cli.labelling import Session

    with connection.client() as client, keyboard.keys() as next_key:
        handle = client.project(project)
        session = Session(handle, annotator, next_key, blind)
        try:
            with suppress(KeyboardInterrupt):
                session.run()
        finally:
            # A lease that can't be given back runs out by itself.
            if not isinstance(sys.exception(), Unavailable):
                with suppress(BisectorError):
                    handle.release(annotator=annotator)
    terminal.say()
    terminal.say(
        f"You gave {terminal.counted(session.labelled, 'label')}. "
        f"Next: bisector export {project} labels.csv --predictions"
    )
