"""What a scenario provides. Agents, studies, verdicts and reports are the same for all of them."""

import hashlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import Field, dataclass, make_dataclass
from operator import attrgetter
from typing import Any, ClassVar, NamedTuple, Self

from poolstream.agents import Agent, InputError
from poolstream.agents.elements import Pair
from poolstream.agents.rule import Rule
from poolstream.scenarios.options import Options
from poolstream.scenarios.settings import Settings, arrivals_at
from poolstream.sim import Feed, LabelNoise, Oracle, Run, Staff, Words, World
from poolstream.sim.lookahead import Forecast
from poolstream.sim.oracle.actor import Desk
from poolstream.sim.oracle.staff import Respond
from poolstream.sim.source.actor import Source
from poolstream.sim.source.streams import Stream
from poolstream.sim.study.summary import Metric

__all__ = ["Actors", "Metric", "Scenario", "Trial", "digest"]

Outcome = Callable[[list[Pair]], float]

_ARGUMENTS = {"label_cost": "price", "label_spread": "spread", "label_loss": "loss"}
"""The settings that `Oracle` and `Staff` have other names for."""

_OF_ORACLE = (
    *("annotators", "staff", "label_time", "hourly_wage", "decline", "max_wait", "expiry"),
    *_ARGUMENTS,
)


@dataclass(frozen=True)
class Trial:
    """One replication's world, shared by all its agents.

    Args:
        rule: What would pick from a pool.
        stream: The elements, which arrive as the settings say.
        outcome: Judges an output, a list of (x, y). Give a function that returns a number, one
            that returns numbers by name, or functions by name.
        respond: `respond(x, y, rng)` turns the stream's response into the one that is bought.
        feeds: Streams with arrivals of their own, in place of `stream`.
        rows: The size of the table behind the stream, if there is one.
        classes: All responses, if staff may have `label_noise`.
        start: The clock's time when it begins, in seconds from midnight on a Monday.
        control: The same world with an i.i.d. stream, to show what drift did.
        forecast: Makes what precognitive agents foresee differ from what comes; see `Foresight`.
    """

    rule: Rule
    stream: Stream
    outcome: (
        Outcome | Callable[[list[Pair]], Mapping[str, float]] | Mapping[str, Outcome] | None
    ) = None
    respond: Respond | None = None
    feeds: Sequence[Feed] = ()
    rows: int | None = None
    control: "Trial | None" = None
    classes: Sequence[Any] = ()
    start: float = 0.0
    forecast: Forecast | None = None


class Actors(NamedTuple):
    """What a study's agents are connected to.

    Args:
        source: From `world.source`.
        oracle: From `world.oracle`; or several, which a selection passes in turn.
        measure: From an agent's `Run` to more outcomes by name, once the world has run.
    """

    source: Source
    oracle: Desk | Sequence[Desk]
    measure: Callable[[Run], Mapping[str, float]] | None = None

    @property
    def desks(self) -> Sequence[Desk]:
        """The oracles, in the order in which a selection passes them."""
        return self.oracle if isinstance(self.oracle, Sequence) else [self.oracle]


