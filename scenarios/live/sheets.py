"""Tickets out to a spreadsheet, and labels back from one."""

import io
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from poolstream.agents import NO_LABEL, InputError
from poolstream.agents.live import RunState, State, Ticket
from poolstream.scenarios.live.values import as_label, as_text, distinct, plain
from poolstream.scenarios.readers.columns import Columns
from poolstream.scenarios.readers.format import Format
from poolstream.scenarios.readers.labels import Task, unlabelled, with_single_labels
from poolstream.scenarios.readers.sheet import Sheet, read_sheet
from poolstream.scenarios.readers.spelling import gist, looks_like_number
from poolstream.scenarios.report.export import FORMULA_START, csv_text, write_csv
from poolstream.scenarios.values import first_few

OWN_COLUMNS = ("ticket", "id", "label", "skip", "check")

_YES = {"x", "y", "yes", "true", "1", "skip", "skipped", "\N{CHECK MARK}"}
_NO = {"", "n", "no", "false", "0"}
_QUOTED_FORMULA = re.compile(f"^'(?={FORMULA_START.pattern})")


def write_tickets(contents: RunState, tickets: Sequence[Ticket], path: Path) -> None:
    """A row for each ticket, with its label left to fill in."""
    write_csv(_ticket_table(contents, tickets), path)


def is_spent_sheet(contents: RunState, path: Path) -> bool:
    """Whether a file is a sheet of this run's tickets, and holds nothing that the journal lacks."""
    if path.read_bytes().strip() in (b"", ",".join(OWN_COLUMNS).encode()):
        return True
    format = Format.parse({})
    try:
        sheet = read_sheet(str(path), format, "label")
        checks = {str(cell).casefold() for cell in sheet.frame[sheet.find("check")]}
        returned = read_labels(contents, str(path), format, correct=False)
    except InputError:
        return False
    own = _ticket_table(contents, contents.tickets)
    has_own_columns = len(sheet.frame.columns) <= len(own.columns)
    return has_own_columns and checks <= set(own["check"]) and not returned.answers


def write_labels(contents: RunState, path: Path) -> None:
    """A row for each label. The starting ones have no ticket."""
    labels = [(ticket, ticket.y) for ticket in contents.tickets if ticket.answered]
    write_csv(_label_table(contents, labels), path)


def is_earlier_export(contents: RunState, path: Path) -> bool:
    """Whether each row of a file is one that `write_labels` could have written of this run."""
    labels = [(ticket, answer.y) for ticket in contents.tickets for answer in ticket.answers]
    own = _label_table(contents, [(ticket, y) for ticket, y in labels if y is not NO_LABEL])
    try:
        text = path.read_bytes().decode()
        return text.startswith("ticket,id,label") and _rows_of(text) <= _rows_of(csv_text(own))
    except ValueError:
        return False


def _rows_of(text: str) -> set[frozenset[tuple[str, str]]]:
    """The cells that are filled in each row of a CSV file, with their headings."""
    frame = pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)
    return {
        frozenset((unquoted(name), unquoted(cell)) for name, cell in row.items() if cell)
        for row in frame.to_dict("records")
    }


def _ticket_table(contents: RunState, tickets: Sequence[Ticket]) -> pd.DataFrame:
    rows = [
        {"ticket": t.ticket, "id": t.id, "label": None, "skip": None, **_cells(t.x)}
        | {"check": _check(contents, t)}
        for t in tickets
    ]
    return _table(rows, OWN_COLUMNS)


def _label_table(contents: RunState, labels: Sequence[tuple[Ticket, Any]]) -> pd.DataFrame:
    rows = [{"ticket": None, "id": None, "label": y, **_cells(x)} for x, y in contents.ledger.known]
    rows += [{"ticket": t.ticket, "id": t.id, "label": y, **_cells(t.x)} for t, y in labels]
    return _table(rows, OWN_COLUMNS[:3])


def column_of(field: Any) -> str:
    """The heading of an element's field, which must not be one of the sheet's own."""
    return f"x.{field}" if str(field).strip().casefold() in OWN_COLUMNS else str(field)


def unquoted(text: str) -> str:
    """Text without the apostrophe that kept a spreadsheet from running it."""
    return _QUOTED_FORMULA.sub("", text)


