"""A Label Studio project as the place where a live run's tickets are labelled.

Each task carries a mark that names its run and its ticket, and each annotation is delivered under
its id and version. So the project and the journal can be compared at any time, and neither side
keeps a queue that a restart could lose.
"""

import json
import os
import re
import threading
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any
from xml.etree import ElementTree

from poolstream.agents import NO_LABEL, InputError, Live
from poolstream.agents.live import State, Ticket
from poolstream.scenarios.live.values import as_text, plain
from poolstream.scenarios.schema import Schema

TOKEN = "LABEL_STUDIO_API_KEY"
_MARK = "poolstream"

_ADDRESS = re.compile(r"(https?://[^/@?#\s]+(?:/[^?#\s]*?)?)/projects/(\d+)(?:[/?#].*)?")
_VARIABLE = re.compile(r"\$(\w+)")
_CONTROLS = ("Choices", "Rating", "Number", "Taxonomy")
_MEND = "Mend the project and restart, to send it again"
_OVERLAP_SECONDS = 60
"""Changes this much older than the newest are asked for again, in case they were saved late."""


class Unreachable(Exception):
    """A request failed. `status` is the server's answer, if it gave one."""

    def __init__(self, message: str, status: int | None = None):
        super().__init__(message)
        self.status = status


class Project:
    """The few requests that a run makes. No error that leaves here holds the token."""

    def __init__(self, address: str):
        found = _ADDRESS.fullmatch(address.strip())
        if found is None:
            raise InputError(
                "label_studio: give the project's address, like http://localhost:8080/projects/1,"
                " with no name or password in it"
            )
        self._base = found[1]
        self._number = int(found[2])
        self.address = f"{self._base}/projects/{self._number}"
        self._token = os.environ.get(TOKEN, "").strip()
        if not re.fullmatch(r"[!-~]+", self._token):
            raise InputError(f"set {TOKEN} to the access token from Label Studio's account page")
        try:
            import label_studio_sdk
        except ImportError:
            raise InputError("Label Studio needs: pip install 'poolstream[label-studio]'") from None
        self._sdk = label_studio_sdk
        self._client: Any = None

    def question(self) -> tuple[str, dict[str, str]]:
        """The name of the project's one question, and the tag of each variable that it shows."""
        project = self._ask(lambda client: client.projects.get(self._number))
        controls = project.parsed_label_config or {}
        names = [name for name, control in controls.items() if control["type"] in _CONTROLS]
        if len(names) != 1:
            raise InputError(
                f"{self.address} must ask one question of the kinds {', '.join(_CONTROLS)}, and it"
                f" asks {len(names)}"
            )
        shown = {}
        for tag in ElementTree.fromstring(project.label_config.strip()).iter():
            for name in _VARIABLE.findall(tag.get("value", "")):
                shown[name] = tag.tag
        return names[0], shown

    def tasks(self, changed_since: datetime | None) -> list[Any]:
        """The tasks that have changed since a time, or else all."""
        query: dict[str, Any] = {"ordering": ["tasks:id"]}
        if changed_since is not None:
            value = changed_since.strftime("%Y-%m-%dT%H:%M:%S.%fZ")
            item = {"filter": "filter:tasks:updated_at", "operator": "greater", "value": value}
            query["filters"] = {"conjunction": "and", "items": [item | {"type": "Datetime"}]}
        options = {"project": self._number, "query": json.dumps(query), "resolve_uri": False}
        tasks: list[Any] = self._ask(lambda client: list(client.tasks.list(**options)))
        return tasks

    def add(self, data: dict[str, Any]) -> None:
        """Make a new task."""
        self._ask(lambda client: client.tasks.create(project=self._number, data=data))

    def _ask(self, request: Callable[[Any], Any]) -> Any:
        try:
            if self._client is None:  # The SDK's own retries could create a task twice.
                self._client = self._sdk.LabelStudio(
                    base_url=self._base, api_key=self._token, timeout=30, max_retries=0
                )
            return request(self._client)
        except Exception as error:
            status = getattr(error, "status_code", None)
            body = getattr(error, "body", None)
            if isinstance(body, dict):
                body = body.get("validation_errors") or body.get("detail")
            cause = f"status {status}, {body}" if status else f"{type(error).__name__}: {error}"
            raise Unreachable(cause.replace(self._token, "...")[:200], status) from None


