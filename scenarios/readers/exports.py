"""JSON objects as rows of a table, including those of Label Studio, Prodigy and `select`."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import pandas as pd

from poolstream.agents.errors import InputError
from poolstream.scenarios.readers.grid import require_cells, same_name
from poolstream.scenarios.readers.typed import TypedTable, typed_column
from poolstream.scenarios.schema import flattened

_Record = dict[str, Any]

MARK = "poolstream"
"""The field in which a task that a live run made names its ticket."""
PATH_SEPARATOR = " > "

_LABEL_STUDIO = {
    MARK,
    *("id", "annotator", "annotation_id", "lead_time", "created_at", "updated_at", "agreement"),
}
_WHOLE_TASK_RESULTS = ("choices", "rating", "number", "taxonomy")
_PRODIGY = {
    *("answer", "accept", "label", "options", "config", "score", "priority", "spans", "tokens"),
    *("flagged", "versions", "sessions", "view_id", "meta.score", "meta.pattern"),
}
_PIPE = {"id", "ticket", "position", "time"}


def as_table(name: str, records: list[_Record]) -> TypedTable:
    """The table that the `records` of the file `name` stand for. Their keys tell who wrote them."""
    keys = set().union(*records)
    if "annotations" in keys and all(isinstance(task.get("data"), dict) for task in records):
        return _label_studio(name, records)
    if label_studio_columns(keys):  # In a list, an answer stays whole for `unwrap_label_studio`.
        rows = [{k: [v] if _is_result(v) else v for k, v in row.items()} for row in records]
        return _table(name, rows)
    answered = all(task.get("answer") in ("accept", "reject", "ignore", None) for task in records)
    if "answer" in keys and answered and keys & {"_input_hash", "_task_hash", "text"}:
        return _prodigy(name, records, keys)
    elements = [line["x"] for line in records if line.get("x") is not None]
    are_nested = all(isinstance(x, dict | list) for x in elements)
    may_be_track = "time" in keys and any(isinstance(x, int | float) for x in elements)
    if elements and (are_nested or (keys - _PIPE == {"x", "y"} and not may_be_track)):
        return _pipe_lines(name, records, keys)
    return _table(name, records)


def _pipe_lines(name: str, lines: list[_Record], keys: set[str]) -> TypedTable:
    """The fields of "x" keep their own names if they can, as a live run sees those."""
    target = "y" if "y" in keys else None
    if keys - _PIPE - {"x", "y"}:
        return _table(name, lines, target, bookkeeping=["time"] if target else [])
    elements: list[Any] = [{} if line.get("x") is None else line["x"] for line in lines]
    beside = sorted(keys & {"y", "time"})
    if not all(isinstance(x, dict) and x.keys().isdisjoint(beside) for x in elements):
        return _table(name, lines, target, bookkeeping=_PIPE)
    if "id" in keys:
        beside.append("id")
        elements = [{"x.id" if key == "id" else key: x[key] for key in x} for x in elements]
    rows = [
        x | {key: line.get(key) for key in beside} for x, line in zip(elements, lines, strict=True)
    ]
    return _table(name, rows, target, bookkeeping=_PIPE.intersection(beside))


def label_studio_columns(names: Iterable[str]) -> set[str]:
    """The columns that Label Studio added, if `names` are those of its CSV or JSON-MIN export."""
    present = set(names)
    if "annotation_id" not in present or not present & {"annotator", "lead_time"}:
        return set()
    # It renames a task's field that shares a question's name, and so is a suggested answer.
    return present & (_LABEL_STUDIO | {f"_data_{name}" for name in present})


def _table(
    name: str,
    records: list[_Record],
    target: str | None = None,
    bookkeeping: Collection[str] = (),
    remarks: Sequence[str] = (),
) -> TypedTable:
    """A row for each record. Nested objects give columns with names such as `meta.source`."""
    rows = [dict(flattened(record)) for record in records]
    require_cells(name, len(rows), len(set().union(*rows)))
    frame = pd.DataFrame(rows, dtype=object)
    added = [key for key in frame if key in bookkeeping or key.split(".")[0] in bookkeeping]
    return TypedTable(frame, target, added, remarks)


def answers_in(annotation: _Record, names: Mapping[str, str] | None = None) -> dict[str, list[Any]]:
    """The answers to each question in a Label Studio annotation. `names` renames its choices."""
    answers: dict[str, list[Any]] = {}
    for result in annotation.get("result") or []:
        if result.get("type") in _WHOLE_TASK_RESULTS:
            given = _answers(result.get("value", {}).get(result["type"]), names or {})
            answers.setdefault(result["from_name"], []).extend(given)
    return answers


def _answers(value: Any, names: Mapping[str, str]) -> list[Any]:
    """A result holds a number, or choices. A nested choice, as in a taxonomy, is a path."""
    if not isinstance(value, list):
        return [] if value is None else [value]
    paths = [entry if isinstance(entry, list) else [entry] for entry in value]
    return [PATH_SEPARATOR.join(names.get(str(s), str(s)) for s in path) for path in paths]


def unwrap_label_studio(frame: pd.DataFrame, target: object) -> tuple[pd.DataFrame, set[str]]:
    """Label Studio's CSV or JSON-MIN with plain answers, and its columns that are no features.

    It writes one plain choice as it is, and one nested choice as a list. Only in the `target` can
    that be told from a task's own list. Any other table comes back as it is.
    """
    added = label_studio_columns(frame.columns)
    if not added:
        return frame, added
    frame = frame.copy()
    for name in frame:
        cells = list(frame[name])
        answers = [_unwrapped(cell, is_target=same_name(name, target)) for cell in cells]
        if any(new is not old for new, old in zip(answers, cells, strict=True)):
            frame[name] = typed_column(pd.Series(answers, frame.index, object).replace("", None))
            added.add(name)
    return frame, added


def _unwrapped(cell: Any, *, is_target: bool) -> Any:
    """The answer in a cell such as [{"rating": 4}], or else the cell."""
    value = cell
    if isinstance(cell, str) and cell.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            value = json.loads(cell)
    results = value if isinstance(value, list) else [value]
    if results and all(map(_is_result, results)):
        answers = [y for result in results for each in result.values() for y in _answers(each, {})]
        return _cell(answers)
    if is_target and isinstance(value, list) and all(isinstance(step, str) for step in value):
        return PATH_SEPARATOR.join(value)
    return cell


def _cell(answers: list[Any]) -> Any:
    """A list is refused later, if its column is the target and it holds several."""
    return answers[0] if len(answers) == 1 else answers


def _is_result(value: Any) -> bool:
    return isinstance(value, dict) and len(value) == 1 and min(value) in _WHOLE_TASK_RESULTS


def _label_studio(name: str, tasks: list[_Record]) -> TypedTable:
    """A row for each annotation, as in its CSV."""
    annotated = []
    questions: set[str] = set()
    for task in tasks:
        done = [entry for entry in task.get("annotations", []) if not entry.get("was_cancelled")]
        for answers in [each for each in map(answers_in, done) if any(each.values())] or [{}]:
            questions.update(answers)
            annotated.append((task["data"], {key: _cell(answers[key]) for key in answers}))
    if not questions:
        raise InputError(
            f"{name} is a Label Studio export with no choices, ratings or numbers. Spans and"
            " regions are not labels of a whole row"
        )
    # A field of the task may share its name with a question, and is then a suggested answer.
    rows = [
        {key: data[key] for key in data if key not in questions} | answers
        for data, answers in annotated
    ]
    remarks = []
    if len(rows) > len(tasks):
        remarks.append(
            f"The {len(tasks):,} tasks give {len(rows):,} rows, one for each annotation."
        )
    target = min(questions) if len(questions) == 1 else None
    return _table(name, rows, target, bookkeeping={*questions, MARK}, remarks=remarks)


def _prodigy(name: str, tasks: list[_Record], keys: set[str]) -> TypedTable:
    """Options give the one chosen. A yes-or-no question about a single label gives the answer."""
    remarks = []
    if "accept" in keys:
        target = "accept"
    elif "label" not in keys and any(task.get("spans") for task in tasks):
        raise InputError(
            f"{name} is a Prodigy export of spans, which are not labels of a whole row"
        )
    elif len({str(task["label"]) for task in tasks if "label" in task}) > 1:
        target = "label"
        remarks.append("A rejected label does not say which is right, so its row has none.")
    else:
        target = "answer"
    for task in tasks:
        if task.get("answer") == "ignore":
            task["answer"] = None
        if task.get("answer") != "accept" and target != "answer":
            task[target] = None
    bookkeeping = _PRODIGY | {key for key in keys if key.startswith("_")}
    if suggested := keys & {"openai", "llm"}:  # A language model's prompt, answer and reason.
        bookkeeping |= {*suggested, "meta.answer", "meta.reason"}
    return _table(name, tasks, target, bookkeeping, remarks)
