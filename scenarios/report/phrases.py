"""What studies and plans alike say of one agent's runs."""

from collections.abc import Sequence

from poolstream.agents import Role
from poolstream.scenarios.report.wording import span, time, value_of
from poolstream.scenarios.studies.runs import AgentRuns
from poolstream.sim.study.summary import chance

_AGENTS = {
    "pool": "stores the whole pool",
    "swap": "the rule, on a stream",
    "lookahead": "sees the stream ahead",
    "secretary": "buys spare {labels}",
    "secretary-last": "waits for a last record",
    "secretary-precog": "sees each pool ahead",
    "general": "retries whole pools",
    "wait": "waits for each value",
    "nowait": "buys the whole pool",
    "quantile": "a simple score filter",
}
_ROLES = {Role.RANDOM: "random {picks}", Role.RIVAL: "a baseline"}


def what_it_is(own: AgentRuns) -> str:
    """Describe the agent in a few words."""
    if own.traits.role is Role.OTHER:
        return "a custom agent"
    kind = own.agent.partition("#")[0].rstrip("-0123456789")
    text = _AGENTS.get(kind) or _ROLES.get(own.traits.role, "emulates the pool")
    return own.record.words.format(text)


def settings_taken(own: AgentRuns) -> dict[str, str]:
    """Write what the agent made of each setting for agents that is in use, such as "lag=2"."""
    if own.traits.role is Role.RANDOM:
        return {}
    options = own.record.common().declared()
    taken = {}
    for name, value in own.traits.settings.items():
        usual = options[name].parsed_default if name in options else None
        if value is not None and (value != usual or own.record.settings.get(name) != usual):
            taken[name] = f"{name}={value}"
    return taken


def score_name(own: AgentRuns) -> str:
    """Name the headline outcome, so that a new copy is not taken for the trained model."""
    if own.record.data.get("scores_new_copy"):
        return f"{own.headline.name} of a new copy"
    return own.headline.name


def score(own: AgentRuns) -> str:
    """Write the mean of the headline outcome."""
    return value_of(own.headline.unit, own.mean())


def score_interval(own: AgentRuns) -> str:
    """Write the interval of the headline outcome."""
    _, interval = own.headline.estimate(own.values())
    return span(own.headline.unit, interval)


def result(own: AgentRuns) -> str:
    """Write the mean outcome and time, such as "accuracy 84.7% in 13.9 min"."""
    return f"{score_name(own)} {score(own)} in {time(own.mean('duration'))}"


def trained_model(own: AgentRuns) -> list[str]:
    """Say what a trained model scores with no new label, if there is one."""
    facts = own.record.data
    if "trained_score" not in facts:
        return []
    text = (
        f"As it is, your trained model has {own.headline.name}"
        f" {value_of(own.headline.unit, facts['trained_score'])}, which flatters it if it was"
        " trained on rows of this table."
    )
    if facts["scores_new_copy"]:
        text += (
            " It cannot learn on, so it only picks. The agents' scores are those of a new copy,"
            " fitted without your training data."
        )
    return [text]


def shortfall(own: AgentRuns) -> str | None:
    """Say how the runs fail to beat a constant guess, on average or in most of them, if they do."""
    guess = own.record.data.get("constant_guess")
    if guess is None or "useless" not in own.metrics:
        return None
    useless = own.mean("useless")
    if own.mean() > guess and useless <= 0.5:
        return None
    how = "does not reliably beat" if own.mean() > guess else "does not beat"
    return (
        f"{how} a constant guess. Its mean {score_name(own)} is {score(own)}, against"
        f" {value_of(own.headline.unit, guess)} for the guess, and {useless:.0%} of its runs ended"
        " useless. Try more labels, starting labels or another model."
    )


def not_exact(agents: Sequence[AgentRuns]) -> list[str]:
    """Say what in their world costs agents their guarantees, if anything does."""
    caveats = dict.fromkeys(why for own in agents for why in own.traits.caveats)
    why = agents[0].record.drift or "; ".join(caveats)
    return [f"Exactness is not promised here: {why}."] if why else []


def cut_short(own: AgentRuns) -> str:
    """Say how far from the pool's law a limit may take the agent."""
    cuts = [run.was_cut_short for run in own.runs]
    return (
        f"The output of {own.agent} is {own.claim}. A limit cut {sum(cuts):,} of {len(cuts):,} runs"
        f" short, so P(unfinished) is at most {chance(cuts).upper:.1%}."
    )


def in_cell(own: AgentRuns) -> str:
    """Write the cell's label in brackets, to follow some words. Without a sweep it is empty."""
    return own.record.label and f" ({own.record.label})"
