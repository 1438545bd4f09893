"""How often a study's printed interval and its verdict are wrong, on outcomes of known laws.

python -m tests.benchmarks.verdicts
"""

import numpy as np

from poolstream.scenarios.studies.sweep import Sweep
from tests.scenarios.made_up import KINDS, collapsing, fixed, normal, until_clear

MARGIN = 0.02
QUICKER = {
    "loses nothing": normal(0.8, 0.04),
    "loses 2.1 points on average": normal(0.779, 0.04),
    "loses 35 points in 10% of runs": collapsing(0.1),
    "loses 45 points in 5% of runs": collapsing(0.05, loss=0.45),
}


def misses(law, mean, runs, studies):
    intervals = [
        fixed({"swap": law}, runs, seed).cells[0].agents["swap"].interval()
        for seed in range(studies)
    ]
    return np.mean([not lower <= mean <= upper for lower, upper in intervals])


def chosen(law, studies):
    """The share of studies that settle on the quicker agent, and their median runs."""
    wins = []
    runs = []
    for seed in range(studies):
        results = until_clear({"swap": normal(0.8, 0.04), "quantile": law}, seed, MARGIN)
        sweep = Sweep(results.cells)
        wins.append(sweep.ranking.choice.agent == "quantile" and not sweep.more_runs)
        runs.append(results.cells[0].replications)
    return np.mean(wins), np.median(runs)


if __name__ == "__main__":
    for kind, (law, mean) in KINDS.items():
        print(f"{kind}: missed in {misses(law, mean, 100, 1000):.1%} of 1,000 studies of 100 runs")
    for kind, law in QUICKER.items():
        share, runs = chosen(law, 300)
        print(f"One that {kind}: chosen in {share:.1%} of 300 studies, after {runs:.0f} runs")
