"""A label is in the journal or refused aloud, no input is wasted, and no file is overwritten."""

import csv
import itertools
import json
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from poolstream.agents import First, Live, read_journal
from poolstream.agents.rules import RiverRule, Uncertainty, skactiveml_rule
from poolstream.scenarios.cli import main
from poolstream.scenarios.live.label_studio import Courier
from poolstream.scenarios.report.export import write_csv
from poolstream.sim.demo import highest
from tests.conftest import COMMAND
from tests.scenarios.test_label_studio import Flaky, until
from tests.scenarios.test_select import messages, text_of

FIRST = "select --agent first -m 9 -q 2 --journal job"
SWAP = "select -m 4 -q 3 --wait-forever"
TWO = [{"x": 1, "id": "e1"}, {"x": 2, "id": "e2"}]
ANSWERS = [{"ticket": 1, "y": "a"}, {"ticket": 2, "y": "b"}]
STREAM = [{"x": n * 37 % 101} for n in range(400)]


def truth(x):
    return "big" if x > 50 else "small"


def labels():
    return [ticket.y for ticket in read_journal("job").tickets]


@pytest.fixture
def start(cli, request):
    """Start a command in a process of its own, on a real pipe or on a file with these lines."""

    def run(line, file=None):
        with open("said", "w") as said, open("in.jsonl", "w+") as source:
            source.write(text_of(*file or []))
            source.seek(0)
            child = subprocess.Popen(
                [*COMMAND, *line.split()],
                stdin=source if file else subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=said,
                bufsize=0,
            )
        request.addfinalizer(child.kill)
        return child

    return run


@pytest.fixture
def from_file(cli, monkeypatch):
    """Run a command in this process with a regular file as its input, and give its exit status."""

    def run(line, lines):
        Path("in.jsonl").write_text(text_of(*lines))
        with open("in.jsonl") as file:
            monkeypatch.setattr(sys, "stdin", file)
            with pytest.raises(SystemExit) as end:
                main(line.split())
        return end.value.code

    return run


def said():
    return Path("said").read_text()


@pytest.mark.parametrize(
    ("late", "expected"),
    [
        ([{"ticket": 1, "y": "x", "correct": True}], ["x", None]),
        ([{"ticket": 2, "y": "b"}], ["a", "b"]),
        ([{"x": 3}, {"id": "e2", "y": "b"}], ["a", "b"]),
        ([{"x": 2, "id": "e2", "y": "b"}], ["a", "b"]),
        ([{"x": 1, "id": "e1", "y": "c", "correct": True}], ["c", None]),
    ],
)
def test_a_finished_run_takes_late_labels_and_corrections(cli, late, expected):
    result = cli(FIRST, input=text_of(*TWO, ANSWERS[0], {"ticket": 2, "skip": True}, *late))
    assert labels() == expected
    assert [pair["y"] for pair in messages(result)[-1]["output"]] == list(filter(None, expected))


@pytest.mark.parametrize("late", ['{"ticket": 1, "y": "c"}', '{"ticket": 7, "y": "c"}', '{"tick'])
def test_a_finished_run_refuses_aloud_what_it_cannot_take(cli, late):
    assert "line 5 refused" in cli(FIRST, input=text_of(*TWO, *ANSWERS, late), status=2).stderr


def test_a_finished_run_may_be_given_its_whole_input_again(cli):
    lines = text_of(*TWO, {"ticket": 1, "skip": True}, *ANSWERS)
    assert messages(cli(FIRST, input=lines))[-1:] == messages(cli(FIRST, input=lines))


@pytest.mark.slow
def test_a_correction_is_taken_long_after_the_result_was_written(start):
    child = start(FIRST)
    child.stdin.write(text_of(*TWO, *ANSWERS).encode())
    assert "done" in [json.loads(child.stdout.readline()) for _ in range(3)][-1]
    until(lambda: "until the input ends" in said() or child.poll() is not None)
    output, _ = child.communicate(text_of({"ticket": 1, "y": "c", "correct": True}).encode())
    assert (child.returncode, labels()) == (0, ["c", "b"])
    assert json.loads(output)["output"][0]["y"] == "c"


