"""The options that say which store a command opens."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from bisector_cli.errors import CommandError
from bisector_service.config import DEFAULT_DATA, StoreConfig

_URL_WITH_PASSWORD = re.compile(r"://[^/]*:.*@|password=", re.IGNORECASE)


@dataclass(frozen=True, repr=False)
class StoreOptions:
    """The fields of `StoreConfig`."""

    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help=f"The embedded store's folder. The default is ./{DEFAULT_DATA}.")
    ] = None
    redis: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Keep projects in Redis. A URL with a password goes in the variable."),
    ] = None
    redis_accept_unsafe: Annotated[
        bool, typer.Option("--redis-accept-unsafe", help="Accept a Redis that may lose labels or hides its settings.")
    ] = False
    redis_replicas: Annotated[
        int | None,
        typer.Option(min=0, help="How many Redis replicas must have a write. The default is 1 if there are any."),
    ] = None
    redis_timeout: Annotated[
        float, typer.Option(min=0.01, metavar="SECONDS", help="How long Redis may take to answer.")
    ] = StoreConfig.redis_timeout

    def __post_init__(self) -> None:
        if any(_URL_WITH_PASSWORD.search(argument) for argument in sys.argv):
            raise CommandError(
                "other users can read a command's arguments: put a URL with a password in BISECTOR_REDIS"
            )

    def config(self) -> StoreConfig:
        return StoreConfig(**vars(self))