class Courier:
    """Sends a run's open tickets to a project, and delivers what comes back, on its own thread."""

    def __init__(
        self, project: Project, warn: Callable[[str], None], schema: Schema, *, every: float
    ):
        self._project = project
        self._warn = warn
        self._schema = schema
        self._question: tuple[str, dict[str, str]] | None = None
        self._sent: set[str] = set()
        """The marks of the tasks that the project has, or that it has refused."""
        self._refused_answers: dict[int, str] = {}
        """The tickets whose newest annotation was refused, each with that annotation."""
        self._since: datetime | None = None
        self._is_down = False
        self._every: float | None = every
        """The seconds between exchanges. None once it is to stop."""
        self._wake = threading.Event()
        self._thread: threading.Thread | None = None
        self.failure: Exception | None = None

    def check(self) -> None:
        """Refuse a wrong token or project. A server that is down is waited for."""
        try:
            self._question = self._project.question()
        except Unreachable as error:
            if error.status in (401, 403, 404):
                remedy = "the address" if error.status == 404 else TOKEN
                raise InputError(f"{self._project.address}: {error}. Check {remedy}") from None

    def start(self, live: Live) -> None:
        """Catch up first, so that a finished run still takes the latest corrections."""
        self.exchange(live)
        self._thread = threading.Thread(target=self._serve, args=[live], daemon=True)
        self._thread.start()

    def finish(self, live: Live) -> int:
        """Take what has come since the last poll, and count the answers that stand refused."""
        self.stop()
        if self._thread is not None:
            self._thread.join()
        self.exchange(live)
        self._warn("To take later changes from Label Studio, give the same command again.")
        return len(self._refused_answers)

    def wake(self) -> None:
        """Send new tickets at once, unless the server is down."""
        if not self._is_down:
            self._wake.set()

    def stop(self) -> None:
        """End the thread, after any exchange that is under way."""
        self._every = None
        self._wake.set()

    def exchange(self, live: Live) -> None:
        """Reading comes first: it finds any task that was made though its request failed."""
        try:
            self._question = self._question or self._project.question()
            self._read(live, self._question[0])
            self._send(live, self._question[1])
        except Unreachable as error:
            if not self._is_down:
                self._warn(f"Label Studio cannot be reached ({error}). Tickets wait until it can")
            self._is_down = True
        else:
            if self._is_down:
                self._warn("Label Studio can be reached again")
            self._is_down = False

    def _serve(self, live: Live) -> None:
        while every := self._every:
            self._wake.wait(every)
            self._wake.clear()
            if self._every is None:
                return
            try:
                self.exchange(live)
            except Exception as error:
                self.failure = error
                return

    def _read(self, live: Live, question: str) -> None:
        began = time.monotonic()
        tasks = self._project.tasks(self._since)
        if not tasks:
            return
        overlap = timedelta(seconds=_OVERLAP_SECONDS + time.monotonic() - began)
        marks = {_mark(live, ticket): ticket for ticket in live.selections}
        for task in tasks:
            mark = str((task.data or {}).get(_MARK))
            if mark in marks:
                self._sent.add(mark)
                self._take(live, marks[mark], task.annotations or [], question)
        self._since = max(_moment(task.updated_at) for task in tasks) - overlap

    def _take(self, live: Live, ticket: Ticket, annotations: list[Any], question: str) -> None:
        """The newest label stands. A skip counts only while there is none."""
        if not annotations:
            return
        entries = [entry if isinstance(entry, dict) else entry.dict() for entry in annotations]
        newest = max(entries, key=lambda e: (not e["was_cancelled"], _moment(e["updated_at"])))
        source = f"label-studio {newest['id']} {_moment(newest['updated_at']).isoformat()}"
        if source == self._refused_answers.get(ticket.ticket):
            return
        self._refused_answers.pop(ticket.ticket, None)
        if any(answer.source == source for answer in ticket.answers):
            return
        try:
            y = NO_LABEL if newest["was_cancelled"] else self._label(live, newest, question)
            live.deliver(ticket.ticket, y, source)
        except (ValueError, TypeError) as error:
            if live.halted:
                raise
            self._refused_answers[ticket.ticket] = source
            self._warn(f"Label Studio's answer for ticket {ticket.ticket} was refused: {error}")

    def _label(self, live: Live, annotation: dict[str, Any], question: str) -> Any:
        answers = []
        for result in annotation["result"] or []:
            if result.get("from_name") == question:
                value = result.get("value", {}).get(result.get("type"))
                answers += value if isinstance(value, list) else [value]
        if len(answers) != 1 or answers[0] is None:
            raise InputError(f"it has {len(answers)} labels, and needs one. Update it there")
        (y,) = answers
        if isinstance(y, list):  # A path in a taxonomy.
            y = " > ".join(y)
        schema = self._schema.with_labels(label for _, label in live.labels)
        if schema.classes and not schema.has_numeric_labels:
            y = str(y)
        return schema.parse_label(y)

    def _send(self, live: Live, variables: dict[str, str]) -> None:
        for ticket in live.selections:
            if ticket.state not in (State.OPEN, State.EXPIRED):
                continue
            mark = _mark(live, ticket)
            if mark in self._sent:
                continue
            try:
                self._project.add({**task_data(ticket, variables), _MARK: mark})
            except Unreachable as error:
                if error.status != 400:
                    raise
                self._warn(f"Label Studio refused ticket {ticket.ticket}: {error}. {_MEND}")
            self._sent.add(mark)


def task_data(ticket: Ticket, variables: dict[str, str]) -> dict[str, Any]:
    """A record's fields keep their names. A variable that names none shows the whole element."""
    x = plain(ticket.x)
    data = dict(x) if isinstance(x, dict) else {}
    for name, tag in variables.items():
        if tag == "Table" and name not in data:
            data[name] = x if isinstance(x, dict) else {"x": x}
        elif data.get(name, x) is None:
            data[name] = ""
        elif name not in data or isinstance(data[name], int | float):
            data[name] = as_text(data.get(name, x))
    return data if ticket.id is None else {"id": ticket.id, **data}


def _mark(live: Live, ticket: Ticket) -> str:
    """With the position, a journal that was restored from a copy mistakes no ticket for another."""
    return f"{live.name}:{ticket.ticket}:{ticket.position}"


def _moment(time: Any) -> datetime:
    return time if isinstance(time, datetime) else datetime.fromisoformat(time)
