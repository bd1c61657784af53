"""Predictions for any number of items, gathered from as many calls as that takes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from bisector.answers import Classes
from bisector.connection import Connection
from bisector.errors import Unavailable
from bisector.parts import Table, locating
from bisector.progress_bar import ProgressBar
from bisector.transport import Steps
from bisector.v1.query_pb2 import ItemIds, PredictRequest, PredictResponse
from bisector.wire import unpack_dense

# With the most classes that a project may have, the reply is still only 40 MB.
_PART_ROWS = 5_000
_FRESH_STARTS = 5


@dataclass(frozen=True, eq=False)
class Prediction:
    """One entry or row an item. `scores` and `probabilities` have a column for each of `classes`.

    `ids` is None for new inputs, and `forced` is None unless it was asked for.
    """

    classes: list[str]
    labels: list[Classes]
    confidences: NDArray[np.float32]
    scores: NDArray[np.float32]
    probabilities: NDArray[np.float32]
    ids: list[str] | None
    forced: NDArray[np.bool_] | None
    notes: list[str]

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        return f"<Prediction of {len(self):,} items in {len(self.classes):,} classes>"


class _ClassesChanged(Exception):
    """A label or a rename came between two calls, so their columns do not match."""


def predict(
    connection: Connection, common: PredictRequest, table: Table | None, bar: ProgressBar, timeout: float | None
) -> Steps[Prediction]:
    """Classify `table`, or else the pages of `common.pool`."""
    replies: list[PredictResponse] = []

    def receive(reply: PredictResponse) -> None:
        if replies and list(reply.classes) != list(replies[0].classes):
            raise _ClassesChanged
        replies.append(reply)
        bar.done += len(reply.confidences)

    for _ in range(_FRESH_STARTS):
        try:
            if table is None:
                yield from _page_pool(connection, common, receive, timeout)
                ids: list[str] | None = list(chain.from_iterable(reply.ids for reply in replies))
            else:
                parts, ids = table.parts(_PART_ROWS), table.ids
                with locating(parts, replies):
                    yield from connection.call_each("Predict", _requests(common, table, parts), receive, timeout)
        except _ClassesChanged:
            replies.clear()
            bar.done = 0
        else:
            return _joined(replies, ids, common.mark_forced)
    raise Unavailable("the project's classes kept changing while it was predicting", "CLASSES_CHANGED")


def _page_pool(
    connection: Connection, request: PredictRequest, receive: Callable[[PredictResponse], None], timeout: float | None
) -> Steps[None]:
    request.pool.page_token = ""
    while True:
        reply = yield from connection.call("Predict", request, timeout)
        receive(reply)
        if not reply.next_page_token:
            return
        request.pool.page_token = reply.next_page_token


def _requests(common: PredictRequest, table: Table, parts: list[slice]) -> Iterator[PredictRequest]:
    for part in parts:
        if table.ids is None:
            request = PredictRequest(inputs=table.inputs(part))
        else:
            request = PredictRequest(items=ItemIds(ids=table.ids[part]))
        request.MergeFrom(common)
        yield request


def _joined(replies: list[PredictResponse], ids: list[str] | None, mark_forced: bool) -> Prediction:
    classes = list(replies[0].classes)
    labels: list[Classes] = []
    for reply in replies:
        labels += reply.labels
        labels += [list(chosen.classes) for chosen in reply.label_sets]

    def matrix(name: str) -> NDArray[np.float32]:
        parts = [unpack_dense(getattr(reply, name)) for reply in replies if reply.confidences]
        return np.concatenate(parts) if parts else np.empty((0, len(classes)), np.float32)

    confidences = np.concatenate([np.asarray(reply.confidences, np.float32) for reply in replies])
    forced = np.concatenate([np.asarray(reply.forced, np.bool_) for reply in replies]) if mark_forced else None
    notes = list(dict.fromkeys(chain.from_iterable(reply.notes for reply in replies)))
    return Prediction(classes, labels, confidences, matrix("scores"), matrix("probabilities"), ids, forced, notes)
