"""`poolstream paper` covers both papers, and each of its checks disagrees with a broken version."""

import json
import math
import sys
from itertools import islice
from typing import NamedTuple

import numpy as np
import pytest

from poolstream.agents import theory
from poolstream.scenarios.cli import paper
from poolstream.scenarios.paper import (
    anytime,
    deviations,
    emulation,
    gap,
    learning,
    lemmas,
    lower_bounds,
    paths,
    permutations,
    swap_and_lookahead,
)
from poolstream.scenarios.paper.claims import CHECKS
from poolstream.scenarios.paper.evidence import Verdict
from poolstream.scenarios.paper.experiment import ClaimRow, Experiment
from tests.scenarios import broken

EFFORT = 0.1
THEOREMS = {
    "Sabato and Hess": (3, 4, 6, 7, 9, 10, 11, 12, 13, 15, 16),
    "Gavaldà": (3, 4, 5, 10, 12, 13, 14, 16, 18),
}


class Fault(NamedTuple):
    """With `breaks(real)` in the place of the thing called `name`, these rows must disagree.

    The name is looked up in `module`, which by default is the check's own. Where a row says that
    something is false as printed, the fault is to mend it.
    """

    check: object
    rows: list
    name: str
    breaks: object
    module: object = None
    effort: float = EFFORT

    def inject(self, monkeypatch):
        module = self.module or sys.modules[self.check.__module__]
        monkeypatch.setattr(module, self.name, self.breaks(getattr(module, self.name)))


def subclass(mixin):
    """Break a class with the methods of one from `broken`."""
    return lambda real: type(mixin.__name__, (mixin, real), {})


def result_times(factor):
    """Break a function by scaling what it returns."""
    return lambda real: lambda *args, **keywords: factor * real(*args, **keywords)


def argument_times(factor, place=0):
    """Break a function by scaling one of its positional arguments."""

    def breaks(real):
        def wrong(*args, **keywords):
            args = list(args)
            args[place] = factor * args[place]
            return real(*args, **keywords)

        return wrong

    return breaks


def replaced_by(wrong):
    return lambda real: wrong


def printed_success_probability(real):
    return lambda n, cutoff: real(n, cutoff) - 1 / n


def lemma6_shifted_the_wrong_way(real):
    def wrong(p, least, most):
        spread = math.sqrt(len(most) * p * (1 - p))
        return real(p, least, most - 2 * math.sqrt(2) * spread)

    return wrong


def lemma11_without_its_shift(n, p, eps):
    return np.exp(-(eps**2) * p * n / (2 * 0.9 * (1 - p)))


def equation7_relative_to_the_truth(real):
    def mended(mean, alpha, beta):
        return np.maximum(real(mean, alpha, beta), beta / np.maximum(mean - beta, 1e-300))

    return mended