def _cells(x: Any) -> dict[str, Any]:
    x = plain(x)
    if isinstance(x, list):
        return {f"x{place}": value for place, value in enumerate(x, 1)}
    return {column_of(key): value for key, value in x.items()} if isinstance(x, dict) else {"x": x}


def _table(rows: list[dict[str, Any]], columns: Sequence[str]) -> pd.DataFrame:
    def cell(value: Any) -> Any:
        if value is None:  # Beside None, pandas would turn whole numbers into floats.
            return ""
        value = as_text(value) if isinstance(value, list | dict) else value
        return value.encode(errors="backslashreplace").decode() if type(value) is str else value

    names = list(dict.fromkeys(name for row in rows for name in row)) or list(columns)
    cells = [[cell(plain(row.get(name))) for name in names] for row in rows]
    return pd.DataFrame(cells, columns=names, dtype=object)


def _check(contents: RunState, ticket: Ticket) -> str:
    return f"run-{contents.name}-{ticket.position}"


@dataclass
class Returned:
    """What a file has to say that a journal lacks, as the label or `NO_LABEL` by ticket."""

    answers: dict[int, Any] = field(default_factory=dict)
    known: int = 0
    blank: int = 0
    remarks: list[str] = field(default_factory=list)


def read_labels(contents: RunState, path: str, format: Format, *, correct: bool) -> Returned:
    """Any fault refuses the whole file. A label may be changed only with `correct`."""
    sheet = read_sheet(path, format, "label")
    name = sheet.find("label")
    sheet = with_single_labels(sheet, name)
    classes, task = _classes(contents), task_of(contents)
    labels, skips = labels_in(sheet, name, classes, task), _skips(sheet)
    if both := [line for line in labels if line in skips]:
        raise InputError(f"{sheet.quote(name, both[0])} is in a row that is marked as skipped")
    given = labels | dict.fromkeys(skips, NO_LABEL)
    returned = Returned(blank=len(sheet.frame) - len(given), remarks=list(sheet.remarks))
    seen: dict[int, Any] = {}
    for line, ticket in _tickets(contents, sheet, sorted(given)):
        y = given[line]
        if seen.setdefault(ticket.ticket, y) != y:
            raise InputError(f"{sheet.quote(name, line)} differs from another row of its ticket")
        state = ticket.state_after(y)
        was_corrected = any(answer.y == y for answer in ticket.answers)
        if state is None or (state is State.CORRECTED and was_corrected and not correct):
            returned.known += 1
        elif state is State.CORRECTED and not correct:
            raise InputError(
                f"{sheet.quote(name, line)} differs from the label {ticket.y!r} that ticket"
                f" {ticket.ticket} has. Give --correct to replace it"
            )
        else:
            returned.answers[ticket.ticket] = y
    _require_accepted(contents, returned.answers)
    new = [y for y in distinct(list(returned.answers.values())) if y not in classes]
    if new and task is not Task.REGRESSION:
        returned.remarks.append(f"New classes: {first_few([repr(y) for y in new], 20)}.")
    if returned.answers and "label_limits" not in contents.about:
        returned.remarks.append(
            "The run's rule may yet refuse a label. `poolstream status` then shows it."
        )
    return returned


def _require_accepted(contents: RunState, answers: dict[int, Any]) -> None:
    """Refuse now what the run's rule would refuse later, by the limits in its journal."""
    limits = _limits(contents)
    allowed = limits.get("classes")
    labels = {ticket.ticket: ticket.y for ticket in contents.tickets if ticket.answered}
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
            known = [label for _, label in contents.ledger.known]
            classes = distinct([*limits["declared"], *known, *labels.values()])
            if len(classes) > limits["most_classes"]:
                raise InputError(
                    f"the label {y!r:.60} of ticket {ticket} makes {len(classes)} classes, and the"
                    f" run's model takes {limits['most_classes']}"
                )


def _limits(contents: RunState) -> dict[str, Any]:
    """What the rule says of its labels. Where it is not recorded, what `select` was told."""
    limits: dict[str, Any] = contents.about.get("label_limits", contents.about)
    return limits


