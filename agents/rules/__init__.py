"""Ready-made rules, and adapters for other libraries. Each imports its library when it is used."""

from poolstream.agents.rules import stored as stored
from poolstream.agents.rules.adapters.river import RiverRule, river_table
from poolstream.agents.rules.adapters.skactiveml import skactiveml_rule
from poolstream.agents.rules.cover import Cover
from poolstream.agents.rules.models.embedding import Embedder
from poolstream.agents.rules.models.learner import Learner
from poolstream.agents.rules.models.preparation import Standardise
from poolstream.agents.rules.probe import probe
from poolstream.agents.rules.spread import Spread
from poolstream.agents.rules.uncertainty import ScoreFunction, Uncertainty
from poolstream.agents.rules.version_space import VersionSpace

RULES = {
    "margin": "uncertainty:Uncertainty",
    "least-confident": "uncertainty:Uncertainty",
    "entropy": "uncertainty:Uncertainty",
    "spread": "spread:Spread",
    "cover": "cover:Cover",
}
"""The rules that `--rule` knows, and where to find a `make(learner, name)` for each."""

__all__ = [
    "Cover",
    "Embedder",
    "Learner",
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
