import json
import shlex
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import simpy

from poolstream.agents import BlackBoxRule, First, InputError, Swap, UtilityRule
from poolstream.agents.seeds import replication_seed
from poolstream.scenarios import Actors, Metric, Results, Scenario, Study, Trial, plan
from poolstream.scenarios.planning import race
from poolstream.scenarios.planning.forecast import durations
from poolstream.scenarios.planning.plan import Candidate
from poolstream.sim import Feed, Oracle, Poisson, simulate
from poolstream.sim.demo import highest, uniform
from poolstream.sim.oracle.queue import Queue
from poolstream.sim.run import Ending


class Large(Scenario):
    """Larger picks are better, so the larger the pool the better."""

    sign = 1

    def trial(self, seed):
        rule = UtilityRule(lambda history: lambda xs: self.sign * xs)
        return Trial(rule, uniform, lambda output: sum(x for x, _ in output) / 4)


class Misled(Large):
    sign = -1


JOB = {"budget": 4, "pool_size": 400, "label_time": "10s", "annotators": 2, "runs": 60, "jobs": 1}


def test_it_takes_the_largest_pool_that_meets_the_deadline_and_confirms_on_fresh_seeds():
    found = plan(Large, deadline="5min", agents="swap,first", **JOB)
    best = found.recommended
    assert (best.agent, best.has_guarantee) == ("swap", True)
    assert 10 < best.settings.pool_size < 100
    assert best.on_time.mean() >= 0.9
    searched = found.frame().query("stage == 'search'")["run_seed"]
    assert len(searched) > 0
    assert {run.run_seed for run in best.runs}.isdisjoint(searched)
    assert len(found.candidates) < found.considered / 3
    assert {"swap", "first"} == {candidate.agent for candidate in found.frontier()}


def test_it_recommends_a_baseline_that_wins():
    found = plan(Misled, **JOB)
    assert found.verdict[0].startswith("Recommended: first")
    assert found.best_exact.agent == "swap"


def test_money_limits_the_labels():
    found = plan(Large, money=1.5, label_cost=0.5, **JOB | {"budget": None, "runs": 6})
    assert {candidate.settings.budget for candidate in found.candidates} == {3}


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({}, "needs a limit"),
        ({"money": 5}, "label_cost"),
        ({"deadline": 1, "label_time": 9}, "not even one"),
        ({"deadline": 1, "budget": 50, "agents": "swap"}, "no agent meets"),
    ],
)
def test_limits_that_make_no_sense_are_refused(limits, message):
    with pytest.raises(InputError, match=message):
        plan(Large, **limits)


@pytest.mark.parametrize(
    "agent", [Swap(highest, 30, 6), Swap(highest, 30, 6, 3), First(highest, 9, 9)]
)
def test_the_forecast_that_prunes_is_not_slower_than_the_simulator(agent):
    oracle = Oracle(2, 20.0, 0.5)
    times = [
        simulate(agent, uniform, seed=s, arrivals=Poisson(1), oracle=oracle).duration
        for s in range(300)
    ]
    assert 0.6 < np.median(durations(agent, 1, Queue(oracle))) / np.median(times) < 1.1


@pytest.mark.parametrize("hold", [0, 12, 60])
def test_the_forecast_follows_lag_and_hold(hold):
    agent, oracle = Swap(highest, 30, 8, lag=3), Oracle(2, 20.0, 0.5)
    world = {"arrivals": Poisson(1), "oracle": oracle, "hold": hold}
    times = [simulate(agent, uniform, seed=seed, **world).duration for seed in range(300)]
    assert 0.8 < np.median(durations(agent, 1, Queue(oracle), hold)) / np.median(times) < 1.1


def test_a_forecast_is_cut_short_only_once_every_run_is_late():
    agent, queue = Swap(highest, 30, 8), Queue(Oracle(2, 20.0, 0.5))
    whole = durations(agent, 1, queue)
    for limit in np.quantile(whole, [0, 0.5, 1]):
        assert np.array_equal(durations(agent, 1, queue, limit=limit), whole)
    cut = durations(agent, 1, queue, limit=50)
    assert cut.min() > 50
    assert np.all(cut < whole)


