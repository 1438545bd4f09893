"""The default model: a Gaussian process whose kernel is a blend of three, chosen by the labels.

Exported models name these classes.
"""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, Self

import numpy as np
from scipy.linalg import lapack
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from poolstream.agents.elements import Array, as_array
from poolstream.agents.errors import InputError
from poolstream.agents.rules.models.layout import layout_of
from poolstream.agents.rules.models.preparation import Standardise
from poolstream.agents.rules.models.scales import TargetScale
from poolstream.agents.rules.models.space import Placed, Space, sample, split, stacked
from poolstream.agents.rules.models.threads import one_thread

_SUBSETS = np.array(list(product([0, 1], repeat=3))[1:])
_BLENDS = _SUBSETS / _SUBSETS.sum(axis=1, keepdims=True)
"""The candidates for the three kernels' shares: each alone, each pair, and all."""

_CONSTANT = 0.1
"""The prior variance of the intercept."""

_JUDGES = 300
"""At most so many labels choose the blend, since that costs the cube of their number."""

_SHARPNESSES = np.geomspace(0.1, 60, 36)
"""The candidates for what scores are multiplied by before their softmax."""

_NUMBERS: dict[str, Any] = {"accept_sparse": "csr", "dtype": float}


class _Blend(BaseEstimator):  # type: ignore[misc]
    """What the classifier and the regressor share: fitting a matrix of targets."""

    studies_unlabelled = True
    """Tells `Learner` to give it a `Space`."""

    _noises: tuple[float, ...]
    """The candidates for the variance of the labels' noise."""

    _most_centres: int
    """Predictions are built on at most so many labelled rows, and fitted to all of them."""

    _encoder: Any = None

    def __init__(self, blend: Sequence[float] | None = None, noise: float | None = None):
        self.blend = blend
        self.noise = noise

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, unlabelled: Any = None) -> Self:
        """Learn from the labelled rows `X`, and from more rows of the same kind if there are any.

        Numbers are taken in one unit, as the entries of a vector are. Strings, dicts, and data
        frames that hold more than numbers go through `Standardise` first.
        """
        self._encoder = None
        if _has_words(X):
            studied = as_array([*as_array(X), *as_array([] if unlabelled is None else unlabelled)])
            self._layout = layout_of(studied)
            self._encoder = Standardise()(studied)
        rows, y = validate_data(self, self._encoded(X), y, **_NUMBERS)
        if isinstance(self, ClassifierMixin):
            check_classification_targets(y)
        studied = rows
        if unlabelled is not None:
            more = validate_data(self, self._encoded(unlabelled), reset=False, **_NUMBERS)
            studied = stacked(rows, more)
        return self.fit_in(Space(studied), rows, y)

    @one_thread()
    def fit_in(self, space: Space, rows: Any, y: Array) -> Self:
        """Fit to a matrix of finite numbers, in a space that is learned already."""
        self.space_ = space
        self.n_features_in_ = rows.shape[1]
        self._learn(space.place(rows), y)
        return self

    @one_thread()
    def scores(self, points: Any) -> Array:
        """The posterior mean of each target, at points of `space_`."""
        return np.vstack([self._kernel(block) @ self.dual_coef_ for block in split(points)])

    def _learn(self, points: Any, y: Array) -> None:
        raise NotImplementedError

    def _encoded(self, X: Any) -> Any:
        return X if self._encoder is None else self._encoder(self._layout.read(X))

    def _placed(self, X: Any) -> Any:
        if isinstance(X, Placed):
            return X.points
        check_is_fitted(self)
        rows = validate_data(self, self._encoded(X), reset=False, **_NUMBERS)
        return self.space_.place(rows)

    def _kernel(self, points: Any) -> Array:
        """The blended kernel, from each point to each centre."""
        linear, rbf, graph = self.space_.kernels(points, self.centres_)
        shares = self.blend_
        return np.asarray(shares[0] * linear + shares[1] * rbf + shares[2] * graph + _CONSTANT)

    def _candidates(self) -> tuple[Array, Array]:
        """Every pair of a blend and a noise that the settings leave open."""
        blends = _BLENDS if self.blend is None else np.array([self.blend], float)
        noises = np.array(self._noises if self.noise is None else [self.noise], float)
        if blends.shape[1:] != (3,) or blends.min() < 0 or not abs(blends[0].sum() - 1) < 1e-5:
            raise InputError(f"blend must be three shares that sum to 1, not {self.blend!r}")
        if not 0 < noises[0] < np.inf:
            raise InputError(f"noise must be a number above 0, not {self.noise!r}")
        return np.repeat(blends, len(noises), axis=0), np.tile(noises, len(blends))

    def _choose_blend(self, points: Any, targets: Array) -> None:
        """Average the candidates, weighted by how well each predicts labels that it leaves out."""
        count = len(targets)
        blends, noises = self._candidates()
        covariances = np.tensordot(blends, self.space_.kernels(points, points), axes=1)
        covariances += _CONSTANT
        covariances[:, range(count), range(count)] += noises[:, None]
        errors = np.array([_left_out_error(covariance, targets) for covariance in covariances])
        # Half the exponent of a Gaussian likelihood, as the residuals are not independent.
        weights = softmax(-count / 4 * np.log(errors + 1e-12))
        self.blend_ = weights @ blends
        self.noise_ = weights @ noises

    def _solve(self, points: Any, targets: Array) -> tuple[Array, Array, Array]:
        """Fit, as ridge regression on features whose products are the kernel (Nyström's method).

        Returns:
            The judges' offsets, their residuals when each is left out, and their leverages.
        """
        judges = sample(len(targets), _JUDGES)
        self._choose_blend(points[judges], targets[judges])
        centres = sample(len(targets), self._most_centres)
        self.centres_ = points[centres]
        kernel = np.vstack([self._kernel(block) for block in split(points)])
        identity = np.eye(len(centres))
        whiten = _inverse_root(kernel[centres] + 1e-6 * identity)
        features = kernel @ whiten.T
        root = _inverse_root(features.T @ features + self.noise_ * identity)
        coefficients = root.T @ (root @ (features.T @ targets))
        self.dual_coef_ = whiten.T @ coefficients
        if isinstance(self, RegressorMixin):
            self._explained = whiten.T @ (identity - self.noise_ * root.T @ root) @ whiten
        leverages = np.square(features[judges] @ root.T).sum(axis=1)
        residuals = targets[judges] - features[judges] @ coefficients
        return judges, residuals / (1 - leverages[:, None]), leverages


