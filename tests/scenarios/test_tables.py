"""The digits of a table, and what it leaves out to fit a screen."""

import math
import re

import pytest

from poolstream.scenarios import Study, plan
from poolstream.scenarios.report.wording import digits_for
from poolstream.sim.study.summary import Unit


def offers(**settings):
    return Study(
        "offers", **{"horizon": 30, "budget": 4, "runs": 10, "jobs": 1} | settings
    ).results()


def fits(results):
    lines = str(results).splitlines()
    return len(lines) <= 40 and max(map(len, lines)) <= 100


@pytest.mark.parametrize(
    ("unit", "mean", "interval", "written"),
    [
        (Unit.PLAIN, 4, (3.8, 4.15), "4.00: 3.80 to 4.15"),
        (Unit.PLAIN, 8000.5, (8000.25, 8000.75), "8,000.50: 8,000.25 to 8,000.75"),
        (Unit.PLAIN, 0, (0, 0), "0.00: 0.00 to 0.00"),
        (Unit.PLAIN, 1.62e8, (1.4e8, 1.88e8), "162M: 140M to 188M"),
        (Unit.MONEY, -2.5e6, (-2.9e6, -2.1e6), "-$2.50M: -$2.90M to -$2.10M"),
        (Unit.MONEY, 25, (20, 29.5), "$25.00: $20.00 to $29.50"),
        (Unit.SHARE, 0.985, (0.979, 0.991), "98.50%: 97.90% to 99.10%"),
        (Unit.SECONDS, 150, (110, 190), "2.50 min: 1.83 to 3.17 min"),
    ],
)
def test_a_mean_and_its_interval_have_the_same_digits(unit, mean, interval, written):
    digits = digits_for(unit, [mean], [interval], "$")
    assert f"{digits.value(mean)}: {digits.span(interval)}" == written


def test_all_rows_have_the_same_digits():
    rows = offers(agents="pool,paced,first", values="norm(-5, 1)").report().table.rows
    decimals = re.findall(r"\.(\d+)", " ".join(entry for row in rows for entry in row[1:5]))
    assert len(decimals) == 3 * 3 + 2 * 3
    assert len(set(map(len, decimals))) == 1


def test_millions_fit_and_need_no_exponent():
    results = offers(agents="pool,paced,first", values="lognorm(1, scale=3e7)", label_cost=25000)
    assert fits(results)
    assert "e+" not in str(results)
    assert results.report().table.rows[0][1] == f"{results.table()['value'][0] / 1e6:.0f}M"


def test_a_sweep_of_two_settings_with_wages_fits_and_shows_every_agent():
    results = offers(
        agents="pool,rolling,paced,quantile,first",
        label_time="10min",
        hourly_wage=30,
        answer_within="20min",
        sweep={"annotators": [1, 4], "reach": [0, 10, 30]},
    )
    assert fits(results)
    assert {row[0] for row in results.report().table.rows} == set(results.table()["agent"])
    whole = results.report(in_full=True).table
    assert len(whole.rows) == 14
    assert " to " in whole.rows[-1][whole.columns.index("behind") + 1]


def test_a_sweep_with_many_remarks_fits_by_leaving_out_rows():
    job = {"agents": "pool,swap,lookahead,first", "pool_size": 20, "budget": 3, "deadline": "3min"}
    job |= {"label_time": 20, "hourly_wage": 20, "answer_within": "30s", "runs": 10, "jobs": 1}
    results = Study(
        "promotion", sweep={"reach": [0, 200], "annotators": [1, 2, 3]}, **job
    ).results()
    assert fits(results)
    table = results.report().table
    assert f"{len(table.rows)} of the 15 rows" in table.title
    assert {row[0] for row in table.rows} == {"pool", "swap", "lookahead", "first"}


def test_a_plan_fits_and_keeps_its_whole_frontier_elsewhere():
    found = plan(
        "labelling",
        data="iris",
        model="logistic",
        agents="swap,paced,first",
        rule="cover",
        budget=6,
        pool_size=30,
        deadline="10min",
        label_time=40,
        label_cost=0.5,
        hold=5,
        initial_labels=3,
        runs=4,
        jobs=1,
    )
    whole = found.report(in_full=True).table.rows
    assert len(whole) == len(found.table())
    shown = found.report().table.rows
    assert len(found.finalists) < len(shown) < len(whole)
    assert sum(math.ceil(len(line) / 100) or 1 for line in str(found).splitlines()) <= 40
    gains = [re.search(r"95% interval [^)]*", line) for line in found.verdict]
    gains = [gain[0] for gain in gains if gain]
    assert len(set(gains)) == len(gains) > 2  # No comparison is told twice.


def test_an_interval_above_zero_is_not_called_no_difference():
    results = offers(agents="pool,first", runs=5)
    assert results.table()["behind_lower"][1] > 0
    assert "With storage, pool has too few runs to judge (a gain of" in " ".join(results.verdict)
