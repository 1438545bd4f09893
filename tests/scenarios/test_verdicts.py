"""One verdict for any line-up, any sweep and any unit."""

import json
import pickle
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from matplotlib.figure import Figure
from scipy import stats

from poolstream.agents import First, Setting, UtilityRule
from poolstream.scenarios import Actors, InputError, Metric, Results, Scenario, Study, Trial, option
from poolstream.scenarios.report.json_form import as_json
from poolstream.scenarios.studies.ranking import loss_by_pick
from poolstream.scenarios.studies.sweep import Sweep
from poolstream.sim import Feed, Oracle, Poisson, Words
from poolstream.sim.demo import highest, uniform
from poolstream.sim.run import Ending
from poolstream.sim.study.summary import Unit
from tests.problems import LEVEL
from tests.scenarios.made_up import KINDS, collapsing, fixed, normal, until_clear

JOB = {"pool_size": 20, "budget": 3, "jobs": 1}


def total(output):
    return sum(x for x, _ in output)


class Total(Scenario):
    def trial(self, seed):
        return Trial(highest, uniform, {"total": total})


class Picky:
    def decide(self, x):
        return x > 0.99

    def learn(self, x, y):
        pass


class Seer(Picky):
    def decide(self, x, ahead):
        return len(ahead) > 0 and x > 0.9 and x >= ahead.xs.max()


def judged(runs=200, noise=0.01, margin=None, **means):
    return fixed({name: normal(mean, noise) for name, mean in means.items()}, runs, margin=margin)


def said(results):
    return " ".join(results.verdict)


@pytest.mark.parametrize(
    ("first", "quantile", "agent", "expected"),
    [
        (0.7, 0.79, "quantile", ["beats random", "does as well as swap", "For exactness, swap"]),
        (0.6, 0.7, "swap", ["swap beats random", "quantile does worse than swap"]),
        (0.9, 0.7, "first", ["swap does worse than random", "first does better than swap"]),
        (0.8, 0.9, "quantile", ["quantile does better than swap", "With storage, pool does worse"]),
        (0.795, 0.7, "first", ["first does as well as swap, to within 2 points"]),
    ],
)
def test_the_verdict_follows_the_paired_runs(first, quantile, agent, expected):
    results = judged(pool=0.8, swap=0.8, first=first, quantile=quantile, margin=0.02)
    found = as_json(results)
    assert [phrase for phrase in expected if phrase not in said(results)] == []
    assert (found["recommendation"]["agent"], found["settled"]) == (agent, True)
    assert found["verdict"] == results.verdict
    means = [found["agents"][name]["score"]["mean"] for name in found["ranking"]]
    assert (len(means), means) == (4, sorted(means, reverse=True))


def test_the_margin_suits_the_outcome_and_can_be_set():
    means = {"swap": 0.99, "first": 0.9, "quantile": 0.98, "noise": 0.001}
    assert judged(**means).verdict[0].startswith("Use swap")
    assert judged(margin=0.02, **means).verdict[0].startswith("Use quantile")
    with pytest.raises(InputError, match="write it like 2%"):
        said(judged(margin=2, **means))


def test_an_open_verdict_leads_with_the_quick_agent_and_shows_the_trade():
    laws = {"swap": normal(0.797, 0.05), "quantile": normal(0.792, 0.05)}
    chosen = [Sweep(fixed(laws, 30, seed).cells).ranking.choice.agent for seed in range(100)]
    assert chosen.count("quantile") >= 95
    results = fixed(laws, 30)
    assert results.verdict[0].startswith("So far, use quantile")
    assert re.search(r"It takes (45 s against 65 s|65 s against 45 s)", said(results))


def test_an_agent_that_is_slower_and_worse_than_random_picks_is_never_chosen():
    laws = {"swap": normal(0.8, 0.01), "first": normal(0.77, 0.01), "quantile": normal(0.76, 0.1)}
    for seed in range(40):
        ranking = Sweep(fixed(laws, 10, seed, margin=0.02).cells).ranking
        names = [own.agent for own in ranking.options]
        assert names.index(ranking.choice.agent) <= names.index("first")


