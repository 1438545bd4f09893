"""The `select` command that runs a plan's option, and how that differs from what was simulated."""

from collections.abc import Mapping
from typing import Any

from poolstream.agents import Setting, Swap
from poolstream.agents.algorithms.swap import NEEDLESS_RELAXING
from poolstream.scenarios.planning.plan import Candidate
from poolstream.scenarios.readers.format import Format
from poolstream.scenarios.report.reproduce import with_flags
from poolstream.scenarios.studies.grid import storable
from poolstream.scenarios.values import first_few

PASSED_ON = (
    *("pool_size", "budget", "lag", "batch", "hold", "reference", "patience", "seed"),
    *("rule", "model", "raw", "trained", "warmup", "embed", "initial_file"),
)
"""Settings that `select` takes as they were given."""

TRANSLATED = ("agents", "task", "target", "categorical", "expiry")
"""Settings that `select` takes under another name, or as the plan resolved them."""

SIMULATED_ONLY = (
    *("data", "labels", "separator", "header", "sheet", "day_first", "encoding"),
    *("outcome", "positive", "holdout", "label_noise", "max_elements", "time_limit"),
    *("rate", "arrivals", "replay", "time_column", "source_column", "source_rates", "think"),
    *("label_time", "label_spread", "label_cost", "annotators", "staff"),
    *("shared", "exclusive", "allow_leak", "period", "periods"),
)
"""Settings of the simulated world, and of how it is judged. Any others are named as differing."""

_FREE_LABELS = "The plan began with free labels. Give select as many with --initial-file."
_FIELDS = "It learns from every field that it is sent, so send only the plan's features."
_NO_ANSWER = "It waits for a label that never comes, until you skip the ticket or give --expire."
_REMEDIES = {
    "initial_labels": _FREE_LABELS,
    "initial_per_class": _FREE_LABELS,
    "features": _FIELDS,
    "ignore": _FIELDS,
    "decline": _NO_ANSWER,
    "label_loss": _NO_ANSWER,
    "max_wait": _NO_ANSWER,
    "decimal": "Send numbers as JSON numbers.",
    "missing": "Send missing values as null.",
    "records": "Send each element as a JSON object.",
    "deadline": "It goes on until its budget is spent.",
    "count_acceptances": "Every pick counts towards its budget, answered or not.",
}
_SHOWN = 12


def command(candidate: Candidate, given: Mapping[str, Any]) -> str:
    """The command for an option of a labelling plan, whose settings are `given`."""
    facts = candidate.cell.scenario.facts
    hold = candidate.cell.stage.hold
    live = {"agent": given["agents"][0], "task": facts["task"]}
    live |= {name: given[name] for name in PASSED_ON if name in given}
    if hold.fixed is None:
        live["hold"] = f"{hold.mean:.6g}"
    if "expiry" in given:
        live["expire"] = given["expiry"]
    if facts["taken_as_written"]:
        live["categorical"] = facts["taken_as_written"]
    if "initial_file" in given:
        live["target"] = facts["target"]
        # The sheet is one of the data's workbook, and the rest apply to both files.
        live |= {k: given[k] for k in Format.declared() if k in given and k != "sheet"}
    if candidate.rule.startswith("skactiveml:") and facts["classes"]:
        live["classes"] = list(map(str, facts["classes"]))
    return with_flags(["select"], storable(live | {"journal": "job.journal"}))


def differences(candidate: Candidate) -> list[str]:
    """What the `command` does otherwise than the simulated job, and what to do about it."""
    cell = candidate.cell
    facts = cell.scenario.facts
    lines = []
    for name in cell.settings.changed():
        if name not in (*PASSED_ON, *TRANSLATED, *SIMULATED_ONLY):
            flag = name.replace("_", "-")
            remedy = _REMEDIES.get(name, "")
            lines.append(f"select does not apply --{flag} to its stream. {remedy}".strip())
    if left_out := list(facts["left_out"]):
        lines.append(
            f"The plan did not learn from {first_few(left_out, _SHOWN)}, which select would if they"
            " were sent."
        )
    if spelled := facts["numbers_as_text"]:
        lines.append(
            f"The plan read numbers from the text in {first_few(spelled, _SHOWN)}. Send those as"
            " JSON numbers, and gaps as null."
        )
    if cell.stage.hold.fixed is None:
        lines.append("The plan's holds varied. select holds every element for their mean.")
    agent = cell.agents[candidate.agent]
    if isinstance(agent, Swap) and agent.patience is None:
        lines.append(
            "select lowers swap's demands in a very long wait, so that drift cannot stall it. On a"
            f" steady stream that changes at most {NEEDLESS_RELAXING:.1%} of runs."
        )
    if agent.setting is Setting.PRECOGNITIVE:
        lines.append(f"select cannot see ahead, and will refuse {candidate.agent}.")
    return lines
