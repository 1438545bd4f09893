"""`compare` and `select`, given the same rows, show a model the same features and classes."""

import json
import os
import pickle
import subprocess
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from poolstream.agents import read_journal
from poolstream.scenarios.live.lines import Lines
from poolstream.scenarios.live.options import LiveJobOptions
from poolstream.scenarios.live.settling import settle_schema
from tests.conftest import COMMAND
from tests.scenarios.test_select import messages, text_of

SPY = """
import json, pathlib
import numpy as np
from scipy import sparse
from sklearn.dummy import DummyClassifier

class Spy(DummyClassifier):
    def fit(self, X, y):
        # How the values of a column with few of them are spaced, which scaling does not change.
        columns = [np.unique(column) for column in sparse.csr_array(X).toarray().T]
        spacing = [((c - c[0]) / np.ptp(c)).round(4).tolist() for c in columns if 2 < len(c) < 5]
        seen = {"features": X.shape[1], "classes": len(set(y)), "spacing": spacing}
        pathlib.Path("seen.json").write_text(json.dumps(seen))
        return super().fit(X, y)
"""
ROWS = range(120)
SIZE = np.random.default_rng(0).integers(40, size=len(ROWS)).tolist()
NOISE = np.random.default_rng(1).normal(size=len(ROWS)).round(3).tolist()
TIMES = [f"2025-01-01T{n // 60:02}:{n % 60:02}:00" for n in ROWS]


def last_fit():
    seen = json.loads(Path("seen.json").read_text())
    Path("seen.json").unlink()
    return seen


@pytest.mark.parametrize(
    ("columns", "options", "features"),
    [
        pytest.param({"noise": NOISE}, "", 2, id="numbers"),
        pytest.param({"code": [n % 3 for n in ROWS]}, "--categorical code", 4, id="categorical"),
        pytest.param({"cost": [f"1,{500 + n % 40}.5" for n in ROWS]}, "", 2, id="thousands"),
        pytest.param({"row_id": list(ROWS)}, "", 1, id="numbered id"),
        pytest.param({"message_id": [f"m{n:04}" for n in ROWS]}, "", 1, id="text id"),
        pytest.param({"when": TIMES}, "", 1, id="timestamp"),
        pytest.param({"noise": NOISE}, "--ignore noise", 1, id="ignore"),
        pytest.param({"noise": NOISE}, "--features size", 1, id="features"),
        pytest.param({"cost": ["1,500", "2,25", "0,7", "3,125"] * 30}, "", 2, id="decimal comma"),
        pytest.param(
            {"cost": ["1,500", "2,250", "700"] * 40}, "--decimal ,", 2, id="given decimal"
        ),
        pytest.param({"weight": [f"{n % 17} kg" for n in ROWS]}, "", 2, id="unit"),
        pytest.param({"y": ["Spam", "ham", "spam", "ham"] * 30}, "", 1, id="case of a class"),
    ],
)
def test_compare_and_select_use_the_same_features_and_classes(cli, columns, options, features):
    Path("fit_spy.py").write_text(SPY)
    table = pd.DataFrame({"size": SIZE, "y": ["spam", "ham"] * 60, **columns})
    table.to_csv("rows.csv", index=False, sep=";")
    job = f"--model fit_spy:Spy -m 30 -q 25 {options}"
    cli(f"compare rows.csv --target y --agents first --runs 1 --jobs 1 {job}")
    simulated = last_fit()
    assert (simulated["features"], simulated["classes"]) == (features, 2)

    lines = [{"y": row.pop("y"), "x": row} for row in table.to_dict("records")]
    cli(f"select --agent first --journal job {job}", input=text_of(*lines))
    cli("export job --out out --trust")
    assert last_fit() == simulated


def records(count=400, **more):
    """Lines with a size that gives the label, and with fields that are functions of the row."""
    lines = []
    for n in range(count):
        size = n * 37 % 101
        x = {"size": size} | {name: make(n) for name, make in more.items()}
        lines.append({"x": x, "y": "big" if size > 50 else "small"})
    return lines


def positions(result):
    return [line["position"] for line in messages(result) if "position" in line]


@pytest.mark.parametrize("rule", ["margin", "cover --reference 20"])
def test_a_field_that_is_left_out_changes_no_pick_and_stays_in_the_ticket(cli, rule):
    line = f"select --agent quantile -m 20 -q 5 --rule {rule}"
    fraction = {"share": lambda n: n * 53 % 997 / 997}
    plain = cli(line, input=text_of(*records(**fraction)))
    lines = records(**fraction, link=lambda n: f"pictures/{n}.png")
    linked = cli(line, "--journal", "job", input=text_of(*lines))
    assert positions(linked) == positions(plain)
    assert "'link' (an id)" in linked.stderr
    assert all(t.x["link"] == f"pictures/{t.position}.png" for t in read_journal("job").tickets)


