"""What studies and plans alike say of one agent's runs."""

from collections.abc import Mapping, Sequence

from poolstream.agents import Role, Setting
from poolstream.scenarios.report.wording import Digits, time, value_of
from poolstream.scenarios.studies.runs import AgentRuns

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
    "paced": "paces its {picks}",
    "rolling": "paced, with foresight",
    "dynamic": "knows the distribution",
    "kleinberg": "the classical baseline",
}
"""The built-in agents in a few words. No verdict depends on these."""

_SMALL_TABLE = 1000
_ROLES = {Role.RANDOM: "random {picks}", Role.RIVAL: "a baseline"}


def what_it_is(own: AgentRuns) -> str:
    """Describe the agent in a few words."""
    if own.traits.role is Role.OTHER:
        sees_ahead = own.traits.setting is Setting.PRECOGNITIVE
        return "a custom agent that sees ahead" if sees_ahead else "a custom agent"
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


def with_levels(levels: Mapping[str, str]) -> str:
    """Write " with lag=2, hold=5s", to follow a name; or nothing."""
    return f" with {label(levels)}" if levels else ""


def label(levels: Mapping[str, str]) -> str:
    """Write swept settings, such as "lag=2, hold=5s"."""
    return ", ".join(f"{name}={text}" for name, text in levels.items())


def mean(own: AgentRuns, name: str | None = None) -> str:
    """Write the mean of a metric; by default of the headline outcome."""
    metric = own.metrics[name] if name else own.headline
    return value_of(metric.unit, own.mean(name), own.asked.currency)


def score_interval(own: AgentRuns, digits: Digits) -> str:
    """Write the interval of the headline outcome."""
    if len(own.runs) == 1:
        return "too few runs"
    return digits.span(own.interval())


def result(own: AgentRuns) -> str:
    """Write what it achieves at what cost, such as "accuracy 84.7% in 13.9 min, for $15.00"."""
    text = f"{score_name(own)} {mean(own)}"
    if own.ratio is not None:
        text += f", {own.ratio:.1%} of the offline pool's"
    elif not own.record.settings.get("horizon"):
        text += f" in {time(own.mean('duration'))}"
    if own.mean("money"):
        text += f", for {mean(own, 'money')}"
    if "service_level" in own.metrics:
        text += f", with {mean(own, 'service_level')} answered in time"
    return text


def small_table(own: AgentRuns) -> list[str]:
    """Warn that figures from a small table need not hold for the stream behind it."""
    rows = own.record.data.get("rows")
    if not isinstance(rows, int) or rows >= _SMALL_TABLE:
        return []
    return [f"The table is small: these figures are about its {rows:,} rows, not about new data."]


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


def shortfall(own: AgentRuns) -> str:
    """Say how an agent that `is_useless` fails to beat a constant guess."""
    guess = own.record.data["constant_guess"]
    useless = own.mean("useless")
    how = "does not reliably beat" if own.mean() > guess else "does not beat"
    return (
        f"{how} a constant guess. Its mean {score_name(own)} is {mean(own)}, against"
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
        f" short, so P(unfinished) is at most {own.confidence.of_share(cuts).upper:.1%}."
        f"{_largest_pool(own)}"
    )


def _largest_pool(own: AgentRuns) -> str:
    if own.agent not in own.record.largest_pools:
        return ""
    size = own.record.largest_pools[own.agent]
    if size is None:
        return " By theory, no pool would finish in 99% of runs."
    return f" By theory, the largest pool that would finish in 99% of runs is {size:,}."
