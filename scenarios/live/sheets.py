"""Tickets out to a spreadsheet, and labels back from one."""

import difflib
import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from poolstream.agents import NO_LABEL, InputError
from poolstream.agents.live import RunState, State, Ticket
from poolstream.scenarios.live.options import stored_schema
from poolstream.scenarios.live.values import as_text, plain
from poolstream.scenarios.readers.columns import ColumnReader, is_untyped
from poolstream.scenarios.readers.format import Format
from poolstream.scenarios.readers.grid import same_name
from poolstream.scenarios.readers.labels import labels_in
from poolstream.scenarios.readers.sheet import COMMA_ADVICE, Sheet, read_sheet
from poolstream.scenarios.readers.spelling import gist
from poolstream.scenarios.report.export import FORMULA_START, csv_text, write_csv
from poolstream.scenarios.schema import Schema, Task, distinct
from poolstream.scenarios.values import first_few

OWN_COLUMNS = ("ticket", "id", "label", "skip", "check")

_YES = {"x", "y", "yes", "true", "1", "skip", "skipped", "\N{CHECK MARK}"}
_NO = {"", "n", "no", "false", "0"}
_ALIKE = 0.85
"""The share of their letters that two spellings of one class have in common."""
_FAR = 6
"""A number may be a typo if it is so many times as far from the median as nine in ten labels."""
_QUOTED_FORMULA = re.compile(f"^'(?={FORMULA_START.pattern})")


def read_unquoted(path: Any, format: Format, known_column: str) -> Sheet:
    """A table, without the apostrophes that kept a spreadsheet from running its text."""
    sheet = read_sheet(path, format, known_column)
    frame = sheet.frame.copy()
    for name, cells in sheet.frame.items():
        if is_untyped(cells) and cells.str.startswith("'").any():
            frame[name] = cells.map(_unquoted).astype(cells.dtype)
    return replace(sheet, frame=frame)


def is_spent_sheet(state: RunState, path: Path) -> bool:
    """Whether a file is a sheet of this run's tickets, and holds nothing that the journal lacks."""
    if path.read_bytes().strip() in (b"", ",".join(OWN_COLUMNS).encode()):
        return True
    format = Format.parse({})
    try:
        sheet = read_sheet(str(path), format, "label")
        checks = {str(cell).casefold() for cell in sheet.frame[sheet.find("check")]}
        answers, _ = read_labels(state, str(path), format, correct=False)
    except InputError:
        return False
    own = ticket_table(state, state.tickets)
    has_own_columns = len(sheet.frame.columns) <= len(own.columns)
    return has_own_columns and checks <= set(own["check"]) and not answers


def write_labels(state: RunState, path: Path) -> None:
    """A row for each label. The starting ones have no ticket."""
    labels = [(ticket, ticket.y) for ticket in state.tickets if ticket.answered]
    write_csv(_label_table(state, labels), path)


def is_earlier_export(state: RunState, path: Path) -> bool:
    """Whether each row of a file is one that `write_labels` could have written of this run."""
    answers = [answer for answer in state.ledger.answers if answer.y is not NO_LABEL]
    own = _label_table(state, [(state.ledger.find(answer.ticket), answer.y) for answer in answers])
    try:
        text = path.read_bytes().decode()
        return text.startswith("ticket,id,label") and _rows_of(text) <= _rows_of(csv_text(own))
    except ValueError:
        return False


def _rows_of(text: str) -> set[frozenset[tuple[str, str]]]:
    """The cells that are filled in each row of a CSV file, with their headings."""
    frame = pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)
    rows = set()
    for row in frame.to_dict("records"):
        filled = {(_unquoted(name), _unquoted(cell)) for name, cell in row.items() if cell}
        rows.add(frozenset(filled))
    return rows


def ticket_table(state: RunState, tickets: Sequence[Ticket]) -> pd.DataFrame:
    """A row for each ticket, with its label left to fill in."""
    rows = []
    for ticket in tickets:
        row = {"ticket": ticket.ticket, "id": ticket.id, "label": None, "skip": None}
        rows.append(row | _cells(ticket.x) | {"check": _check(state, ticket)})
    return _table(rows, OWN_COLUMNS)


def _label_table(state: RunState, labels: Sequence[tuple[Ticket, Any]]) -> pd.DataFrame:
    rows = []
    for x, y in state.ledger.known:
        rows.append({"ticket": None, "id": None, "label": y} | _cells(x))
    for ticket, y in labels:
        rows.append({"ticket": ticket.ticket, "id": ticket.id, "label": y} | _cells(ticket.x))
    return _table(rows, OWN_COLUMNS[:3])


