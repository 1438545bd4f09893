"""scikit-activeml's density and clustering strategies, measured against a reference sample.

These strategies score only rows of the matrix that they study. Each function here studies the picks
and the reference in the strategy's way, and returns its score for any row. On rows of the reference
it equals the strategy's own.
"""

from typing import Any

import numpy as np

from poolstream.agents.elements import Array
from poolstream.agents.rule import Score
from poolstream.agents.rules.uncertainty import tied


def _max_herding(strategy: Any, picks: Array, reference: Array, model: Any) -> Score:
    """How much a row would raise the reference's mean likeness to its nearest pick."""
    from sklearn.metrics import pairwise_kernels
    from sklearn.preprocessing import normalize

    def kernel(rows: Array) -> Any:
        pair = [rows, reference]
        if strategy.normalize_samples:
            pair = list(map(normalize, pair))
        options = strategy.metric_dict or {}
        return pairwise_kernels(*pair, metric=strategy.metric, **options)

    if not len(picks):
        return lambda rows: kernel(rows).mean(axis=1)
    covered = kernel(picks).max(axis=0)
    return lambda rows: np.maximum(kernel(rows) - covered, 0).mean(axis=1)


def _prob_cover(strategy: Any, picks: Array, reference: Array, model: Any) -> Score:
    """How many rows lie near a row, and near no pick."""
    studied = np.vstack([picks, reference])
    labels = np.repeat([0, np.nan], [len(picks), len(reference)])
    strategy.query(studied, labels)  # It finds the radius.
    radius = strategy.delta_max_
    bare = studied[~(strategy.distances_[: len(picks)] <= radius).any(axis=0)]
    if not len(bare):
        return tied
    return lambda rows: (strategy.distance_func(rows, bare) <= radius).sum(axis=1)


def _typi_clust(strategy: Any, picks: Array, reference: Array, model: Any) -> Score:
    """How close a row is to its neighbours, if it is in the largest cluster without a pick."""
    from sklearn.metrics import euclidean_distances

    studied = np.vstack([picks, reference])
    count = min(len(picks) + 1, len(studied))
    options = {"random_state": strategy.random_state} | (strategy.cluster_algo_dict or {})
    clustering = strategy.cluster_algo(**options | {strategy.n_cluster_param_name: count})
    clusters = clustering.fit_predict(studied)
    sizes = np.bincount(clusters, minlength=count)
    sizes[clusters[: len(picks)]] = 0
    members = studied[clusters == sizes.argmax()]
    k = min(len(members) - 1, strategy.k)

    def score(rows: Array) -> Any:
        inside = clustering.predict(rows) == sizes.argmax()
        if k < 1:
            return inside * 1.0
        nearest = np.sort(euclidean_distances(rows, members), axis=1)[:, : k + 1]
        is_member = nearest[:, 0] < 1e-6  # It is not its own neighbour.
        total = np.where(is_member, nearest[:, 1:].sum(axis=1), nearest[:, :k].sum(axis=1))
        return inside * k / (total + 1e-7)

    return score


def _discriminative(strategy: Any, picks: Array, reference: Array, model: Any) -> Score:
    """How sure the model is that a row belongs with the reference, and not with the picks."""
    if not len(picks):
        return tied
    model.fit(np.vstack([picks, reference]), np.repeat([0, 1], [len(picks), len(reference)]))
    return lambda rows: model.predict_proba(rows)[:, 1]


DENSITIES = {
    "MaxHerding": _max_herding,
    "ProbCover": _prob_cover,
    "TypiClust": _typi_clust,
    "DiscriminativeAL": _discriminative,
}
