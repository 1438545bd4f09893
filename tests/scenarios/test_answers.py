"""Savings, and the one screen that shows a study. test_verdicts.py has the choice of an agent."""

import json

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

from poolstream.scenarios import InputError, Results, Scenario, Study, Trial, plan
from poolstream.scenarios.report.json_form import as_json
from poolstream.scenarios.report.wording import digits_for
from poolstream.sim.demo import highest, uniform
from poolstream.sim.study.summary import Unit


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
    """The best 8 of 39 sum to 7.1, which takes 14.2 random picks, so 15 whole ones."""
    results = Study(Total, agents="swap,first", currency="EUR", runs=200, **JOB).results()
    agents = as_json(results)["agents"]
    need = agents["swap"]["random_picks"]
    assert agents["swap"]["random_labels"] == pytest.approx(14.2, abs=1)
    assert 13 <= need["interval"][0] <= 15 <= need["interval"][1] <= 16
    assert need["seconds"] == pytest.approx(10 * need["labels"] + 1, abs=0.5)
    assert need["money"] == 2 * need["labels"]
    assert agents["first"]["random_labels"] == 8
    saved = f"saves about {need['labels'] - 8:.0f} labels (95% interval: "
    assert saved in " ".join(results.verdict)
    assert "16.00 EUR" in str(results)


def test_where_random_picks_never_get_there_it_says_more_than():
    results = Study(Mean, agents="swap", runs=10, **JOB).results()
    saving = "saves more than 24 labels (95% interval: at least 25) and $48.00."
    assert saving in " ".join(results.verdict)
    assert as_json(results)["agents"]["swap"]["random_labels"] is None


def test_no_saving_is_claimed_where_the_picks_do_not_matter():
    class Luck(Scenario):
        def trial(self, seed):
            return Trial(highest, uniform, lambda output: sum(x for x, _ in output) * 1e6 % 1)

    for seed in range(4):
        results = Study(Luck, agents="swap,first", runs=20, seed=seed, **JOB).results()
        assert "saves" not in str(results)
        assert as_json(results)["agents"]["first"]["random_labels"] == 8


def test_random_picks_are_followed_only_where_a_report_may_tell_the_saving(tmp_path, monkeypatch):
    sizes = []

    class Counted(Scenario):
        def trial(self, seed):
            return Trial(highest, uniform, lambda output: sizes.append(len(output)) or 1)

    monkeypatch.setattr(Study, "_export", lambda *_: None)
    study = Study(Counted, agents="swap", runs=2, **JOB)
    runs = study.run()
    assert max(sizes) == 8
    assert study.run(out=tmp_path).equals(runs)
    assert "random_labels" in Results.load(tmp_path).table()


def test_random_picks_pay_wages_too():
    job = JOB | {"label_cost": 0, "hourly_wage": 360, "annotators": 2, "runs": 2}
    first = as_json(Study(Total, agents="first", **job).results())["agents"]["first"]
    assert first["money"]["mean"] == pytest.approx(first["duration"]["mean"] * 0.2)
    assert first["random_picks"]["money"] == pytest.approx(first["money"]["mean"])


def test_until_clear_stops_when_settled_or_at_max_runs():
    settled = Study(Total, agents="swap,first", until_clear=True, **JOB).results()
    assert (settled.cells[0].replications, as_json(settled)["settled"]) == (80, True)
    close = Study(Total, agents="swap", sweep={"seed": [0, 1]}, margin=1e-6, **JOB)
    assert len(close.run(until_clear=True, max_runs=25)) == 2 * 25
    with pytest.raises(InputError, match="until_clear decides"):
        Study(Total, until_clear=True, runs=5)


def test_a_study_that_decides_when_to_stop_has_wider_intervals_even_once_stored(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(Study, "_export", lambda *_: None)
    study = Study(Total, agents="first", out=tmp_path, **JOB)
    fixed = study.results(runs=80).table()
    anytime = study.results(until_clear=True).table()
    assert anytime["total"].equals(fixed["total"])
    assert (anytime["upper"] - anytime["lower"]).item() > 1.4 * np.ptp(fixed[["lower", "upper"]])
    assert Results.load(tmp_path).table().equals(anytime)


@pytest.mark.slow
def test_the_answer_fits_one_screen_and_detail_is_an_option(cli):
    line = "compare digits -m 30 -q 6 --label-time 40s --label-cost 0.5 --runs 12 --jobs 1 --out o"
    lines = cli(line).stdout.splitlines()
    assert len(lines) <= 40
    assert max(map(len, lines)) <= 100
    assert any(line.split()[:1] == ["first"] for line in lines)
    detail = cli(line, "--detail").stdout
    assert all(phrase in detail for phrase in ("elements observed", "wait in the queue"))
    found, runs = json.loads(cli(line, "--json").stdout), pd.read_csv("o/runs.csv")
    assert found["agents"]["swap"]["accuracy"]["mean"] == pytest.approx(
        runs.query("agent == 'swap'")["accuracy"].mean()
    )


def test_a_column_of_times_has_one_unit():
    column = [45, 600, 8600]
    digits = digits_for(Unit.SECONDS, column, [], "$")
    assert list(map(digits.value, column)) == ["0.75 min", "10.00 min", "143.33 min"]


def test_a_baseline_is_not_told_to_shrink_its_pool():
    _, line, _ = Study(Total, agents="first", runs=30, jobs=1).results().verdict
    assert line.endswith("; a faster stream would help.")


def test_a_notebook_shows_tables_and_nothing_shows_an_address():
    study = Study(Total, agents="swap", variants={"<b>a</b>": {}}, runs=2, **JOB)
    results, found = study.results(), plan(Total, runs=2, **JOB)
    for shown in (results, found):
        page = BeautifulSoup(shown._repr_html_(), "html.parser")
        assert "total" in [heading.get_text() for heading in page("th")]
        assert not page("b")
    assert " at 0x" not in repr([study, results, found])


def test_nothing_is_recommended_if_no_run_gets_anywhere():
    verdict = Study(Total, agents="swap", deadline=1, runs=2, **JOB).results().verdict
    assert verdict[0].startswith("Nothing can be recommended")
    assert "saves" not in " ".join(verdict)


def test_a_period_that_ends_early_costs_the_studys_guarantee_too():
    found = as_json(Study(Total, agents="swap", period=9, periods=2, runs=1, **JOB).results())
    assert not found["agents"]["swap"]["exact"]
    assert "within P(unfinished) of the pool's law. A limit cut 1 of 1" in " ".join(
        found["verdict"]
    )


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
