"""Studies: pairing, durability and scale."""

import json
import os
import shutil
import signal
import socket
import subprocess
import threading
import time

import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import LocalCluster

from poolstream.agents import Agent, InputError, Observe, PoolstreamError, Select, UtilityRule
from poolstream.scenarios import Results, Study
from poolstream.scenarios.report.json_form import as_json
from poolstream.scenarios.studies.loading import RunFailed
from poolstream.sim import analyse
from tests.conftest import COMMAND, ROOT, interruptible

SMALL = {
    "data": "iris",
    "model": "naive-bayes",
    "pool_size": 10,
    "budget": 4,
    "agents": "pool,swap",
    "jobs": 1,
}
FILE = """
data = "iris"
model = "naive-bayes"
agents = ["pool", "swap"]
pool_size = 10
budget = 4
label_time = "3s"
runs = 40

[sweep]
annotators = [1, 2]
"""


def study(**changes):
    return Study(**SMALL | changes)


@pytest.fixture
def no_page(monkeypatch):
    """Drawing the report takes longer than these studies do."""
    monkeypatch.setattr("poolstream.scenarios.report.page.render", lambda *_, **__: "")


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    path = tmp_path_factory.mktemp("study") / "study.toml"
    path.write_text(FILE)
    return path, Study.from_file(path).run(jobs=1)


def test_replications_differ_and_the_first_do_not_depend_on_the_rest():
    eight, sixteen = study().run(runs=8), study().run(runs=16)
    assert eight["run_seed"].nunique() == 8 < eight["duration"].nunique()
    pd.testing.assert_frame_equal(eight, sixteen[:16])
    alone = study(agents="swap").run(runs=8)
    assert alone["curve"].tolist() == eight.query("agent == 'swap'")["curve"].tolist()


def test_one_agent_under_two_names_has_a_paired_difference_of_zero():
    runs = study(agents="secretary,secretary", label_time="2s").run(runs=5).set_index("agent")
    columns = ["accuracy", "observed", "duration"]
    assert (
        runs.loc["secretary", columns].to_numpy() == runs.loc["secretary#2", columns].to_numpy()
    ).all()


def test_sweeps_and_variants_share_their_seeds():
    variants = {"usual": {}, "dear": {"label_cost": 2}}
    runs = study(agents="swap", sweep={"budget": np.array([2, 3])}, variants=variants).run(runs=2)
    assert runs.groupby(["variant", "budget"])["money"].mean().tolist() == [4, 6, 0, 0]
    assert (runs.groupby("run")["run_seed"].nunique() == 1).all()


@pytest.mark.slow
def test_two_workers_give_the_results_of_one(reference):
    path, expected = reference
    pd.testing.assert_frame_equal(Study.from_file(path).run(jobs=2), expected, check_exact=True)


@pytest.mark.slow
def test_dask_gives_the_same_results_though_a_worker_is_killed(reference):
    path, expected = reference
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as cluster:
        victims = [next(iter(cluster.workers.values())).pid]

        def sabotage(done, total):
            if done == 20:
                os.kill(victims.pop(), signal.SIGKILL)

        results = Study.from_file(path).results(sabotage, cluster=cluster.scheduler_address)
    assert not victims
    pd.testing.assert_frame_equal(results.frame(), expected, check_exact=True)


@pytest.mark.slow
def test_an_unreachable_cluster_is_a_clear_error():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # Bound by this test and never listening.
        with pytest.raises(InputError, match="no Dask cluster"):
            study().run(cluster=f"tcp://127.0.0.1:{ours.getsockname()[1]}")


@pytest.mark.parametrize(
    ("stop", "jobs", "status"), [(signal.SIGKILL, 1, -9), (signal.SIGINT, 2, 130)]
)
@pytest.mark.slow
def test_a_study_that_is_stopped_resumes_to_the_same_results(
    reference, tmp_path, no_page, stop, jobs, status
):
    path, expected = reference
    command = [*COMMAND, "run", path, "--out", tmp_path, "--jobs", str(jobs), "--runs", "4000"]
    child = interruptible(command, stderr=subprocess.PIPE, text=True, start_new_session=True)
    store = tmp_path / "runs.jsonl"
    while child.poll() is None and not (store.exists() and store.read_bytes().count(b"\n") > 5):
        time.sleep(0.01)
    os.killpg(child.pid, stop)
    errors = child.communicate()[1]
    assert (child.returncode, "Traceback" in errors) == (status, False)
    kept = store.read_bytes()
    store.write_bytes(kept + b'{"cell": 0, "ru')
    pd.testing.assert_frame_equal(
        Study.from_file(path).run(out=tmp_path, jobs=1), expected, check_exact=True
    )
    assert store.read_bytes().startswith(kept[: kept.rfind(b"\n")])


