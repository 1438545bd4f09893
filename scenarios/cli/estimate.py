"""`poolstream estimate`: an interval for the mean of the numbers in a file or a pipe."""

import math
import sys
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from typing import Any

import click
import numpy as np
from rich.console import Console
from rich.live import Live
from rich.text import Text

from poolstream.agents import InputError
from poolstream.agents import estimate as e
from poolstream.agents.estimate.gavalda import LAMBDA
from poolstream.scenarios import values
from poolstream.scenarios.cli.flags import as_json, flags
from poolstream.scenarios.cli.screen import say, show_json, working
from poolstream.scenarios.readers.format import Format
from poolstream.scenarios.readers.numbers import read_numbers, stream_numbers
from poolstream.scenarios.readers.text import is_regular
from poolstream.scenarios.report.record import strict

_METHODS: dict[str, Callable[..., e.Estimator]] = {
    **e.METHODS,
    "hoeffding": e.Hoeffding,
    "dklr": e.StoppingRule,
}
_DEFAULT_BUDGET = 10**7
_BLOCK = 10_000
_REFRESH_SECONDS = 0.2
_SHUFFLED = "The values were taken in random order."
_ASSUMED = (
    "This assumes that the pipe's values are independent and identically distributed. If they are"
    " sorted or drift, save them to a file, which is read in random order."
)


@click.command()
@click.argument("file", required=False)
@click.option("--column", metavar="X", help="A column, by name or number from 1.")
@click.option(
    "--range",
    "limits",
    nargs=2,
    type=float,
    default=(0, 1),
    metavar="A B",
    help="Bounds known beforehand; B may be inf.  [default: 0 1]",
)
@click.option(
    "--delta", default="5%", show_default=True, help="The chance that any interval ever misses."
)
@click.option("--method", type=click.Choice(list(_METHODS)), default="auto", show_default=True)
@click.option(
    "--lambda",
    "lam",
    type=float,
    metavar="X",
    help=f"Gavaldà's lambda, above 1, for gavalda and three-phase.  [default: {LAMBDA}]",
)
@click.option("--precision", metavar="X", help="Stop at this relative precision: 5%.")
@click.option(
    "--max-values",
    type=click.IntRange(1),
    help=f"Stop here, {_DEFAULT_BUDGET:,} with --precision. Hoeffding's sample size.",
)
@click.option(
    "--clip", type=float, help="With B = inf, also estimate the mean of min(value, clip)."
)
@flags(Format, without=["day_first"])
@as_json
def command(
    file: str | None,
    column: str | None,
    limits: tuple[float, float],
    delta: str,
    method: str,
    lam: float | None,
    precision: str | None,
    max_values: int | None,
    clip: float | None,
    as_json: bool,
    **format: Any,
) -> None:
    """It reads FILE in random order, or a pipe as it flows. A pipe's values must be i.i.d.

    Ctrl-C prints the current result.
    """
    goal = None
    budget = max_values
    if precision is not None:
        goal = values.positive(values.share)(precision)
        budget = max_values or _DEFAULT_BUDGET
    estimators = _estimators(
        method, limits, delta=values.share(delta), goal=goal, size=max_values, clip=clip, lam=lam
    )
    if file == "-":
        file = None
    spelling = Format.parse(format)
    if file is not None or column is not None or is_regular(sys.stdin):
        numbers = _shuffled(_within(limits, read_numbers(file, column, spelling)))
        order = _SHUFFLED
    else:
        numbers = _watched(_within(limits, stream_numbers(spelling)), estimators)
        order = _ASSUMED
    stopped = "interrupt"
    with closing(numbers), suppress(KeyboardInterrupt):
        stopped = _consume(numbers, estimators, goal, budget)
    if as_json:
        result, *others = map(_record, estimators)
        result.update(delta=estimators[0].delta, method=method, stopped=stopped, order=order)
        if others:
            result["others"] = others
        show_json(strict(result))
        return
    say(_lines(estimators))
    if goal is not None:
        end = "reached" if stopped == "precision" else "not reached"
        say([f"A precision of {100 * goal:g}% was {end}."])
    say([order])


def _within(limits: tuple[float, float], numbers: Iterable[tuple[int, float]]) -> Iterator[float]:
    """The values of some (line, value) pairs. One that lies outside the limits is refused."""
    low, high = limits
    for line, value in numbers:
        if not low <= value <= high or value == math.inf:
            raise InputError(
                f"line {line}: {value:g} is not from {low:g} to {high:g}. Give the values' bounds"
                " with --range A B"
            )
        yield value


