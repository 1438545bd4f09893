"""Files as people save them give the clean file's result, or a message that says why not."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from poolstream.agents import InputError
from poolstream.scenarios.readers import text
from poolstream.scenarios.readers.columns import ColumnReader
from poolstream.scenarios.readers.dataset import make_dataset
from poolstream.scenarios.readers.files import File, Kind
from poolstream.scenarios.readers.format import Format
from poolstream.scenarios.readers.sheet import read_sheet
from poolstream.scenarios.readers.spelling import read_number
from poolstream.scenarios.schema import Content
from tests.readers.reading import edited_workbook, load

RNG = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "id": range(1, 31),
        "seen": pd.date_range("2024-03-10", periods=30, freq="7h"),
        "price": (3000 * RNG.random(30)).round(2),
        "change": np.where(np.arange(30) == 4, np.nan, RNG.normal(size=30).round(3)),
        "city": RNG.choice(["Köln", "Oslo, Norway"], 30),
        "kind": ["ham"] * 15 + ["spam"] * 15,
    }
)
CSV = CLEAN.to_csv(index=False, lineterminator="\n")


def csv(**options):
    return CLEAN.to_csv(index=False, lineterminator="\n", **options)


def assert_is_clean(data):
    assert sorted(data.left_out.values()) == ["a timestamp", "an id"]
    assert data.labels.tolist() == CLEAN["kind"].tolist()
    assert data.values.reset_index(drop=True).equals(load(CLEAN).values.reset_index(drop=True))
    assert np.array_equal(data.values.iloc[:, :2], CLEAN[["price", "change"]], equal_nan=True)
    seconds = ColumnReader(data.sheet).seconds(data.sheet.find("seen"))
    assert (np.diff(seconds) == 7 * 3600).all()


FORMS = {
    "clean": CSV,
    "tabs": csv(sep="\t"),
    "pipes": csv(sep="|"),
    "semicolons and decimal commas": csv(sep=";", decimal=","),
    "quoted decimal commas": csv(decimal=","),
    "padded quotes": csv(quoting=1).replace('","', '", "'),
    "all quoted": csv(quoting=1),
    "thousands and currency": CLEAN.assign(price=CLEAN["price"].map("${:,.2f}".format)).to_csv(
        index=False
    ),
    "accounting": CLEAN.assign(
        change=CLEAN["change"].map(lambda x: f"({-x})" if x < 0 else x)
    ).to_csv(index=False),
    "units": CLEAN.assign(price=CLEAN["price"].map("{} kg".format)).to_csv(index=False),
    "trailing minus signs": CLEAN.assign(
        price=[f"{-price}-" if price < 0 else price for price in CLEAN["price"]]
    ).to_csv(index=False),
    "real minus signs": CSV.replace(",-", ",\N{MINUS SIGN}"),
    "byte-order mark": CSV.encode("utf-8-sig"),
    "utf-16": csv(sep="\t").encode("utf-16"),
    "windows-1252": CSV.encode("cp1252"),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "header case and spaces": CSV.replace("kind", " Kind ").replace("seen", "SEEN"),
    "empty rows": CSV.replace("\n", "\n\n,,,,,\n"),
    "title": "Kinds of mail, March\n\nkind,\n" + CSV,
    "comments and footer": "# exported today\n" + CSV + "\nSource: the post room\n",
    "trailing separator": CSV.replace("\n", ",\n"),
    "joined files": CSV.replace("\n16,", "\n" + CSV.partition("\n")[0] + "\n16,"),
    "row names without a header": CSV.removeprefix("id,"),
    "label spellings": CSV.replace(",spam", ", Spam.", 1),
    **{f"missing as {word}": csv(na_rep=word) for word in ("NA", "n/a", "?", "NULL", "#N/A", "-")},
    **{
        f"dates as {form}": csv(date_format=form)
        for form in ("%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d %b %Y %H:%M", "%Y-%m-%dT%H:%M:%SZ")
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_reads_as_the_clean_one(form, saved):
    assert_is_clean(load(saved(FORMS[form])))


def test_workbooks_parquet_and_frames_with_any_index(tmp_path):
    with pd.ExcelWriter(book := tmp_path / "t.xlsx") as writer:
        pd.DataFrame(["Read me"]).to_excel(writer, sheet_name="Notes")
        CLEAN.to_excel(writer, sheet_name="Data", index=False, startrow=2, startcol=1)
    CLEAN.to_parquet(parquet := tmp_path / "t.parquet")
    odd = CLEAN.astype({"city": "category", "change": "Float64"}).set_axis(["same"] * 30)
    for data in (str(book), str(parquet), odd, CLEAN.set_index("seen")):
        assert_is_clean(load(data))


def test_an_unnamed_last_column_does_not_shift_the_names(saved):
    data = load(saved(CLEAN.assign(**{"": "checked"}).to_csv(index=False)))
    assert data.labels.tolist() == CLEAN["kind"].tolist()


def test_a_file_without_a_header_takes_a_column_number(saved):
    data = load(saved(csv(header=False)), "6")
    assert (len(data.labels), list(data.values)) == (30, ["column 3", "column 4", "column 5"])
    assert len(load(saved(CSV), "6").labels) == 30


@pytest.mark.parametrize(
    ("content", "target", "message"),
    [
        (
            CSV.replace(str(CLEAN["price"][2]), "cheap"),
            "kind",
            "line 4, column 'price': 'cheap'.*--categorical",
        ),
        (CSV.replace("\n7,", "\n7,7,"), "kind", "line 8 has 7 cells"),
        (CSV.replace("\n7,", "\n"), "kind", "line 8 has 5 cells"),
        (CSV.replace(",Köln,", ',"Köln,', 1), "kind", "line"),
        (CSV.replace(",ham", ",NA", 1), "kind", "class or a missing label.*--missing"),
        (CSV.replace("ham", "0").replace("spam", "1").replace(",1\n", ",x\n", 1), "kind", "'x'"),
        ("a,b,kind\n" + '1,"big,x\n' + "2,c,y\n" * 12 + '3,small",x\n', "kind", "line 2: a stray"),
        ("x;kind\n" + "981;a\n2.500;b\n" * 9, "kind", "could be two numbers"),
        (CSV, "knid", "no column 'knid'; did you mean 'kind'"),
        (CSV, "0", "columns 1 to 6"),
        (CSV, None, "needs --target"),
        (CSV, "id", "like an id"),
        (CSV.replace("city", "kind"), "kind", "no column 'kind'"),
        (CSV.replace("spam", "ham"), "kind", "single class"),
        ("\n".join(CSV.split("\n")[:5]), "kind", "4 labelled rows"),
        (CSV.partition("\n")[0], "kind", "header and 0 rows"),
        ("x;kind\n" + "1,234;a\n2,500;b\n" * 9, "kind", "could be two numbers; give --decimal"),
        ("", "kind", "is empty"),
        (b"PK\3\4\0\0", "kind", "not text"),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) and "\n" not in value else "",
)
def test_what_cannot_be_read_names_its_cause(content, target, message, saved):
    with pytest.raises(InputError, match=message):
        load(saved(content), target)


def test_options_settle_what_is_ambiguous(saved):
    path = saved(
        "x;on;kind\n" + "1,234;01/02/2024;NA\n2,500;02/02/2024;b\n3,000;03/02/2024;c\n" * 6
    )
    assert load(path, decimal=",", missing="").values["x"].iloc[0] == 1.234
    data = load(path, decimal=".", missing="NA")
    assert (data.values["x"].iloc[0], data.unlabelled) == (2500, 6)
    with pytest.raises(InputError, match="--day-first"):
        ColumnReader(data.sheet).seconds("on")
    days = [
        np.diff(
            ColumnReader(load(path, decimal=".", missing="NA", day_first=first).sheet).seconds("on")
        )[0]
        / 86400
        for first in (True, False)
    ]
    assert days == [1, 29]


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["-1", "1"], [-1, 1]),
        (["None", "mild"], ["None", "mild"]),
        (["true", "false"], ["false", "true"]),
        (["+", "-"], ["+", "-"]),
        (["3.0", "3", "4"], [3, 4]),
    ],
)
def test_real_classes_survive_and_blank_labels_are_counted(labels, classes, saved):
    rows = [f"{i % 7},{label}" for i, label in enumerate([*labels, ""] * 8)]
    data = load(saved("\n".join(["x,kind", *rows])))
    assert (sorted(set(data.labels)), data.unlabelled) == (classes, 8)


def test_ids_and_times_are_left_out_unless_asked_for():
    frame = CLEAN.assign(
        serial=CLEAN["id"] * 3, note=[f"note number {i}" for i in range(30)], blank=None
    )
    reasons = {
        "id": "an id",
        "seen": "a timestamp",
        "serial": "an id",
        "blank": "empty",
    }
    assert load(frame).left_out == reasons
    assert list(load(frame, features=["ID", "price"]).values) == ["id", "price"]
    schema = load(frame, ignore=["city"], categorical=["price"]).schema
    assert schema.names(Content.CATEGORIES) == ["price"]
    assert load(frame, features=["note"]).texts == ["note"]


def test_a_file_past_the_limit_is_refused_without_being_read(tmp_path):
    with open(path := tmp_path / "huge.csv", "wb") as file:
        file.truncate(text.MAX_TABLE_BYTES + 1)
    with pytest.raises(InputError, match="limit of 250 MB"):
        load(str(path))


@pytest.mark.parametrize(
    ("name", "target", "rows", "features", "classes"),
    [
        ("winequality-white.csv", "quality", 4898, 11, 7),
        ("agaricus-lepiota.data", "1", 8124, 22, 2),
        ("datatraining.txt", "occupancy", 8143, 5, 2),
    ],
)
def test_the_public_tables(shared_data, name, target, rows, features, classes):
    data = load(str(shared_data / name), target)
    assert (*data.values.shape, len(set(data.labels))) == (rows, features, classes)


@given(
    st.decimals(-(10**9), 10**9, places=2), st.sampled_from([",.", ".,", " ,", "'."]), st.booleans()
)
def test_numbers_read_back_however_they_are_written(value, marks, grouped):
    written = format(value, ",f" if grouped else "f").translate(str.maketrans(",.", marks))
    assert read_number(written, marks[1]) == float(value)


@given(
    st.lists(
        st.lists(st.integers(-999, 999).map(lambda n: n / 4), min_size=3, max_size=3),
        min_size=3,
        max_size=8,
    ),
    st.sampled_from([",.", ";,", ";.", "\t.", "\t,", "|.", " ."]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", "Title\n", "A title; with, marks\n\n"]),
)
def test_any_table_of_numbers_reads_back(rows, marks, ending, title):
    table, format = pd.DataFrame(rows, columns=["a", "b", "c"]), Format.parse({})
    written = title + table.to_csv(
        index=False, sep=marks[0], decimal=marks[1], lineterminator=ending
    )
    columns = ColumnReader(read_sheet(File("t", Kind.DELIMITED, written.encode()), format, "c"))
    assert all(columns.numbers(name).tolist() == table[name].tolist() for name in table)


@given(
    st.lists(
        st.sampled_from([*'01,;."\t \n\n\n#-a', "kind", "NA", "1,a\n2,b\n" * 6]), max_size=30
    ).map("".join)
)
def test_any_text_is_a_table_or_an_input_error(written):
    format = Format.parse({})
    try:
        data = make_dataset(
            read_sheet(File("t", Kind.DELIMITED, written.encode()), format, "2"), "2"
        )
    except InputError:
        return
    assert len(data.values) == len(data.labels)


def test_rows_that_look_like_comments_stay_and_real_ones_are_listed(saved):
    rows = '#ff0000,a,\n# of items,b,"two,\nlines\n"\n' * 6
    data = load(saved(f"x,kind,note\n# checked\n{rows}Source: us,,\n"))
    assert (len(data.labels), data.remarks) == (
        12,
        ["Lines taken for comments or remarks (2): 2, 27."],
    )


def test_numbers_in_a_workbook_keep_their_values_beside_text_with_decimal_commas(tmp_path):
    frame = pd.DataFrame(
        {"typed": [8.645, 6.724] * 6, "text": ["0,34", "1,5"] * 6, "kind": [*"ab"] * 6}
    )
    frame.to_excel(path := tmp_path / "t.xlsx", index=False)
    assert load(str(path)).values.iloc[0].tolist() == [8.645, 0.34]


def test_numbered_columns_are_a_header(saved):
    frame = pd.DataFrame(np.c_[RNG.random((20, 2)), np.arange(20) % 2])
    assert len(load(saved(frame.to_csv(index=False)), "3").labels) == 20


def test_merged_spellings_are_reported_and_can_be_kept_apart():
    frame = pd.DataFrame(
        {"gene": ["AA", "Aa", "aa"] * 4, "kind": ["Spam", "spam", "spam", "ham"] * 3}
    )
    data = load(frame)
    assert (data.values["gene"].nunique(), set(data.labels)) == (3, {"spam", "ham"})
    assert "'Spam' as 'spam'" in data.remarks[0]
    assert len(set(load(frame, categorical=["kind"]).labels)) == 3


def test_a_lone_quote_in_tabbed_text_swallows_no_rows(saved):
    texts = [f"the soup was cold n{i}" for i in range(24)]
    texts[5], texts[8] = '"so nice said the guest, lovely', 'the board said closed" and we left'
    content = "".join(f"{'ab'[i % 2]}\t{text}\n" for i, text in enumerate(texts))
    data = load(saved(content, "stray_quotes.tsv"), "1", features=["2"])
    assert data.values["column 2"].tolist() == texts
    assert data.remarks == ["Unmatched quotes were read as text, from line 6."]


@pytest.mark.parametrize("row", [0, 10, 23])
def test_a_quote_that_never_closes_is_text(row, saved):
    texts = [f"the soup was cold n{i}" for i in range(24)]
    texts[row] = '"' + texts[row]
    content = "kind,text\n" + "\n".join(f"{'ab'[i % 2]},{text}" for i, text in enumerate(texts))
    assert load(saved(content)).values["text"].tolist() == texts


def test_lines_are_counted_through_cells_of_several_lines(saved):
    rows = "".join(f'{i % 5},"one\ntwo",{"ab"[i % 2]}\n\n' for i in range(12))
    with pytest.raises(InputError, match="line 39, column 'x'"):
        load(saved(f"x,note,kind\n# checked\n{rows}oops,z,a\n".replace("3,", "3.5,")))


def test_long_quoted_texts_do_not_hide_the_separator(saved):
    texts = [f"letter {i}\n" + "dear sir; thanks\n" * 200 + "yours" for i in range(12)]
    frame = pd.DataFrame({"kind": [*"ab"] * 6, "text": texts})
    assert load(saved(frame.to_csv(index=False))).values["text"].tolist() == texts


@pytest.mark.parametrize("total", ["Total,130.6,466", "Grand total:,,466", "Sum,9,9\nMean,1,1"])
def test_a_total_row_is_no_class(total, saved):
    rows = "".join(f"{('red', 'blue')[i % 2]},{i % 7}.5,{i % 5}\n" for i in range(24))
    data = load(saved(f"kind,weight,count\n{rows}{total}\n"))
    assert (len(data.labels), set(data.labels)) == (24, {"red", "blue"})
    assert "total of the rows above: line 26" in data.remarks[0]


def test_a_class_named_like_a_total_stays(saved):
    assert len(load(saved("kind,x\n" + "good,1\naverage,2\n" * 6)).labels) == 12


def test_a_column_of_mixed_codes_is_an_id(saved):
    numbers = RNG.choice(10**6, 24, replace=False)
    rows = [f"{20 + i % 9},{'' if i % 4 else 'KX '}{n},{i % 2}" for i, n in enumerate(numbers)]
    data = load(saved("\n".join(["age,ticket,y", *rows])), "y")
    assert (list(data.values), data.left_out) == (["age"], {"ticket": "an id"})


def test_repeated_rows_and_rare_classes_are_read_as_they_are(saved):
    data = load(saved("a,y\n" + "0.831,0\n0.173,0\n" * 19 + "0.5,1\n0.5,1\n"), "y")
    assert (data.task, np.bincount(data.labels).tolist()) == ("classification", [38, 2])


def test_a_workbook_names_a_formula_with_no_value_and_damage(tmp_path):
    frame = pd.DataFrame({"size": [1.5, 2.25] * 6, "kind": [*"ab"] * 6})
    frame.to_excel(path := tmp_path / "t.xlsx", index=False)
    assert set(load(path, categorical=["size"]).values["size"]) == {"1.5", "2.25"}
    with pytest.raises(InputError, match="not readable as a workbook"):
        load(edited_workbook(path, lambda xml: xml[: len(xml) // 2]))
    frame.assign(twice=[1] + ["=A2*2"] * 11).to_excel(path, index=False)
    with pytest.raises(InputError, match="cell C3 is a formula with no stored value"):
        load(path)


def test_times_in_two_forms_and_a_mark_of_a_gap_in_another_case(saved):
    rows = "2024-03-01T00:00:00.25,1,a\n2 March 2024 00:00,ÖDE,b\n" * 6
    data = load(saved(f"at,x,kind\n{rows}"), missing="öde", features=["at", "x"])
    assert data.values["at"].diff().iloc[1] == 86400 - 0.25
    assert data.values["x"].isna().tolist() == [False, True] * 6


@pytest.mark.parametrize(
    "cell",
    [
        "Hello,\nI paid on Monday, Tuesday, Wednesday, Thursday, and Friday.\nThanks",
        "First, a start, and more.\n\nOne, two, three, four, five.\n\nSo, an end, and, yes, more.",
        "Hi,\nOne, two, three, four, five.\nSo, an end, and, yes, more.",
    ],
)
def test_a_text_of_several_lines_may_have_as_many_commas_in_one_as_a_row_has(cell, saved):
    texts = [f"the soup was cold n{i}" for i in range(24)]
    texts[5] = cell
    frame = pd.DataFrame({"text": texts, "a": 1, "b": 2, "c": 3, "kind": ["x", "y"] * 12})
    data = load(saved(frame.to_csv(index=False)), features=["text"])
    assert data.values["text"].tolist() == texts


@pytest.mark.parametrize("gap", ["", " "])
@pytest.mark.parametrize("first", ['3,"big', '3,"big,1,x\n'])
def test_rows_between_two_stray_quotes_are_never_dropped(first, gap, saved):
    rows = [f"{n},soup,{n % 7},{'xy'[n % 2]}" for n in range(40)]
    rows[3] = first
    rows[20] = '20,about 15",2,y'
    content = "\n".join(["id,text,n,kind", *rows]).replace(",", "," + gap)
    with pytest.raises(InputError, match="line 5: a stray quote"):
        load(saved(content))
