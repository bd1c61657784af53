"""The options that say which service a command talks to."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bisector_cli.errors import CommandError

if TYPE_CHECKING:
    from bisector import Client

ProjectName = Annotated[str, typer.Argument(metavar="PROJECT", help="The project's name.", show_default=False)]
Annotator = Annotated[str, typer.Option(metavar="NAME", help="Whose labels these are.")]


@dataclass(frozen=True)
class Connection:
    """A service's address and credentials. The token is never an argument, which other users could read."""

    server: Annotated[str, typer.Option(metavar="HOST:PORT", help="The service.")] = "127.0.0.1:50051"
    token_file: Annotated[
        Path | None, typer.Option(help="A file that holds the access token. Or set BISECTOR_TOKEN to the token.")
    ] = None
    tls: Annotated[bool, typer.Option("--tls", help="Connect with TLS.")] = False
    ca_file: Annotated[Path | None, typer.Option(help="Connect with TLS and trust this authority (PEM).")] = None
    client_cert: Annotated[Path | None, typer.Option(help="This client's certificate, for mutual TLS (PEM).")] = None
    client_key: Annotated[Path | None, typer.Option(help="That certificate's key (PEM).")] = None
    server_name: Annotated[
        str | None, typer.Option(metavar="NAME", help="The name in the service's certificate, if not its host's.")
    ] = None
    allow_cleartext_token: Annotated[
        bool, typer.Option("--allow-cleartext-token", help="Send the token to another machine without TLS.")
    ] = False

    @contextmanager
    def client(self) -> Iterator["Client"]:
        """Open a client of the service."""
        from bisector import Client, Unavailable

        token = self.token_file.read_text("latin-1") if self.token_file else os.environ.get("BISECTOR_TOKEN") or None
        with Client(
            self.server,
            token=token,
            tls=self.tls,
            ca_file=self.ca_file,
            cert_file=self.client_cert,
            key_file=self.client_key,
            server_name=self.server_name,
            allow_cleartext_token=self.allow_cleartext_token,
        ) as client:
            try:
                yield client
            except Unavailable as error:
                if "refused" not in str(error):
                    raise
                raise CommandError(
                    f"no service answers at {self.server}; start one with `bisector serve` in another terminal, "
                    "or pass --server"
                ) from None