def _estimators(
    method: str,
    limits: tuple[float, float],
    *,
    delta: float,
    goal: float | None,
    size: int | None,
    clip: float | None,
    lam: float | None,
) -> list[e.Estimator]:
    """The first is the one reported, and the last the one whose precision counts."""
    low, high = limits
    if lam is not None and method not in ("gavalda", "three-phase"):
        raise InputError("--lambda is for --method gavalda or three-phase")
    if high == math.inf and method == "auto":
        estimators = [
            e.MeanLowerBound(low, delta),
            e.Quantile(0.95, low, delta),
            e.Quantile(0.5, low, delta),
        ]
        if clip is not None:
            estimators.append(e.ClippedMean(clip, low, delta))
        return estimators
    if clip is not None:
        raise InputError("--clip is for unbounded values: give --range 0 inf")
    if method == "hoeffding":
        if size is None:
            raise InputError("hoeffding needs its sample size beforehand: give --max-values")
        return [e.Hoeffding(low, high, delta, size=size)]
    if method == "dklr" and goal:
        return [e.StoppingRule(low, high, delta, eps=goal)]
    if lam is not None:
        return [_METHODS[method](low, high, delta, lam=lam)]
    return [_METHODS[method](low, high, delta)]


def _shuffled(numbers: Iterable[float]) -> Generator[float, None, None]:
    """A file's values in random order, with progress.

    All are checked first, since the estimate may stop before it meets a bad one.
    """
    with working("values") as progress:
        shuffled = np.random.default_rng(0).permutation(np.fromiter(numbers, float))
        for start in range(0, len(shuffled), _BLOCK):
            block = shuffled[start : start + _BLOCK]
            yield from block.tolist()
            progress(start + len(block), len(shuffled))


def _watched(
    numbers: Iterable[float], estimators: list[e.Estimator]
) -> Generator[float, None, None]:
    """A pipe's values. It has no known end, so a terminal shows the estimates so far instead."""
    console = Console(stderr=True)
    shown = 0.0
    with Live(console=console, transient=True, auto_refresh=False) as display:
        for value in numbers:
            yield value
            if console.is_terminal and time.monotonic() > shown + _REFRESH_SECONDS:
                display.update(Text("\n".join(_lines(estimators))), refresh=True)
                shown = time.monotonic()


def _consume(
    numbers: Iterable[float], estimators: list[e.Estimator], goal: float | None, budget: int | None
) -> str:
    """Give values to the estimators, and return what stopped that."""
    last = estimators[-1]
    next_check = 1
    for value in numbers:
        for estimator in estimators:
            estimator.update(value)
        if goal is not None and last.count >= next_check:
            next_check = math.ceil(1.05 * next_check)
            if last.interval.precision <= goal * (1 + 1e-9):
                return "precision"
        if last.count == budget:
            return "max-values"
    return "end"


def _record(estimator: e.Estimator) -> dict[str, Any]:
    return {
        "n": estimator.count,
        "estimand": estimator.estimand,
        "mean": estimator.mean,
        "estimate": estimator.estimate,
        **estimator.interval._asdict(),
        "relative_error": estimator.relative_error,
    }


def _lines(estimators: list[e.Estimator]) -> list[str]:
    lines = [f"{estimators[0].count:,} values"]
    for estimator in estimators:
        lower, upper = estimator.interval
        digits = _digits(lower, upper)
        interval = f"{lower:.{digits}g} to {upper:.{digits}g}"
        if math.isinf(upper):
            interval = f"at least {lower:.6g}"
        estimate = f"{estimator.estimate:.{digits}g}" if estimator.count else "unknown"
        level = 100 * (1 - estimator.delta)
        line = f"{estimator.estimand}: {estimate}; {level:g}% interval {interval}"
        if estimator.relative_error < 1:
            error = math.ceil(1000 * estimator.relative_error - 1e-9) / 1000
            line += f"; relative error at most {error:.1%}"
        lines.append(line)
    return lines


def _digits(lower: float, upper: float) -> int:
    """Six significant digits, or as many as give the interval's width two."""
    if not 0 < upper - lower < math.inf:
        return 6
    return max(6, math.ceil(math.log10(max(-lower, upper) / (upper - lower))) + 2)
