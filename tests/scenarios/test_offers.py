"""The offers scenario, and paced in plans and from the shell."""

import json
import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from poolstream.agents import Agent, InputError, Observe, Paced, Select, read_journal
from poolstream.scenarios import Study, plan
from poolstream.scenarios.builtin.offers import Offers
from poolstream.scenarios.studies.cell import CellMaker
from poolstream.scenarios.studies.loading import Loader
from poolstream.scenarios.studies.replication import Replication
from poolstream.sim import Table, plots, simulate
from poolstream.sim.demo import highest
from tests.problems import LEVEL


def cell(**given):
    make = CellMaker("offers", Loader())
    return make(make.kind.options.parse(given))


def values_taken(runs):
    return {name: sorted(y for _, y in run.output) for name, run in runs.items()}


def test_by_default_every_agent_takes_8_of_the_same_100_offers():
    runs = cell().replay(0)
    assert list(runs) == ["pool", "rolling", "dynamic", "paced", "kleinberg", "first"]
    for run in runs.values():
        assert (run.finished, len(run.output)) == (True, 8)
        assert run.observed + run.missed <= 100
        assert sum(y for _, y in run.output) <= sum(y for _, y in runs["pool"].output) + 1e-9


def test_an_agent_that_knows_the_distribution_does_not_hide_what_foresight_gains():
    study = Study("offers", agents="rolling,dynamic,paced", values="expon", runs=60, jobs=1)
    advice, *reasons = study.results().verdict
    (foresight,) = [line for line in reasons if line.startswith("With foresight")]
    assert "dynamic" in advice
    assert "It does better than paced (a gain of" in foresight


def test_a_verdict_says_nothing_of_exactness_or_a_pool_that_no_stream_agent_has(tmp_path):
    pd.DataFrame({"bid": np.arange(300.0)}).to_csv(tmp_path / "bids.csv", index=False)
    job = {"data": tmp_path / "bids.csv", "pool_size": 10, "budget": 2, "deadline": "3min"}

    def said(agents):
        return " ".join(Study("offers", agents=agents, runs=2, jobs=1, **job).results().verdict)

    assert "Exactness is not promised here: the stream is not i.i.d." in said("pool,swap")
    assert "Exactness" not in said("pool,paced")
    assert "a faster stream would help" in said("pool,paced")


@pytest.mark.parametrize("values", ["poisson(1)", "norm(-50, 3)", "bernoulli(0.5)"])
def test_equal_and_negative_values_are_offers_like_any_other(values):
    offers = cell(values=values, agents="pool,rolling", reach=100)
    for index in range(5):
        taken = values_taken(offers.replay(index))
        assert taken["rolling"] == taken["pool"]


@pytest.mark.parametrize(
    ("values", "mean"),
    [
        ("uniform(0, 10)", 5),
        ("uniform(loc=10, scale=20)", 20),
        ("Normal(-100, 15)", -100),
        ("exponential", 1),
        ("expon(scale=40)", 40),
        ("lognormal", np.exp(0.5)),
        ("beta(2, 6)", 0.25),
    ],
)
def test_a_distribution_is_read_as_it_is_meant(values, mean):
    _, drawn, _ = cell(values=values).trial(0).stream.take(np.random.default_rng(0), 0, 20_000)
    assert drawn.mean() == pytest.approx(mean, rel=0.03)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"values": "uniform(10, 30)"}, "misread.*scale is the width"),
        ({"values": "expon(40)"}, "misread"),
        ({"values": "lognorm(0, 1)"}, "misread"),
        ({"values": "gamma"}, "write gamma like"),
        ({"values": "norm(0, -1)"}, "invalid"),
        ({"values": "cauchy"}, "no mean"),
        ({"values": "gauss"}, "no distribution 'gauss'"),
        ({"values": "1 + 1"}, "not a distribution"),
        ({"target": "bid"}, "no data file"),
        ({"replay": True}, "no data file"),
    ],
)
def test_what_would_be_misread_or_ignored_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        cell(**given)


@pytest.fixture
def bids(tmp_path):
    path = tmp_path / "bids.csv"
    pd.DataFrame({"who": "x", "bid": [9, 1, 2, 9, None, 3] * 6}).to_csv(path, index=False)
    return str(path)


