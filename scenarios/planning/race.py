"""Racing a plan's options in stages, each with more runs and a smaller field."""

import math
from collections.abc import Callable

import numpy as np

from poolstream.scenarios.planning.options import Goal
from poolstream.scenarios.planning.plan import Candidate
from poolstream.scenarios.studies.records import FRESH, Key, RunRecord
from poolstream.scenarios.studies.store import Store
from poolstream.scenarios.studies.study import OnProgress
from poolstream.sim.study.workers import Workers

SECONDS = 240
"""What a plan aims to take, unless it is told the number of runs."""

_RUNS = (200, 120, 72, 48, 30, 24)
_STAGES = ((1 / 6, 0.4), (1 / 2, 0.4), (1, 0))
"""Each stage's share of the runs, and the share of its field that goes on."""

_LEAST_FIELD = 2


class Race:
    """`cells` are all that may run. Runs that are in the `store` are not made again."""

    def __init__(
        self,
        cells: list[Candidate],
        goal: Goal,
        workers: Workers[Key, list[RunRecord]],
        store: Store,
        progress: OnProgress | None,
        on_leader: Callable[[Candidate], None] | None,
    ):
        self._cells, self._goal, self._workers, self._store = cells, goal, workers, store
        self._progress, self._on_leader = progress, on_leader
        self._leader: Candidate | None = None
        self._done = 0
        self._total: int | None = None

    def affordable(self, field: list[Candidate]) -> tuple[list[Candidate], int]:
        """The options and runs that fit the time, by one run of each agent with each rule.

        Those runs' times are stored, so a plan that resumes makes the same choice.
        """
        kinds: dict[tuple[str, str], list[Candidate]] = {}
        for candidate in field:
            kinds.setdefault((candidate.agent, candidate.rule), []).append(candidate)
        self._extend([first for first, *_ in kinds.values()], range(1))
        efforts = {c: own[0].searched[0].effort or 0 for own in kinds.values() for c in own}

        def fits(options: list[Candidate], runs: int) -> bool:
            seconds = _work(options, runs, efforts.__getitem__)
            return seconds <= SECONDS * self._workers.width

        runs = next((runs for runs in _RUNS if fits(field, runs)), _RUNS[-1])
        room = max(map(len, kinds.values()))
        while room > _LEAST_FIELD and not fits(field, runs):
            room -= 1
            field = [c for c in field if c in kinds[c.agent, c.rule][:room]]
        return field, runs

    def search(self, field: list[Candidate], runs: int) -> list[Candidate]:
        """The best exact candidate, and the best of each baseline."""
        groups, start = _groups(field), 0
        self._total = round(_work(field, runs, lambda _: 1))
        for part, share in _STAGES:
            racing = [c for group in groups if len(group) > 1 or not start for c in group]
            start = max(int(part * runs), start + 1)
            self._extend(racing, range(start))
            ranked = (sorted(group, key=self._merit, reverse=True) for group in groups)
            groups = [group[: max(math.ceil(share * len(group)), 1)] for group in ranked]
            leader = max((group[0] for group in groups), key=self._merit)
            if leader is not self._leader and self._on_leader is not None:
                self._on_leader(leader)
            self._leader = leader
        return [group[0] for group in groups]

    def confirm(self, finalists: list[Candidate], runs: int) -> None:
        self._total = self._done + len(finalists) * runs
        self._extend(finalists, range(FRESH, FRESH + runs))

    def _merit(self, candidate: Candidate) -> tuple[float, float]:
        return candidate.merit(self._goal.money, self._goal.confidence)

    def _extend(self, candidates: list[Candidate], indices: range) -> None:
        store, cells = self._store, [self._cells.index(candidate) for candidate in candidates]
        missing = [(cell, index) for index in indices for cell in cells]
        missing = [key for key in missing if key not in store.done]
        if missing:
            store.check(self._workers.each)
        for key, runs in self._workers.each(missing):
            store.add(key, runs)
            self._done += 1
            if self._progress is not None:
                self._progress(self._done, self._total and max(self._total, self._done))
        for candidate, cell in zip(candidates, cells, strict=True):
            own = candidate.fresh if indices.start >= FRESH else candidate.searched
            own[:] = [store.done[cell, index][0] for index in indices]


def _groups(field: list[Candidate]) -> list[list[Candidate]]:
    groups: dict[str, list[Candidate]] = {}
    for candidate in field:
        groups.setdefault("exact" if candidate.follows_pool else candidate.agent, []).append(
            candidate
        )
    return list(groups.values())


def _work(field: list[Candidate], runs: int, cost: Callable[[Candidate], float]) -> float:
    """What a race and its confirmation would cost, if the dearest options go on."""
    total, dearest = 0.0, 0.0
    for group in _groups(field):
        costs, before = np.sort([cost(candidate) for candidate in group])[::-1], 0.0
        for part, share in _STAGES:
            total += costs.sum() * (part - before) * runs * (len(costs) > 1 or not before)
            costs, before = costs[: max(math.ceil(share * len(costs)), 1)], part
        total, dearest = total + costs[0] * runs, max(dearest, costs[0])
    return float(total + 1.5 * dearest * runs)  # The stored pool, and often a longer hold.
