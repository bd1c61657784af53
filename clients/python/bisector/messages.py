"""Protobuf messages read into the dataclasses that mirror them, field by field."""

import dataclasses
import functools
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, TypeVar

from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp

from bisector.errors import invalid

T = TypeVar("T")

_READERS: dict[type, Callable[[Any], Any]] = {}


def mirrors(message_type: type[Message]) -> Callable[[type[T]], type[T]]:
    """Let `read` turn `message_type` into this dataclass. An unset field keeps the dataclass's default."""

    def register(mirror: type[T]) -> type[T]:
        _READERS[message_type] = functools.partial(_mirrored, mirror)
        return mirror

    return register


def reads(message_type: type[Message]) -> Callable[[Callable[[Any], T]], Callable[[Any], T]]:
    """Let `read` use this function for `message_type`."""

    def register(reader: Callable[[Any], T]) -> Callable[[Any], T]:
        _READERS[message_type] = reader
        return reader

    return register


def read(message: Message) -> Any:
    return _READERS[type(message)](message)


@reads(Timestamp)
def read_time(time: Timestamp) -> datetime:
    return datetime.fromtimestamp(time.seconds + time.nanos / 1e9, UTC)


@functools.cache
def enum_names(enum: Any) -> dict[int, str]:
    """The SDK's name for each value but the unspecified one: `STRATEGY_SIMPLE_MARGIN` is "simple_margin"."""
    prefix = re.sub(r"(?<!^)(?=[A-Z])", "_", enum.name).lower() + "_"
    return {value.number: value.name.lower().removeprefix(prefix) for value in enum.values if value.number}


def enum_number(enum: Any, name: str, field: str) -> Any:
    names = enum_names(enum)
    for number, known in names.items():
        if known == name:
            return number
    raise invalid(field, f"expected one of {', '.join(names.values())}, got {name!r}")


def _mirrored(mirror: Any, message: Any) -> Any:
    values: dict[str, Any] = {}
    for wanted in dataclasses.fields(mirror):
        field = message.DESCRIPTOR.fields_by_name[wanted.metadata.get("wire", wanted.name)]
        value = getattr(message, field.name)
        if field.has_presence and not message.HasField(field.name):
            continue
        if field.enum_type is not None:
            if value:
                # A newer service may send a value that this client has no name for.
                values[wanted.name] = enum_names(field.enum_type).get(value, str(value))
        elif isinstance(value, Message):
            values[wanted.name] = read(value)
        elif isinstance(value, str | int | float):
            values[wanted.name] = value
        else:
            values[wanted.name] = [read(entry) for entry in value] if field.message_type else list(value)
    return mirror(**values)