NO_SCORES = subclass(broken.ScoresAllSymbolsAlike)
NO_LOGARITHM = subclass(broken.HasNoLogarithm)
UNION_BOUND = subclass(broken.SharesDeltaAmongTrials)
SMALL_POOL = subclass(broken.DrawsTooSmallAPool)
EXTRA_SELECTIONS = subclass(broken.SelectsAgainAfterEachPick)
ONE_LATE = subclass(broken.StartsOneElementLate)
FAULTS = [
    Fault(lemmas.lemma2, [0], "_least_wait", result_times(1 / 4)),
    Fault(emulation.wait, [0, 1], "Wait", subclass(broken.TakesAnyElement)),
    Fault(emulation.nowait, [0], "NoWait", subclass(broken.FlipsResponses)),
    Fault(emulation.nowait, [1], "NoWait", EXTRA_SELECTIONS),
    Fault(emulation.general, [0], "General", SMALL_POOL),
    Fault(emulation.general, [1, 2], "General", subclass(broken.WastesElementsOnEachAttempt)),
    Fault(lemmas.lemma5, [0], "_near_entries", lambda real: lambda distance: real(3 * distance)),
    Fault(lemmas.lemma5, [1], "_near_entries", lambda real: lambda distance: real(distance / 10)),
    Fault(gap.good_pools, [0], "_draw_two_kinds", argument_times(1 / 4), permutations),
    Fault(gap.growth, [0, 1, 2, 3], "decode", argument_times(0), permutations),
    Fault(gap.growth, [5, 6], "Foreseer", subclass(broken.CallsEveryPoolBad)),
    Fault(gap.foresight_cost, [0], "Foreseer", ONE_LATE, effort=0.25),
    Fault(gap.foresight_law, [0], "Foreseer", subclass(broken.IgnoresResponses), effort=0.2),
    Fault(lemmas.lemma8, [0], "_OPEN_MARGIN", replaced_by(0.3)),
    Fault(
        gap.two_permutations,
        [0],
        "KIND_CHANCES",
        replaced_by(np.array([2, 2, 3, 1, 1]) / 9),
        permutations,
    ),
    Fault(emulation.secretary, [0], "success_probability", printed_success_probability, theory),
    Fault(emulation.secretary, [1, 2, 3], "Secretary", SMALL_POOL),
    Fault(emulation.secretary_costs, [0, 2, 4], "Secretary", SMALL_POOL),
    Fault(emulation.secretary_costs, [1, 3, 4, 5], "Secretary", EXTRA_SELECTIONS),
    Fault(learning.theorem12, [0, 1], "Theorem12", NO_SCORES, paths),
    Fault(learning.theorem13, [0, 1], "Theorem13", NO_SCORES, paths),
    Fault(lemmas.lemma14, [0], "VersionSpace", subclass(broken.KeepsHypothesesThatFitAnyLabel)),
    Fault(learning.theorem15, [0], "VersionSpace", subclass(broken.CertifiesTwiceTheError)),
    Fault(
        learning.theorem15,
        [1, 2],
        "VersionSpace",
        subclass(broken.ScoresAllPointsAlike),
        effort=0.4,
    ),
    Fault(learning.theorem16, [0], "Example1", subclass(broken.HasNoWindow)),
    Fault(learning.theorem16, [1, 2], "Theorem16", NO_SCORES, paths),
    Fault(deviations.theorem4, [0], "ever_deviates", argument_times(0.4, place=1)),
    Fault(deviations.theorem5, [0], "_crossed_in_window", argument_times(2.25)),
    Fault(deviations.lemma6, [0], "ever_outside", lemma6_shifted_the_wrong_way),
    Fault(deviations.lemma7, [0], "_chance_of_any", argument_times(18)),
    Fault(deviations.lemma7, [1], "_chance_of_any", argument_times(math.log(10) / 9)),
    Fault(deviations.bernstein, [0, 1], "_tail", argument_times(1 / 2, place=2)),
    Fault(deviations.theorem10, [0], "ever_deviates", argument_times(1 / 2, place=1)),
    Fault(
        deviations.binomial_lower_bounds,
        [0],
        "_lemma11_bound",
        replaced_by(lemma11_without_its_shift),
    ),
    Fault(deviations.binomial_lower_bounds, [1], "_lemma19_bound", result_times(0.95)),
    Fault(deviations.theorem12, [0], "_crossed_in_window", argument_times(math.sqrt(2))),
    Fault(anytime.equation7, [0], "_printed_eps", equation7_relative_to_the_truth),
    Fault(anytime.equation7, [1], "CountedFrequency", subclass(broken.ErrorRelativeToTheEstimate)),
    Fault(anytime.coverage, [0, 1], "CountedFrequency", NO_LOGARITHM),
    Fault(anytime.rate, [0], "CountedFrequency", UNION_BOUND),
    Fault(anytime.rate, [1], "CountedUnion", subclass(broken.SpendsAllOfDeltaEachTime)),
    Fault(anytime.price, [0], "FrequencyEstimator", UNION_BOUND),
    Fault(anytime.price, [0], "FrequencyEstimator", NO_LOGARITHM),
    Fault(
        anytime.three_phase_coverage,
        [0],
        "ThreePhaseEstimator",
        subclass(broken.TwentyTimesTooNarrow),
    ),
    Fault(
        anytime.three_phase_gain, [0], "ThreePhaseEstimator", subclass(broken.DoublesTheVariance)
    ),
    Fault(anytime.three_phase_gain, [0], "ThreePhaseEstimator", subclass(broken.HalvesTheVariance)),
    Fault(lower_bounds.theorem16, [0], "CountedFrequency", NO_LOGARITHM),
    Fault(lower_bounds.too_narrow, [0, 1], "_ever_wrong", argument_times(2)),
    Fault(swap_and_lookahead.swap, [0], "Swap", SMALL_POOL),
    Fault(swap_and_lookahead.swap, [1, 2], "Swap", subclass(broken.WaitsLonger)),
    Fault(swap_and_lookahead.tail, [0, 1], "Swap", subclass(broken.WaitsThreeTimesAsLong)),
    Fault(swap_and_lookahead.lookahead, [0, 1, 2], "Lookahead", SMALL_POOL),
    Fault(swap_and_lookahead.ordered_bound, [0], "Lookahead", ONE_LATE),
    Fault(swap_and_lookahead.ordered_bound, [1], "Wait", subclass(broken.StartsFarTooLate)),
]


