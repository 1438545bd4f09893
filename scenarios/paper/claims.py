"""Every check, in the order of its paper.

A check is a function of an `Experiment`. It yields a `ClaimRow` for each claim that it tests, and
perhaps a `Chart`.
"""

from poolstream.scenarios.paper import (
    anytime,
    deviations,
    emulation,
    gap,
    learning,
    lemmas,
    lower_bounds,
    swap_and_lookahead,
)

CHECKS = {
    "Sabato and Hess": [
        lemmas.lemma2,
        emulation.wait,
        emulation.nowait,
        emulation.general,
        lemmas.lemma5,
        gap.good_pools,
        gap.growth,
        gap.foresight_cost,
        gap.foresight_law,
        lemmas.lemma8,
        gap.two_permutations,
        emulation.secretary,
        emulation.secretary_costs,
        learning.theorem12,
        learning.theorem13,
        lemmas.lemma14,
        learning.theorem15,
        learning.theorem16,
    ],
    "Gavaldà": [
        deviations.theorem3,
        deviations.theorem4,
        deviations.theorem5,
        deviations.lemma6,
        deviations.lemma7,
        deviations.bernstein,
        deviations.theorem10,
        deviations.binomial_lower_bounds,
        deviations.theorem12,
        anytime.equation7,
        anytime.coverage,
        anytime.rate,
        anytime.price,
        anytime.three_phase_coverage,
        anytime.three_phase_gain,
        lower_bounds.theorem16,
        lower_bounds.too_narrow,
    ],
    "poolstream": [
        swap_and_lookahead.swap,
        swap_and_lookahead.tail,
        swap_and_lookahead.lookahead,
        swap_and_lookahead.ordered_bound,
    ],
}
