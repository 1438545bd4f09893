"""What the blended model learns from unlabelled rows: their scale and their nearest neighbours.

Exported models name `Space`.
"""

from typing import Any, NamedTuple

import numpy as np

from poolstream.agents.elements import Array
from poolstream.agents.rule import UNLABELLED
from poolstream.agents.rules.models.threads import one_thread

_ROWS_AT_ONCE = 512

_SQUASH = 1.5
"""Values further out than this many standard deviations grow only with their logarithm."""

_GAMMA = 0.5
_EIGENVECTORS = 50
_PASSES = 3
_STEPS_IN_A_PASS = 25
_LEAST_EIGENVALUE = 0.01


class Placed(NamedTuple):
    """Rows that are `points` of a blend's space already. It predicts for them as they are."""

    points: Any


class Space:
    """Three kernels: linear, RBF, and one that follows the graph of nearest neighbours.

    `place` turns rows into points, which the other methods take. A point is the scaled row, and
    then a unit vector that says where on the graph it lies. It depends on no other row of the call.

    Args:
        rows: A dense or sparse matrix. Of a long one, it studies a fixed sample.
    """

    @one_thread()
    def __init__(self, rows: Any):
        from scipy import sparse

        rows = rows[sample(rows.shape[0], UNLABELLED)]
        self._is_sparse = sparse.issparse(rows)
        self._mean = 0.0
        self._scale = 1.0
        if self._is_sparse:  # Centring would fill it in.
            self._is_count = np.ravel(rows.min(axis=0).toarray()) >= 0
        else:
            self._origin = rows.mean(axis=0)
            self._unit = _SQUASH * rows.std(axis=0).max() or 1.0
            self._mean = self._scaled(rows).mean(axis=0)
        rows = self._scaled(rows)
        variance = _squared_lengths(rows).mean() - np.square(rows.mean(axis=0)).sum()
        if variance > 1e-12 * _squared_lengths(rows).mean():
            self._scale = 1 / np.sqrt(variance)
        self._nodes = _distinct(rows * self._scale)
        degree = max(round(np.log(self._nodes.shape[0])), 1)
        self._embedding = _embedding(self._weights(self._nodes, neighbours=degree + 1))
        self._neighbours = round(0.6 * degree)

    @one_thread()
    def place(self, rows: Any) -> Any:
        """A point for each row. They are sparse if the studied rows were."""
        from scipy import sparse

        rows = self._scaled(rows)
        blocks = [self._weights(block, self._neighbours) @ self._embedding for block in split(rows)]
        on_graph = _unit_rows(np.vstack(blocks))
        if self._is_sparse:
            return sparse.hstack([rows, sparse.csr_array(on_graph)], format="csr")
        return np.hstack([rows, on_graph])

    def kernels(self, points: Any, others: Any) -> list[Array]:
        """The linear, RBF and graph kernels, each from every point to every other."""
        rows, on_graph = self._parts(points)
        other_rows, others_on_graph = self._parts(others)
        linear = _products(rows, other_rows)
        squares = _squares_from(linear, rows, other_rows)
        return [linear, np.exp(-_GAMMA * squares), on_graph @ others_on_graph.T]

    def own_kernels(self, points: Any) -> Array:
        """The same from each point to itself."""
        rows, _ = self._parts(points)
        ones = np.ones(rows.shape[0])
        return np.array([_squared_lengths(rows), ones, ones])

    @one_thread()
    def distances(self, points: Any, others: Any) -> Any:
        """From each point to each other, under the sum of the three kernels."""
        rows, on_graph = self._parts(points)
        other_rows, others_on_graph = self._parts(others)
        squares = _squares_from(_products(rows, other_rows), rows, other_rows)
        squares += 2 * (2 - np.exp(-_GAMMA * squares) - on_graph @ others_on_graph.T)
        return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)

    def _parts(self, points: Any) -> tuple[Any, Array]:
        width = self._nodes.shape[1]
        return points[:, :width], _dense(points[:, width:])

    def _scaled(self, rows: Any) -> Any:
        if self._is_sparse:
            return _rooted(rows, self._is_count) * self._scale
        squashed = np.arcsinh((_dense(rows) - self._origin) / self._unit)
        return (squashed - self._mean) * self._scale

    def _weights(self, rows: Any, neighbours: int) -> Any:
        """How near each row is to its nearest nodes, as a sparse matrix."""
        from scipy import sparse

        squares = _squares_from(_products(rows, self._nodes), rows, self._nodes)
        last = min(neighbours, squares.shape[1]) - 1
        # All nodes that tie with the last one count, or rounding would choose among them.
        reach = np.partition(squares, last, axis=1)[:, last] * (1 + 1e-9) + 1e-7
        row, node = np.divmod(np.flatnonzero(squares <= reach[:, None]), squares.shape[1])
        weights = np.exp(-4 * squares[row, node] / reach[row])
        starts = row.searchsorted(np.arange(len(squares) + 1))
        return sparse.csr_array((weights, node, starts), squares.shape)