def test_an_open_verdict_says_about_how_many_runs_it_needs():
    laws = {"swap": normal(0.8, 0.08), "quantile": normal(0.8, 0.08)}
    made = [until_clear(laws, seed, 0.02).cells[0].replications for seed in range(9)]
    told = [30 + Sweep(fixed(laws, 30, seed, 0.02).cells).more_runs for seed in range(9)]
    assert np.median(made) / 2 < np.median(told) < 2 * np.median(made)
    assert judged(3, swap=0.8, first=0.7).verdict[0].startswith("It is too early")


@pytest.mark.parametrize("runs", [5, 30, 100])
def test_what_is_settled_has_nothing_unclear_and_what_is_open_says_why(runs):
    rng = np.random.default_rng(runs)
    for _ in range(25):
        means = rng.choice([0.7, 0.78, 0.8], 4)
        names = ("lookahead", "swap", "quantile", "first")
        text = said(judged(runs, 0.02, **dict(zip(names, means, strict=True))))
        assert ("This is settled" in text) != ("not yet clear" in text)
        assert runs >= 80 or "does as well" not in text


def test_a_constant_outcome_needs_no_more_runs():
    results = judged(100, 0, swap=0.5, quantile=0.5)
    assert "too few" not in str(results)
    assert "50.0% to 50.0%" in str(results)
    assert results.verdict[-1].startswith("This is settled")


def test_too_few_equal_runs_are_called_level_and_not_unclear():
    text = said(judged(30, 0, swap=0.5, quantile=0.5))
    assert "quantile is level with swap, but 30 runs could miss a rare difference" in text
    assert "not yet clear" not in text


@pytest.mark.parametrize("kind", KINDS)
def test_the_printed_interval_is_for_the_plain_mean(kind):
    law, mean = KINDS[kind]
    misses = 0
    for seed in range(200):
        own = fixed({"swap": law}, 100, seed).cells[0].agents["swap"]
        lower, upper = own.interval()
        assert lower <= own.mean() <= upper
        misses += not lower <= mean <= upper
    assert misses <= stats.binom.isf(LEVEL, 200, 0.05)
    results = fixed({"swap": law}, 100, seed)
    assert as_json(results)["agents"]["swap"]["score"]["intervals"]["mean"] == [lower, upper]
    assert any(f"{lower:.{digits}%} to {upper:.{digits}%}" in str(results) for digits in (1, 2))


def test_on_normal_outcomes_the_interval_is_little_wider_than_students():
    for seed in range(20):
        results = fixed({"swap": normal(0.8, 0.04)}, 100, seed)
        (row,) = results.table().itertuples()
        student = stats.t.interval(0.95, 99, scale=stats.sem(results.frame()["score"]))
        assert 1 < (row.upper - row.lower) / np.ptp(student) < 1.25


def test_until_clear_does_not_settle_on_an_agent_that_sometimes_collapses():
    """It loses 3.5 points, against a margin of 2."""
    laws = {"swap": normal(0.8, 0.02), "quantile": collapsing(0.1)}
    chosen = [Sweep(until_clear(laws, seed, 0.02).cells).ranking.choice for seed in range(40)]
    assert sum(own.agent == "quantile" for own in chosen) <= 2


def test_until_clear_ends_where_the_loss_is_just_the_margin():
    laws = {"swap": normal(0.8, 0.02), "quantile": normal(0.78, 0.02)}
    assert max(until_clear(laws, seed, 0.02).cells[0].replications for seed in range(10)) < 600


def test_a_users_agent_that_wins_is_recommended():
    results = Study(Total, agents=["pool", "swap", Picky, "first"], runs=20, **JOB).results()
    found = as_json(results)
    assert (found["ranking"][0], found["recommendation"]["agent"]) == ("Picky", "Picky")
    assert results.verdict[0].startswith("Use Picky (a custom agent): total 2.9")
    assert "For exactness, swap does worse" in said(results)