@pytest.mark.slow
def test_an_endless_producer_is_left_aloud(start):
    child = start(FIRST)
    with suppress(BrokenPipeError):
        for n in itertools.count():
            child.stdin.write(text_of({"x": n, "y": n % 2}).encode())
    assert child.wait(60) == 0
    assert "done" in json.loads(child.stdout.readlines()[-1])
    assert "No label in it is taken" in said()


def test_no_repeated_id_is_reported_when_a_sheet_ends_the_run(cli, monkeypatch):
    offer = Live.offer_until_pick

    def offer_after_the_last_label(live, xs, **options):
        if xs[0] == 3:
            live.respond(2, "b")
        return offer(live, xs, **options)

    monkeypatch.setattr(Live, "offer_until_pick", offer_after_the_last_label)
    result = cli(FIRST, input=text_of(*TWO, ANSWERS[0], {"x": 3, "id": "e3"}))
    assert "done" in messages(result)[-1]
    assert "had come before" not in result.stderr


@pytest.fixture
def project(monkeypatch):
    project = Flaky()
    monkeypatch.setattr("poolstream.scenarios.live.job.Project", lambda address: project)
    return project


def annotate_when_sent(project, *choices):
    def annotate():
        until(lambda: len(project.made) == len(choices))
        for task, choice in enumerate(choices):
            project.annotate(task, task + 1, choice)

    threading.Thread(target=annotate, daemon=True).start()


def test_label_studio_is_read_once_more_before_the_end(cli, project, monkeypatch):
    exchange = Courier.exchange

    def exchange_and_then_correct(courier, live):
        exchange(courier, live)
        if live.done and len(project.made[0].annotations) == 1:
            project.annotate(0, 5, "b")
            courier.stop()

    monkeypatch.setattr(Courier, "exchange", exchange_and_then_correct)
    annotate_when_sent(project, "a", "b")
    cli(f"{FIRST} --label-studio here --poll 0.05s", input=text_of(*TWO))
    assert labels() == ["b", "b"]


