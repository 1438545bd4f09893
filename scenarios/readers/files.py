"""A file's bytes, unpacked within a limit, and which format they are in."""

import bz2
import enum
import gzip
import io
import lzma
import os
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from poolstream.agents.elements import as_pandas
from poolstream.agents.errors import InputError
from poolstream.scenarios.readers.text import MAX_TABLE_BYTES, read_bytes, require_size
from poolstream.scenarios.values import first_few


class Kind(enum.StrEnum):
    """A format that is read, in the words that messages give."""

    DELIMITED = "a text table"
    WORKBOOK = "a workbook"
    PARQUET = "a Parquet file"
    JSON = "a JSON file"
    ARFF = "an ARFF file"
    LIBSVM = "a libsvm file"
    NPY = "a .npy array"
    NPZ = "a .npz archive"
    MATRIX_MARKET = "a Matrix Market file"
    GRAPHML = "a GraphML file"


# Each format has its suffixes, and perhaps a pattern for how its files begin. Those that are not a
# `Kind` are refused by name, with any advice that follows the name.
_FORMATS: dict[str, tuple[str, bytes | None]] = {
    Kind.WORKBOOK: (".xlsx .xlsm", rb"PK\x03\x04.*xl/w"),
    Kind.PARQUET: (".parquet .pq", rb"PAR1\x15"),
    Kind.NPY: (".npy", rb"\x93NUMPY"),
    Kind.NPZ: (".npz", None),
    Kind.MATRIX_MARKET: (".mtx", rb"%%MatrixMarket"),
    Kind.GRAPHML: (".graphml", rb"\s*(<\?xml.*)?<graphml"),
    Kind.JSON: (".json .jsonl .ndjson", rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"'),
    Kind.ARFF: (".arff", rb"(?i:(%[^\n]*\n|\s)*+@relation\s)"),
    Kind.LIBSVM: (
        ".svm .libsvm .svmlight",
        rb"(#[^\n]*\n)*+[-+\d.,]+( qid:\d+)?( [1-9]?\d:[-+\d.e]+)?( \d+:[-+\d.e]+){2,}\s*\n",
    ),
    "references in RIS or PubMed's format. Export them as CSV from your reference manager": (
        ".ris .nbib",
        rb"(\xef\xbb\xbf|.{0,500}\n)?(TY  |PMID)- ",
    ),
    "text in fastText's format. Put a tab after each line's one label, and give --target 1": (
        "",
        rb"(\xef\xbb\xbf)?__label__[^\s,;]+ ",
    ),
    "a scenario file, and not a table. Give it to `poolstream run`": (".toml", None),
    "a pickle, which could run code": (".pkl .pickle .joblib .pt .pth", rb"\x80[\x02-\x05]"),
    "an .xls workbook": (".xls", rb"\xd0\xcf\x11\xe0"),
    "an OpenDocument (.ods) workbook": (".ods", None),
    "a Numbers workbook": (".numbers", None),
    "an HDF5 file": (".h5 .hdf5 .hdf .h5ad", rb"\x89HDF"),
    "a Feather or Arrow file": (".feather .arrow", rb"ARROW1\0"),
    "an SQLite database": (".sqlite .sqlite3", rb"SQLite format 3\0"),
    "an image": (".png .jpg .jpeg .gif .tif .tiff .webp .bmp", rb"\x89PNG|\xff\xd8\xff|GIF8[79]a"),
    "a PDF document": (".pdf", rb"%PDF-"),
    "a Word document": (".doc .docx", None),
    "a MATLAB file": (".mat", rb"MATLAB \d\.\d MAT"),
    "an R data file": (".rds .rda .rdata", None),
    "an SPSS, Stata or SAS file": (".sav .dta .sas7bdat", None),
    "an Avro or ORC file": (".avro .orc", None),
    "a GML, GEXF or Pajek graph": (".gml .gexf .net", None),
    "an XML or HTML document": (".xml .html .htm", rb"(?i:\s*<(\?xml|!doctype|html))"),
    "a tar archive": (".tar .tgz", rb".{257}ustar[\0 ]"),
    "a 7z, RAR or Zstandard archive": (".7z .rar .zst", rb"7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd"),
}
_DECOMPRESSORS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}


@dataclass(frozen=True)
class File:
    """A file in memory. `name` is its path as it was typed, and `data` is unpacked."""

    name: str
    kind: Kind
    data: bytes


def opened(data: Any) -> Any:
    """A path as a `File`, and any library's data frame as one of pandas."""
    if isinstance(data, str | os.PathLike):
        return read_file(data)
    return as_pandas(data)


def read_file(path: str | os.PathLike[str]) -> File:
    """Read and unpack a file. A format that is known and not read is refused by name."""
    name = os.fspath(path)
    data = read_bytes(name, MAX_TABLE_BYTES)
    inner = re.sub(r"\.(gz|bz2|xz)$", "", name.lower())
    with parsing(name, "an archive"):
        if inner.endswith(".zip"):
            inner, data = _only_member(name, data)
        for opening, unpack in _DECOMPRESSORS.items():
            if re.match(opening, data):
                data = unpack(io.BytesIO(data)).read(MAX_TABLE_BYTES + 1)
                break
    require_size(f"{name}, unpacked,", len(data))
    if not data:
        raise InputError(f"{name} is empty")
    return File(name, _kind(name, Path(inner).suffix.lower(), data[:20_000]), data)


def require_small_archive(file: File) -> None:
    """Refuse a workbook or another zip file by the size of its members."""
    with zipfile.ZipFile(io.BytesIO(file.data)) as archive:
        size = sum(entry.file_size for entry in archive.infolist())
    require_size(f"{file.name}, unpacked,", size)


@contextmanager
def parsing(name: str, kind: str) -> Iterator[None]:
    """Blame the file `name` for a parser's error. Damaged files raise errors of every type."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = str(error) or type(error).__name__
        raise InputError(f"{name} is not readable as {kind}: {cause:.200}") from None


def _only_member(name: str, data: bytes) -> tuple[str, bytes]:
    """The name and content of the one file in a zip archive, folders and hidden files aside."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = [path for path in archive.namelist() if re.search(r"(^|/)[^./][^/]*$", path)]
        if len(members) != 1:
            raise InputError(
                f"{name} holds {len(members)} files ({first_few(members, 5)}); unpack the one"
                " to read"
            )
        return members[0], archive.open(members[0]).read(MAX_TABLE_BYTES + 1)


def _kind(name: str, suffix: str, opening: bytes) -> Kind:
    """A file's format by its first bytes, or else by its suffix."""
    kind: str = Kind.DELIMITED
    for candidate, (suffixes, pattern) in _FORMATS.items():
        if pattern and re.match(pattern, opening, re.DOTALL):
            kind = candidate
            break
        if suffix in suffixes.split():
            kind = candidate
    if not isinstance(kind, Kind):
        if ". " not in kind:
            kind += "; that format is not read. Save it as CSV, .xlsx, Parquet, JSON Lines or .npz"
        raise InputError(f"{name} is {kind}")
    return kind