def test_a_precognitive_agent_that_wins_leads_and_is_set_beside_the_choice():
    results = Study(Total, agents=["swap", Seer, "first"], reach="1min", runs=30, **JOB).results()
    found = as_json(results)
    assert (found["ranking"][0], found["recommendation"]["agent"]) == ("Seer", "swap")
    assert "With foresight, Seer does better (a gain of 0." in said(results)
    assert found["alternatives"]["foresight"]["gain"]["interval"][0] > 0
    assert found["agents"]["Seer"]["settings"]["reach"] == "1min"
    alone = Study(Total, agents=[Seer], runs=2, **JOB).results()
    assert alone.verdict[0].endswith("It needs foresight.")


def test_reach_binds_a_users_own_agent():
    seen = []

    class Counting(Picky):
        def decide(self, x, ahead):
            seen.append(len(ahead))
            return True

    Study(Total, agents=[Counting], reach=4, runs=1, **JOB).run()
    assert set(seen) == {4}


@pytest.fixture(scope="module")
def by_reach():
    job = JOB | {"agents": "swap,lookahead,first", "sweep": {"reach": [0, 20]}, "runs": 100}
    return Study(Total, **job).results()


def test_a_sweep_of_reach_is_judged_on_the_agent_that_takes_it(by_reach):
    (effect,) = as_json(by_reach)["effects"]
    seconds = by_reach.frame().query("agent == 'lookahead'").groupby("reach")["duration"].mean()
    assert (effect["setting"], effect["agent"]) == ("reach", "lookahead")
    assert list(effect["means"]["duration"].values()) == pytest.approx(list(seconds))
    assert seconds[20] < 0.7 * seconds[0]
    assert by_reach.verdict[1].startswith("For lookahead, ")
    assert f"takes {seconds[0]:.3g} s at 0 and {seconds[20]:.3g} s at 20." in by_reach.verdict[1]
    assert "With foresight, lookahead with reach=20" in said(by_reach)
    rows = [row[:2] for row in by_reach.report().table.rows]
    assert sorted(rows) == [
        ["first", "any"],
        ["lookahead", "0"],
        ["lookahead", "20"],
        ["swap", "any"],
    ]


def test_results_give_their_table_their_text_and_their_figures(by_reach, tmp_path):
    table = by_reach.table().set_index(["agent", "reach"])
    means = by_reach.frame().groupby(["agent", "cell"])["total"].mean()
    assert table.loc[("lookahead", 20), "total"] == pytest.approx(means["lookahead", 1])
    assert (len(table), table["behind"].min()) == (6, 0)
    printed = " ".join(str(by_reach).split())
    assert all(sentence in printed for sentence in ["Means over 100 runs", *by_reach.verdict])
    assert len(str(by_reach).splitlines()) <= 40

    figures = by_reach.figures()
    assert {"frontier", "outcomes", "timeline"} < set(figures)
    figure = figures["sweep-reach-duration"]
    assert isinstance(figure, Figure)
    assert [tick.get_text() for tick in figure.axes[0].get_xticklabels()] == ["0", "20"]
    figure.savefig(tmp_path / "reach.pdf")
    assert (tmp_path / "reach.pdf").read_bytes().startswith(b"%PDF")


def test_a_sweep_says_what_matters_for_the_outcome_and_for_the_time():
    sweep = {"pool_size": [10, 20, 80], "label_time": [1, 100]}
    results = Study(Total, agents="pool", budget=8, sweep=sweep, runs=20, jobs=1).results()
    choice, size, speed, *_ = results.verdict
    assert "with pool_size=80, label_time=1s: total 7." in choice
    assert size.startswith("For pool, pool_size matters for total (80 over 10: a gain of 2.")
    assert speed.startswith("For pool, label_time leaves total the same in every run. A run takes")
    assert speed.endswith("averaged over other settings.")


