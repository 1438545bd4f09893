"""What studies and plans alike say of one agent's runs."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from poolstream.agents import Role, Setting
from poolstream.scenarios.report.wording import value_of
from poolstream.scenarios.studies.runs import AgentRuns, mean_by_key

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

_ROLES = {Role.RANDOM: "random {picks}", Role.RIVAL: "a baseline"}
_BOTTLENECKS = {
    "watching": "waiting for {elements}; a faster stream",
    "queueing": "in the queue; more {annotators} or longer shifts",
    "labelling": "waiting for {labels}; quicker {labels}",
    "thinking": "thinking; a quicker model",
}
"""For each part of a run's time, what the agent is doing and what would shorten that."""

_SMALL_TABLE = 1000
_LONG_STRETCH = 0.1
_MOST_ITEMS = 5


def what_it_is(own: AgentRuns) -> str:
    """Describe the agent in a few words."""
    if own.traits.role is Role.OTHER:
        return "a custom agent"
    kind = own.agent.partition("#")[0].rstrip("-0123456789")
    text = _AGENTS.get(kind) or _ROLES.get(own.traits.role, "emulates the pool")
    return own.say(text)


def settings_taken(own: AgentRuns) -> dict[str, str]:
    """Write what the agent made of each setting for agents that is in use, such as "lag=2"."""
    if own.is_random:
        return {}
    options = own.record.common().declared()
    taken = {}
    for name, value in own.traits.settings.items():
        usual = options[name].parsed() if name in options else None
        if value is not None and (value != usual or own.record.settings.get(name) != usual):
            taken[name] = f"{name}={value}"
    return taken


def score_name(own: AgentRuns) -> str:
    """Name the headline outcome, so that a new copy is not taken for the trained model."""
    if own.record.data.get("scores_new_copy"):
        return f"{own.headline.name} of a new copy"
    return own.headline.name


def with_levels(levels: Mapping[str, str]) -> str:
    """Write swept settings to follow a name, such as " with lag=2, hold=5s"; or nothing."""
    settings = ", ".join(f"{name}={text}" for name, text in levels.items())
    return settings and f" with {settings}"


def amount(own: AgentRuns, name: str, value: float) -> str:
    """Write a value of one of the agent's metrics."""
    return value_of(own.metrics[name].unit, value, own.asked.currency)


def mean(own: AgentRuns, name: str) -> str:
    """Write the mean of a metric."""
    return amount(own, name, own.mean(name))


def score(own: AgentRuns) -> str:
    """Write its mean outcome, such as "accuracy 84.7%"."""
    return f"{score_name(own)} {mean(own, own.headline.name)}"


def result(own: AgentRuns, *, with_ratio: bool = True) -> str:
    """Write what it achieves at what cost, such as "accuracy 84.7% in 13.9 min, for $15.00."."""
    text = score(own)
    if with_ratio and own.ratio is not None:
        text += f", {own.ratio:.1%} of the offline pool's"
    elif not own.record.settings.get("horizon"):
        text += f" in {mean(own, 'duration')}"
    if own.mean("money"):
        text += f", for {mean(own, 'money')}"
    if "service_level" in own.metrics:
        text += f", with {mean(own, 'service_level')} answered in time"
    needs = {Setting.POOL: " It needs storage.", Setting.PRECOGNITIVE: " It needs foresight."}
    return f"{text}.{needs.get(own.traits.setting, '')}"


def shortfall(own: AgentRuns) -> str:
    """Say how an agent that `is_useless` fails to beat a constant guess."""
    guess = own.record.data["constant_guess"]
    how = "does not reliably beat" if own.mean() > guess else "does not beat"
    return (
        f"{how} a constant guess. It has {score(own)}, against"
        f" {value_of(own.headline.unit, guess)} for the guess, and {own.mean('useless'):.0%} of its"
        " runs ended useless. Try more labels, starting labels or another model."
    )


