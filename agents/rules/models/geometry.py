"""What a blend learns once from unlabelled elements, and then uses for many fits."""

from typing import Any

import numpy as np

from poolstream.agents.elements import Array, SparseRow, identities
from poolstream.agents.errors import InputError
from poolstream.agents.rules.models.features import Flattened, Prepare, as_given
from poolstream.agents.rules.models.layout import layout_of
from poolstream.agents.rules.models.preparation import Standardise
from poolstream.agents.rules.models.space import Space


class Geometry:
    """The preparation, the layout and the `Space` of some elements.

    Elements that are not numbers get `Standardise`, unless they are given another preparation.
    """

    def __init__(self, xs: Array, prepare: Prepare):
        if prepare is as_given and not are_numbers(xs):
            prepare = Standardise()
        self.key = identities(xs[None])  # One key for them all.
        self.layout = layout_of(xs)
        self.transform = Flattened(prepare(xs))
        self.space = Space(self.rows(xs))

    def rows(self, xs: Array) -> Any:
        """The elements as a matrix of finite numbers."""
        rows = self.transform(xs)
        is_sparse = hasattr(rows, "tocsr")
        rows = rows.tocsr() if is_sparse else np.asarray(rows, float)
        if not np.isfinite(rows.data if is_sparse else rows).all():
            raise InputError("an element has a missing or infinite value; Standardise fills those")
        return rows

    def place(self, xs: Array) -> Any:
        """The elements as points of the space."""
        return self.space.place(self.rows(xs))


def are_numbers(xs: Array) -> bool:
    """Whether elements are numbers, or dense or sparse arrays of them."""
    return xs.dtype.kind in "biuf" or isinstance(xs[0], SparseRow)