def test_a_staffing_sweep_recommends_the_cheapest_cell_that_does_as_well():
    """Eight selections of ten minutes are made at once, and each person costs $6 for one."""
    job = {"agents": "first", "budget": 8, "label_time": "10min", "label_spread": 0, "jobs": 1}
    job |= {"rate": "10/s", "hourly_wage": 36, "answer_within": "21min", "runs": 80}
    results = Study(Total, sweep={"annotators": [3, 4, 7, 16]}, **job).results()
    table = results.table()
    assert list(table["money"]) == pytest.approx([54, 48, 84, 96], rel=0.01)
    assert list(table["wait"]) == pytest.approx([525, 300, 75, 0], abs=1)
    assert list(table["service_level"]) == [0.75, 1, 1, 1]
    assert as_json(results)["recommendation"]["cell"] == 1
    assert results.verdict[0].startswith("Use first (random picks) with annotators=4")
    assert re.search(r"for \$48.0\d, with 100.0% answered in time", results.verdict[0])


def test_a_cheaper_team_that_loses_outcome_is_passed_over_and_service_has_a_price():
    staff = [[{"name": "nurse", "count": count, "hourly_wage": 36}] for count in (1, 3, 8)]
    job = {"agents": "first", "budget": 8, "label_time": "10min", "label_spread": 0, "jobs": 1}
    job |= {"rate": "10/s", "deadline": "31min", "answer_within": "11min", "runs": 80}
    staff[2][0]["hourly_wage"] = 50
    results = Study(Total, sweep={"staff": staff}, **job).results()
    assert "with staff=3 nurse: " in results.verdict[0]
    assert "staff=1 nurse does worse" in said(results)
    assert re.search(r"it costs .* at 8 nurse\b.* level is .* 100.0% at 8 nurse", said(results))


def test_a_verdict_is_in_the_scenarios_words_and_units():
    class Repairs(Scenario):
        words = Words("faults", "fitters", "repairs", "call-outs")
        outcome = Metric("losses", higher_is_better=False, unit=Unit.MONEY)

        def trial(self, seed):
            return Trial(highest, uniform, lambda output: 9000 - 1000 * total(output))

    results = Study(Repairs, agents="first,swap", currency="€", runs=30, **JOB).results()
    assert list(results.table()["agent"]) == ["swap", "first"]
    assert re.search(r"losses €6,\d{3}\.\d\d in", results.verdict[0])
    assert re.search(r"swap beats random call-outs \(a gain of €1,\d{3}", said(results))
    assert not re.search(r"\$|label|element|pick[s ]", said(results))


@pytest.mark.parametrize("name", ["wait", "service_level", "ratio", "lower"])
def test_an_outcome_may_have_the_name_of_a_figure_of_every_study(name):
    class Own(Scenario):
        def trial(self, seed):
            return Trial(highest, uniform, {name: lambda output: 7})

    results = Study(Own, agents="pool,first", horizon=20, runs=2, **JOB).results()
    assert as_json(results)["agents"]["first"][name]["mean"] == 7
    assert set(results.frame()[name]) == set(results.table()[name]) == {7}
    assert f"{name} 7" in results.verdict[0]


def test_every_agent_that_is_cut_short_is_named():
    agents = ["pool", "swap", "secretary", "quantile", "lookahead", "nowait"]
    results = Study(Total, agents=agents, deadline=2, runs=2, **JOB).results()
    (note,) = (note for note in results.report().table.notes if "cut short at the deadline" in note)
    assert [agent for agent in agents if f"{agent} 100%" not in note] == []


def test_a_small_table_gets_a_word(cli):
    job = "-m 10 -q 3 --agents first --runs 2 --jobs 1"
    assert "about its 150 rows" in cli(f"compare iris {job}").stdout
    assert "is small" not in cli(f"compare digits {job}").stdout


