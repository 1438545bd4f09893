"""A live job asks for its task where that is in doubt, and a restart costs it no label."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

from poolstream.agents import read_journal
from poolstream.scenarios.live.options import LiveJobOptions
from poolstream.scenarios.live.settling import is_task_in_doubt
from poolstream.scenarios.schema import Schema
from tests import stored_jobs
from tests.scenarios.test_no_lost_label import from_file, truth  # noqa: F401
from tests.test_stored_format2 import SHOWN, STORED

SIZES = [n * 37 % 101 for n in range(100)]
PRICED = [{"x": {"size": size}, "y": 50_000 + 1_000 * size} for size in SIZES]
SORTED = [{"id": n, "x": size, "y": truth(size)} for n, size in enumerate(SIZES)]


@pytest.fixture
def run(from_file):  # noqa: F811
    return lambda line, lines=(): from_file(line, lines) or 0


def model():
    return pickle.loads(Path("out/model.pkl").read_bytes())


@pytest.mark.parametrize(
    ("labels", "options", "expected"),
    [
        ([line["y"] for line in PRICED[:8]], {}, True),
        ([f"${line['y']:,}" for line in PRICED], {}, True),
        ([size / 7 for size in SIZES[:8]], {}, True),
        (np.random.default_rng(0).poisson(30, 1000).tolist(), {}, True),
        ([line["y"] for line in PRICED], {"model": "forest"}, True),
        ([line["y"] for line in PRICED], {"model": "knn"}, False),
        ([line["y"] for line in PRICED], {"task": "classification"}, False),
        ([3, 1, 4, 5, 9, 2, 6, 8], {}, False),
        ([size % 77 for size in SIZES[:30]], {}, False),
        ([200, 301, 404, 410, 500, 503] * 3, {}, False),
        (list("abcdefgh"), {}, False),
        ([True, False, [1], {"a": 1}], {}, False),
        ([], {}, False),
    ],
)
def test_only_labels_like_a_quantity_put_the_task_in_doubt(labels, options, expected):
    assert is_task_in_doubt(labels, LiveJobOptions.parse(options), Schema()) is expected


def test_select_does_not_begin_with_prices_as_classes(run, capsys):
    assert run("select -m 4 -q 2 --journal job", PRICED) == 2
    assert "--task regression" in capsys.readouterr().err
    Path("start.csv").write_text("size,label\n" + "".join(f"{n},{n}000\n" for n in range(1, 9)))
    bare = [{"x": line["x"]} for line in PRICED]
    assert run("select -m 4 -q 2 --journal job --no-pause --initial-file start.csv", bare) == 2
    assert "--task regression" in capsys.readouterr().err
    assert not Path("job").exists()


def test_prices_that_come_later_are_questioned_and_the_run_goes_on_as_regression(run, capsys):
    lines = [{"x": line["x"]} for line in PRICED[:8]]
    lines += [{"ticket": n + 1, "y": line["y"]} for n, line in enumerate(PRICED[:8])]
    assert run("select --agent first -m 20 -q 8 --journal job", lines) == 0
    assert capsys.readouterr().err.count("--task regression") == 1
    assert run("export job --out out") == 2
    assert not Path("out/model.pkl").exists()
    assert run("select --journal job -q 10 --task regression", PRICED[8:]) == 0
    assert run("export job --out out") == 0
    assert len(read_journal("job").labels) == 10
    assert run("export job --out out --model linear") == 0  # It follows a line beyond the labels.
    assert model().predict([{"size": 200}])[0] == pytest.approx(250_000, rel=0.01)


def test_held_elements_keep_their_own_labels_over_a_restart(run):
    lines = [line | {"time": line["id"]} for line in SORTED[:12]]
    command = "select -m 10 -q 3 --reference 0 --hold 100s --journal"
    assert run(f"{command} whole", lines) == 0
    for line in lines:
        assert run(f"{command} parts --no-pause", [line]) == 0
    assert len(read_journal("whole").labels) == 3
    assert read_journal("parts").labels == read_journal("whole").labels


def test_a_file_is_read_on_to_the_line_that_labels_an_open_ticket(run):
    bare = [{"id": line["id"], "x": line["x"]} for line in SORTED]
    assert run("select -m 4 -q 3 --journal job --no-pause", bare[:30]) == 3
    (ticket,) = read_journal("job").tickets
    assert run("select --journal job --pause --expiry 1s", SORTED[ticket.position - 1 :]) == 0
    assert [answer.state for answer in read_journal("job").tickets[0].answers] == ["answered"]


def test_export_counts_the_starting_rows_once(run):
    rows = "".join(f"{line['x']},{line['y']}\n" for line in SORTED[:10])
    Path("start.csv").write_text("size,label\n" + rows)
    lines = [{"x": {"size": line["x"]}, "y": line["y"]} for line in SORTED[10:]]
    assert run("select -m 4 -q 2 --journal job --initial-file start.csv", lines) == 0
    assert run("export job --out out") == 0
    once = model().probabilities([{"size": 45}])
    assert run("export job --out out --initial-file start.csv") == 0
    assert np.array_equal(model().probabilities([{"size": 45}]), once)


def test_a_journal_that_names_no_rule_or_model_keeps_margin_over_logistic(cli):
    offered = SHOWN["select"]["swap"]["offered"]
    for name, options in {"bare": "", "named": "--rule margin --model logistic"}.items():
        shutil.copy(STORED / "select" / "swap.journal", name)
        for start in (offered, offered + 20):
            lines = stored_jobs.lines(start, offered + 20 if start == offered else 300)
            cli(f"select --journal {name} --input continues {options}", input=lines)
        assert "LogisticRegression" in cli(f"export {name} --out {name}-out").stdout
    assert read_journal("bare").tickets == read_journal("named").tickets
