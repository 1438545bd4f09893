"""Scenarios with staff, settings, actors and words of their own."""

import json
import pickle
import shlex

import numpy as np
import pandas as pd
import pytest
import simpy
from scipy import stats

from poolstream.scenarios import (
    DAY,
    HOUR,
    Actors,
    Feed,
    InputError,
    Metric,
    Oracle,
    Poisson,
    Results,
    Scenario,
    Staff,
    Study,
    Swap,
    Trial,
    Words,
    option,
    plan,
    simulate,
)
from poolstream.scenarios.planning.forecast import durations
from poolstream.sim.demo import highest, uniform
from poolstream.sim.oracle.queue import Queue

STAFF = """
data = "iris"
agents = ["swap", "first"]
pool_size = 10
budget = 4
label_time = "gamma(2, scale=20min)"
[[staff]]
name = "day"
shift = "09:00-17:00"
label_cost = 2
label_noise = 0.05
[[staff]]
name = "night"
shift = "Tue 22:00-06:00"
label_time = ["1h", "90min"]
"""


@pytest.mark.slow
def test_staff_in_a_file_are_simulated_stored_and_cost_the_guarantee(cli, tmp_path):
    (tmp_path / "staff.toml").write_text(STAFF)
    found = json.loads(cli("run staff.toml --runs 2 --jobs 1 --out o --json").stdout)
    swap = found["agents"]["swap"]
    assert (swap["exact"], swap["money"]["mean"], [*swap["staff_use"]]) == (
        False,
        8,
        ["day", "night"],
    )
    assert swap["duration"]["min"] > 9 * HOUR
    assert "differ in skill" in " ".join(found["verdict"])
    assert pd.read_csv("o/runs.csv")["why_not_exact"].str.contains("differ in skill").all()
    assert json.loads(cli("run o --runs 3 --jobs 1 --json").stdout)["agents"]["swap"]["runs"] == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--staff []", "nobody is ever on duty"),
        ("--staff [{shift='9-12,11-14'}]", "overlaps"),
        ("--staff [{shfit='9-12'}]", "shift"),
        ("--staff [{}] --annotators 2", "not both"),
        ("--label-time gama(2)", "gamma"),
        ("--label-time gamma()", "write gamma like"),
        ("--hold 1s,2s", "not a duration"),
        ("--exclusive", "add shared"),
        ("--count-acceptances --batch 2 --rule margin", "use lag"),
    ],
)
def test_a_world_that_makes_no_sense_is_refused(cli, options, message):
    assert message in cli(f"compare iris {options}", status=2).output


class Shop(Scenario):
    """A cleaner keeps the one room busy."""

    words = Words("customers", "clerks", "interviews", "sales")
    outcome = Metric("cleanings")
    defaults = {"pool_size": 12, "budget": 3, "agents": "swap,first"}  # noqa: RUF012
    clerks = option(1, int, "How many clerks there are.")

    def trial(self, seed):
        return Trial(highest, uniform, {"value": lambda output: sum(x for x, _ in output)})

    def build_world(self, world, trial):
        room, cleanings = simpy.Resource(world.env), []

        def cleaner(rng):
            while True:
                yield world.env.timeout(rng.exponential(HOUR))
                with room.request() as turn:
                    yield turn
                    cleanings.append((yield world.env.timeout(60)))

        world.env.process(cleaner(world.rng("cleaner")))
        staff = [Staff(shift="09:00-17:00", label_time=stats.expon(scale=600), count=self.clerks)]
        desk = world.oracle(Oracle(staff=staff), needs=room)
        world.monitor(lambda x, y: y, on=desk)
        source = world.source(Feed(trial.stream, Poisson(200 / DAY)))
        return Actors(source, desk, lambda run: {"cleanings": len(cleanings)})


