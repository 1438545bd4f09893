"""What a pool algorithm is: a utility that scores each element alone, or any function of a pool."""

import copy
import enum
import inspect
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Final, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from poolstream.agents.elements import Array, Pair, as_array
from poolstream.agents.errors import InputError


class Stop(enum.Enum):
    """The type of `STOP`."""

    STOP = "stop"


STOP: Final = Stop.STOP
"""Returned by `fit` or `choose` to end a run before its budget is spent."""

Score = Callable[[Array], ArrayLike]
Picked = list[tuple[int, Any]]


REFERENCE = 300
"""The size of a reference sample, for rules that want one."""

SMALL_SHARE = 0.1
"""A `reference_share` that adds about a tenth to the elements that an exact agent reads."""

UNLABELLED = 2000
"""How many unlabelled elements a final model is given to study."""


class Knowledge(NamedTuple):
    """All that a utility may base one round's scores on.

    Args:
        history: The (x, y) of the picks whose labels it may see, oldest first.
        seed: Fixed for a run.
        pending: The elements of the later picks.
        reference: Unlabelled elements that were observed before the pool, if any were.
    """

    history: list[Pair]
    seed: int
    pending: Sequence[Any] = ()
    reference: Array | None = None


@dataclass(frozen=True)
class ColdStart:
    """No model could be fitted. `complaint` is the model's own, if a fit was tried."""

    complaint: str | None = None


class TableScore:
    """A score function that keeps what it has worked out for a table, from round to round."""

    def keeps(self, catalogue: Array) -> bool:
        """Whether it does so for this table. If not, it is asked `of_part` of each block."""
        raise NotImplementedError

    def of_part(self, xs: Array, offsets: Array) -> Array:
        """A score for some of a block's elements. Every round is given the same array."""
        raise NotImplementedError

    def of_rows(self, catalogue: Array, rows: Array) -> Array:
        """A score for each of these rows of the table."""
        raise NotImplementedError

    def keys(self, catalogue: Array) -> list[Hashable]:
        """The `value_keys` of all the table's rows."""
        raise NotImplementedError


class _Rule:
    """What both kinds of rule tell agents and drivers about themselves."""

    skips_copies: bool = False
    """Whether an element equal to an earlier pick, or to one in `known`, ranks below all others.

    Agents do this for a utility. A black box that says so must do it itself.
    """

    known: Sequence[Pair] = ()
    """The (x, y) that the rule starts from."""

    reads_pending: bool = False
    """Whether its scores use the pending picks. It is then rescored after every pick."""

    reference: int | None = None
    """The size of reference sample that it wants by default; None if it can use none."""

    reference_share: float = math.inf
    """By default a job's reference is at most this share of its pool size times its budget."""

    def default_reference(self, pool_size: int, budget: int) -> int:
        """How many elements to observe for the reference sample of a job of this size."""
        return int(min(self.reference or 0, self.reference_share * pool_size * budget))

    @property
    def name(self) -> str:
        """What messages and reports call it."""
        return type(self).__name__

    def cold_start(self, history: Sequence[Pair]) -> ColdStart | None:
        """Why the rule had no model after a history that it was trained on; None if it had one."""
        return None

    def vet_elements(self, xs: Array) -> None:
        """Raise for elements that a later round could not score. `Live` asks on each offer."""

    def vet_response(self, y: Any, earlier: list[Any]) -> None:
        """Raise for a response that no later fit could take. `Live` asks before it records one."""

    def label_limits(self) -> dict[str, Any]:
        """What `vet_response` takes, as plain data, to check a journal without the rule."""
        return {}