def _rooted(rows: Any, is_count: Array) -> Any:
    """Sparse rows of the same lengths, with square roots in the columns that may be counts.

    A few repeated words would otherwise decide what a long text is near.
    """
    from scipy import sparse

    rows = sparse.csr_array(rows, dtype=float, copy=True)
    rows.sum_duplicates()
    counts = np.flatnonzero(is_count[rows.indices] & (rows.data > 0))
    owners = rows.tocoo().row[counts]
    values = rows.data[counts]
    shrink = np.bincount(owners, values**2)[owners] / np.bincount(owners, values)[owners]
    rows.data[counts] = np.sqrt(values * shrink)
    return rows


def _embedding(weights: Any) -> Array:
    """A unit vector for each node, from the smoothest eigenvectors of the normalised Laplacian.

    They come from a fixed number of steps of subspace iteration. An exact solver is slower, and
    its answer turns on rounding where eigenvalues are equal, as in a graph of many components.
    """
    from scipy import sparse

    edges = weights - sparse.diags_array(weights.diagonal())
    edges = edges + edges.T
    shrink = sparse.diags_array(1 / np.sqrt(edges.sum(axis=1) + 1e-12))
    adjacency = shrink @ edges @ shrink
    count = min(edges.shape[0] // 4 + 2, _EIGENVECTORS)
    basis = np.random.default_rng(0).standard_normal((edges.shape[0], count))
    for _ in range(_PASSES):
        for _ in range(_STEPS_IN_A_PASS):
            basis += adjacency @ basis
        basis = np.ascontiguousarray(np.linalg.qr(basis).Q)
    values, rotation = np.linalg.eigh(basis.T @ (adjacency @ basis))
    return _unit_rows(basis @ rotation / (1 - values + _LEAST_EIGENVALUE))


def _distinct(rows: Any) -> Any:
    """The first of each set of equal rows, which would otherwise be each other's neighbours."""
    direction = np.random.default_rng(0).standard_normal(rows.shape[1])
    _, firsts = np.unique(np.round(rows @ direction, 9), return_index=True)
    return rows[np.sort(firsts)]


def sample(count: int, most: int) -> Array:
    """At most so many of the offsets below `count`: always the same ones, in order."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def split(rows: Any) -> list[Any]:
    """A matrix in blocks of rows, to bound the memory that work on them takes."""
    return [rows[start : start + _ROWS_AT_ONCE] for start in range(0, rows.shape[0], _ROWS_AT_ONCE)]


def stacked(first: Any, second: Any) -> Any:
    """The rows of two matrices, which are sparse if the first is."""
    from scipy import sparse

    if sparse.issparse(first):
        return sparse.vstack([first, sparse.csr_array(second)], format="csr")
    return np.vstack([first, _dense(second)])


@one_thread()
def euclidean(rows: Any, others: Any) -> Any:
    """From each row to each row. scikit-learn's function spends most of a small call on checks."""
    squares = _squares_from(_products(rows, others), rows, others)
    return np.sqrt(squares, out=squares)


def _squares_from(products: Array, rows: Any, others: Any) -> Any:
    squares = -2 * products
    squares += _squared_lengths(rows)[:, None]
    squares += _squared_lengths(others)
    return np.maximum(squares, 0, out=squares)


def _products(rows: Any, others: Any) -> Any:
    if isinstance(rows, np.ndarray):
        return rows @ others.T
    from sklearn.utils.extmath import safe_sparse_dot

    return safe_sparse_dot(rows, others.T, dense_output=True)


def _squared_lengths(rows: Any) -> Any:
    if hasattr(rows, "toarray"):
        return np.ravel(rows.multiply(rows).sum(axis=1))
    return np.einsum("ij,ij->i", rows, rows)


def _unit_rows(rows: Array) -> Array:
    return np.asarray(rows / np.sqrt(_squared_lengths(rows) + 1e-300)[:, None])


def _dense(matrix: Any) -> Any:
    return matrix.toarray() if hasattr(matrix, "toarray") else matrix