def test_a_runs_row_has_only_the_settings_that_its_world_used():
    class Own(Total):
        world_settings = ("hold",)

        def build_world(self, world, trial):
            source = world.source(Feed(trial.stream, Poisson(9)), hold=self.settings.hold)
            return Actors(source, world.oracle(Oracle(annotators=4)))

    names = {"annotators", "rate", "label_time", "hold"}
    assert names & set(Study(Own, agents="first", runs=1, **JOB).run()) == {"hold"}
    assert names < set(Study(Total, agents="first", runs=1, **JOB).run())


def test_equal_values_of_a_sweep_make_one_cell(tmp_path, monkeypatch):
    monkeypatch.setattr(Study, "_export", lambda *_: None)
    sweep = {"label_time": ["1min", 60, "60s", 5], "lag": [1, None]}
    study = Study("theorem12", agents="pool", sweep=sweep, runs=1, jobs=1, out=tmp_path)
    assert list(study.run()["label_time"]) == [60, 5]
    assert len(Study.from_folder(tmp_path).cells) == 2


def test_objects_that_are_described_alike_stay_apart():
    times = [lambda x, rng: 1.0, lambda x, rng: 50.0]
    results = Study(Total, agents="first", sweep={"label_time": times}, runs=2, **JOB).results()
    assert results.table()["label_time"].nunique() == len(results.report().table.rows) == 2


@pytest.mark.slow
def test_a_sweeps_page_is_short_above_its_first_figure_and_its_figures_can_be_saved(cli):
    Path("s.toml").write_text(
        'scenario = "sensors"\nagents = ["pool", "first"]\nbudget = 2\nruns = 2\njobs = 1\n'
        "[sweep]\npool_size = [3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14]\n"
    )
    shown = cli("run s.toml --out o").stdout
    assert len(shown.splitlines()) <= 40
    page = BeautifulSoup(Path("o/report.html").read_text(), "html.parser")
    assert len(page.find("figure").find_all_previous("tr")) == 10
    assert page.find("a")["href"] == "run.html"
    assert "A typical run" in Path("o/run.html").read_text()
    cli("plot o --format svg --with-run")
    saved = list(Path("o/figures").iterdir())
    assert len(saved) == len(page("figure"))
    assert all(path.suffix == ".svg" and "<svg" in path.read_text() for path in saved)
    assert Results.load("o").verdict[0] in " ".join(shown.split())


def test_the_items_picked_most_often_are_named():
    study = Study("sensors", agents="pool", pool_size=40, budget=2, runs=5, jobs=1)
    results = study.results()
    picks = pd.concat(study.replay(run).trace.selections()["item"] for run in range(5)).astype(str)
    shares = as_json(results)["recommendation"]["most_picked"]
    assert shares == {item: (picks == item).sum() / 5 for item in shares}
    assert max(shares.values()) == picks.value_counts().max() / 5
    assert min(shares.values()) > 1 / 5
    assert "The sites that pool picked most often" in said(results)


def test_a_horizon_sets_the_pool_the_lineup_and_each_agents_ratio():
    results = Study(Total, horizon=40, budget=4, reach=5, runs=40, jobs=1).results()
    found = json.loads(json.dumps(as_json(results), allow_nan=False))
    agents = found["agents"]
    assert set(agents) == {"pool", "first", "paced", "rolling", "dynamic", "kleinberg"}
    assert "Not run: swap, secretary, quantile, as each cannot finish within" in str(results)
    assert (found["settings"]["pool_size"], agents["pool"]["unfinished"]) == (40, 0)
    for agent in agents.values():
        assert agent["ratio"] == pytest.approx(
            agent["total"]["mean"] / agents["pool"]["total"]["mean"]
        )
    assert found["ranking"][0] == "pool"
    assert found["recommendation"]["agent"] == "dynamic"
    assert f"{agents['dynamic']['ratio']:.1%} of the offline pool's" in results.verdict[0]


