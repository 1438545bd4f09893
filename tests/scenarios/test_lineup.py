"""An option reaches its user by name, or is refused."""

import json
import pydoc
from dataclasses import dataclass

import pytest

from poolstream.agents import First, InputError, Swap
from poolstream.scenarios import Scenario, Settings, Study, Trial, Use, option, plan
from poolstream.sim.demo import highest, uniform

JOB = "compare iris -m 12 -q 6 --model naive-bayes --runs 1 --jobs 1"


def test_the_default_lineup_drops_an_agent_that_cannot_take_a_setting_and_says_so(cli):
    found = json.loads(cli(f"{JOB} --batch 3 --json").stdout)
    assert list(found["agents"]) == ["pool", "swap", "quantile", "first"]
    assert "Not run: secretary, as it cannot take batch." in cli(f"{JOB} --batch 3 --detail").stdout


def test_the_default_lineup_runs_a_black_box():
    study = Study(data="iris", rule=lambda pool, picked, rng: len(picked), pool_size=5, budget=2)
    assert list(study.cells[0].agents) == ["pool", "swap", "first"]


def test_rows_and_headings_say_what_each_agent_took(cli):
    line = f"{JOB} --rule margin --agents pool,swap,secretary --batch 3 --patience 900"
    shown = cli(line, "--detail").stdout
    for heading in ("pool, batch=3)", "batch=3, patience=900)", "secretary (exact, batch=1)"):
        assert heading in shown
    agents = ["swap", "secretary", Swap(highest, 9, 9, batch=2)]
    runs = Study(data="iris", agents=agents, batch=3, patience=900, pool_size=12, budget=6).run(
        runs=1, jobs=1
    )
    assert runs[["batch", "patience"]].fillna(0).to_numpy().tolist() == [[3, 900], [1, 0], [2, 0]]


def test_a_patient_swap_is_still_set_against_random_picks(cli):
    assert "random picks" in cli(f"{JOB} --agents swap,first --patience 1000").stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{JOB} --agents pool,first --patience 5", "patience is set, but none of these agents"),
        (f"{JOB} --agents secretary --batch 2", "batch is set, but none"),
        (f"{JOB} --reach 5", "reach is set"),
        (f"{JOB} --separator ;", "separator has no effect"),
        (f"{JOB} --metrics observed", "give precision too"),
        (f"{JOB} --model river.naive_bayes:GaussianNB --warmup 5", "takes no warmup"),
        ("run promotion --directed", "directed has no effect"),
        ("run sensors --sheet 2", "sheet has no effect"),
        ("plan iris -q 4 --reach 5", "reach is set"),
        ("select --agent first --batch 3", "batch is set"),
    ],
)
def test_an_option_that_nothing_takes_is_refused(cli, line, message):
    assert message in cli(line, status=2).stderr


def test_a_plan_refuses_what_only_a_study_takes():
    with pytest.raises(InputError, match="precision has no effect"):
        plan(data="iris", budget=4, precision="5%")


def test_only_options_meant_for_agents_reach_a_field_of_their_name():
    @dataclass(frozen=True, eq=False)
    class Own(Settings):
        caution: float = option(1, float, "How careful to be.", use=Use.AGENT)

    class Plain(Scenario):
        options = Own

        def trial(self, seed):
            return Trial(highest, uniform, len)

    @dataclass(frozen=True)
    class Careful(First):
        caution: float = 0
        deadline: str = "its own"

    (agent,) = Study(Plain, agents=[Careful], caution=3, deadline=9).cells[0].agents.values()
    assert (agent.caution, agent.deadline) == (3, "its own")


def test_help_lists_the_settings():
    shown = pydoc.render_doc(Study)
    assert all(f"{name}: " in shown for name in ("pool_size", "runs", "target", "probability"))