def column_of(field: Any) -> str:
    """The heading of an element's field, which must not be one of the sheet's own."""
    return f"x.{field}" if str(field).strip().casefold() in OWN_COLUMNS else str(field)


def _unquoted(text: str) -> str:
    return _QUOTED_FORMULA.sub("", text)


def _cells(x: Any) -> dict[str, Any]:
    x = plain(x)
    if isinstance(x, list):
        return {f"x{place}": value for place, value in enumerate(x, 1)}
    if isinstance(x, dict):
        return {column_of(key): value for key, value in x.items()}
    return {"x": x}


def _table(rows: list[dict[str, Any]], columns: Sequence[str]) -> pd.DataFrame:
    names = list(dict.fromkeys(name for row in rows for name in row)) or list(columns)
    cells = [[_cell(plain(row.get(name))) for name in names] for row in rows]
    return pd.DataFrame(cells, columns=names, dtype=object)


def _cell(value: Any) -> Any:
    if value is None:  # Beside None, pandas would turn whole numbers into floats.
        return ""
    if isinstance(value, str | list | dict):
        return as_text(value).encode(errors="backslashreplace").decode()
    return value


def _check(state: RunState, ticket: Ticket) -> str:
    return f"run-{state.name}-{ticket.position}"


def read_labels(
    state: RunState, path: str, format: Format, *, correct: bool
) -> tuple[dict[int, Any], list[str]]:
    """Each label or `NO_LABEL` that a file has and the journal lacks, by ticket, and remarks.

    Any fault refuses the whole file. A label may be changed only with `correct`.
    """
    sheet = read_unquoted(path, format, "label")
    name = sheet.find("label")
    if sheet.may_be_shifted and sheet.frame[name].str.isdecimal().all():
        raise InputError(
            f"{sheet.name} has a cell more in each row than in its header. {COMMA_ADVICE}. If the"
            " rows begin with their names, give that column a heading"
        )
    limits = state.about.get("label_limits", {})
    declared = [*limits.get("classes", []), *limits.get("declared", [])]
    schema = stored_schema(state).with_labels(declared).with_labels(y for _, y in state.labels)
    labels = labels_in(sheet, name, schema)
    skips = _skips(sheet)
    if both := [line for line in labels if line in skips]:
        raise InputError(f"{sheet.quote(name, both[0])} is in a row that is marked as skipped")
    given = labels | dict.fromkeys(skips, NO_LABEL)
    answers = {}
    counts: Counter[State | None] = Counter()
    seen: dict[int, Any] = {}
    remarks = list(sheet.remarks)
    for line, ticket in _tickets(state, sheet, sorted(given)):
        y = given[line]
        if seen.setdefault(ticket.ticket, y) != y:
            raise InputError(f"{sheet.quote(name, line)} differs from another row of its ticket")
        after = None if ticket.ticket in answers else ticket.state_after(y)
        if after is State.CORRECTED and not correct:
            if all(answer.y != y for answer in ticket.answers):
                raise InputError(
                    f"{sheet.quote(name, line)} differs from the label {ticket.y!r} that ticket"
                    f" {ticket.ticket} has. Give --correct to replace it"
                )
            after = None  # The file is older than the ticket's correction.
        if y is NO_LABEL and ticket.answered and ticket.answers[0].state is not State.SKIPPED:
            remarks.append(f"Ticket {ticket.ticket} keeps its label, as a skip withdraws none.")
        if after is not None:
            answers[ticket.ticket] = y
        counts[after] += 1
    _require_accepted(state, answers)
    earlier = [y for _, y in state.labels]
    remarks += [*_new_classes(answers, schema, earlier), *_far_numbers(answers, earlier)]
    if answers and not limits:
        remarks.append("The run's rule may yet refuse a label. `poolstream status` then shows it.")
    remarks.append(
        f"{counts[State.ANSWERED]:,} answered, {counts[State.SKIPPED]:,} skipped,"
        f" {counts[State.CORRECTED]:,} corrected, {counts[None]:,} known already,"
        f" {len(sheet.frame) - len(given):,} left blank."
    )
    return answers, remarks