def test_a_stored_pool_sends_label_studio_one_batch_after_another(cli, project):
    def annotate():
        for task in range(4):
            until(lambda task=task: len(project.made) == task // 2 * 2 + 2)
            project.annotate(task, task + 1, "ab"[task % 2])

    threading.Thread(target=annotate, daemon=True).start()
    Path("rows.csv").write_text("size\n" + "".join(f"{n / 7}\n" for n in range(30)))
    cli("select rows.csv --batch 2 -q 4 --journal job --label-studio here --poll 0.05s")
    assert labels() == ["a", "b", "a", "b"]


def test_a_class_from_label_studio_that_the_rule_refuses_stops_no_other(cli, project):
    pytest.importorskip("skactiveml")
    annotate_when_sent(project, "c", "b")
    line = f"{FIRST} --label-studio here --poll 0.05s --expire 2s --classes a,b"
    result = cli(line, "--rule", "skactiveml:UncertaintySampling", input=text_of(*TWO), status=2)
    assert "ticket 1 was refused" in result.stderr
    assert labels() == [None, "b"]


def test_label_refuses_a_class_that_the_run_would_and_the_sheet_is_kept(cli):
    pytest.importorskip("skactiveml")
    cli(f"{FIRST} --rule skactiveml:UncertaintySampling --classes a,b", input=text_of(*TWO))
    cli("tickets job --out open.csv")
    pd.read_csv("open.csv").assign(label=["a", "c"]).to_csv("open.csv", index=False)
    assert "'c' of ticket 2" in cli("label job open.csv", status=2).stderr
    cli("tickets job --out open.csv", status=2)
    assert (labels(), list(pd.read_csv("open.csv")["label"])) == ([None, None], ["a", "c"])


def binary_rule():
    return RiverRule(pytest.importorskip("river.linear_model").LogisticRegression())


def two_class_rule():
    pytest.importorskip("skactiveml")
    return skactiveml_rule("UncertaintySampling", LogisticRegression(), classes=["a", "b"])


@pytest.mark.parametrize("is_going_on", [False, True])
@pytest.mark.parametrize(
    ("rule", "cells"),
    [
        (binary_rule, "abc"),
        (two_class_rule, "abc"),
        (lambda: Uncertainty(LogisticRegression()), [0, 1, 0.5]),
    ],
    ids=["binary", "declared classes", "fraction"],
)
def test_label_knows_what_the_rule_of_a_python_run_takes(cli, rule, cells, is_going_on):
    pd.DataFrame({"ticket": [1, 2, 3], "label": list(cells)}).to_csv("back.csv", index=False)
    with Live(First(rule(), 5, 5), journal="job") as live:
        live.offer_many([{"n": 1}, {"n": 2}, {"n": 3}])
        if not is_going_on:
            live.close()
        assert str(cells[2]) in cli("label job back.csv", status=2).stderr
    assert labels() == [None] * 3


@pytest.mark.slow
def test_tickets_expire_in_a_pause_though_lines_carry_times(start):
    lines = [{**line, "time": n / 1000} for n, line in enumerate(STREAM)]
    child = start(f"{SWAP} --journal job --pause --expire 0.3s", lines)
    assert child.wait(30) == 0
    assert [ticket.state for ticket in read_journal("job").tickets] == ["expired"] * 3


@pytest.mark.slow
def test_a_file_waits_for_labels_and_gives_the_picks_of_prompt_ones(cli, start):
    prompt = cli(SWAP, input=text_of(*({**line, "y": truth(line["x"])} for line in STREAM)))
    child = start(f"{SWAP} --journal job", STREAM)
    for expected in messages(prompt)[:3]:
        assert json.loads(child.stdout.readline() or "null") == expected
        Path("back.csv").write_text(f"ticket,label\n{expected['ticket']},{truth(expected['x'])}\n")
        cli("label job back.csv")
    assert child.wait(30) == 0
    assert json.loads(child.stdout.readline()) == messages(prompt)[-1]


@pytest.mark.slow
def test_a_file_says_what_it_waits_for(start):
    child = start(f"{SWAP} --journal job", STREAM)
    until(lambda: "poolstream label job" in said() or child.poll() is not None)
    contents = read_journal("job")
    assert (child.poll(), contents.cursor.offered) == (None, contents.tickets[0].position + 1)


def test_a_file_whose_labels_cannot_come_is_refused(from_file, capsys):
    assert from_file(SWAP, STREAM) == 3
    assert "--journal" in capsys.readouterr().err


def test_a_file_that_starts_again_is_refused_before_any_wait(cli, from_file, capsys):
    line = f"{SWAP} --journal job --expire 5s"
    cli(line, input=text_of(*STREAM[:100]), status=3)
    assert from_file(line, STREAM) == 2
    message = capsys.readouterr().err
    assert ("--input restarts" in message, "Waiting" in message) == (True, False)


def test_a_file_is_not_read_beyond_the_last_pick(from_file):
    assert from_file(FIRST, STREAM) == 0
    assert read_journal("job").cursor.offered == 2


def test_a_file_with_label_lines_gives_what_a_pipe_does(cli, from_file, capsys):
    answers = [{"ticket": ticket, "y": ticket % 2} for ticket in (1, 2, 3)]
    lines = [*STREAM[:100], answers[0], *STREAM[100:200], answers[1], *STREAM[200:], answers[2]]
    expected = cli(SWAP, input=text_of(*lines)).stdout
    assert from_file(f"{SWAP} --journal job", lines) == 0
    assert capsys.readouterr().out == expected


def test_a_file_with_its_own_labels_and_times_goes_past_a_missing_one(from_file):
    lines = [{"x": 0, "y": "small", "time": 0}]
    lines += [{**line, "time": 600 * n} for n, line in enumerate(STREAM)]
    assert from_file(f"{SWAP} --journal job --expire 1h", lines) == 0
    assert [ticket.state for ticket in read_journal("job").tickets] == ["expired"] * 3


@pytest.mark.parametrize(
    ("options", "lines", "remedy"),
    [("--journal job", STREAM, "--pause"), ("", STREAM[:3], "too short")],
)
def test_an_input_that_is_used_up_before_the_budget_is_an_error(cli, options, lines, remedy):
    assert remedy in cli(f"{SWAP} {options}", input=text_of(*lines), status=3).stderr


def test_export_keeps_what_a_trained_model_has_learned(cli):
    xs, ys = load_digits(return_X_y=True, as_frame=True)
    model = LogisticRegression(C=0.01, max_iter=500).fit(xs[:600], ys[:600])
    Path("trained.pkl").write_bytes(pickle.dumps(model))
    Path("trained_digits.py").write_text(
        "import pathlib, pickle\nmodel = pickle.loads(pathlib.Path('trained.pkl').read_bytes())"
    )
    xs[:600].assign(digit=ys).to_csv("train.csv", index=False)
    records = xs.to_dict("records")
    lines = text_of(*({"x": records[n], "y": int(ys[n])} for n in range(600, 1200)))
    cli("select -m 15 -q 12 --journal job --trained --model trained_digits:model", input=lines)
    assert "--initial-file" in cli("export job --out out --trust", status=2).stderr
    assert (len(pd.read_csv("out/labels.csv")), Path("out/model.pkl").exists()) == (12, False)
    cli("export job --out out --trust --initial-file train.csv --target digit")
    exported = pickle.loads(Path("out/model.pkl").read_bytes())
    accuracy = (exported.predict(records[1200:]) == ys[1200:]).mean()
    assert accuracy > model.score(xs[1200:], ys[1200:]) - 0.02


@pytest.fixture
def finished(cli):
    cli(FIRST, input=text_of(*TWO, *ANSWERS))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("labels.csv", b"name,label\nmine,a\n"),
        ("labels.csv", b"ticket,id,label,x\n1,e1,edited,1\n"),
        ("labels.csv", b"\xff\xfe"),
        ("model.pkl", pickle.dumps({"my": "model"})),
    ],
)
def test_export_overwrites_no_other_file(cli, finished, name, content):
    Path(name).write_bytes(content)
    assert name in cli("export job --out .", status=2).stderr
    assert Path(name).read_bytes() == content


