"""Timing two things side by side, and printing the ratio."""

import gc
import statistics
import time


def cpu(work):
    """CPU seconds for each unit of work; `work` returns how many units it did."""
    gc.collect()
    start = time.process_time()
    units = work()
    return (time.process_time() - start) / units


def wall(work):
    start = time.perf_counter()
    units = work()
    return (time.perf_counter() - start) / units


def ratio(numerator, denominator, clock=cpu, repeats=5):
    """The median ratio of times over alternating runs, and the median of each time."""
    pairs = [(clock(numerator), clock(denominator)) for _ in range(repeats)]
    first, second = zip(*pairs, strict=True)
    ratios = [a / b for a, b in pairs]
    return statistics.median(ratios), statistics.median(first), statistics.median(second)


def compare(what, numerator, denominator, clock=cpu, repeats=5, **goal):
    """Print the ratio of two times, and the times."""
    value, first, second = ratio(numerator, denominator, clock, repeats)
    report(what, value, detail=f"{_in_units(first)} against {_in_units(second)}", **goal)


def _in_units(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-6:.3g} us"


def report(what, value, *, at_least=None, at_most=None, detail=""):
    if at_least is None and at_most is None:
        goal = ""
    elif at_most is None:
        goal = f">= {at_least:g} {'met' if value >= at_least else 'MISSED'}"
    else:
        goal = f"<= {at_most:g} {'met' if value <= at_most else 'MISSED'}"
    print(f"{what:<62}{value:>8.3g}  {goal:<15}{detail}", flush=True)
