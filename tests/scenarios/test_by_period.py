"""Studies and plans whose budget renews, with spot checks."""

import json
import shlex
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from poolstream.agents import read_journal
from poolstream.scenarios import Study, plan
from poolstream.sim.run import Ending
from poolstream.sim.study.confidence import FIXED

DAY = 86400
QUICK = {"rule": "margin", "model": "naive-bayes", "target": "y", "jobs": 1}


def table(rows, flipped_from):
    xs = np.random.default_rng(0).normal(size=rows)
    return pd.DataFrame({"x": xs, "y": (xs > 0) ^ (np.arange(rows) >= flipped_from)})


@pytest.mark.slow
def test_quality_by_period_shows_a_change_and_the_recovery_from_it():
    """A tenth is held out, so the labels flip in the seventh day of 100 rows."""
    job = {"rate": "100/d", "period": "1d", "periods": 9, "pool_size": 100, "budget": 16}
    job |= {"replay": True, "holdout": 0.1, "spot_checks": "50%", "agents": "paced"}
    results = Study(data=table(1500, 600), **job, **QUICK).results(runs=2)
    paced = results.cells[0].agents["paced"]
    periods = paced.by_period.set_index("period")
    assert periods["quality"][[3, 4, 9]].min() > 0.9
    assert periods["quality"][2:].idxmin() == 7
    assert periods["alarms"][:4].sum() == 0 < periods["alarms"][[6, 7, 8]].sum()
    assert any("The alarm rang in 100% of runs" in line for line in results.verdict)
    assert len(results.report().as_json()["agents"]["paced"]["periods"]) == 9

    runs = [results.live_cells[0].replay(index)["paced"] for index in range(2)]
    checks = [each for run in runs for each in run.tickets if each.check and each.answered]
    checks = [each for each in checks if each.check.prediction is not None]  # There was a model.
    right = [each.check.prediction == each.y for each in checks if each.time // DAY == 6]
    assert periods["quality"][7] == pytest.approx(np.mean(right))
    judge = results.live_cells[0].trial(0).outcome
    assert paced.values()[0] == judge(runs[0].current_labels)["accuracy"]
    assert len(runs[0].current_labels) < len(runs[0].output)
    report = replace(results, live_cells=()).report()
    (figure,) = (each for each in report.figures() if each.name == "periods")
    (ax,) = figure.figure().axes
    assert (len(ax.lines), len(ax.collections)) == (1, 1)
    assert periods["lower"][7] < periods["quality"][7] < periods["upper"][7]


def test_the_interval_of_a_periods_quality_allows_for_runs_that_differ():
    """Each run has its own model, so its checks are alike. Of 400 studies, 5% may miss."""
    rng = np.random.default_rng(0)
    misses = 0
    as_if_independent = 0
    for _ in range(400):
        counts = rng.poisson(20, size=30)
        right = rng.binomial(counts, rng.beta(4, 1, size=30))
        lower, upper = FIXED.of_ratio(right, counts)
        assert upper - lower < 0.3
        misses += not lower <= 0.8 <= upper
        lower, upper = FIXED.of_share(np.arange(counts.sum()) < right.sum())
        as_if_independent += not lower <= 0.8 <= upper
    assert misses <= 20 < as_if_independent


def test_a_stored_pool_runs_beside_agents_that_make_spot_checks():
    job = {"pool_size": 30, "budget": 8, "spot_checks": 0.25, "agents": "pool,swap"}
    study = Study(data=table(200, 200), **job, **QUICK)
    checks = [
        sum(bool(t.check) for t in study.replay(0, name).tickets) for name in ("pool", "swap")
    ]
    assert checks == [0, 2]
    assert study.cells[0].record.agents["swap"].guarantee == "not exact"


@pytest.mark.parametrize("checks", ["", "--spot-checks 25%"])
def test_a_plan_with_a_period_deploys_the_job_that_it_simulated(cli, checks):
    frame = table(400, 400)
    frame.to_csv("t.csv", index=False)
    line = "plan t.csv --target y --model naive-bayes --period 1d --periods 2 --rate 80/d -q 8"
    found = json.loads(cli(f"{line} {checks} --agents paced --runs 3 --jobs 1 --json").stdout)
    assert (found["recommended"]["selected"], found["deployment_differs"]) == (16, [])
    simulate, deploy = (shlex.split(command)[1:] for command in found["commands"].values())
    study = json.loads(cli("", *simulate, "--runs", 1, "--jobs", 1, "--json").stdout)
    lines = [
        json.dumps({"x": {"x": x}, "y": y, "time": row * DAY / 80})
        for row, (x, y) in enumerate(frame[:160].itertuples(index=False))
    ]
    cli("", *deploy, input="\n".join(lines))
    state = read_journal("job.journal")
    simulated = study["settings"] | study["agents"]["paced"]["settings"]
    for name in ("pool_size", "budget", "period", "reference"):
        assert state.settings[name] == simulated[name]
    assert state.settings.get("spot_checks") == simulated["spot_checks"]
    assert [period.picks for period in state.periods()[:2]] == [8, 8]


def test_a_replay_does_not_sit_out_whole_periods_of_held_out_rows():
    rng = np.random.default_rng(0)
    times = pd.date_range("2025-03-03", periods=24 * 120, freq="h")
    table = pd.DataFrame({"at": times, "a": rng.normal(size=len(times))})
    table["y"] = table["a"] > 0
    study = Study(data=table, target="y", replay=True, period="1d", periods=5, agents="first")
    for index in range(5):
        (feed,) = study.cells[0].trial(index).feeds
        hours = feed.arrivals.seconds / 3600
        days = np.unique(hours // 24)
        assert (days == np.arange(len(days))).all()
        assert len(days) == len(np.unique(feed.stream.names.astype(int) // 24))
        assert (hours % 24 == feed.stream.names.astype(int) % 24).all()


def test_where_no_option_meets_the_limits_a_few_more_runs_on_time_decide_nothing():
    job = {"rate": "1/h", "period": "1d", "budget": 2}
    found = plan("offers", **job, agents="paced,first", runs=36, jobs=1)
    first, paced = sorted(found.finalists, key=lambda option: option.agent)
    for option, late in ((first, 5), (paced, 14)):
        option.runs = [
            replace(run, reason=Ending.STREAM if number < late else None, why_not_exact=[])
            for number, run in enumerate(option.runs)
        ]
    vars(found).pop("ranking", None)
    assert found.recommended is paced


@pytest.mark.parametrize("start", ["00:00", "17:00"])
def test_a_replay_streams_each_period_whole_or_not_at_all(start):
    times = pd.date_range(f"2025-03-03 {start}", periods=24 * 9, freq="h")
    table = pd.DataFrame({"at": times, "a": np.random.default_rng(0).normal(size=len(times))})
    table["y"] = table["a"] > 0
    study = Study(data=table, target="y", replay=True, period="1d", periods=5, agents="first")
    days = table["at"].dt.day
    held_out = set()
    for index in range(30):
        (feed,) = study.cells[0].trial(index).feeds
        streamed = days[feed.stream.names.astype(int)].value_counts()
        assert (streamed == days.value_counts()[streamed.index]).all()
        assert feed.arrivals.seconds.min() >= 0
        held_out |= set(days) - set(streamed.index)
    assert held_out == set(days)


def days_of(sizes):
    """A table with so many rows on each day."""
    rng = np.random.default_rng(0)
    days = np.repeat(np.arange(len(sizes)), sizes) + rng.random(sum(sizes))
    times = pd.Timestamp("2025-03-03") + pd.to_timedelta(np.sort(days), "D")
    values = rng.normal(size=len(times))
    return pd.DataFrame({"at": times, "a": values, "y": values > 0})


@pytest.mark.parametrize(
    "sizes",
    [[500, 500, 1], [300] * 4 + [1], [100, 900, 100, 300, 100, 1500], [200, 200, 10, 10] * 3],
)
def test_each_replay_holds_out_about_as_many_rows_as_it_says(sizes):
    job = {"replay": True, "period": "1d", "periods": 1, "agents": "first"}
    (cell,) = Study(data=days_of(sizes), target="y", **job).cells
    for index in range(30):
        (feed,) = cell.trial(index).feeds
        held_out = sum(sizes) - len(feed.stream.names)
        assert held_out == pytest.approx(cell.record.data["held_out"], rel=0.35)


def test_a_rare_class_that_came_in_one_period_is_still_streamed_and_judged():
    table = days_of([200] * 10)
    table["y"] = (table["at"].dt.day == 7) & (table["a"] > 0.5)
    job = {"replay": True, "period": "1d", "periods": 1, "agents": "first"}
    (feed,) = Study(data=table, target="y", **job).cells[0].trial(0).feeds
    assert 0 < table["y"][feed.stream.names.astype(int)].sum() < table["y"].sum()


@pytest.mark.parametrize(("kept", "is_on_time"), [(49, True), (47, False)])
def test_a_plan_with_periods_forgives_a_twentieth_of_the_budget(kept, is_on_time):
    job = {"rate": "10/h", "period": "1d", "budget": 10, "agents": "first"}
    option = plan("offers", **job, runs=2, jobs=1).recommended
    option.runs = [replace(run, reason=Ending.STREAM, kept=kept) for run in option.runs]
    assert option.on_time.tolist() == [is_on_time] * 2


@pytest.mark.parametrize(("periods", "is_said"), [(5, True), (2, False)])
def test_a_plan_says_when_a_replay_is_too_short_for_its_periods(periods, is_said):
    data = table(24 * 4, np.inf).assign(at=pd.date_range("2025-03-03", periods=24 * 4, freq="h"))
    job = {"replay": True, "period": "1d", "budget": 4, "agents": "first", "runs": 2}
    found = plan(data=data, periods=periods, **job, **QUICK)
    assert ("give fewer --periods" in " ".join(found.verdict)) == is_said