def _classes(contents: RunState) -> list[Any]:
    limits = _limits(contents)
    declared = [*contents.about.get("classes", []), *limits.get("classes", [])]
    return distinct([*declared, *limits.get("declared", []), *(y for _, y in contents.labels)])


def task_of(contents: RunState) -> Task | None:
    """`select` and ready-made rules record it. Else it shows only by a label with a fraction."""
    if task := contents.about.get("task") or _limits(contents).get("task"):
        return Task(task)
    has_fraction = any(isinstance(y, float) and not y.is_integer() for _, y in contents.labels)
    return Task.REGRESSION if has_fraction else None


def labels_in(sheet: Sheet, name: str, classes: list[Any], task: Task | None) -> dict[int, Any]:
    """The label in each row that has one, by line, spelled and typed as the `classes` so far."""
    is_regression = task is Task.REGRESSION
    is_class = sheet.frame[name].astype(str).isin([y for y in classes if isinstance(y, str)])
    rest = sheet.rows(~is_class)
    blank = unlabelled(rest, name).reindex(sheet.frame.index, fill_value=False)
    filled = ~blank.to_numpy(bool)
    if not filled.any():
        return {}
    words = Columns(sheet.rows(filled)).words(name, as_written=False, all_present=True)
    are_numbers = all(looks_like_number(word) and not re.match(r"0\d", word) for word in words)
    if not classes and {word.casefold() for word in words} <= {"true", "false"}:
        classes = [False, True]
    if classes:
        are_numbers = not isinstance(classes[0], str | bool)
    if not (are_numbers or is_regression):
        return {
            line: as_label(unquoted(word), classes, is_regression=False)
            for line, word in words.items()
        }
    # The other rows' numbers help to tell the decimal mark.
    frame = sheet.frame.assign(**{name: sheet.frame[name].where(filled, _blank(sheet, name))})
    numbers = Columns(replace(sheet, frame=frame)).numbers(name, ", as this run's labels are")
    labels = {}
    for line, number in numbers[filled].items():
        if not math.isfinite(number) or (task is Task.CLASSIFICATION and not number.is_integer()):
            raise InputError(
                f"{sheet.quote(name, line)} is not a {'number' if is_regression else 'class'}"
            )
        labels[line] = int(number) if number.is_integer() and not is_regression else number
    return labels


def _blank(sheet: Sheet, name: str) -> Any:
    return "" if isinstance(sheet.frame[name].dtype, pd.StringDtype) else None


def _column(sheet: Sheet, name: str) -> str | None:
    return next((c for c in sheet.frame.columns if c.strip().casefold() == name), None)


def _skips(sheet: Sheet) -> set[int]:
    name, skips = _column(sheet, "skip"), set()
    if name is None:
        return set()
    for line, cell in Columns(sheet).present(name).items():
        mark = gist(str(cell).casefold().removesuffix(".0"))
        if mark not in _YES | _NO:
            raise InputError(f"{sheet.quote(name, line)} is unclear; write yes, or leave it empty")
        if mark in _YES:
            skips.add(line)
    return skips


def _tickets(contents: RunState, sheet: Sheet, lines: list[int]) -> Iterable[tuple[int, Ticket]]:
    """Rows are found by ticket, since a spreadsheet may turn an id into a number or a date."""
    by_ticket, by_id, check = (_column(sheet, name) for name in ("ticket", "id", "check"))
    name = by_ticket or by_id
    if name is None:
        raise InputError(f"{sheet.name} needs a column 'ticket' or 'id'")
    cells = Columns(sheet).numbers(name) if by_ticket else sheet.frame[name]
    for line in lines:
        ticket, cell = None, cells[line]
        if not by_ticket:
            ticket = contents.ledger.with_id(unquoted(str(cell)))
        elif float(cell).is_integer() and 1 <= cell <= len(contents.tickets):
            ticket = contents.tickets[int(cell) - 1]
        if ticket is None:
            raise InputError(f"{sheet.quote(name, line)} is no ticket of this run")
        mark = "" if check is None else str(sheet.frame[check][line]).casefold()
        if mark.startswith("run-") and mark.removesuffix(".") != _check(contents, ticket):
            raise InputError(
                f"{sheet.quote(check or name, line)} is not that of ticket {ticket.ticket}. The"
                " file is of another run, or its columns were sorted apart"
            )
        yield line, ticket
