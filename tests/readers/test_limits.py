"""Small files that would take gigabytes are refused."""

import gzip
import json
import re
import sys

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from poolstream.agents import InputError
from tests.conftest import python
from tests.readers.reading import edited_workbook, load

CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9, 2 * 10**9))
from poolstream.agents import InputError
from poolstream.scenarios.readers.dataset import make_dataset, read_labelled
from poolstream.scenarios.readers.format import Format
for path in {paths!r}:
    try:
        make_dataset(read_labelled(path, Format.parse({{}}), "1"), "1")
    except InputError as error:
        print(error)
"""


def workbook(folder, name, cells):
    rows = "".join(f'<row r="{row}"><c r="{at}{row}"><v>1</v></c></row>' for at, row in cells)
    openpyxl.Workbook().save(folder / name)
    data = f"<sheetData>{rows}</sheetData>"
    filled = edited_workbook(folder / name, lambda xml: re.sub("<sheetData.*(?=<pageM)", data, xml))
    return filled.replace(folder / name)


def write_bombs(folder):
    workbook(folder, "wide.xlsx", [("A", row) for row in range(1, 60_000)] + [("XFD", 60_000)])
    workbook(folder, "far.xlsx", [("A", 1), ("A", 2 * 10**9)])
    repeated = pa.DictionaryArray.from_arrays(np.zeros(10_000, np.int32), ["x" * 10**5])
    in_lists = pa.ListArray.from_arrays([0, 10_000], repeated)
    for name, column in (("text", repeated), ("lists", in_lists)):
        table = pa.table({"a": column})
        pq.write_table(table, folder / f"{name}.parquet", compression="zstd", store_schema=False)
    (folder / "long.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 250_000) * 3000)
    (folder / "cells.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 250_000) * 101)
    (folder / "ragged.csv").write_text("1,2\n" * 60_000 + "1," * 16_000 + "1\n")
    (folder / "blank.csv").write_text("1," * 9999 + "1\n" + "1," * 9999 + "1" + "\n" * 10**6)
    (folder / "keys.jsonl").write_text("\n".join(json.dumps({i: 1}) for i in range(30_000)))
    (folder / "index.svm").write_text("1 2000000000:1\n" * 12)
    with open(folder / "shape.npy", "wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
        np.lib.format.write_array_header_1_0(file, header)


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
@pytest.mark.slow
def test_small_files_that_unpack_to_gigabytes(tmp_path):
    write_bombs(tmp_path)
    paths = sorted(map(str, tmp_path.iterdir()))
    messages = python(CAPPED.format(paths=paths)).splitlines()
    assert len(messages) == len(paths) == 11
    (other,) = [message for message in messages if "limit of" not in message]
    assert "blank.csv has 2 labelled rows" in other  # Its empty lines take no room.


def test_the_cell_limit_counts_cells_and_not_separators(saved, monkeypatch):
    monkeypatch.setattr("poolstream.scenarios.readers.grid._MAX_CELLS", 26)
    content = "note,kind\n" + '"a,b,c\nd\ne",x\n"e,f,g",y\n' * 6
    assert len(load(saved(content)).labels) == 12
    with pytest.raises(InputError, match=r"limit of .* cells"):
        load(saved(content + "h,x\n"))
