"""Studies and plans claim no more than is true, and deploy what they simulated."""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import simpy
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from poolstream.agents import First, Lookahead, Secretary, Swap, read_journal
from poolstream.scenarios import Results, Study
from poolstream.scenarios.live.options import stored_schema
from poolstream.scenarios.report import json_form
from poolstream.sim import Feed, Oracle, Poisson, Timestamps, World, simulate
from poolstream.sim.demo import highest, uniform
from tests.conftest import ROOT
from tests.problems import is_near

WITHIN = "within P(unfinished) of the pool's law"
FEW = "-m 12 -q 6 --rule margin --runs 3 --jobs 1"
IRIS = load_iris(as_frame=True).frame


def said(result):
    """A command's output, without its line breaks."""
    return " ".join(result.stdout.split())


def write_table(name, rows=120):
    """The label `y` follows from `a`. `noise` follows from nothing."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.normal(size=rows), "b": rng.normal(size=rows)})
    table["y"] = np.where(table["a"] + rng.normal(0, 0.3, rows) > 0, "up", "down")
    table["noise"] = rng.normal(size=rows)
    table.to_csv(name, index=False)
    return table


@pytest.mark.parametrize("command", ["compare", "plan"])
def test_what_beats_no_constant_guess_is_not_recommended(command, cli):
    write_table("t.csv")
    line = f"{command} t.csv --target noise -m 12 -q 6 --agents swap --runs 3 --jobs 1"
    shown = said(cli(line))
    assert "Not recommended: " in shown
    assert "does not beat a constant guess" in shown
    assert not any(praise in shown for praise in ("Use swap", "Recommended", "deploy", "saves"))
    found = json.loads(cli(line, "--json").stdout)
    assert found.get("recommendation", found)["is_useless"]


def test_a_comparison_shows_a_trained_model_as_it_is():
    xs = IRIS.drop(columns="target")
    model = LogisticRegression(max_iter=500).fit(xs, IRIS["target"])
    own = model.score(xs, IRIS["target"])
    job = {"agents": "swap", "pool_size": 12, "budget": 3, "runs": 2, "jobs": 1}
    results = Study(data=IRIS, target="target", model=model, trained=True, **job).results()
    page = results._repr_html_()
    assert f"your model as it is</td><td>{own:.1%}" in page
    assert "<th>accuracy of a new copy</th>" in page
    found = json_form.as_json(results)
    assert found["data"]["trained_score"] == pytest.approx(own)
    assert "accuracy of a new copy" in found["recommendation"]["text"]


def test_a_trained_model_that_learns_on_is_not_called_a_copy():
    xs = IRIS.drop(columns="target")
    model = GaussianNB().fit(xs, IRIS["target"])
    job = {"agents": "swap", "pool_size": 12, "budget": 3, "runs": 2, "jobs": 1}
    results = Study(data=IRIS, target="target", model=model, trained=True, **job).results()
    page = results._repr_html_()
    assert f"your trained model has accuracy {model.score(xs, IRIS['target']):.1%}" in page
    assert "new copy" not in page


def planned(cli, options):
    write_table("t.csv")
    return json.loads(cli(f"plan t.csv --target y {FEW} {options} --json").stdout)


def test_the_deployed_job_starts_from_the_plans_file_of_labels(cli):
    write_table("known.csv", rows=9)
    found = planned(cli, "--agents swap --initial-file known.csv")
    elements = write_table("t.csv").drop(columns="y").head(3).to_dict("records")
    lines = "\n".join(json.dumps({"x": x}) for x in elements)
    cli("", *shlex.split(found["commands"]["deploy"])[1:], input=lines)
    assert len(read_journal("job.journal").ledger.known) == 9


@pytest.mark.parametrize(
    "option",
    [
        "--initial-labels 5",
        "--initial-per-class 2",
        "--deadline 1h",
        "--label-loss 0.1",
        "--count-acceptances",
    ],
)
def test_a_plan_names_what_select_would_not_do(option, cli):
    found = planned(cli, f"--agents first {option}")
    assert any(option.split()[0] in line for line in found["deployment_differs"])


def test_the_deployed_job_has_the_plans_columns(cli):
    table = write_table("t.csv")
    table["weight"] = [f"{row % 17},5 kg" for row in table.index]
    table["code"] = [f"c{row}" for row in table.index]
    table.to_csv("t.csv", index=False, sep=";", decimal=",")
    found = json.loads(cli(f"plan t.csv --target y {FEW} --agents first --json").stdout)
    assert found["deployment_differs"] == []
    line = json.dumps({"x": table.drop(columns="y").to_dict("records")[3]})
    cli("", *shlex.split(found["commands"]["deploy"])[1:], input=line)
    state = read_journal("job.journal")
    features = stored_schema(state).features_of(state.tickets[0].x)
    assert (list(features), features["weight"]) == (["a", "b", "noise", "weight"], 3.5)


@pytest.mark.parametrize(
    "formats", [{"seen": "%F %T"}, {"Date": "%F", "Time": "%T"}, {"Time": "%T", "Date": "%F"}]
)
def test_the_command_to_deploy_a_daily_budget_reads_the_tables_times(formats, cli):
    table = write_table("t.csv", rows=120)
    times = pd.date_range("2024-03-01", periods=len(table), freq="h")
    for name, form in formats.items():
        table[name] = times.strftime(form)
    table.to_csv("t.csv", index=False)
    options = "--agents first --period 1d --periods 2 --replay"
    found = json.loads(cli(f"plan t.csv --target y {FEW} {options} --json").stdout)
    deploy = shlex.split(found["commands"]["deploy"])[1:]
    cli("", *deploy, "t.csv", "--target", "y")
    firsts = read_journal("job.journal").tickets[:: int(deploy[deploy.index("--budget") + 1])]
    assert [ticket.position for ticket in firsts] == [0, 24, 48, 72, 96]

    x = table.drop(columns="y").to_dict("records")[0]
    cli("", *deploy, "--journal", "piped.journal", input=json.dumps({"x": x}))
    features = stored_schema(read_journal("piped.journal")).features_of(x)
    assert list(features) == ["a", "b", "noise"]


@pytest.mark.parametrize("option", ["--ignore noise", "--features a"])
def test_the_command_to_deploy_carries_the_choice_of_columns(option, cli):
    assert option in planned(cli, f"--agents first {option}")["commands"]["deploy"]


def test_the_command_to_deploy_carries_the_settings_that_select_shares(cli):
    options = ["--lag 2", "--hold 3s", "--seed 4", "--warmup 3", "--expiry 1h", "--missing gap"]
    deploy = planned(cli, " ".join(["--agents swap", *options]))["commands"]["deploy"]
    assert [option for option in options if option not in deploy] == []


def test_a_plans_commands_leave_out_what_the_winner_does_not_take(cli):
    Path("rules.py").write_text("def surest(model, X):\n    return abs(X[:, 0])\n")
    table = write_table("t.csv", rows=300)
    table["y"] = np.where(table["a"].abs() < 0.7, "near", "far")  # The rule finds only far rows.
    table.to_csv("t.csv", index=False)
    line = "plan t.csv --target y --features a --model tree --rule rules.py:surest -m 60 -q 15"
    found = json.loads(
        cli(f"{line} --agents swap,first --patience 99 --runs 3 --jobs 1 --json").stdout
    )
    assert found["recommended"]["agent"] == "first"
    cli("", *shlex.split(found["commands"]["simulate"])[1:], "--runs", 1, "--jobs", 1)
    assert "--patience" not in found["commands"]["deploy"]


SWAP = Swap(highest, 4, 2)
SEER = Lookahead(highest, 4, 2)
OTHER = Secretary(highest, 4, 2)


@pytest.mark.parametrize(
    ("first", "second", "hold", "shared", "exact"),
    [
        (SWAP, OTHER, 5, "source queue", [False, True]),
        (OTHER, SWAP, 5, "source queue", [True, False]),
        (SWAP, OTHER, 5, "source resource", [False, True]),
        (SWAP, OTHER, 5, "source chain", [False, True]),
        (SEER, SEER, 0, "source queue", [False, False]),
        (SEER, OTHER, 0, "source queue", [False, False]),
        (SEER, OTHER, 0, "source resource", [False, False]),
        (SWAP, OTHER, 0, "source queue", [True, True]),
        (SWAP, OTHER, 5, "source", [True, True]),
        (SWAP, OTHER, 5, "queue", [True, True]),
        (SWAP, OTHER, 5, "source queue instant", [True, True]),
    ],
)
def test_agents_that_share_are_exact_only_where_the_proofs_hold(first, second, hold, shared, exact):
    world = World(allow_leak=True)
    needs = simpy.Resource(world.env) if "resource" in shared else None
    oracle = Oracle(label_time=0 if "instant" in shared else 3)
    sources = [world.source(Feed(uniform, Poisson(1)), name=name, hold=hold) for name in "st"]
    desks = [world.oracle(oracle, name=name, needs=needs) for name in "de"]
    if "chain" in shared:
        world.agent(First(highest, 4, 2), sources[1], desks)
    world.agent(first, sources[0], desks[0], name="one")
    source = sources[0 if "source" in shared else 1]
    world.agent(second, source, desks[0 if "queue" in shared else 1], name="two")
    runs = world.run()
    assert [runs["one"].exact, runs["two"].exact] == exact


@pytest.mark.parametrize(
    "limit",
    [
        {"deadline": 1e6},
        {"period": 1e6, "periods": 2},
        {"max_elements": 10**6},
        {"arrivals": Timestamps(np.arange(1e4))},
    ],
)
def test_a_run_that_finishes_under_a_limit_is_not_called_exact(limit):
    run = simulate(SWAP, uniform, **limit)
    assert run.finished
    assert not run.exact
    assert [WITHIN in why for why in run.why_not_exact] == [True]


@pytest.mark.slow
def test_finishing_selects_and_the_chance_of_not_finishing_bounds_the_error():
    """The best of three uniform elements exceeds 0.8 with probability 1 - 0.8 ** 3.

    A batch waits longer when its bar is higher, so the runs that finish have lower picks. For
    those that take the next two elements, integrating over the bar gives 0.4334.
    """
    agent = Swap(highest, 3, 2, batch=2)
    runs = [simulate(agent, uniform, seed=seed, deadline=5) for seed in range(6000)]
    high = np.array([run.output[0][0] > 0.8 for run in runs if run.finished])
    assert is_near(high, 0.4334)
    error = 0.488 - high.mean()
    assert 4 * high.std() / len(high) ** 0.5 < error < 1 - len(high) / len(runs)
    assert not any(run.exact for run in runs)


@pytest.mark.parametrize("limit", ["--deadline 40s", "--deadline 9d", "--period 15s --periods 2"])
def test_a_study_under_a_limit_says_how_far_it_may_be_from_the_pools_law(limit, cli):
    line = f"compare iris {FEW} --agents swap {limit}"
    shown = said(cli(line, "--detail"))
    assert "exact" not in shown
    assert f"swap: {WITHIN}" in shown
    assert f"swap ({WITHIN}" in shown
    swap = json.loads(cli(line, "--json").stdout)["agents"]["swap"]
    assert (swap["exact"], swap["guarantee"]) == (False, WITHIN)
    assert WITHIN in swap["why_not_exact"][0]
    cut = 3 if "period" in limit else swap["unfinished"]
    assert bool(cut) == ("9d" not in limit)
    assert f"A limit cut {cut} of 3 runs short, so P(unfinished) is at most" in shown


def test_a_plan_with_a_deadline_calls_no_option_exact(cli):
    found = planned(cli, "--agents swap --deadline 1h")
    best = found["best_exact"]
    assert not best["exact"]
    assert best["guarantee"].startswith(WITHIN)
    assert WITHIN in found["verdict"][0]


def assert_loads_every_run(folder):
    columns = ["cell", "stage", "run", "observed"]
    written = pd.read_csv(folder / "runs.csv")
    loaded = Results.load(folder).frame()
    assert len(loaded) == len(written)
    assert loaded[columns].to_numpy().tolist() == written[columns].to_numpy().tolist()


def test_a_stored_plan_loads_every_run(cli):
    planned(cli, "--agents swap,first --out p")
    assert_loads_every_run(Path("p"))


def test_a_plan_of_an_earlier_release_loads_every_run():
    assert_loads_every_run(ROOT / "tests" / "stored" / "ca87eb6" / "plan")


def test_a_table_that_an_earlier_release_read_otherwise_is_not_said_to_have_changed(cli):
    shutil.copytree(ROOT / "tests" / "stored" / "ca87eb6" / "study", "s")
    manifest = json.loads(Path("s/study.json").read_text())
    manifest["cells"][0]["fingerprint"] = "with another feature"
    Path("s/study.json").write_text(json.dumps(manifest))
    refusal = " ".join(cli("replay s", status=2).stderr.split())
    assert "or was read otherwise" in refusal
    assert "column of times as a feature" in refusal


def test_a_plan_of_an_earlier_release_is_not_resumed_on_runs_that_differ(cli):
    line = f"plan iris {FEW} --agents first --out p"
    cli(line)
    manifest = json.loads(Path("p/study.json").read_text())
    Path("p/study.json").write_text(json.dumps(manifest | {"revision": 2}))
    *lines, last = map(json.loads, Path("p/runs.jsonl").read_text().splitlines())
    last["rows"][0]["costs"]["observed"] += 1
    stored = "".join(json.dumps(entry) + "\n" for entry in [*lines, last])
    Path("p/runs.jsonl").write_text(stored)
    assert "made by an earlier release" in cli(line, status=2).stderr
    assert Path("p/runs.jsonl").read_text() == stored


def test_waiting_for_lost_labels_is_not_blamed_on_the_staff(cli):
    world = "--agents swap -m 10 -q 5 --label-time 10s --label-loss 0.3 --expiry 1h"
    verdict = said(cli("compare", *f"iris --rule margin {world} --runs 5 --jobs 1".split()))
    assert "waiting for lost labels to expire; a shorter expiry would help" in verdict


def test_a_date_that_the_plan_did_not_replay_is_not_the_deployments_clock(cli):
    table = write_table("t.csv")
    table.assign(born=pd.date_range("1980-01-01", periods=len(table))).to_csv("t.csv", index=False)
    options = "--agents first --period 1d --periods 2 --rate 1/h"
    found = json.loads(cli(f"plan t.csv --target y {FEW} {options} --json").stdout)
    assert "--time-column" not in found["commands"]["deploy"]