class Utility(_Rule):
    """A rule that scores each element alone and picks the best.

    `jitter` is how far, relatively, two calls may disagree on one element's score. Elements that
    close to a threshold are looked up by value, so that equal elements always tie.
    """

    jitter: float = 1e-5

    reads_only: bool = False
    """Whether its scores leave their argument as it is. They then get a block's `values`.

    An exact agent shows one block to the scores of every earlier round. Those can tell by the
    array's identity, and work out once what the rounds have in common.
    """

    def train(self, history: list[Pair], seed: int) -> Score | Stop:
        """This round's score. It must never change once returned; `seed` is fixed for a run."""
        raise NotImplementedError

    def train_on(self, knowledge: Knowledge) -> Score | Stop:
        """What agents call. Write this in place of `train` to use pending picks or a reference."""
        return self.train(knowledge.history, knowledge.seed)

    def with_reference(self, stored: Any) -> Self:
        """A copy of the rule that studies these unlabelled elements, so agents observe none.

        If an agent is told to observe a reference sample anyway, the rule studies both.
        """
        if self.reference is None:
            raise InputError(f"the rule {self.name!r} has no use for a reference sample")
        if not len(stored):
            raise InputError("the stored reference has no elements")
        rule = copy.copy(self)
        vars(rule).update(reference=0, train_on=partial(_train_with, self, as_array(stored).copy()))
        return rule


def _train_with(rule: Utility, stored: Array, knowledge: Knowledge) -> Score | Stop:
    if knowledge.reference is not None:
        stored = as_array([*stored, *knowledge.reference])
    return rule.train_on(knowledge._replace(reference=stored))


class BlackBox(_Rule):
    """A rule that may look at the whole pool."""

    def pick(self, pool: Array, picked: Picked, rng: np.random.Generator) -> int | Stop:
        """The next slot. All randomness must come from `rng`, since agents rerun the rule."""
        raise NotImplementedError


Rule = Utility | BlackBox


@dataclass(frozen=True)
class UtilityRule(Utility):
    """A utility from a function.

    Args:
        fit: From the (x, y) picked so far, oldest first, to a function that scores an array of
            elements. Higher is better. If it also requires `pending` or `reference`, it gets an
            array of the picks whose labels it cannot see yet, or of the reference sample.
        skips_copies: Rank elements equal to an earlier pick below all others.
    """

    fit: Callable[..., Score | Stop]
    skips_copies: bool = False

    def __post_init__(self) -> None:
        _require_function("UtilityRule", self.fit)
        wanted = required_parameters(self.fit)[1:]
        object.__setattr__(self, "reads_pending", "pending" in wanted)
        object.__setattr__(self, "reference", REFERENCE if "reference" in wanted else None)

    @property
    def name(self) -> str:
        return _name_of(self.fit)

    def train(self, history: list[Pair], seed: int) -> Score | Stop:
        return self.train_on(Knowledge(history, seed))

    def train_on(self, knowledge: Knowledge) -> Score | Stop:
        more = {}
        if self.reads_pending:
            more["pending"] = as_array(knowledge.pending)
        if self.reference is not None:
            more["reference"] = np.empty(0)
            if knowledge.reference is not None:
                more["reference"] = knowledge.reference.copy()
        return self.fit(knowledge.history, **more)


@dataclass(frozen=True)
class BlackBoxRule(BlackBox):
    """Any pool algorithm, from `choose(pool, picked, rng) -> slot`; `picked` lists (slot, y)."""

    choose: Callable[[Array, Picked, np.random.Generator], int | Stop]

    def __post_init__(self) -> None:
        _require_function("BlackBoxRule", self.choose)

    @property
    def name(self) -> str:
        return _name_of(self.choose)

    def pick(self, pool: Array, picked: Picked, rng: np.random.Generator) -> int | Stop:
        return self.choose(pool, picked, rng)


def required_parameters(function: Callable[..., Any]) -> list[str]:
    """The names of a function's parameters that have no default."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # Some built-in functions do not say.
        return []
    optional = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    return [p.name for p in parameters if p.default is p.empty and p.kind not in optional]


def _name_of(function: object) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def _require_function(kind: str, function: object) -> None:
    if not callable(function):
        raise InputError(f"{kind} takes a function, not {type(function).__name__}")
