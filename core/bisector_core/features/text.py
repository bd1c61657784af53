"""Texts in any language as weighted term counts. A term is a 64-bit hash, so a vocabulary is two plain arrays."""

import functools
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from numba import njit
from numpy.typing import NDArray

from bisector_core.data import Floats, Matrix, Rows

Hashes = NDArray[np.uint64]

# A character separates words, is part of one, belongs to a script written without spaces, or is a word by itself.
_GAP, _LETTER, _UNSPACED, _SYMBOL = range(4)
_UNSPACED_SCRIPTS = ("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN", "YI ")
# The 64-bit FNV-1a constants. Stored vocabularies depend on them.
_SEED, _PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
# Fewer texts than this can't afford to lose the terms that occur once.
_FEW_TEXTS = 200


@dataclass(frozen=True, slots=True, eq=False)
class Terms:
    """The terms of n texts in reading order: text i has hashes[offsets[i] : offsets[i + 1]]."""

    hashes: Hashes
    offsets: Rows


@dataclass(frozen=True, slots=True, eq=False)
class Characters:
    """The normalised code points of n texts, with the role of each, laid out like `Terms`."""

    points: NDArray[np.uint32]
    roles: NDArray[np.uint8]
    offsets: Rows

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Characters":
        folded = [unicodedata.normalize("NFKC", text).casefold() for text in texts]
        points = np.frombuffer("".join(folded).encode("utf-32-le", "surrogatepass"), np.uint32)
        roles = _ASCII_ROLES.take(points, mode="clip")
        if (others := np.flatnonzero(points > 127)).size:
            distinct, positions = np.unique(points[others], return_inverse=True)
            roles[others] = np.array([_role(point) for point in distinct.tolist()], np.uint8)[positions]
        return cls(points, roles, np.cumsum([0, *map(len, folded)], dtype=np.intp))

    def words(self) -> Terms:
        """Runs of letters and digits. A script without spaces gives its characters and their adjacent pairs."""
        return Terms(*_words(self.points, self.roles, self.offsets))


def words(texts: Iterable[str]) -> Terms:
    return Characters.of(texts).words()


class Vocabulary:
    """Sorted term hashes `terms` (v,) and a float32 weight for each. It is never empty."""

    def __init__(self, terms: Hashes, weights: Floats) -> None:
        self.terms, self.weights = terms, weights
        self._slots = _slots(terms)

    @classmethod
    def fit(cls, terms: Terms, most: int = 2**18, least_texts: int = 2) -> "Vocabulary":
        """The `most` common terms that occur in `least_texts` texts, weighted by inverse document frequency."""
        texts = len(terms.offsets) - 1
        distinct = np.sort(terms.hashes)
        distinct = distinct[np.r_[True, distinct[1:] != distinct[:-1]]] if len(distinct) else np.zeros(1, np.uint64)
        spread = np.bincount(cls(distinct, np.ones(len(distinct), np.float32)).encode(terms).indices, minlength=1)
        kept = np.flatnonzero(spread >= least_texts)
        if texts < _FEW_TEXTS or not kept.size:
            kept = np.arange(len(distinct))
        kept = np.sort(kept[np.argsort(-spread[kept], kind="stable")[:most]])
        return cls(distinct[kept], (1 + np.log((1 + texts) / (1 + spread[kept]))).astype(np.float32))

    def __len__(self) -> int:
        return len(self.terms)

    def encode(self, terms: Terms) -> Matrix:
        """Unit rows (n, v) of (1 + log count) × weight. A text with no known term is a row of zeros."""
        parts = _weighted_counts(terms.hashes, terms.offsets, self.terms, self._slots, self.weights)
        return sp.csr_array(parts, shape=(len(terms.offsets) - 1, len(self)))


@functools.lru_cache(maxsize=2**16)
def _role(point: int) -> int:
    character = chr(point)
    category = unicodedata.category(character)
    if category[0] in "LMN":
        return _UNSPACED if unicodedata.name(character, "").startswith(_UNSPACED_SCRIPTS) else _LETTER
    return _SYMBOL if category in ("So", "Sc") else _GAP


_ASCII_ROLES = np.array([_role(point) for point in range(128)], np.uint8)


@njit(cache=True, nogil=True, inline="always")
def _extend(state: np.uint64, value: np.unsignedinteger) -> np.uint64:
    return (state ^ np.uint64(value)) * _PRIME


@njit(cache=True, nogil=True)
def _words(points: NDArray[np.uint32], roles: NDArray[np.uint8], offsets: Rows) -> tuple[Hashes, Rows]:
    hashes, ends, count = np.empty(2 * len(points), np.uint64), np.zeros_like(offsets), 0
    for text in range(len(offsets) - 1):
        state, stop = _SEED, offsets[text + 1]
        for at in range(offsets[text], stop):
            role = roles[at]
            if role == _GAP:
                continue
            state = _extend(state, points[at])
            continues = at + 1 < stop and roles[at + 1] == role
            if role == _LETTER and continues:
                continue
            hashes[count] = state
            count += 1
            if role == _UNSPACED and continues:
                hashes[count] = _extend(state, points[at + 1])
                count += 1
            state = _SEED
        ends[text + 1] = count
    return hashes[:count].copy(), ends


@njit(cache=True, nogil=True, inline="always")
def _find(term: np.uint64, terms: Hashes, slots: NDArray[np.int32]) -> int:
    """The slot that holds `term`, or the empty one where it would go, by linear probing."""
    mask = len(slots) - 1
    slot = int(np.int64((term * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(33))) & mask
    while slots[slot] >= 0 and terms[slots[slot]] != term:
        slot = (slot + 1) & mask
    return slot


@njit(cache=True, nogil=True)
def _slots(terms: Hashes) -> NDArray[np.int32]:
    slots = np.full(4 << int(np.log2(len(terms))), -1, np.int32)
    for column in range(len(terms)):
        slots[_find(terms[column], terms, slots)] = column
    return slots


@njit(cache=True, nogil=True)
def _weighted_counts(
    hashes: Hashes, offsets: Rows, terms: Hashes, slots: NDArray[np.int32], weights: Floats
) -> tuple[Floats, NDArray[np.int32], NDArray[np.int32]]:
    values, columns = np.empty(len(hashes), np.float32), np.empty(len(hashes), np.int32)
    ends, counts, stop = np.zeros(len(offsets), np.int32), np.zeros(len(terms), np.int32), 0
    for text in range(len(offsets) - 1):
        start = stop
        for at in range(offsets[text], offsets[text + 1]):
            column = slots[_find(hashes[at], terms, slots)]
            if column >= 0:
                if counts[column] == 0:
                    columns[stop] = column
                    stop += 1
                counts[column] += 1
        columns[start:stop].sort()
        square = 1e-30
        for at in range(start, stop):
            column = columns[at]
            values[at] = weights[column] * (1 + np.log(counts[column]) if counts[column] > 1 else 1)
            square += values[at] ** 2
            counts[column] = 0
        values[start:stop] /= np.sqrt(square)
        ends[text + 1] = stop
    return values[:stop].copy(), columns[:stop].copy(), ends
