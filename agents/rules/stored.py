"""Loading the models that ca87eb6 exported.

Those are pickles, which name modules and classes that have since moved. This module stands in for
each of the modules. The classes that it names directly must keep the attributes that they had.
"""

import sys
from typing import Any

from poolstream.agents.elements import Array, as_matrix
from poolstream.agents.rules.adapters import river
from poolstream.agents.rules.models import embedding, features, fields, fitted, preparation, scales
from poolstream.agents.rules.models.layout import Layout, NumberLayout, RecordLayout, TextLayout


class _WithoutLayout:
    """A fitted model that was stored without the layout of its elements."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, layout=_implied_layout(state.get("transform")))
        kind: Any = fitted.Fitted if "transform" in state else river.FittedRiver
        self.__class__ = kind


class _WholeSparseScale:
    """Multiplies sparse rows by one number."""

    _scale: float

    def __call__(self, xs: Array) -> Any:
        return as_matrix(xs) * self._scale


def _implied_layout(transform: Any) -> Layout:
    """The layout of a model's elements, as far as its transform shows it."""
    while isinstance(transform, Dense | Flattened):
        transform = transform.transform
    if not isinstance(transform, _Encoder):
        columns = getattr(transform, "keywords", {}).get("columns")
        if columns is None:
            return Layout()
        return RecordLayout(dict.fromkeys(columns), takes_arrays=True)
    found = transform._fields
    if isinstance(found, _LoneText):
        return TextLayout()
    if isinstance(found, _Columns):
        singles = len(transform._numeric) + len(found.categorical) + len(found._words)
        return NumberLayout(singles + sum(map(len, found._vectors)))
    kinds: dict[Any, str | None] = dict.fromkeys(found._scalars, "number")
    kinds |= {found._scalars[place]: None for place in found.categorical}
    kinds |= dict.fromkeys(found._texts, "string")
    kinds |= dict.fromkeys(found._widths, "vector")
    return RecordLayout(kinds)


Fitted = FittedRiver = _WithoutLayout
Dense = features.Dense
Flattened = features.Flattened
model_input = features.model_input
Embedder = embedding.Embedder
_Encoder = preparation.Encoder
_LoneText = fields.LoneText
_Columns = fields.MatrixFields
_Records = fields.RecordFields
_Scale = scales.Scale
_SparseScale = _WholeSparseScale
_Words = scales.TextScale

for _name in ("embedding", "features", "fitted", "river", "standardise"):
    sys.modules[f"{__package__}.{_name}"] = sys.modules[__name__]
