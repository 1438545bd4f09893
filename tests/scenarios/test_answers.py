"""Intervals, verdicts, savings, and the one screen that shows them."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from scipy import stats

from poolstream.scenarios import InputError, Metric, Scenario, Study, Trial, plan
from poolstream.scenarios.report.conclusion import conclude
from poolstream.scenarios.report.json_form import as_json
from poolstream.scenarios.report.tables import overview
from poolstream.scenarios.report.wording import times
from poolstream.sim.demo import highest, uniform
from poolstream.sim.study.summary import Unit
from tests.problems import LEVEL

ACCURACY = Metric("accuracy", limit=1, unit=Unit.SHARE)


def test_at_sixty_runs_an_interval_is_about_twice_a_t_interval():
    def ratio(values):
        t_width = np.ptp(stats.t.interval(0.95, 59, scale=stats.sem(values)))
        return np.ptp(ACCURACY.estimate(values)[1]) / t_width

    assert np.median([*map(ratio, np.random.default_rng(0).beta(70, 18, (200, 60)))]) <= 2.2


def test_thirty_runs_close_together_get_an_interval_close_together():
    lower, upper = ACCURACY.estimate(np.random.default_rng(0).uniform(0.989, 0.993, 30))[1]
    assert 0.989 < lower < 0.991 < upper < 0.993


@pytest.mark.parametrize("collapses", [0, 0.01])
def test_intervals_hold_at_all_times_where_t_intervals_do_not(collapses):
    rng, looks, misses = np.random.default_rng(0), [12, 15, 20, 30, 45, 70, 100, 150], [0, 0]

    def draw(n):
        return np.where(rng.random(n) < collapses, 0.1, rng.beta(70, 18, n))

    population = draw(200_000)
    for _ in range(120):
        values = draw(150)
        limits = ACCURACY.within_pilot(values)
        truth = np.clip(population, limits.low, limits.high).mean()
        ours = [ACCURACY.estimate(values[:n])[1] for n in looks]
        fixed = [
            stats.t.interval(0.95, n - 1, values[:n].mean(), stats.sem(values[:n])) for n in looks
        ]
        misses[0] += not all(lower <= truth <= upper for lower, upper in ours)
        misses[1] += not all(lower <= population.mean() <= upper for lower, upper in fixed)
    most = stats.binom.isf(LEVEL, 120, 0.05)
    assert misses[0] <= most < misses[1]


SECONDS = {"first": 2, "pool": 20, "quantile": 45, "swap": 65}


def judged(runs=200, noise=0.01, margin=None, **successes):
    """Real runs whose outcomes are replaced by given means, plus noise, and times by `SECONDS`."""
    agents = {"agents": "pool,swap,quantile,first", "pool_size": 20, "budget": 2, "jobs": 1}
    results, rng = (
        Study("theorem12", **agents).results(runs=1, margin=margin),
        np.random.default_rng(0),
    )
    (cell,) = results.cells
    cell.runs[:] = [
        replace(
            run,
            outcomes={"success": successes[run.agent] + rng.normal(0, noise)},
            costs=replace(run.costs, duration=SECONDS[run.agent]),
        )
        for _ in range(runs)
        for run in cell.runs
    ]
    return results


@pytest.mark.parametrize(
    ("first", "quantile", "agent", "expected"),
    [
        (0.7, 0.8, "quantile", ["rule beats random", "quantile does as well as swap"]),
        (0.6, 0.7, "swap", ["rule beats random", "quantile does worse"]),
        (0.9, 0.7, "first", ["does worse than random", "quantile does worse", "first does better"]),
        (
            0.8,
            0.9,
            "quantile",
            ["no better than random", "quantile does better", "first does as well"],
        ),
    ],
)
def test_the_verdict_follows_the_paired_runs(first, quantile, agent, expected):
    found = conclude(judged(pool=0.8, swap=0.8, first=first, quantile=quantile))
    text = " ".join(found.findings)
    assert all(
        phrase in text for phrase in [*expected, "bottleneck of swap is waiting for elements"]
    )
    assert (found.agent, found.more_runs) == (agent, 0)


def test_the_margin_suits_the_outcome_and_can_be_set():
    means = {"pool": 0.99, "swap": 0.99, "first": 0.9, "quantile": 0.98, "noise": 0.001}
    assert conclude(judged(**means)).agent == "swap"
    assert conclude(judged(margin="2 points", **means)).agent == "quantile"
    with pytest.raises(InputError, match="write it like 2%"):
        conclude(judged(margin=2, **means))


def test_an_open_verdict_says_about_how_many_runs_it_needs():
    def more(runs):
        return conclude(judged(runs, 0.04, pool=0.8, swap=0.8, first=0.6, quantile=0.8)).more_runs

    needed = next(runs for runs in range(30, 900, 10) if not more(runs))
    assert needed / 3 < 30 + more(30) < 3 * needed
    early = conclude(judged(3, pool=0.8, swap=0.8, first=0.7, quantile=0.8))
    assert early.recommendation.startswith("It is too early")
    assert "more runs (1 minute on" in early.outlook[0]


def test_many_clipped_runs_bring_the_full_range_too():
    results = judged(40, pool=0.8, swap=0.8, first=0.7, quantile=0.8)
    runs = results.cells[0].runs
    runs[-40:] = [replace(run, outcomes={"success": 0.0}) for run in runs[-40:]]
    assert "runs were clipped, and on the full range" in overview(results).notes[1]


class Total(Scenario):
    """Random picks are worth a half each."""

    def trial(self, seed):
        return Trial(highest, uniform, {"total": lambda output: sum(x for x, _ in output)})


class Mean(Scenario):
    def trial(self, seed):
        return Trial(highest, uniform, {"mean": lambda output: np.mean([x for x, _ in output])})


JOB = {
    "pool_size": 39,
    "budget": 8,
    "jobs": 1,
    "label_time": 10,
    "label_spread": 0,
    "label_cost": 2,
}


def test_the_saving_is_that_of_the_closed_form():
    """The best 8 of 39 sum to 7.1, which takes 14.2 random picks."""
    results = Study(Total, agents="pool,first", currency="EUR", runs=200, **JOB).results()
    agents = as_json(results)["agents"]
    assert agents["pool"]["random_labels"] == pytest.approx(14.2, abs=0.6)
    assert agents["first"]["random_labels"] == pytest.approx(8)
    assert agents["pool"]["random_picks"]["seconds"] == pytest.approx(141, abs=0.5)
    assert agents["pool"]["random_picks"]["money"] == 28
    assert overview(results).rows[0][-2:] == ["16.00 EUR", "14"]


def test_where_random_picks_never_get_there_it_says_more_than():
    results = Study(Mean, agents="swap", runs=3, **JOB).results()
    assert "more than 32 labels" in conclude(results).saving[0]
    assert "It saves more than 24 labels and $48.00" in conclude(results).saving[0]
    assert as_json(results)["agents"]["swap"]["random_labels"] is None


def test_until_clear_stops_when_settled_or_at_max_runs(tmp_path):
    settled = Study(Total, agents="swap,first", until_clear=True, **JOB).results()
    assert (settled.cells[0].replications, conclude(settled).more_runs) == (20, 0)
    close = Study(Total, agents="swap", sweep={"seed": [0, 1]}, margin=1e-6, **JOB)
    assert len(close.run(until_clear=True, max_runs=25)) == 2 * 25
    with pytest.raises(InputError, match="until_clear decides"):
        Study(Total, until_clear=True, runs=5)


def test_a_sweep_gets_one_verdict_on_what_matters():
    job = {key: value for key, value in JOB.items() if key not in ("pool_size", "label_time")}
    sweep = {"pool_size": [10, 20, 80], "label_time": [1, 100]}
    found = conclude(Study(Total, agents="pool", sweep=sweep, runs=40, **job).results())
    size, speed = found.findings
    assert size.startswith("pool_size matters for total (80 over 10: +2.")
    assert "label_time" in speed
    assert "A run takes" in speed
    assert (found.cell.record.label, found.more_runs) == ("pool_size=80, label_time=1s", 0)


def test_the_answer_fits_one_screen_and_detail_is_an_option(cli):
    line = "compare digits -m 30 -q 6 --label-time 40s --label-cost 0.5 --runs 12 --jobs 1 --out o"
    lines = cli(line).stdout.splitlines()
    assert len(lines) <= 40
    assert max(map(len, lines)) <= 100
    assert any(line.split()[:3] == ["first", "random", "picks"] for line in lines)
    detail = cli(line, "--detail").stdout
    assert all(phrase in detail for phrase in ("elements observed", "mean of clip(accuracy, "))
    found, runs = json.loads(cli(line, "--json").stdout), pd.read_csv("o/runs.csv")
    assert found["agents"]["swap"]["accuracy"]["mean"] == pytest.approx(
        runs.query("agent == 'swap'")["accuracy"].mean()
    )


def test_a_column_of_times_has_one_unit():
    assert times([45, 600, 8600]) == ["0.75 min", "10.00 min", "143.33 min"]


def test_a_baseline_is_not_told_to_shrink_its_pool():
    (line,) = conclude(Study(Total, agents="first", runs=30, jobs=1).results()).findings
    assert line.endswith("; a faster stream would help.")


def test_a_notebook_shows_tables_and_nothing_shows_an_address():
    study = Study(Total, agents="swap", variants={"<b>a</b>": {}}, runs=2, **JOB)
    results, found = study.results(), plan(Total, runs=2, **JOB)
    for shown in (results, found):
        page = BeautifulSoup(shown._repr_html_(), "html.parser")
        assert "total" in [heading.get_text() for heading in page("th")]
        assert not page("b")
    assert " at 0x" not in repr([study, results, found])


def test_clipping_cannot_hide_a_loss_in_every_run():
    found = conclude(judged(3, 0, "30%", pool=1, swap=1, first=0, quantile=0))
    assert found.agent == "swap"


def test_nothing_is_recommended_if_no_run_gets_anywhere():
    found = conclude(Study(Total, agents="swap", deadline=1, runs=2, **JOB).results())
    assert (found.recommendation[:26], found.saving) == ("Nothing can be recommended", ())


def test_a_period_that_ends_early_costs_the_studys_guarantee_too():
    found = as_json(Study(Total, agents="swap", period=9, periods=2, runs=1, **JOB).results())
    assert not found["agents"]["swap"]["exact"]
    assert "within P(unfinished) of the pool's law. A limit cut 1 of 1" in found["verdict"][0]


def test_random_picks_cost_what_their_own_staff_charge():
    staff = [{"shift": "00:00-00:01", "label_cost": 0}, {"shift": "00:01-24:00", "label_cost": 9}]
    job = JOB | {"budget": 4, "staff": staff, "agents": "first", "runs": 2}
    first = as_json(Study(Total, **job).results())["agents"]["first"]
    assert first["random_picks"]["money"] == first["money"]["mean"] == 0


def test_a_replay_fits_one_screen_and_its_shifts_follow_the_files_clock(cli):
    times = pd.date_range("2024-01-03 17:51", periods=600, freq="s")  # A Wednesday.
    xs = np.random.default_rng(0).random(600)
    pd.DataFrame({"date": times, "x": xs, "y": xs > 0.5}).to_csv("t.csv", index=False)
    line = "compare t.csv --target y --replay -m 9 -q 3 --runs 2 --jobs 1"
    assert len(cli(line, "--label-time", 1, "--label-cost", 1).stdout.splitlines()) <= 40
    found = cli(line, "--agents", "first", "--staff", "[{shift='Thu 09:00-17:00'}]", "--json")
    assert json.loads(found.stdout)["agents"]["first"]["duration"]["mean"] == 15 * 3600 + 9 * 60
