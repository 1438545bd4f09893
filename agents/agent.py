"""What all agents have in common."""

import enum
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, NamedTuple, Self, cast

import numpy as np

from poolstream.agents import theory
from poolstream.agents.elements import Array, Elements, Pair, as_array, value_keys
from poolstream.agents.errors import Hopeless, InputError, require_count
from poolstream.agents.protocol import Notes, Observe, Step, Steps
from poolstream.agents.rule import BlackBox, ColdStart, Rule, Utility, UtilityRule
from poolstream.agents.scoring.copies import Copies
from poolstream.agents.scoring.history import bought_before, continued

_CAP_FACTOR = 1000
"""The default element cap, in multiples of the mean cost."""


class Setting(enum.Enum):
    """What an agent has: a stored pool, a stream, or a stream and a view of what is coming."""

    POOL = "pool"
    STREAM = "stream"
    PRECOGNITIVE = "precognitive"

    @classmethod
    def named(cls, name: object) -> "Setting":
        """A setting, from itself or from its name."""
        try:
            return cls(name)
        except ValueError:
            raise InputError(f"setting is pool, stream or precognitive, not {name!r}") from None


class Role(enum.StrEnum):
    """What an agent stands for in a comparison."""

    REFERENCE = "reference"
    """The rule itself, on a stored pool."""
    EMULATOR = "emulator"
    """Aims at the rule's law on a stream."""
    RIVAL = "rival"
    """Uses the rule's scores in some simpler way."""
    RANDOM = "random"
    OTHER = "other"


class Guarantee(enum.StrEnum):
    """On which i.i.d. streams an agent's output has the pool rule's law."""

    EXACT = "exact"
    UNLESS_REPEATS = "exact unless elements repeat"
    NONE = "not exact"


class Round(NamedTuple):
    """Some `picks` that are made with one score, for which the rule sees the first `labels`."""

    picks: int
    labels: int


class Cost(NamedTuple):
    """The theory's mean elements observed and selections made, on an i.i.d. stream."""

    observed: float
    selected: float
    kind: Literal["exactly", "about", "at most"] = "exactly"