def test_a_folder_extends_and_is_never_shrunk_or_mixed(tmp_path, no_page):
    data, out = tmp_path / "t.csv", tmp_path / "out"
    data.write_text("x,y\n" + "".join(f"{i % 7},{i % 2}\n" for i in range(40)))
    settings = {"data": data, "target": "y", "out": out}
    for runs in (2, 5, 3):
        assert len(study(**settings).run(runs=runs)) == 2 * runs
    assert (len(pd.read_csv(out / "runs.csv")), len(Results.load(out).frame())) == (10, 10)
    before = {path: path.read_bytes() for path in out.glob("[!.]*")}
    with pytest.raises(InputError, match="budget = 4, not 3"):
        study(**settings, budget=3).run(runs=9)
    data.write_text(data.read_text().replace("6,", "9,"))
    with pytest.raises(InputError, match="other data"):
        study(**settings).run(runs=9)
    assert before == {path: path.read_bytes() for path in out.glob("[!.]*")}


def test_changed_code_is_not_mixed_in(tmp_path, no_page):
    study(rule=lambda history: lambda xs: xs[:, 0], out=tmp_path).run(runs=2)
    with pytest.raises(InputError, match="has changed"):
        study(rule=lambda history: lambda xs: -xs[:, 0], out=tmp_path).run(runs=4)


def test_someone_elses_files_are_not_overwritten(tmp_path):
    (tmp_path / "runs.csv").write_text("mine")
    with pytest.raises(InputError, match=r"runs\.csv already"):
        study(out=tmp_path).run(runs=1)
    assert (tmp_path / "runs.csv").read_text() == "mine"


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_rule_that_raises_in_one_run_names_the_seed_and_finished_runs_are_kept(tmp_path, jobs):
    calm = study(agents="pool", rule=UtilityRule(lambda history: lambda xs: xs[:, 0]))
    fatal = [x.tolist() for x, _ in calm.replay(3).output[:3]]
    rule = UtilityRule(
        lambda h: 1 / 0 if [x.tolist() for x, _ in h] == fatal else lambda xs: xs[:, 0]
    )
    fragile = study(agents="pool", rule=rule, out=tmp_path)
    seed = calm.run(runs=4)["run_seed"][3]
    with pytest.raises(RunFailed, match=f"run 3 of pool.*seed {seed}.*ZeroDivisionError"):
        fragile.run(runs=8, jobs=jobs)
    assert len((tmp_path / "runs.jsonl").read_text().splitlines()) >= (3 if jobs == 1 else 1)
    with pytest.raises(ZeroDivisionError):
        fragile.replay(3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"budgit": 3}, "'budgit'; did you mean 'budget'"),
        ({"sweep": {"budgit": [3]}}, "did you mean 'budget'"),
        ({"sweep": {"budget": []}}, "budget has no values"),
        ({"sweep": {"budget": 3}}, "list of values"),
        ({"sweep": {"seed": range(100), "annotators": range(1, 100)}}, "9,900 cells"),
        ({"sweep": {"budget": [3, 11]}}, "budget 11 is more than pool_size 10"),
        ({"label_time": float("nan")}, "label_time"),
        ({"agents": "swop"}, "did you mean 'swap'"),
        ({"agents": "swap,lookahead", "shared": True}, "leak"),
        ({"scenario": "sensor"}, "did you mean 'sensors'"),
        ({"runs": 3, "precision": "5%"}, "not both"),
    ],
)
def test_bad_studies_are_refused_before_any_run(changes, message):
    with pytest.raises(InputError, match=message):
        study(**changes)


@pytest.mark.slow
def test_precision_stops_at_the_same_run_on_any_workers_or_says_that_it_was_not_reached():
    one, two = (study(agents="first", precision="10%", jobs=jobs).results() for jobs in (1, 2))
    assert one.frame().equals(two.frame())
    lower, upper = one.cells[0].agents["first"].summary("accuracy").intervals["mean"]
    assert (upper - lower) / (upper + lower) <= 0.1
    assert 20 < one.cells[0].replications < 200
    short = study(agents="swap", precision="1%", metrics="observed", max_runs=25).results()
    assert (short.cells[0].replications, short.precision["reached"]) == (25, False)


def test_unfinished_runs_are_counted():
    swap = as_json(study(agents="swap", max_elements=30).results(runs=20))["agents"]["swap"]
    assert 0 < swap["unfinished"] == swap["reasons"]["cap"] < swap["runs"] == 20


def test_any_run_can_be_replayed_with_its_trace():
    subject = study(label_time="2s", shared=True)
    row = subject.run(runs=3).iloc[-1]
    found = analyse(subject.replay(2, "swap").trace, "swap")
    assert (found.duration, found.queueing) == (row["duration"], row["queueing"])


class EveryOther(Agent):
    def start(self, rng):
        for _ in range(self.budget):
            yield Observe(2)
            yield Select()


