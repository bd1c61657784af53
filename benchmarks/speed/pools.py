"""Seeded synthetic pools: overlapping clusters, several to a class, so that no model is ever perfect."""

import functools
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfVectorizer

WIDTH = 384
_LATENT, _VOCABULARY, _WORDS = 32, 50_000, 60


@dataclass
class Pool:
    name: str
    # An array, a sparse matrix or a list of texts.
    content: object
    truth: np.ndarray

    def __len__(self):
        return len(self.truth)

    def inputs(self, rows=slice(None)):
        """Keyword arguments for the SDK."""
        return {"texts" if isinstance(self.content, list) else "vectors": self.content[rows]}

    def labels(self, rows):
        return {str(row): str(self.truth[row]) for row in rows}

    @functools.cached_property
    def features(self):
        """What the peers work on. Making it is never timed."""
        if isinstance(self.content, list):
            return TfidfVectorizer(sublinear_tf=True, min_df=2).fit_transform(self.content)
        return self.content


def _clusters(rng, size, classes):
    clusters = max(40, 2 * classes)
    return clusters, rng.permutation(size) % clusters


def dense(size, classes=2):
    """Unit vectors near a space of few dimensions, as sentence embeddings are."""
    rng = np.random.default_rng(0)
    clusters, cluster = _clusters(rng, size, classes)
    centres, basis = (
        rng.standard_normal((clusters, _LATENT), np.float32),
        rng.standard_normal((_LATENT, WIDTH), np.float32),
    )
    vectors = np.empty((size, WIDTH), np.float32)
    for start in range(0, size, 20_000):
        block = vectors[start : start + 20_000]
        latent = centres[cluster[start : start + 20_000]] + rng.standard_normal((len(block), _LATENT), np.float32)
        block[:] = latent @ basis + 4 * rng.standard_normal(block.shape, np.float32)
        block /= np.linalg.norm(block, axis=1, keepdims=True)
    return Pool(f"{size:,} × {WIDTH}", vectors, cluster % classes)


def _words(size, classes):
    """Zipf's law, with a fifth of each item's words shifted to those of its cluster."""
    rng = np.random.default_rng(0)
    clusters, cluster = _clusters(rng, size, classes)
    ranks = (_VOCABULARY ** rng.random((size, _WORDS))).astype(np.int64)
    shifts = rng.integers(_VOCABULARY, size=clusters)[cluster, None] * (rng.random((size, _WORDS)) < 0.2)
    return (ranks + shifts) % _VOCABULARY, cluster % classes


def texts(size, classes=2):
    numbers, truth = _words(size, classes)
    rng = np.random.default_rng(1)
    letters = rng.integers(ord("a"), ord("z") + 1, (_VOCABULARY, 10), np.uint8)
    spellings = np.array(
        [bytes(row[: 2 + rank.bit_length() // 2]).decode() for rank, row in enumerate(letters)], object
    )
    return Pool(f"{size:,} texts", [" ".join(row) for row in spellings[numbers]], truth)


def sparse(size, classes=2):
    """Hashed word counts."""
    numbers, truth = _words(size, classes)
    columns = (numbers.ravel() * 2_654_435_761 % 2**18).astype(np.int32)
    starts = np.arange(0, numbers.size + 1, _WORDS, dtype=np.int32)
    rows = sp.csr_matrix((np.full(numbers.size, _WORDS**-0.5, np.float32), columns, starts), (size, 2**18))
    rows.sum_duplicates()
    return Pool(f"{size:,} sparse", rows, truth)
