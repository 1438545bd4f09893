"""Ready-made rules, and adapters for other libraries. Each imports its library when it is used."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from poolstream.agents.rule import Utility
from poolstream.agents.rules import stored as stored
from poolstream.agents.rules.adapters.river import RiverRule, river_table
from poolstream.agents.rules.adapters.skactiveml import skactiveml_rule
from poolstream.agents.rules.cover import Cover
from poolstream.agents.rules.models.embedding import Embedder
from poolstream.agents.rules.models.learner import Learner
from poolstream.agents.rules.models.preparation import Standardise
from poolstream.agents.rules.positive import Positive
from poolstream.agents.rules.probe import probe
from poolstream.agents.rules.spread import Spread
from poolstream.agents.rules.uncertainty import MEASURES, ScoreFunction, Uncertainty
from poolstream.agents.rules.version_space import VersionSpace

if TYPE_CHECKING:
    from poolstream.agents.rules.models.blend import KernelBlend, KernelBlendRegressor

RULES: dict[str, Callable[[Learner, Any], Utility]] = {
    **dict.fromkeys(MEASURES, Uncertainty),
    "spread": Spread,
    "cover": Cover,
    "positive": Positive,
}
"""The rules that `--rule` knows. Each is made from a learner and its name, or its class to find."""

__all__ = [
    "Cover",
    "Embedder",
    "KernelBlend",
    "KernelBlendRegressor",
    "Learner",
    "Positive",
    "RiverRule",
    "ScoreFunction",
    "Spread",
    "Standardise",
    "Uncertainty",
    "VersionSpace",
    "probe",
    "river_table",
    "skactiveml_rule",
]


def __getattr__(name: str) -> Any:
    """The blends are imported on demand, since they bring in scikit-learn."""
    if name not in ("KernelBlend", "KernelBlendRegressor"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from poolstream.agents.rules.models import blend

    return getattr(blend, name)
