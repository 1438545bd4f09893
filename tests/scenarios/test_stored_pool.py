"""`poolstream select FILE`: from a table without labels to a label for every row."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from poolstream.agents import InputError, read_journal
from poolstream.scenarios.live import stored_pool

RNG = np.random.default_rng(0)
KINDS = RNG.integers(3, size=240)
TRUTH = np.array(["ant", "bee", "cat"])[KINDS]
TABLE = pd.DataFrame(np.eye(3)[KINDS] * 5 + RNG.normal(size=(240, 3)), columns=list("abc")).round(3)
NAMES = [f"r{number:03}" for number in range(240)]


@pytest.fixture(autouse=True)
def table(cli):
    TABLE.to_csv("data.csv", index=False)


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def label(cli, truth=TRUTH, most=None, status=0):
    cli("tickets data.journal --out sheet.csv")
    sheet = pd.read_csv("sheet.csv")
    sheet["label"] = [truth[id] for id in sheet["id"]]
    sheet[:most].to_csv("sheet.csv", index=False)
    return cli("label data.journal sheet.csv", status=status)


def predicted(cli, file="data.csv"):
    result = cli(f"export data.journal --predict {file} --out results")
    return pd.read_csv("results/predictions.csv"), " ".join(result.stdout.split())


def test_two_sheets_give_a_label_for_every_row_in_order(cli):
    first = cli("select data.csv")
    assert "poolstream tickets data.journal --out sheet.csv" in first.stderr
    assert [line["x"] for line in lines(first)] == [
        TABLE.iloc[line["id"]].to_dict() for line in lines(first)
    ]
    label(cli)
    assert [line["ticket"] for line in lines(cli("select data.csv"))] == list(range(11, 21))
    label(cli)
    table, said = predicted(cli)
    assert list(table["id"]) == list(range(240))
    assert (table["label"] == TRUTH).mean() > 0.97
    asked = {ticket.id for ticket in read_journal("data.journal").tickets}
    assert set(table["id"][table["source"] == "given"]) == asked
    assert len(asked) == 20
    assert "KernelBlend" in said
    assert "sample of 240 unlabelled" in said
    model = pickle.loads(Path("results/model.pkl").read_bytes())
    assert model.score(TABLE, TRUTH) > 0.97


def test_a_call_fills_the_batch_up_and_stops_at_a_given_budget(cli):
    first = lines(cli("select data.csv --batch 4 -q 6"))
    assert lines(cli("select data.csv")) == [line | {"reissued": True} for line in first]
    label(cli, most=1)
    assert [line["ticket"] for line in lines(cli("select data.csv"))] == [2, 3, 4, 5]
    label(cli)
    assert len(lines(cli("select --journal data.journal"))) == 1
    label(cli)
    assert "A larger -q" in cli("select data.csv").stderr
    assert len(lines(cli("select data.csv -q 9"))) == 3
    status = json.loads(cli("status data.journal --json").stdout)
    assert (status["picks"], status["budget"], status["offered"]) == (9, 9, 240)


@pytest.mark.parametrize("rule", ["cover", "margin"])
def test_rows_that_differ_only_in_their_id_are_asked_once(cli, rule):
    pd.concat([TABLE[:6]] * 40).assign(id=NAMES).to_csv("data.csv", index=False)
    result = cli(f"select data.csv --rule {rule}")
    assert sorted(line["id"] for line in lines(result)) == NAMES[:6]
    assert "0 different rows" in result.stderr


def test_a_table_may_be_sorted_if_it_has_ids_and_only_grow_if_not(cli):
    TABLE[:200].to_csv("data.csv", index=False)
    cli("select data.csv")
    label(cli)
    TABLE[::-1].to_csv("data.csv", index=False)
    assert "has changed" in cli("select data.csv", status=2).stderr
    TABLE.to_csv("data.csv", index=False)
    assert "220 different rows" in cli("select data.csv").stderr

    Path("data.journal").unlink()
    TABLE.assign(id=NAMES).to_csv("named.csv", index=False)
    first = lines(cli("select named.csv"))
    TABLE.assign(id=NAMES)[::-1].to_csv("named.csv", index=False)
    assert [line["id"] for line in lines(cli("select named.csv"))] == [x["id"] for x in first]


@pytest.mark.parametrize("more", [{"time": 5}, {"note": None}])
def test_a_y_that_may_be_the_label_or_a_coordinate_is_asked_about(cli, more):
    rows = [{"x": i / 7, "y": i % 2 if i < 20 else None} | more for i in range(60)]
    Path("t.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert "Give --target y, or --features x,y" in cli("select t.jsonl", status=2).stderr
    assert "Its labels are in 'y'" in cli("select t.jsonl --target y").stderr
    assert "Features: x, y" in cli("select t.jsonl --features x,y --journal other").stderr


def test_labels_in_the_table_count_whenever_they_are_typed(cli):
    column = pd.Series(TRUTH[:12]).reindex(range(240))
    TABLE.assign(animal=column).to_csv("data.csv", index=False)
    assert "'animal' is mostly empty" in cli("select data.csv --journal hasty").stderr
    assert "as a feature" in cli("select data.csv --journal hasty --target animal", status=2).stderr
    picks = [line["id"] for line in lines(cli("select data.csv --target animal"))]
    assert min(picks) >= 12
    unpicked = next(row for row in range(12, 240) if row not in picks)
    for row in (picks[0], unpicked):
        column[row] = TRUTH[row].upper()
    column[0] = "dog"
    TABLE.assign(animal=column).to_csv("data.csv", index=False)
    assert "'dog', and the journal has another" in cli("select data.csv").stderr
    labels = read_journal("data.journal").labels
    rows = [*range(12), picks[0], unpicked]
    assert labels == [(TABLE.iloc[row].to_dict(), TRUTH[row]) for row in rows]
    TABLE.to_csv("other.csv", index=False)
    assert (predicted(cli, "other.csv")[0]["label"] == TRUTH).mean() > 0.95


def test_labels_with_fractions_make_it_a_regression(cli):
    prices = (100 + 10 * TABLE["a"] - 5 * TABLE["b"]).to_numpy()
    for _ in range(2):
        result = cli("select data.csv")
        assert "New classes" not in label(cli, prices).stdout
    assert "taken as a quantity" in result.stderr
    table, _ = predicted(cli)
    assert np.corrcoef(table["label"], prices)[0, 1] > 0.99


def test_a_model_of_named_features_refuses_one_that_is_renamed_or_dropped(cli):
    cli("select data.csv --features a,b")
    label(cli)
    cli("export data.journal --out results")
    model = pickle.loads(Path("results/model.pkl").read_bytes())
    assert model.predict({"a": 5, "c": 0}) == model.predict({"a": 5, "b": None})
    for xs in (TABLE.rename(columns={"b": "B"}), TABLE.drop(columns="b"), {"a": 5, "B": 0}):
        with pytest.raises(InputError, match="lacks 'b'"):
            model.predict(xs)


def test_edited_predictions_are_not_overwritten(cli):
    cli("select data.csv")
    label(cli)
    predicted(cli)
    cli("export data.journal --out results")
    table, _ = predicted(cli)
    table.assign(note="checked").to_csv("results/predictions.csv", index=False)
    result = cli("export data.journal --predict data.csv --out results", status=2)
    assert "has been edited" in result.stderr
    assert "note" in pd.read_csv("results/predictions.csv")


@pytest.mark.parametrize(
    ("options", "tickets"),
    [
        ("--model river.naive_bayes:GaussianNB", 10),
        ("--model forest --reference-file data.csv", 10),
        ("--rule own:choose", 1),
    ],
)
def test_other_rules_and_models_pick_from_a_pool(cli, options, tickets):
    Path("own.py").write_text("def choose(pool, picked, rng):\n    return len(picked)\n")
    for _ in range(2):
        cli(f"select data.csv {options}")
        label(cli)
    assert len({ticket.id for ticket in read_journal("data.journal").tickets}) == 2 * tickets


def test_one_column_of_equally_long_texts_is_not_split_at_its_spaces(cli):
    Path("texts.csv").write_text("item\nblue cotton shirt\nred wool hat\nold silk tie\n")
    picked = {line["x"]["item"] for line in lines(cli("select texts.csv"))}
    assert picked == {"blue cotton shirt", "red wool hat", "old silk tie"}


def test_an_array_is_a_table(cli):
    np.save("data.npy", TABLE.to_numpy())
    cli("select data.npy")
    label(cli)
    assert (predicted(cli, "data.npy")[0]["label"] == TRUTH).mean() > 0.95


def test_with_a_stream_agent_the_rows_stream_as_lines_would(cli):
    TABLE.assign(label=TRUTH).to_csv("data.csv", index=False)
    rows = enumerate(TABLE.to_dict("records"))
    text = "".join(json.dumps({"x": x, "y": TRUTH[id], "id": id}) + "\n" for id, x in rows)
    expected = lines(cli("select -m 10 -q 5", input=text))
    assert lines(cli("select data.csv --agent swap -m 10 -q 5")) == expected
    TABLE.assign(label=TRUTH)[:20].to_csv("part.csv", index=False)
    cli("select part.csv --agent swap -m 10 -q 5 --reference 5 --journal job")
    assert lines(cli("select data.csv --journal job"))[-1] == expected[-1]


def test_an_own_agent_that_reads_the_outlook_has_the_whole_table_as_its_horizon(cli):
    Path("waits.py").write_text(
        "class Waits:\n"
        "    def decide(self, x, outlook): return outlook.spare < 0\n"
        "    def learn(self, x, y): pass\n"
    )
    pd.DataFrame({"a": np.sin(range(700)), "label": ["yes", "no"] * 350}).to_csv(
        "data.csv", index=False
    )
    *picks, result = lines(cli("select data.csv --agent waits.py:Waits -q 3 --journal job"))
    assert [pick["position"] for pick in picks] == [697, 698, 699]
    assert lines(cli("select data.csv --agent waits.py:Waits --journal job")) == [result]
    refused = cli("select data.csv --agent waits.py:Waits --journal job --reference 9", status=2)
    assert "none of these agents takes it" in refused.stderr


def test_a_table_of_each_day_follows_the_last_and_none_streams_twice(cli):
    times = pd.date_range("2025-03-01", periods=240, freq="12min")
    for day in (0, 1, 0, 1):
        TABLE.assign(label=TRUTH, at=times)[120 * day :][:120].to_csv("day.csv", index=False)
        cli("select day.csv --period 1d -q 5 --journal job")
    state = read_journal("job")
    assert state.cursor.offered == 240
    assert [period.picks for period in state.periods()] == [5, 5]
    assert all(ticket.id == ticket.position for ticket in state.tickets)


def test_options_of_a_stream_are_refused_for_a_pool(cli):
    assert "--agent swap" in cli("select data.csv --lag 2", status=2).stderr
    assert "--time-column" in cli("select data.csv --period 1d", status=2).stderr
    assert "no column 'kind'" in cli("select data.csv --target kind", status=2).stderr
    assert not Path("data.journal").exists()


def test_labels_typed_into_rows_that_were_not_picked_spend_no_budget(cli):
    TABLE.assign(label=None).to_csv("data.csv", index=False)
    picked = [line["id"] for line in lines(cli("select data.csv -q 12"))]
    typed = {*picked, *range(20)}
    TABLE.assign(label=pd.Series(TRUTH)[list(typed)]).to_csv("data.csv", index=False)
    assert len(lines(cli("select data.csv"))) == 2
    status = json.loads(cli("status data.journal --json").stdout)
    assert (status["picks"], status["labels"]) == (12, len(typed))


def test_a_short_table_that_grows_streams_no_row_twice(cli):
    for rows in (5, 8, 15):
        TABLE[:rows].to_csv("data.csv", index=False)
        cli("select data.csv --agent first -q 30 --journal job")
        assert read_journal("job").cursor.offered == rows


def test_predictions_keep_every_label_that_the_table_has(cli):
    """Rows 0 and 1 are copies that differ in their labels, and row 200 is labelled last."""
    table = TABLE.assign(label=pd.Series(TRUTH[:30]))
    table.loc[1] = [*TABLE.loc[0], "dog"]
    table.to_csv("data.csv", index=False)
    cli("select data.csv")
    table.loc[200, "label"] = "elk"
    table.to_csv("data.csv", index=False)
    given = predicted(cli)[0].query("source == 'given'")
    assert given["label"].to_dict() == table["label"].dropna().to_dict()
    table.to_csv("test.csv", index=False)
    assert predicted(cli, "test.csv")[0]["source"][200] == "model"


def test_a_table_that_repeats_the_ids_of_the_last_gives_no_ticket_its_labels(cli):
    TABLE[:120].assign(id=NAMES[:120]).to_csv("monday.csv", index=False)
    cli("select monday.csv --agent first -q 3 --journal job")
    TABLE[120:].assign(id=NAMES[:120], label=TRUTH[120:]).to_csv("tuesday.csv", index=False)
    assert "ids of another table" in cli("select tuesday.csv --journal job", status=2).stderr
    assert read_journal("job").labels == []


def test_a_word_among_the_first_prices_is_refused_unless_they_are_classes(cli):
    first = lines(cli("select data.csv"))[0]["id"]
    prices = [1000 * row for row in range(240)]
    prices[first] = "25O000"
    assert "25O000" in label(cli, prices, status=2).stderr
    assert read_journal("data.journal").labels == []
    cli("select data.csv --task classification")
    assert "10 answered" in cli("label data.journal sheet.csv").stdout


def test_a_class_that_is_spelled_nearly_as_another_is_pointed_out(cli):
    first = lines(cli("select data.csv"))[0]["id"]
    topics = ["travel_alert", "weather"] * 120
    topics[first] = "travel_alet"
    said = " ".join(label(cli, topics).stdout.split())
    assert "'travel_alet' (ticket 1) is close to 'travel_alert'" in said
    assert said.count("is close to") == 1


@pytest.mark.parametrize("file", ["named.csv", "labelled.jsonl", "bare.jsonl", "timed.jsonl"])
def test_predictions_from_a_stream_s_journal_keep_the_file_s_ids(cli, file):
    offers = [{"x": x, "id": id} for x, id in zip(TABLE.to_dict("records"), NAMES, strict=True)]
    forms = {
        "bare.jsonl": offers,
        "labelled.jsonl": [line | {"y": y} for line, y in zip(offers, TRUTH, strict=True)],
        "timed.jsonl": [line | {"time": place} for place, line in enumerate(offers)],
    }
    for name, content in forms.items():
        Path(name).write_text("\n".join(map(json.dumps, content)))
    TABLE.assign(id=NAMES).to_csv("named.csv", index=False)
    stream = Path("labelled.jsonl").read_text()
    cli("select --agent first -q 30 --journal data.journal", input=stream)
    table, _ = predicted(cli, file)
    assert table["id"].tolist() == NAMES
    assert (table["label"] == TRUTH).mean() > 0.95


def test_a_batch_may_be_larger_than_the_usual_candidates(cli, monkeypatch):
    monkeypatch.setattr(stored_pool, "_CANDIDATES", 10)
    assert len(lines(cli("select data.csv --batch 25"))) == 25


def test_spot_checks_that_came_before_any_model_are_counted_aloud(cli):
    TABLE.assign(label="ant").to_csv("ants.csv", index=False)
    result = cli("select ants.csv --agent first -m 20 -q 8 --spot-checks 25%")
    assert "2 of 2 spot checks came before there was a model" in result.stderr


def test_export_asks_whether_a_few_whole_numbers_are_a_count(cli):
    counts = (10 + TABLE["a"].round()).astype(int).tolist()
    cli("select data.csv --batch 30")
    label(cli, counts)
    refused = cli("export data.journal --predict data.csv --out results", status=2)
    assert "could be classes or a quantity" in " ".join(refused.stderr.split())
    assert len(pd.read_csv("results/labels.csv")) == 30
    cli("export data.journal --predict data.csv --out results --task regression")
    assert np.corrcoef(pd.read_csv("results/predictions.csv")["label"], counts)[0, 1] > 0.95


def test_predictions_that_are_all_one_class_come_with_a_warning(cli):
    (rare, *_) = [line["id"] for line in lines(cli("select data.csv --batch 40"))]
    label(cli, ["rare" if row == rare else "usual" for row in range(240)])
    predictions, said = predicted(cli)
    assert set(predictions["label"][predictions["source"] == "model"]) == {"usual"}
    assert "calls every row 'usual'" in said


def test_classes_that_look_like_fractions_are_kept_as_written(cli):
    codes = np.array(["1.1", "1.10", "2.5"])[KINDS]
    cli("select data.csv --task classification")
    label(cli, codes)
    labels = read_journal("data.journal").labels
    assert {y for _, y in labels} == {"1.1", "1.10", "2.5"}


@pytest.mark.parametrize(
    ("task", "expected"), [("classification", {"1.1", "1.10", "2.5"}), ("regression", {1.1, 2.5})]
)
def test_two_spellings_of_a_fraction_in_a_sheet_wait_for_the_task(cli, task, expected):
    cli("select data.csv")
    refusal = label(cli, np.array(["1.1", "1.10", "2.5"])[KINDS], status=2).stderr
    assert all(part in refusal for part in ("'1.1'", "'1.10'", f"--task {task}"))
    cli(f"select data.csv --task {task}")
    cli("label data.journal sheet.csv")
    assert {y for _, y in read_journal("data.journal").labels} == expected


@pytest.mark.parametrize("options", ["", "--agent swap -m 6 -q 3"])
def test_two_spellings_of_a_fraction_in_the_table_need_a_task(cli, options):
    TABLE.assign(label=np.array(["1.1", "1.10", "2.5"])[KINDS]).to_csv("data.csv", index=False)
    assert "two classes" in cli(f"select data.csv {options}", status=2).stderr
    cli(f"select data.csv {options} --task classification")


def test_whole_numbers_and_prices_need_no_task_however_they_are_written(cli):
    cli("select data.csv --batch 30")
    label(cli, ["2", "2.0", "1.10", "$1.10"] * 60)
    assert {y for _, y in read_journal("data.journal").labels} == {2, 1.1}


@pytest.mark.parametrize(
    "sheets",
    [
        [["1.5e-1", "1.5e-10"]],
        [["3.7", "8.25"], ["12.5", "12.50"]],
        [["2.5", "2.50", *(f"{number}.25" for number in range(118))]],
    ],
)
def test_a_plain_quantity_is_not_taken_for_codes(cli, sheets):
    for words in sheets:
        cli(f"select data.csv --batch {len(TABLE) // len(sheets)}")
        label(cli, np.resize(words, len(TABLE)))
    labels = {y for _, y in read_journal("data.journal").labels}
    assert labels == {float(word) for words in sheets for word in words}


def test_named_classes_that_differ_as_numbers_stay_numbers(cli):
    cli("select data.csv --classes 0,0.5,1 --batch 30")
    label(cli, np.array(["0.0", "0.5", "1.0"])[KINDS])
    assert {y for _, y in read_journal("data.journal").labels} == {0, 0.5, 1}
