"""Testing, pair of runs by pair of runs, whether an agent's output has the pool's distribution."""

import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from poolstream.agents import Agent, Knowledge, Pool, Utility
from poolstream.agents.elements import Elements, Pair, as_array
from poolstream.agents.errors import require_count
from poolstream.agents.estimate import TwoSampleTest
from poolstream.agents.scoring.scorer import Scorer
from poolstream.agents.seeds import generator, model_seed, replication_seed
from poolstream.sim import simulate
from poolstream.sim.source.streams import Stream
from poolstream.sim.study.workers import Workers

_Feature = Callable[[list[Pair]], float]

DEFAULT_PAIRS = 500
_RANKED_PICKS = 6
_RANKING_SAMPLE_SIZE = 2000


@dataclass(frozen=True)
class Audit:
    """The result of comparing an agent's outputs with the pool's, in so many `pairs` of runs.

    `feature` names where they differ, or is None. `unfinished` counts the runs that were cut short,
    which are compared too.
    """

    agent: str
    pairs: int
    feature: str | None
    p_value: float
    unfinished: int

    @property
    def differs(self) -> bool:
        """Whether a difference was found."""
        return self.feature is not None

    def __str__(self) -> str:
        if self.differs:
            text = f"differs from the pool in {self.feature}, after {self.pairs:,} pairs"
        else:
            text = f"no difference found in {self.pairs:,} pairs"
        text = f"{self.agent}: {text} (p = {self.p_value:.2g})"
        if self.unfinished:
            text += f"; {self.unfinished} runs were cut short, which changes the law"
        return text


def audit(agent: Agent, stream: Stream, **options: Any) -> Audit:
    """Compare an agent with the pool until they differ or `pairs` are spent.

    It takes the options of `audits`. The chance of a false "differs" is at most `alpha`.
    """
    *_, last = audits(agent, stream, **options)
    return last


def audits(
    agent: Agent,
    stream: Stream,
    *,
    pairs: int = DEFAULT_PAIRS,
    seed: int = 0,
    alpha: float = 0.05,
    features: Mapping[str, _Feature] | None = None,
    jobs: int | None = 1,
    cluster: str | None = None,
    **world: Any,
) -> Iterator[Audit]:
    """Yield the audit as it stands after each pair of runs.

    Args:
        agent: The agent to compare with a pool of the same rule and sizes.
        stream: An i.i.d. stream.
        pairs: The most pairs of runs to make.
        seed: The seed of everything.
        alpha: The chance of a false "differs".
        features: More functions of an output to compare, by name.
        jobs: Worker processes; None is one a core.
        cluster: The address of a Dask scheduler to run on.
        world: Other arguments of `simulate`.
    """
    require_count("pairs", pairs)
    paired = _PairedRuns(agent, stream, seed, features or {}, world)
    test = None
    unfinished = 0
    waiting = {}  # Pairs finish in any order, and are tested in the order of their seeds.
    with Workers(paired, jobs, cluster) as workers:
        for index, result in workers.each(range(pairs)):
            waiting[index] = result
            if test is None:
                test = TwoSampleTest(list(result[0]), alpha)
            while test.count in waiting:
                ours, theirs, cut_short = waiting.pop(test.count)
                test.update(list(ours.values()), list(theirs.values()))
                unfinished += cut_short
                feature = test.leading_feature if test.rejected_at else None
                yield Audit(agent.name, test.count, feature, test.p_value, unfinished)
                if feature:
                    return


@dataclass(frozen=True)
class _PairedRuns:
    """The work that a worker does for one pair of runs."""

    agent: Agent
    stream: Stream
    seed: int
    features: Mapping[str, _Feature]
    world: dict[str, Any]

    def __call__(self, index: int) -> tuple[dict[str, float], dict[str, float], int]:
        """Return the agent's features, the pool's, and how many of the two runs were cut short."""
        agent = self.agent
        pool = Pool(
            agent.rule,
            agent.pool_size,
            agent.budget,
            batch=agent.batch,
            lag=agent.lag,
            reference=agent.reference,
        )
        seed = replication_seed(self.seed, index)
        runs = [simulate(arm, self.stream, seed=seed, **self.world) for arm in (agent, pool)]
        ours, theirs = [self._describe(run.output, pool, seed) for run in runs]
        return ours, theirs, sum(not run.finished for run in runs)

    def _describe(self, output: list[Pair], pool: Pool, seed: int) -> dict[str, float]:
        """Return the features of an output, by name."""
        xs = [_number(x) for x, _ in output] or [0.0]
        ys = [_number(y) for _, y in output] or [0.0]
        described = {
            "the number of picks": len(output),
            "the first element": xs[0],
            "the last element": xs[-1],
            "the mean element": float(np.mean(xs)),
            "the number of distinct elements": len(set(xs)),
            "the mean response": float(np.mean(ys)),
            "the number of distinct responses": len(set(ys)),
        }
        if isinstance(pool.rule, Utility):
            ranks = self._ranks(pool.rule, output, pool, seed) or [0.0]
            described["the picks' score ranks"] = np.log(np.add(ranks, 1e-4)).mean()
            described["the last pick's score rank"] = ranks[-1]
        return described | {name: feature(output) for name, feature in self.features.items()}

    def _ranks(self, rule: Utility, output: list[Pair], pool: Pool, seed: int) -> list[float]:
        """Return the share of the stream that outscores a pick in its round, for a few picks."""
        if not output:
            return []
        rng = generator(self.seed, "yardstick")
        values, ys, rows = self.stream.take(rng, 0, _RANKING_SAMPLE_SIZE)
        sample = Elements(values, np.zeros(len(ys)), np.arange(len(ys)), rows)
        reference = sample[-pool.reference_size :].xs if pool.reference_size else None
        # For each pick: the labels known, and its round's start.
        rounds: list[tuple[int, int]] = []
        for picks, labels in pool.rounds():
            rounds += [(labels, len(rounds))] * picks
        ranks = []
        for i in np.unique(np.linspace(0, len(output) - 1, _RANKED_PICKS, dtype=int)):
            labels, start = rounds[i]
            pending = [x for x, _ in output[labels:start]]
            knowledge = Knowledge(output[:labels], model_seed(seed), pending, reference)
            scorer = Scorer.fit(rule, knowledge)
            if scorer is None:
                continue
            pick = Elements(as_array([output[i][0]]), np.zeros(1), np.zeros(1, int))
            (score,) = scorer.scores(pick)
            others = scorer.scores(sample)
            is_higher = (others > score) & ~np.isclose(others, score, rtol=1e-9, atol=0)
            ranks.append(is_higher.mean())
        return ranks


def _number(value: Any) -> float:
    """Turn any value into a number, equal for equal values."""
    if isinstance(value, Real | np.bool_):
        return float(np.nan_to_num(float(value)))
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return float(np.nansum(value))
    if isinstance(value, dict):
        return sum(map(_number, value.values()))
    if isinstance(value, set | frozenset | tuple | list):
        return len(value)
    return zlib.crc32(str(value).encode()) / 2**32
