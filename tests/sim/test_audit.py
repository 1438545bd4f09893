"""The audit finds agents that differ from the pool, and claims no more than it found."""

import pytest

from poolstream.agents import First, General, QuantileFilter, Swap
from poolstream.sim.demo import highest, uniform
from poolstream.sim.study import audit
from tests.problems import RANDOMISED


def test_it_names_the_feature_in_which_a_baseline_differs():
    found = audit(QuantileFilter(highest, 50, 5), uniform)
    assert found.differs
    assert f"differs from the pool in {found.feature}" in str(found)
    assert found == audit(QuantileFilter(highest, 50, 5), uniform, jobs=2)


@pytest.mark.parametrize(
    ("agent", "stream"),
    [(Swap(highest, 20, 4, batch=2), uniform), (General(RANDOMISED.rule, 3, 2), RANDOMISED.stream)],
)
def test_it_never_says_same(agent, stream):
    assert str(audit(agent, stream, pairs=300, alpha=1e-3)).startswith(
        f"{agent.name}: no difference found in 300 pairs"
    )


def test_it_audits_black_boxes():
    assert audit(First(RANDOMISED.rule, 9, 2), RANDOMISED.stream).differs


def test_a_cap_that_changes_the_law_is_reported():
    found = audit(Swap(highest, 20, 4), uniform, max_elements=60)
    assert found.differs
    assert f"{found.unfinished} runs were cut short" in str(found)
