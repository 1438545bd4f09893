"""The table of miss rates in docs/estimates.md: python -m tests.benchmarks.coverage"""

import numpy as np

from poolstream.sim.study.confidence import ANYTIME, FIXED
from tests.sim.test_confidence import ANY, KINDS, ever_misses, misses, student, studies

STUDIES = 20_000


def main():
    print("| Outcome | Student's, 100 runs | 20 runs | 100 | 1,000 | Ever, from 80 to 1,000 |")
    print("|---|---|---|---|---|---|")
    for kind in KINDS:
        samples, truth = studies(kind, STUDIES, 1000)
        rates = [misses(np.transpose(student(samples[:, :100])), truth)]
        for runs in (20, 100, 1000):
            rates.append(misses([ANY.interval(values[:runs]) for values in samples], truth))
        rates.append(np.logical_or(*ever_misses(ANYTIME.ends, samples, truth)).mean())
        print(f"| {kind} |", " | ".join(f"{rate:.1%}" for rate in rates), "|")
    samples, _ = studies("normal", STUDIES, 100)
    ratios = np.ptp(FIXED.ends(samples), axis=0) / np.ptp(student(samples), axis=0)
    print(f"Width over Student's: {ratios.mean():.2f}; over 1.25 in {np.mean(ratios > 1.25):.1%}")


if __name__ == "__main__":
    main()