@dataclass(frozen=True)
class Agent:
    """A frozen specification of an algorithm. Subclasses write `start`, a generator of requests.

    Args:
        rule: What would pick from a pool.
        pool_size: The elements in that pool, m.
        budget: The picks to make, q.
        reference: Unlabelled elements to observe before the pool, for the rule to study. By
            default as many as the rule wants.
    """

    rule: Rule
    pool_size: int
    budget: int
    reference: int | None = field(default=None, kw_only=True)

    hopeless: ClassVar[float] = 1e10
    """A run whose predicted elements exceed this is refused, unless it is given a cap."""

    uses_hold: ClassVar[bool] = False
    """Whether it selects elements that are still held, on a stream with a hold."""

    waits_for_labels: ClassVar[bool] = True
    """Whether a selection may have to wait for the labels of earlier ones."""

    is_held_to_budget: ClassVar[bool] = True
    """Whether its run ends when it asks for a pick beyond its budget."""

    # These have no annotation, so they are fields only of the agents that declare them.
    lag = 1
    batch = 1
    reach = cast(int | None, None)

    def __init_subclass__(cls) -> None:
        if isinstance(vars(cls).get("setting"), str):
            cls.setting = Setting.named(cls.setting)  # type: ignore[assignment, method-assign]

    def __post_init__(self) -> None:
        if not isinstance(self.rule, Utility | BlackBox):
            raise InputError(f"{self.name} needs a UtilityRule or BlackBoxRule, not {self.rule!r}")
        sizes = f"(pool_size={self.pool_size}, budget={self.budget})"
        require_count(f"pool_size {sizes}", self.pool_size)
        require_count(f"budget {sizes}", self.budget)
        if self.budget > self.pool_size:
            raise InputError(f"budget {self.budget} is more than pool_size {self.pool_size}")
        if self.reference is not None:
            require_count("reference", self.reference, least=0)
        if self.reference and self.rule.reference is None:
            raise InputError(f"the rule {self.rule.name!r} has no use for a reference sample")

    def start(self, rng: np.random.Generator) -> Steps:
        """The algorithm. All of its randomness comes from `rng`."""
        raise NotImplementedError

    def resume(self, state: dict[str, Any]) -> Steps:
        """The algorithm from a `Checkpoint` on, for an agent that yields those."""
        raise NotImplementedError

    def after(self, earlier: Sequence[Pair]) -> Self:
        """This agent, starting from some earlier picks."""
        return replace(self, rule=continued(self.rule, earlier))

    def going_on(self, offers: int) -> Self:
        """This agent, making up for declines with up to so many offers in all, if it is able to."""
        return self

    @property
    def name(self) -> str:
        """What commands, traces and reports call it."""
        return type(self).__name__.lower()

    @property
    def setting(self) -> Setting:
        """Which elements it may see and select."""
        return Setting.STREAM

    @property
    def role(self) -> Role:
        """What it stands for in a comparison."""
        return Role.EMULATOR if self.exact else Role.OTHER

    @property
    def exact(self) -> bool:
        """Whether the output has the pool rule's law on every i.i.d. stream."""
        return False

    @property
    def guarantee(self) -> Guarantee:
        """On which streams the output has the pool rule's law."""
        return Guarantee.EXACT if self.exact else Guarantee.NONE

    @property
    def keeps_order(self) -> bool:
        """Whether it selects in the pool's order, and so can be stopped after any pick."""
        return isinstance(self.rule, Utility)

    @property
    def needs_sample(self) -> bool:
        """Whether it must be given the stream's distribution, which only a simulation can do."""
        return False

    @property
    def meets_horizon(self) -> bool:
        """Whether it spreads its picks up to any end that the run has, and waits for no label."""
        return False

    @property
    def has_wait_law(self) -> bool:
        """Whether its waits have the law of `theory.swap_chances`."""
        return False

    @property
    def has_loose_bound(self) -> bool:
        """Whether `cost` is so far above most rules' real cost that only a run can tell."""
        return False

    @property
    def relaxes(self) -> bool:
        """Whether it lowers its demands after a long wait."""
        return False

    def with_default_patience(self) -> Self:
        """The agent that a live run uses unless it is told to wait for ever."""
        return self

    @property
    def skips_copies(self) -> bool:
        """Whether it keeps a copy of an earlier pick only when new elements have run out."""
        baseline = self.role in (Role.RANDOM, Role.RIVAL)
        return baseline or (self.role is not Role.OTHER and self.rule.skips_copies)

    def cost(self) -> Cost | None:
        """What the theory predicts, if anything."""
        return None

    def cost_with_hold(self, held: float) -> Cost | None:
        """The same, on a stream whose hold spans so many elements."""
        return self.cost()

    def seconds(
        self, rate: float, label_time: float, annotators: int, hold: float = 0
    ) -> theory.Bounds | None:
        """Limits on a run's mean time under Poisson arrivals, if the theory gives any."""
        return None

    @property
    def reference_size(self) -> int:
        """How many elements it observes for the rule to study, before anything else."""
        if self.role is Role.RANDOM:
            return 0
        if self.reference is None:
            return self.rule.default_reference(self.pool_size, self.budget)
        return self.reference

    def observe_reference(self) -> Step[Array | None]:
        """An algorithm's first step: observe the reference sample, if it takes one."""
        if not self.reference_size:
            return None
        sample: Elements = yield Observe(self.reference_size, purpose="reference")
        return sample.xs

    def rounds(self) -> Iterator[Round]:
        """Each time that the rule is asked for scores."""
        return (Round(1, labels) for labels in range(self.budget))

    def cold_starts(self, output: Sequence[Pair]) -> list[ColdStart]:
        """An entry for each pick of an output that the rule made at random, having no model."""
        if self.role in (Role.RANDOM, Role.OTHER) or isinstance(self.rule, UtilityRule):
            return []
        labels_seen = []
        for picks, labels in self.rounds():
            labels_seen += [labels] * picks
        found = (self.rule.cold_start(output[:labels]) for labels in labels_seen[: len(output)])
        return [cold for cold in found if cold is not None]

    def remarks(self, output: Sequence[Pair]) -> list[str]:
        """What the user should know of an output."""
        complaints = [cold.complaint for cold in self.cold_starts(output) if cold.complaint]
        lines = []
        if complaints:
            lines.append(f"{Notes.NO_MODEL}: {complaints[0]}")
        if self.skips_copies:
            bought = bought_before(self.rule)
            picks = as_array([x for x, _ in output])
            if len(Copies(picks[bought.new(value_keys(picks))])) < len(picks):
                lines.append(Notes.COPIED)
        return lines

    def elements_left(self, kept: int, observed: int, waited: int) -> float | None:
        """Mean elements still to observe, `waited` elements into the current request."""
        cost = self.cost()
        if cost is None or cost.kind == "at most":
            return None
        return cost.observed * (1 - kept / self.budget)

    def default_cap(self) -> int:
        """The elements after which a run ends unfinished. A hopeless run is refused here."""
        cost = self.cost()
        if cost is None or self.has_loose_bound:
            return max(10**6, _CAP_FACTOR * self.pool_size * (self.budget + 1))
        if cost.observed > self.hopeless:
            raise Hopeless(
                f"{self.name} with pool_size={self.pool_size} and budget={self.budget} needs about"
                f" {cost.observed:.0e} elements. Use swap with a pool that fits{Hopeless.remedy}"
            )
        return int(_CAP_FACTOR * cost.observed)

    def utility(self, feature: str = "") -> Utility:
        """The rule, which this agent or one of its features needs to be a utility."""
        if not isinstance(self.rule, Utility):
            raise InputError(
                f"{self.name}{feature} needs a utility rule, and {self.rule.name!r} is a black box."
                " Swap runs black boxes, one pick at a time"
            )
        return self.rule