def test_within_a_horizon_ending_early_counts_for_nothing():
    job = {"agents": "paced,first", "budget": 4, "margin": 100, "runs": 10, "jobs": 1}
    assert "use first" in Study(Total, pool_size=40, **job).results().verdict[0].lower()
    assert "use paced" in Study(Total, horizon=40, **job).results().verdict[0].lower()


def test_an_agent_that_can_finish_within_the_horizon_stays():
    assert "swap" in Study(Total, horizon=1000, pool_size=10, budget=2).cells[0].agents


@pytest.mark.parametrize(("shift", "has_ratio"), [(10, True), (-10, False)])
def test_a_ratio_needs_a_positive_mean_and_says_which_way_is_better(shift, has_ratio):
    class Loss(Scenario):
        outcome = Metric("loss", higher_is_better=False)

        def trial(self, seed):
            return Trial(highest, uniform, lambda output: shift - total(output))

    results = Study(Loss, agents="pool,first", horizon=20, runs=10, **JOB).results()
    ratio = as_json(results)["agents"]["first"]["ratio"]
    printed = " ".join(str(results).split())
    if has_ratio:
        assert ratio > 1
        assert "so lower is better" in printed
    else:
        assert ratio is None
        assert "There is no ratio" in printed


@pytest.mark.parametrize(("reference", "pool"), [(None, 20), (15, 25)])
def test_a_reference_counts_against_the_horizon(reference, pool):
    job = {"data": "iris", "rule": "cover", "agents": "pool", "horizon": 40, "budget": 3}
    study = Study(model="logistic", reference=reference, runs=1, jobs=1, **job)
    assert study.cells[0].agents["pool"].pool_size == pool
    assert study.run()[["finished", "observed"]].values.tolist() == [[True, 40]]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pool_size": 50}, "pool_size 50 is more than the horizon of 40"),
        ({"budget": 41}, "budget 41 is more than the horizon of 40"),
        ({"rule": "cover", "reference": 39}, "reference of 39 leaves too little"),
    ],
)
def test_what_a_horizon_has_no_room_for_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        Study(data="iris", horizon=40, **{"budget": 3} | settings)


def test_a_users_agent_class_that_sees_ahead_takes_reach_without_a_field():
    @dataclass(frozen=True)
    class Own(First):
        setting = Setting.PRECOGNITIVE

    runs = Study(Total, agents=[Own, "first"], reach=7, runs=1, **JOB).run()
    assert runs["reach"].fillna(0).tolist() == [7, 0]


def test_results_can_be_pickled_whatever_their_scenario_holds():
    class Local(Total):
        pass

    results = Study(Local, agents="swap,first", runs=2, **JOB).results()
    assert pickle.loads(pickle.dumps(results)).table().equals(results.table())


def test_an_agent_that_misses_the_deadline_is_told_a_pool_that_would_meet_it():
    job = {"agents": "swap,first", "budget": 3, "deadline": 300, "jobs": 1}
    text = said(Study(Total, pool_size=200, runs=5, **job).results())
    size = int(re.search(r"largest pool that would finish in 99% of runs is (\d+)", text)[1])
    runs = Study(Total, pool_size=size, **job | {"agents": "swap"}).run(runs=100)
    assert size > 10
    assert (~runs["finished"]).sum() <= stats.binom.isf(LEVEL, 100, 0.01)


def test_a_run_that_a_monitor_ends_is_not_cut_short():
    results = judged(20, swap=0.8)
    for runs in results.done.values():
        runs[0] = replace(runs[0], reason=Ending.PRECISE)
    assert as_json(results)["agents"]["swap"]["unfinished"] == 0
    assert results.verdict[0].startswith("Use swap")
    assert "cut short" not in str(results)


class Spending(Total):
    outcome = Metric("total", higher_is_better=False)


