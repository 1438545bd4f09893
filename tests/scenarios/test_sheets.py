"""Tickets and labels through a spreadsheet, starting labels, and the model of a journal."""

import csv
import io
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from poolstream.agents import First, Live, read_journal
from poolstream.agents.rules.models.regressors import Linear
from poolstream.scenarios.models import logistic
from poolstream.scenarios.report.export import csv_text
from poolstream.sim.demo import highest
from tests.conftest import ROOT
from tests.scenarios.test_select import messages, text_of

SELECT = "select --agent first -m 9 -q 5 --journal job"
TEXTS = ["=1+1", "Köln, again", 'say "hi"\nthen go', "plain", "last"]


@pytest.fixture
def run(cli):
    lines = [{"x": {"label": text, "n": n}, "id": f"00{n}"} for n, text in enumerate(TEXTS)]
    cli(SELECT, input=text_of(*lines, {"ticket": 1, "y": "Spam"}))


def states():
    return [(ticket.state, ticket.y) for ticket in read_journal("job").tickets]


def test_open_tickets_go_out_and_labels_and_skips_come_back(cli, run):
    cli("tickets job --out open.csv")
    sheet = pd.read_csv("open.csv", dtype=str)
    assert (list(sheet["id"]), list(sheet["x.label"])) == (["001", "002", "003", "004"], TEXTS[1:])
    sheet["label"], sheet["skip"] = ["spam ", "ham", None, None], [None, None, "x", None]
    sheet[::-1].assign(id=range(4)).to_csv("open.csv", index=False, sep=";", encoding="cp1252")
    assert "poolstream label" in cli("tickets job --out open.csv", status=2).stderr
    assert "2 answered, 1 skipped" in cli("label job open.csv").stdout
    assert "3 known already, 1 left blank" in cli("label job open.csv").stdout
    expected = [("answered", "Spam")] * 2 + [("answered", "ham"), ("skipped", None), ("open", None)]
    assert states() == expected
    assert [line["ticket"] for line in messages(cli(SELECT, input=""))] == [5]
    assert states() == expected
    assert "1 ticket " in cli("tickets job --out open.csv").stdout


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("ticket,label\n2,ham\n9,ham", "line 3.*no ticket"),
        ("id,label\n001,ham\n1,ham", "line 3.*no ticket"),
        ("ticket,label\n2,ham\n2,spam", "another row"),
        ("ticket,label\n2,ham\n1,ham", "--correct"),
        ("ticket,label,skip\n2,ham,\n3,ham,yes", "marked as skipped"),
        ("ticket,label,skip\n2,ham,\n3,,later", "unclear"),
        ("ticket,label,check\n2,ham,run-other-1", "another run"),
        ("row,label\n2,ham", "'ticket' or 'id'"),
        ("ticket,label\n2,7\n3,6,5\n4,8", "line 3 has 3 cells.*6,5 as 6.5"),
        ("ticket,label\n2,6,5", "6,5 as 6.5"),
        ("ticket,label\n2,3,5\n3,4,5", "6,5 as 6.5"),
        ("ticket;label\n2;7\n3;6;5\n4;8", "line 3 has 3 cells.*2. Check its quotes"),
    ],
)
def test_a_faulty_sheet_is_refused_whole(cli, run, rows, message):
    Path("back.csv").write_text(rows)
    before = states()
    assert pd.Series([cli("label job back.csv", status=2).stderr]).str.contains(message).all()
    assert states() == before


@pytest.mark.parametrize(
    "rows",
    ["ticket,label\n1,2,ham\n2,3,ham", "ticket\tlabel\n1\t2\t7\n2\t3\t8", ",ticket,label\n0,2,7"],
)
def test_a_sheet_may_have_row_names(cli, run, rows):
    Path("back.csv").write_text(rows)
    cli("label job back.csv")
    assert states()[1][0] == "answered"