def _new_classes(answers: dict[int, Any], schema: Schema, earlier: list[Any]) -> list[str]:
    """Remarks on them, and on each that has one label and is spelled nearly as another is."""
    new = [y for y in distinct(answers.values()) if y not in schema.classes]
    is_quantity = (
        schema.task is not Task.CLASSIFICATION and schema.with_labels(new).has_numeric_labels
    )
    if not new or is_quantity:
        return []
    remarks = [f"New classes: {first_few(list(map(repr, new)), 20)}."]
    ys = [*earlier, *answers.values()]
    words = [y for y in distinct(ys) if isinstance(y, str)]
    for ticket, y in answers.items():
        if y in new and y in words and ys.count(y) == 1:
            others = [word for word in words if word != y]
            for close in difflib.get_close_matches(y, others, n=1, cutoff=_ALIKE):
                remarks.append(f"{y!r} (ticket {ticket}) is close to {close!r}; see --correct.")
    return remarks


def _far_numbers(answers: dict[int, Any], earlier: list[Any]) -> list[str]:
    """Remarks on numbers that lie far from all the rest. One of those can ruin a whole model."""
    numbers = [y for y in [*earlier, *answers.values()] if type(y) in (int, float)]
    if len(numbers) < 10:
        return []
    middle = np.median(numbers)
    usual = np.quantile(np.abs(np.subtract(numbers, middle)), 0.9, method="lower")
    return [
        f"{y:,} (ticket {ticket}) is far from the other labels; see --correct."
        for ticket, y in answers.items()
        if type(y) in (int, float) and abs(y - middle) > _FAR * usual > 0 and numbers.count(y) == 1
    ]


def _require_accepted(state: RunState, answers: dict[int, Any]) -> None:
    """Refuse now what the run's rule would refuse later, by the limits in its journal."""
    limits = state.about.get("label_limits") or {"classes": stored_schema(state).classes}
    allowed = limits.get("classes")
    labels = {ticket.ticket: ticket.y for ticket in state.tickets if ticket.answered}
    for ticket, y in answers.items():
        if y is NO_LABEL:
            continue
        if allowed and y not in allowed:
            raise InputError(
                f"the label {y!r:.60} of ticket {ticket} is not among the run's classes:"
                f" {first_few([repr(label) for label in allowed], 20)}"
            )
        if "largest" in limits and abs(y) > limits["largest"]:
            raise InputError(f"the label {y!r} of ticket {ticket} is too large for the run's model")
        labels[ticket] = y
        if "most_classes" in limits:
            known = [label for _, label in state.ledger.known]
            classes = distinct([*limits["declared"], *known, *labels.values()])
            if len(classes) > limits["most_classes"]:
                raise InputError(
                    f"the label {y!r:.60} of ticket {ticket} makes {len(classes)} classes, and the"
                    f" run's model takes {limits['most_classes']}"
                )


def column_named(sheet: Sheet, name: str) -> str | None:
    """The column of this name, in any letter case, if there is one."""
    if name in sheet.frame:
        return name
    return next((column for column in sheet.frame if same_name(column, name)), None)


def _skips(sheet: Sheet) -> set[int]:
    name = column_named(sheet, "skip")
    if name is None:
        return set()
    skips = set()
    for line, cell in ColumnReader(sheet).present(name).items():
        mark = gist(str(cell).casefold().removesuffix(".0"))
        if mark not in _YES | _NO:
            raise InputError(f"{sheet.quote(name, line)} is unclear; write yes, or leave it empty")
        if mark in _YES:
            skips.add(line)
    return skips


def _tickets(state: RunState, sheet: Sheet, lines: list[int]) -> Iterable[tuple[int, Ticket]]:
    """Rows are found by ticket, since a spreadsheet may turn an id into a number or a date."""
    by_ticket = column_named(sheet, "ticket")
    check = column_named(sheet, "check")
    name = by_ticket or column_named(sheet, "id")
    if name is None:
        raise InputError(f"{sheet.name} needs a column 'ticket' or 'id'")
    cells = ColumnReader(sheet).numbers(name) if by_ticket else sheet.frame[name]
    for line in lines:
        ticket = None
        cell = cells[line]
        if not by_ticket:
            ticket = state.ledger.with_id(str(cell))
        elif float(cell).is_integer() and 1 <= cell <= len(state.tickets):
            ticket = state.tickets[int(cell) - 1]
        if ticket is None:
            raise InputError(f"{sheet.quote(name, line)} is no ticket of this run")
        mark = "" if check is None else str(sheet.frame[check][line]).casefold()
        if mark.startswith("run-") and mark.removesuffix(".") != _check(state, ticket):
            raise InputError(
                f"{sheet.quote(check or name, line)} is not that of ticket {ticket.ticket}. The"
                " file is of another run, or its columns were sorted apart"
            )
        yield line, ticket