class Cheat(Agent):
    def start(self, rng):
        yield Observe(where=lambda block: block.tags == block.tags.max())


class Eager:
    def decide(self, x):
        return True

    def learn(self, x, y):
        pass


def every_third(env, port):
    for _ in range(port.agent.budget):
        yield port.observe(3)
        port.select()


def test_users_agents_take_part_and_are_checked_for_causality():
    runs = study(agents=[EveryOther, Eager, every_third]).run(runs=1)
    assert runs[["agent", "observed"]].to_numpy().tolist() == [
        ["EveryOther", 8],
        ["Eager", 4],
        ["every_third", 12],
    ]
    with pytest.raises(RunFailed, match="later elements"):
        study(agents=[Cheat]).run(runs=1)


def test_a_study_of_format_1_opens_whole_without_its_data(tmp_path):
    shutil.copytree(ROOT / "tests" / "stored" / "study-1", tmp_path, dirs_exist_ok=True)
    results = Results.load(tmp_path)
    assert as_json(results)["agents"]["first"]["observed"]["mean"] == 3
    assert len(results.frame()) == 4
    manifest = json.loads((tmp_path / "study.json").read_text())
    (tmp_path / "study.json").write_text(json.dumps(manifest | {"version": 3}))
    with pytest.raises(InputError, match="format 3"):
        Results.load(tmp_path)


def test_runs_csv_is_current_though_a_variants_name_has_newlines(tmp_path, no_page):
    for runs in (1, 2):
        study(variants={"a\n\n\nb": {}}, out=tmp_path).run(runs=runs)
    assert len(pd.read_csv(tmp_path / "runs.csv")) == 4


def test_a_folder_names_no_absolute_path_and_moves_with_its_files(tmp_path, no_page):
    (job := tmp_path / "job").mkdir()
    (job / "t.csv").write_text("x,y\n" + "".join(f"{i % 7},{i % 2}\n" for i in range(40)))
    (job / "moving.py").write_text("fit = lambda history: lambda xs: xs[:, 0]")
    study(data=job / "t.csv", target="y", rule=f"{job}/moving.py:fit", out=job / "out").run(runs=1)
    text = (job / "out" / "study.json").read_text()
    assert (str(tmp_path) in text, '"/' in text) == (False, False)
    assert str(tmp_path) not in (job / "out" / "runs.csv").read_text()
    moved = job.rename(tmp_path / "moved")
    assert len(Study.from_folder(moved / "out", trust=True).run(runs=2, jobs=1)) == 4


@pytest.mark.parametrize(
    "spoil",
    [
        lambda manifest: manifest.pop("cells"),
        lambda manifest: manifest["cells"][0].update(agents=3),
        lambda manifest: manifest["cells"][0]["settings"].update(rate="fast"),
        lambda manifest: manifest.update(cells=[]),
    ],
)
@pytest.mark.parametrize("command", ["plot", "run", "replay"])
def test_a_damaged_manifest_gets_a_short_message(cli, tmp_path, spoil, command):
    shutil.copytree(ROOT / "tests" / "stored" / "study-1-copies", tmp_path / "out")
    manifest = json.loads((path := tmp_path / "out" / "study.json").read_text())
    spoil(manifest)
    path.write_text(json.dumps(manifest))
    assert "damaged" in cli(command, "out", status=2).stderr


@pytest.mark.slow
def test_workers_end_with_a_parent_that_is_killed(reference, tmp_path):
    command = [*COMMAND, "run", reference[0], "--out", tmp_path, "--jobs", "2", "--runs", "9000"]
    parent = subprocess.Popen(command, stderr=subprocess.DEVNULL)
    while parent.poll() is None and not (tmp_path / "runs.jsonl").exists():
        time.sleep(0.01)
    children = psutil.Process(parent.pid).children()
    parent.kill()
    parent.wait()
    assert len(children) >= 2
    for _ in range(200):
        time.sleep(0.1)
        if not any(map(_is_alive, children)):
            break
    assert not any(map(_is_alive, children))


def _is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.slow
def test_a_dask_study_says_that_it_waits_for_a_worker_and_that_a_run_kills_them(capsys):
    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1"}
    with LocalCluster(dashboard_address=None, **options) as cluster:

        def desert(done, total):
            if done == 1:
                cluster.scale(0)
                threading.Timer(6, cluster.scale, [1]).start()

        study(runs=40).results(desert, cluster=cluster.scheduler_address)
        assert "has no workers. Waiting" in capsys.readouterr().err
        cluster.scheduler.allowed_failures = 0
        with pytest.raises(PoolstreamError, match="a worker process died"):
            study(rule=lambda history: (history and os._exit(1)) or (lambda xs: xs[:, 0])).run(
                runs=1, cluster=cluster.scheduler_address
            )
