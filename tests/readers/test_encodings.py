"""Bytes become the text that was written, or the message names --encoding."""

import pytest

from poolstream.agents import InputError
from tests.readers.reading import load


def table(words):
    return "city,kind\n" + "".join(f"{word},{kind}\n" for word in words for kind in "ab" * 6)


@pytest.mark.parametrize(
    ("words", "encoding", "named"),
    [
        (["Köln", "Oslo"], "cp1252", "Windows-1252"),
        (["Besançon", "Orléans", "Nîmes"], "cp1252", "Windows-1252"),
        (["España", "São Paulo", "Århus"], "cp1252", "Windows-1252"),
        (["£3 or so", "é", "ações"], "cp1252", "Windows-1252"),
        (["Łódź", "東京"], "utf-16", "UTF-16"),
        (["Łódź", "東京"], "utf-32", "UTF-32"),
        (["Łódź", "東京", "🙂±§¤"], "utf-8", None),
        (["Köln", "Oslo"], "utf-8-sig", None),
        (["\N{MINUS SIGN}x", "caf\ufffd"], "utf-8", None),
    ],
)
def test_usual_encodings_are_read_and_named(words, encoding, named, saved):
    data = load(saved(table(words).encode(encoding)))
    assert data.values["city"].unique().tolist() == words
    assert data.remarks == (
        [f"The file was read as {named}; --encoding changes that."] if named else []
    )


@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        (["Москва", "Казань"], "cp1251"),
        (["да", "нет"], "cp1251"),
        (["Пётр Ильич", "очень хорошо"], "cp1251"),
        (["Łódź", "Gdańsk"], "cp1250"),
        (["Αθήνα", "Πάτρα"], "cp1253"),
        (["東京", "大阪"], "shift_jis"),
        (["à", "café"], "cp1252"),
    ],
)
def test_a_doubtful_encoding_is_asked_for(words, encoding, saved):
    path = saved(table(words).encode(encoding))
    with pytest.raises(InputError, match="--encoding"):
        load(path)
    assert load(path, encoding=encoding).values["city"].unique().tolist() == words


def test_one_accent_far_down_a_file_is_read_right(saved):
    content = table(["Oslo"] * 700 + ["Köln"] + ["Rome"] * 333)
    assert "Köln" in set(load(saved(content.encode("cp1252"))).values["city"])


def test_a_stray_byte_garbles_nothing_else(saved):
    path = saved(table(["Köln"]).encode() + b"caf\xe9,a\n")
    with pytest.raises(InputError, match=r"stray byte on line 14.*--encoding utf-8"):
        load(path)
    data = load(path, encoding="utf-8")
    assert set(data.values["city"]) == {"Köln", "caf\ufffd"}
    assert "U+FFFD" in data.remarks[0]


def test_the_option_overrides_detection(saved):
    path = saved(table(["Łódź", "Gdańsk"]).encode("cp1250"))
    assert set(load(path, encoding="cp1250").values["city"]) == {"Łódź", "Gdańsk"}
    with pytest.raises(InputError, match="'klingon' is not known"):
        load(path, encoding="klingon")
