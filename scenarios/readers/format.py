"""The options that settle an ambiguous file."""

from dataclasses import dataclass

from poolstream.scenarios import values as v
from poolstream.scenarios.options import Options, option


@dataclass(frozen=True, eq=False)
class Format(Options):
    """How a file is written. Each option is worked out from the file unless it is given."""

    separator: str | None = option(None, v.text, "The file's separator, such as ';' or tab.")
    decimal: str | None = option(None, v.choice(".", ","), "The decimal mark, '.' or ','.")
    header: bool | None = option(None, v.flag, "Whether the file has a header.")
    sheet: str | None = option(None, v.text, "The sheet of a workbook.")
    missing: list[str] | None = option(
        None, v.several(v.text), "Spellings of a missing value, in place of the usual ones."
    )
    day_first: bool | None = option(None, v.flag, "Whether 01/02/2024 is in February.")
    encoding: str | None = option(None, v.text, "The file's encoding, such as utf-8 or cp1250.")