def test_an_agent_does_not_win_by_making_fewer_picks():
    job = JOB | {"agents": "swap,paced", "runs": 20, "budget": 8}
    results = Study(Spending, **job, deadline=60).results()
    assert results.sweep.ranking.options[0].agent == "swap"
    assert "se paced" in results.verdict[0]
    assert "swap has a better total, but with" in said(results)
    assert "not in the running" not in said(Study(Spending, **job).results())


class Faults(Spending):
    """The rule avoids large elements, and most of those that it takes add nothing."""

    def trial(self, seed):
        rule = UtilityRule(lambda history: lambda xs: -xs)
        return Trial(rule, uniform, {"total": lambda output: sum(int(6 * x) for x, _ in output)})


def test_fewer_picks_do_not_win_where_some_picks_add_nothing():
    job = {"agents": "swap,first", "pool_size": 50, "budget": 10, "runs": 20, "jobs": 1}
    ranking = Study(Faults, **job, deadline=150).results().sweep.ranking
    assert (ranking.options[0].agent, ranking.choice.agent) == ("swap", "first")


def test_a_lead_that_the_missing_picks_cannot_explain_stands():
    job = {"agents": "quantile,first", "pool_size": 50, "budget": 10, "runs": 40, "jobs": 1}
    choice = Study(Faults, **job, deadline=80).results().sweep.ranking.choice
    assert choice.agent == "quantile"
    assert 5 < choice.kept < 9.7


def test_a_lead_with_few_picks_is_flagged_where_picks_may_help_or_harm():
    class Mixed(Spending):
        def trial(self, seed):
            rule = UtilityRule(lambda history: lambda xs: -abs(xs - 1 / 3))
            return Trial(rule, uniform, {"total": lambda output: total(output) - len(output) / 3})

    job = JOB | {"agents": "swap,first", "runs": 20, "budget": 8}
    assert "Take care: a limit left swap" in said(Study(Mixed, **job, deadline=60).results())


def test_one_unlucky_curve_does_not_show_that_picks_do_harm():
    results = Study(Spending, **JOB | {"budget": 2}, agents="swap,first").results
    assert not loss_by_pick(results(runs=1).sweep.options)
    assert loss_by_pick(results(runs=10).sweep.options) > 0.5


def test_a_team_does_not_win_by_losing_picks_and_the_table_shows_them():
    world = {"label_time": "10s", "max_wait": "5s", "horizon": 50, "hourly_wage": 30}
    job = {"agents": "paced", "budget": 8, "runs": 20, "jobs": 1, "sweep": {"annotators": [1, 4]}}
    results = Study(Spending, **job, **world).results()
    assert "with annotators=4" in results.verdict[0]
    kept = results.frame().query("annotators == 1")["kept"].mean()
    table = results.report().table
    assert table.rows[0][table.columns.index("kept")] == f"{kept:.1f}"
    assert kept < 6


def test_fewer_picks_that_do_as_well_stay_in_the_running():
    class Best(Total):
        def trial(self, seed):
            return Trial(highest, uniform, lambda output: max(x for x, _ in output))

    job = {"agents": "pool", "label_cost": 1, "runs": 20, "jobs": 1, "sweep": {"budget": [2, 8]}}
    assert "with budget=2" in Study(Best, **job).results().verdict[0]


@pytest.mark.parametrize("teams", [[1, 2, 4], [4, 2, 1]])
def test_the_service_level_decides_between_teams_that_are_otherwise_equal(teams):
    job = {"agents": "paced", "label_time": "20s", "answer_within": "30s", "runs": 10, "jobs": 1}
    results = Study("offers", **job, sweep={"annotators": teams}).results()
    assert "with annotators=4" in results.verdict[0]


def test_noise_does_not_excuse_a_loss_of_twice_the_margin():
    def swings(rng, n):
        return 0.46 + 0.2 * (-1) ** np.arange(n)

    results = fixed({"swap": normal(0.5, 0), "quantile": swings}, runs=20, margin=0.02)
    assert results.sweep.ranking.choice.agent == "swap"


