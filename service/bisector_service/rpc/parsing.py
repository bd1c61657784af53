"""Bytes to a request, in memory that the limits bound."""

from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Any

from google.protobuf.message import DecodeError, Message

from bisector_service import limits
from bisector_service.errors import InvalidArgument, ResourceExhausted

_VARINT, _DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


def parse(request_class: type[Message], data: bytes) -> Message:
    """Two bytes on the wire can take eighty once parsed, so a large message's values are counted first."""
    try:
        if len(data) > 2 * limits.VALUES_PER_MESSAGE:
            values = _values(request_class.DESCRIPTOR, data, 0, len(data))
            if next(islice(values, limits.VALUES_PER_MESSAGE, None), False):
                cause = f"the request is past the limit of {limits.VALUES_PER_MESSAGE:,} values; split it"
                raise ResourceExhausted("LIMIT_EXCEEDED", cause)
        return request_class.FromString(data)
    except DecodeError:
        cause = f"the bytes are not a {request_class.__name__} with UTF-8 strings"
        raise InvalidArgument("MALFORMED_REQUEST", cause) from None


def _values(descriptor: Any, data: bytes, at: int, end: int) -> Iterator[bool]:
    """True for each value of a message's wire form, nested ones included."""
    nested = _nested(descriptor)
    while at < end:
        yield True
        tag, at = _varint(data, at)
        if tag & 7 == _VARINT:
            _, at = _varint(data, at)
        elif tag & 7 == _DELIMITED:
            length, at = _varint(data, at)
            if length and tag >> 3 in nested:
                yield from _values(nested[tag >> 3], data, at, at + length)
            at += length
        else:
            at += _FIXED_BYTES.get(tag & 7, 0)


@cache
def _nested(descriptor: Any) -> dict[int, Any]:
    return {field.number: field.message_type for field in descriptor.fields if field.message_type}


def _varint(data: bytes, at: int) -> tuple[int, int]:
    if at < len(data) and data[at] < 0x80:
        return data[at], at + 1
    value = shift = 0
    for byte in data[at : at + 10]:
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            return value, at + shift // 7
    raise DecodeError