def test_it_says_what_a_longer_hold_would_buy_and_uses_the_one_it_has():
    job = JOB | {"deadline": "5min", "agents": "swap", "runs": 24}
    found = plan(Large, **job)
    longer = found.longer_hold
    assert longer.values("success").mean() > found.recommended.values("success").mean()
    assert any(line.startswith("If elements could be held for") for line in found.verdict)
    held = plan(Large, hold=longer.settings.hold, **job)
    assert held.longer_hold is None
    assert held.recommended.settings.pool_size == longer.settings.pool_size


def test_it_searches_rules_and_lags_and_its_commands_run(cli):
    line = "plan iris -q 4 -m 12 --reference 20 --label-time 9s --annotators 3 --agents swap"
    line += " --rule margin,cover"
    found = json.loads(
        cli(line, "--hold", "5s", "--runs", 2, "--jobs", 1, "--out", "p", "--json").stdout
    )
    runs, best = pd.read_csv("p/runs.csv"), found["recommended"]
    assert set(runs["rule"]) == {"margin", "cover"}
    assert runs["lag"].max() > 1 < runs["batch"].max()
    simulate, deploy = (shlex.split(command)[1:] for command in found["commands"].values())
    study = json.loads(cli("", *simulate, "--runs", 1, "--json").stdout)
    assert all(study["settings"][key] == best[key] for key in ("rule", "lag", "batch", "pool_size"))
    lines = (json.dumps({"x": [i % 7, i % 11], "y": i % 2}) for i in range(2000))
    assert '"done": true' in cli("", *deploy, input="\n".join(lines)).stdout


def test_a_plan_is_stored_resumes_and_opens_in_plot_and_replay(cli, tmp_path):
    line = "plan sensors -m 12 -q 3 --label-time 9s --annotators 2 --runs 6 --jobs 1 --out p"
    first = cli(line)
    assert "Best so far: " in first.stderr
    stored = tmp_path / "p" / "runs.jsonl"
    whole = stored.read_text().splitlines(keepends=True)
    stored.write_text("".join(whole[:-9]))
    assert cli(line).stdout == first.stdout
    assert stored.read_text().splitlines(keepends=True)[:-9] == whole[:-9]
    run = pd.read_csv("p/runs.csv").query("stage == 'confirmation'").iloc[0]
    shown = cli(f"replay p --cell {run['cell']} --run {run['run']}").stdout
    assert f"of {run['agent']}: finished" in shown
    assert "has not stored" not in shown
    assert "frontier.png" in cli("plot p").stdout
    assert "holds a plan" in cli("run p", status=2).output
    assert "Nothing was changed" in cli(line, "-q", 4, status=2).output


def test_a_dear_job_gets_fewer_runs_and_a_smaller_field(monkeypatch):
    monkeypatch.setattr(race, "SECONDS", 0)
    found = plan(Large, **JOB | {"runs": None})
    assert (len(found.recommended.runs), len(found.candidates)) == (36, 7)


@pytest.mark.parametrize(("scenario", "is_confirmed"), [(Large, True), (Misled, False)])
def test_a_dear_job_confirms_a_slow_baseline_only_if_it_may_win(
    monkeypatch, scenario, is_confirmed
):
    monkeypatch.setattr(race, "SECONDS", 0)
    found = plan(scenario, deadline="5min", agents="paced,first", **JOB | {"runs": None})
    assert ("paced" in [each.agent for each in found.finalists]) == is_confirmed


def test_so_does_a_job_that_has_just_enough_time_for_the_fewest_runs(monkeypatch):
    monkeypatch.setattr(race, "_RUNS", (10**9, 36))
    monkeypatch.setattr(race, "SECONDS", 1000)
    found = plan(Misled, deadline="5min", agents="paced,first", **JOB | {"runs": None})
    assert [each.agent for each in found.finalists] == ["first"]


def test_swap_with_a_black_box_is_tried_whatever_its_bound():
    class Boxed(Scenario):
        def trial(self, seed):
            return Trial(BlackBoxRule(lambda pool, picked, rng: len(picked)), uniform, len)

    found = plan(Boxed, budget=12, pool_size=60, agents="swap", runs=2, jobs=1)
    assert Swap(Boxed.trial(None, 0).rule, 60, 12).cost().observed > 1e10
    assert 60 in {candidate.settings.pool_size for candidate in found.candidates}


