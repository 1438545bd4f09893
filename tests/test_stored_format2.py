"""What ca87eb6 stored opens whole, and its live runs go on."""

import json
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest

from poolstream.agents import Live, read_journal
from poolstream.scenarios import Results
from poolstream.sim import Trace, analyse
from tests import stored_jobs as jobs
from tests.conftest import ROOT

STORED = ROOT / "tests" / "stored" / "ca87eb6"
SHOWN = json.loads((STORED / "shown.json").read_text())
"""What ca87eb6 showed for each file, and the tickets with which it went on to the `end`."""


@pytest.mark.parametrize("name", jobs.EVERY_AGENT)
def test_a_journal_from_python_opens_whole_and_goes_on(name, tmp_path):
    shown = SHOWN["python"][name]
    path = shutil.copy(STORED / "python" / f"{name}.journal", tmp_path)
    assert jobs.summary(read_journal(path).tickets) == shown["tickets"]
    options = jobs.live_options(name)
    with Live(jobs.EVERY_AGENT[name], journal=path, on_warning=None, **options) as live:
        assert jobs.summary(live.selections) == shown["tickets"]
        assert live.progress.offered == shown["offered"]
        assert [list(pair) for pair in live.output] == shown["output"]
        assert live.offer(0, id="e0") is None
        assert live.progress.offered == shown["offered"]
    with Live(live.agent, journal=path, **options) as live:
        while not live.done and live.progress.offered < 400:
            jobs.step(live)
    assert len(live.selections) == len(shown["end"])
    if name != "quantile":  # Its bar is set otherwise.
        # A geometric wait ends at another element, so swap's later picks need only be as many.
        same = len(shown["tickets"]) if name in ("swap", "swap-batch") else None
        assert jobs.summary(live.selections)[:same] == shown["end"][:same]
        assert live.notes == shown["end_notes"]


@pytest.mark.parametrize("name", jobs.PIPED)
def test_a_journal_from_select_opens_whole_and_goes_on(name, cli, tmp_path):
    shown = SHOWN["select"][name]
    path = shutil.copy(STORED / "select" / f"{name}.journal", tmp_path / "job")
    assert json.loads(cli("status job --json").stdout)["offered"] == shown["offered"]
    rest = jobs.lines(shown["offered"], 300)
    cli(f"select {jobs.select_options(name)} --journal job --input continues", input=rest)
    tickets = jobs.summary(read_journal(path).tickets)
    assert tickets[: len(shown["tickets"])] == shown["tickets"]
    assert len(tickets) > len(shown["tickets"])
    cli("export job --out model")
    assert len(pd.read_csv(tmp_path / "model" / "labels.csv")) == len(read_journal(path).labels)


def exported(name):
    return pickle.loads((STORED / name / "model.pkl").read_bytes())


@pytest.mark.filterwarnings("ignore:Trying to unpickle")
def test_exported_models_predict_alike():
    records = [jobs.record(number) for number in range(13)]
    model = exported("export")
    assert list(model.classes) == SHOWN["export"]["classes"]
    assert list(model.predict(records)) == SHOWN["export"]["predict"]
    assert np.allclose(model.probabilities(records), SHOWN["export"]["probabilities"])

    texts = SHOWN["export-text"]
    assert np.allclose(exported("export-text").probabilities(texts["xs"]), texts["probabilities"])

    numbers = SHOWN["export-regression"]
    assert np.allclose(exported("export-regression").predict(numbers["xs"]), numbers["predict"])


def test_a_study_opens_with_the_figures_that_it_wrote(cli, tmp_path):
    folder = shutil.copytree(STORED / "study", tmp_path / "old")
    written = pd.read_csv(folder / "runs.csv")
    frame = Results.load(folder).frame()
    assert list(frame["agent"]) == list(written["agent"])
    for column in ("accuracy", "observed", "selected", "duration", "money"):
        assert np.allclose(frame[column], written[column])
    assert "Means over 3 runs" in cli("run old --jobs 1").stdout


def test_a_plan_opens(cli, tmp_path):
    folder = shutil.copytree(STORED / "plan", tmp_path / "old")
    assert set(Results.load(folder).frame()["agent"]) >= {"swap", "quantile", "first"}
    cli("plot old")


def test_a_trace_opens_with_the_counts_of_its_study():
    runs = pd.read_csv(STORED / "study" / "runs.csv")
    trace = Trace.load(STORED / "trace.jsonl")
    (agent,) = trace.agents
    (run,) = runs[(runs["agent"] == agent) & (runs["run"] == 1)].itertuples()
    found = analyse(trace)
    assert (found.observed, found.selected) == (run.observed, run.selected)
    assert found.duration == pytest.approx(run.duration)


def test_a_study_with_a_deadline_keeps_the_line_up_that_it_had(cli, tmp_path):
    folder = shutil.copytree(STORED / "study-deadline", tmp_path / "old")
    assert "Run 0 of pool: finished" in cli("replay old --agent pool").stdout
    assert "paced" not in set(Results.load(folder).frame()["agent"])