def test_a_correction_must_be_meant_and_an_old_sheet_does_not_undo_it(cli, run):
    Path("new.csv").write_text("id,label\n000,ham\n")
    Path("old.csv").write_text("ticket,label\n1,Spam\n")
    cli("label job new.csv --correct")
    cli(SELECT, input="")
    cli("label job old.csv")
    assert states()[0] == ("corrected", "ham")


@pytest.mark.parametrize(
    ("options", "rows", "labels"),
    [
        ("", "ticket,label\n1,2.0\n2,10", [2, 10]),
        ("", "ticket,label\n1,TRUE\n2,false", [True, False]),
        ("--task regression", "ticket;label\n1;2,5\n2;-3", [2.5, -3.0]),
    ],
)
def test_labels_keep_their_type(cli, options, rows, labels):
    cli(f"{SELECT} {options}", input=text_of({"x": 1}, {"x": 2}))
    Path("back.csv").write_text(rows)
    cli("label job back.csv")
    cli(f"{SELECT} {options}", input="")
    assert repr([y for _, y in states()]) == repr(labels)


def test_text_stays_text_in_the_labels_and_they_can_start_another_run(cli, run):
    assert "too few" in cli("export job --out out", status=2).stderr
    with open("out/labels.csv", encoding="utf-8") as file:
        assert list(csv.reader(file))[1] == ["1", "000", "Spam", "'=1+1", "0"]
    line = text_of({"x": {"n": 5, "label": "new"}})
    for _ in range(2):
        cli(
            SELECT,
            "--journal",
            "next",
            "--initial-file",
            "out/labels.csv",
            "--input",
            "restarts",
            input=line,
        )
    assert read_journal("next").labels == [({"n": 0, "label": "=1+1"}, "Spam")]
    label = text_of({"x": {"n": 6, "label": "b"}, "id": 2**60 + 1, "y": "ham"})
    cli(SELECT, "--journal", "next", input=label)
    cli("export next --out next.out --labels-only")
    assert f"\n2,{2**60 + 1},ham," in Path("next.out/labels.csv").read_text()


@pytest.mark.parametrize(
    ("table", "x", "first"),
    [
        ("message,topic\nhello there,a\nbye,b\n", "some text", "hello there"),
        ("a,b,topic\n1,2.5,a\n3,,b\n", [0, 0], [1, 2.5]),
        ("a,b,c,topic\n1,x,9,a\n3,y,9,b\n", {"b": "z", "a": "2"}, {"a": 1, "b": "x"}),
    ],
)
def test_starting_rows_take_the_form_of_the_stream(cli, table, x, first):
    Path("known.csv").write_text(table)
    cli(SELECT, "--initial-file", "known.csv", "--target", "topic", input=text_of({"x": x}))
    (element, label), _ = read_journal("job").labels
    assert (np.asarray(element).tolist(), label) == (first, "a")


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_the_exported_model_is_a_plain_fit_to_the_exported_rows(cli, task):
    xs = np.random.default_rng(0).normal(size=(900, 2)).round(3) * [1, 100]
    ys = xs[:, 0] + xs[:, 1] / 100 if task == "regression" else np.where(xs[:, 0] > 0, "up", "down")
    records = [{"a": str(a), "b": b} for a, b in xs.tolist()]
    lines = text_of(*({"x": x, "y": y} for x, y in zip(records, ys.tolist(), strict=True)))
    model = "linear" if task == "regression" else "logistic"
    cli(f"select -m 12 -q 8 --journal job --task {task} --model {model} --rule cover", input=lines)
    cli("export job --out out")
    rows = pd.read_csv("out/labels.csv")
    plain = make_pipeline(StandardScaler(), Linear() if task == "regression" else logistic())
    expected = plain.fit(rows[["a", "b"]].to_numpy(), rows["label"]).predict(xs)
    predicted = pickle.loads(Path("out/model.pkl").read_bytes()).predict(records)
    assert predicted.tolist() == pytest.approx(expected.tolist())