def test_a_limit_is_passed_only_on_evidence(monkeypatch):
    job = JOB | {"deadline": "1h", "agents": "first"}
    few = plan(Large, **job | {"runs": 24})
    assert few.recommended.on_time.all()
    assert few.verdict[0].startswith("Recommended, though no option is shown to meet the limits")
    assert "24 of 24 runs, a chance of 86% to 100%. That does not show the 90%" in few.verdict[1]
    assert plan(Large, **job | {"runs": 36}).verdict[0].startswith("Recommended: first")

    monkeypatch.setattr(Candidate, "on_time", np.arange(24) < 22)
    assert "22 of 24 runs, a chance of 73% to 99%" in few.verdict[1]
    assert not few.report().as_json()["recommended"]["meets_limits"]


def test_a_better_option_that_may_miss_the_limits_is_named_and_not_chosen():
    found = plan(Large, deadline="1h", agents="swap,first", **JOB | {"pool_size": 20, "runs": 40})
    swap = found.best_exact
    swap.runs[:3] = [replace(run, reason=Ending.DEADLINE) for run in swap.runs[:3]]
    assert swap.on_time.mean() > 0.9
    assert found.recommended.agent == "first"
    assert "swap met the limits in 37 of 40 runs" in found.verdict[1]


def test_a_plan_prints_and_has_a_table_and_figures():
    found = plan(Large, agents="swap,first", **JOB | {"pool_size": 20, "runs": 6})
    table = found.table()
    assert list(table["agent"]) == [row[0].rstrip("*") for row in found.report().table.rows]
    confirmed = table[table["confirmed"]]
    assert confirmed["success"].between(confirmed["lower"], confirmed["upper"]).all()
    assert "To simulate it" in str(found)
    assert list(found.figures()) == ["frontier"]


def test_money_limits_wages_too():
    """Two people cost a dollar a minute, and larger pools take longer."""
    job = JOB | {"agents": "swap,first", "pool_size": 100, "hourly_wage": 30, "runs": 40}
    best = plan(Large, money=3, **job).recommended
    assert best.meets_limits
    assert best.values("money") == pytest.approx(best.values("duration") / 60)
    assert best.settings.pool_size < 100 or best.agent == "first"


WAGES = JOB | {"budget": 20, "hourly_wage": 30, "runs": 40}
"""Two people cost a dollar a minute."""


def test_if_the_largest_budget_is_a_risk_the_next_stands_in_with_a_safe_pool():
    """Swap may afford 12 labels. The budgets below that are 8, 4 and 1."""
    job = {"hourly_wage": 20, "label_time": "40s", "annotators": 2, "runs": 36, "jobs": 1}
    found = plan("labelling", data="wine", money=5, budget=30, agents="swap", **job)
    safe = {each.settings.budget for each in found.candidates if each.chance > 0.99}
    assert safe == {8, 4, 1}
    assert found.best_exact.settings.budget == 8


@pytest.mark.parametrize("end", [{"deadline": "1h"}, {"horizon": 3600}])
def test_paced_gets_the_deadline_that_the_money_pays_for(cli, end):
    found = plan("offers", money=10, agents="paced", **WAGES | end)
    best = found.recommended
    assert (best.settings.budget, best.settings.deadline) == (20, 600)
    assert best.values("money").max() <= 10
    assert "--deadline 600" in best.title
    report = found.report().as_json()
    assert report["recommended"]["deadline"] == 600
    simulate = shlex.split(report["commands"]["simulate"])[1:]
    study = json.loads(cli("", *simulate, "--runs", 1, "--json").stdout)
    assert study["settings"]["deadline"] == 600


def test_paced_keeps_a_deadline_that_the_money_covers():
    best = plan("offers", money=10, deadline="5min", agents="paced", **WAGES).recommended
    assert best.settings.deadline == 300
    assert "--deadline" not in best.title


def test_with_no_deadline_paced_gets_a_pool_that_the_money_pays_for():
    found = plan("offers", money=5, agents="paced", **WAGES | {"pool_size": 2000})
    assert max(each.settings.pool_size for each in found.candidates) < 400
    assert found.recommended.meets_limits


def test_money_that_outlasts_the_horizon_adds_no_deadline():
    job = {"horizon": 100, "budget": 8, "rate": "1/min", "label_time": "3min", "hourly_wage": 30}
    table = plan("offers", **job, agents="paced", money=200, runs=36, jobs=1).table()
    assert table["deadline"].isna().all()


def test_a_horizon_that_the_money_just_covers_is_tried_without_a_deadline_too():
    """A deadline's reserve for slow labels would cost paced a fifth of the value."""
    job = {"hourly_wage": 60, "label_time": "1min", "annotators": 2, "label_cost": 1}
    best = plan("offers", **job, money=20, agents="paced", runs=120, jobs=1).recommended
    assert best.meets_limits
    assert best.settings.deadline is None
    assert best.mean() > 6


