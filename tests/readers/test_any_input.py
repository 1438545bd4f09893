"""Whatever our parsers are fed, they give a result or an `InputError`, and soon.

The examples are the same in every run. Any other exception fails the test.
"""

import datetime
import io
import json
import pickle
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st

from poolstream.agents import InputError
from poolstream.scenarios.builtin import all_options
from poolstream.scenarios.live.lines import Lines
from poolstream.scenarios.live.messages import Message
from poolstream.scenarios.live.options import LiveJobOptions, SelectOptions
from poolstream.scenarios.live.settling import settle_schema
from poolstream.scenarios.readers.columns import ColumnReader
from poolstream.scenarios.readers.edges import read_graph
from poolstream.scenarios.readers.files import File, Kind
from poolstream.scenarios.readers.format import Format
from poolstream.scenarios.readers.readings import read_readings
from poolstream.scenarios.readers.sheet import read_sheet
from poolstream.scenarios.schema import Column, Content, Schema, Task
from poolstream.scenarios.settings import Effort
from poolstream.scenarios.studies.scenario_file import read_scenario_file
from tests.readers.reading import load

pytestmark = [pytest.mark.timeout(120), pytest.mark.filterwarnings("error::RuntimeWarning")]


def examples(count):
    return settings(max_examples=count, derandomize=True)


ODD_WORDS = [
    *("", " ", "NA", "-", "?", "#N/A", "# note", "Total", "true", "None", "a|b", "a#b", "'", '"'),
    *(
        "0",
        "-1",
        "007",
        "1.5",
        "1,5",
        "1,234",
        "1.234",
        "(3)",
        "5%",
        "$2",
        "12 kg",
        "²",
        "٣",
        "1_0",
    ),
    *("1e999", "-1e308", "inf", "nan", "9" * 30, "9" * 5000, "[1, 2]", "[1e999, 2]", "[]", "{}"),
    *("2024-01-31", "01/02/2024", "31/31/99", "9999-12-31", "0001-01-01", "12:30", "20240231"),
    *("two words", "line\nbreak", "東京タワー", "\ud83d", "\ufeff", "\xa0", "a\tb", "a;b", "a,b"),
]
WORDS = st.sampled_from(ODD_WORDS)
SCALARS = st.one_of(
    WORDS, st.sampled_from([None, True, 0, -1, 2**63, 10**400, 0.5, 1e308, np.inf, np.nan])
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=4,
)
ROWS = 14
PLAIN_COLUMNS = [
    ["ham", "spam"] * 7,
    [0, 1] * 7,
    list(range(ROWS)),
    [row * 0.37 % 1 for row in range(ROWS)],
    [f"{row % 5},5 kg" for row in range(ROWS)],
    [f"2024-01-{row + 10}" for row in range(ROWS)],
    [f"{row + 10}.01.2024 10:00" for row in range(ROWS)],
    [20240110 + row for row in range(ROWS)],
    [f"the soup was cold n{row}" for row in range(ROWS)],
    [[row, 0.5] for row in range(ROWS)],
]
FORMATS = st.fixed_dictionaries(
    {},
    optional={
        "decimal": st.sampled_from(".,"),
        "missing": st.sampled_from(["", "-1", "NA,1.5", "ham"]),
        "day_first": st.booleans(),
    },
)