def test_code_that_a_journal_names_is_loaded_only_with_trust(cli):
    lines = text_of(*({"x": n, "y": n % 2} for n in range(5)))
    cli(SELECT, "--model", "sklearn.naive_bayes:GaussianNB", input=lines)
    assert "--trust" in cli("export job --out out", status=2).stderr
    assert "GaussianNB" in cli("export job --out out --trust").stdout


def test_commands_read_a_journal_while_its_run_goes_on(cli):
    with Live(First(highest, 5, 5), journal="job") as live:
        live.offer_many([0.1, 0.9, 0.5])
        live.respond(1, "low")
        live.respond(2, "high")
        assert "default model" in cli("export job --out out").stdout
        Path("back.csv").write_text("ticket,label\n3,low\n")
        cli("label job back.csv")
        live.poll()
        assert live.output[2] == (0.5, "low")
    assert list(pickle.loads(Path("out/model.pkl").read_bytes()).predict([0, 1])) == ["low", "high"]


def test_commands_read_format_1_without_changing_it_and_refuse_other_files(cli):
    shutil.copy(ROOT / "tests" / "stored" / "journal-1.jsonl", "job")
    assert json.loads(cli("status job --json").stdout)["open"][0]["x"] == 0.6
    cli("tickets job --out open.csv")
    assert read_journal("job").version == 1
    assert "no journal" in cli("status missing", status=2).stderr
    assert "not a poolstream journal" in cli("status open.csv", status=2).stderr


@pytest.mark.parametrize(
    ("classes", "labels"), [("1.1,1.10,2", ["1.1", "1.10", "2"]), ("1,2.0,3", [1, 2, 3])]
)
def test_named_classes_are_codes_if_two_would_be_one_number(cli, classes, labels):
    lines = [{"x": [n], "y": str(y)} for n, y in enumerate(labels)]
    cli(f"select --agent first -m 3 -q 3 --journal job --classes {classes}", input=text_of(*lines))
    assert [y for _, y in read_journal("job").labels] == labels


@pytest.mark.parametrize("written", [float, str])
def test_named_classes_may_be_fractions(cli, written):
    lines = [{"x": [n], "y": written(y)} for n, y in enumerate([0, 0.5, 1])]
    cli("select --agent first -m 3 -q 3 --journal job --classes 0,0.5,1", input=text_of(*lines))
    assert [y for _, y in read_journal("job").labels] == ["0", "0.5", "1"]


def test_a_named_class_may_look_like_a_json_list(cli):
    line = text_of({"x": [1], "y": "a"})
    cli("select --agent first -m 1 -q 1 --journal job --classes [1],a", input=line)
    assert [y for _, y in read_journal("job").labels] == ["a"]


@pytest.mark.parametrize(("last", "is_far"), [(310_000, False), (31_000_000, True)])
def test_a_number_far_from_all_other_labels_is_pointed_out(cli, last, is_far):
    cli(
        "select --agent first -m 20 -q 20 --journal job",
        input=text_of(*[{"x": n} for n in range(20)]),
    )
    prices = [*range(100_000, 290_000, 10_000), last]
    pd.DataFrame({"ticket": range(1, 21), "label": prices}).to_csv("sheet.csv", index=False)
    shown = cli("label job sheet.csv").stdout
    assert (f"{last:,} (ticket 20) is far" in shown) == is_far
    assert shown.count("is far") == is_far


def test_a_skip_of_a_ticket_that_has_a_label_is_not_passed_over_in_silence(cli, run):
    Path("sheet.csv").write_text("ticket,label,skip\n1,,x\n2,,x\n")
    shown = cli("label job sheet.csv --correct").stdout
    assert "Ticket 1 keeps its label" in shown
    assert "Ticket 2" not in shown


def test_a_negative_number_is_no_formula():
    cells = ["-5", "-0.25", "-1e-05", "-5+A1", "-007", "-5\n=A1"]
    written = pd.read_csv(io.StringIO(csv_text(pd.DataFrame({"y": cells}))), dtype=str)
    assert written["y"].str.startswith("'").tolist() == [False] * 3 + [True] * 3