@pytest.mark.parametrize("replay", [False, True])
def test_a_files_equal_values_are_different_offers(bids, replay):
    offers = cell(data=bids, target="bid", pool_size=30, reach=30, replay=replay)
    runs = offers.replay(0)
    taken = values_taken(runs)
    assert taken["pool"] == taken["rolling"] == taken["dynamic"] == [9] * 8
    assert ([y for _, y in runs["first"].output] == [9, 1, 2, 9, 3, 9, 1, 2]) == replay
    assert "Left out: 6 rows with no value." in offers.about


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"target": "bid"}, "30 values, fewer than the horizon of 100"),
        ({}, "as target: who, bid"),
        ({"target": "who"}, "not a finite number"),
        ({"target": "bid", "values": "expon"}, "not both"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(bids, given, message):
    with pytest.raises(InputError, match=message):
        cell(data=bids, **given)


@pytest.mark.parametrize(("reach", "lead"), [(40, 40), ("20s", 20)])
def test_the_forecasts_error_is_in_deviations_and_grows_with_the_lead(reach, lead):
    offers = cell(values="norm(0, 3)", forecast_error=0.5, reach=reach, rate="2/s")
    true = np.zeros((5000, 2))
    foreseen = offers.trial(0).forecast(true, np.full(5000, lead), np.random.default_rng(0))
    assert foreseen.std(axis=0) == pytest.approx([0.5 * 3 * 2, 0], rel=0.05)


def test_a_plan_finds_that_paced_makes_the_most_of_a_deadline():
    limits = {"deadline": "5min", "budget": 8, "label_time": "20s", "annotators": 2}
    found = plan("offers", agents="quantile,paced,first", runs=10, jobs=1, **limits)
    assert found.recommended.agent == "paced"
    assert found.recommended.on_time.all()


def test_select_paces_each_period(cli, tmp_path):
    sizes = np.random.default_rng(0).integers(1000, size=600).tolist()
    lines = [{"x": {"size": x}, "y": x > 500, "time": 3 * i} for i, x in enumerate(sizes)]
    options = ["--agent", "paced", "-m", "200", "-q", "4", "--period", "10min"]
    cli("select", *options, "--journal", "job", input="\n".join(map(json.dumps, lines)))
    periods = [int(ticket.time // 600) for ticket in read_journal(tmp_path / "job").tickets]
    assert periods == [0] * 4 + [1] * 4 + [2] * 4


def verdict(runs=30, **settings):
    return " ".join(Study("offers", runs=runs, jobs=1, **settings).results().verdict)


def test_a_plan_leaves_room_for_wages():
    """Twenty purchases would take all the money."""
    prices = {"money": 100, "label_cost": 5, "hourly_wage": 10, "label_time": "5min"}
    found = plan("offers", **prices, rate="60/h", agents="paced", runs=40, jobs=1)
    assert found.recommended.meets_limits
    assert 12 <= found.recommended.settings.budget < 20
    assert "in limits" in str(found)


def test_the_margin_does_not_swallow_the_gain_where_zero_is_far_off():
    job = {"agents": "paced,first", "label_time": "1s", "hourly_wage": 20}
    assert "use paced" in verdict(values="norm(280, 3)", **job).lower()


@pytest.mark.parametrize(
    ("world", "advice"),
    [
        ({"deadline": "1h", "rate": "1000/h"}, "try a larger pool"),
        ({"period": "1d", "periods": 3, "rate": "100/d"}, "try a smaller pool"),
    ],
)
def test_a_pool_that_does_not_suit_its_stream_is_no_case_against_storage(world, advice):
    text = verdict(agents="pool,dynamic", **world)
    assert "With storage, pool does worse" in text
    assert advice in text


def test_a_pool_that_waits_for_its_staff_is_not_told_to_shrink():
    world = {"period": "1d", "periods": 3, "rate": "1000/d", "label_time": "8h", "pool_size": 10}
    text = verdict(agents="pool,dynamic", **world)
    assert "as it spends most of its time waiting for purchases" in text
    assert "smaller pool" not in text


def test_a_pool_that_never_finishes_is_no_yardstick():
    """The error of no sensors at all is above 0, so it would give a ratio."""
    job = {"agents": "pool,paced", "horizon": 30, "budget": 2, "runs": 3, "jobs": 1}
    assert "offline pool" in Study("sensors", **job).results().verdict[0]
    assert "offline pool" not in Study("sensors", **job, deadline="15s").results().verdict[0]


def test_foresight_is_judged_across_variants_and_at_its_best_reach():
    variants = {
        "blind": {"agents": "paced"},
        "holds": {"agents": "paced", "hold": "30s"},
        "sees": {"agents": "rolling", "reach": 30},
    }
    assert "With foresight, rolling with variant=sees" in verdict(variants=variants)
    sweep = {"horizon": [50, 200], "reach": [5, 100]}
    assert "With foresight, rolling with reach=100" in verdict(agents="paced,rolling", sweep=sweep)


def test_swept_rates_keep_a_unit():
    study = Study("offers", agents="paced", sweep={"rate": ["5/h", "1/min", "2/d", 3]}, runs=2)
    levels = [cell.levels["rate"] for cell in study.results(jobs=1).cells]
    assert levels == ["5/h", "1/min", "2/d", "3/s"]


class Twin(Paced):
    pass


@pytest.mark.parametrize("world", [{"exclusive": True}, {"label_time": 20, "max_wait": 30}])
def test_equal_agents_that_share_a_world_tie_in_whatever_order_they_are_listed(world):
    def values(agents):
        runs = Study("offers", agents=agents, shared=True, runs=40, **world).run(jobs=1)
        return runs.pivot(index="run", columns="agent", values="value")

    found = values(["paced", Twin])
    assert found.equals(values([Twin, "paced"]))
    assert stats.ttest_rel(found["paced"], found["Twin"]).pvalue > LEVEL


def test_a_pool_whose_rivals_take_its_elements_is_no_measure_for_them():
    job = {"shared": True, "exclusive": True, "runs": 20}
    assert "pool" not in Study("offers", **job).cells[0].agents
    results = Study("offers", agents="pool,paced", horizon=100, pool_size=80, **job).results(jobs=1)
    verdict = " ".join(results.verdict)
    assert "Its rivals take offers" in verdict
    assert "offline pool" not in verdict
    assert "larger pool" not in verdict


def test_a_trace_calls_each_agent_what_its_study_does():
    study = Study("offers", agents=["paced", "paced", Twin], runs=2)
    for name in ("paced", "paced#2", "Twin"):
        assert set(study.replay(0, name).trace.selections()["agent"]) == {name}


def test_a_pool_that_a_deadline_cuts_short_is_no_measure_for_the_others():
    study = Study("offers", agents="pool,paced", horizon=100, deadline=100, runs=20)
    results = study.results(jobs=1)
    assert 0 < sum(results.cells[0].agents["pool"].cuts) < 20
    assert "offline pool" not in results.verdict[0]
    assert "ratio" not in results.table()


class Threshold:
    def decide(self, x):
        return x[0] > 0.9

    def learn(self, x, y):
        pass


def test_a_verdict_says_when_an_agent_loses_by_waiting_for_its_labels():
    def verdict(**more):
        study = Study("offers", agents=["paced", Threshold], label_time=10, runs=20, **more)
        return " ".join(study.results(jobs=1).verdict)

    assert re.search(r"Threshold misses \d+ offers while it waits .* longer lag", verdict())
    assert "equal terms" not in verdict(lag=8)
    assert "equal terms" not in verdict(think=60)


@pytest.mark.parametrize(
    ("values", "gain"), [("norm(1e9, 1)", r"1\d\.\d"), ("norm(1e-12, 1e-13)", r"1\.\d\de-12")]
)
def test_a_gain_is_legible_in_any_unit(values, gain):
    results = Study("offers", agents="paced,first", values=values, runs=20).results(jobs=1)
    assert re.search(f"a gain of {gain},", " ".join(results.verdict))


def test_a_row_for_several_horizons_has_no_one_ratio():
    study = Study("offers", agents="pool,first", sweep={"horizon": [20, 200]}, runs=10)
    results = study.results(jobs=1)
    (row,) = [line for line in str(results).splitlines() if line.startswith("first ")]
    assert "varies" in row
    assert results.verdict[0].startswith("Use first")
    assert "offline pool" not in results.verdict[0]


def test_a_sweep_over_scales_keeps_the_small_figures_and_names_both_sides():
    small, large = "expon(scale=3)", "expon(scale=3000000)"
    study = Study("offers", agents="paced", sweep={"values": [small, large]}, runs=10)
    results = study.results(jobs=1)
    mean = results.table()["value"].min()
    assert f" {mean:.1f} " in str(results)
    assert f"paced with values={large} does better than paced with values={small}" in " ".join(
        results.verdict
    )


def test_a_team_that_does_as_well_is_not_said_to_serve_as_well():
    job = {"rate": "1/min", "label_time": "20min", "hourly_wage": 30, "answer_within": "30min"}
    study = Study("offers", agents="paced", sweep={"annotators": [1, 2]}, runs=80, **job)
    results = study.results(jobs=1)
    (claim,) = [line for line in results.verdict if "does as well" in line]
    assert "has a service level of" in claim


def test_a_figure_that_is_saved_by_hand_has_no_type_3_font(tmp_path):
    results = Study("offers", agents="paced,first", runs=3).results(jobs=1)
    results.figures()["outcomes"].savefig(tmp_path / "figure.pdf")
    assert b"Type3" not in (tmp_path / "figure.pdf").read_bytes()


class AboveTwo:
    def decide(self, x, outlook):
        return outlook.spare < 0 or x[0] > 2.3

    def learn(self, x, y):
        pass


def test_a_sweep_names_the_cell_in_which_its_choice_loses():
    """The threshold suits values with a mean of 1, and is never reached by smaller ones."""
    sweep = {"values": ["expon", "expon(scale=0.2)"]}
    study = Study("offers", agents=[AboveTwo, "kleinberg"], sweep=sweep, runs=30)
    verdict = study.results(jobs=1).verdict
    assert "AboveTwo (a custom agent) with values=expon:" in verdict[0]
    assert any(line.endswith("Use kleinberg with values=expon(scale=0.2).") for line in verdict)


def test_with_wages_a_plan_tries_the_largest_budget_that_fits():
    """A label costs 1 and takes 6 minutes at 10 an hour, so 29 buys 14. The price alone buys 29."""
    job = {"label_time": "6min", "label_cost": 1, "hourly_wage": 10, "money": 29, "horizon": 200}
    found = plan("offers", agents="first", label_spread=0, runs=36, jobs=1, **job)
    assert found.recommended.settings.budget == 14


def test_a_file_sweeps_none_and_the_figure_puts_it_last(tmp_path):
    file = tmp_path / "waits.toml"
    file.write_text('scenario = "offers"\nagents = ["first"]\nlabel_time = 60\nruns = 3\n')
    with file.open("a") as text:
        text.write('sweep.max_wait = ["none", "5min", "1min"]\n')
    figures = Study.from_file(file).results(jobs=1).figures()
    ticks = figures["sweep-max_wait-value"].axes[0].get_xticklabels()
    assert [tick.get_text() for tick in ticks] == ["1min", "5min", "none"]


@pytest.mark.parametrize("end", [{"deadline": "10s"}, {"period": "10s", "periods": 1}])
def test_a_replay_without_a_horizon_begins_at_any_row_and_goes_round(end):
    table = pd.DataFrame({"bid": np.arange(12.0)})
    offers = cell(data=table, replay=True, agents="first", budget=3, **end)
    runs = [[y for _, y in offers.replay(index)["first"].output] for index in range(100)]
    assert {run[0] for run in runs} == set(range(12))
    assert set(np.concatenate([np.diff(run) for run in runs])) == {1, -11}


@pytest.mark.parametrize("has_ids", [False, True])
def test_records_name_the_files_own_rows_though_some_have_no_value(tmp_path, has_ids):
    table = pd.DataFrame({"who": "x", "bid": [None if n % 3 else n + 0.5 for n in range(90)]})
    if has_ids:
        table["offer_id"] = table.index = [f"H{n}" for n in range(90)]
    table.to_csv(tmp_path / "bids.csv", index=False)
    run = cell(data=tmp_path / "bids.csv", target="bid", pool_size=20).replay(0)["paced"]
    assert list(table["bid"][run.trace.selections()["item"]]) == [y for _, y in run.output]


def test_runs_that_differ_widely_do_not_excuse_a_large_loss():
    job = {"values": "lognorm(2)", "hourly_wage": 30, "label_time": "1s", "agents": "dynamic,paced"}
    ranking = Study("offers", **job, runs=100).results(jobs=1).sweep.ranking
    assert ranking.margin < 0.1 * ranking.options[0].mean()
    assert ranking.choice.agent == "dynamic"


class BestInSight:
    def decide(self, x, ahead):
        return not len(ahead) or x[0] > ahead.xs[:, 0].max()

    def learn(self, x, y):
        pass


def test_a_sweep_tells_of_an_agent_that_its_setting_affects_more():
    job = {"values": "expon", "agents": ["rolling", BestInSight], "sweep": {"reach": [0, 10]}}
    verdict = Study("offers", **job, runs=60).results(jobs=1).verdict
    effects = [line.partition(" for value")[0] for line in verdict if line.startswith("For ")]
    assert effects == ["For rolling, reach matters", "For BestInSight, reach matters"]


def test_a_pool_is_not_blamed_for_making_more_picks_that_each_cost_something():
    job = {"values": "norm(-50, 10)", "label_time": "20s", "max_wait": "5s", "runs": 20}
    verdict = Study("offers", **job, agents="pool,paced").results(jobs=1).verdict
    (storage,) = [line for line in verdict if line.startswith("With storage")]
    assert "not on equal terms: it makes 8.0 picks against" in storage


def test_a_saving_says_that_it_leaves_out_lost_labels():
    job = {"deadline": "100s", "label_loss": 0.5, "agents": "paced,first", "runs": 60}
    assert "purchases with an answer" in Study("offers", **job).results(jobs=1).verdict[0]


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_plan_takes_no_mean_of_no_runs():
    found = plan("offers", deadline="100s", label_time="10s", budget=3, agents="paced", jobs=1)
    assert "paced" in found.verdict[0]


def test_a_sweep_drawn_from_the_frame_is_fit_for_print(tmp_path):
    sweep = {"label_time": ["4h", "10min"], "annotators": [2, 1]}
    runs = Study("offers", agents="paced", sweep=sweep, runs=2).run(jobs=1)
    figure = plots.sweep(runs, "label_time", "wait", by="annotators").figure
    assert [ax.get_title() for ax in figure.axes] == ["buyers = 1", "buyers = 2"]
    assert [tick.get_text() for tick in figure.axes[0].get_xticklabels()] == ["10min", "4h"]
    figure.savefig(tmp_path / "figure.pdf")
    assert b"Type3" not in (tmp_path / "figure.pdf").read_bytes()


def test_a_plan_with_periods_pays_wages_for_the_whole_of_each():
    job = {"period": "1h", "hourly_wage": 20, "label_cost": 1, "rate": "2/min", "agents": "paced"}
    found = plan("offers", **job, money=25, jobs=1)
    assert "paced -q 5 " in found.verdict[0]


def test_swept_times_stand_to_scale():
    runs = Study("offers", agents="first", sweep={"label_time": [1, 2, 5]}, runs=1).run(jobs=1)
    assert list(plots.sweep(runs, "label_time", "wait").get_xticks()) == [0, 0.5, 2]


@dataclass(frozen=True)
class Farther(Agent):
    """It sees nothing ahead, and takes the reach for a number of offers to pass."""

    reach: int = 0

    def start(self, rng):
        yield Observe(self.reach + 1)
        yield Select()


class PricedSight(Offers):
    def trial(self, seed):
        return replace(super().trial(seed), outcome=lambda taken: {"price": self.settings.reach})


def test_a_sweep_of_foresight_runs_each_blind_agent_once_for_all_its_values(monkeypatch):
    played = Counter()
    play = Replication.play

    def counted(self, group):
        played[group[0].name] += 1
        return play(self, group)

    sweep = {"reach": [2, 9], "forecast_error": [0, 1], "label_time": [0, 5]}
    study = Study("offers", agents=["rolling", "paced", Farther], sweep=sweep, runs=3, jobs=1)
    alone = [[run for i in range(3) for run in cell.replicate(i)] for cell in study.cells]
    monkeypatch.setattr(Replication, "play", counted)
    assert [cell.runs for cell in study.results().cells] == alone
    assert played == {"rolling": 24, "paced": 6, "Farther": 24}


def test_a_users_scenario_may_read_the_reach_for_any_agent():
    study = Study(PricedSight, agents="rolling,paced", sweep={"reach": [2, 9]}, runs=1, jobs=1)
    assert study.run()["price"].tolist() == [2, 2, 9, 9]


HOURS = pd.DataFrame(
    {
        "at": pd.date_range("2025-03-05 18:00", periods=246, freq="h"),
        "price": np.random.default_rng(0).random(246),
    }
)


@pytest.mark.parametrize("table", [HOURS, HOURS[::-1]], ids=["oldest first", "newest first"])
def test_a_replay_with_a_day_in_sight_takes_the_best_of_each_recorded_day(table):
    job = {"period": "1d", "periods": 3, "reach": "1d", "budget": 2, "agents": "rolling"}
    offers = cell(data=table, target="price", replay=True, **job)
    by_day = HOURS[6:].groupby(HOURS["at"].dt.date)["price"]
    best = by_day.apply(lambda prices: prices.nlargest(2).sum()).rolling(3).sum().dropna()
    totals = [sum(values_taken(offers.replay(index))["rolling"]) for index in range(60)]
    assert set(np.round(totals, 9)) == set(best.round(9))


def test_a_reach_in_time_counts_recorded_hours():
    job = {"data": HOURS, "target": "price", "replay": True, "agents": "rolling", "runs": 5}
    in_time, in_rows = (Study("offers", reach=reach, **job).run(jobs=1) for reach in ("3h", 3))
    assert in_time["value"].equals(in_rows["value"])
    assert (in_time["duration"] == 3600 * (in_time["observed"] - 1)).all()


def test_shifts_follow_the_recorded_clock():
    staff = [{"shift": "Mon-Fri 09:00-17:00"}]
    offers = cell(data=HOURS, target="price", replay=True, agents="first", staff=staff)
    for index in range(5):
        pick = offers.replay(index)["first"].trace.selections().iloc[0]
        at = HOURS["at"][pick["item"]]
        assert pick["arrived"] == 3600 * (24 * at.day_of_week + at.hour)


def test_a_rate_is_refused_beside_recorded_times_unless_they_are_left_out():
    job = {"data": HOURS, "target": "price", "replay": True, "rate": "5/s"}
    with pytest.raises(InputError, match="rate has no effect, as rows arrive at the times in 'at'"):
        cell(**job)
    assert cell(**job, time_column="").world.rate == 5


def test_rows_out_of_order_in_time_are_refused_unless_their_column_is_named():
    job = {"target": "price", "replay": True, "agents": "first"}
    shuffled = HOURS.sample(frac=1, random_state=0)
    with pytest.raises(InputError, match="is earlier than the row before"):
        cell(data=shuffled, **job)
    named = cell(data=shuffled, time_column="at", **job)
    assert values_taken(named.replay(0)) == values_taken(cell(data=HOURS, **job).replay(0))


def test_a_choice_whose_runs_all_ended_early_comes_with_a_warning():
    job = {"period": "1d", "periods": 7, "budget": 2, "agents": "first", "runs": 3, "jobs": 1}
    results = Study("offers", data=HOURS[["price"]], **job).results()
    assert "every run of first was cut short, with 2.0 of 14 picks" in " ".join(results.verdict)


def test_a_pool_that_missed_a_period_is_not_on_equal_terms_though_it_is_not_clearly_behind():
    """The first day has only 47 regular arrivals."""
    job = {"period": "1d", "periods": 7, "rate": "2/h", "arrivals": "regular", "pool_size": 48}
    study = Study("offers", values="norm(0, 1)", agents="pool,paced", budget=4, **job)
    (line,) = [line for line in study.results(runs=3, jobs=1).verdict if "With storage" in line]
    assert "makes 24.0 picks against 28.0" in line


def test_a_plan_takes_a_scenarios_data_as_run_does(cli, bids):
    job = "--target bid -m 20 -q 2 --agents paced --runs 4 --jobs 1"
    expected = cli(f"plan {bids} --scenario offers {job}").stdout
    assert cli(f"plan offers --data {bids} {job}").stdout == expected
    assert "not both" in cli(f"plan {bids} --data {bids} {job}", status=2).stderr


def test_a_plan_buys_no_more_than_come_and_tries_paced_once_for_a_horizon():
    found = plan("offers", horizon=12, label_cost=1, label_time=1, money=50, runs=4, jobs=1)
    (paced,) = [option.settings for option in found.candidates if option.agent == "paced"]
    assert (paced.budget, paced.pool_size) == (12, 12)


def test_a_plan_advises_no_pool_that_its_limits_have_ruled_out():
    found = plan("offers", period="128s", budget=5, pool_size=50, runs=40, jobs=1)
    (line,) = [line for line in found.verdict if line.startswith("For exactness, swap does worse")]
    assert "try a" not in line


def test_a_plan_lowers_a_periods_budget_to_what_the_staff_can_answer():
    job = {"period": "1h", "periods": 2, "label_time": "10min", "rate": "50/h", "agents": "paced"}
    assert 3 <= plan("offers", budget=20, runs=4, jobs=1, **job).recommended.settings.budget < 6


@pytest.mark.parametrize("rows_a_day", [1, 6])
def test_on_a_timetable_each_week_is_a_known_horizon(rows_a_day):
    days = pd.bdate_range("2024-01-01", periods=200).repeat(rows_a_day)
    table = pd.DataFrame({"day": days, "price": np.random.default_rng(0).random(len(days))})
    job = {"data": table, "target": "price", "replay": True, "agents": "paced", "budget": 2}
    offers = cell(**job, period="7d", periods=1)
    assert "know those in advance" in offers.about[-1]
    for index in range(20):
        run = offers.replay(index)["paced"]
        first = run.trace.selections()["item"][0] // (5 * rows_a_day) * 5 * rows_a_day
        week = table["price"].to_numpy()[first:][: 5 * rows_a_day]
        stream = Table(week, week, in_order=True)
        alone = simulate(Paced(highest, len(week), 2), stream, horizon=len(week))
        assert [y for _, y in run.output] == [y for _, y in alone.output]


def test_times_that_come_by_chance_are_no_timetable_and_a_deadline_binds_beside_a_horizon():
    seconds = 1.7e9 + np.random.default_rng(0).exponential(60, 3000).cumsum()
    table = pd.DataFrame({"time": seconds, "price": np.random.default_rng(1).random(3000)})
    job = {"horizon": 1000, "deadline": "2h", "agents": "paced", "runs": 10, "jobs": 1}
    study = Study("offers", data=table, target="price", replay=True, **job)
    assert "must estimate the traffic" in study.cells[0].about[-1]
    assert (study.run()["kept"] == 8).all()


@pytest.mark.parametrize("form", [str, lambda moment: moment])
def test_shifts_follow_the_time_zone_that_the_file_is_in(form):
    hours = pd.date_range("2025-03-03", periods=400, freq="h", tz="Asia/Tokyo")
    office = [form(moment) for moment in hours if 9 <= moment.hour < 17]
    table = pd.DataFrame({"at": office, "price": np.sin(range(len(office)))})
    job = {"staff": [{"shift": "09:00-17:00"}], "label_time": 60, "agents": "first", "runs": 5}
    assert (
        not Study("offers", data=table, target="price", replay=True, **job)
        .run(jobs=1)["wait"]
        .any()
    )


def test_agents_know_where_a_file_ends_though_the_deadline_is_later():
    runs = Study("offers", data=HOURS[["price"]], deadline="365d", runs=3).run(jobs=1)
    assert (runs["kept"] == 8).all()


def test_the_margin_does_not_depend_on_an_agent_that_cannot_be_chosen():
    def margin(agents):
        study = Study("offers", values="lognorm(1)", agents=agents, reach=100, runs=10, jobs=1)
        return study.results().sweep.ranking.margin

    assert margin("rolling,kleinberg,first") == margin("pool,rolling,kleinberg,first")
    assert margin("rolling,first") < margin("rolling,kleinberg,first")


@pytest.mark.parametrize("deadline", [50, 60])
def test_a_plan_does_not_credit_a_hold_with_the_picks_that_it_misses(deadline):
    found = plan("offers", values="norm(-100, 15)", deadline=deadline, budget=5, runs=40, jobs=1)
    (line,) = [line for line in found.verdict if "could be held" in line]
    assert "the 90% asked" in line
    assert "does better" not in line


@pytest.mark.parametrize("clock", ["%H:%M", "%I:%M:%S %p"])
@pytest.mark.parametrize("columns", [["Date", "Time"], ["Time", "Date"]])
def test_a_date_and_a_time_of_day_in_two_columns_are_one_time(tmp_path, clock, columns):
    table = HOURS.assign(Date=HOURS["at"].dt.date, Time=HOURS["at"].dt.strftime(clock))
    table[[*columns, "price"]].to_csv(tmp_path / "two.csv", index=False)
    job = {"target": "price", "replay": True, "agents": "first"}
    two, one = (cell(data=data, **job).scenario.data for data in (tmp_path / "two.csv", HOURS))
    assert two.recording.start == one.recording.start
    assert (two.recording.times == one.recording.times).all()


def test_a_replay_may_start_at_any_of_the_rows_that_share_a_date():
    table = HOURS.assign(at=HOURS["at"].dt.date)
    runs = Study("offers", data=table, target="price", replay=True, agents="first", runs=60).run(
        jobs=1
    )
    assert runs["value"].nunique() > 40


@pytest.mark.parametrize(
    ("rows", "deadline", "do_overlap"),
    [(300, "30d", True), (2000, "20d", True), (2000, "2d", False)],
)
def test_a_verdict_says_when_its_runs_replay_much_the_same_rows(rows, deadline, do_overlap):
    at = pd.date_range("2024-01-01", periods=rows, freq="h")
    table = pd.DataFrame({"at": at, "price": np.random.default_rng(0).random(rows)})
    job = {"data": table, "target": "price", "replay": True, "agents": "paced", "runs": 2}
    verdict = Study("offers", **job, deadline=deadline).results(jobs=1).verdict
    assert any("runs overlap" in sentence for sentence in verdict) == do_overlap


def test_dates_before_1973_keep_their_weekdays():
    table = HOURS.assign(at=pd.date_range("1971-03-01", periods=len(HOURS)))
    assert cell(data=table, target="price", replay=True).scenario.data.recording.start == 0


def test_a_fault_in_times_that_nobody_asked_for_names_the_way_out(cli):
    HOURS.assign(at=HOURS["at"].where(HOURS.index != 7)).to_csv("gap.csv", index=False)
    job = "run offers --data gap.csv --target price --replay --agents first --runs 1 --jobs 1"
    assert "or '' for none" in cli(job, status=2).stderr
    cli(f"{job} --time-column=")


def test_cells_on_data_that_is_described_alike_share_no_runs():
    xs = np.random.default_rng(0).normal(size=(200, 2))
    sweep = {"data": [(xs, xs[:, 0] > 0), (xs, np.arange(200) % 2)]}
    runs = Study(sweep=sweep, agents="first", model="logistic", runs=2).run(jobs=1)
    easy, random = runs.groupby("data", sort=False)["accuracy"].mean()
    assert easy > random + 0.2


@pytest.mark.parametrize("cells", [["41:40", "07:00"], ["9:30", "5:17"], ["24:00", None]])
def test_a_column_called_time_that_is_no_clock_leaves_the_dates_alone(cells):
    dates = HOURS.assign(at=HOURS["at"].dt.date)
    job = {"target": "price", "replay": True, "agents": "first", "time_column": "at"}
    plain, beside = (cell(data=data, **job) for data in (dates, dates.assign(Time=cells * 123)))
    assert values_taken(beside.replay(0)) == values_taken(plain.replay(0))


def test_in_a_replay_dynamic_would_have_hindsight_and_runs_only_if_it_is_named():
    job = {"data": HOURS, "target": "price"}
    assert "dynamic" in Study("offers", **job).cells[0].agents
    (default,) = Study("offers", **job, replay=True).cells
    assert "dynamic" not in default.agents
    assert "Not run: dynamic, as it would have hindsight" in " ".join(default.about)
    (named,) = Study("offers", **job, replay=True, agents="dynamic").cells
    assert "Take care: dynamic has hindsight" in " ".join(named.about)


def test_a_pool_that_fills_only_at_the_peak_is_in_the_default_lineup():
    (own,) = Study("offers", rate="200/h for 1h, 0/h for 23h", deadline="1h").cells
    assert "pool" in own.agents


@pytest.mark.parametrize(
    ("name", "values", "gap"),
    [
        ("day", np.arange(200), 86400),
        ("Hours", np.arange(200) / 2, 1800),
        ("t_ms", np.arange(200) * 250, 0.25),
        ("year", np.arange(1800, 2000), 365.25 * 86400),
        ("date", np.arange(1800, 2000), 365.25 * 86400),
        ("date", np.arange(45_000, 45_200), 86400),
        ("day", 1_700_000_000 + np.arange(200) * 86400, 86400),
        ("time_of_day", np.arange(200) * 60, 60),
        ("time", np.arange(200), 1),
        ("time (h)", np.arange(200) / 2, 1800),
        ("timeMs", np.arange(200) * 250, 0.25),
        ("second_visit_day", np.arange(200), 86400),
        ("hours_since_day_1", np.arange(200), 3600),
        ("min_time", np.arange(200), 1),
        ("h_time", np.arange(200), 1),
        ("timestamp", (1_700_000_000 + np.arange(200) * 60) * 10**9, 60),
    ],
)
def test_a_column_of_numeric_times_has_the_unit_in_its_name(name, values, gap):
    table = pd.DataFrame({name: values, "price": HOURS["price"][:200]})
    offers = cell(data=table, target="price", replay=True, time_column=name)
    assert np.diff(offers.scenario.data.recording.times) == pytest.approx(gap)


def test_months_written_as_one_number_are_refused():
    table = pd.DataFrame({"month": np.arange(202301, 202313), "price": np.arange(12.0)})
    with pytest.raises(InputError, match="202312 is too large for 'month'"):
        cell(data=table, target="price", replay=True, time_column="month", pool_size=10)


def test_a_column_of_months_gives_the_times():
    months = pd.period_range("1980-01", periods=len(HOURS), freq="M").astype(str)
    table = pd.DataFrame({"Month": months, "price": HOURS["price"]})
    times = cell(data=table, target="price", replay=True).scenario.data.recording.times
    assert (np.diff(times[:4]) / 86400).tolist() == [31, 29, 31]


def test_a_choice_that_a_queue_left_with_few_harmful_picks_is_flagged():
    world = {"values": "norm(-5, 1)", "label_time": "30s", "max_wait": "5s", "rate": "1/s"}
    results = Study("offers", **world, runs=20, jobs=1).results()
    assert "Take care: a limit left" in " ".join(results.verdict)


def test_a_sweep_says_when_leaving_out_the_deadline_brings_in_a_horizon():
    study = Study("offers", agents="first", sweep={"deadline": ["1min", None]}, runs=2)
    verdict = " ".join(study.results(jobs=1).verdict)
    assert "horizons differ too, at none and 100" in verdict


def test_an_index_with_no_name_gives_the_items(tmp_path):
    pd.DataFrame({"bid": np.arange(100.0) ** 0.5}, index=range(1000, 1100)).to_csv(
        tmp_path / "b.csv"
    )
    run = cell(data=tmp_path / "b.csv", target="bid", budget=2, agents="pool").replay(0)["pool"]
    assert sorted(run.trace.selections()["item"].astype(int)) == [1098, 1099]