class Scenario:
    """Subclasses write `trial`. One with data also writes `load`, and sets `reads`.

    One with actors of its own writes `build_world`. A class attribute made with `option` is a
    setting of its own, and on an instance has that setting's value.

    Args:
        settings: An instance of `options`, with any code that it named loaded.
        data: What `load` returned.

    Attributes:
        options: The settings that it takes.
        defaults: Other defaults for the usual settings.
        words: What tables, verdicts and plots call its things.
        reads: The base class of `options` that holds those which `load` needs.
        agents: Agents of its own, by name.
        runs: The replications to make by default.
        world_settings: The settings of the world, such as `hold`, that its own `build_world` reads
            from `settings`. Others are refused, but for those that `usual_source` and
            `usual_oracle` take.
        outcome: A `Metric`, or several, for outcomes that have a range or are better when lower.
            The first is the headline. Without any, that is the trial's first outcome.
        about: What users are told about the data.
        facts: The same, for JSON.
        resolved: What it chose for settings that were left to it.
        fingerprint: Must change when the data does; see `digest`.
        drift: Why the stream is not i.i.d., if it is not.
        rate: The mean arrivals a second, if the trial's feeds set their own.
    """

    options: ClassVar[type[Settings]] = Settings
    defaults: ClassVar[Mapping[str, Any]] = {}
    words: ClassVar[Words] = Words()
    reads: ClassVar[type[Options]] = Options
    agents: ClassVar[Mapping[str, type[Agent]]] = {}
    runs: ClassVar[int] = 100

    world_settings: Collection[str] = ()
    outcome: Metric | Sequence[Metric] = ()
    about: Sequence[str] = ()
    facts: Mapping[str, Any] = {}
    resolved: Mapping[str, Any] = {}
    fingerprint: str = ""
    drift: str | None = None
    rate: float | None = None

    def __init__(self, settings: Any, data: Any):
        self.settings = settings
        self.data = data

    @classmethod
    def make(cls, settings: Any, data: Any) -> Self:
        """An instance that has its `settings`, whatever its constructor does with them."""
        scenario = cls(settings, data)
        vars(scenario).setdefault("settings", settings)
        return scenario

    def __init_subclass__(cls) -> None:
        """Put the subclass's own options and defaults into its `options`."""
        own = {name: value for name, value in vars(cls).items() if isinstance(value, Field)}
        if taken := own.keys() & vars(Scenario).keys():
            raise InputError(f"a scenario's option cannot be named {min(taken)!r}")
        if unknown := cls.defaults.keys() - {*own, *cls.options.declared()}:
            raise InputError(
                f"{cls.__name__} has a default for the unknown setting {min(unknown)!r}"
            )
        if own or "defaults" in vars(cls):
            fields = [(name, Any, declared) for name, declared in own.items()]
            base = cls.options
            made = make_dataclass("options", fields, bases=(base,), frozen=True, eq=False)
            # Pickle finds the class by these names, so settings can go to workers.
            made.__module__ = cls.__module__
            made.__qualname__ = f"{cls.__qualname__}.options"
            cls.options = made
            cls.options.defaults = {**base.defaults, **cls.defaults}
        for name in own:
            setattr(cls, name, property(attrgetter(f"settings.{name}")))

    @classmethod
    def load(cls, source: Any) -> Any:
        """The data that an instance of `reads` names. Cells that agree on it share the result."""
        return None

    def trial(self, seed: int) -> Trial:
        """The world of the replication with this seed."""
        raise NotImplementedError

    def build_world(self, world: World, trial: Trial) -> Actors:
        """Add all but the agents to a new world. Processes of your own go in `world.env`."""
        return Actors(self.usual_source(world, trial), world.oracle(self.usual_oracle(trial)))

    def picture(self, run: Run, ax: Any) -> None:
        """Draw one run on a matplotlib `Axes`, for the report."""

    def usual_source(self, world: World, trial: Trial) -> Source:
        """Add the source that the settings describe."""
        self.world_settings = {*self.world_settings, "rate", "arrivals", "hold", "exclusive"}
        settings = self.settings
        feeds = trial.feeds or [Feed(trial.stream, arrivals_at(settings.rate, settings))]
        return world.source(*feeds, hold=settings.hold, exclusive=settings.exclusive)

    def usual_oracle(self, trial: Trial, **changes: Any) -> Oracle:
        """The oracle that the settings describe, but for `changes` to its arguments."""
        used = [name for name in _OF_ORACLE if _argument(name) not in changes]
        self.world_settings = {*self.world_settings, *used}
        given = {_argument(name): getattr(self.settings, name) for name in used}
        if given.get("staff"):
            given["staff"] = [_staff(entry, trial) for entry in given["staff"]]
        given["respond"] = trial.respond
        return Oracle(**given | changes)


def _argument(setting: str) -> str:
    return _ARGUMENTS.get(setting, setting)


def _staff(entry: Mapping[str, Any], trial: Trial) -> Staff:
    """The people whom a `[[staff]]` table describes."""
    given = {_argument(name): entry[name] for name in entry}
    if "label_noise" in given:
        if not (trial.classes and isinstance(trial.respond, LabelNoise | None)):
            raise InputError("staff: label_noise needs a scenario whose responses are classes")
        given["respond"] = LabelNoise(given.pop("label_noise"), trial.classes)
    return Staff(**given)


def digest(*frames: Any) -> str:
    """A fingerprint of tables or columns, by content."""
    import pandas as pd

    hashed = hashlib.sha256()
    for frame in map(pd.DataFrame, frames):
        hashed.update(pd.util.hash_pandas_object(frame, index=False).to_numpy().tobytes())
    return hashed.hexdigest()
