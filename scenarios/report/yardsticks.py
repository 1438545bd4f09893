"""What a result must be read beside: a constant guess, a trained model, and runs cut short.

Studies and plans share these sentences. `facts` are what the scenario found in its data.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from poolstream.scenarios.report.wording import value_of
from poolstream.scenarios.studies.records import RunRecord
from poolstream.scenarios.studies.results import values_of
from poolstream.sim.study.summary import Metric, chance


def score_name(facts: Mapping[str, Any], outcome: Metric) -> str:
    """What to call the headline, so that a new copy is not taken for the trained model."""
    return f"{outcome.name} of a new copy" if facts.get("scores_new_copy") else outcome.name


def trained_model(facts: Mapping[str, Any], outcome: Metric) -> list[str]:
    """What a trained model scores with no new label, if there is one."""
    if "trained_score" not in facts:
        return []
    text = (
        f"As it is, your trained model has {outcome.name}"
        f" {value_of(outcome.unit, facts['trained_score'])}, which flatters it if it was trained on"
        " rows of this table."
    )
    if facts["scores_new_copy"]:
        text += (
            " It cannot learn on, so it only picks. The agents' scores are those of a new copy,"
            " fitted without your training data."
        )
    return [text]


def shortfall(facts: Mapping[str, Any], outcome: Metric, runs: Sequence[RunRecord]) -> str | None:
    """How runs fail to beat a constant guess, on average or in most of them; None if they do."""
    guess = facts.get("constant_guess")
    if guess is None or "useless" not in runs[0].outcomes:
        return None
    mean = values_of(runs, outcome.name).mean()
    useless = values_of(runs, "useless").mean()
    if mean > guess and useless <= 0.5:
        return None
    how = "does not reliably beat" if mean > guess else "does not beat"
    return (
        f"{how} a constant guess. Its mean {score_name(facts, outcome)} is"
        f" {value_of(outcome.unit, mean)}, against {value_of(outcome.unit, guess)} for the guess,"
        f" and {useless:.0%} of its runs ended useless. Try more labels, starting labels or another"
        " model."
    )


def cut_short(agent: str, claim: str, runs: Sequence[RunRecord]) -> str:
    """How far from the pool's law a limit may take an agent."""
    cuts = [run.was_cut_short for run in runs]
    return (
        f"The output of {agent} is {claim}. A limit cut {sum(cuts):,} of {len(runs):,} runs short,"
        f" so P(unfinished) is at most {chance(cuts).upper:.1%}."
    )
