"""The options of a live job, and what a journal remembers of them and of the job's schema."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from poolstream.agents import InputError
from poolstream.agents.live import RunState, Ticket
from poolstream.scenarios import values as v
from poolstream.scenarios.job import EARLIER_DEFAULTS, Job, JobOptions
from poolstream.scenarios.options import Use, option
from poolstream.scenarios.readers.format import Format
from poolstream.scenarios.readers.grid import same_name
from poolstream.scenarios.schema import LeftOut, Schema, Task, has_fractions
from poolstream.scenarios.studies.loading import is_code

_Options = TypeVar("_Options", bound=JobOptions)

SIZES = (
    *("pool_size", "budget", "batch", "lag", "reference"),
    *("hold", "patience", "spot_checks", "seed"),
)
"""The settings of a simulation that a live run takes too."""

FILE_OPTIONS = ("target", "separator", "header", "sheet", "encoding")
"""The options that apply only to a table."""

POOL = "pool"
"""The agent of a run whose elements are the rows of a stored table."""

UNPICKED = "unpicked"
"""The source of a label that was typed into a pool's table, in a row that nobody had asked for."""


@dataclass(frozen=True, eq=False)
class LiveJobOptions(JobOptions):
    """The options of a job whose labels come from people, as it runs."""

    time_column: str | None = option(None, v.text, "The column or field that has the times.")

    @property
    def unwanted(self) -> list[str]:
        """The fields that the user has named as no features."""
        if self.time_column and not self.features:
            return [*self.ignore, self.time_column]
        return self.ignore

    def applied_to(self, schema: Schema) -> Schema:
        """A schema with all that these options say of it."""
        fields = [*schema.columns, *schema.left_out]
        features = field_names(self.features or (), fields)
        categorical = field_names(self.categorical, fields)
        left_out: dict[str, LeftOut] = {}
        for name, reason in schema.left_out.items():
            if reason != LeftOut.IGNORED and name not in (*features, *categorical):
                left_out[name] = reason
        left_out |= dict.fromkeys(field_names(self.unwanted, fields), LeftOut.IGNORED)
        of_cells = {}
        for name in self.only(Format).changed():
            if name not in FILE_OPTIONS:
                of_cells[name] = getattr(self, name)
        return replace(
            schema.with_categories(categorical),
            left_out=left_out,
            features=features or None,
            task=Task(self.task) if self.task else schema.task,
            classes_as_written=schema.classes_as_written or (self.target or "y") in categorical,
            **of_cells,
        )


@dataclass(frozen=True, eq=False)
class SelectOptions(LiveJobOptions):
    """The options of `poolstream select`, beside the `SIZES`."""

    agent: Any = option(
        None,
        v.thing,
        "By name or as module:object. By default paced with a period, pool for a FILE, else swap.",
        use=Use.CODE,
    )
    classes: list[str] = option([], v.several(v.text), "All labels, for scikit-activeml's rules.")
    period: float | None = option(
        None, v.positive(v.duration), "The budget renews after this long, for ever: 1d."
    )
    expiry: float | None = option(
        None, v.positive(v.duration), "Stop waiting for a label after this long: 2h."
    )
    precision: float | None = option(
        None, v.positive(v.share), "Stop once the spot checks give the quality so precisely: 5%."
    )
    estimator: str | None = option(
        None, v.text, "For the quality of a trained model, a method of `poolstream estimate`."
    )
    wait_forever: bool = option(False, v.flag, "Stay exact, though a wait may then never end.")
    journal: str | None = option(None, v.thing, "A file that lets the run survive a crash.")
    input: str | None = option(
        None,
        v.choice("continues", "restarts"),
        "On resuming: the input continues where it stopped, or restarts from its first element.",
    )
    pause: bool | None = option(
        None, v.flag, "Read no input while picks wait for labels; by default, if it is a file."
    )
    salvage: bool = option(False, v.flag, "Go on from a journal that was cut short.")
    label_studio: str | None = option(
        None, v.text, "A project to label picks in: http://localhost:8080/projects/1."
    )
    poll: float = option("5s", v.positive(v.duration), "How often to ask Label Studio for labels.")

    def __post_init__(self) -> None:
        if self.journal is None and (self.label_studio or self.pause):
            raise InputError("labels that come from outside the pipe need a --journal")


def field_names(names: Collection[str], fields: Collection[Any]) -> list[str]:
    """The fields that a user's names stand for, in any letter case. Other names stay."""
    found = []
    for name in names:
        matches = [field for field in fields if same_name(field, name)]
        found.append(matches[0] if len(matches) == 1 else name)
    return found


def require_table(given: Mapping[str, Any], tables: Collection[Any]) -> None:
    """Refuse options for reading a table, unless one of some `tables` is given."""
    for name in given:
        if name in FILE_OPTIONS and not any(tables):
            raise InputError(f"{name} has no effect, as there is no --initial-file or other table")


def is_stored_pool(state: RunState) -> bool:
    """Whether a run picks from the rows of a table."""
    return bool(state.settings["agent"] == POOL)


def count_picks(tickets: Iterable[Ticket]) -> int:
    """How many of a pool's tickets count against its budget."""
    return sum(all(answer.source != UNPICKED for answer in ticket.answers) for ticket in tickets)


def with_stored_options(
    state: RunState, given: Mapping[str, Any], names: Collection[str], *, trust: bool
) -> dict[str, Any]:
    """The `given` options, and the journal's value of each other one among `names`."""
    stored: dict[str, Any] = {"agent": POOL}
    if not is_stored_pool(state):
        stored = {"expiry": state.settings.get("expire")} | state.settings
    if state.version < 3:
        stored["whole_words"] = True  # Its release split no text without spaces.
    stored |= state.about.get("options", {})
    options = dict(given)
    for name, value in stored.items():
        if name in given or name not in names or value is None:
            continue
        would_run = name == "embed" or (name in ("agent", "rule", "model") and is_code(value))
        if would_run and not trust:
            raise InputError(
                f"the journal names the {name} {value!r}, which loading would run. If you trust"
                " its author, give --trust"
            )
        options[name] = value
    return options


def with_earlier_defaults(options: _Options, task: Task | None) -> _Options:
    """The rule and the model of a journal that names none, as those before release 0.3.0 did."""
    usual = EARLIER_DEFAULTS[task or Job(options, None).task]
    return replace(
        options,
        rule=usual["rule"] if options.rule is None else options.rule,
        model=usual["model"] if options.model is None else options.model,
    )


def stored_schema(state: RunState) -> Schema:
    """A journal's schema. If it has none, what its elements and its rule show of one."""
    about = state.about
    if "job_schema" in about:
        schema = Schema.from_record(about["job_schema"])
    else:
        task = about.get("task") or about.get("label_limits", {}).get("task")
        if not task and has_fractions(y for _, y in state.labels):
            task = Task.REGRESSION
        schema = Schema(task=task and Task(task), classes=about.get("classes", []), decimal=".")
    return schema.with_fields(state.element_type.fields)