def test_a_deadline_that_no_pool_meets_is_not_given_a_pool_of_none():
    text = said(Study(Total, **JOB, agents="swap,first", deadline=4, runs=5).results())
    assert "no pool is small enough" in text


def test_a_sweeps_figure_writes_durations_as_its_table_does():
    job = {"agents": "paced", "rate": "4/h", "runs": 2, "jobs": 1}
    results = Study("offers", **job, sweep={"deadline": ["2d", "12h"]}).results()
    (ax,) = results.figures()["sweep-deadline-value"].axes
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["12h", "2d"]
    assert ax.get_xlabel() == "deadline"


def test_a_verdict_on_fewer_runs_than_the_folder_has_says_so(cli):
    assert "more runs than this" not in cli("run offers --runs 3 --jobs 1 --out study").stdout
    assert "more runs than this" in cli("run offers --runs 2 --jobs 1 --out study").stdout


def test_a_leader_that_got_no_result_is_explained():
    variants = {"short": {"deadline": 5}, "long": {"deadline": "1h"}}
    results = Study(Spending, **JOB, agents="swap", variants=variants, runs=10).results()
    assert "swap with variant=short leads, but most of its runs reached" in said(results)


def test_an_agent_that_buys_spare_labels_is_not_chosen_for_its_speed():
    results = Study(Total, **JOB, agents="nowait,swap", margin=1, runs=20).results()
    nowait, swap = results.cells[0].agents.values()
    assert nowait.mean("duration") < swap.mean("duration") / 2
    assert results.sweep.ranking.choice.agent == "swap"


def test_held_elements_count_among_those_that_a_pool_is_set_against():
    text = said(Study("trial", agents="pool,quantile", runs=10, jobs=1).results())
    assert "not on equal terms: it has 100 patients against" in text


def test_a_faster_stream_is_not_advised_while_selections_queue():
    text = said(Study("trial", agents="first", budget=53, runs=10, jobs=1).results())
    assert "either the stream or the nurses" in text


def test_a_setting_that_all_of_a_scenarios_staff_override_is_refused():
    with pytest.raises(InputError, match="label_cost has no effect"):
        Study("trial", label_cost=500)
    assert Study("trial", hourly_wage=20).cells


class Crossed(Scenario):
    """`a` gains 1 where `b` is 0, and otherwise loses `b`."""

    a: int = option(0, int, "A switch.")
    b: int = option(0, int, "Another.")

    def trial(self, seed):
        gain = -self.a * self.b if self.b else self.a
        return Trial(highest, uniform, {"total": lambda output: total(output) + gain})


@pytest.mark.parametrize(
    ("b", "words"),
    [
        (1, r"on average, but matters with b="),
        (5, r"\(0 over 1: a gain of 2.0.* on average, but works the other way with b=0 \(1 over 0"),
    ],
)
def test_a_verdict_names_an_effect_that_an_average_hides(b, words):
    study = Study(Crossed, agents="first", sweep={"a": [0, 1], "b": [0, b]}, runs=20, **JOB)
    assert re.search(words, study.results().verdict[1])


def test_agents_that_share_wages_claim_no_money_against_random_picks_that_run_alone():
    job = {"agents": "quantile,swap", "pool_size": 50, "budget": 4, "runs": 20, "hourly_wage": 60}

    def saving(**more):
        study = Study(Total, **job, label_time=60, **more)
        return study.results(jobs=1).verdict[0].partition("it saves")[2]

    assert "$" in saving()
    assert re.fullmatch(r" \w+ \d+ labels \(95% interval: [^)]*\)\.", saving(shared=True))


def test_an_effect_is_not_called_unclear_where_it_only_lacks_runs():
    study = Study(Crossed, agents="first", sweep={"a": [0, 1]}, runs=6, **JOB)
    assert "a has too few runs to judge by total (1 over 0" in study.results().verdict[1]
