"""Tables whose columns have types of their own: data frames, Parquet and ARFF."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from poolstream.scenarios.readers.files import File
from poolstream.scenarios.readers.grid import TEXT, require_cells, same_name
from poolstream.scenarios.readers.text import decode, require_size

_ARFF_NAME = r"(?im)^(@attribute\s+(?:'.*?'|\".*?\"|\S+)\s+)"
_FEW_CODES = 20


@dataclass(frozen=True)
class TypedTable:
    """A data frame, with what its file's format says of it.

    Attributes:
        target: The column of labels.
        bookkeeping: Columns that an annotation tool added.
        remarks: Sentences for the user.
        lines: Each row's line in the file, if rows are lines.
    """

    frame: pd.DataFrame
    target: str | None = None
    bookkeeping: Collection[str] = ()
    remarks: Sequence[str] = ()
    lines: Sequence[int] | None = None


def is_list(cell: object) -> bool:
    """Whether a cell holds several values."""
    return isinstance(cell, list | tuple | set | frozenset | np.ndarray)


def typed_column(cells: pd.Series) -> pd.Series:
    """A column as numbers, times, categories, lists (of dtype object) or text."""
    if cells.dtype.kind in "biufM" or cells.dtype == "category":
        return cells
    cells = cells.astype(object)
    present = cells.dropna()
    content = pd.api.types.infer_dtype(present)
    if content == "timedelta":
        return pd.to_timedelta(cells).dt.total_seconds()
    if content in ("floating", "mixed-integer-float", "decimal"):
        return present.astype(float).reindex(cells.index)
    if content == "integer":
        with suppress(OverflowError, TypeError):  # Longer ones stay exact as text.
            return present.astype("Int64").reindex(cells.index)
    if content.startswith("mixed") and any(map(is_list, present)):
        return cells
    # JSON can hold half an emoji, which is no character.
    written = [str(cell).strip().encode(errors="replace").decode() for cell in present]
    words = pd.Series(written, present.index, TEXT)
    filled = words[words != ""]
    if content == "string" and _are_codes(filled):
        return filled.reindex(cells.index).astype("category")
    return words.reindex(cells.index, fill_value="")


def _are_codes(words: pd.Series) -> bool:
    """Whether strings are digits that are few, begin with 0, or have one length as postcodes do."""
    if not words.str.fullmatch(r"\d+").all():
        return False
    lengths = words.str.len()
    are_few = words.nunique() <= min(_FEW_CODES, len(words) / 2)
    return bool(are_few or words.str.match(r"0\d").any() or lengths.min() == lengths.max() > 3)


def read_parquet(file: File) -> TypedTable:
    """A Parquet file, whose structs become a column for each field."""
    _require_small_parquet(file)
    table = pq.read_table(pa.BufferReader(file.data))
    about = table.schema.pandas_metadata or {}
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    # pandas cannot restore every type that it records, so only two of its notes are used.
    frame = table.to_pandas(integer_object_nulls=True, ignore_metadata=True)
    for column in about.get("columns", []):
        if column["pandas_type"] == "categorical" and column["name"] in frame:
            frame[column["name"]] = frame[column["name"]].astype("category")
    if index := [name for name in about.get("index_columns", []) if isinstance(name, str)]:
        frame = frame.set_index(index)
    return TypedTable(frame)


def _require_small_parquet(file: File) -> None:
    """Refuse a file that would unpack past the limits. It stores a repeated text only once."""
    about = pq.read_metadata(pa.BufferReader(file.data))
    groups = range(about.num_row_groups)
    columns = range(about.num_columns)
    chunks = [about.row_group(group).column(column) for group in groups for column in columns]
    require_cells(file.name, about.num_rows, about.num_columns)
    require_cells(file.name, sum(chunk.num_values for chunk in chunks))
    name = f"{file.name}, unpacked,"
    texts = [chunk for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"]
    require_size(name, sum(chunk.total_uncompressed_size for chunk in texts))
    require_size(name, about.num_rows * sum(column.length or 0 for column in about.schema))
    paths = {chunk.path_in_schema for chunk in texts}
    # Text that is stored as differences cannot be read as a dictionary, so few rows are taken.
    deltas = {chunk.path_in_schema for chunk in texts if "DELTA" in str(chunk.encodings)}
    source = pq.ParquetFile(pa.BufferReader(file.data), read_dictionary=list(paths - deltas))
    size = 0
    for path, group in product(paths, groups):
        rows = 16 if path in deltas else 2**20
        for batch in source.iter_batches(rows, row_groups=[group], columns=[path]):
            size += sum(map(_unpacked_size, batch.columns))
            require_size(name, size)


def _unpacked_size(cells: pa.Array) -> int:
    if pa.types.is_dictionary(cells.type):
        return pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0
    if pa.types.is_struct(cells.type):
        return sum(map(_unpacked_size, cells.flatten()))
    if pa.types.is_nested(cells.type):
        return _unpacked_size(cells.values)
    return int(cells.nbytes)


def read_arff(file: File, encoding: str | None) -> TypedTable:
    """Weka's format. Its labels are the attribute named class, or else the last."""
    # scikit-learn's copy of liac-arff. SciPy's reader takes no text, accents or sparse rows.
    from sklearn.externals import _arff

    text, remarks = decode(file.name, file.data, encoding)
    attributes = len(re.findall(r"(?im)^\s*@attribute", text))
    require_cells(file.name, text.count("\n") - attributes, attributes)
    # The parser knows no dates, and cuts off the fractions that Weka allows in an integer.
    text = re.sub(rf"{_ARFF_NAME}date\b.*", r"\1string", text)
    text = re.sub(rf"{_ARFF_NAME}integer\b.*", r"\1numeric", text)
    content = _arff.load(text)
    names = [name for name, _ in content["attributes"]]
    nominal = {name: "category" for name, kind in content["attributes"] if is_list(kind)}
    frame = pd.DataFrame(content["data"], columns=names, dtype=object).astype(nominal)
    target = next((name for name in names if same_name(name, "class")), names[-1])
    return TypedTable(frame, target, remarks=remarks)
