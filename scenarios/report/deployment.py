"""The `select` command that runs a plan's option, and how that differs from what was simulated."""

from collections.abc import Mapping
from typing import Any

from poolstream.agents import Setting
from poolstream.agents.algorithms.swap import NEEDLESS_RELAXING
from poolstream.scenarios.live.options import FILE_OPTIONS, SIZES, SelectOptions
from poolstream.scenarios.planning.plan import Candidate
from poolstream.scenarios.report.reproduce import with_flags
from poolstream.scenarios.schema import LeftOut, Schema
from poolstream.scenarios.studies.grid import storable

_FREE_LABELS = "The plan began with free labels. Give select as many with --initial-file."
_NO_ANSWER = "It waits for a label that never comes, until you skip the ticket or give --expiry."
_REMEDIES = {
    "initial_labels": _FREE_LABELS,
    "initial_per_class": _FREE_LABELS,
    "decline": _NO_ANSWER,
    "label_loss": _NO_ANSWER,
    "max_wait": _NO_ANSWER,
    "records": "Send each element as a JSON object.",
    "deadline": "It goes on until its budget is spent.",
    "count_acceptances": "Every pick counts towards its budget, answered or not.",
}
"""The settings that shape a job, and that `select` lacks."""


def command(candidate: Candidate, given: Mapping[str, Any]) -> str:
    """The command for an option of a labelling plan, whose settings are `given`."""
    cell = candidate.live_cell
    facts = cell.scenario.facts
    schema = Schema.from_record(facts["schema"])
    live = {"agent": given["agents"][0]}
    for name, value in given.items():
        is_unused = name in FILE_OPTIONS and not given.keys() & {"initial_file", "reference_file"}
        if name in (*SIZES, *SelectOptions.declared()) and not is_unused:
            live[name] = value
    live.pop("sheet", None)  # It is one of the data's workbook.
    if "initial_file" in given:
        live["target"] = facts["target"]
    categorical = [name for name, column in schema.columns.items() if column.as_written]
    if schema.classes_as_written:
        categorical.append(live.get("target", "y"))
    if reference := candidate.traits.settings["reference"]:
        live["reference"] = reference  # By default it depends on limits that select lacks.
    if "period" in given:
        live["spot_checks"] = given.get("spot_checks", 0)
    if "replay" in cell.settings.changed() and given.keys() & {"period", "hold"}:
        live.setdefault("time_column", _time_column(schema))  # Ignored, it would give no times.
    live["task"] = facts["task"]
    live["features"] = schema.features
    live["ignore"] = list(schema.left_out)
    live["categorical"] = categorical
    live["decimal"] = schema.decimal
    if cell.world.hold.fixed is None:
        live["hold"] = f"{cell.world.hold.mean:.6g}"
    if candidate.rule.startswith("skactiveml:"):
        live["classes"] = list(map(str, facts["classes"]))
    live["journal"] = "job.journal"
    flags = {name: value for name, value in storable(live).items() if value not in (None, [])}
    return with_flags(["select"], flags)


def _time_column(schema: Schema) -> str | None:
    """The first column of timestamps. `select` itself adds a time of day to a date."""
    stamps = [name for name, why in schema.left_out.items() if why == LeftOut.TIMESTAMP]
    if [name.casefold() for name in stamps[:2]] == ["time", "date"]:
        return stamps[1]
    return stamps[0] if stamps else None


def differences(candidate: Candidate) -> list[str]:
    """What the `command` does otherwise than the simulated job, and what to do about it."""
    cell = candidate.live_cell
    lines = []
    for name in cell.settings.changed():
        if name in _REMEDIES:
            flag = name.replace("_", "-")
            lines.append(f"select does not apply --{flag} to its stream. {_REMEDIES[name]}")
    if cell.world.hold.fixed is None:
        lines.append("The plan's holds varied. select holds every element for their mean.")
    agent = cell.agents[candidate.agent]
    if agent.has_wait_law:
        lines.append(
            "select lowers swap's demands in a very long wait, so that drift cannot stall it. On a"
            f" steady stream that changes at most one run in {1 / NEEDLESS_RELAXING:,.0f}."
        )
    if agent.setting is Setting.PRECOGNITIVE:
        lines.append(f"select cannot see ahead, and will refuse {candidate.agent}.")
    return lines
