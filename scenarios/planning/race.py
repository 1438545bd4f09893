"""Racing a plan's options in stages, each with more runs and a smaller field."""

import math
from collections.abc import Callable
from functools import partial
from operator import attrgetter

from poolstream.agents import Setting
from poolstream.scenarios.planning.limits import SAFE
from poolstream.scenarios.planning.plan import Candidate
from poolstream.scenarios.studies.ranking import loss_by_pick
from poolstream.scenarios.studies.records import FRESH
from poolstream.scenarios.studies.runner import Runner

SECONDS = 45
"""What a plan aims to take, unless it is told the number of runs."""

OnLeader = Callable[[Candidate], None]

_RUNS = (200, 120, 72, 48, 36)
"""It takes 36 runs, all on time, to show a chance of 90%."""

_STAGES = ((1 / 6, 0.4), (1 / 2, 0.4), (1, 0))
"""Each stage's share of the runs, and the share of its field that goes on."""

_LEAST_FIELD = 2


class Race:
    """`options` are all that may run, one for each of the runner's cells."""

    def __init__(self, options: list[Candidate], runner: Runner):
        self._options = options
        self._runner = runner
        self._is_short_of_time = False

    def affordable(self, field: list[Candidate], runs: int | None) -> tuple[list[Candidate], int]:
        """Return the options and runs that fit the time, by one run of each agent with each rule.

        Those runs' times are stored, so a plan that resumes makes the same choice. If the user
        has given the number of `runs`, time does not count.
        """
        if runs:
            return field, runs
        kinds = _grouped(field, lambda each: (each.agent, each.rule))
        self._run([kind[0] for kind in kinds], range(1), _total(field, _RUNS[-1]))
        costs = {each: kind[0].runs[0].effort or 0 for kind in kinds for each in kind}
        seconds = SECONDS * self._runner.workers.width
        runs = next((runs for runs in _RUNS if runs * _work(field, costs) <= seconds), _RUNS[-1])
        room = max(map(len, kinds))
        while room > _LEAST_FIELD and runs * _work(field, costs) > seconds:
            room -= 1
            field = [each for each in field if any(each in kind[:room] for kind in kinds)]
        self._is_short_of_time = runs == _RUNS[-1]
        return field, runs

    def search(
        self, field: list[Candidate], runs: int, on_leader: OnLeader | None
    ) -> list[Candidate]:
        """Return the best exact candidate, and the best of each baseline that there is time for."""
        total = _total(field, runs)
        groups = _grouped(field, _heat)
        made = 0
        leader = None
        for part, share in _STAGES:
            racing = [each for group in groups if len(group) > 1 or not made for each in group]
            made = max(int(part * runs), made + 1)
            self._run(racing, range(made), total)
            promise = _promise(field, runs)
            for group in groups:
                group.sort(key=promise, reverse=True)
                del group[_going_on(len(group), share) :]
            best = max((group[0] for group in groups), key=promise)
            if on_leader and best is not leader:
                on_leader(best)
            leader = best
        finalists = [group[0] for group in groups]
        if self._is_short_of_time:
            return [each for each in finalists if not _is_outrun(each, finalists)]
        return finalists

    def confirm(self, finalists: list[Candidate], runs: int) -> None:
        """Replace their runs by some on fresh seeds."""
        total = len(self._runner.done) + len(finalists) * runs
        self._run(finalists, range(FRESH, FRESH + runs), total)

    def reconsider(self, field: list[Candidate], runs: int) -> None:
        """Confirm options that look clearly better than every finalist that meets the limits.

        Such an option lost to a safer one, or to one that has since narrowly failed. A plan would
        otherwise be left with a poor choice, such as random picks. The best is tried, and then the
        safest. One that needs foresight or storage is not chosen before these, so it is left out.
        """
        first = field[0]
        if first.confidence.of_share([True] * runs).lower < first.goal.confidence:
            return  # So few runs can show nothing.
        by_picks = bool(loss_by_pick(field))
        field = [each for each in field if each.traits.setting is Setting.STREAM] or field
        for preference in (attrgetter("merit"), _safety):
            shown = [each for each in field if each.is_confirmed and each.meets_limits]
            to_beat = max((each.merit for each in shown), default=-math.inf)
            hopeful = [each for each in field if not each.is_confirmed and _may_be_likely(each)]
            if by_picks:  # A smaller budget only looks better.
                most = max((each.whole_budget for each in shown), default=0)
                hopeful = [each for each in hopeful if each.whole_budget >= most]
            better = [each for each in hopeful if each.merit - 2 * _error(each) > to_beat]
            if better:
                self.confirm([max(better, key=preference)], runs)

    def _run(self, candidates: list[Candidate], indices: range, total: int) -> None:
        cells = [self._options.index(candidate) for candidate in candidates]
        self._runner.fill(cells, indices, total)
        for cell in cells:
            self._options[cell].runs = [self._runner.done[cell, index][0] for index in indices]


def _promise(field: list[Candidate], runs: int) -> Callable[[Candidate], tuple[float, int, float]]:
    """The key that orders a field, by its runs so far."""
    return partial(Candidate.promise, runs=runs, by_picks=bool(loss_by_pick(field)))


def _safety(own: Candidate) -> tuple[bool, float, float]:
    """A key for the best of those that have no sign of a risk, in their runs or in the theory."""
    return bool(own.on_time.all()), min(own.chance, SAFE), own.merit


def _may_be_likely(own: Candidate) -> bool:
    """Whether it met the limits often enough, but for one run, which may have been bad luck."""
    return bool(own.on_time.sum() + 1 >= own.goal.confidence * len(own.runs))


def _heat(candidate: Candidate) -> str | None:
    """All exact options race each other, and each baseline races its own kind."""
    return None if candidate.has_guarantee else candidate.agent


def _is_outrun(own: Candidate, finalists: list[Candidate]) -> bool:
    """Whether it is a baseline that shows no sign of beating a quicker option that is on time."""
    if own.has_guarantee or own.is_random:
        return False
    error = _error(own)
    return any(
        other.merit >= own.merit - error
        and other.on_time.all()
        and other.mean("duration") < own.mean("duration")
        for other in finalists
    )


def _error(own: Candidate) -> float:
    """The standard error of its mean outcome."""
    if len(own.runs) < 2:
        return math.inf
    return float(own.values().std(ddof=1) / math.sqrt(len(own.runs)))


def _grouped(field: list[Candidate], key: Callable[[Candidate], object]) -> list[list[Candidate]]:
    groups: dict[object, list[Candidate]] = {}
    for candidate in field:
        groups.setdefault(key(candidate), []).append(candidate)
    return list(groups.values())


def _going_on(size: int, share: float) -> int:
    return max(math.ceil(share * size), 1)


def _total(field: list[Candidate], runs: int) -> int:
    """About how many runs a race makes in all."""
    return round(runs * _work(field, dict.fromkeys(field, 1)))


def _work(field: list[Candidate], costs: dict[Candidate, float]) -> float:
    """What a race costs for each confirmation run, if the dearest options go on."""
    total = 1.5 * max(costs[each] for each in field)  # The stored pool, and often a longer hold.
    for group in _grouped(field, _heat):
        going = sorted((costs[each] for each in group), reverse=True)
        before = 0.0
        for part, share in _STAGES:
            if len(going) > 1 or not before:
                total += sum(going) * (part - before)
            del going[_going_on(len(going), share) :]
            before = part
        total += going[0]
    return total