@st.composite
def tables(draw, odd):
    """Columns by name. Each is a plain one with a few `odd` cells, or is made of those."""
    names = ["kind", *draw(st.lists(st.sampled_from(["x", "id", "time", "", "Kind"]), max_size=3))]
    table = {}
    for name in [*names, "y"]:
        cells = list(draw(st.sampled_from(PLAIN_COLUMNS)))
        if draw(st.integers(0, 4)) == 4:
            cells = [draw(odd), draw(odd)] * (ROWS // 2)
        for row, cell in draw(st.dictionaries(st.integers(0, ROWS - 1), odd, max_size=1)).items():
            cells[row] = cell
        table[name] = cells
    return table


def assert_is_read_or_refused(data, options):
    with suppress(InputError):
        dataset = load(data, **options)
        assert len(dataset.values) == len(dataset.labels) >= 10
        assert not pd.isna(dataset.labels).any()
        assert not np.isinf(dataset.values.select_dtypes("number")).any(axis=None)
        assert Schema.from_record(dataset.schema.record()).record() == dataset.schema.record()
    with suppress(InputError):
        reader = ColumnReader(read_sheet(data, Format.parse(options)))
        assert len(reader.seconds(reader.sheet.frame.columns[-1])) == len(reader.sheet.frame)


def as_file(text, kind=Kind.DELIMITED):
    return File("table", kind, text.encode(errors="replace"))


def as_csv(table, separator, *, quoted):
    rows = [table, *zip(*table.values(), strict=True)]
    write = (lambda cell: '"' + str(cell).replace('"', '""') + '"') if quoted else str
    return "".join(separator.join(map(write, row)) + "\n" for row in rows)


@examples(60)
@given(tables(WORDS), st.sampled_from(",;\t "), st.booleans(), FORMATS)
def test_text_tables(table, separator, quoted, options):
    assert_is_read_or_refused(as_file(as_csv(table, separator, quoted=quoted)), options)


@examples(60)
@given(tables(VALUES), FORMATS)
def test_json_lines(table, options):
    rows = zip(*table.values(), strict=True)
    text = "\n".join(json.dumps(dict(zip(table, row, strict=True))) for row in rows)
    assert_is_read_or_refused(as_file(text, Kind.JSON), options)


OBJECTS = [pd.NaT, pd.Timestamp(0), pd.Timedelta(1), datetime.date.max, b"\xff", 1j, {1}, (1, "a")]


@examples(60)
@given(tables(VALUES | st.sampled_from(OBJECTS)), st.booleans(), FORMATS)
def test_data_frames(table, is_typed, options):
    frame = pd.DataFrame(table, dtype=object)
    with suppress(OverflowError):
        frame = frame.infer_objects() if is_typed else frame
    assert_is_read_or_refused(frame, options)


@examples(40)
@given(tables(WORDS), st.sampled_from(", "), FORMATS)
def test_graphs_and_readings(table, separator, options):
    file = as_file(as_csv(table, separator, quoted=False))
    with suppress(InputError):
        graph = read_graph(file, Format.parse(options), None)
        assert all(0 <= chance <= 1 for *_, chance in graph.edges(data="probability", default=0))
    with suppress(InputError):
        readings, _ = read_readings(file, Format.parse(options))
        assert not np.isinf(readings).any(axis=None)


@examples(150)
@given(
    st.lists(st.lists(st.text('a1 ,;"\t\n#é', max_size=4), min_size=2, max_size=2), max_size=5),
    st.sampled_from(",;\t"),
)
def test_quoted_cells_read_back_unless_the_user_is_told(rows, separator):
    table = {"n": range(len(rows) + 1), "a": ["x"], "b": ["y"]}
    for first, second in rows:
        table["a"].append(first)
        table["b"].append(second)
    with suppress(InputError):
        sheet = read_sheet(as_file(as_csv(table, separator, quoted=True)), Format.parse({}), "a")
        written = {name: [cell.strip() for cell in table[name]] for name in "ab"}
        is_told = "Unmatched quotes" in str(sheet.remarks)
        assert is_told or sheet.frame[["a", "b"]].to_dict("list") == written


COLUMNS = st.builds(Column, st.sampled_from(Content), st.sampled_from(["", "kg"]), st.booleans())


@examples(400)
@given(COLUMNS, st.sampled_from([None, *Task]), st.sampled_from([[], [1], ["a"], [True]]), VALUES)
def test_the_schema(column, task, classes, value):
    schema = Schema({"a": column, "b.a": column}, task=task, classes=classes)
    for x in (value, {"a": value}, {"b": value}):
        with suppress(InputError):
            parsed = schema.parse_features(x)
            assert not isinstance(x, dict) or isinstance(parsed, dict)
    with suppress(InputError):
        assert schema.parse_label(value) is not None or value is None


KEYS = st.sampled_from(["x", "y", "id", "ticket", "time", "skip", "correct"])
LINES = st.one_of(
    st.dictionaries(KEYS, VALUES, max_size=3).map(json.dumps).map(str.encode),
    st.dictionaries(st.sampled_from(["a", "id", "time"]), VALUES).map(
        lambda x: json.dumps({"x": x}).encode()
    ),
    st.binary(max_size=6),
    st.sampled_from([b"[" * 10**5, b'{"x": ' + b"9" * 5000 + b"}", b"# note", b'{"x": 1']),
)


@examples(200)
@given(st.lists(LINES, max_size=4))
def test_the_lines_of_a_pipe(lines):
    for line in lines:
        for read in (Message.element, Message.seconds, Message.id.fget, Message.ticket.fget):
            with suppress(InputError):
                read(Message({"x": 1, "ticket": 1} | Message.parse(line)))
    source = Lines(io.BytesIO(b"\n".join(lines) + b"\n"))
    sample = [line["x"] for line in source.first_offers(10)]
    faults = []
    while not source.is_exhausted:
        waiting = source.waiting(2, timeout=None)
        faults += [line.fault for line in waiting]
        source.take(len(waiting))
    assert faults == [Message.parse(line).fault for line in b"\n".join(lines).split(b"\n")]
    if sample:
        with suppress(InputError):
            schema = settle_schema(sample, LiveJobOptions.parse({}))
            pickle.dumps(list(map(schema.parse_features, sample)))


DECLARED = {
    name: group for group in [*all_options(), Effort, SelectOptions] for name in group.declared()
}
PARTS = [*"019.,:-%=/() e", "s", "min", " for ", "per", "inf", "1e400", "norm", "gamma", "scale="]
SETTINGS = st.one_of(VALUES, st.lists(st.sampled_from(PARTS), max_size=8).map("".join))


@examples(60)
@given(SETTINGS)
def test_any_value_of_any_option(value):
    for name, group in DECLARED.items():
        with suppress(InputError):
            group.parse({name: value})


TOML_PARTS = [*"[]{}=.,\"'#\n \\", "sweep", "variants", "data", "staff", "out", "1", "a", "\0"]
TOML_VALUES = st.recursive(
    st.sampled_from(["", "a.csv", "~", "a\0", "x.py:f", 1, 0.5, True, datetime.date.min]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=3,
)
TOML_KEYS = st.sampled_from(["data", "Data", "out", "sweep", "variants", "scenario", "labels"])


@examples(300)
@given(
    st.lists(st.sampled_from(TOML_PARTS), max_size=12).map("".join)
    | st.dictionaries(TOML_KEYS, TOML_VALUES).map(tomli_w.dumps)
)
def test_scenario_files(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.toml"
    path.write_text(text)
    with suppress(InputError):
        assert all(key == key.lower() for key in read_scenario_file(path))
