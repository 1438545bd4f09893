"""Forms that are easily taken for something else."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from poolstream.agents import InputError
from poolstream.scenarios.live.options import LiveJobOptions
from poolstream.scenarios.live.settling import settle_schema
from poolstream.scenarios.readers.columns import ColumnReader
from poolstream.scenarios.readers.format import Format
from poolstream.scenarios.readers.known import read_unlabelled
from poolstream.scenarios.readers.readings import read_readings
from poolstream.scenarios.readers.sheet import read_sheet
from tests.readers.reading import load

RNG = np.random.default_rng(0)
KINDS = ["ham", "spam"] * 20
NUMBERS = RNG.normal(size=40).round(2)
USUAL = Format.parse({})


def stream_schema(records, **options):
    options = LiveJobOptions.parse(options)
    return options.applied_to(settle_schema(records, options))


WRITERS = {
    "t.csv": lambda frame, path: frame.to_csv(path, index=False),
    "commas.csv": lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=","),
    "padded.csv": lambda frame, path: frame.to_csv(path, index=False, float_format="%.6e"),
    "t.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "t.parquet": lambda frame, path: frame.to_parquet(path),
    "t.xlsx": lambda frame, path: frame.to_excel(path, index=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_number_can_mark_a_missing_label_or_feature(name, tmp_path):
    frame = pd.DataFrame({"x": NUMBERS + 10, "kind": [0, 1, 0, 1, -1] * 8})
    frame.loc[:1, "x"] = -200.0
    WRITERS[name](frame, tmp_path / name)
    data = load(tmp_path / name, missing="-1,-200")
    assert (data.labels.tolist(), data.unlabelled) == ([0, 1] * 16, 8)
    assert data.values["x"].isna().tolist() == [True] * 2 + [False] * 30
    assert len(load(tmp_path / name, "x", missing="-200").labels) == 38


def test_a_mark_is_matched_by_value_and_not_by_its_digits(saved):
    data = load(saved("x;kind\n" + "-1,000;a\n-1.0;b\n2.5;b\n" * 4), missing="-1")
    assert data.values["x"].fillna(0).tolist()[:3] == [-1000, 0, 2.5]


def test_a_stream_takes_the_same_marks():
    schema = stream_schema([{"x": x} for x in NUMBERS.tolist()], missing="-200")
    parsed = [schema.parse({"x": x})["x"] for x in (-200, -200.0, "-200.00", 200)]
    assert parsed == [None, None, None, 200]


@pytest.mark.parametrize("write", [json.dumps, lambda row: str(np.array(row))])
def test_a_vector_in_a_cell_is_a_vector(write, saved):
    vectors = RNG.normal(size=(40, 16)).round(3).tolist()
    frame = pd.DataFrame({"e": map(write, vectors), "kind": KINDS})
    assert load(saved(frame.to_csv(index=False))).vectors["e"].tolist() == vectors
    records = frame[["e"]].to_dict("records")
    assert stream_schema(records).parse(records[3]) == {"e": vectors[3]}
    frame.loc[5, "e"] = "[1, 2]"
    with pytest.raises(InputError, match=r"row 6, column 'e'.*list of 16 numbers"):
        load(frame)


@pytest.mark.parametrize("cells", [["[1, 2]", "[3]", "[1, 2, 4]", "[]"], ["[0-10]", "[10-20]"] * 2])
def test_tags_and_ranges_in_brackets_stay_categories(cells):
    assert load(pd.DataFrame({"e": cells * 10, "kind": KINDS})).values["e"].tolist() == cells * 10


def test_quoted_numbers_are_numbers_and_codes_stay_categories(saved):
    ages = RNG.permutation(range(8, 88, 2)).tolist()
    columns = {"age": ages, "zip": RNG.choice([90210, 10115], 40), "grade": [1, 2, 10, 2] * 10}
    frame = pd.DataFrame(columns).astype(str).assign(kind=KINDS)
    data = load(saved(frame.to_json(orient="records", lines=True), "t.jsonl"))
    assert (data.values["age"].tolist(), data.left_out) == (ages, {})
    assert data.values[["zip", "grade"]].to_numpy().tolist() == frame.to_numpy()[:, 1:3].tolist()


@pytest.mark.parametrize("convert", [str, int])
@pytest.mark.parametrize("form", ["%Y%m%d", "%Y%m%d%H%M", "%Y%m%d%H%M%S"])
def test_times_without_punctuation_are_times(form, convert, saved):
    days = pd.date_range("2024-01-28", periods=40)
    stamps = days.strftime(form).map(convert)
    frame = pd.DataFrame({"on": stamps, "entered": stamps[::-1], "a": NUMBERS, "b": -NUMBERS})
    data = saved(frame.to_csv(index=False)) if convert is str else frame
    readings, left_out = read_readings(data, USUAL)
    assert (list(readings), set(left_out.values())) == (["a", "b"], {"a timestamp"})
    table = load(data, "a", features=["on"])
    seconds = [day.timestamp() for day in days]
    assert ColumnReader(table.sheet).seconds("on").tolist() == seconds
    assert table.schema.parse({"on": convert(stamps[1])}) == {"on": seconds[1]}


def test_a_second_unix_time_is_no_site():
    frame = pd.DataFrame({"date_insert": 1.7e9 + RNG.random(40) * 1e5, "a": NUMBERS, "b": -NUMBERS})
    assert list(read_readings(frame, USUAL)[0]) == ["a", "b"]


def test_a_long_table_of_readings_is_told_to_pivot():
    times = pd.date_range("2024-01-01", periods=10).repeat(4)
    with pytest.raises(InputError, match="a column for each site: pivot"):
        read_readings(pd.DataFrame({"time": times, "site": [*"ABCD"] * 10, "v": NUMBERS}), USUAL)


@pytest.mark.parametrize("options", [{}, {"separator": "space"}])
@pytest.mark.parametrize("doubled", [range(7, 400, 9), [390]])
def test_doubled_tabs_are_one_separator(doubled, options, saved):
    rows = [f"{i % 7}.5\t{i % 5}\t{i % 3}\n" for i in range(400)]
    clean = load(saved("".join(rows)), "3")
    for i in doubled:
        rows[i] = rows[i].replace("\t", "\t\t", 1)
    data = load(saved("".join(rows)), "3", **options)
    assert data.values.equals(clean.values)
    assert data.labels.tolist() == clean.labels.tolist()


def test_an_empty_cell_between_tabs_keeps_its_place(saved):
    data = load(saved("a\tb\tkind\n" + "1\t\tx\n\t2\ty\n3\t4\tx\n" * 4))
    assert data.values.fillna(0)[:3].to_numpy().tolist() == [[1, 0], [0, 2], [3, 4]]
    short_rows = "kind\ta\tb\tc\n" + "x\t1\t2\ny\t2\t1\n" * 6 + "x\t1\t\t3\n"
    with pytest.raises(InputError, match="has 3 cells, where the table has 4"):
        load(saved(short_rows))


def test_parquet_from_arrow_types_and_with_an_index(tmp_path):
    vectors = RNG.normal(size=(40, 3)).tolist()
    lists = pd.Series(vectors, dtype=pd.ArrowDtype(pa.list_(pa.float64())))
    frame = pd.DataFrame({"e": lists, "kind": KINDS}).set_axis(RNG.permutation(40) * 1.5)
    frame.to_parquet(tmp_path / "t.parquet")
    for data in (load(frame), load(tmp_path / "t.parquet")):
        assert (data.vectors["e"].tolist(), list(data.schema.columns)) == (vectors, ["e"])


def test_an_arff_integer_keeps_its_fraction(saved):
    header = "@relation r\n@attribute 'an integer' INTEGER\n@attribute class {a,b}\n@data\n"
    data = load(saved(header + "0.75,a\n2,b\n" * 6, "t.arff"), None)
    assert data.values["an integer"].tolist()[:2] == [0.75, 2]


def test_excels_escaped_line_breaks_are_gone(tmp_path):
    frame = pd.DataFrame({"note": ["one_x000D_\ntwo", "three"] * 20, "kind": KINDS})
    frame.loc[0, "kind"] = "ham_x000D_"
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    data = load(tmp_path / "t.xlsx")
    assert (data.labels.tolist(), data.values["note"].iloc[0]) == (KINDS, "one\ntwo")


@pytest.mark.parametrize("joined", [["bad#late", "late#bad"], ["bad#late"], ["bad+good"]])
def test_joined_tags_are_several_labels(joined):
    with pytest.raises(InputError, match=r"multi-label.*--categorical"):
        load(pd.DataFrame({"x": NUMBERS, "kind": (["bad", "good", *joined] * 14)[:40]}))


def test_classes_with_a_hash_or_a_plus_in_their_names_stay():
    kinds = ["C", "C#", "C++", "FOOD#PRICE", "FOOD#STYLE"] * 8
    assert load(pd.DataFrame({"x": NUMBERS, "kind": kinds})).labels.tolist() == kinds


def test_a_remark_on_long_spellings_shows_where_they_differ():
    text = "we are sorry that the order was late"
    (remark,) = load(
        pd.DataFrame({"t": [text, text, text + ".", "ok"] * 10, "kind": KINDS})
    ).remarks
    assert "read 'we are sorry...der was late.' as 'we are sorry...rder was late'." in remark


def test_western_text_with_odd_bytes_is_not_taken_for_cyrillic(saved):
    texts = [f"I think that\xdb\xd5s fine \xcc\xcf said, win \xe5\xa3{i}" for i in range(4)]
    texts += [f"the order was slow again today n{i}" for i in range(36)]
    content = pd.DataFrame({"text": texts, "kind": KINDS}).to_csv(index=False).encode("latin-1")
    with pytest.raises(InputError, match="--encoding"):
        load(saved(content))
    assert load(saved(content), encoding="cp1252").values["text"].tolist() == texts


ANSWERS = "".join(f"2024-03-{day} 10:00,{day % 3},{'ab'[day % 2]}\n" for day in range(10, 30))
RIS = "TY  - JOUR\nTI  - A title, with a comma\nER  - \n\n" * 12


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.ris", "\ufeff" + RIS, "RIS.*Export them as CSV"),
        ("t.txt", "Provider: a library\n\n" + RIS, "RIS.*Export them as CSV"),
        ("t.txt", "PMID- 123\nTI  - A title\n\n" * 12, "PubMed.*Export them as CSV"),
        ("t.txt", "__label__1 good, very good\n__label__2 bad\n" * 6, "fastText.*a tab after"),
        (
            "qualtrics.csv",
            'Start,Age,kind\nStart Date,How old?,Which?\n"{""ImportId"":""s""}",x,y\n' + ANSWERS,
            "several header rows.*from line 2",
        ),
        (
            "questions.csv",
            "Start,Age,kind\nWhen?,How old?,Which?\n" + ANSWERS,
            "several header rows",
        ),
        (
            "monkey.csv",
            "Why?,kind\nOpen-Ended Response,Response\n" + "so so,a\nfine,b\n" * 6,
            "several header rows",
        ),
    ],
    ids=lambda value: value if len(value) < 15 else "",
)
def test_a_file_of_another_kind_is_told_what_to_do(name, content, message, saved):
    with pytest.raises(InputError, match=message):
        load(saved(content, name))


def test_a_row_of_units_is_left_out(saved):
    data = load(saved("Start,Age,kind\nUTC,years,\n" + ANSWERS))
    assert (len(data.labels), data.unlabelled) == (20, 1)


def test_the_advice_on_fasttext_works(saved):
    content = "".join(f"__label__{i % 2}\tthe soup was cold n{i}\n" for i in range(24))
    assert len(load(saved(content, "t.txt"), "1").labels) == 24


def test_rows_without_labels_are_read_as_the_table_was(saved):
    table = load(pd.DataFrame({"x": NUMBERS, "city": ["Oslo", "Rome"] * 20, "kind": KINDS}))
    more = read_unlabelled(saved("city,x\nOSLO,1\n,2\nBern,\n"), USUAL, table)
    assert more.values["city"].tolist() == ["Oslo", None, "Bern"]
    assert more.values["x"].fillna(0).tolist() == [1, 2, 0]


def test_a_tables_schema_reads_nested_records_as_its_columns(saved):
    records = [{"user": {"age": f"{i % 5}.5", "id": i}, "kind": y} for i, y in enumerate(KINDS)]
    schema = load(saved("\n".join(map(json.dumps, records)), "t.jsonl")).schema
    record = {"user": {"age": "2.5", "id": 7}, "other": {"a": 1}}
    assert schema.parse_features(record) == {"user.age": 2.5, "other": {"a": 1}}


def test_a_far_date_is_read_and_a_stray_number_is_no_date():
    frame = pd.DataFrame({"on": ["10.01.2024 10:00", "9999-12-31"] * 20, "kind": KINDS})
    seconds = load(frame, features=["on"], day_first=True).values["on"]
    assert seconds.tolist()[:2] == [1704880800, 253402214400]
    frame.loc[4, "on"] = "007"
    with pytest.raises(InputError, match="'007' is not a time"):
        load(frame, features=["on"], day_first=True)


def test_a_columns_number_is_not_taken_for_a_heading_after_a_comma(saved):
    sheet = read_sheet(saved("0,1\n2\n3\n4\n"), Format.parse({}), "1")
    assert list(sheet.frame["column 1"]) == ["0,1", "2", "3", "4"]
