"""The libraries that Bisector is timed against, called in-process with all cores."""

import os
import time

import numpy as np
from modAL.uncertainty import margin_sampling
from skactiveml.classifier import SklearnClassifier
from skactiveml.pool import Badge, UncertaintySampling
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from benchmarks.speed.stand import timed

_ROUNDS, _SECONDS = 100, 1.0
# A round that takes longer than this is timed once.
_SLOW = 3.0


def modal_round(pool, labels):
    """The mean time to fit and pick. It is spared copying the unlabelled rows, and gets its best thread count."""
    return min(_mean_round(pool, labels, threads) for threads in (1, os.cpu_count()))


def _mean_round(pool, labels, threads):
    features, rows, times = pool.features, list(range(labels)), []
    with threadpool_limits(threads):
        while (len(times) < 4 and sum(times) < _SLOW) or (len(times) <= _ROUNDS and sum(times) < _SECONDS):
            start = time.perf_counter()
            model = LogisticRegression().fit(features[rows], pool.truth[rows])
            rows.append(int(margin_sampling(model, features)[0][0]))
            times.append(time.perf_counter() - start)
    return float(np.mean(times[1:] or times))


def _activeml_query(strategy, pool, labels, count):
    known = np.where(np.arange(len(pool)) < labels, pool.truth, np.nan)
    classifier = SklearnClassifier(LogisticRegression(), classes=np.unique(pool.truth))
    return min(timed(lambda: strategy.query(pool.features, known, classifier, batch_size=count)) for _ in range(2))


def activeml_round(pool, labels):
    return _activeml_query(UncertaintySampling("margin_sampling", random_state=0), pool, labels, 1)


def badge_batch(pool, labels, count):
    return _activeml_query(Badge(random_state=0), pool, labels, count)
