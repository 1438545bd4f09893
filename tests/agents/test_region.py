"""A region remembers which of a table's rows it has ruled out. That must change no pick."""

import numpy as np
import pytest

from poolstream.agents import Lookahead, Secretary, Swap, UtilityRule
from poolstream.agents.scoring import region
from poolstream.sim import Table, simulate


class WithoutRows(Table):
    """It gives the same elements, as a sampler would."""

    def rows(self, which):
        values, ys, rows = super().rows(which)
        return values[rows], ys, None


def coarse(history):
    """It moves in some rounds and not in others, and many rows tie."""
    centre = (0.37 * (len(history) // 2)) % 1
    return lambda xs: -abs(xs - centre).round(1)


def unchanging(history):
    return lambda xs: xs.round(1)


def picks(kind, fit, table):
    stream = table(np.linspace(0, 1, 40), np.zeros(40))
    runs = (simulate(kind(UtilityRule(fit), 14, 8), stream, seed=seed) for seed in range(10))
    return [(run.output, run.observed) for run in runs]


@pytest.mark.parametrize("fit", [coarse, unchanging])
@pytest.mark.parametrize("kind", [Swap, Secretary, Lookahead])
def test_a_table_gives_the_picks_that_its_values_give(kind, fit):
    assert picks(kind, fit, Table) == picks(kind, fit, WithoutRows)


class CeilingsThatForgetTheLatestCut(region._Ceilings):
    def members(self, block, cuts):
        return super().members(block, cuts[:-1])


def test_that_check_rejects_a_broken_memory(monkeypatch):
    monkeypatch.setattr(region, "_Ceilings", CeilingsThatForgetTheLatestCut)
    assert picks(Swap, coarse, Table) != picks(Swap, coarse, WithoutRows)