@pytest.mark.slow
def test_a_world_of_ones_own_is_swept_on_workers_resumed_and_reported_in_its_words(tmp_path):
    study = Study(Shop, sweep={"clerks": [1, 2]}, out=tmp_path)
    first, more = study.run(runs=2, jobs=2), study.run(runs=3, jobs=1)
    assert more[more["run"] < 2].reset_index(drop=True).equals(first)
    assert (more["cleanings"] > 0).all()
    assert (more["duration"] > 9 * HOUR).all()
    page = (tmp_path / "report.html").read_text()
    assert all(phrase in page for phrase in ("1 clerk on shifts", "3 sales", "customers observed"))
    assert not any(word in page.split("<body>")[1] for word in ("annotator", " element"))
    assert Results.load(tmp_path).frame().attrs["words"]["staff"] == "clerks"


def test_a_study_whose_world_has_a_resource_and_a_process_pickles():
    study = Study(Shop)
    copy = pickle.loads(pickle.dumps(study))
    assert copy.run(runs=1, jobs=1).equals(study.run(runs=1, jobs=1))


def test_a_setting_that_its_own_actors_ignore_is_refused():
    with pytest.raises(InputError, match="annotators has no effect, as Shop builds"):
        Study(Shop, annotators=3)


def test_a_setting_that_its_own_actors_declare_is_taken():
    class Priced(Shop):
        world_settings = ("label_cost",)

        def build_world(self, world, trial):
            oracle = Oracle(price=self.settings.label_cost)
            return Actors(self.usual_source(world, trial), world.oracle(oracle))

    assert Study(Priced, label_cost=2, hold="5s").replay(0).money == 6
    with pytest.raises(InputError, match="annotators has no effect"):
        Study(Priced, annotators=3)


def test_a_plan_allows_for_shifts():
    with pytest.raises(InputError, match="not even one label"):
        plan(Shop, deadline="8h")
    found = plan(Shop, deadline="12h", budget=3, runs=12, jobs=1, agents="swap")
    assert found.recommended.on_time.mean() > 0.7
    assert found.longer_hold is None


@pytest.mark.parametrize("more", [{}, {"decline": 0.4}, {"max_wait": 3 * HOUR}])
def test_the_forecast_allows_for_shifts(more):
    staff = [Staff(shift="Mon-Fri 09:00-12:00"), Staff(shift="Wed 13:00-17:00", label_time=HOUR)]
    oracle, agent = Oracle(1, 2 * HOUR, 0.5, staff=staff, **more), Swap(highest, 20, 12, lag=3)
    world = {"arrivals": Poisson(1 / 60), "oracle": oracle}
    times = [simulate(agent, uniform, seed=seed, **world).duration for seed in range(100)]
    assert 0.8 < np.mean(durations(agent, 1 / 60, Queue(oracle))) / np.mean(times) < 1.15


def test_the_built_in_trial_uses_every_feature(cli):
    runs = Study("trial", agents="quantile").run(runs=4, jobs=1)
    assert (runs["enrolled"] == 30).all()
    assert runs[["lost_declined", "lost_left", "lost_departed", "misgraded"]].sum().all()
    assert (runs["selected"] == 30 + runs["lost_declined"] + runs["lost_left"]).all()
    assert "patients" in cli("run trial --runs 1 --jobs 1").stdout


OWN = """
from poolstream.scenarios import Scenario, Trial, option
from poolstream.sim.demo import highest, uniform

class Own(Scenario):
    bonus = option(0, float, "Added.")

    def trial(self, seed):
        return Trial(highest, uniform, {"gain": lambda output: self.bonus})
"""


@pytest.mark.parametrize("subject", ["own_one:Own --set bonus=7", "sub/own.toml"])
def test_a_scenario_of_ones_own_is_planned_from_the_command_line(cli, tmp_path, subject):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub" / "own.toml").write_text('scenario = "own_one:Own"\nbonus = 7\nruns = 9')
    (tmp_path / "own_one.py").write_text(OWN)
    found = json.loads(cli(f"plan {subject} -q 2 -m 4 --runs 1 --jobs 1 --json").stdout)
    again = cli("", *shlex.split(found["commands"]["simulate"])[1:], "--runs", 1, "--json")
    (agent,) = json.loads(again.stdout)["agents"].values()
    assert found["recommended"]["gain"] == agent["gain"]["mean"] == 7