@dataclass(frozen=True)
class LaggingAgent(Agent):
    """An agent that can pick while labels are out.

    Args:
        lag: A pick does not wait for the labels of the lag - 1 picks before it.
    """

    lag: int = field(default=1, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("lag", self.lag)

    @property
    def round_size(self) -> int:
        """The picks that share one score. A rule that reads pending picks is asked for each."""
        return 1 if self.rule.reads_pending else self.batch

    def rounds(self) -> Iterator[Round]:
        for done in range(0, self.budget, self.round_size):
            picks = min(self.round_size, self.budget - done)
            before_batch = done - done % self.batch
            yield Round(picks, labels=max(before_batch - self.lag + 1, 0))

    def seconds(
        self, rate: float, label_time: float, annotators: int, hold: float = 0
    ) -> theory.Bounds | None:
        cost = self.cost_with_hold(rate * hold)
        if cost is None or cost.kind == "about":
            return None
        first = self.reference_size + self.pool_size
        least = first if cost.kind == "at most" else cost.observed
        elements = theory.Bounds(least, cost.observed)
        out = self.lag + self.batch - 1
        return theory.run_seconds(elements, first, rate, self.budget, label_time, out, annotators)


@dataclass(frozen=True)
class BatchAgent(LaggingAgent):
    """An agent that can keep one model for some picks, whose labels are out together.

    Args:
        batch: The picks between refits. They share one score, unless the rule reads pending picks.
    """

    batch: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("batch", self.batch)
        if self.lag > 1:
            self.utility(" with lag")
        if self.batch > 1:
            self.utility(" with batches")

    @property
    def distinct_batches(self) -> bool:
        """Whether a batch takes the best distinct values, rather than the best elements."""
        return self.round_size > 1 and self.rule.skips_copies