def claims_in(items):
    return (item for item in items if isinstance(item, ClaimRow))


def verdicts_of(fault):
    """The verdicts on the fault's rows. Later rows are not run."""
    claims = claims_in(fault.check(Experiment(seed=0, effort=fault.effort)))
    first = list(islice(claims, max(fault.rows) + 1))
    return [first[row].evidence.verdict for row in fault.rows]


@pytest.mark.parametrize("fault", FAULTS, ids=lambda f: f"{f.check.__name__}-{f.name}-{f.rows[0]}")
@pytest.mark.slow
def test_a_broken_version_disagrees(fault, monkeypatch):
    if fault.effort != EFFORT:  # At EFFORT, the next test shows that the right version agrees.
        assert Verdict.DISAGREES not in verdicts_of(fault)
    fault.inject(monkeypatch)
    assert verdicts_of(fault) == [Verdict.DISAGREES] * len(fault.rows)


def test_relaying_an_agents_requests_is_no_fault_in_itself(monkeypatch):
    """Otherwise the broken agents would show nothing."""
    relayed = Fault(emulation.nowait, [0, 1], "NoWait", subclass(broken.Relay))
    relayed.inject(monkeypatch)
    assert verdicts_of(relayed) == [Verdict.AGREES, Verdict.AGREES]


@pytest.mark.slow
def test_every_theorem_has_a_row_and_every_row_can_fail(cli, tmp_path, monkeypatch):
    unbroken = []

    def watched(check):
        def run(experiment):
            items = list(check(experiment))
            rows = {row for fault in FAULTS if fault.check is check for row in fault.rows}
            unbroken.extend(claim for row, claim in enumerate(claims_in(items)) if row not in rows)
            return items

        return run

    monkeypatch.setattr(
        paper, "CHECKS", {name: list(map(watched, checks)) for name, checks in CHECKS.items()}
    )
    claims = json.loads(cli(f"paper --effort {EFFORT} --jobs 1 --out f --json").stdout)["claims"]
    assert list(claims[0]) == [
        "paper",
        "source",
        "claim",
        "predicted",
        "measured",
        "verdict",
        "note",
    ]
    assert {(name, f"Theorem {n}") for name, numbers in THEOREMS.items() for n in numbers} == {
        (claim["paper"], claim["source"]) for claim in claims if "Theorem" in claim["source"]
    }
    verdicts = {claim["verdict"] for claim in claims}
    assert verdicts == {"agrees", "false as printed", Verdict.OUT_OF_REACH}
    assert {claim.evidence.verdict for claim in unbroken} == {Verdict.OUT_OF_REACH}
    assert all(claim.note for claim in unbroken)
    assert {path.stem for path in (tmp_path / "f").glob("*.png")} == {
        *("figure2", "figure3", "frontier", "gap", "tail"),
        *("equation7", "coverage", "rate", "price", "three-phase", "floors"),
    }


def test_a_disagreement_is_printed_and_fails_the_command(cli, monkeypatch):
    monkeypatch.setattr(paper, "CHECKS", {"Gavaldà": [deviations.theorem5]})
    assert "[1] This is one case" in cli("paper --jobs 1").stdout
    (fault,) = [fault for fault in FAULTS if fault.check is deviations.theorem5]
    fault.inject(monkeypatch)
    assert "DISAGREES" in cli("paper --jobs 1", status=1).stdout
