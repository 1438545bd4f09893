"""`poolstream select`, in a pipe."""

import json
import pickle
import re
import subprocess
import time

import numpy as np
import pytest

from poolstream.agents import read_journal
from tests.conftest import COMMAND

RULE = """
def fit(history):
    return lambda xs: -abs(xs - (len(history) + sum(y for _, y in history)) % 10)
"""
SELECT = "select --rule digit_rule:fit -m 6 -q 5 --journal job"
XS = np.random.default_rng(0).integers(10, size=3000).tolist()
LINES = [json.dumps({"x": x, "y": x % 2}) + "\n" for x in XS]


@pytest.fixture(autouse=True)
def rule(tmp_path):
    (tmp_path / "digit_rule.py").write_text(RULE)


def messages(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.mark.slow
def test_a_process_killed_at_many_points_ends_with_the_undisturbed_picks(cli, tmp_path):
    *picks, end = messages(cli(SELECT, "--journal", "steady", input="".join(LINES)))
    tickets, labelled, position = {}, [], 0
    stops = sorted({3, *(pick["position"] + 1 for pick in picks), picks[2]["position"] - 1})
    for life, stop in enumerate(stops):
        child = subprocess.Popen(
            [*COMMAND, *SELECT.split(), "--input", "restarts"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            bufsize=1,
        )
        child.stdin.write("".join(json.dumps({"x": x}) + "\n" for x in XS[:position]))
        child.stdin.write("".join(labelled))
        child.stdin.write("".join(json.dumps({"x": x}) + "\n" for x in XS[position:stop]))
        while _offered(tmp_path / "job") < stop:
            assert child.poll() is None
            time.sleep(0.03)
        position = stop
        due = [pick for pick in picks if pick["position"] < stop]
        labelled = [json.dumps({"ticket": p["ticket"], "y": p["x"] % 2}) + "\n" for p in due]
        if life % 2:  # Half of the kills race with a label.
            child.stdin.write("".join(labelled))
        child.kill()
        for message in map(json.loads, child.communicate()[0].splitlines()):
            if "ticket" in message:
                assert message.get("reissued") or message["ticket"] not in tickets
                tickets[message["ticket"]] = message["position"]
    *again, last = messages(cli(SELECT, "--input", "restarts", input="".join(LINES)))
    tickets |= {message["ticket"]: message["position"] for message in again}
    assert (last, tickets) == (end, {pick["ticket"]: pick["position"] for pick in picks})


def _offered(journal):
    return read_journal(journal).cursor.offered if journal.exists() else 0


def test_bad_lines_are_reported_and_nothing_else_changes(cli):
    clean = cli(SELECT, "--journal", "steady", input="".join(LINES))
    bad = [
        "{oops\n",
        "[1]\n",
        '{"ticket": 9, "y": 1}\n',
        '{"x": "text"}\n',
        '{"z": 1}\n',
        '{"x": NaN}\n',
    ]
    dirty = cli(SELECT, input="".join(["\n", *LINES[:2], *bad, *LINES[2:]]), status=2)
    assert dirty.stdout == clean.stdout
    assert [line.split()[1] for line in dirty.stderr.splitlines()] == list("456789")


def test_a_label_may_be_delivered_twice_but_not_changed(cli):
    lines = ['{"x": 1, "id": "a"}', *(f'{{"ticket": 1, "y": {y}}}' for y in (0, 0, 1))]
    result = cli("select --agent first -m 2 -q 2", input="\n".join(lines), status=2)
    assert messages(result) == [{"ticket": 1, "position": 0, "x": 1, "id": "a"}]
    assert result.stderr.startswith("line 4 refused: ticket 1 already")


def test_resuming_asks_what_the_input_is_if_it_begins_as_before(cli):
    expected = messages(cli(SELECT, "--journal", "steady", input="".join(LINES)))
    assert "0 of 5 picks" in cli(SELECT, input="".join(LINES[:4])).stderr
    assert "--input restarts" in cli(SELECT, input="".join(LINES), status=2).stderr
    assert messages(cli(SELECT, input="".join(LINES[4:]))) == expected


@pytest.mark.parametrize(
    "wrap",
    [
        lambda x: [x, None],
        lambda x: {"n": str(x), "kind": "ab"[x % 2], "gap": "n/a"},
        lambda x: f"word{x} again",
    ],
    ids=["arrays", "records", "text"],
)
def test_the_default_rule_takes_arrays_records_and_text(cli, wrap):
    lines = "\n".join(json.dumps({"x": wrap(x), "y": "ab"[x % 2]}) for x in XS)
    result = cli("select -m 8 -q 5 --journal job", input=lines)
    assert len(messages(result)[-1]["output"]) == 5
    assert "NaN" not in result.stdout
    assert messages(cli("select -m 8 -q 5 --journal job", input="")) == messages(result)[-1:]


def test_picks_of_held_elements_come_out_with_their_ids_and_take_their_labels(cli):
    lines = [{"x": x, "y": x % 2, "id": f"n{t}", "time": t} for t, x in enumerate(XS)]
    text = "".join(json.dumps(line) + "\n" for line in lines)
    *picks, end = messages(cli(SELECT, "--hold", "1min", "--lag", 2, input=text))
    assert [pick["ticket"] for pick in picks] == [1, 2, 3, 4, 5]
    assert all(pick["position"] < 6 and pick["id"] == f"n{pick['position']}" for pick in picks)
    assert end["output"] == [{"x": pick["x"], "y": pick["x"] % 2} for pick in picks]


def text_of(*lines):
    return "".join((line if isinstance(line, str) else json.dumps(line)) + "\n" for line in lines)


FIRST = "select --agent first -m 9 -q 4 --journal job"


def test_labels_skips_and_corrections_come_by_ticket_or_by_id(cli):
    elements = [{"x": n, "id": f"e{n}"} for n in (1, 2, 2, 3, 4)]
    answers = [
        {"ticket": "1", "y": 0},
        {"id": "e2", "y": "1"},
        {"ticket": 3, "y": ""},
        {"id": "e3", "skip": True},
    ]
    result = cli(FIRST, input=text_of(*elements, *answers), status=2)
    assert "line 8 refused" in result.stderr
    assert "Ignored 1 element" in result.stderr
    rest = [{"id": "e4", "y": 1}, {"ticket": 1, "y": 2, "correct": True}]
    again, end = messages(cli(FIRST, input=text_of(*rest)))
    assert (again["id"], again["reissued"]) == ("e4", True)
    assert end["output"] == [{"x": 1, "y": 2}, {"x": 2, "y": 1}, {"x": 4, "y": 1}]


def test_an_input_that_restarts_is_counted_as_it_was_with_repeats_and_bad_lines(cli):
    lines = [{"x": x, "y": x % 2, "id": n - (n % 3 == 1)} for n, x in enumerate(XS)]
    lines[2:2] = [{"x": "odd", "id": "a"}]
    *_, end = messages(cli(SELECT, "--journal", "steady", input=text_of(*lines), status=2))
    for stop in (5, 20, len(lines)):
        result = cli(SELECT, "--input", "restarts", input=text_of(*lines[:stop]), status=2)
    assert messages(result)[-1] == end
    assert read_journal("job").tickets == read_journal("steady").tickets


def test_lines_that_once_stopped_it_are_skipped(cli, monkeypatch):
    monkeypatch.setattr("poolstream.scenarios.live.messages.MAX_LINE_BYTES", 100_000)
    bad = [
        '{"x": {"a": 1%s}}' % ("0" * 400),
        '{"x": %s}' % ("[" * 900 + "]" * 900),
        '{"x": %s}' % ("[" * 9000 + "]" * 9000),
        json.dumps({"x": "a" * 300_000}),
    ]
    good = [{"x": {"a": x}, "y": x % 2} for x in XS]
    clean = cli("select -m 6 -q 4", input=text_of(*good))
    dirty = cli("select -m 6 -q 4 --journal job", input=text_of(*bad, *good), status=2)
    assert dirty.stdout == clean.stdout
    assert [line.split()[1] for line in dirty.stderr.splitlines()] == list("1234")


def test_fields_are_read_as_cells_and_written_as_strict_json(cli):
    records = [
        {"n": "1e-3", "note": "hello", "code": "7"},
        {"n": "NA", "note": "there", "code": "B"},
        {"n": "$1,200.50", "note": "n/a", "code": 8},
        {"n": float("inf"), "note": "42", "code": None},
    ]
    lines = text_of(*({"x": x, "y": "ab"[n % 2]} for n, x in enumerate(records)))
    result = cli(FIRST, "--categorical", "code", input=lines)
    assert not re.search("NaN|Infinity", result.stdout)
    assert [list(pair["x"].values()) for pair in messages(result)[-1]["output"]] == [
        [0.001, "hello", "7"],
        [None, "there", "B"],
        [1200.5, None, "8"],
        [None, "42", None],
    ]


def test_a_header_does_not_turn_quoted_numbers_into_text(cli):
    lines = text_of({"x": {"n": "n"}}, *({"x": {"n": str(x)}, "y": x % 2} for x in XS))
    result = cli("select -m 6 -q 3", input=lines, status=2)
    assert {type(pair["x"]["n"]) for pair in messages(result)[-1]["output"]} == {int}


def test_periods_follow_the_lines_times_and_lost_labels_expire(cli):
    lines = [
        {"x": x, "time": f"2025-03-{1 + n // 1000:02}T{n % 1000 // 60:02}:{n % 1000 % 60:02}:00"}
        for n, x in enumerate(XS)
    ]
    command = f"{SELECT} --agent swap --period 1d --expire 10min"
    picks = messages(cli(command, input=text_of(*lines)))
    assert [pick["position"] // 1000 for pick in picks] == [0] * 5 + [1] * 5 + [2] * 5
    status = json.loads(cli("status job --json").stdout)
    assert (status["tickets"]["expired"], status["wait"]["for"]) == (15, "period")
    shown = cli("status job").stdout
    assert "ends at 2025-03-04 00:00:00 UTC" in shown
    assert "period=1d, expire=10min" in " ".join(shown.split())


def test_a_stall_is_reported_and_status_shows_it(cli):
    lines = text_of(*({"x": x, "id": n} for n, x in enumerate(XS)))
    result = cli(SELECT, input=lines, status=3)
    assert "has stalled" in result.stderr
    (pick,) = messages(result)
    shown = cli("status job").stdout
    assert f"{2999 - pick['position']:,} elements so far. The run has stalled" in shown
    assert f"ticket 1, id {pick['id']}" in shown


@pytest.mark.slow
def test_a_running_pipe_takes_labels_from_a_sheet_while_its_input_is_silent(cli, tmp_path):
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([*COMMAND, *FIRST.split()], **options) as child:
        try:
            child.stdin.write(text_of(*({"x": n} for n in range(4))))
            assert [json.loads(child.stdout.readline())["ticket"] for _ in range(4)] == [1, 2, 3, 4]
            (tmp_path / "back.csv").write_text("ticket,label\n1,a\n2,b\n3,a\n4,b\n")
            cli("label job back.csv")
            assert len(json.loads(child.stdout.readline())["output"]) == 4
            assert child.wait(60) == 0
        finally:
            child.kill()


def records(count):
    sizes = np.random.default_rng(1).normal(size=count).round(3).tolist()
    return [
        {"x": {"size": size}, "y": int(size > 0), "id": n, "time": 10 * n}
        for n, size in enumerate(sizes)
    ]


@pytest.mark.parametrize(
    "options",
    ["", "--lag 3 --hold 5min", "--period 1h", "--agent quantile", "--agent paced -m 400"],
)
def test_the_picks_are_the_same_however_the_input_is_cut(cli, monkeypatch, options):
    lines = records(900)
    lines[1::7] = lines[:-1:7]
    lines[300]["x"]["late"] = "word"
    lines[303]["x"]["late"] = "12"
    lines[40:40] = ["{oops", {"x": {"size": "big"}, "time": 400}]
    command = f"select -m 30 -q 8 --model logistic {options} --journal"
    in_blocks = cli(command, "blocks", input=text_of(*lines), status=2)
    monkeypatch.setattr("poolstream.scenarios.live.pipe._LARGEST_BLOCK", 1)
    singly = cli(command, "singly", input=text_of(*lines), status=2)
    assert len(messages(singly)) > 8
    assert (in_blocks.stdout, in_blocks.stderr) == (singly.stdout, singly.stderr)
    assert read_journal("blocks").cursor.offered == read_journal("singly").cursor.offered


def test_the_default_reference_does_not_starve_a_short_input(cli):
    assert len(messages(cli("select -m 20 -q 5", input=text_of(*records(250))))[-1]["output"]) == 5


def test_a_reference_file_takes_the_place_of_the_first_elements(cli, tmp_path):
    (tmp_path / "rows.csv").write_text("size\n" + "".join(f"{n / 20}\n" for n in range(-40, 40)))
    lines = records(400)
    command = "select -m 10 -q 5 --reference-file rows.csv --journal"
    *_, end = messages(cli(command, "steady", input=text_of(*lines)))
    cli(command, "job", input=text_of(*lines[:20]))
    assert messages(cli("select --journal job", input=text_of(*lines[20:])))[-1] == end
    state = read_journal("job")
    assert "reference" not in state.settings
    assert f"of {80 + state.cursor.offered} unlabelled" in cli("export job --out out").stdout


def test_nested_fields_are_features_and_the_exported_model_reads_them(cli, tmp_path):
    lines = [line | {"x": {"meta": line["x"]}} for line in records(400)]
    *_, end = messages(cli("select -m 10 -q 8 --journal job", input=text_of(*lines)))
    assert list(end["output"][0]["x"]) == ["meta.size"]
    cli("export job --out out")
    model = pickle.loads((tmp_path / "out" / "model.pkl").read_bytes())
    assert list(model.predict([{"meta": {"size": -2}}, {"meta": {"size": 2}}])) == [0, 1]


@pytest.mark.parametrize("rule", ["cover", "margin"])
def test_records_that_differ_only_in_an_id_are_copies(cli, rule):
    lines = [{"x": {"row_id": n, "digit": x}, "y": int(x > 4)} for n, x in enumerate(XS)]
    *_, end = messages(cli(f"select -m 60 -q 8 --rule {rule}", input=text_of(*lines)))
    assert len({pair["x"]["digit"] for pair in end["output"]}) == 8


@pytest.mark.parametrize(("hold", "needed"), [("", 1800), ("--hold 1h", 300)])
def test_the_elements_still_needed_allow_for_a_hold(cli, hold, needed):
    """Swap needs its pool, and without a hold as many again for each pick."""
    xs = np.random.default_rng(0).random(500).tolist()
    lines = [json.dumps({"x": x, "y": 1, "time": time}) + "\n" for time, x in enumerate(xs)]
    command = f"select --rule digit_rule:fit -m 500 -q 3 {hold} --journal job"
    estimate = f"about {needed:,} more are needed"
    assert estimate in cli(command, input="".join(lines[:200])).stderr
    assert estimate in " ".join(cli("status job").stdout.split())
    if hold:
        assert messages(cli(command, input="".join(lines[200:])))[-1]["done"]
        assert "needed" not in cli("status job").stdout