class KernelBlend(ClassifierMixin, _Blend):  # type: ignore[misc]
    """A classifier that also learns from unlabelled rows. Equal input gives equal fits.

    It is a Gaussian process on one-hot labels. Its kernel blends a linear one, an RBF one, and one
    that follows the graph of the rows' nearest neighbours. Its probabilities are calibrated on its
    predictions for labels that it leaves out.

    Args:
        blend: The shares of the linear, RBF and graph kernels. By default the labels choose them,
            and `blend_` has their choice.
        noise: The variance of a label's noise, where the kernel's is about 1. Likewise.

    >>> crowd = [[0.0], [0.1], [0.2], [5.0], [5.1], [5.2]]
    >>> model = KernelBlend().fit([[0.3], [4.9]], ["low", "high"], unlabelled=crowd)
    >>> model.predict([[0.0], [5.2]]).tolist()
    ['low', 'high']
    """

    _noises = (0.03, 0.2)
    _most_centres = 1000

    def predict(self, X: Any) -> Array:
        """The likeliest class of each row."""
        scores = self.scores(self._placed(X))
        return np.asarray(self.classes_[scores.round(9).argmax(axis=1)])

    def predict_proba(self, X: Any) -> Array:
        """A row for each of `X`, and a column for each of `classes_`."""
        scores = self.scores(self._placed(X))
        return np.asarray(softmax(self.sharpness_ * scores.round(9), axis=1))

    def scores(self, points: Any) -> Array:
        """For each point and class, about 1 if it is of that class and about 0 if not."""
        return np.asarray(super().scores(points) + self._shares)

    def _learn(self, points: Any, y: Array) -> None:
        self.classes_, codes = np.unique(y, return_inverse=True)
        one_hot = np.eye(len(self.classes_))[codes]
        self._shares = one_hot.mean(axis=0)
        judges, residuals, _ = self._solve(points, one_hot - self._shares)
        # The log likelihood of each sharpness. scipy's softmax is slow along a few classes.
        left_out = (one_hot[judges] - residuals).T
        left_out -= left_out.max(axis=0)
        of_truth = left_out[codes[judges], range(len(judges))].sum()
        totals = np.exp(left_out[:, :, None] * _SHARPNESSES).sum(axis=0)
        weights = softmax(of_truth * _SHARPNESSES - np.log(totals).sum(axis=0))
        self.sharpness_ = np.exp(weights @ np.log(_SHARPNESSES))


class KernelBlendRegressor(RegressorMixin, _Blend):  # type: ignore[misc]
    """`KernelBlend` for a quantity. It fits alike whatever the quantity's unit and origin."""

    scales_target = True
    """Tells `Learner` that no finite label is too large."""

    _noises = (0.003, 0.03, 0.2, 1.0)
    _most_centres = 500

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The predictions, and with `return_std` the standard deviations of their errors too."""
        points = self._placed(X)
        means = self._scale.values(self.scores(points)[:, 0])
        if not return_std:
            return means
        return means, self._scale.spreads(self.spreads(points))

    @one_thread()
    def spreads(self, points: Any) -> Array:
        """The standard deviation of the error at each point, as a share of the labels' own."""
        variances = self.blend_ @ self.space_.own_kernels(points) + _CONSTANT
        kernels = map(self._kernel, split(points))
        variances -= np.concatenate([(k @ self._explained * k).sum(axis=1) for k in kernels])
        return np.asarray(np.sqrt(self._amplitude * (np.maximum(variances, 0) + self.noise_)))

    def _learn(self, points: Any, y: Array) -> None:
        y = np.asarray(y, float)
        self._scale = TargetScale(y)
        targets = self._scale.scores(y[:, None])
        _, residuals, leverages = self._solve(points, targets)
        self._amplitude = np.mean(np.square(residuals[:, 0]) * (1 - leverages)) / self.noise_


def _has_words(X: Any) -> bool:
    if hasattr(X, "select_dtypes"):
        return bool(X.select_dtypes(exclude=["number", "bool"]).shape[1])
    is_sequence = isinstance(X, list | tuple) or len(getattr(X, "shape", ())) == 1
    return is_sequence and isinstance(next(iter(X), None), str | Mapping)


def _inverse_root(matrix: Array) -> Array:
    """R, such that R.T @ R is the inverse of a positive definite matrix."""
    factor, has_failed = lapack.dpotrf(matrix.T, lower=True)  # Transposed, it is in LAPACK's order.
    if has_failed:
        raise np.linalg.LinAlgError("the kernel is singular; give the blend more noise")
    inverse, _ = lapack.dtrtri(factor, lower=True, overwrite_c=True)
    return np.asarray(inverse)


def _left_out_error(covariance: Array, targets: Array) -> float:
    """A Gaussian process's summed squared error, when each target is left out in turn."""
    root = _inverse_root(covariance)
    residuals = root.T @ (root @ targets) / np.einsum("ij,ij->j", root, root)[:, None]
    return float(np.vdot(residuals, residuals))