def test_the_exported_model_reads_elements_as_select_did(cli):
    lines = records(weight=lambda n: f"{n % 17},5 kg", row_id=lambda n: n)
    cli("select --agent first -m 30 -q 20 --journal job", input=text_of(*lines))
    cli("export job --out out")
    model = pickle.loads(Path("out/model.pkl").read_bytes())
    written = model.probabilities({"size": "48", "weight": "3,5 kg", "row_id": 7})
    assert written.tolist() == model.probabilities({"size": 48, "weight": 3.5}).tolist()


def test_the_exported_model_misses_a_feature_that_was_named(cli):
    lines = records(noise=lambda n: n * 53 % 97 / 97)
    cli("select --agent first -m 30 -q 20 --features size --journal job", input=text_of(*lines))
    cli("export job --out out")
    model = pickle.loads(Path("out/model.pkl").read_bytes())
    assert list(model.predict([{"size": 3, "other": 1}])) == ["small"]
    with pytest.raises(ValueError, match="size"):
        model.predict([{"SIZE": 3, "noise": 0.5}])


def test_options_that_are_not_given_come_from_the_journal(cli):
    lines = records(noise=lambda n: n * 53 % 97 / 97, cost=lambda n: f"1,{500 + n % 7}")
    options = "-m 20 -q 5 --seed 3 --lag 2 --model knn --rule entropy --ignore noise --decimal ,"
    expected = cli(f"select {options}", input=text_of(*lines))
    first = cli(f"select {options} --journal job", input=text_of(*lines[:25]))
    rest = cli("select --journal job", input=text_of(*lines[25:]))
    assert messages(first) + messages(rest) == messages(expected)


def test_resuming_loads_the_code_that_a_journal_names_only_with_trust(cli):
    cli("select --model sklearn.naive_bayes:GaussianNB --journal job", input='{"x": 1}')
    assert "--trust" in cli("select --journal job", input="", status=2).stderr
    cli("select --journal job --trust", input="")


@pytest.mark.parametrize(
    ("odd", "wrap"),
    [
        ("size", lambda size: size),
        (["size", "one"], lambda size: [size, 1]),
        ([1, 2, 3], lambda size: [size, 1]),
        ({"size": "in cm"}, lambda size: {"size": size}),
    ],
)
def test_an_odd_first_line_is_the_only_one_refused(cli, odd, wrap):
    lines = [line | {"x": wrap(line["x"]["size"])} for line in records(250)]
    clean = cli("select -m 20 -q 5", input=text_of(*lines))
    dirty = cli("select -m 20 -q 5", input=text_of({"x": odd}, *lines), status=2)
    assert (dirty.stdout, len(positions(dirty))) == (clean.stdout, 5)
    assert [line.split()[:2] for line in dirty.stderr.splitlines()] == [["line", "1"]]


def test_a_number_in_doubt_is_refused(cli):
    result = cli("select --agent first -m 2 -q 1", input='{"x": {"cost": "1,500"}}', status=2)
    assert "--decimal" in result.stderr


def test_a_program_may_send_one_line_and_wait(cli):
    command = [*COMMAND, *["select", "--agent", "first", "-m", "9", "-q", "3"]]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, bufsize=1, **pipes) as child:
        for line in records(3, colour=lambda n: f"shade{n}", message_id=lambda n: f"m{n}"):
            child.stdin.write(text_of(line))
            assert json.loads(child.stdout.readline())["x"] == line["x"]
        _, said = child.communicate()
    assert (child.returncode, said.split(".")[0]) == (0, "Left out: 'message_id' (an id)")


def test_a_header_that_comes_well_before_the_rows_does_not_settle_the_schema():
    reading, writing = os.pipe()
    with open(reading, "rb") as source, open(writing, "w", buffering=1) as sink:
        sink.write(text_of({"x": ["size", "weight"]}))
        threading.Timer(1, sink.write, [text_of({"x": [1, 2]})]).start()
        lines = Lines(source)
        sample = [line["x"] for line in lines.first_offers(1000)]
    assert settle_schema(sample, LiveJobOptions.parse({})).shape == "a list of 2 numbers"
