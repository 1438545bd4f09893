"""The comparisons that a verdict rests on, and whether the runs so far settle them."""

import enum
import math
from typing import NamedTuple

import numpy as np

from poolstream.agents import Role
from poolstream.scenarios.studies.runs import CellRuns, StudyRuns
from poolstream.sim.study.summary import PILOT_RUNS, Gain

_HALF_WIDTH = 3.6
"""An anytime interval reaches about this many standard errors each way."""


class Finding(enum.Enum):
    """What the runs say of a claim."""

    BETTER = enum.auto()
    CLOSE = enum.auto()
    """The difference is within the margin, on the side that is in question."""
    WORSE = enum.auto()
    OPEN = enum.auto()


class Claim(NamedTuple):
    """Whether `first` beats `second`; or, with `is_of_parity`, whether it does as well."""

    first: str
    second: str
    gain: Gain
    margin: float
    is_of_parity: bool = False

    @property
    def finding(self) -> Finding:
        """What the interval says. The plain mean must agree, since clipping could hide a loss."""
        least = min(self.gain.interval.lower, self.gain.mean)
        most = max(self.gain.interval.upper, self.gain.mean)
        if least > 0:
            return Finding.BETTER
        if self.is_of_parity and least > -self.margin:
            return Finding.CLOSE
        if most < 0:
            return Finding.WORSE
        if not self.is_of_parity and most < self.margin:
            return Finding.CLOSE
        return Finding.OPEN

    @property
    def more_runs(self) -> int:
        """About how many more would settle it, if the gain is what it seems. 0 if it is settled."""
        gain = self.gain
        is_past_pilot = gain.runs >= 2 * PILOT_RUNS
        # With no range and no spread there is no interval, and more runs would give none.
        is_hopeless = is_past_pilot and gain.deviation == 0 and math.isinf(gain.limits.upper)
        if is_hopeless or self.finding is not Finding.OPEN:
            return 0
        mean = -gain.clipped_mean if self.is_of_parity else gain.clipped_mean
        room = max(abs(mean), self.margin - mean)
        lower, upper = gain.interval
        needed = 50.0
        if is_past_pilot and math.isfinite(upper):
            needed = (gain.runs - PILOT_RUNS) * ((upper - lower) / 2 / room) ** 2
        elif gain.runs > 1:
            needed = (_HALF_WIDTH * gain.deviation / room) ** 2
        more = max(PILOT_RUNS + max(needed, PILOT_RUNS) - gain.runs, 10)
        digits = 1 if more < 100 else 2
        return int(float(f"{more:.{digits}g}"))


class Effect(NamedTuple):
    """What a swept setting does, over all values of the others.

    `claim` sets its best value against its worst, and `seconds` are the mean times, by value.
    """

    setting: str
    claim: Claim
    seconds: dict[str, float]


def against_random(cell: CellRuns) -> Claim | None:
    """Ask whether the rule beats random picks, if the cell has both."""
    pickers = cell.with_role(Role.REFERENCE, Role.EMULATOR, Role.RIVAL, Role.OTHER)
    random = cell.with_role(Role.RANDOM)
    if not (pickers and random):
        return None
    gain = pickers[0].gain_over(random[0])
    return Claim(pickers[0].agent, random[0].agent, gain, cell.margin)


def of_baselines(cell: CellRuns) -> list[Claim]:
    """Ask of each baseline whether it does as well as the main agent."""
    main = cell.main
    return [
        Claim(own.agent, main.agent, own.gain_over(main), cell.margin, is_of_parity=True)
        for own in cell.with_role(Role.RIVAL) + cell.with_role(Role.RANDOM)[:1]
        if own is not main
    ]


def effects(results: StudyRuns) -> list[Effect]:
    """Judge each swept setting on the cells' main agents.

    The intervals allow for the choice of the best value and the worst.
    """
    cells = results.started
    outcome = cells[0].headline
    if any(cell.headline.name != outcome.name for cell in cells):
        return []
    runs = min(cell.replications for cell in cells)
    found = []
    for setting in results.swept:
        values = {}
        seconds = {}
        for level in dict.fromkeys(cell.record.levels[setting] for cell in cells):
            group = [cell.main for cell in cells if cell.record.levels[setting] == level]
            values[level] = np.mean([own.values()[:runs] for own in group], axis=0)
            seconds[level] = float(np.mean([own.values("duration")[:runs] for own in group]))
        if len(values) == 1:
            continue
        ranked = sorted(values, key=lambda level: values[level].mean())
        if not outcome.higher_is_better:
            ranked.reverse()
        worst, *_, best = ranked
        gain = outcome.gain(values[best], values[worst], delta=0.05 / math.comb(len(values), 2))
        found.append(Effect(setting, Claim(best, worst, gain, cells[0].margin), seconds))
    return found


def best_cell(results: StudyRuns) -> CellRuns:
    """Return the quickest cell whose main agent's mean is within half the margin of the best."""
    first = results.started[0]
    cells = [cell for cell in results.started if cell.headline.name == first.headline.name]
    enough = max(cell.main.merit for cell in cells) - first.margin / 2
    good = [cell for cell in cells if cell.main.merit >= enough]
    return min(good, key=lambda cell: cell.main.mean("duration"))


def claims_of(results: StudyRuns) -> list[Claim]:
    """Return all that a study's one verdict rests on."""
    cell = best_cell(results)
    claims = of_baselines(cell) + [effect.claim for effect in effects(results)]
    if claim := against_random(cell):
        claims.append(claim)
    return claims