def test_export_overwrites_no_model_of_another_run(cli, finished):
    cli(FIRST, "--journal", "other", input=text_of(*TWO, *ANSWERS))
    cli("export other --out out")
    assert "model.pkl" in cli("export job --out out", status=2).stderr


def test_a_journal_is_exported_again_after_corrections_and_new_fields(cli):
    lines = [{"x": {"n": 1.5, "t": "\n=1"}, "y": "a"}, {"x": {"n": 2, "t": "é\r"}, "y": "b"}]
    cli(FIRST, input=text_of(*lines))
    cli("export job --out out")
    more = [{"ticket": 1, "y": "c", "correct": True}, {"x": {"n": 3, "t": "", "u": 1}, "y": "a"}]
    cli(FIRST, "-q", 3, input=text_of(*more))
    cli("export job --out out")
    assert list(pd.read_csv("out/labels.csv")["label"]) == ["c", "b", "a"]


@pytest.mark.parametrize(
    "content",
    [
        "one line of mine",
        "id,label,text\n7,,mine\n",
        "ticket,id,label,skip,x,check\n1,,,,5,run-other-0\n",
        "ticket,id,label,skip,x,check,note\n1,,,,0.5,run-{name}-0,ask again\n",
    ],
)
def test_tickets_overwrites_no_other_file(cli, content):
    with Live(First(highest, 5, 5), journal="job") as live:
        live.offer(0.5)
        content = content.format(name=live.name)
    Path("open.csv").write_text(content)
    cli("tickets job --out open.csv", status=2)
    assert Path("open.csv").read_text() == content


@pytest.mark.parametrize("text", ["\n=1+1", " \n @a", "\xa0+1", "\ufeff-1", "\uff1d1+1"])
def test_a_formula_after_white_space_stays_text(tmp_path, text):
    write_csv(pd.DataFrame({text: [text]}), tmp_path / "out.csv")
    with open(tmp_path / "out.csv", newline="", encoding="utf-8") as file:
        assert list(csv.reader(file)) == [[f"'{text}"]] * 2