class OneRoom(Large):
    """Each of two stages takes 10 seconds in the same room, so three minutes give 8 answers."""

    def build_world(self, world, trial):
        room = simpy.Resource(world.env)
        desks = [world.oracle(Oracle(label_time=10), name=name, needs=room) for name in "ab"]
        return Actors(world.source(Feed(trial.stream, Poisson(1))), desks)


def test_budgets_allow_for_later_stages_and_for_a_resource():
    best = plan(OneRoom, deadline="3min", agents="first", runs=40, jobs=1).recommended
    assert best.meets_limits
    assert best.settings.budget == 8


class RoomThatIsShutOnce(OneRoom):
    def build_world(self, world, trial):
        actors = super().build_world(world, trial)
        if trial.start:
            actors.desks[0].needs.request()
        return actors

    def trial(self, seed):
        return replace(super().trial(seed), start=float(seed == replication_seed(0, 1)))


def test_one_unlucky_run_of_random_picks_does_not_cut_the_budget():
    found = plan(RoomThatIsShutOnce, deadline="3min", agents="first", runs=4, jobs=1)
    assert max(each.settings.budget for each in found.candidates) == 8


def test_a_plan_replays_where_paced_has_a_deadline_beside_the_default_horizon(tmp_path):
    job = {"money": 9, "hourly_wage": 360, "budget": 8, "label_time": 5, "agents": "paced"}
    found = plan("offers", **job, runs=4, jobs=1, out=tmp_path)
    cell = next(n for n, each in enumerate(found.options) if each.has_own_deadline)
    assert Study.from_folder(tmp_path).replay(0, cell=cell).selected == 8


def test_a_finalist_that_narrowly_fails_is_not_left_to_random_picks(monkeypatch):
    confirm = race.Race.confirm
    failed = []

    def with_bad_luck(self, finalists, runs):
        confirm(self, finalists, runs)
        if not failed:
            failed.append(next(each for each in finalists if each.agent == "swap"))
            failed[0].runs[:3] = [
                replace(run, reason=Ending.DEADLINE) for run in failed[0].runs[:3]
            ]

    monkeypatch.setattr(race.Race, "confirm", with_bad_luck)
    found = plan(Large, deadline="1h", agents="swap,first", **JOB | {"pool_size": 20, "runs": 40})
    assert found.recommended.agent == "swap"
    assert found.recommended.is_confirmed
    assert f"{found.recommended.title} met the limits in 40 of 40 runs" in " ".join(found.verdict)


def test_a_run_whose_offers_ran_out_does_not_meet_the_limits():
    job = JOB | {"pool_size": 10, "budget": 8, "decline": 0.6, "count_acceptances": True}
    swap = plan(Large, agents="swap,first", **job).best_exact
    is_full = [run.kept == 8 for run in swap.runs]
    assert list(swap.on_time) == is_full
    assert not all(is_full)


def test_a_plan_does_not_cut_the_budget_to_lower_a_sum_of_costs():
    class Buying(Misled):
        outcome = Metric("cost", higher_is_better=False)

    job = {"budget": 8, "pool_size": 50, "deadline": "5min", "runs": 40, "jobs": 1}
    found = plan(Buying, agents="swap,quantile,first", **job)
    assert any(option.settings.budget < 8 for option in found.candidates)
    assert found.recommended.settings.budget == 8


def test_a_stored_plans_figure_numbers_every_finalist(tmp_path):
    found = plan(Large, agents="swap,first", out=tmp_path, **JOB | {"pool_size": 20, "runs": 6})
    (ax,) = Results.load(tmp_path).figures()["frontier"].axes
    assert len(ax.texts) == len(found.finalists) > 1


class FourInOneRoom(Large):
    def build_world(self, world, trial):
        desk = world.oracle(Oracle(4, label_time=60), needs=simpy.Resource(world.env))
        return Actors(world.source(Feed(trial.stream, Poisson(1))), desk)


def test_more_staff_are_not_advised_where_they_wait_for_a_resource():
    results = Study(FourInOneRoom, agents="first", budget=12, runs=3, jobs=1).results()
    (advice,) = (line for line in results.verdict if "would help" in line)
    assert "only 25% busy" in advice
    assert "more annotators" not in advice
    assert "with a resource for 1 at a time" in " ".join(str(results).split())
