"""JSON objects as rows of a table, including those of Label Studio, Prodigy and `select`."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import pandas as pd

from poolstream.agents.errors import InputError
from poolstream.scenarios.readers.grid import require_cells
from poolstream.scenarios.readers.typed import TypedTable

_Record = dict[str, Any]

_LABEL_STUDIO = {
    *("id", "annotator", "annotation_id", "lead_time", "created_at", "updated_at", "agreement"),
}
_WHOLE_TASK_RESULTS = ("choices", "rating", "number", "taxonomy")
_PRODIGY = {
    *("answer", "accept", "label", "options", "config", "score", "priority", "spans", "tokens"),
    *("flagged", "versions", "sessions", "view_id", "meta.score", "meta.pattern"),
}
_PIPE = {"id", "ticket", "position"}


def as_table(name: str, records: list[_Record]) -> TypedTable:
    """The table that the `records` of the file `name` stand for. Their keys tell who wrote them."""
    keys = set().union(*records)
    if "annotations" in keys and all(isinstance(task.get("data"), dict) for task in records):
        return _label_studio(name, records)
    if label_studio_columns(keys):
        return _table(name, [{key: _unwrapped(row[key]) for key in row} for row in records])
    answered = all(task.get("answer") in ("accept", "reject", "ignore", None) for task in records)
    if "answer" in keys and answered and keys & {"_input_hash", "_task_hash", "text"}:
        return _prodigy(name, records, keys)
    if keys - _PIPE != {"x", "y"}:
        return _table(name, records)
    # The fields of "x" keep their own names, which are those that a live run sees.
    if all(isinstance(line.get("x"), dict) and "y" not in line["x"] for line in records):
        return _table(name, [{**line["x"], "y": line.get("y")} for line in records], target="y")
    return _table(name, records, target="y", bookkeeping=_PIPE)


def label_studio_columns(names: Iterable[str]) -> set[str]:
    """The columns that Label Studio added, if `names` are those of its CSV or JSON-MIN export."""
    added = _LABEL_STUDIO.intersection(names)
    if "annotation_id" in added and added & {"annotator", "lead_time"}:
        return added
    return set()


def _table(
    name: str,
    records: list[_Record],
    target: str | None = None,
    bookkeeping: Collection[str] = (),
    remarks: Sequence[str] = (),
) -> TypedTable:
    """A row for each record. Nested objects give columns with names such as `meta.source`."""
    rows = [dict(_flattened(record)) for record in records]
    require_cells(name, len(rows), len(set().union(*rows)))
    frame = pd.DataFrame(rows, dtype=object)
    added = [key for key in frame if key in bookkeeping or key.split(".")[0] in bookkeeping]
    return TypedTable(frame, target, added, remarks)


def _flattened(record: _Record, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _unwrapped(value: Any) -> Any:
    """JSON-MIN has {"choices": [...]} for several choices, and [{"rating": 4}] for a rating."""
    inner = value
    if isinstance(value, list) and len(value) == 1:
        inner = value[0]
    for kind in _WHOLE_TASK_RESULTS:
        if isinstance(inner, dict) and inner.keys() == {kind}:
            return _answer(inner, kind)
    return value


def _answer(value: _Record, kind: str) -> Any:
    if kind == "taxonomy":
        return [" > ".join(path) for path in value[kind]]
    return value[kind]


def _label_studio(name: str, tasks: list[_Record]) -> TypedTable:
    """A row for each annotation, as in its CSV."""
    annotated = []
    questions: set[str] = set()
    for task in tasks:
        done = [entry for entry in task.get("annotations", []) if not entry.get("was_cancelled")]
        for annotation in done or [{}]:
            answers = {
                result["from_name"]: _answer(result["value"], result["type"])
                for result in annotation.get("result", [])
                if result.get("type") in _WHOLE_TASK_RESULTS
            }
            questions.update(answers)
            annotated.append((task["data"], answers))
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
    return _table(name, rows, target, bookkeeping=questions, remarks=remarks)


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
    return _table(name, tasks, target, bookkeeping, remarks)
