"""Every limit on what a caller may send or keep."""

from bisector_service.errors import ResourceExhausted

MIB = 1 << 20

ITEMS = 5_000_000
PROJECT_BYTES = 16_000_000_000
DENSE_WIDTH = 8_192
SPARSE_WIDTH = 1 << 24
TEXT_BYTES = 1_000_000
# Squares of such values still add up within float32 at the largest width.
MAGNITUDE = 1e15
CLASSES = 1_000
LABELLED_ITEMS = 100_000
ANSWERS = 2_000_000
ANSWERS_PER_CALL = 100_000
ANNOTATORS = 10_000
SUGGESTIONS = 10_000
LEASES = 100_000
ITEMS_PER_CALL = 100_000
STAGED_PARTS = 20_000
NAME_BYTES = 512
MESSAGE_BYTES = 64 * MIB
# Ids, texts, labels and their fields in one request, counted before it is parsed.
VALUES_PER_MESSAGE = 2_000_000
# Pages stay below the 4 MiB that gRPC clients accept by default.
PAGE_BYTES = 3 * MIB


def check(amount: float, limit: float, what: str, field: str = "") -> None:
    """Refuse an `amount` of `what` that is past its limit."""
    if amount > limit:
        raise ResourceExhausted("LIMIT_EXCEEDED", f"{amount:,} {what} is past the limit of {limit:,}", field)
