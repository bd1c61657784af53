"""Page sizes and page tokens. A token is the key of the next entry, so a page stays right when others are removed."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import TypeVar

from google.protobuf.message import Message

from bisector_service import limits
from bisector_service.errors import InvalidArgument

M = TypeVar("M", bound=Message)

_TOKEN = re.compile(r"[0-9]{1,18}")


def size(asked: int, default: int, most: int) -> int:
    return min(asked or default, most)


def start(token: str, field: str = "page_token") -> int:
    if token and not _TOKEN.fullmatch(token):
        raise InvalidArgument("BAD_PAGE_TOKEN", "is not a token that this method returned", field)
    return int(token or 0)


def fill(entries: Iterable[tuple[int, M]], count: int) -> tuple[list[M], str]:
    """The messages of one page and the next page's token, from messages with their ascending keys."""
    page: list[M] = []
    room = limits.PAGE_BYTES
    for key, message in islice(entries, count + 1):
        room -= message.ByteSize() + 4
        if len(page) == count or (page and room < 0):
            return page, str(key)
        page.append(message)
    return page, ""
