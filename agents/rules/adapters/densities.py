"""scikit-activeml's density and clustering strategies, measured against a reference sample.

These strategies score only rows of the matrix that they study. Each function here studies the picks
and the reference in the strategy's way, and returns its score for any row. On rows of the reference
it equals the strategy's own.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from poolstream.agents.elements import Array

RowScore = Callable[[Array], Array]


class Studied(NamedTuple):
    """Features of the picks and of the reference, and what makes a copy of the user's model."""

    picks: Array
    reference: Array
    model: Callable[[], Any]

    @property
    def rows(self) -> Array:
        return np.vstack([self.picks, self.reference])

    @property
    def is_unlabelled(self) -> Array:
        return np.arange(len(self.rows)) >= len(self.picks)


def max_herding(strategy: Any, studied: Studied) -> RowScore:
    from sklearn.metrics import pairwise_kernels
    from sklearn.preprocessing import normalize

    def kernel(rows: Array) -> Array:
        pair = [rows, studied.reference]
        pair = [normalize(m) for m in pair] if strategy.normalize_samples else pair
        options = strategy.metric_dict or {}
        return np.asarray(pairwise_kernels(*pair, metric=strategy.metric, **options))

    if not len(studied.picks):
        return lambda rows: kernel(rows).mean(axis=1)
    covered = kernel(studied.picks).max(axis=0)
    return lambda rows: np.maximum(kernel(rows) - covered, 0).mean(axis=1)


def prob_cover(strategy: Any, studied: Studied) -> RowScore:
    strategy.query(studied.rows, np.where(studied.is_unlabelled, np.nan, 0))  # It finds the radius.
    radius = strategy.delta_max_
    bare = studied.rows[~(strategy.distances_[: len(studied.picks)] <= radius).any(axis=0)]
    if not len(bare):
        return lambda rows: np.zeros(len(rows))
    return lambda rows: (strategy.distance_func(rows, bare) <= radius).sum(axis=1)


def typi_clust(strategy: Any, studied: Studied) -> RowScore:
    from sklearn.metrics import euclidean_distances

    count = min(len(studied.picks) + 1, len(studied.rows))
    options = {"random_state": strategy.random_state} | (strategy.cluster_algo_dict or {})
    clustering = strategy.cluster_algo(**options | {strategy.n_cluster_param_name: count})
    clusters = clustering.fit_predict(studied.rows)
    sizes = np.bincount(clusters, minlength=count)
    sizes[clusters[: len(studied.picks)]] = 0
    members = studied.rows[clusters == sizes.argmax()]
    k = min(len(members) - 1, strategy.k)

    def score(rows: Array) -> Array:
        inside = clustering.predict(rows) == sizes.argmax()
        if k < 1:
            return np.asarray(inside * 1.0)
        nearest = np.sort(euclidean_distances(rows, members), axis=1)[:, : k + 1]
        is_member = nearest[:, 0] < 1e-6  # It is not its own neighbour.
        total = np.where(is_member, nearest[:, 1:].sum(axis=1), nearest[:, :k].sum(axis=1))
        return np.asarray(inside * k / (total + 1e-7))

    return score


def discriminative(strategy: Any, studied: Studied) -> RowScore:
    if not len(studied.picks):
        return lambda rows: np.zeros(len(rows))
    model = studied.model().fit(studied.rows, studied.is_unlabelled.astype(int))
    return lambda rows: np.asarray(model.predict_proba(rows)[:, 1])


DENSITIES = {
    "MaxHerding": max_herding,
    "ProbCover": prob_cover,
    "TypiClust": typi_clust,
    "DiscriminativeAL": discriminative,
}