def about_the_data(own: AgentRuns) -> Iterator[str]:
    """Say what a trained model scores with no new label, and warn of a small table."""
    facts = own.record.data
    if "trained_score" in facts:
        yield (
            f"As it is, your trained model has {own.headline.name}"
            f" {value_of(own.headline.unit, facts['trained_score'])}, which flatters it if it was"
            " trained on rows of this table."
        )
    if facts.get("scores_new_copy"):
        yield (
            "That model cannot learn on, so it only picks. The agents' scores are those of a new"
            " copy, fitted without your training data."
        )
    rows = facts.get("rows")
    if isinstance(rows, int) and rows < _SMALL_TABLE:
        yield f"The table is small: these figures are about its {rows:,} rows, not about new data."
    if isinstance(rows, int) and own.record.settings.get("replay"):
        read = max(each.mean("observed") + each.mean("missed") for each in own.company)
        if read > _LONG_STRETCH * rows:
            yield (
                f"A run replays {min(read, rows):,.0f} of the table's {rows:,} rows, so runs"
                " overlap, and no interval allows for other days."
            )


def not_exact(agents: Sequence[AgentRuns]) -> list[str]:
    """Say what in their world costs agents their guarantees, if anything does."""
    emulators = [own for own in agents if own.traits.role is not Role.REFERENCE]
    caveats = dict.fromkeys(why for own in emulators for why in own.traits.caveats)
    why = agents[0].record.drift or "; ".join(caveats)
    return [f"Exactness is not promised here: {why}."] if why else []


def cut_short(own: AgentRuns) -> str:
    """Say how far from the pool's law a limit may take the agent, and what pool would meet it."""
    cuts = own.cuts
    text = (
        f"{own.agent} is {own.claim}. A limit cut {sum(cuts):,} of {len(cuts):,} runs short, so"
        f" P(unfinished) is at most {own.confidence.of_share(cuts).upper:.1%}."
    )
    if own.agent in own.record.largest_pools:
        if size := own.record.largest_pools[own.agent]:
            text += f" By theory, the largest pool that would finish in 99% of runs is {size:,}."
        else:
            text += " By theory, no pool is small enough to finish in 99% of runs."
    return text


def most_picked(own: AgentRuns) -> dict[str, float]:
    """Return its commonest picks that were made more than once, with their shares of runs."""
    counts = Counter(item for run in own.runs for item in dict.fromkeys(run.items))
    most = counts.most_common(_MOST_ITEMS)
    return {item: count / len(own.runs) for item, count in most if count > 1}


def bottleneck(own: AgentRuns) -> str:
    """Say where most of its time goes, and what would shorten that."""
    part = max(_BOTTLENECKS, key=own.mean)
    share = own.mean(part) / (sum(map(own.mean, _BOTTLENECKS)) or 1)
    opening = f"{own.agent} spends {share:.0%} of its time"
    in_queue = own.mean("wait") * own.mean("selected") / own.mean("duration")  # Little's law.
    if part == "watching" and in_queue >= 1:
        return opening + own.say(
            f" waiting for {{elements}}, with a mean queue of {in_queue:,.0f}; either the stream or"
            " the {annotators} may be what holds it up."
        )
    text = _BOTTLENECKS[part]
    is_alone = not own.record.settings.get("shared")  # Else its rivals keep the staff busy too.
    by_person = mean_by_key(run.staff_use for run in own.runs)
    use = max(by_person.values(), default=own.mean("annotator_use"))
    if part == "queueing" and is_alone and use < 0.8 * share:
        text = (
            f"in the queue, though the {{annotators}} are only {use:.0%} busy on duty; longer"
            " shifts, or more room at a stage or resource that is full,"
        )
    is_queue_short = 2 * in_queue < own.mean(part) / own.mean("duration")
    if part == "queueing" and is_queue_short and own.has_losses:
        text = "waiting for lost {labels} to expire; a shorter expiry"
    if own.traits.role not in (Role.RANDOM, Role.OTHER):  # It follows a pool.
        # With no prediction under a deadline, it may pace itself by that, whatever its pool.
        if part == "watching" and (own.traits.theory or not own.record.settings.get("deadline")):
            text += ", a longer hold or a smaller pool"
        if part == "labelling" and is_alone and use < 0.5:
            text += " or a longer lag"
    return f"{opening} {own.say(text)} would help."


def about_intervals(own: AgentRuns) -> str:
    """Say what a report's intervals promise."""
    when = "for a number of runs that was fixed beforehand"
    if own.confidence.is_anytime:
        when = "however the number of runs was chosen"
    return (
        f"Each interval is for a plain mean, and holds with a probability of about 95% {when}."
        " None can allow for a kind of run that has not been seen. Those of differences allow for"
        " the leader being any of the agents."
    )
